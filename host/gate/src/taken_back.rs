//! Which of a run's changes have been undone, by what the ledger says.

use std::collections::HashSet;

use cofferdam_internal_store::{Event, Filter, Ledger, LedgerError};

/// The undos of one run, less what has been redone since.
pub struct TakenBack(Vec<StandingUndo>);

struct StandingUndo {
    /// It took back the calls from `since` on that came before its own event, `seq`.
    since: i64,
    seq: i64,
    /// Those that it has restored, and that have not been redone.
    paths: HashSet<String>,
    is_partial: bool,
    is_redone: bool,
}

impl TakenBack {
    /// Reads the undos of `run`.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn of(ledger: &Ledger, run: &str) -> Result<Self, LedgerError> {
        let mut undos = Vec::new();
        ledger.for_each(&Filter { status: Some("ok".into()), ..Filter::of_run(run, &["undo"]) }, |event: Event| {
            let Some(own) = event.field("as_run").as_str() else { return Ok(()) };
            let (redone, since) = (Self::of(ledger, own)?, event.field("since").as_i64().unwrap_or(0));
            let paths: HashSet<_> = event.changed_paths().filter(|path| !redone.has(path)).map(Into::into).collect();
            let (is_partial, is_redone) =
                (event.field("is_partial") == true, paths.len() < event.changed_paths().count());
            undos.push(StandingUndo { since, seq: event.seq, paths, is_partial, is_redone });
            Ok::<_, LedgerError>(())
        })?;
        Ok(Self(undos))
    }

    /// Whether an undo has restored `path`, and that still stands.
    pub fn has(&self, path: &str) -> bool {
        self.0.iter().any(|undo| undo.paths.contains(path))
    }

    /// Whether what the call with event `seq` did to `path` has been taken back.
    pub fn covers(&self, seq: i64, path: &str) -> bool {
        // An undo that left nothing covers a path that it had no need to restore, unless an earlier one has been redone.
        let is_any_redone = self.0.iter().any(|undo| undo.is_redone);
        let covers = |undo: &StandingUndo| {
            (!undo.is_partial && !is_any_redone) || (undo.since <= seq && undo.paths.contains(path))
        };
        self.0.iter().filter(|undo| undo.seq > seq).any(covers)
    }

    /// How the undo with event `seq` has been taken back in turn, if it has: `true` for all of it.
    pub fn redone(&self, seq: i64) -> Option<bool> {
        self.0.iter().find(|undo| undo.seq == seq && undo.is_redone).map(|undo| undo.paths.is_empty())
    }
}
