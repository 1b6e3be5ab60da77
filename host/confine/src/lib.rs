//! Runs a native program so that it sees only its own code and its grant, and so that its writes are staged.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! A [`Program`] and a grant give a [`Sight`]. [`Confined::start`] runs this same binary as a supervisor, which builds
//! an empty root, shows each granted tree through an overlay, and starts the program there. Each call has an overlay
//! that is up to date, in which denied names are blanked out. What the call leaves in it is copied to a stage.
//!
//! This crate does not observe reads, and checks no request: the program's only way out is to the listeners that
//! [`Confined::start`] returns, and whoever serves those decides. Every function here blocks.
//!
//! | Module | Holds |
//! |---|---|
//! | `program`, `system` | The files that a command needs in order to run |
//! | `sight`, `survey` | Which paths the program may see, and which existing ones it may not |
//! | `confined`, `collect` | The host's handle on a program, and turning its writes into changes |
//! | `message`, `error` | What the host and the supervisor tell each other |
//! | `supervisor` | The process that sets the confinement up |

mod collect;
mod confined;
mod error;
mod git_index;
mod message;
mod program;
mod sight;
mod supervisor;
mod survey;
mod system;

pub use collect::{CollectError, Target};
pub use confined::{Confined, Launch, Streams};
pub use error::ConfineError;
pub use message::{FIRST_NAMED, Network};
pub use program::{Program, ProgramError, find_on_path};
pub use sight::Sight;
pub use supervisor::supervise_if_asked;
