//! MCP over streamable HTTP. No revision gets a session: the token says whose run a call belongs to, so any replica can
//! answer any request. The client is never asked to approve, since that would let a caller approve its own call.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use cofferdam_internal_gate::serving::Token;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::convert;
use crate::http::{Admitted, App, Refusal, for_callers};
use crate::server::{Server, Stopped};

#[derive(Clone)]
struct Exchange {
    server: Arc<Server>,
    token: Token,
    /// The tool that the headers name, whose schema says which arguments they must repeat.
    named: Option<Tool>,
}

pub(crate) async fn over_http(
    State(app): State<App>,
    admitted: Admitted,
    request: axum::extract::Request,
) -> Result<Response, Refusal> {
    let (parts, body) = request.into_parts();
    let body = app.json_text(body).await?;
    let named = match parts.headers.get("mcp-name").and_then(|name| name.to_str().ok()) {
        Some(name) => app.server.last_gate().describe(name).await.ok().cloned().map(convert::tool),
        None => None,
    };
    let exchange = Exchange { server: app.server, token: admitted.token.clone(), named };
    // The host, the origin and the size have been checked, as for every route.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(usize::MAX)
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(exchange.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(axum::http::Request::from_parts(parts, Body::from(body))).await.map(Body::new))
}

fn failed(stopped: Stopped) -> ErrorData {
    ErrorData::internal_error(for_callers(stopped).message.unwrap_or_default(), None)
}

impl ServerHandler for Exchange {
    fn get_info(&self) -> ServerConfig {
        convert::info(ServerCapabilities::builder().enable_tools().build())
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.named.clone().filter(|tool| tool.name == name)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.server.tools(&self.token).await.map(convert::listing).map_err(failed)
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if params.request_state.is_some() {
            return Err(ErrorData::invalid_params(
                "this server hands out no requestState; call again without it",
                None,
            ));
        }
        let call = self.server.call(&self.token, convert::request(params));
        let outcome = context.ct.run_until_cancelled(call).await;
        let outcome = outcome.ok_or_else(|| ErrorData::internal_error("the request was closed", None))?;
        convert::result(outcome.map_err(failed)?).map(Into::into)
    }
}
