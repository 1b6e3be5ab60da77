//! The state of a workspace: the ledger, and all that is looked up or claimed beside it. All SQL and Redis is here.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! A [`Ledger`] can only be read. Every write is a method of the [`Store`], and changes its table in the transaction of
//! the event that records it. Deciding an approval, using the kill switch, undoing, erasing and managing tokens need an
//! [`Admin`] as well. The store applies verdicts and keeps totals, and the policy makes the verdicts.
//!
//! | Module | Holds |
//! |---|---|
//! | `store`, `admin` | Opening the state, and the right to administer it |
//! | `calls`, `budget`, `commit`, `commit_queue` | What the path of a call reads and writes |
//! | `task`, `marks`, `sightings` | What a run's user has asked for, the files that have become private, and where a run saw a value |
//! | `switch`, `switch_mirror` | The kill switch, and the copy of it that replicas read |
//! | `approval` | Calls that wait for a person |
//! | `note`, `claim` | What a harness may write, and work that one process does at a time |
//! | [`serving`], `remembered` | Tokens, logins, and the runs that tokens own |
//! | `erase`, `upkeep`, `to_postgres` | Removing history on request or by age, and moving it to PostgreSQL |
//! | `index` | A cache of runs, calls and tasks, for searches and figures |
//! | `outcome`, `ids` | How a call ended, and the ids of runs |
//! | `ledger` | The tables, their migrations, the hash chain and both databases |

mod admin;
mod approval;
mod budget;
mod calls;
mod claim;
mod commit;
mod commit_queue;
mod erase;
mod ids;
mod index;
mod ledger;
mod marks;
mod note;
mod outcome;
mod remembered;
pub mod serving;
mod sightings;
mod store;
mod switch;
mod switch_mirror;
mod task;
mod to_postgres;
mod upkeep;

pub use admin::{Admin, Decision};
pub use approval::{
    Approval, Decided, Earlier, HeldCall, KeptChild, Pending, Script, StoredResult, UsedApproval, Waiting, WaitingChild,
};
pub use budget::Prepaid;
pub use claim::Claim;
pub use commit::commit_failure;
pub use erase::Forgotten;
pub use ids::{TRIAL_PREFIX, new_id};
pub use index::{
    CallSearch, CallTally, Ending, FoundRuns, Index, IndexedCall, IndexedRun, ReadTaskEvent, RunSearch, RunSort,
    TaskChange, TaskEvent, TaskFigures, TaskTally, Window,
};
pub use ledger::{
    CallEvent, CallInFlight, Erasure, Event, Filter, Head, KnownFacts, LabelOrigin, Ledger, LedgerError, MOMENT_FORMS,
    MOVED_LEDGER, Payload, RunSummary, Survives, Tally, UsingReserve, Verified, blocking, parse_moment, stored_now,
    subject_of,
};
pub use marks::{MarkedFile, MarksOf};
pub use note::{Note, NoteKind};
pub use outcome::{Outcome, Stopped, misused, output_json, recorded_output, stopped};
pub use store::{Store, StoreError};
pub use switch::Lifted;
