//! What a call did, as the sandbox saw it.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::call::Failure;

const MAX_READS: usize = 1000;
const MAX_REFUSALS: usize = 100;
const MAX_TARGET: usize = 2048;

/// The facts of one call. Nothing here rests on the guest's word, except the text that it printed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    /// Files opened for reading and directories listed, up to 1,000.
    pub read: BTreeSet<String>,
    /// What the call staged.
    pub changes: Vec<Change>,
    /// Requests that passed every check, in order.
    pub requests: Vec<Request>,
    /// Accesses that were refused, up to 100.
    pub refused: Vec<Refusal>,
    /// How many reads and refusals did not fit in their lists.
    #[serde(skip_serializing_if = "is_zero")]
    pub omitted: u64,
    /// The first source labelled private that the call read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<String>,
    /// The first untrusted source that the call read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub untrusted: Option<String>,
    /// The end of what a guest other than a command printed to stdout.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdout: String,
    /// The same for stderr.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
}

impl Effects {
    /// Lets `rewrite` change each text that a guest or a caller had a hand in.
    pub fn for_each_text(&mut self, rewrite: impl Fn(&mut String)) {
        let mut read = Vec::from_iter(std::mem::take(&mut self.read));
        let changed = self.changes.iter_mut().map(|change| &mut change.path);
        let sent = self.requests.iter_mut().flat_map(|request| [&mut request.method, &mut request.url]);
        let refused = self.refused.iter_mut().flat_map(|Refusal { target, cause, .. }| match cause {
            Cause::PrivateData(detail) | Cause::BadRequest(detail) => vec![target, detail],
            _ => vec![target],
        });
        let sources = self.private.iter_mut().chain(&mut self.untrusted);
        let printed = [&mut self.stdout, &mut self.stderr];
        read.iter_mut().chain(changed).chain(sent).chain(refused).chain(sources).chain(printed).for_each(rewrite);
        self.read = read.into_iter().collect();
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// One staged change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the config where it lies below it, and absolute otherwise.
    pub path: String,
    /// What happens to the path.
    pub kind: ChangeKind,
}

/// What a change does to its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ChangeKind {
    Create,
    Modify,
    Delete,
}

/// One request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// In upper case.
    pub method: String,
    /// As it was checked and sent.
    pub url: String,
    /// Absent when no reply came.
    pub status: Option<u16>,
}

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
    pub(crate) fn new(access: Access, target: impl Into<String>, cause: Cause) -> Self {
        Self { access, target: shorten(target.into()), cause }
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
    #[error("a plugin cannot create or move links")]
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
            Self::Stopped(_) => "stopped",
        }
    }
}

/// Bounds a name that the guest chose.
pub(crate) fn shorten(mut text: String) -> String {
    if text.len() > MAX_TARGET {
        text.truncate(text.floor_char_boundary(MAX_TARGET));
        text.push('…');
    }
    text
}

/// Collects the effects of one call from the guest's fiber and from its requests in flight.
#[derive(Clone, Default)]
pub(crate) struct Recorder(Arc<Mutex<Record>>);

#[derive(Default)]
pub(crate) struct Record {
    pub(crate) effects: Effects,
    /// A failure that stands whatever the guest makes of the error that it was given.
    pub(crate) failure: Option<Failure>,
}

impl Recorder {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Record> {
        self.0.lock()
    }

    pub(crate) fn read(&self, name: impl FnOnce() -> String) {
        let effects = &mut self.lock().effects;
        if effects.read.len() < MAX_READS {
            effects.read.insert(name());
        } else {
            effects.omitted += 1;
        }
    }

    pub(crate) fn refuse(&self, refusal: Refusal) {
        let effects = &mut self.lock().effects;
        if effects.refused.contains(&refusal) {
            return;
        }
        if effects.refused.len() < MAX_REFUSALS {
            effects.refused.push(refusal);
        } else {
            effects.omitted += 1;
        }
    }

    pub(crate) fn fail(&self, failure: impl Into<Failure>) {
        self.lock().failure.get_or_insert(failure.into());
    }
}
