//! Success, cost and trouble over many tasks, read from the ledger. A task is one message and all that follows from it.

use std::collections::{BTreeMap, HashMap};

use cofferdam_internal_gate::{Filter, Ledger, LedgerError, Status};
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::cost::{Spent, rounded};
use crate::record::{Entry, KINDS, Record};

/// The figures of some tasks.
#[derive(Clone, Debug, Default)]
pub struct Group {
    /// All of them.
    pub tasks: u64,
    /// Those that ended in an answer.
    pub completed: u64,
    /// Those that are running, wait for a person or were cut short.
    pub open: u64,
    /// Calls that failed, had bad arguments or met a conflict.
    pub tool_errors: u64,
    /// Calls that a rule, a budget, a limit or a person refused.
    pub denials: u64,
    /// Tasks that were stopped in a loop.
    pub loops: u64,
    /// By all of them, completed or not.
    pub spent: Spent,
}

impl Group {
    /// Of the tasks that have ended.
    pub fn success_rate(&self) -> Option<f64> {
        (self.tasks > self.open).then(|| self.completed as f64 / (self.tasks - self.open) as f64)
    }

    /// What failed tasks cost is part of it.
    pub fn cost_per_completed(&self) -> Option<f64> {
        self.spent.cost().filter(|_| self.completed > 0).map(|cost| rounded(cost / self.completed as f64))
    }

    fn add(&mut self, other: &Self) {
        self.tasks += other.tasks;
        self.completed += other.completed;
        self.open += other.open;
        self.tool_errors += other.tool_errors;
        self.denials += other.denials;
        self.loops += other.loops;
        self.spent.add(&other.spent);
    }
}

impl Serialize for Group {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut json = json!({
            "tasks": self.tasks,
            "completed": self.completed,
            "open": self.open,
            "success_rate": self.success_rate(),
            "cost_per_completed_task": self.cost_per_completed(),
            "tool_errors": self.tool_errors,
            "denials": self.denials,
            "loops": self.loops,
        });
        self.spent.add_to(&mut json);
        json.serialize(serializer)
    }
}

/// The figures of all tasks, and of each group.
#[derive(Debug, Default, Serialize)]
pub struct Stats {
    /// Of all tasks.
    pub total: Group,
    /// Tasks with no type are under the empty name.
    pub by_type: BTreeMap<String, Group>,
    /// By the agent's name.
    pub by_agent: BTreeMap<String, Group>,
    /// By the model that had the task last.
    pub by_model: BTreeMap<String, Group>,
    /// How many tasks are left out because their records were erased.
    pub erased: u64,
}

#[derive(Default)]
struct Thread {
    /// The type, the agent and the model that the next step will have.
    setup: [String; 3],
    /// Those that the task has had last.
    names: [String; 3],
    /// The newest task, if it is counted.
    task: Option<Group>,
}

impl Stats {
    fn close(&mut self, thread: &mut Thread) {
        let Some(task) = thread.task.take() else { return };
        self.total.add(&task);
        for (groups, name) in [&mut self.by_type, &mut self.by_agent, &mut self.by_model].into_iter().zip(&thread.names)
        {
            groups.entry(name.clone()).or_default().add(&task);
        }
    }
}

/// The figures of the tasks that were given from `since` on, to agents with `role`.
///
/// # Errors
/// The ledger cannot be read.
pub fn stats(ledger: &Ledger, since: Option<Timestamp>, role: Option<String>) -> Result<Stats, LedgerError> {
    let (mut stats, mut threads) = (Stats::default(), HashMap::<(Option<String>, String), Thread>::new());
    ledger.for_each(&Filter { role, kinds: KINDS.map(Into::into).into(), ..Filter::default() }, |mut event| {
        let is_recent = since.is_none_or(|since| event.time >= since);
        let Some(entry) = Entry::read(&mut event) else {
            stats.erased += u64::from(event.kind == "task" && is_recent);
            return Ok(());
        };
        let (spent, thread) = (entry.spent(), threads.entry((event.run, entry.thread)).or_default());
        match (entry.record, &mut thread.task) {
            (Record::Agent(setup), _) => thread.setup = [setup.task_type.unwrap_or_default(), setup.agent, setup.model],
            (Record::Task { .. }, earlier) => {
                // One that gives way to a new message has ended.
                earlier.iter_mut().for_each(|task| task.open = 0);
                stats.close(thread);
                thread.task = is_recent.then(|| Group { tasks: 1, open: 1, ..Group::default() });
                thread.names.clone_from(&thread.setup);
            }
            (Record::Model(_), Some(task)) => {
                task.open = 1;
                thread.names.clone_from(&thread.setup);
            }
            (Record::Results { results }, Some(task)) => {
                let count = |statuses: &[Status]| {
                    results.iter().filter(|result| statuses.contains(&result.status)).count() as u64
                };
                task.tool_errors += count(&[Status::Error, Status::Invalid, Status::Conflict]);
                task.loops |= u64::from(results.iter().any(|result| result.reason.as_deref() == Some("loop")));
                task.denials += count(&[Status::Denied, Status::Limit]);
            }
            (Record::End { status, reason, .. }, Some(task)) => {
                (task.completed, task.open) = (u64::from(status == Status::Ok), u64::from(status == Status::Pending));
                task.loops |= u64::from(reason.as_deref() == Some("loop"));
            }
            _ => {}
        }
        thread.task.iter_mut().for_each(|task| task.spent.add(&spent));
        Ok::<_, LedgerError>(())
    })?;
    threads.values_mut().for_each(|thread| stats.close(thread));
    Ok(stats)
}
