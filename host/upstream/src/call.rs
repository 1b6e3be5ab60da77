//! What an upstream is given, and what a call of it leaves behind.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use cofferdam_internal_confine::{CollectError, ConfineError, Sight, Target};
use cofferdam_internal_grant::{Cause, Effects, Egress, Endpoint, Grant, Limit, Outgoing, Output, Refusal};
use cofferdam_internal_http::Clients;
use cofferdam_internal_stage::ChangeSet;
use serde_json::Value;

use crate::definition::Definition;
use crate::error::UpstreamError;

/// What holds for all calls of one upstream.
pub struct Setup {
    /// Its name in the config.
    pub name: String,
    /// Where its tools run.
    pub endpoint: Endpoint,
    /// The directory of the config.
    pub base: PathBuf,
    /// The directory that its login and its list of tools are kept for. For a trial's copy, that is the original.
    pub home: PathBuf,
    /// Its whole grant.
    pub grant: Arc<Grant>,
    /// The HTTP clients of that grant.
    pub clients: Clients,
    /// The secret variables that a local server may read.
    pub secret_env: Vec<(String, String)>,
    /// The user's cache, which keeps its list of tools.
    pub cache: PathBuf,
    /// The user's state, which keeps its login and its package.
    pub state: PathBuf,
    /// The `cofferdam` program. With none, it is looked for on the `PATH`.
    pub supervisor: Option<PathBuf>,
    /// How long it may take to list its tools.
    pub patience: Duration,
    /// Raised whenever it turns out to have other tools than it was last known to have.
    pub changes: Arc<AtomicU64>,
    /// The digest that a local server's files must have whenever it starts.
    pub accepted: Option<String>,
    /// Whether a call is likely to follow the listing, so that the process which has listed the tools is kept for it.
    pub expects_call: bool,
}

/// Told of each message of progress.
pub type OnProgress = Arc<dyn Fn(&str) + Send + Sync>;

/// The caller's last word on each request that has passed the grant. An error refuses it.
pub type BeforeSend = Arc<dyn Fn(&Outgoing<'_>) -> Result<(), Cause> + Send + Sync>;

/// What to run.
pub struct Call<'a> {
    /// As it was listed.
    pub tool: &'a Definition,
    /// Whether the server must still describe the tool just so.
    pub must_match: bool,
    /// A JSON object that satisfies the tool's input schema.
    pub arguments: &'a Value,
    /// Whether the tool changes nothing. Such a call may be repeated, and what it writes is discarded.
    pub is_read_only: bool,
    /// Whether its changes are meant to be committed at once. Otherwise a server that has made them is started afresh.
    pub commits: bool,
    /// The requests that it holds.
    pub egress: Egress,
    /// Asked about each request of a local server.
    pub before_send: Option<BeforeSend>,
    /// Told of each message of progress.
    pub on_progress: Option<OnProgress>,
    /// Where writes are staged.
    pub target: Target,
    /// What a local server may see.
    pub sight: Option<&'a Arc<Sight>>,
    /// Calls with the same owner share a local server's process, and no others do.
    pub owner: String,
    /// Asked now and then while that process waits for its next call. `true` ends it.
    pub is_switched_off: Arc<dyn Fn() -> bool + Send + Sync>,
}

/// Keeps the next call of the same process waiting, so that it finds the changes of this one committed.
pub type Turn = Box<dyn Send + Sync>;

/// The end of a call. No real file has changed, unless its server is not confined in namespaces.
pub struct Finished {
    /// The output with the staged changes, or why there is none.
    pub result: Result<(Output, ChangeSet), Failure>,
    /// Its requests, what it was refused and what it printed.
    pub effects: Effects,
    /// Whether the tool may have been given the call.
    pub was_sent: bool,
    /// Whether the output is one page of more.
    pub has_next_page: bool,
    /// To be dropped once the changes are committed or discarded.
    pub turn: Option<Turn>,
}

/// Why a call failed.
#[derive(Debug)]
pub enum Failure {
    /// The tool returned this error.
    Tool(String),
    /// The arguments fit the schema, and cannot be sent as they are.
    Arguments(String),
    /// It passed a bound.
    Limit(Limit),
    /// It needed or left something that it may not.
    Refused(Refusal),
    /// A file changed meanwhile, as this says.
    Conflict(String),
    /// The host could not store what it wrote.
    Storage(String),
    /// The server no longer describes the tool as it did.
    OtherDefinition,
    /// The files of a local server are not those that were accepted.
    OtherCode,
    /// The upstream as a whole cannot be used.
    Broken(UpstreamError),
    /// The caller stopped it.
    Stopped,
}

impl From<UpstreamError> for Failure {
    fn from(error: UpstreamError) -> Self {
        Self::Broken(error)
    }
}

impl From<ConfineError> for Failure {
    fn from(error: ConfineError) -> Self {
        Self::Broken(error.into())
    }
}

impl From<Limit> for Failure {
    fn from(limit: Limit) -> Self {
        Self::Limit(limit)
    }
}

impl From<CollectError> for Failure {
    fn from(error: CollectError) -> Self {
        match error {
            CollectError::Refused(refusal) => Self::Refused(refusal),
            CollectError::Limit(limit) => Self::Limit(limit),
            CollectError::Conflict(_) | CollectError::Locked(_) | CollectError::Appeared(_) => {
                Self::Conflict(error.to_string())
            }
            CollectError::Io(error) => Self::Storage(error.to_string()),
        }
    }
}
