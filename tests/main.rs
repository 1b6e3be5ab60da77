//! End-to-end tests: the built binary and the library, against real plugins, SQLite and servers on loopback.
//! They form one binary, since each that links wasmtime costs a slow link.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking, in its harness too")]

mod agent;
mod approvals;
mod arguments;
mod audit;
mod authoring;
mod bundled;
mod calls;
mod clients;
mod commands;
mod defaults;
mod distribution;
mod documents;
mod doors;
mod editors;
mod eval;
mod flows;
mod growth;
mod guards;
mod harness;
mod injections;
mod kill;
mod labels;
mod load;
mod loading;
mod many_files;
mod mcp;
mod network;
mod postgres;
mod preview1;
mod progress;
mod reading;
mod real_files;
mod released;
mod reload;
mod review;
mod roots;
mod scripts;
mod secrets;
mod serve;
mod shapes;
mod tables;
mod targets;
mod task;
mod undo;
mod upstreams;
mod wheel;
mod writing;

/// For the suites that `postgres` runs again.
fn workspace(config: &str) -> harness::Workspace {
    harness::Workspace::new(config)
}
