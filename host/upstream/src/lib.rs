//! One call of one upstream under one grant. This crate knows no role, ledger or model.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! An [`Upstream`] is an MCP server, remote or local, or an API with an OpenAPI description. It gives the
//! [`Definition`] of each tool, and takes a [`Call`] that has passed the policy. It makes no call twice unless the
//! caller says that the tool changes nothing, and it believes nothing that a server says about itself.
//!
//! | Module | Holds |
//! |---|---|
//! | `upstream`, `call`, `error` | What the gate sees of all three kinds |
//! | `definition`, `known` | Tools, and the last list of them that a server has given |
//! | `outbound` | The checks of each request of a call |
//! | `mcp` | A session with a server, over either transport |
//! | `remote` | Streamable HTTP, and OAuth |
//! | `local` | Confined processes, and their way to the network |
//! | `package` | What `npx` or `uvx` would fetch for them |
//! | `openapi` | Descriptions, and the requests for their operations |

mod call;
mod definition;
mod error;
mod known;
mod local;
mod mcp;
mod openapi;
mod outbound;
mod package;
mod remote;
mod upstream;

pub use call::{BeforeSend, Call, Failure, Finished, OnProgress, Setup, Turn};
pub use cofferdam_internal_confine::{Program, Sight, Target, supervise_if_asked};
pub use definition::{Definition, Tools, fitted_names};
pub use error::UpstreamError;
pub use known::cached_tools;
pub use local::{check_machine, find_program};
pub use package::{Package, PackageError};
pub use remote::{Login, LoginOptions};
pub use upstream::Upstream;
