//! What the index keeps of a run, a call and a task.

use cofferdam_internal_policy::Status;
use jiff::Timestamp;
use rusqlite::Row;
use rusqlite::types::Type;
use serde::{Deserialize, Serialize};

use crate::ledger::Event;

/// What made a run's calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is named for the command that begins such a run")]
pub enum RunSort {
    #[default]
    Calls,
    Undo,
    Agent,
    Flow,
    Eval,
}

/// A status and its reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    /// As the ledger spells it.
    pub status: String,
    /// Absent for `ok`.
    pub reason: Option<String>,
}

/// One run, as a list shows it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IndexedRun {
    /// Its id.
    pub run: String,
    /// What made its calls.
    pub sort: RunSort,
    /// The first few in which it was at work.
    pub roles: Vec<String>,
    /// Its first few agents, or for an undo who made it.
    pub agents: Vec<String>,
    /// Its task, flow, suite or first call, on one line.
    pub purpose: Option<String>,
    /// Its first event.
    pub began: Timestamp,
    /// Its newest event.
    pub updated: Timestamp,
    /// The number of that event.
    pub last_event: i64,
    /// How many calls it has made.
    pub calls: i64,
    /// How many of them have failed or were refused.
    pub failed: i64,
    /// How it has ended or, for a run of plain calls, how the last of them has. Absent while it goes on.
    pub ending: Option<Ending>,
    /// Whether it has changed a real file.
    pub has_changes: bool,
    /// Whether an undo of it has succeeded.
    pub has_undo: bool,
    /// What its models have used.
    pub spent: TaskFigures,
    /// For an eval, how many trials have ended.
    pub trials: i64,
    /// How many of those have passed.
    pub passed: i64,
    /// For a trial that has ended, its eval.
    pub eval: Option<String>,
    /// For an undo, the run that it takes back.
    pub undoes: Option<String>,
    /// Whether some of its events have been erased or pruned.
    pub is_erased: bool,
}

impl IndexedRun {
    /// From the column `state`.
    pub(super) fn read(row: &Row<'_>, column: usize) -> rusqlite::Result<Self> {
        let unreadable = |error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, Box::new(error));
        serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(unreadable)
    }
}

/// One call. A call that a model proposed, and that never reached the gate, counts too.
#[derive(Clone, Debug)]
pub struct IndexedCall {
    /// Its event: a `call`, or else the `results` of its step.
    pub seq: i64,
    /// Its place among those results.
    pub place: i64,
    /// When it ended.
    pub time: Timestamp,
    /// Empty with no role.
    pub role: String,
    /// Empty for a name that is no tool's, since callers can make up any number of those.
    pub tool: String,
    /// One that waited has what became of its approval: `denied`, or `approved` with a later call to show the rest.
    pub status: String,
    /// Empty with no reason.
    pub reason: String,
}

impl IndexedCall {
    pub(super) const COLUMNS: &str = "seq, place, time, role, tool, status, reason";

    pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (seq, place, time) = (row.get(0)?, row.get(1)?, crate::ledger::timestamp(row.get(2)?));
        Ok(Self { seq, place, time, role: row.get(3)?, tool: row.get(4)?, status: row.get(5)?, reason: row.get(6)? })
    }
}

/// Whether a call with this status counts as failed.
pub(super) fn is_failure(status: &str) -> bool {
    !matches!(status, "ok" | "pending" | "approved")
}

macro_rules! task_figures {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Sums over some tasks. They are floats, so that no count of tokens that a provider gives can overflow.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default)]
        pub struct TaskFigures {
            $($(#[$doc])* #[serde(skip_serializing_if = "is_zero")] pub $name: f64,)*
        }

        impl TaskFigures {
            /// What `each` makes of the name of every column, with commas between.
            pub(super) fn columns(each: impl Fn(&str) -> String) -> String {
                [$(each(stringify!($name))),*].join(", ")
            }

            pub(super) fn values(&self) -> impl Iterator<Item = f64> {
                [$(self.$name),*].into_iter()
            }

            /// From the columns that start at `first`.
            pub(super) fn read(row: &Row<'_>, first: usize) -> rusqlite::Result<Self> {
                let mut columns = first..;
                Ok(Self { $($name: row.get(columns.next().unwrap_or_default())?),* })
            }

            pub(super) fn add(&mut self, other: &Self, sign: f64) {
                $(self.$name += sign * other.$name;)*
            }
        }
    };
}

task_figures! {
    /// Tasks that can be read.
    tasks,
    /// Tasks that cannot, and count in no other figure.
    erased,
    /// Tasks that ended in an answer.
    completed,
    /// Tasks that have not ended.
    open,
    /// Tasks that met a loop.
    loops,
    /// Calls that failed.
    tool_errors,
    /// Calls that were refused.
    denials,
    /// Replies of a model.
    steps,
    /// Tokens.
    input,
    /// Tokens.
    cached_input,
    /// Tokens.
    cache_write,
    /// Tokens.
    output,
    /// Of the steps that have a price.
    cost,
    /// Records whose cost is unknown.
    unknown,
    /// Records whose cost is a guess.
    estimated,
}

fn is_zero(figure: &f64) -> bool {
    *figure == 0.0
}

/// Reads an event of a conversation, whose payload it may take. The store does not know those payloads.
pub type ReadTaskEvent = fn(&mut Event) -> Option<TaskEvent>;

/// What one event of a conversation means for its task.
pub struct TaskEvent {
    /// Tells the conversations of one run apart.
    pub thread: String,
    /// How the task stands from now on.
    pub change: TaskChange,
    /// What it adds to the task's figures.
    pub adds: TaskFigures,
    /// The calls with no event of their own: each one's place among the results, tool, status and reason.
    pub unrecorded: Vec<(usize, String, Status, &'static str)>,
}

/// How a task stands after an event.
pub enum TaskChange {
    /// The next step has this type, agent and model.
    Setup([String; 3]),
    /// A task is given, and any earlier one has ended.
    Begins,
    /// A model has replied, so the task is open.
    Step,
    /// It has ended, or waits.
    Ends(Status),
    /// As it did before.
    None,
}

/// One task, as the table has it.
#[derive(Clone)]
pub(super) struct Task {
    pub(super) seq: i64,
    pub(super) time: i64,
    pub(super) run: i64,
    pub(super) role: String,
    /// Its type, its agent, and the model that had it last.
    pub(super) names: [String; 3],
    pub(super) figures: TaskFigures,
}

impl Task {
    /// From all columns.
    pub(super) fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let (names, figures) = ([row.get(4)?, row.get(5)?, row.get(6)?], TaskFigures::read(row, 7)?);
        Ok(Self { seq: row.get(0)?, time: row.get(1)?, run: row.get(2)?, role: row.get(3)?, names, figures })
    }
}
