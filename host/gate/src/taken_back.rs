//! Which of a run's changes have been undone, by what the ledger says.

use std::collections::HashSet;

use cofferdam_internal_store::{Event, Filter, Ledger, LedgerError};

/// The undos of one run, less what has been redone since.
pub struct TakenBack(Vec<StandingUndo>);

struct StandingUndo {
    /// It took back the calls from `since` on that came before its own event, `seq`.
    since: i64,
    seq: i64,
    paths: HashSet<String>,
    /// Whether it left nothing of the run, and none of it has been redone.
    is_whole: bool,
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
            let (redone, all) = (Self::of(ledger, own)?, event.changed_paths().count());
            let paths: HashSet<_> =
                event.changed_paths().filter(|path| !redone.covers(0, path)).map(Into::into).collect();
            let is_whole = event.field("is_partial") != true && paths.len() == all;
            undos.push(StandingUndo {
                since: event.field("since").as_i64().unwrap_or(0),
                seq: event.seq,
                paths,
                is_whole,
            });
            Ok::<_, LedgerError>(())
        })?;
        Ok(Self(undos))
    }

    /// Whether what the call with event `seq` did to `path` has been taken back. 0 stands for any call.
    pub fn covers(&self, seq: i64, path: &str) -> bool {
        let is_later = |undo: &&StandingUndo| undo.seq > seq;
        self.0
            .iter()
            .filter(is_later)
            .any(|undo| undo.is_whole || ((seq == 0 || undo.since <= seq) && undo.paths.contains(path)))
    }
}
