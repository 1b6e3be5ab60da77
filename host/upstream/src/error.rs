//! Why an upstream cannot be used.

use std::time::Duration;

use cofferdam_internal_confine::{ConfineError, ProgramError};

use crate::package::PackageError;

/// A fault of an upstream as a whole, and not of one of its tools. It may quote the server, and has not been masked.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum UpstreamError {
    #[error(transparent)]
    Confine(#[from] ConfineError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error("a local server is confined by the `cofferdam` program, which is not on the PATH; install it")]
    NoSupervisor,
    #[error("its command has `${{{0}}}`, which is not in `secret_env`; add it there")]
    UnknownVariable(String),
    #[error("it has ended{}", quoted(.0))]
    Ended(String),
    #[error("it has not listed its tools within {}; if it needs longer, set `limits.time`{}", humantime::format_duration(*.0), quoted(.1))]
    Silent(Duration, String),
    #[error("it cannot be reached: {0}")]
    Unreachable(String),
    #[error(
        "it wants a login, and has none that it takes; run `cofferdam upstream login {0}`, or give it a token under `secrets`"
    )]
    Unauthorized(String),
    #[error("it has forgotten its session, and the call was not made a second time; call again")]
    SessionExpired,
    #[error("its login failed: {0}")]
    Login(String),
    #[error("it does not answer as an MCP server does: {0}")]
    Protocol(String),
    #[error("{file} cannot be used: {why}")]
    Description { file: String, why: String },
}

fn quoted(stderr: &str) -> String {
    match stderr.trim() {
        "" => String::new(),
        text => format!(". Its last words:\n{text}"),
    }
}
