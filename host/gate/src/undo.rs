//! Commits, and taking a run's commits back.

use std::time::Duration;

use cofferdam_internal_sandbox::{ChangeSet, CommitError, Effects};
use serde_json::json;

use crate::gate::Gate;
use crate::ledger::{Entry, Survives};
use crate::outcome::{Outcome, Status, Stop};
use crate::run::{Caller, Run};
use crate::state::State;

impl State {
    /// Commits `changes` if `last_check` passes. It gets the commit's id once this process has its turn, however long that takes.
    pub(crate) fn commit(
        &self,
        run: &str,
        changes: &ChangeSet,
        last_check: impl FnOnce(&str) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let turn = self.journal.turn()?;
        self.record_recovery(&turn.recovered)?;
        last_check(&turn.id)?;
        Ok(turn.commit(run, changes)?)
    }

    pub(crate) fn prune_undo_data(&self, retention: Duration) {
        if let Err(error) = self.journal.prune(retention) {
            tracing::warn!("old undo data could not be removed: {error}");
        }
    }
}

impl Gate {
    /// Restores what `run` changed. The undo is a run of its own, which can be undone in turn. The kill switch does not
    /// stop it, since undoing is what an operator does next. Blocks until it is on the disk.
    pub fn undo(&self, run: &str, actor: &str, dry_run: bool) -> Outcome {
        let restored = || {
            Stop::new(
                Status::Invalid,
                "nothing_to_undo",
                format!("all that run {run} changed is as it was before already"),
            )
        };
        let changes = self.state.journal.inverse(run).map_err(|error| self.cannot_undo(run, error));
        let changes = changes.and_then(|changes| if changes.is_empty() { Err(restored()) } else { Ok(changes) });
        let mut effects =
            Effects { changes: changes.iter().flat_map(ChangeSet::summary).collect(), ..Effects::default() };
        let scrubber = &self.catalog.config.scrubber;
        effects.for_each_text(|text| scrubber.string(text));
        // With nothing to undo nothing is recorded, or a misspelt run would come to exist.
        if dry_run || changes.as_ref().is_err_and(|stop| stop.status == Status::Invalid) {
            let shown = |changes: ChangeSet| Outcome {
                diff: Some(scrubber.text(&changes.diff()).into()),
                effects,
                ..Outcome::default()
            };
            return changes.map_or_else(Outcome::from, shown);
        }
        let own = Run::new(Caller::default()).id;
        let entry = |kind| Entry { run: Some(&own), ..Entry::of(kind) };
        let ended = changes.and_then(|changes| {
            let intent = json!({ "undoes": run, "changes": effects.changes });
            let intend = |_: &str| {
                Ok(self
                    .state
                    .ledger
                    .write(Survives::PowerLoss, |ledger| ledger.append(&entry("intent"), &intent).map(drop))?)
            };
            self.state.commit(&own, &changes, intend)
        });
        let outcome =
            Outcome { run: Some(own.clone()), effects, ..ended.map_or_else(Outcome::from, |()| Outcome::default()) };
        // It is filed under the run that it undoes, so that `log RUN` tells the whole story.
        let entry = Entry {
            run: Some(run),
            status: Some(outcome.status),
            reason: outcome.reason.as_deref(),
            ..Entry::of("undo")
        };
        let payload = json!({ "actor": actor, "as_run": own, "message": outcome.message, "effects": outcome.effects });
        match self.state.ledger.append(&entry, &payload) {
            Ok(_) => outcome,
            Err(error) => Outcome { run: outcome.run, effects: outcome.effects, ..Stop::from(error).into() },
        }
    }

    fn cannot_undo(&self, run: &str, error: CommitError) -> Stop {
        match error {
            CommitError::Conflict(path) => Stop::new(
                Status::Conflict,
                "conflict",
                format!("{path} has changed since run {run} wrote it, so nothing was restored"),
            ),
            CommitError::NotKept => {
                let retention = humantime::format_duration(self.catalog.config.undo_retention);
                let message = format!(
                    "there is nothing to undo for `{run}`: it is not a run that changed a file in the last {retention}. `cofferdam log` shows the runs"
                );
                Stop::new(Status::Invalid, "nothing_to_undo", message)
            }
            error => error.into(),
        }
    }
}
