//! Takes in events. Many of them touch the same rows, so those are kept in memory and written once.

mod run;
mod tallies;
mod tasks;

use std::collections::HashMap;

use rusqlite::{Connection, OptionalExtension, Result, params};

pub(super) use self::tallies::{SPANS, Tallies};
use self::tasks::Threads;
pub(super) use self::tasks::write_task;
use super::rows::{Ending, IndexedCall, IndexedRun, ReadTaskEvent, RunSort, is_failure};
use super::terms;
use crate::ledger::Event;

/// How many terms may wait in memory, since one commit can change very many paths.
const MAX_TERMS: usize = 200_000;

pub(super) struct Batch<'a> {
    db: &'a Connection,
    /// Each with its `id`.
    runs: HashMap<String, (i64, IndexedRun)>,
    /// By term and run, the number and the time of the newest event that gave it.
    terms: HashMap<(String, i64), (i64, i64)>,
    threads: Threads,
    tallies: Tallies,
}

pub(super) fn write_run(db: &Connection, id: i64, run: &IndexedRun) -> Result<()> {
    let state = serde_json::to_string(run).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
    let (began, updated) = (run.began.as_microsecond(), run.updated.as_microsecond());
    let mut write = db.prepare_cached("INSERT OR REPLACE INTO runs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?;
    write.execute(params![id, run.run, run.last_event, began, updated, run.eval, state]).map(drop)
}

/// What joins a call that waits to its decision. Once both are erased, their run and their tool have to do.
fn approval_of(event: &Event) -> Option<String> {
    match &event.payload {
        Some(payload) => payload["approval"].as_str().map(Into::into),
        None => Some(format!("{} {}", event.run.as_deref()?, event.tool.as_deref()?)),
    }
}

impl<'a> Batch<'a> {
    pub(super) fn new(db: &'a Connection) -> Self {
        let (runs, terms, threads, tallies) = Default::default();
        Self { db, runs, terms, threads, tallies }
    }

    pub(super) fn add(&mut self, mut event: Event, read: ReadTaskEvent) -> Result<()> {
        let Some(name) = event.run.clone() else { return Ok(()) };
        let (id, mut run) = match self.take_run(&name)? {
            Some(found) => found,
            None => {
                self.add_terms(event.seq, &event, terms::words(&name, terms::TEXT_BYTES));
                (event.seq, IndexedRun { run: name.clone(), began: event.time, ..IndexedRun::default() })
            }
        };
        let found_by = run::take_in(&mut run, &event);
        self.add_terms(id, &event, found_by);
        match event.kind.as_str() {
            "call" => self.add_call(id, &mut run, &event)?,
            "approval" => self.settle_calls(id, &mut run, &event)?,
            "trial" => self.fold_trial(id, &mut run, &event)?,
            "undo" => self.end_undo(&event)?,
            _ => self.add_to_task(id, &mut run, &mut event, read)?,
        }
        self.runs.insert(name, (id, run));
        if self.terms.len() > MAX_TERMS { self.flush() } else { Ok(()) }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let mut runs = Vec::from_iter(std::mem::take(&mut self.runs).into_values());
        runs.sort_by_key(|(id, _)| *id);
        runs.iter().try_for_each(|(id, run)| write_run(self.db, *id, run))?;
        self.flush_terms()?;
        self.threads.flush(self.db, &mut self.tallies)?;
        self.tallies.flush(self.db)
    }

    fn flush_terms(&mut self) -> Result<()> {
        let sql = "INSERT INTO terms VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET seq = ?3, time = max(time, ?4)";
        let mut write = self.db.prepare_cached(sql)?;
        // In the order of the index by term, so that each of its pages is written once.
        let mut terms = Vec::from_iter(std::mem::take(&mut self.terms));
        terms.sort_unstable();
        for ((term, run), (seq, time)) in terms {
            write.execute(params![run, term, seq, time])?;
        }
        Ok(())
    }

    /// The caller puts it back.
    fn take_run(&mut self, name: &str) -> Result<Option<(i64, IndexedRun)>> {
        if let Some(found) = self.runs.remove(name) {
            return Ok(Some(found));
        }
        let mut find = self.db.prepare_cached("SELECT id, state FROM runs WHERE name = ?1")?;
        find.query_row([name], |row| Ok((row.get(0)?, IndexedRun::read(row, 1)?))).optional()
    }

    fn add_terms(&mut self, run: i64, event: &Event, terms: impl IntoIterator<Item = String>) {
        self.terms.extend(terms.into_iter().map(|term| ((term, run), (event.seq, event.time.as_microsecond()))));
    }

    fn add_call(&mut self, id: i64, run: &mut IndexedRun, event: &Event) -> Result<()> {
        let [tool, status, reason] =
            [&event.tool, &event.status, &event.reason].map(|text| text.as_deref().unwrap_or(""));
        let approval = (status == "pending").then(|| approval_of(event)).flatten();
        self.write_call(id, run, event, (0, [tool, status, reason]), approval.as_deref())
    }

    /// `call` is its place in the event, with its tool, its status and its reason.
    fn write_call(
        &mut self,
        id: i64,
        run: &mut IndexedRun,
        event: &Event,
        (place, [tool, status, reason]): (i64, [&str; 3]),
        approval: Option<&str>,
    ) -> Result<()> {
        let (seq, time, role, failed) =
            (event.seq, event.time, event.role.as_deref().unwrap_or(""), is_failure(status));
        (run.calls, run.failed) = (run.calls + 1, run.failed + i64::from(failed));
        // A call that waits is found by its approval for as long as it does.
        let ended = (status != "pending").then(|| terms::status(status));
        self.add_terms(
            id,
            event,
            ended.into_iter().chain(failed.then(|| terms::status("failed"))).chain([terms::tool(tool)]),
        );
        let (tool, sent) = (if reason == "unknown_tool" { "" } else { tool }, !event.sent_requests().is_empty());
        let mut write = self.db.prepare_cached("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        write.execute(params![
            seq,
            place,
            time.as_microsecond(),
            id,
            role,
            tool,
            status,
            reason,
            failed,
            sent,
            approval
        ])?;
        let [role, tool, status, reason] = [role, tool, status, reason].map(String::from);
        self.tallies.count_call(IndexedCall { seq, place, time, role, tool, status, reason }, 1);
        Ok(())
    }

    /// A denial or a lapse adds no call to the ledger, so it becomes the ending of the call that waited.
    fn settle_calls(&mut self, id: i64, run: &mut IndexedRun, event: &Event) -> Result<()> {
        let (status, reason) = match event.reason.as_deref() {
            Some("approved") => ("approved", ""),
            Some("denied") => ("denied", "approval_denied"),
            Some("expired") => ("denied", "approval_expired"),
            _ => return Ok(()),
        };
        let (approval, failed) = (approval_of(event), is_failure(status));
        // A caller may have asked again while it waited, and that is no further call to refuse.
        let sql = format!("SELECT {} FROM calls WHERE approval = ?1 ORDER BY seq LIMIT 1", IndexedCall::COLUMNS);
        let Some(call) = self.db.prepare_cached(&sql)?.query_row([approval], IndexedCall::read).optional()? else {
            return Ok(());
        };
        let sql = "UPDATE calls SET status = ?2, reason = ?3, failed = ?4, approval = NULL WHERE seq = ?1";
        self.db.prepare_cached(sql)?.execute(params![call.seq, status, reason, failed])?;
        self.tallies.count_call(call.clone(), -1);
        self.tallies.count_call(IndexedCall { status: status.into(), reason: reason.into(), ..call }, 1);
        if failed {
            run.failed += 1;
            self.add_terms(id, event, [terms::status(status), terms::status("failed")]);
            if run.sort == RunSort::Calls {
                run.ending = Some(Ending { status: status.into(), reason: Some(reason.into()) });
            }
        }
        Ok(())
    }

    /// The eval takes the place of its trial in a list, so it is found by that one's terms.
    fn fold_trial(&mut self, id: i64, eval: &mut IndexedRun, event: &Event) -> Result<()> {
        let name = event.field("run").as_str().unwrap_or_default();
        let Some((trial_id, mut trial)) = self.take_run(name)? else { return Ok(()) };
        (eval.calls, eval.failed) = (eval.calls + trial.calls, eval.failed + trial.failed);
        eval.spent.add(&trial.spent, 1.0);
        self.flush_terms()?;
        let mut stored = self.db.prepare_cached("SELECT term FROM terms WHERE run = ?1")?;
        let terms: Vec<String> = stored.query_map([trial_id], |row| row.get(0))?.collect::<Result<_>>()?;
        self.add_terms(id, event, terms);
        run::note_verdict(&mut trial, event);
        self.runs.insert(name.into(), (trial_id, trial));
        Ok(())
    }

    /// An undo's record stands under the run that it takes back, and its changes are those of its own run.
    fn end_undo(&mut self, event: &Event) -> Result<()> {
        let name = event.field("as_run").as_str().unwrap_or_default();
        let Some((id, mut own)) = self.take_run(name)? else { return Ok(()) };
        (own.ending, own.has_changes) = (run::ending_of(event), event.changed_paths().next().is_some());
        own.agents = Vec::from_iter(event.field("actor").as_str().map(Into::into));
        self.add_terms(id, event, run::terms_of_changes(event).chain(event.status.as_deref().map(terms::status)));
        self.runs.insert(name.into(), (id, own));
        Ok(())
    }

    fn add_to_task(&mut self, id: i64, run: &mut IndexedRun, event: &mut Event, read: ReadTaskEvent) -> Result<()> {
        let Some(said) = read(event) else {
            if event.kind == "task" {
                self.threads.add_erased(id, event);
            }
            return Ok(());
        };
        run.spent.add(&said.adds, 1.0);
        for (place, tool, status, reason) in &said.unrecorded {
            self.write_call(id, run, event, (*place as i64, [tool, status.as_str(), reason]), None)?;
        }
        self.threads.add(self.db, &mut self.tallies, id, event, said)
    }
}
