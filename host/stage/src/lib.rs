//! Keeps a call's writes apart from real files, applies them all or none, and takes them back.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! A [`Stage`] collects the writes of one call and ends as a [`ChangeSet`]. Only a [`Turn`] of the [`Journal`] applies
//! that to real files. The journal keeps what each commit replaced, as a [`History`] whose [`Inverse`] undoes it.
//!
//! This crate bounds the bytes that a call stages, refuses to commit over a file that has changed since the call saw it,
//! and leaves all or none of a commit after a crash. It checks no authority: whoever calls it has to hold each path. Nor
//! does it stop a program that ignores its lock from writing during a commit, or a reader from seeing half of one.
//!
//! | Module | Holds |
//! |---|---|
//! | `stage`, `open_file`, `quota`, `stage_dir` | The writes of a call in flight |
//! | `changes`, `diff`, `overwrite`, `opened` | What a call would change, and what is checked before its commit |
//! | `journal`, `plan`, `order`, `barrier` | Commits, and recovery from a crash |
//! | `route`, `apply` | Which entries a commit renames or copies, and doing so |
//! | `single` | Commits of one small file, which share their syncs |
//! | `history`, `run_diff`, `run_files`, `undo`, `moves`, `finder`, `forget` | Finished commits: showing, undoing and erasing them |
//! | `state`, `attributes`, `stored`, `error` | What stands at a path, how that is stored, and how a commit fails |
//! | `replace` | [`replace_file`], for the host's own files |
//!
//! On disk, below the state directory:
//!
//! - `stages/` holds the first file of each call in flight, and a directory of its others.
//! - `journal/ID/` is a commit in progress: its plan, named for its phase, the contents that it replaces, and those
//!   that it writes. For a commit of one small file, `journal/ID` is one file that holds all three.
//! - `undo/RUN/ID` is that directory or file once the commit is done.
//! - `undo.old/` holds undo data that is being removed.
//! - `undo.last` holds the newest id.

mod apply;
mod attributes;
mod barrier;
mod changes;
#[cfg(test)]
mod crash_tests;
mod diff;
mod error;
mod finder;
mod forget;
mod history;
mod journal;
mod moves;
mod open_file;
mod opened;
mod order;
mod overwrite;
mod plan;
mod quota;
mod replace;
mod route;
mod run_diff;
mod run_files;
mod single;
mod stage;
mod stage_dir;
mod state;
mod stored;
mod times;
#[path = "../../../tests/unit/tree.rs"]
#[cfg(test)]
mod tree;
mod undo;

pub use changes::{ChangeSet, Edit};
pub use error::CommitError;
pub use forget::KeptCommit;
pub use history::History;
pub use journal::{Commit, Journal, Recovered, Turn};
pub use open_file::{MAX_CHUNK, OpenFile};
pub use opened::{Compared, Opened};
pub use overwrite::Overwrite;
pub use quota::{Quota, StageError};
pub use replace::{FileMode, replace_file};
pub use run_files::{ChangedFile, Standing};
pub use stage::{LentStage, MAX_FREE_MOVES, Stage, Staged, StagedChange};
pub use times::Times;
pub use undo::{Inverse, Obstacle};
