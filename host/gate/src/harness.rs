//! What a harness needs of the gate besides calls. The gate stores its notes and does not read them.

use std::sync::Arc;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_grant::{Cause, Effects};
use cofferdam_internal_policy::{Loops, Status};
use cofferdam_internal_store::{Claim, Filter, LedgerError, Note, Outcome, Stopped};
use serde::Serialize;

use crate::gate::Gate;
use crate::run::Run;

impl Gate {
    /// Appends an event to the run, and returns its number. Its texts must have been through [`Gate::mask`].
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn note(&self, run: &Run, note: Note<'_>, payload: &impl Serialize) -> Result<i64, LedgerError> {
        self.store.note(&run.identity, note, payload)
    }

    /// Claims the right to drive an agent's or a flow's run, unless someone else has it.
    ///
    /// # Errors
    /// The state cannot be written.
    pub fn claim_run(&self, run: &str) -> Result<Option<Claim>, LedgerError> {
        self.store.claim_run(run)
    }

    /// Another caller in the same run, who shares its labels and its undo.
    pub fn beside(&self, run: &Run, role: Option<&str>, agent: Option<&str>) -> Arc<Run> {
        run.joined_by(role.map(Into::into), agent.or(run.identity.agent.as_deref()).map(Into::into)).into()
    }

    /// The grants that the gate was opened with, beyond the config's.
    pub fn one_off(&self) -> Option<&OneOff> {
        self.catalog.runtime.one_off.as_deref()
    }

    /// Looks at the kill switch for the run as a whole.
    ///
    /// # Errors
    /// It is on for everything, or for the run's role or agent.
    pub fn check_switch(&self, run: &Run) -> Result<(), Stopped> {
        Ok(self.store.check_switch(&run.identity, "")?)
    }

    /// Completes when [`Gate::check_switch`] would fail.
    pub async fn killed(&self, run: &Run) -> Stopped {
        self.store.killed(&run.identity, "").await.into()
    }

    /// The loop thresholds of the run's role.
    pub fn loops(&self, run: &Run) -> Option<Loops> {
        self.config().policy.roles.get(run.role()?)?.loops
    }

    /// Whether a call of `tool` gets the same verdict while others are in flight as it would after them.
    pub async fn may_overlap(&self, run: &Run, tool: &str) -> bool {
        !self.config().policy.guards(run.role(), tool).looks_back()
            && self.catalog.find(tool).await.is_ok_and(|(plugin, index)| !plugin.tools[index].info.may_change)
    }

    /// What all calls of a run did. Its `changes` are those that were committed.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn effects_of(&self, run: &str) -> Result<Effects, LedgerError> {
        let mut all = Effects::default();
        self.store.ledger.for_each(&Filter::of_run(run, &["call"]), |event| {
            // The record of an approved diff repeats the effects of its call. What that call read and was refused counts
            // only then, since nobody is told of it before.
            let is_uncounted = event.payload.as_ref().is_some_and(|payload| payload["ran"]["uncounted"] == true);
            let Some(Outcome { status, effects, .. }) = Outcome::from_event(event) else { return Ok(()) };
            let is_repeat = is_uncounted && effects.refused.iter().all(|refusal| refusal.cause != Cause::Held);
            if status == Status::Ok {
                all.changes.extend(effects.changes);
            }
            if status != Status::Pending {
                all.read.extend(effects.read);
                all.refused.extend(effects.refused);
                all.omitted += effects.omitted;
            }
            if !is_repeat {
                all.requests.extend(effects.requests);
                all.unobserved |= effects.unobserved;
                all.private = all.private.take().or(effects.private);
                all.untrusted = all.untrusted.take().or(effects.untrusted);
            }
            Ok::<_, LedgerError>(())
        })?;
        Ok(all)
    }
}
