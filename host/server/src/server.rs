//! What all routes and background tasks of `cofferdam serve` share.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use cofferdam_internal_agent::{Harness, Live, read_task_event};
use cofferdam_internal_gate::{
    Caller, CancellationToken, Filter, Gate, Ledger, LedgerError, Options, Outcome, Request, Run, ToolInfo, Undo,
    UndoReport, check_scopes,
};
pub(crate) use cofferdam_internal_gate::{Stopped, stopped};
use cofferdam_internal_policy::{Reason, Scope, Status, SwitchScope};
use cofferdam_internal_store::serving::{OPERATOR, Token, hash_of};
use cofferdam_internal_store::{Admin, Decision, Index, Store};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::changes::{self, LISTING_PATIENCE, POLL};
use crate::metrics::Metrics;
use crate::page_size;
use crate::redact::{SEE_LOG, trim_outcome};
use crate::share::Shares;
use crate::tls::Tls;

const STATE_MOVED: &str = "a config has appeared, which has a ledger of its own; start the server again";
/// How long a page waits for the config to be read again, and for a check or a turn that others may hold up.
const RELOAD_PATIENCE: Duration = Duration::from_millis(700);
const CHECK_PATIENCE: Duration = Duration::from_millis(80);
/// A page takes this many events into the index by itself, and leaves more to the thread that follows the ledger.
const MAX_CATCH_UP: i64 = 3000;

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

    pub(crate) fn check_scopes(&self, scopes: &[SwitchScope]) -> Result<(), Stopped> {
        let gate = self.last_gate();
        check_scopes(&self.state, &gate.config().workspace, scopes, &gate.tool_names())
    }

    /// Waits a little for the plugins of the tools among `scopes`, if they are still being loaded.
    pub(crate) async fn load_tools_of(&self, scopes: &[SwitchScope]) {
        let gate = self.last_gate();
        let tools =
            scopes.iter().filter_map(|scope| if let SwitchScope::Tool(tool) = scope { Some(tool) } else { None });
        let loads = tools.filter(|tool| !gate.has_seen(tool)).map(|tool| gate.describe(tool));
        _ = timeout(LISTING_PATIENCE, futures::future::join_all(loads)).await;
    }

    /// Why every call is refused, in full, if the config or `--locked` is the cause. It waits for no compile.
    pub(crate) async fn why_calls_are_refused(&self) -> Option<String> {
        let (harness, fault) = timeout(RELOAD_PATIENCE, self.current(None)).await.unwrap_or_else(|_| {
            let last = self.live.last();
            (last.harness.clone(), last.fault.clone())
        });
        if fault.is_some() {
            return fault;
        }
        timeout(CHECK_PATIENCE, harness.gate.check_restrictions()).await.ok()?.err()?.message
    }

    /// The index of the ledger, and what it lacks if it cannot be brought up to date at once.
    pub(crate) fn index(&self) -> Result<(Index, Option<String>), LedgerError> {
        let (mut index, newest) = (self.state.index(self.scan_ledger.clone())?, self.scan_ledger.newest()?);
        if (1..=MAX_CATCH_UP).contains(&index.lacks(newest)?)
            && let Err(error) = index.advance(read_task_event, CHECK_PATIENCE)
        {
            return Ok((index, Some(format!("the index cannot be brought up to date: {error}"))));
        }
        let lacks = index.lacks(newest)?;
        Ok((
            index,
            (lacks > 0).then(|| format!("the index has yet to take in the last {lacks} events; reload in a moment")),
        ))
    }

    /// It goes on to its end even if this future is dropped. It needs no usable config, since it may be needed most then.
    pub(crate) async fn undo(&self, operator: &Token, undo: Undo) -> Result<UndoReport, Stopped> {
        /// The second of two clicks then finds the first one's record.
        static TURN: Mutex<()> = Mutex::new(());
        self.check_run_exists(&undo.selection.run)?;
        let (gate, by) = (self.last_gate(), Admin::new(&operator.name));
        let undone = self.tasks.spawn_blocking(move || {
            let _turn = (!undo.dry_run).then(|| TURN.lock());
            gate.undo(&undo, &by)
        });
        undone.await.map_err(|error| stopped(Status::Error, Reason::Internal, error.to_string()))
    }

    pub(crate) fn check_run_exists(&self, run: &str) -> Result<(), Stopped> {
        match self.scan_ledger.before_last(&Filter::of_run(run, &[]), 0)? {
            0 => Err(stopped(Status::Invalid, Reason::UnknownRun, "the ledger has no such run")),
            _ => Ok(()),
        }
    }

    /// Where a person opens the console, with no slash at the end.
    pub(crate) fn public_url(&self) -> String {
        let (gate, port) = (self.last_gate(), self.address.port());
        match (gate.config().serve.url(), gate.config().serve.first_host()) {
            (Some(url), _) => url.origin().ascii_serialization(),
            (None, Some(host)) if self.has_tls => format!("https://{host}:{port}"),
            // A name stands for a proxy, which ends TLS on the usual port.
            (None, Some(host)) => format!("https://{host}"),
            (None, None) => {
                let place = if self.address.ip().is_unspecified() {
                    format!("localhost:{port}")
                } else {
                    self.address.to_string()
                };
                format!("{}://{place}", if self.has_tls { "https" } else { "http" })
            }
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

    /// Approves that far and carries out, or with no scope denies. No token can approve a call of its own, or of a run that it started.
    pub(crate) async fn decide(
        &self,
        operator: &Token,
        id: &str,
        approves: Option<Scope>,
        note: Option<String>,
    ) -> Result<Outcome, Stopped> {
        let decision = Decision::new(Admin::new(operator.name.clone()), note.filter(|note| !note.trim().is_empty()));
        let Some(scope) = approves else { return self.state.deny(id, &decision) };
        let decision = Decision { scope, ..decision };
        let run = self.state.pending(id)?.run.unwrap_or_default();
        if self.state.served(&run)?.is_some_and(|served| served.token == operator.name) {
            let message = format!(
                "`{}` asked for this, and so cannot approve it. Approve it with another operator's token, and give \
                 callers tokens of their own",
                operator.name
            );
            return Err(stopped(Status::Denied, Reason::OwnCall, message));
        }
        let (gate, id, halt) = (self.harness().await?.gate.clone(), id.to_owned(), self.halt.clone());
        let mut outcome = self.detached(async move { gate.approve(&id, decision, halt).await }).await?;
        trim_outcome(&mut outcome);
        if matches!(outcome.reason, Some(Reason::ApprovalUsed | Reason::Usage)) {
            Err(outcome.into())
        } else {
            Ok(outcome)
        }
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
