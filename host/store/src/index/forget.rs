//! Follows erasures and prunings. Each can be applied any number of times.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, Result, TransactionBehavior, params};
use serde::Deserialize;

use super::batch::{Tallies, write_run, write_task};
use super::rows::{IndexedCall, IndexedRun, Task, TaskFigures, is_failure};
use super::terms::FIRST_LASTING;
use super::{file, of_index};
use crate::ledger::{Erasure, Event, Filter, LedgerError};
use crate::store::Store;

pub(super) const KINDS: [&str; 2] = ["erase", "prune"];
/// The index of another machine that has not been written for this long has no server to prune it.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

impl Store {
    /// Applies the erasures and prunings after event `after` at once, so that no server has to run for their text to go.
    pub(crate) fn forget_in_index(&self, after: i64) -> std::result::Result<(), LedgerError> {
        let filter = Filter { kinds: KINDS.map(Into::into).into(), after, ..Filter::default() };
        let (events, own) = (self.ledger.first(&filter, i32::MAX as usize)?, file::path(&self.dir, &self.ledger));
        if events.is_empty() {
            return Ok(());
        }
        let in_own = || {
            let (mut db, _) = file::open(&own)?;
            let turn = of_index(db.transaction_with_behavior(TransactionBehavior::Immediate))?;
            of_index(events.iter().try_for_each(|event| apply(&turn, event)).and_then(|()| turn.commit()))?;
            file::remove_copies(&db)
        };
        // An index that cannot be changed, as on a full disk, can still be removed.
        if own.exists() && !(self.ledger.has_room() && in_own().is_ok()) {
            return Ok(file::remove_others(&self.dir, None, Duration::ZERO)?);
        }
        let idle = if events.iter().all(|event| event.kind == "prune") { ABANDONED } else { Duration::ZERO };
        Ok(file::remove_others(&self.dir, Some(&own), idle)?)
    }
}

pub(super) fn apply(db: &Connection, event: &Event) -> Result<()> {
    let mut tallies = Tallies::default();
    if event.kind == "erase" {
        // A record that cannot be read may have been for anything.
        let which = event.payload.as_ref().and_then(|payload| Erasure::deserialize(payload).ok()).unwrap_or_default();
        erase(db, &mut tallies, &which, event.seq)?;
    } else if let Some(Ok(through)) =
        event.field("through").as_str().and_then(|head| head.split(':').next()).map(str::parse)
    {
        prune(db, &mut tallies, through)?;
    }
    tallies.flush(db)
}

/// Takes out what the first events of each run that the condition selects have said of it.
fn blank_runs(db: &Connection, condition: &str, params: impl rusqlite::Params) -> Result<()> {
    let sql = format!(
        "SELECT id FROM runs WHERE {condition} AND NOT (state ->> 'is_erased' AND state ->> 'purpose' IS NULL AND state ->> 'agents' = '[]')"
    );
    let ids: Vec<i64> = db.prepare(&sql)?.query_map(params, |row| row.get(0))?.collect::<Result<_>>()?;
    ids.into_iter().try_for_each(|id| {
        change_run(db, id, |run| {
            (run.purpose, run.agents, run.undoes, run.is_erased) = (None, Vec::new(), None, true);
            run.spent = TaskFigures::default();
        })
    })
}

fn change_run(db: &Connection, id: i64, change: impl FnOnce(&mut IndexedRun)) -> Result<()> {
    let mut run =
        db.prepare_cached("SELECT state FROM runs WHERE id = ?1")?.query_row([id], |row| IndexedRun::read(row, 0))?;
    change(&mut run);
    write_run(db, id, &run)
}

/// `by` is the event of the erasure, which covers no later one.
fn erase(db: &Connection, tallies: &mut Tallies, Erasure { run, before }: &Erasure, by: i64) -> Result<()> {
    let chosen = params![run, before.map_or(i64::MAX, Timestamp::as_microsecond), by];
    let of_run = if run.is_some() { "name = ?1" } else { "?1 IS NULL" };
    let is_chosen = format!("{of_run} AND began < ?2 AND id < ?3");
    let is_covered = format!("run IN (SELECT id FROM runs WHERE {is_chosen}) AND time < ?2");
    blank_runs(db, &is_chosen, chosen)?;
    db.execute(&format!("DELETE FROM terms WHERE {is_covered} AND seq < ?3 AND term < '{FIRST_LASTING}'"), chosen)?;
    // An eval is found by the words of its trials.
    let evals =
        format!("SELECT id FROM runs WHERE name IN (SELECT eval FROM runs WHERE {is_chosen} AND ?1 IS NOT NULL)");
    db.execute(&format!("DELETE FROM terms WHERE run IN ({evals}) AND seq < ?3 AND term < '{FIRST_LASTING}'"), chosen)?;
    db.execute(&format!("DELETE FROM threads WHERE {is_covered} AND coalesce(task, 0) < ?3"), chosen)?;
    db.execute(&format!("UPDATE calls SET sent = 0 WHERE sent AND {is_covered} AND seq < ?3"), chosen)?;
    let mut tasks = db.prepare(&format!("SELECT * FROM tasks WHERE {is_covered} AND seq < ?3 AND NOT erased"))?;
    for task in tasks.query_map(chosen, Task::read)? {
        let (task, figures) = (task?, TaskFigures { erased: 1.0, ..TaskFigures::default() });
        tallies.count_task(&task, -1.0);
        write_task(db, tallies, Task { names: Default::default(), figures, ..task })?;
    }
    Ok(())
}

fn prune(db: &Connection, tallies: &mut Tallies, through: i64) -> Result<()> {
    for task in db.prepare("SELECT * FROM tasks WHERE seq <= ?1")?.query_map([through], Task::read)? {
        tallies.count_task(&task?, -1.0);
    }
    let mut calls = db.prepare(&format!("SELECT {}, run FROM calls WHERE seq <= ?1", IndexedCall::COLUMNS))?;
    let mut gone = std::collections::HashMap::<i64, (i64, i64)>::new();
    for found in calls.query_map([through], |row| Ok((IndexedCall::read(row)?, row.get(7)?)))? {
        let (call, run) = found?;
        let (calls, failed) = gone.entry(run).or_default();
        (*calls, *failed) = (*calls + 1, *failed + i64::from(is_failure(&call.status)));
        tallies.count_call(call, -1);
    }
    for (id, (calls, failed)) in gone {
        change_run(db, id, |run| (run.calls, run.failed) = (run.calls - calls, run.failed - failed))?;
    }
    for sql in [
        "DELETE FROM tasks WHERE seq <= ?1",
        "DELETE FROM calls WHERE seq <= ?1",
        "DELETE FROM terms WHERE run <= ?1 AND seq <= ?1",
        "DELETE FROM threads WHERE run <= ?1 AND coalesce(task, 0) <= ?1",
        "DELETE FROM runs WHERE id <= ?1 AND last <= ?1",
    ] {
        db.execute(sql, [through])?;
    }
    blank_runs(db, "id <= ?1", [through])
}
