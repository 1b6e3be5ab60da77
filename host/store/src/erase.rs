//! Erasing and pruning, in the ledger and in every other place of the state that holds the same text.

use std::collections::{BTreeSet, HashMap};

use cofferdam_internal_policy::Stop;
use cofferdam_internal_stage::KeptCommit;

use crate::admin::Admin;
use crate::commit::commit_failure;
use crate::ledger::{Erasure, Filter, Ledger, LedgerError, MOVED_LEDGER, Need};
use crate::outcome::Stopped;
use crate::store::Store;
use jiff::Timestamp;

/// What an erasure or a pruning took away.
#[derive(Debug)]
pub struct Forgotten {
    /// How many events lost their payloads, or were removed.
    pub events: usize,
    /// The runs that lost all or some of their undo data.
    pub runs: BTreeSet<String>,
}

/// The undo data that goes with some events. It is worked out first, from payloads that are about to go.
struct ToErase {
    which: Erasure,
    /// When the ledger says that each kept commit was made.
    times: HashMap<String, Timestamp>,
    /// The runs that undid an affected run, or one of these.
    undos: BTreeSet<String>,
}

impl ToErase {
    fn covers(&self, commit: &KeptCommit) -> bool {
        let by_id = || Timestamp::from_millisecond(commit.milliseconds()?).ok();
        let time = self.times.get(&commit.id).copied().or_else(by_id);
        let is_old = self.which.before.is_none_or(|before| time.is_none_or(|time| time < before));
        self.undos.contains(&commit.run) || (is_old && self.which.run.as_ref().is_none_or(|run| *run == commit.run))
    }
}

impl Store {
    /// Erases payloads, with the approvals, stored diffs and undo data of the same calls.
    ///
    /// # Errors
    /// Something cannot be removed. It can be run again.
    pub fn erase(&self, which: &Erasure, by: &Admin, note: &str) -> Result<Forgotten, Stopped> {
        let to_erase = self.plan_erasure(which.clone())?;
        let erase = |ledger: &Ledger| {
            let mut count = ledger.erase(which.clone(), by.name(), note)?;
            if which.run.is_some() {
                // The record of an undo names the same paths.
                for undo in &to_erase.undos {
                    count +=
                        ledger.erase(Erasure { run: Some(undo.clone()), before: which.before }, by.name(), note)?;
                }
            }
            Ok(count)
        };
        Ok(self.forget(&to_erase, erase)?)
    }

    /// Removes the events before `before`, with all that erasing them would.
    ///
    /// # Errors
    /// Something cannot be removed. It can be run again.
    pub fn prune(&self, before: Timestamp, by: &Admin, note: &str) -> Result<Forgotten, Stopped> {
        let to_erase = self.plan_erasure(Erasure { run: None, before: Some(before) })?;
        Ok(self.forget(&to_erase, |ledger| ledger.prune(before, by.name(), note))?)
    }

    /// Whether any undo data is kept for `run`.
    pub fn has_undo_data(&self, run: &str) -> bool {
        self.journal.keeps(run)
    }

    fn plan_erasure(&self, which: Erasure) -> Result<ToErase, Stop> {
        let commits = self.journal.kept_commits().map_err(commit_failure)?;
        let mut to_erase = ToErase { which, times: HashMap::new(), undos: BTreeSet::new() };
        if to_erase.which.before.is_some() {
            for run in commits.iter().map(|commit| &commit.run).collect::<BTreeSet<_>>() {
                self.ledger.for_each(&Filter::of_run(run, &["intent"]), |event| {
                    let id = event.payload.as_ref().and_then(|payload| payload["commit"].as_str());
                    to_erase.times.extend(id.map(|id| (id.to_owned(), event.time)));
                    Ok::<_, LedgerError>(())
                })?;
            }
        }
        let mut runs: BTreeSet<String> =
            commits.iter().filter(|commit| to_erase.covers(commit)).map(|commit| commit.run.clone()).collect();
        if to_erase.which.before.is_none() {
            // An undo's data outlasts that of the run which it took back.
            runs.extend(to_erase.which.run.clone());
        }
        while let Some(run) = runs.pop_first() {
            self.ledger.for_each(
                &Filter { status: Some("ok".into()), ..Filter::of_run(&run, &["undo"]) },
                |event| {
                    if let Some(undo) = event.payload.as_ref().and_then(|payload| payload["as_run"].as_str())
                        && to_erase.undos.insert(undo.into())
                    {
                        runs.insert(undo.into());
                    }
                    Ok::<_, LedgerError>(())
                },
            )?;
        }
        Ok(to_erase)
    }

    /// A failure in one place does not keep the text in the others.
    fn forget(
        &self,
        to_erase: &ToErase,
        in_ledger: impl Fn(&Ledger) -> Result<usize, LedgerError>,
    ) -> Result<Forgotten, Stop> {
        let _reserve = self.ledger.use_reserve(Need::Repair);
        let newest = self.ledger.newest()?;
        let events = in_ledger(&self.ledger);
        let in_index = self.forget_in_index(newest);
        let in_diffs = self.remove_unused_diffs();
        let moved = self.dir.join(MOVED_LEDGER);
        let in_moved = if moved.exists() { Ledger::open(&moved).and_then(|old| in_ledger(&old)) } else { Ok(0) };
        let runs = self.take_turn().and_then(|turn| {
            turn.erase(|commit| to_erase.covers(commit), to_erase.which.run.is_some()).map_err(commit_failure)
        });
        in_index.and(in_diffs).and(in_moved)?;
        Ok(Forgotten { events: events?, runs: runs? })
    }
}
