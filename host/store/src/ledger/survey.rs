//! Figures over many events, read without their payloads.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::{Connection, Ledger, LedgerError, params, timestamp};
use crate::ids::TRIAL_PREFIX;

/// How the calls of one role ended in one stretch of time. A model that could not be reached counts as a failed call.
/// Calls that were cancelled or killed are left out, and so are an eval's trials.
#[derive(Clone, Debug)]
pub struct Tally {
    /// The start of the stretch.
    pub time: Timestamp,
    /// The callers' role.
    pub role: Option<String>,
    /// All of them.
    pub calls: u64,
    /// Those with the status `error`.
    pub errors: u64,
}

/// One run, as a list shows it.
#[derive(Clone, Debug, Serialize)]
pub struct RunSummary {
    /// Its id.
    pub run: String,
    /// `flow`, `agent` or `calls`, or in the list of runs also `undo`.
    pub kind: &'static str,
    /// That of its first event.
    pub role: Option<String>,
    /// Its first event.
    pub began: Timestamp,
    /// Its newest event.
    pub updated: Timestamp,
    /// The number of that event.
    pub last_event: i64,
    /// How many calls it has made.
    pub calls: u64,
}

impl Ledger {
    /// The calls after event `after` and through event `through`, in stretches of `each`, oldest first.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn tally(&self, after: i64, through: i64, each: Duration) -> Result<Vec<Tally>, LedgerError> {
        let sql = "SELECT time / ?1, role, count(*), count(CASE WHEN status = 'error' THEN 1 END)
                   FROM events WHERE seq > ?2 AND seq <= ?3 AND run NOT LIKE ?4
                   AND (kind = 'call' OR (kind = 'end' AND reason = 'engine'))
                   AND coalesce(reason, '') NOT IN ('cancelled', 'kill_switch') GROUP BY 1, 2 ORDER BY 1";
        let (each, trials) = (each.as_micros() as i64, format!("{TRIAL_PREFIX}%"));
        let rows = self.read(|connection| connection.rows(sql, params![each, after, through, trials]))?;
        let tallies = rows.iter().map(|row| {
            let count = |index| row.get::<i64>(index).map(i64::unsigned_abs);
            let time = timestamp(row.get::<i64>(0)? * each);
            Ok(Tally { time, role: row.get(1)?, calls: count(2)?, errors: count(3)? })
        });
        tallies.collect()
    }

    /// The number of the last event before `time`, found by bisection.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn last_before(&self, time: Timestamp) -> Result<i64, LedgerError> {
        self.read(|connection| {
            let (mut low, mut high) = (0, super::last(connection)?.unwrap_or_default().0);
            while low < high {
                let middle = high - (high - low) / 2;
                match connection.value::<i64>("SELECT time FROM events WHERE seq = ?1", params![middle])? {
                    Some(found) if found >= time.as_microsecond() => high = middle - 1,
                    _ => low = middle,
                }
            }
            Ok(low)
        })
    }

    /// The runs whose newest event comes before event `before`, the latest first. With a `token`, only its own.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn runs(&self, token: Option<&str>, before: i64, count: u32) -> Result<Vec<RunSummary>, LedgerError> {
        let page = "GROUP BY run HAVING max(seq) < ?1 ORDER BY max(seq) DESC LIMIT ?2";
        let own = "run IN (SELECT run FROM served_runs WHERE token = ?3)";
        self.read(|connection| {
            let sql = |which| format!("SELECT run FROM events WHERE {which} {page}");
            let runs = match token {
                Some(token) => connection.rows(&sql(own), params![before, count, token]),
                None => connection.rows(&sql("run IS NOT NULL"), params![before, count]),
            };
            runs?.iter().filter_map(|row| row.get(0).and_then(|run| summary(connection, run)).transpose()).collect()
        })
    }

    /// The `count` runs that were last at work, newest first, less an eval's trials. To be undone is no work of a run's.
    /// It reads back from the newest event only until it has found them.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn recent_runs(&self, count: usize) -> Result<Vec<RunSummary>, LedgerError> {
        let sql = "SELECT run, min(seq) FROM (
                       SELECT run, seq FROM events WHERE seq < ?1 AND kind != 'undo' ORDER BY seq DESC LIMIT 1024
                   ) AS newest GROUP BY run ORDER BY max(seq) DESC";
        let (mut runs, mut seen, mut before) = (Vec::new(), HashSet::new(), i64::MAX);
        while runs.len() < count {
            let rows = self.read(|connection| connection.rows(sql, params![before]))?;
            if rows.is_empty() {
                break;
            }
            for row in rows {
                before = before.min(row.get(1)?);
                let Some(run) = row.text(0)? else { continue };
                if runs.len() < count && !run.starts_with(TRIAL_PREFIX) && seen.insert(run.to_owned()) {
                    runs.extend(self.run_summary(run)?);
                }
            }
        }
        Ok(runs)
    }

    /// One run, unless it has no event.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn run_summary(&self, run: &str) -> Result<Option<RunSummary>, LedgerError> {
        self.read(|connection| summary(connection, run.into()))
    }

    /// The event up to which the reader `name` has come.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn mark(&self, name: &str) -> Result<Option<i64>, LedgerError> {
        self.look_up(|connection| connection.value("SELECT seq FROM marks WHERE name = ?1", params![name]))
    }
}

fn summary(connection: &Connection, run: String) -> Result<Option<RunSummary>, LedgerError> {
    let sql = "SELECT max(seq), min(time), max(time), count(CASE WHEN kind = 'call' THEN 1 END),
                      max(CASE kind WHEN 'flow' THEN 2 WHEN 'agent' THEN 1 ELSE 0 END),
                      (SELECT role FROM events WHERE run = ?1 ORDER BY seq LIMIT 1)
               FROM events WHERE run = ?1 HAVING count(*) > 0";
    let Some(row) = connection.row(sql, params![run])? else { return Ok(None) };
    Ok(Some(RunSummary {
        run,
        kind: ["calls", "agent", "flow"][usize::from(row.get::<u8>(4)?)],
        role: row.get(5)?,
        began: timestamp(row.get(1)?),
        updated: timestamp(row.get(2)?),
        last_event: row.get(0)?,
        calls: row.get::<i64>(3)?.unsigned_abs(),
    }))
}
