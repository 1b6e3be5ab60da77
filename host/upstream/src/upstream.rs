//! The three kinds of upstream behind one face.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use cofferdam_internal_confine::Program;
use cofferdam_internal_grant::{Endpoint, Limit};
use cofferdam_internal_stage::ChangeSet;
use tokio::sync::OnceCell;

use crate::call::{Call, Failure, Finished, Setup};
use crate::definition::Tools;
use crate::error::UpstreamError;
use crate::known::Known;
use crate::local::Local;
use crate::mcp::Question;
use crate::openapi::Api;
use crate::outbound::{Outbound, Record};
use crate::remote::Remote;

const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);

enum Kind {
    Remote(Remote),
    Local(Box<Local>),
    /// Read at its first use.
    Api(OnceCell<Api>),
}

/// One upstream, with its connection or its processes. Dropping it ends those.
pub struct Upstream {
    setup: Arc<Setup>,
    known: Arc<Known>,
    kind: Kind,
    is_retrying: AtomicBool,
}

impl Upstream {
    /// Nothing is read, started or sent yet.
    pub fn new(setup: Setup) -> Arc<Self> {
        let (known, setup) = (Arc::new(Known::new(&setup)), Arc::new(setup));
        let kind = match &setup.endpoint {
            Endpoint::Remote { url, .. } => Kind::Remote(Remote::new(&setup, url, &known)),
            Endpoint::Local { command, confinement } => {
                Kind::Local(Local::new(&setup, command, *confinement, &known).into())
            }
            Endpoint::OpenApi { .. } => Kind::Api(OnceCell::new()),
        };
        Arc::new(Self { setup, known, kind, is_retrying: false.into() })
    }

    async fn api<'a>(&self, api: &'a OnceCell<Api>) -> Result<&'a Api, UpstreamError> {
        api.get_or_try_init(|| Api::read(self.setup.clone())).await
    }

    /// The program of a local server whose tools have been listed.
    pub fn program(&self) -> Option<&Program> {
        if let Kind::Local(local) = &self.kind { local.program() } else { None }
    }

    /// The digest of what is installed for a local server, or else of its first file.
    ///
    /// # Errors
    /// It is not installed.
    pub async fn installed_digest(&self) -> Result<Option<String>, UpstreamError> {
        let Kind::Local(local) = &self.kind else { return Ok(None) };
        local.digest().await.map(Some)
    }

    /// Its tools. With `may_recall`, a list in the cache spares starting or waiting for a server.
    ///
    /// After a failure it goes on trying in the background, and raises the count of changes once it succeeds.
    ///
    /// # Errors
    /// Why it cannot be used.
    pub async fn tools(self: &Arc<Self>, may_recall: bool) -> Result<Tools, Failure> {
        if let Some(tools) = self.known.get() {
            return Ok(tools);
        }
        let recalled = match &self.kind {
            Kind::Remote(_) if may_recall => self.known.take_cached(None).inspect(|_| self.keep_trying(Duration::ZERO)),
            // It is asked again at its first call.
            Kind::Local(local) if may_recall => {
                local.launch().await.ok().and_then(|launch| self.known.take_cached(Some(&launch.program.entry)))
            }
            _ => None,
        };
        if let Some(tools) = recalled {
            return Ok(tools);
        }
        self.list().await.inspect_err(|_| {
            self.known.note_failure();
            if !matches!(self.kind, Kind::Api(_)) {
                self.keep_trying(FIRST_RETRY);
            }
        })
    }

    async fn list(&self) -> Result<Tools, Failure> {
        let patience = self.setup.patience;
        match &self.kind {
            Kind::Api(api) => Ok(self.api(api).await?.tools.clone()),
            Kind::Local(local) => local.list().await,
            Kind::Remote(remote) => {
                let listed = tokio::time::timeout(patience, remote.list()).await;
                listed.unwrap_or_else(|_| Err(UpstreamError::Silent(patience, String::new()).into()))
            }
        }
    }

    fn keep_trying(self: &Arc<Self>, first_wait: Duration) {
        async fn until_listed(upstream: Weak<Upstream>, mut wait: Duration) {
            loop {
                tokio::time::sleep(wait).await;
                let Some(upstream) = upstream.upgrade() else { return };
                if upstream.list().await.is_ok() {
                    return;
                }
                wait = (wait * 2).clamp(FIRST_RETRY, LAST_RETRY);
            }
        }
        if !self.is_retrying.swap(true, SeqCst) {
            tokio::spawn(until_listed(Arc::downgrade(self), first_wait));
        }
    }

    /// Runs a call until it ends, passes a limit, or `stop` completes.
    pub async fn call(&self, call: Call<'_>, stop: impl Future<Output = ()>) -> Finished {
        let Call { tool, must_match, arguments, is_read_only, egress, before_send, on_progress, .. } = call;
        let (outbound, limits) = (Outbound::new(&self.setup, Some(egress), before_send), &self.setup.grant.limits);
        let question = Question { tool, must_match, arguments, is_read_only, on_progress, outbound: &outbound };
        let (mut stop, mut turn) = (std::pin::pin!(stop), None);
        let without_changes = |output| (output, ChangeSet::default());
        let result = match (&self.kind, call.sight) {
            (Kind::Local(local), Some(sight)) => tokio::select! {
                biased;
                waited = local.wait_for_turn(call.owner, call.is_switched_off) => {
                    let work = local.call(turn.insert(waited), &question, sight, &call.target, call.commits);
                    within(limits.time, work, stop).await
                }
                () = &mut stop => Err(Failure::Stopped),
            },
            (Kind::Local(_), None) => Err(Failure::Stopped),
            (Kind::Remote(remote), _) => {
                remote.call(&question, within(limits.time, std::future::pending(), stop)).await.map(without_changes)
            }
            (Kind::Api(api), _) => {
                let work = async { self.api(api).await?.call(&question).await };
                within(limits.time, work, stop).await.map(without_changes)
            }
        };
        let Record { effects, passed, was_sent, has_next_page, .. } = std::mem::take(&mut *outbound.record.lock());
        let result = match (passed, result) {
            (Some(limit), _) => Err(limit.into()),
            (None, Ok((output, _))) if output.size() as u64 > limits.output => Err(Limit::Output(limits.output).into()),
            (None, result) => result,
        };
        Finished { result, effects, was_sent, has_next_page, turn: turn.map(|turn| Box::new(turn) as _) }
    }
}

async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Failure>>,
    stop: impl Future<Output = ()>,
) -> Result<T, Failure> {
    tokio::select! {
        biased;
        ended = tokio::time::timeout(time, work) => ended.unwrap_or(Err(Limit::Time(time).into())),
        () = stop => Err(Failure::Stopped),
    }
}
