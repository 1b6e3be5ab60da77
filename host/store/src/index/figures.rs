//! Sums over the calls and the tasks of some time.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Row;

use super::batch::SPANS;
use super::rows::{TaskFigures, is_failure};
use super::{Index, of_index};
use crate::ledger::{LedgerError, timestamp};

/// What to sum over. It takes little time if `since` and `each` are whole minutes.
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// Only from this time on.
    pub since: Option<Timestamp>,
    /// Only this role.
    pub role: Option<String>,
    /// Gives a sum for each stretch of this length, counted from 1970.
    pub each: Option<Duration>,
}

/// How many calls of one tool ended in one way.
pub struct CallTally {
    /// The start of the stretch.
    pub time: Timestamp,
    /// Empty for names that are no tool's.
    pub tool: String,
    /// As an [`IndexedCall`](super::IndexedCall) has it.
    pub status: String,
    /// Empty with no reason.
    pub reason: String,
    /// Whether such a call counts as failed.
    pub is_failure: bool,
    /// How many.
    pub calls: u64,
}

/// The figures of the tasks that were given in one stretch.
pub struct TaskTally {
    /// The start of the stretch.
    pub time: Timestamp,
    /// Their type, their agent, and the model that had them last.
    pub names: [String; 3],
    /// Their sums.
    pub figures: TaskFigures,
}

impl Index {
    /// The calls and the tasks of `window`, as they stood at one moment.
    ///
    /// # Errors
    /// The index cannot be read.
    pub fn tallies(&self, window: &Window) -> Result<(Vec<CallTally>, Vec<TaskTally>), LedgerError> {
        let since = window.since.map_or(0, Timestamp::as_microsecond);
        let each = window.each.map(|each| each.as_micros() as i64);
        let span = SPANS.into_iter().find(|span| since % span == 0 && each.is_none_or(|each| each % span == 0));
        let select = |names: &str, sums: &str, [summed, whole]: [&str; 2]| {
            let source = span.map_or(format!("{whole} WHERE true"), |span| format!("{summed} WHERE span = {span}"));
            let start = each.map_or("?1".into(), |each| format!("time / {each} * {each}"));
            format!(
                "SELECT {start}, {names}, {sums} FROM {source} AND time >= ?1 AND role = coalesce(?2, role) GROUP BY 1, 2, 3, 4"
            )
        };
        let count = if span.is_some() { "sum(calls)" } else { "count(*)" };
        let of_calls = select("tool, status, reason", count, ["call_tallies", "calls"]);
        let sums = TaskFigures::columns(|name| format!("total({name})"));
        let of_tasks = select("type, agent, model", &sums, ["task_tallies", "tasks"]);
        let calls = |row: &Row<'_>| {
            let (time, tool, status, reason, calls): (_, _, String, _, i64) = row.try_into()?;
            let (time, is_failure, calls) = (timestamp(time), is_failure(&status), calls.unsigned_abs());
            Ok(CallTally { time, tool, status, reason, is_failure, calls })
        };
        let tasks = |row: &Row<'_>| {
            let names = [row.get(1)?, row.get(2)?, row.get(3)?];
            Ok(TaskTally { time: timestamp(row.get(0)?), names, figures: TaskFigures::read(row, 4)? })
        };
        let read = || {
            let (snapshot, params) = (self.db.unchecked_transaction()?, (since, &window.role));
            let calls = snapshot.prepare(&of_calls)?.query_map(params, calls)?.collect::<Result<_, _>>()?;
            let tasks = snapshot.prepare(&of_tasks)?.query_map(params, tasks)?.collect::<Result<_, _>>()?;
            Ok((calls, tasks))
        };
        of_index(read())
    }
}
