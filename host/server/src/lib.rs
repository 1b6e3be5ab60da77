//! The gate behind the Model Context Protocol.
//!
//! This crate is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.

mod live;
mod mcp;

pub use live::Live;
pub use mcp::serve_stdio;
