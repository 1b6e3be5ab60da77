//! One process of a local server, with its session.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;

use cofferdam_internal_confine::{ConfineError, Confined, Launch, Sight, Streams, Target};
use cofferdam_internal_grant::{Limit, Output};
use cofferdam_internal_stage::{ChangeSet, Staged};
use cofferdam_internal_text::{describe, shorten};
use parking_lot::Mutex;
use rmcp::ClientLifecycleMode;
use rmcp::model::ProtocolVersion;
use rmcp::service::ClientInitializeError;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::net::TcpListener;

use super::relay;
use super::routes::Routes;
use super::streams::{Allowance, Stderr, without_lone_surrogates};
use crate::call::{Failure, Setup};
use crate::definition::Tools;
use crate::error::UpstreamError;
use crate::known::Known;
use crate::mcp::{Fault, Question, Session};
use crate::outbound::Outbound;

pub(super) struct Process {
    /// Shared only with the thread that does its slow work.
    confined: Arc<Mutex<Confined>>,
    stdio: UnixStream,
    stderr: Stderr,
    /// What it may still write to its standard output in this call.
    allowance: Allowance,
    listeners: Vec<TcpListener>,
    routes: Arc<Routes>,
    known: Arc<Known>,
    /// Absent until it has shaken hands.
    session: tokio::sync::OnceCell<Session>,
}

fn unusable(cause: impl std::fmt::Display) -> UpstreamError {
    ConfineError::Failed { what: "connecting to it failed".into(), cause: cause.to_string() }.into()
}

/// Runs work that waits for the disk or for another process.
pub(super) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, UpstreamError> {
    tokio::task::spawn_blocking(work).await.map_err(unusable)
}

impl Process {
    pub(super) async fn start(
        launch: Arc<Launch>,
        (sight, staged): (Arc<Sight>, Vec<(PathBuf, Staged)>),
        setup: &Setup,
        known: &Arc<Known>,
        routes: &Arc<Routes>,
    ) -> Result<Self, UpstreamError> {
        let (confined, Streams { stdio, stderr, listeners }) =
            blocking(move || Confined::start(&launch, &sight, &staged)).await??;
        let listen =
            |listener: std::net::TcpListener| listener.set_nonblocking(true).and_then(|()| listener.try_into());
        Ok(Self {
            confined: Arc::new(confined.into()),
            stdio,
            stderr: Stderr::follow(stderr, setup.grant.network.scrubber.clone()).map_err(unusable)?,
            allowance: Allowance::new(setup.grant.limits.transfer),
            listeners: listeners.into_iter().map(listen).collect::<Result<_, _>>().map_err(unusable)?,
            routes: routes.clone(),
            known: known.clone(),
            session: Default::default(),
        })
    }

    /// Does `work` here if that takes no time, and else on another thread.
    async fn with_confined<T: Send + 'static>(
        &self,
        sight: &Arc<Sight>,
        work: impl FnOnce(&mut Confined, &Sight) -> T + Send + 'static,
    ) -> Result<T, UpstreamError> {
        if !self.confined.lock().has_work(sight) {
            return Ok(work(&mut self.confined.lock(), sight));
        }
        let (confined, sight) = (self.confined.clone(), sight.clone());
        blocking(move || work(&mut confined.lock(), &sight)).await
    }

    /// `false` if it cannot take another call.
    pub(super) async fn begin(&mut self, sight: &Arc<Sight>, staged: Vec<(PathBuf, Staged)>) -> bool {
        self.allowance.renew();
        self.stderr.take();
        !self.session.get().is_some_and(Session::is_closed)
            && self.with_confined(sight, move |confined, sight| confined.begin(sight, &staged)).await.unwrap_or(false)
    }

    pub(super) async fn end(&mut self, sight: &Arc<Sight>, target: Option<Target>) -> Result<ChangeSet, Failure> {
        Ok(self.with_confined(sight, move |confined, sight| confined.end(sight, target.as_ref())).await??)
    }

    pub(super) fn has_written(&self) -> bool {
        self.confined.lock().has_written()
    }

    pub(super) fn is_frozen(&self) -> bool {
        self.confined.lock().is_frozen()
    }

    pub(super) async fn freeze(&mut self) {
        let confined = self.confined.clone();
        _ = blocking(move || confined.lock().freeze()).await;
    }

    /// The end of its stderr, with how it has ended if it has.
    pub(super) async fn last_words(&self) -> String {
        self.stderr.wait_for_end().await;
        self.stderr.take()
    }

    /// Most servers speak a revision that begins with `initialize`, and some end or stay silent at any other message.
    async fn shake_hands(&self) -> Result<Session, Fault> {
        let open = async |lifecycle| {
            let stream = self.stdio.try_clone().and_then(|stream| {
                stream.set_nonblocking(true)?;
                tokio::net::UnixStream::try_from(stream)
            });
            let (read, write) = tokio::io::split(stream.map_err(|error| Fault::Call(unusable(error).into()))?);
            let transport = AsyncRwTransport::new_client(without_lone_surrogates(self.allowance.limit(read)), write)
                .with_max_line_length(usize::MAX / 2);
            Ok::<_, Fault>(Session::open(transport, lifecycle, &self.known).await)
        };
        let mut opened = open(ClientLifecycleMode::Initialize).await?;
        if let Err(ClientInitializeError::JsonRpcError(_)) = opened {
            opened = open(ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }).await?;
        }
        opened.map_err(|error| match error {
            ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::TransportError { .. } => {
                Fault::Transport(rmcp::ServiceError::TransportClosed)
            }
            other => Fault::Call(UpstreamError::Protocol(shorten(&describe(&other), 500).into()).into()),
        })
    }

    /// Serves the requests of the process for as long as `work` takes, and no longer.
    async fn talk<T>(
        &self,
        outbound: &Arc<Outbound>,
        work: impl AsyncFnOnce(&Session) -> Result<T, Fault>,
    ) -> Result<T, Failure> {
        let talking = async { work(self.session.get_or_try_init(|| Box::pin(self.shake_hands())).await?).await };
        let ended = tokio::select! {
            biased;
            ended = talking => ended,
            never = relay::serve(&self.listeners, &self.routes, outbound) => match never {},
        };
        match ended {
            Ok(value) => Ok(value),
            Err(Fault::Call(failure)) => Err(failure),
            Err(Fault::Transport(_)) if self.allowance.is_spent() => {
                Err(Limit::Transfer(outbound.grant.limits.transfer).into())
            }
            Err(Fault::Transport(_)) => Err(UpstreamError::Ended(self.last_words().await).into()),
        }
    }

    pub(super) async fn list(&mut self, outbound: &Arc<Outbound>) -> Result<Tools, Failure> {
        self.talk(outbound, async |session| session.tools().await).await
    }

    pub(super) async fn list_if_changed(&self) {
        if let Some(session) = self.session.get().filter(|session| session.has_new_tools()) {
            _ = session.tools().await;
        }
    }

    pub(super) async fn call(&mut self, question: &Question<'_>) -> Result<Output, Failure> {
        // What it has printed is wanted most when the call is given up half-way.
        let _printed = self.stderr.hand_over_on_drop(question.outbound);
        let work = async |session: &Session| {
            session.check(question).await?;
            session.call(question, &Mutex::default()).await
        };
        self.talk(question.outbound, work).await
    }
}
