//! Success, cost and trouble over many tasks and calls. A task is one message and all that follows from it.

use std::collections::BTreeMap;

use cofferdam_internal_engine::Usage;
use cofferdam_internal_gate::{
    CallTally, Event, Filter, Index, Ledger, LedgerError, TaskChange, TaskEvent, TaskFigures, TaskTally, Window,
};
use cofferdam_internal_policy::{Reason, Status};
use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::cost::{Spent, rounded};
use crate::record::{Answer, Entry, KINDS, Record};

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
        if self.completed == 0 {
            return None;
        }
        self.spent.cost().map(|cost| rounded(cost / self.completed as f64))
    }

    fn add(&mut self, figures: &TaskFigures) {
        self.tasks += figures.tasks as u64;
        self.completed += figures.completed as u64;
        self.open += figures.open as u64;
        self.tool_errors += figures.tool_errors as u64;
        self.denials += figures.denials as u64;
        self.loops += figures.loops as u64;
        self.spent.add(&figures.into());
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

impl From<&TaskFigures> for Spent {
    fn from(figures: &TaskFigures) -> Self {
        let [input, cached_input, cache_write, output] =
            [figures.input, figures.cached_input, figures.cache_write, figures.output].map(|tokens| tokens as u64);
        Self {
            steps: figures.steps as u64,
            usage: Usage { input, cached_input, cache_write, output },
            charged: figures.cost,
            is_unknown: figures.unknown > 0.0,
            is_estimate: figures.estimated > 0.0,
            ..Self::default()
        }
    }
}

/// How some calls have ended, by any front door.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct CallCounts {
    /// All of them.
    pub calls: u64,
    /// The sum of the next two.
    pub failed: u64,
    /// Those that ended as `error`, `invalid` or `conflict`.
    pub errors: u64,
    /// Those that ended as `denied` or `limit`.
    pub denials: u64,
}

impl CallCounts {
    fn add(&mut self, tally: &CallTally) {
        self.calls += tally.calls;
        if tally.is_failure {
            let is_denial = matches!(tally.status.as_str(), "denied" | "limit");
            self.failed += tally.calls;
            *(if is_denial { &mut self.denials } else { &mut self.errors }) += tally.calls;
        }
    }
}

/// The figures of all calls.
#[derive(Debug, Default, Serialize)]
pub struct CallStats {
    /// Of all tools.
    pub total: CallCounts,
    /// Names that are no tool's are under the empty name.
    pub by_tool: BTreeMap<String, CallCounts>,
    /// How many have failed for each reason.
    pub by_reason: BTreeMap<String, u64>,
}

impl CallStats {
    /// The tools that have had a failure, the one with the most first.
    pub fn failing_tools(&self) -> Vec<(&str, CallCounts)> {
        let failing = self.by_tool.iter().filter(|(_, counts)| counts.failed > 0);
        let mut tools = Vec::from_iter(failing.map(|(tool, counts)| (tool.as_str(), *counts)));
        tools.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.failed));
        tools
    }

    /// The reasons of failures, the commonest first.
    pub fn reasons(&self) -> Vec<(&str, u64)> {
        let mut reasons = Vec::from_iter(self.by_reason.iter().map(|(reason, calls)| (reason.as_str(), *calls)));
        reasons.sort_by_key(|(_, calls)| std::cmp::Reverse(*calls));
        reasons
    }
}

/// The figures of all tasks, of each group, and of all calls.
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
    /// Those of agents, and all others.
    pub calls: CallStats,
    /// By the start of each stretch that the window asks for and that has any.
    #[serde(skip)]
    pub by_time: BTreeMap<Timestamp, (Group, CallCounts)>,
}

impl Stats {
    /// What a reader has to know of these figures, each as a sentence with no capital and no full stop.
    pub fn caveats(&self) -> Vec<String> {
        let (Self { erased, total, .. }, mut caveats) = (self, Vec::new());
        let tasks = |count: u64| format!("{count} {}", if count == 1 { "task" } else { "tasks" });
        if *erased > 0 {
            caveats.push(format!("the figures leave out {} whose records were erased", tasks(*erased)));
        }
        if total.open > 0 {
            caveats.push(format!("the success rate leaves out {} still open", tasks(total.open)));
        }
        if total.spent.cost().is_none() {
            caveats.push("the cost is unknown, since a model has no price or gave no usage".into());
        } else if total.spent.is_estimate {
            caveats.push("the cost includes an estimate for attempts that failed half-way".into());
        }
        caveats
    }
}

/// The figures of the tasks that were given in `window`, and of the calls that ended in it.
///
/// # Errors
/// The index cannot be read.
pub fn stats(index: &Index, window: &Window) -> Result<Stats, LedgerError> {
    let (mut stats, (calls, tasks)) = (Stats::default(), index.tallies(window)?);
    for TaskTally { time, names, figures } in tasks {
        stats.erased += figures.erased as u64;
        if figures.tasks > 0.0 {
            stats.total.add(&figures);
            stats.by_time.entry(time).or_default().0.add(&figures);
            for (groups, name) in [&mut stats.by_type, &mut stats.by_agent, &mut stats.by_model].into_iter().zip(names)
            {
                groups.entry(name).or_default().add(&figures);
            }
        }
    }
    for tally in calls {
        stats.calls.total.add(&tally);
        stats.by_time.entry(tally.time).or_default().1.add(&tally);
        stats.calls.by_tool.entry(tally.tool.clone()).or_default().add(&tally);
        if tally.is_failure {
            *stats.calls.by_reason.entry(tally.reason).or_default() += tally.calls;
        }
    }
    Ok(stats)
}

/// Tells the index what an event of a conversation means for its task.
pub fn read_task_event(event: &mut Event) -> Option<TaskEvent> {
    let entry = KINDS.contains(&event.kind.as_str()).then(|| Entry::read(event))??;
    let Spent { steps, usage, charged, is_unknown, is_estimate, .. } = entry.spent();
    let mut adds = TaskFigures {
        steps: steps as f64,
        input: usage.input as f64,
        cached_input: usage.cached_input as f64,
        cache_write: usage.cache_write as f64,
        output: usage.output as f64,
        cost: charged,
        unknown: is_unknown.into(),
        estimated: is_estimate.into(),
        ..TaskFigures::default()
    };
    let mut unrecorded = Vec::new();
    let change = match entry.record {
        Record::Agent(setup) => TaskChange::Setup([setup.task_type.unwrap_or_default(), setup.agent, setup.model]),
        Record::Task { .. } => TaskChange::Begins,
        Record::Model(_) => TaskChange::Step,
        Record::End { status, reason, .. } => {
            adds.loops = (reason == Some(Reason::Loop)).into();
            TaskChange::Ends(status)
        }
        Record::Results { results } => {
            let count = |statuses: &[Status]| results.iter().filter(|result| statuses.contains(&result.status)).count();
            adds.tool_errors = count(&[Status::Error, Status::Invalid, Status::Conflict]) as f64;
            adds.denials = count(&[Status::Denied, Status::Limit]) as f64;
            adds.loops = results.iter().any(|result| result.reason == Some(Reason::Loop)).into();
            let without_event = results.into_iter().enumerate().filter(|(_, result)| result.has_no_call_event());
            unrecorded.extend(without_event.map(|(place, Answer { tool, status, reason, .. })| {
                (place, tool, status, reason.map_or("", Reason::as_str))
            }));
            TaskChange::None
        }
        Record::Mandate(_) | Record::Feedback { .. } | Record::Compaction { .. } => TaskChange::None,
    };
    Some(TaskEvent { thread: entry.thread, change, adds, unrecorded })
}

/// Gives `visit` each record of a conversation that `filter` matches, with what it spent.
///
/// # Errors
/// The ledger cannot be read.
pub fn for_each_cost(ledger: &Ledger, filter: Filter, mut visit: impl FnMut(&Event, Spent)) -> Result<(), LedgerError> {
    ledger.for_each(&Filter { kinds: KINDS.map(Into::into).into(), ..filter }, |mut event| {
        Entry::read(&mut event).iter().for_each(|entry| visit(&event, entry.spent()));
        Ok(())
    })
}

/// What the models of a run have used after event `after`.
///
/// # Errors
/// The ledger cannot be read.
pub fn cost_since(ledger: &Ledger, run: &str, after: i64) -> Result<Spent, LedgerError> {
    let mut all = Spent::default();
    for_each_cost(ledger, Filter { after, ..Filter::of_run(run, &[]) }, |_, spent| all.add(&spent))?;
    Ok(all)
}
