//! The task that each conversation is at.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use cofferdam_internal_policy::Status;
use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Result, params, params_from_iter};

use super::super::rows::{Task, TaskChange, TaskEvent, TaskFigures};
use super::Tallies;
use crate::ledger::Event;

#[derive(Default)]
struct Thread {
    /// When `setup` was recorded.
    time: i64,
    /// The type, the agent and the model that the next step will have.
    setup: [String; 3],
    task: Option<Task>,
}

/// A task that is here is not counted in the tallies until it is written again.
#[derive(Default)]
pub(super) struct Threads {
    open: HashMap<(i64, String), Thread>,
    ended: Vec<Task>,
}

fn begin(run: i64, event: &Event, names: [String; 3], figures: TaskFigures) -> Task {
    let (time, role) = (event.time.as_microsecond(), event.role.clone().unwrap_or_default());
    Task { seq: event.seq, time, run, role, names, figures }
}

fn read(db: &Connection, tallies: &mut Tallies, (run, name): &(i64, String)) -> Result<Thread> {
    let mut find =
        db.prepare_cached("SELECT time, type, agent, model, task FROM threads WHERE run = ?1 AND thread = ?2")?;
    let found = find.query_row((run, name), |row| <(_, _, _, _, Option<i64>)>::try_from(row)).optional()?;
    let Some((time, task_type, agent, model, task)) = found else { return Ok(Thread::default()) };
    let task = db
        .prepare_cached("SELECT * FROM tasks WHERE seq = ?1 AND NOT erased")?
        .query_row([task], Task::read)
        .optional()?;
    task.iter().for_each(|task| tallies.count_task(task, -1.0));
    Ok(Thread { time, setup: [task_type, agent, model], task })
}

impl Threads {
    pub(super) fn add_erased(&mut self, run: i64, event: &Event) {
        self.ended.push(begin(run, event, Default::default(), TaskFigures { erased: 1.0, ..TaskFigures::default() }));
    }

    pub(super) fn add(
        &mut self,
        db: &Connection,
        tallies: &mut Tallies,
        run: i64,
        event: &Event,
        said: TaskEvent,
    ) -> Result<()> {
        let thread = match self.open.entry((run, said.thread)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => {
                let thread = read(db, tallies, unknown.key())?;
                unknown.insert(thread)
            }
        };
        match (said.change, &mut thread.task) {
            (TaskChange::Setup(names), _) => (thread.setup, thread.time) = (names, event.time.as_microsecond()),
            (TaskChange::Begins, earlier) => {
                let figures = TaskFigures { tasks: 1.0, open: 1.0, ..TaskFigures::default() };
                if let Some(mut earlier) = earlier.replace(begin(run, event, thread.setup.clone(), figures)) {
                    earlier.figures.open = 0.0;
                    self.ended.push(earlier);
                }
            }
            (TaskChange::Step, Some(task)) => (task.figures.open, task.names) = (1.0, thread.setup.clone()),
            (TaskChange::Ends(status), Some(Task { figures, .. })) => {
                (figures.completed, figures.open) = ((status == Status::Ok).into(), (status == Status::Pending).into());
            }
            _ => {}
        }
        if let Some(Task { figures, .. }) = &mut thread.task {
            figures.add(&said.adds, 1.0);
            figures.loops = figures.loops.min(1.0);
        }
        Ok(())
    }

    pub(super) fn flush(&mut self, db: &Connection, tallies: &mut Tallies) -> Result<()> {
        let mut write = db.prepare_cached("INSERT OR REPLACE INTO threads VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)")?;
        for ((run, name), Thread { time, setup: [task_type, agent, model], task }) in self.open.drain() {
            write.execute(params![run, name, time, task_type, agent, model, task.as_ref().map(|task| task.seq)])?;
            self.ended.extend(task);
        }
        self.ended.drain(..).try_for_each(|task| write_task(db, tallies, task))
    }
}

/// Writes a task that the tallies do not count, and counts it.
pub(in crate::index) fn write_task(db: &Connection, tallies: &mut Tallies, task: Task) -> Result<()> {
    tallies.count_task(&task, 1.0);
    let sql =
        format!("INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?, {})", TaskFigures::columns(|_| "?".into()));
    let texts = [task.role].into_iter().chain(task.names).map(Value::from);
    let values = [task.seq, task.time, task.run].map(Value::from).into_iter().chain(texts);
    db.prepare_cached(&sql)?.execute(params_from_iter(values.chain(task.figures.values().map(Value::from)))).map(drop)
}
