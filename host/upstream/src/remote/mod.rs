//! An MCP server over streamable HTTP. All calls share one session.

mod login;
mod tokens;
mod transport;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use cofferdam_internal_grant::{Limit, Output};
use cofferdam_internal_text::{describe, shorten};
use parking_lot::Mutex;
use rmcp::model::{ProtocolVersion, RequestId};
use rmcp::service::ClientInitializeError;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{ClientLifecycleMode, ServiceError};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub use self::login::{Login, LoginOptions};
use self::tokens::Tokens;
use self::transport::{Checked, HttpError};
use crate::call::{Failure, Setup};
use crate::definition::Tools;
use crate::error::UpstreamError;
use crate::known::Known;
use crate::mcp::{Fault, Question, Session};
use crate::outbound::prohibited;

/// A server that keeps announcing changes is asked for its list no more often than this.
const LIST_GAP: Duration = Duration::from_millis(200);
const LISTEN_GAP: Duration = Duration::from_secs(5);
/// As many as the host runs at once, so that a slow call holds up no other.
const CALLS_AT_ONCE: usize = 64;

pub(crate) struct Remote {
    setup: Arc<Setup>,
    url: Url,
    known: Arc<Known>,
    tokens: Arc<Tokens>,
    connection: tokio::sync::Mutex<Option<Arc<Connection>>>,
}

struct Connection {
    session: Arc<Session>,
    client: Checked,
    _follower: AbortOnDropHandle<()>,
}

/// Lists the tools again whenever the server says that they have changed.
async fn follow(session: Arc<Session>) {
    let relist = async {
        loop {
            session.announcement().await;
            _ = session.tools().await;
            tokio::time::sleep(LIST_GAP).await;
        }
    };
    let listen = async {
        while !session.is_closed() {
            session.listen().await;
            tokio::time::sleep(LISTEN_GAP).await;
        }
    };
    tokio::select! {
        () = relist => {}
        () = listen => {}
    }
}

/// The HTTP status with which a server refuses a request before it has looked at it.
fn refusal_status(failure: &Failure) -> Option<u16> {
    match failure {
        Failure::Broken(UpstreamError::Unauthorized(_)) => Some(401),
        Failure::Broken(UpstreamError::SessionExpired) => Some(404),
        _ => None,
    }
}

impl Remote {
    pub(crate) fn new(setup: &Arc<Setup>, url: &Url, known: &Arc<Known>) -> Self {
        let tokens = Tokens::new(setup, url).into();
        Self { setup: setup.clone(), url: url.clone(), known: known.clone(), tokens, connection: Default::default() }
    }

    async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        let mut current = self.connection.lock().await;
        if let Some(connection) = current.as_ref().filter(|connection| !connection.session.is_closed()) {
            return Ok(connection.clone());
        }
        let client = Checked::new(&self.setup, &self.url, &self.tokens)?;
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        // It would send a call a second time.
        config.reinit_on_expired_session = false;
        config.max_concurrent_requests = CALLS_AT_ONCE;
        (config.max_sse_event_size, config.max_json_response_size) = (client.max_bytes(), client.max_bytes());
        let transport = StreamableHttpClientTransport::with_client(client.clone(), config);
        let lifecycle =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::LATEST], legacy_version: None };
        let session =
            Arc::new(Session::open(transport, lifecycle, &self.known).await.map_err(|error| self.of_start(error))?);
        let follower = AbortOnDropHandle::new(tokio::spawn(follow(session.clone())));
        Ok(current.insert(Arc::new(Connection { session, client, _follower: follower })).clone())
    }

    fn of_start(&self, error: ClientInitializeError) -> Failure {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => self.of_start(*fallback),
            ClientInitializeError::TransportError { error, .. } => self.of_transport(&*error.error),
            other => UpstreamError::Protocol(shorten(&describe(&other), 500).into()).into(),
        }
    }

    fn of_transport(&self, error: &(dyn std::error::Error + Send + Sync + 'static)) -> Failure {
        let said = |error: &dyn std::error::Error| shorten(&error.to_string(), 500).into_owned();
        match error.downcast_ref::<HttpError>() {
            Some(error) if transport::is_unauthorized(error) => UpstreamError::Unauthorized(self.setup.name.clone()),
            Some(StreamableHttpError::SessionExpired) => UpstreamError::SessionExpired,
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => {
                return Limit::Transfer(self.setup.grant.limits.transfer).into();
            }
            Some(StreamableHttpError::Client(cause)) => UpstreamError::Unreachable(match prohibited(cause) {
                Some(cause) => format!("{cause}; to allow that, add `private_network = true`"),
                None => describe(cause),
            }),
            Some(error @ (StreamableHttpError::HttpStatus(_) | StreamableHttpError::Auth(_))) => {
                UpstreamError::Unreachable(said(error))
            }
            _ => UpstreamError::Protocol(said(error)),
        }
        .into()
    }

    /// After a fault that concerns the whole session, the next call begins another.
    async fn of_fault(&self, connection: &Arc<Connection>, fault: Fault) -> Failure {
        let failure = match fault {
            Fault::Call(failure) => return failure,
            Fault::Transport(_) if connection.client.state.has_flooded.swap(false, SeqCst) => {
                Limit::Transfer(self.setup.grant.limits.transfer).into()
            }
            Fault::Transport(ServiceError::TransportSend(error)) => self.of_transport(&*error.error),
            Fault::Transport(_) => {
                UpstreamError::Unreachable("the connection was closed before the reply".into()).into()
            }
        };
        self.connection.lock().await.take_if(|current| Arc::ptr_eq(current, connection));
        failure
    }

    pub(crate) async fn list(&self) -> Result<Tools, Failure> {
        let connection = self.connect().await?;
        let listed = match connection.session.tools().await {
            Ok(tools) => Ok(tools),
            Err(fault) => Err(self.of_fault(&connection, fault).await),
        };
        listed.map_err(|failure| self.tokens.scrub_failure(failure))
    }

    /// Runs the call until `end` gives a failure, and then tells the server that it is cancelled.
    pub(crate) async fn call(
        &self,
        question: &Question<'_>,
        end: impl Future<Output = Result<Output, Failure>>,
    ) -> Result<Output, Failure> {
        let (used, open) = (Mutex::new(None), Mutex::new(None));
        let work = async {
            match self.attempt(question, &used, &open).await {
                // A server forgets its sessions when it restarts, and may take a token back before its time.
                Err(failure)
                    if refusal_status(&failure).is_some()
                        && (question.is_read_only || !question.outbound.record.lock().was_sent) =>
                {
                    self.attempt(question, &used, &open).await
                }
                ended => ended,
            }
        };
        let mut ended = tokio::select! {
            biased;
            ended = work => ended,
            stopped = end => stopped,
        };
        if let Some((connection, id)) = used.into_inner().zip(open.into_inner()) {
            connection.session.cancel(id).await;
        }
        ended.iter_mut().for_each(|output| self.tokens.scrubber().output(output));
        ended.map_err(|failure| self.tokens.scrub_failure(failure))
    }

    async fn attempt(
        &self,
        question: &Question<'_>,
        used: &Mutex<Option<Arc<Connection>>>,
        open: &Mutex<Option<RequestId>>,
    ) -> Result<Output, Failure> {
        question.outbound.check("POST", &self.url)?;
        let connection = self.connect().await?;
        *used.lock() = Some(connection.clone());
        let mut request = None;
        let exchange = async {
            // A call that cannot be repeated must not be the one to find that the session has expired.
            if !question.is_read_only && connection.client.state.has_session.load(SeqCst) {
                connection.session.ping().await?;
            }
            connection.session.check(question).await?;
            request = Some(question.outbound.admit("POST", &self.url).map_err(Fault::Call)?);
            connection.session.call(question, open).await
        };
        let ended = match exchange.await {
            Ok(output) => Ok(output),
            Err(fault) => Err(self.of_fault(&connection, fault).await),
        };
        let status = match &ended {
            Ok(_) | Err(Failure::Tool(_)) => Some(200),
            Err(failure) => refusal_status(failure),
        };
        request.zip(status).iter().for_each(|(request, status)| question.outbound.note_status(request, *status));
        ended
    }
}
