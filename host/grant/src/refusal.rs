//! An access that was refused, and why.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The most bytes of a path or URL that effects keep.
const MAX_TARGET: usize = 2048;

/// A kind of access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Access {
    Read,
    Write,
    Http,
    Socket,
}

/// An access that the sandbox refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// What the guest tried.
    pub access: Access,
    /// The path as the guest spelled it, or the method and URL.
    pub target: String,
    /// Why it was refused.
    #[serde(flatten)]
    pub cause: Cause,
}

impl Refusal {
    /// A very long `target` is truncated.
    pub fn new(access: Access, target: impl Into<String>, cause: Cause) -> Self {
        Self { access, target: truncate(target.into()), cause }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.access {
            Access::Read => "reading",
            Access::Write => "writing",
            Access::Http => "the request",
            Access::Socket => "opening",
        };
        write!(f, "{action} {} was refused: {}", self.target, self.cause)
    }
}

/// Why an access was refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "reason", content = "detail", rename_all = "snake_case")]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Cause {
    #[error("no grant covers it")]
    NotGranted,
    #[error("the nearest grant above it is for reading only")]
    ReadOnly,
    #[error("a symbolic link leads out of the grant")]
    LinkLeadsOut,
    #[error("the tool's manifest does not ask for it")]
    NotAsked,
    #[error("this call holds only what its arguments name")]
    NotNamed,
    #[error("the caller's role has a narrower grant")]
    Narrowed,
    #[error("it matches the deny rule `{0}`")]
    DenyRule(String),
    #[error("Cofferdam's own config, plugins, secrets and state are protected under every grant")]
    Protected,
    #[error("a tool cannot create or move links")]
    Link,
    #[error("{0} is not a public address")]
    PrivateAddress(String),
    #[error("{0}")]
    BadRequest(String),
    #[error("{0}")]
    BadArgument(String),
    #[error("plugins get no raw sockets, only `wasi:http`")]
    RawSocket,
    #[error("a dry run sends only GET and HEAD")]
    DryRun,
    #[error("a trial sends only GET and HEAD, unless its suite sets `allow_requests`")]
    Trial,
    #[error("this call has read private data from {0}, and that host is not trusted")]
    PrivateData(String),
    #[error("it needs a person's approval")]
    Held,
    #[error("{0}")]
    Stopped(String),
}

impl Cause {
    /// A stable name for the cause.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotGranted => "not_granted",
            Self::ReadOnly => "read_only",
            Self::LinkLeadsOut => "link_leads_out",
            Self::NotAsked => "not_asked",
            Self::NotNamed => "not_named",
            Self::Narrowed => "narrowed",
            Self::DenyRule(_) => "deny_rule",
            Self::Protected => "protected",
            Self::Link => "link",
            Self::PrivateAddress(_) => "private_address",
            Self::BadRequest(_) => "bad_request",
            Self::BadArgument(_) => "arguments",
            Self::RawSocket => "raw_socket",
            Self::DryRun => "dry_run",
            Self::Trial => "trial",
            Self::PrivateData(_) => "private_data",
            Self::Held => "approval",
            Self::Stopped(_) => "stopped",
        }
    }
}

/// Bounds a name that the guest chose.
pub(crate) fn truncate(mut text: String) -> String {
    if text.len() > MAX_TARGET {
        text.truncate(text.floor_char_boundary(MAX_TARGET));
        text.push('…');
    }
    text
}
