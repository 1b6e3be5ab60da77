//! What a workspace's plugins can do, what is risky in that, and what has changed since it was accepted.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! It stands above the gate, and calls depend on it only under `--locked`. The lock's format, and the digests in it that
//! always hold at run time, are in the `config` crate.
//!
//! | Module | Holds |
//! |---|---|
//! | `reviewer`, `accept` | Opening a workspace to look at it, and accepting what was seen |
//! | `terms`, `today` | The lock that a workspace would have today, and the comparison for `--locked` |
//! | `held` | The paths and requests in a lock, indexed |
//! | `sending`, `arguments` | What each tool can send, and which of its arguments seem to be targets |
//! | `summary`, `egress`, `findings`, `compare` | That lock for a reader, its ways out, its risks, and how it differs from the accepted one |
//! | `suggest` | The smallest grants that cover the recorded calls, and drafts of `[[targets]]` entries |
//! | `lines` | The lines of the config that findings point at |

mod accept;
mod arguments;
mod compare;
mod egress;
mod findings;
mod held;
mod lines;
mod reviewer;
mod sending;
mod suggest;
mod summary;
mod terms;
mod today;

pub use accept::AcceptError;
pub use compare::{Change, Shift};
pub use egress::Egress;
pub use findings::{Finding, Severity};
pub use lines::Lines;
pub use reviewer::{Review, Reviewer};
pub use suggest::{Suggestion, TargetDraft};
pub use summary::{Capability, PluginSummary, RoleSummary, RoleTool, ToolSummary, UpstreamSummary};
pub use today::lock_check;
