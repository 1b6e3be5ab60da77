//! The labels that a run takes other than by a call, and the files that runs have made private.

use std::time::{Duration, Instant};

use cofferdam_internal_grant::{Labels, host_path};
use cofferdam_internal_policy::{Footprint, NeededFacts, RunFacts};
use cofferdam_internal_store::LedgerError;
use serde_json::{Value, json};

use crate::gate::Gate;
use crate::run::Run;

/// Under a config with nothing private no call makes a mark, so the marks are looked for only this often.
const NO_MARKS_STAY_FRESH: Duration = Duration::from_secs(1);
/// Otherwise they are read this often. A commit waits as long after it has marked its files, so no call can miss that.
pub(crate) const MARKS_STAY_FRESH: Duration = Duration::from_millis(1);

impl Gate {
    /// Records that a model is given the file at `path`, so that the run has that file's labels.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn note_context(&self, run: &Run, path: &str) -> Result<(), LedgerError> {
        self.refresh_marks()?;
        let (sources, spelled) = (&self.config().labels, host_path(&self.config().workspace.base, path));
        let behind_links = spelled.canonicalize().map(|real| sources.of_path(&real)).unwrap_or_default();
        self.give_labels(run, (sources.of_path(&spelled) | behind_links, true), path, json!({ "path": path }))
    }

    /// Which kinds of source the run has read.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn labels_of(&self, run: &Run) -> Result<Labels, LedgerError> {
        run.with_facts(&self.store, NeededFacts::LABELS, RunFacts::labels)
    }

    /// Gives `to` the labels of `from`, which hands it a task, an input or a result that may hold all that it has read.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn pass_labels(&self, from: &Run, to: &Run) -> Result<(), LedgerError> {
        let read_by = |run: &Run| {
            run.with_facts(&self.store, NeededFacts::LABELS, |facts| (facts.labels(), facts.file.is_some()))
        };
        let (given, had) = (read_by(from)?, read_by(to)?);
        if (given.0 | had.0, given.1 || had.1) == had { Ok(()) } else { self.give_labels_of_run(to, given, from.id()) }
    }

    /// Does again, under today's config, what the payload of a `context` event records.
    pub(crate) fn note_context_again(&self, run: &Run, payload: &Value) -> Result<(), LedgerError> {
        if let Some(path) = payload["path"].as_str() {
            return self.note_context(run, path);
        }
        let has = |label: &str| !payload["ran"][label].is_null();
        let labels = Labels { private: has("private"), untrusted: has("untrusted") };
        self.give_labels_of_run(run, (labels, has("file")), payload["run"].as_str().unwrap_or_default())
    }

    /// Learns of the files that any process has marked private or cleared.
    pub(crate) fn refresh_marks(&self) -> Result<(), LedgerError> {
        let labels = &self.config().labels;
        let has_none = labels.private.paths.is_empty() && labels.private.urls.is_empty() && labels.marked.count() == 0;
        let stays_fresh = if has_none { NO_MARKS_STAY_FRESH } else { MARKS_STAY_FRESH };
        // The lock is held over the read, so that no call goes ahead before the first one has ended.
        let mut last_read = self.marks_read.lock();
        if last_read.is_none_or(|read| read.elapsed() >= stays_fresh) {
            let began = Instant::now();
            self.store.refresh_marks(&labels.marked)?;
            *last_read = Some(began);
        }
        Ok(())
    }

    fn give_labels_of_run(&self, to: &Run, read: (Labels, bool), from: &str) -> Result<(), LedgerError> {
        self.give_labels(to, read, &format!("text from run {from}"), json!({ "run": from }))
    }

    pub(crate) fn give_labels(
        &self,
        run: &Run,
        (labels, is_file): (Labels, bool),
        source: &str,
        payload: Value,
    ) -> Result<(), LedgerError> {
        let footprint = Footprint {
            private: labels.private.then(|| source.into()),
            untrusted: labels.untrusted.then(|| source.into()),
            file: is_file.then(|| source.into()),
            uncounted: true,
            ..Footprint::default()
        };
        self.store.record_context(&run.identity, payload, &footprint)
    }
}
