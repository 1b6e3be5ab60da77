//! The newest runs, with what each changed and how much of that is undone.

use std::collections::BTreeMap;

use cofferdam_internal_grant::{Change, ChangeKind};
use cofferdam_internal_store::{Event, Filter, LedgerError, RunSummary};

use crate::gate::Gate;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One run, as `cofferdam runs` shows it.
#[derive(Clone, Debug, Serialize)]
pub struct ListedRun {
    /// Its id, times and calls.
    #[serde(flatten)]
    pub summary: RunSummary,
    /// What it did to each path, all calls taken together.
    pub changes: Vec<Change>,
    /// Whether all of that has been taken back.
    pub undone: bool,
    /// Whether some of it has, and not all.
    pub partly_undone: bool,
    /// Whether its undo data is kept.
    pub has_undo_data: bool,
    /// Whether its first events were erased, so that `changes` may lack some.
    pub erased: bool,
    /// The run that it takes back, if it is an undo.
    pub undoes: Option<String>,
}

/// How much of a run has been taken back.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Undone {
    No,
    Partly,
    Wholly,
}

impl Gate {
    /// The `count` runs that were last at work, newest first.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn recent_runs(&self, count: usize) -> Result<Vec<ListedRun>, LedgerError> {
        self.store.ledger.recent_runs(count)?.into_iter().map(|summary| self.listed_run(summary)).collect()
    }

    /// How many paths an undo of `run` would have to look at: none once it is undone, or its undo data is gone.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn paths_to_undo(&self, run: &str) -> Result<usize, LedgerError> {
        let Ok(history) = self.store.journal.history(run, &self.config().workspace.base) else { return Ok(0) };
        Ok(match self.undone(run)?.0 {
            Undone::No => history.changes(&[]).len(),
            Undone::Partly => history.inverse(&[], |_| true).map_or(0, |inverse| inverse.len()),
            Undone::Wholly => 0,
        })
    }

    /// How much of `run` has been taken back.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn how_undone(&self, run: &str) -> Result<Undone, LedgerError> {
        Ok(self.undone(run)?.0)
    }

    fn listed_run(&self, mut summary: RunSummary) -> Result<ListedRun, LedgerError> {
        let run = summary.run.as_str();
        let first = self.store.ledger.first(&Filter::of_run(run, &[]), 1)?.pop().and_then(|event| event.payload);
        let undoes = first.as_ref().and_then(|payload| payload["undoes"].as_str()).map(String::from);
        // Undo data that cannot be read fails an undo with its cause, and is no reason to list no run.
        let history = self.history(run).ok().flatten();
        let mut changes = match &history {
            Some(history) if !history.has_expired => history.changes(&[]),
            _ => self.recorded_changes(run)?,
        };
        changes.iter_mut().for_each(|change| self.scrub(&mut change.path));
        let (undone, _) = self.undone(run)?;
        if undoes.is_some() {
            summary.kind = "undo";
        }
        Ok(ListedRun {
            summary,
            changes,
            undone: undone == Undone::Wholly,
            partly_undone: undone == Undone::Partly,
            has_undo_data: history.is_some(),
            erased: first.is_none(),
            undoes,
        })
    }

    /// What the ledger shows of a run's changes, which outlasts its undo data.
    fn recorded_changes(&self, run: &str) -> Result<Vec<Change>, LedgerError> {
        let mut kinds = BTreeMap::<String, (ChangeKind, ChangeKind)>::new();
        // The calls of a run that only read are never loaded.
        if let Some(intent) = self.first_commit(run, 0)? {
            let filter = Filter { after: intent - 1, ..Filter::of_run(run, &["intent", "call"]) };
            self.store.ledger.for_each(&filter, |Event { status, payload, .. }| {
                let payload = payload.unwrap_or_default();
                let changes = match status.as_deref() {
                    Some("ok") if payload["dry_run"] != true => &payload["effects"]["changes"],
                    None if payload["undoes"].is_string() => &payload["changes"],
                    _ => &Value::Null,
                };
                for Change { path, kind } in Vec::deserialize(changes).unwrap_or_default() {
                    kinds.entry(path).or_insert((kind, kind)).1 = kind;
                }
                Ok::<_, LedgerError>(())
            })?;
        }
        let net = |(path, kinds)| match kinds {
            (ChangeKind::Create, ChangeKind::Delete) => None,
            (kind @ ChangeKind::Create, _) | (_, kind @ ChangeKind::Delete) => Some(Change { path, kind }),
            _ => Some(Change { path, kind: ChangeKind::Modify }),
        };
        Ok(kinds.into_iter().filter_map(net).collect())
    }

    /// The number of the run's first intent to commit after event `after`.
    fn first_commit(&self, run: &str, after: i64) -> Result<Option<i64>, LedgerError> {
        let mut filter = Filter { after, ..Filter::of_run(run, &["intent"]) };
        loop {
            let intents = self.store.ledger.first(&filter, 64)?;
            let is_commit = |event: &&Event| event.payload.as_ref().is_some_and(|intent| intent["changes"].is_array());
            match (intents.iter().find(is_commit), intents.last()) {
                (None, Some(last)) => filter.after = last.seq,
                (found, _) => return Ok(found.map(|event| event.seq)),
            }
        }
    }

    /// How much of a run is undone, and the number of the last event that bears on it. An undo that has been undone in
    /// turn does not count.
    fn undone(&self, run: &str) -> Result<(Undone, i64), LedgerError> {
        let (mut any_stands, mut finished, mut redone, mut last) = (false, None, 0, 0);
        let filter = Filter { status: Some("ok".into()), ..Filter::of_run(run, &["undo"]) };
        self.store.ledger.for_each(&filter, |Event { seq, payload, .. }| {
            let payload = payload.unwrap_or_default();
            let Some(own) = payload["as_run"].as_str() else { return Ok(()) };
            let (taken_back, when) = self.undone(own)?;
            any_stands |= taken_back != Undone::Wholly;
            finished = (payload["is_partial"] != true).then_some(seq);
            if taken_back != Undone::No {
                redone = redone.max(when);
            }
            last = last.max(seq).max(when);
            Ok::<_, LedgerError>(())
        })?;
        let undone = match finished {
            _ if !any_stands => Undone::No,
            Some(seq) if seq > redone && self.first_commit(run, seq)?.is_none() => Undone::Wholly,
            _ => Undone::Partly,
        };
        Ok((undone, last))
    }
}
