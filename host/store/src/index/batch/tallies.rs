//! Changes to the sums over calls and tasks.

use std::collections::HashMap;

use rusqlite::types::Value;
use rusqlite::{Connection, Result, params, params_from_iter};

use super::super::rows::{IndexedCall, Task, TaskFigures};

/// An hour and a minute, in microseconds.
pub(in crate::index) const SPANS: [i64; 2] = [3_600_000_000, 60_000_000];

/// The start of a minute, a role, and three more names.
type Key = (i64, [String; 4]);

#[derive(Default)]
pub(in crate::index) struct Tallies {
    calls: HashMap<Key, i64>,
    tasks: HashMap<Key, TaskFigures>,
}

fn start_of(time: i64, span: i64) -> i64 {
    time - time.rem_euclid(span)
}

impl Tallies {
    pub(in crate::index) fn count_call(&mut self, call: IndexedCall, sign: i64) {
        let key = (start_of(call.time.as_microsecond(), SPANS[1]), [call.role, call.tool, call.status, call.reason]);
        *self.calls.entry(key).or_default() += sign;
    }

    pub(in crate::index) fn count_task(&mut self, task: &Task, sign: f64) {
        let [task_type, agent, model] = task.names.clone();
        let key = (start_of(task.time, SPANS[1]), [task.role.clone(), task_type, agent, model]);
        self.tasks.entry(key).or_default().add(&task.figures, sign);
    }

    /// A sum over nothing is removed, so that the names in its key go too.
    pub(in crate::index) fn flush(&mut self, db: &Connection) -> Result<()> {
        let is_key = |names: &str| format!("(span, time, role, {names}) = (?1, ?2, ?3, ?4, ?5, ?6)");
        let add =
            "INSERT INTO call_tallies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE SET calls = calls + ?7";
        let remove = format!("DELETE FROM call_tallies WHERE {} AND calls = 0", is_key("tool, status, reason"));
        let (mut add, mut remove) = (db.prepare_cached(add)?, db.prepare_cached(&remove)?);
        for ((time, [role, tool, status, reason]), calls) in self.calls.drain() {
            for span in SPANS {
                add.execute(params![span, start_of(time, span), role, tool, status, reason, calls])?;
                if calls <= 0 {
                    remove.execute(params![span, start_of(time, span), role, tool, status, reason])?;
                }
            }
        }
        let (marks, sums) = (
            TaskFigures::columns(|_| "?".into()),
            TaskFigures::columns(|name| format!("{name} = {name} + excluded.{name}")),
        );
        let add =
            format!("INSERT INTO task_tallies VALUES (?, ?, ?, ?, ?, ?, {marks}) ON CONFLICT DO UPDATE SET {sums}");
        let remove =
            format!("DELETE FROM task_tallies WHERE {} AND tasks = 0 AND erased = 0", is_key("type, agent, model"));
        let (mut add, mut remove) = (db.prepare_cached(&add)?, db.prepare_cached(&remove)?);
        for ((time, names), figures) in self.tasks.drain() {
            for span in SPANS {
                let key =
                    || [span, start_of(time, span)].map(Value::from).into_iter().chain(names.clone().map(Value::from));
                add.execute(params_from_iter(key().chain(figures.values().map(Value::from))))?;
                remove.execute(params_from_iter(key()))?;
            }
        }
        Ok(())
    }
}
