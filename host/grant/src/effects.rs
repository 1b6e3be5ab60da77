//! What a call did, as its backend saw it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::refusal::{Cause, Refusal, truncate};

/// The facts of one call. Nothing here rests on the guest's word, except the text that it printed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    /// Files opened for reading and directories listed, up to 1,000.
    pub read: BTreeSet<String>,
    /// What the call staged.
    pub changes: Vec<Change>,
    /// What a child call has left in its parent's stage. Only the parent commits, so a child has no `changes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub staged: Vec<Change>,
    /// The paths among `changes` that child calls wrote last, under their own grants.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub by_children: BTreeSet<String>,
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
    /// The end of what a guest other than a command printed to stderr.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    /// Whether the host did not see its reads, so that `read` holds the paths that it could reach.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unobserved: bool,
    /// Whether it was sent to an upstream's tool that the operator says changes nothing, whatever its requests look like.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// Whether it was sent to an upstream's tool, or had a child, that may have changed what no stage holds and no undo
    /// takes back.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unstaged: bool,
}

impl Effects {
    /// The requests that may have changed something.
    pub fn changing_requests(&self) -> impl Iterator<Item = &Request> {
        let may_change = |request: &&Request| self.unstaged || !matches!(request.method.as_str(), "GET" | "HEAD");
        self.requests.iter().filter(|_| !self.read_only).filter(may_change)
    }

    /// The changes that the call has made under its own grant.
    pub fn own_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|change| !self.by_children.contains(&change.path))
    }

    /// Lets `rewrite` change each text that a guest or a caller had a hand in.
    pub fn for_each_text(&mut self, rewrite: impl Fn(&mut String)) {
        let mut read = Vec::from_iter(std::mem::take(&mut self.read));
        let mut by_children = Vec::from_iter(std::mem::take(&mut self.by_children));
        let changed =
            self.changes.iter_mut().chain(&mut self.staged).map(|change| &mut change.path).chain(&mut by_children);
        let sent = self.requests.iter_mut().flat_map(|request| [&mut request.method, &mut request.url]);
        let refused = self.refused.iter_mut().flat_map(|Refusal { target, cause, .. }| match cause {
            Cause::PrivateData(detail) | Cause::BadRequest(detail) => vec![target, detail],
            _ => vec![target],
        });
        let sources = self.private.iter_mut().chain(&mut self.untrusted);
        let printed = [&mut self.stdout, &mut self.stderr];
        read.iter_mut().chain(changed).chain(sent).chain(refused).chain(sources).chain(printed).for_each(rewrite);
        (self.read, self.by_children) = (read.into_iter().collect(), by_children.into_iter().collect());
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

impl Request {
    /// A request that has no reply yet. A very long URL is truncated.
    pub fn new(method: &str, url: &str) -> Self {
        Self { method: method.into(), url: truncate(url.into()), status: None }
    }
}

/// All that a guest has learnt of time and chance, so that it can be run again just as it was.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Readings {
    /// Every random number follows from it.
    pub seed: [u8; 32],
    /// In nanoseconds since 1970.
    pub wall: Vec<u64>,
    /// In nanoseconds since its start.
    pub monotonic: Vec<u64>,
    /// The times of the files that it has looked at, in nanoseconds since 1970.
    pub files: Vec<u64>,
}
