//! What the console, the JSON API and the alerts do for an operator.

use std::time::Duration;

use cofferdam_internal_agent::read_task_event;
use cofferdam_internal_gate::{Filter, LedgerError, Outcome, Undo, UndoReport, check_scopes};
use cofferdam_internal_policy::{Reason, Scope, Status, SwitchScope};
use cofferdam_internal_store::serving::Token;
use cofferdam_internal_store::{Admin, Decision, Index};
use cofferdam_internal_text::shorten;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::{Server, Stopped, stopped};
use crate::changes::LISTING_PATIENCE;
use crate::redact::trim_outcome;

/// How long a page waits for the config to be read again, and for a check or a turn that others may hold up.
const RELOAD_PATIENCE: Duration = Duration::from_millis(700);
const CHECK_PATIENCE: Duration = Duration::from_millis(80);
/// A page takes this many events into the index by itself, and leaves more to the thread that follows the ledger.
const MAX_CATCH_UP: i64 = 3000;
/// In characters.
pub(crate) const MAX_REASON: usize = 1000;

impl Server {
    pub(crate) fn check_scopes(&self, scopes: &[SwitchScope]) -> Result<(), Stopped> {
        let gate = self.last_gate();
        check_scopes(&self.state, &gate.config().workspace, scopes, &gate.tool_names())
    }

    /// The reason for a switch, less any secret that an operator has pasted into it. Banners and alerts repeat it.
    pub(crate) fn reason_for_switch(&self, given: &str) -> String {
        shorten(&self.last_gate().config().policy.secrets.text(given), MAX_REASON).into()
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
            0 => Err(stopped(Status::Invalid, Reason::UnknownRun, "the ledger has no such run, or it has been pruned")),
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
}
