//! One call of one plugin under one grant. This crate knows no role, ledger or model.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! A [`Sandbox`] loads a [`Plugin`] once. Each call gets an `Authority`, runs in a fresh instance, and leaves
//! `Effects` and perhaps a `ChangeSet`, which only a `Journal` can apply to real files.
//!
//! | Module | Holds |
//! |---|---|
//! | `call`, `load`, `sandbox` | Running a call, loading a plugin, and what all calls share |
//! | `cache`, `compiler`, `compile_limit`, `engine`, `ticker` | Compiled code, and the engine that runs it |
//! | `plugin`, `shape`, `docs`, `cached_manifest`, `sidecar`, `sidecar_section` | The kinds of plugin, and how their tools are found |
//! | `command_line`, `object_schema` | The typed tools of a command |
//! | `linker`, `preview1`, `sockets`, `settings` | What components and core modules can import |
//! | `clock`, `memory` | The time and the memory of a call, and how calls share the cores and the memory of the process |
//! | `guest`, `descriptors`, `stdio`, `cut` | The state of one instance |
//! | `children`, `kin`, `tape` | Its calls of other tools, and what lets it run again after one has waited |
//! | `fs`, `net` | Files and requests, each checked against the call's authority |
//! | `recorder`, `hooks`, `finished`, `failure`, `load_error` | What the caller is told |

mod cache;
mod cached_manifest;
mod call;
mod children;
mod clock;
mod command_line;
mod compile_limit;
mod compiler;
mod cut;
mod descriptors;
mod docs;
mod engine;
mod failure;
mod finished;
mod fs;
#[path = "../../../tests/unit/fuzz.rs"]
#[cfg(test)]
mod fuzz;
mod guest;
mod hooks;
mod kin;
mod linker;
mod load;
mod load_error;
mod memory;
mod net;
mod object_schema;
mod plugin;
mod preview1;
mod recorder;
mod sandbox;
mod settings;
mod shape;
mod sidecar;
mod sidecar_section;
mod sockets;
mod stdio;
mod tape;
mod ticker;
#[path = "../../../tests/unit/tree.rs"]
#[cfg(test)]
mod tree;

pub use cached_manifest::CachedManifest;
pub use call::Call;
pub use command_line::CommandLineError;
pub use compile_limit::CompileLimit;
pub use compiler::{Compiler, compile_stdin};
pub use docs::{WitError, WitSource};
pub use failure::Failure;
pub use finished::Finished;
pub use hooks::{Hooks, StderrHook};
pub use kin::{ChildCall, ChildFailure, ChildRequest, Kin, Wish};
pub use load::Wasm;
pub use load_error::{CompileError, LoadError, ManifestError};
pub use net::{Clients, Mock};
pub use plugin::Plugin;
pub use sandbox::{Bounds, Sandbox};
pub use sidecar::{Sidecar, SidecarError};
pub use tape::Tape;
