//! What all routes and background tasks of `cofferdam serve` share.

mod operating;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use cofferdam_internal_agent::{Harness, Live};
use cofferdam_internal_gate::{
    Caller, CancellationToken, Gate, Ledger, LedgerError, Options, Outcome, Request, Run, ToolInfo,
};
pub(crate) use cofferdam_internal_gate::{Stopped, stopped};
use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_store::serving::{OPERATOR, Token, hash_of};
use cofferdam_internal_store::{Admin, Store};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

pub(crate) use self::operating::MAX_REASON;
use crate::changes::{self, LISTING_PATIENCE, POLL};
use crate::metrics::Metrics;
use crate::page_size;
use crate::redact::{SEE_LOG, trim_outcome};
use crate::share::Shares;
use crate::tls::Tls;

const STATE_MOVED: &str = "a config has appeared, which has a ledger of its own; start the server again";

/// What a server is started with.
pub struct Setup {
    /// The workspace. Its gate reports to `metrics`.
    pub live: Live,
    /// What `/metrics` shows.
    pub metrics: Arc<Metrics>,
    /// The operator's bearer token.
    pub secret: String,
    /// The role in which that token calls.
    pub role: Option<String>,
    /// For the gate that the console's review opens.
    pub options: fn() -> Options,
    /// Told what is wrong with the workspace, at the start and after each change.
    pub warn: fn(&str),
    /// Where it listens.
    pub address: SocketAddr,
    /// With none, it speaks plain HTTP.
    pub tls: Option<Tls>,
}

/// The protocol by which a call has come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Protocol {
    Api,
    Mcp,
}

pub(crate) struct Server {
    live: Live,
    pub(crate) state: Arc<Store>,
    /// For lists and charts, which may read much.
    pub(crate) scan_ledger: Arc<Ledger>,
    pub(crate) address: SocketAddr,
    pub(crate) has_tls: bool,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) operator: Token,
    pub(crate) operator_hash: String,
    pub(crate) options: fn() -> Options,
    pub(crate) warn: fn(&str),
    /// By token, the run of its calls, kept so that its past is read only once.
    calls: Mutex<HashMap<String, Arc<Run>>>,
    pub(crate) shares: Shares,
    /// The agents and flows that this process drives, each with what stops it and the token that set it going.
    pub(crate) driven: Mutex<HashMap<String, (CancellationToken, Option<String>)>>,
    /// Calls and runs, which outlive their requests.
    pub(crate) tasks: TaskTracker,
    /// Cancelled when no more work is taken.
    pub(crate) draining: CancellationToken,
    /// Cancelled when work in flight has to stop.
    pub(crate) halt: CancellationToken,
}

impl Server {
    pub(crate) fn new(setup: Setup, draining: CancellationToken) -> Result<Self, LedgerError> {
        let Setup { live, metrics, secret, role, options, warn, address, tls } = setup;
        let state = live.last().harness.gate.store(&Admin::new(OPERATOR)).clone();
        Ok(Self {
            scan_ledger: state.ledger.apart()?.into(),
            address,
            has_tls: tls.is_some(),
            operator: Token { name: OPERATOR.into(), role, is_operator: true, created: Timestamp::now() },
            operator_hash: hash_of(&secret),
            calls: Mutex::default(),
            shares: Shares::default(),
            driven: Mutex::default(),
            tasks: TaskTracker::new(),
            halt: CancellationToken::new(),
            live,
            state,
            metrics,
            options,
            warn,
            draining,
        })
    }

    /// With the last config that could be used. It is for settings, and never for a call.
    pub(crate) fn last_gate(&self) -> Arc<Gate> {
        self.live.last().harness.gate.clone()
    }

    /// The workspace as it is now, and why its config cannot be used.
    async fn current(&self, tool: Option<&str>) -> (Arc<Harness>, Option<String>) {
        let loaded = self.live.now(tool).await;
        let has_moved = !loaded.harness.gate.uses(&self.state);
        (loaded.harness.clone(), loaded.fault.clone().or(has_moved.then(|| STATE_MOVED.into())))
    }

    /// The workspace as it is now. A caller is not told what is wrong with it, since that would quote the config.
    pub(crate) async fn harness(&self) -> Result<Arc<Harness>, Stopped> {
        match self.current(None).await {
            (harness, None) => Ok(harness),
            _ => Err(stopped(Status::Invalid, Reason::Config, format!("the config cannot be used; {SEE_LOG}"))),
        }
    }

    pub(crate) async fn follow_changes(self: Arc<Self>) {
        let warn_if_moved = async {
            while self.last_gate().uses(&self.state) {
                tokio::time::sleep(POLL).await;
            }
            (self.warn)(&format!("every call will be refused: {STATE_MOVED}"));
        };
        tokio::join!(changes::follow(&self.live, self.warn), warn_if_moved);
    }

    pub(crate) fn token(&self, hash: &str) -> Result<Option<Token>, LedgerError> {
        if hash == self.operator_hash { Ok(Some(self.operator.clone())) } else { self.state.token(hash) }
    }

    /// The run of a token's calls. A caller can neither name nor leave it, so its budgets and labels hold.
    pub(crate) fn run_of(&self, gate: &Gate, token: &Token) -> Result<Arc<Run>, Stopped> {
        let id = self.state.run_of_token(&token.name)?;
        let caller = Caller { role: token.role.clone(), agent: Some(token.name.clone()), run: Some(id.clone()) };
        let mut calls = self.calls.lock();
        match calls.get(&token.name).filter(|run| run.id() == id) {
            Some(run) => Ok(gate.rejoin(gate, run, &caller)?),
            None => gate.run(caller).inspect(|run| _ = calls.insert(token.name.clone(), run.clone())),
        }
    }

    pub(crate) fn may_see(&self, token: &Token, run: &str) -> Result<bool, LedgerError> {
        Ok(token.is_operator || self.state.served(run)?.is_some_and(|served| served.token == token.name))
    }

    /// A token that is shown what its agent or flow has made takes that run's labels.
    pub(crate) fn inherit_labels(&self, token: &Token, run: &str) -> Result<(), Stopped> {
        if self.state.served(run)?.is_none_or(|served| served.token != token.name || served.phase().is_none()) {
            return Ok(());
        }
        let gate = self.last_gate();
        let started = gate.run(Caller { run: Some(run.into()), ..Caller::default() })?;
        Ok(gate.pass_labels(&started, &*self.run_of(&gate, token)?)?)
    }

    pub(crate) async fn tools(&self, token: &Token) -> Result<Vec<ToolInfo>, Stopped> {
        let gate = &self.harness().await?.gate;
        Ok(gate.ready_tools(&*self.run_of(gate, token)?, LISTING_PATIENCE).await?.tools)
    }

    /// A call whose future is dropped is cancelled, and still reaches the ledger.
    pub(crate) async fn call(
        &self,
        token: &Token,
        protocol: Protocol,
        mut request: Request,
    ) -> Result<Outcome, Stopped> {
        // Calls that wait for a compile take no turn from the others.
        let gate = self.last_gate();
        if !gate.has_loaded(&request.tool) {
            let run = self.run_of(&gate, token)?;
            self.halt.run_until_cancelled(gate.tool(&run, &request.tool)).await;
        }
        let share = self.shares.of(&token.name);
        let _turn = share.turns.acquire().await;
        if !share.has_room() {
            let caller = self.run_of(&gate, token)?;
            tokio::select! {
                () = share.room() => {}
                () = self.halt.cancelled() => {}
                () = gate.tool_killed(&caller, &request.tool) => {}
            }
        }
        let (harness, fault) = self.current(Some(&request.tool)).await;
        let run = self.run_of(&harness.gate, token)?;
        if fault.is_some() {
            return Ok(harness.gate.refuse(&Admin::new(OPERATOR), &run, request, SEE_LOG));
        }
        request.cancel = self.halt.child_token();
        let _if_dropped = request.cancel.clone().drop_guard();
        let call = async move {
            if protocol == Protocol::Mcp {
                page_size::supply_defaults(&harness.gate, &run, &mut request).await;
            }
            harness.gate.call(&run, request).await
        };
        let mut outcome = self.detached(call).await?;
        trim_outcome(&mut outcome);
        Ok(outcome)
    }

    /// Runs `work` to its end, even if this future is dropped.
    pub(crate) async fn detached<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, Stopped> {
        self.tasks.spawn(work).await.map_err(|error| stopped(Status::Error, Reason::Internal, error.to_string()))
    }

    /// Reads much, on a thread that serves no request.
    pub(crate) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Self) -> Result<T, Stopped> + Send + 'static,
    ) -> Result<T, Stopped> {
        let server = self.clone();
        let read = tokio::task::spawn_blocking(move || read(&server)).await;
        read.map_err(|error| stopped(Status::Error, Reason::Internal, error.to_string()))?
    }
}
