//! A session with an MCP server, over either transport.

mod convert;
mod handler;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use cofferdam_internal_grant::Output;
use cofferdam_internal_text::{describe, shorten};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientRequest, ListToolsRequest,
    PaginatedRequestParams, PingRequest, RequestId, ServerResult, SubscriptionFilter,
};
use rmcp::service::{ClientInitializeError, PeerRequestOptions, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};
use serde_json::Value;

use self::handler::Handler;
use crate::call::{Failure, OnProgress};
use crate::definition::{Definition, Tools};
use crate::error::UpstreamError;
use crate::known::Known;
use crate::outbound::Outbound;

const MAX_TOOLS: usize = 10_000;
const MAX_PAGES: usize = 1_000;
const MAX_LIST_BYTES: usize = 32 << 20;
/// How often a server may put a call off, by asking for it to be made again with a state of its own.
const MAX_ROUNDS: usize = 10;
/// A stopped call waits this long for its cancellation to leave.
const CANCEL_PATIENCE: Duration = Duration::from_secs(1);

/// One call, as a backend needs it.
pub(crate) struct Question<'a> {
    pub(crate) tool: &'a Definition,
    pub(crate) must_match: bool,
    pub(crate) arguments: &'a Value,
    pub(crate) is_read_only: bool,
    pub(crate) on_progress: Option<OnProgress>,
    pub(crate) outbound: &'a Arc<Outbound>,
}

/// How an exchange fails. Only the transport's owner can tell what its errors mean.
pub(crate) enum Fault {
    Transport(ServiceError),
    Call(Failure),
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportSend(_) | ServiceError::TransportClosed | ServiceError::ResponseTooLarge { .. } => {
                Self::Transport(error)
            }
            ServiceError::McpError(error) => {
                Self::Call(Failure::Tool(format!("{} (error {})", error.message, error.code.0)))
            }
            other => not_mcp(&describe(&other)),
        }
    }
}

fn not_mcp(why: &str) -> Fault {
    Fault::Call(UpstreamError::Protocol(shorten(why, 500).into()).into())
}

pub(crate) struct Session {
    service: RunningService<RoleClient, Handler>,
    known: Arc<Known>,
    /// What this session has last listed.
    tools: Mutex<Option<Tools>>,
}

impl Session {
    pub(crate) async fn open<T, E, A>(
        transport: T,
        lifecycle: ClientLifecycleMode,
        known: &Arc<Known>,
    ) -> Result<Self, ClientInitializeError>
    where
        T: IntoTransport<RoleClient, E, A>,
        E: std::error::Error + Send + Sync + 'static,
    {
        let service = Handler::default().serve_with_lifecycle(transport, lifecycle).await?;
        Ok(Self { service, known: known.clone(), tools: Mutex::default() })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.service.is_transport_closed()
    }

    /// Whether the server has announced a change since its tools were listed.
    pub(crate) fn has_new_tools(&self) -> bool {
        self.service.service().has_new_tools()
    }

    /// Completes when the server announces a change.
    pub(crate) async fn announcement(&self) {
        self.service.service().announced.notified().await;
    }

    /// A server of a stateless revision announces changes only to a client that asks. This returns once it stops.
    pub(crate) async fn listen(&self) {
        let announces = |info: &rmcp::model::ServerPeerInfo| {
            !info.protocol_version.has_initialize()
                && info.capabilities.tools.as_ref().is_some_and(|tools| tools.list_changed == Some(true))
        };
        if self.service.peer_info().is_some_and(|info| announces(&info))
            && let Ok(mut changes) =
                self.service.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
        {
            while let Ok(Some(_)) = changes.next().await {
                self.service.service().note_new_tools();
            }
        }
    }

    /// Its tools, which are listed again if they have changed.
    pub(crate) async fn tools(&self) -> Result<Tools, Fault> {
        if let Some(tools) = self.tools.lock().clone().filter(|_| !self.has_new_tools()) {
            return Ok(tools);
        }
        self.service.service().forget_new_tools();
        *self.tools.lock() = None;
        let tools = self.list().await?;
        self.known.publish(&tools);
        Ok(self.tools.lock().insert(tools).clone())
    }

    async fn list(&self) -> Result<Tools, Fault> {
        let (mut tools, mut names, mut bytes, mut cursor) = (Vec::new(), HashSet::new(), 0, None);
        for _ in 0..MAX_PAGES {
            let request = ListToolsRequest::with_param(PaginatedRequestParams::default().with_cursor(cursor.take()));
            let ServerResult::ListToolsResult(page) = self.service.send_request(request.into()).await? else {
                return Err(not_mcp("its list of tools has another form"));
            };
            bytes += serde_json::to_vec(&page.tools).map_or(0, |text| text.len());
            tools
                .extend(page.tools.into_iter().filter(|tool| names.insert(tool.name.clone())).map(convert::definition));
            if tools.len() > MAX_TOOLS || bytes > MAX_LIST_BYTES {
                break;
            }
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                return Ok(tools.into());
            }
        }
        Err(not_mcp(&format!("its list goes on beyond {MAX_TOOLS} tools, {MAX_PAGES} pages or 32 MiB")))
    }

    pub(crate) async fn ping(&self) -> Result<(), Fault> {
        match self.service.send_request(ClientRequest::PingRequest(PingRequest::default())).await.map_err(Fault::from) {
            Err(fault @ Fault::Transport(_)) => Err(fault),
            _ => Ok(()),
        }
    }

    /// Fails if the server has to describe the tool as it did, and does not.
    pub(crate) async fn check(&self, question: &Question<'_>) -> Result<(), Fault> {
        let tools = self.tools().await?;
        let is_same = || tools.iter().any(|tool| tool.says_same_as(question.tool));
        if !question.must_match || is_same() { Ok(()) } else { Err(Fault::Call(Failure::OtherDefinition)) }
    }

    /// Makes the call. While a request of it is open, `open` holds the id for [`Self::cancel`].
    pub(crate) async fn call(&self, question: &Question<'_>, open: &Mutex<Option<RequestId>>) -> Result<Output, Fault> {
        let arguments = question.arguments.as_object().cloned().unwrap_or_default();
        let mut params = CallToolRequestParams::new(question.tool.name.clone()).with_arguments(arguments);
        for _ in 0..MAX_ROUNDS {
            question.outbound.record.lock().was_sent = true;
            let request = CallToolRequest::new(params.clone()).into();
            let handle = self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
            let _reported = question
                .on_progress
                .clone()
                .map(|report| self.service.service().report(handle.progress_token.clone(), report));
            *open.lock() = Some(handle.id.clone());
            let reply = handle.await_response().await;
            *open.lock() = None;
            match reply? {
                ServerResult::CallToolResult(result) => return convert::output(result).map_err(Fault::Call),
                ServerResult::EmptyResult(_) => return Ok(Output::Text(String::new())),
                ServerResult::InputRequiredResult(asked)
                    if asked.input_requests.as_ref().is_none_or(|all| all.is_empty()) =>
                {
                    params.request_state = asked.request_state;
                }
                ServerResult::InputRequiredResult(_) => {
                    let why = "the server asked to sample a model or to question a person, and that is declined";
                    return Err(Fault::Call(Failure::Tool(why.into())));
                }
                _ => return Err(not_mcp("its result has another form")),
            }
        }
        Err(not_mcp(&format!("it has put the call off {MAX_ROUNDS} times")))
    }

    pub(crate) async fn cancel(&self, id: RequestId) {
        let notice = CancelledNotificationParam::new(Some(id), None);
        _ = tokio::time::timeout(CANCEL_PATIENCE, self.service.notify_cancelled(notice)).await;
    }
}
