//! The gate as a server: MCP over stdio for one client, and MCP, a JSON API and a console over HTTP for many.
//!
//! This crate is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.

mod access;
mod api;
mod changes;
mod console;
mod driver;
mod http;
mod line_ends;
mod mcp;
mod metrics;
mod monitoring;
mod page_size;
mod prompt_hook;
mod redact;
mod routes;
mod serve;
mod server;
mod share;
mod tls;
mod watch;

pub use changes::served_workspace;
pub use mcp::serve_stdio;
pub use metrics::Metrics;
pub use prompt_hook::users_prompt;
pub use serve::serve_http;
pub use server::Setup;
pub use tls::{BadTls, Tls};
