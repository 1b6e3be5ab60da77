//! The one path of a call: config, roles, guards, approvals, kill switch and ledger. This crate knows no model.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! Every front door opens a [`Gate`], starts a [`Run`] and calls [`Gate::call`]. Commands that must work while the config
//! is broken, such as the kill switch, open only the [`State`].

mod approval;
mod catalog;
mod config;
mod explain;
mod gate;
mod guard;
mod ledger;
mod outcome;
mod passage;
mod record;
mod role;
mod run;
mod schema;
mod state;
mod switch;
mod text;
mod undo;

pub use approval::{Decision, Pending};
pub use catalog::{Compiling, Listing, ToolInfo};
pub use cofferdam_internal_sandbox::{Change, ChangeKind, Compiler, Effects, Output, compile_stdin};
pub use config::{CONFIG_FILE, Config, ConfigError, OneOff, parse_duration};
pub use gate::{Gate, OpenError, Options, Request};
pub use ledger::{Erasure, Event, Filter, Head, Ledger, LedgerError, Verified};
pub use outcome::{Outcome, Status};
pub use run::{Caller, Run};
pub use schema::check_json_size;
pub use state::{State, Workspace};
pub use switch::{Switch, SwitchScope};
pub use text::{shorten, visible};
pub use tokio_util::sync::CancellationToken;
