//! The one path of a call. It joins the config, the policy, the sandbox and the store, and knows no model and no SQL.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! Every front door opens a [`Gate`], starts a [`Run`] and calls [`Gate::call`]. A `Gate` alone can call, read the
//! ledger, claim runs, run trials and write a harness's notes. Approving, undoing and reaching the store need the
//! store's `Admin`, which this crate does not export.
//!
//! | Module | Holds |
//! |---|---|
//! | `path` | The stages of a call. A reviewer starts here |
//! | `approval` | Carrying out what a person has approved, and a flow's questions |
//! | `gate`, `run`, `runtime`, `reload` | Opening a gate and its runs, and opening it again when its files change |
//! | `locked` | The check of `--locked` |
//! | [`catalog`], `listing`, `usable`, `login` | The plugins and upstreams, their grants, and the tools that a caller is offered |
//! | `explain`, `repair`, `portable` | Refusals in words, and arguments and schemas as models need them |
//! | `task` | The words and the mandate that a run's user gives it |
//! | `harness`, `context`, `labels`, `mask`, `prior_attempt` | What agents and flows need besides calls |
//! | `trial`, `rehearsal` | Gates that change nothing real: for an eval, and for a replay or a review |
//! | `history`, `undo`, `run_list`, `taken_back`, `marks`, `scopes` | An operator's view of runs and of private files, and the scopes of the kill switch |

mod approval;
pub mod catalog;
mod context;
mod explain;
mod gate;
mod harness;
mod history;
mod labels;
mod listing;
mod locked;
mod login;
mod marks;
mod mask;
mod path;
mod portable;
mod prior_attempt;
mod rehearsal;
mod reload;
mod repair;
mod run;
mod run_list;
mod runtime;
mod scopes;
mod taken_back;
mod task;
mod trial;
mod undo;
mod usable;

pub use approval::Question;
pub use catalog::{Contact, Listing, MAX_WASM_BYTES, ToolInfo, bundled_names, is_reserved};
// The rest of that crate can change files and undo data with no record, so a harness does not depend on it.
pub use cofferdam_internal_stage::{ChangedFile, FileMode, Standing, replace_file};
// What a caller gets back from a gate. None of it can write an event, or decide for a person.
pub use cofferdam_internal_store::{
    CallTally, Claim, Event, Filter, Index, Ledger, LedgerError, MOMENT_FORMS, Note, NoteKind, Outcome, Pending,
    Stopped, TRIAL_PREFIX, TaskChange, TaskEvent, TaskFigures, TaskTally, Window, misused, new_id, parse_moment,
    stopped, stored_now,
};
pub use context::ClosedFile;
pub use gate::{Gate, LockCheck, OpenError};
pub use history::{ChangedFiles, Selection, resolve};
pub use marks::clear_marks_at;
pub use path::{RecordedCall, Request};
pub use portable::portable_schema;
pub use prior_attempt::{CallIndex, PriorAttempt};
pub use rehearsal::{BegunCall, JudgedCall, Rehearsal};
pub use reload::Watch;
pub use run::{Caller, Run};
pub use run_list::{ListedRun, Undone};
pub use runtime::{Compiling, Observer, Options};
pub use scopes::{check_scopes, tool_names_near};
pub use taken_back::TakenBack;
pub use task::Binds;
pub use tokio_util::sync::CancellationToken;
pub use trial::{Trial, TrialError};
pub use undo::{Conflict, Undo, UndoReport};
