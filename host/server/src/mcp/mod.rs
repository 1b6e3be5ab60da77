//! MCP over stdio. One connection is one run.

mod ask;
mod convert;
mod lines;
mod transport;

use std::sync::Arc;

use cofferdam_internal_gate::{CancellationToken, Gate, Outcome, Request, Run};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

struct Server {
    gate: Arc<Gate>,
    run: Arc<Run>,
    questions: ask::Questions,
    /// Cancelled when the client can no longer answer.
    input_ended: CancellationToken,
}

/// Serves until stdin ends and every request has its reply, or until `stop`.
///
/// # Errors
/// The client broke the protocol before it had begun.
pub async fn serve_stdio(gate: Arc<Gate>, run: Arc<Run>, stop: CancellationToken) -> Result<(), String> {
    let input_ended = CancellationToken::new();
    let transport = transport::stdio(input_ended.clone());
    let server = Server { gate, run, questions: ask::Questions::default(), input_ended };
    match server.serve_with_ct(transport, stop).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
        Err(error) => Err(error.to_string()),
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("cofferdam", env!("CARGO_PKG_VERSION")))
    }

    /// Waits for every plugin, since some clients never list a second time.
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.gate.tools(&self.run).await.map(|listing| listing.tools).unwrap_or_default();
        Ok(ListToolsResult::with_all_items(tools.into_iter().map(convert::tool).collect()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let CallToolRequestParams { name, arguments, request_state, input_responses, .. } = params;
        let request = Request {
            tool: name.into(),
            arguments: arguments.unwrap_or_default().into(),
            cancel: context.ct.clone(),
            ..Request::default()
        };
        let call = self.questions.identify(&request);
        let progress = match request_state {
            Some(state) => self.answered(call, &state, input_responses, &context).await?,
            None => ask::Progress::Reached(self.call(request).await?),
        };
        self.ask_if_pending(call, progress, &context).await
    }
}

impl Server {
    /// In a task of its own, so that the call reaches the ledger even if its request is dropped.
    async fn call(&self, request: Request) -> Result<Outcome, ErrorData> {
        let (gate, run) = (self.gate.clone(), self.run.clone());
        let outcome = tokio::spawn(async move { gate.call(&run, request).await }).await;
        outcome.map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}
