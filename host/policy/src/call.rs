//! A call, as the policy sees it.

use cofferdam_internal_grant::{Destination, Effects, Labels, Output};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// Who calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identity {
    /// Absent where the config has no roles.
    pub role: Option<String>,
    /// A name by which the kill switch and the ledger know the caller.
    pub agent: Option<String>,
    /// The id of the run, whose calls share budgets, labels and a loop history.
    pub run: String,
}

/// One call to be judged.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Who makes it.
    pub caller: &'a Identity,
    /// `PLUGIN_FUNCTION`.
    pub tool: &'a str,
    /// As the tool gets them.
    pub arguments: &'a Value,
    /// JSON pointers to the parts of the arguments that the operator wrote, in a flow. The empty one is all of them.
    pub own: &'a [String],
    /// The URLs in its bound arguments, if it can begin with no other.
    pub bound: &'a [Destination],
    /// Whether it is to commit nothing, and send only GET and HEAD.
    pub dry_run: bool,
    /// Whether a person has approved it.
    pub approved: Approved,
    /// Whether it is made in earnest.
    pub mode: Mode,
    /// The time that loop windows go by.
    pub now: Timestamp,
}

impl Call<'_> {
    /// A digest of the caller, the tool and the arguments. Stored approvals are bound to it, so it cannot change.
    pub fn fingerprint(&self) -> String {
        fingerprint(json!([self.caller.role, self.caller.agent, self.tool, self.arguments, self.dry_run]))
    }
}

/// A call that has ended, as far as that can vouch for later ones.
#[derive(Clone, Copy)]
pub struct Returned<'a> {
    /// As the tool got them.
    pub arguments: &'a Value,
    /// Present if the call has succeeded. It is as the caller gets it.
    pub output: Option<&'a Output>,
    /// Whether that is not whole.
    pub is_cut: bool,
    /// What the call did.
    pub effects: &'a Effects,
}

/// A digest that does not depend on the order of keys.
pub fn fingerprint(mut value: Value) -> String {
    value.sort_all_objects();
    hex::encode(Sha256::digest(value.to_string()))
}

/// What a person has approved of a call. An approved call is judged again, under the config of that moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approved {
    /// It is a new call.
    No,
    /// It waited before it ran.
    ToRun,
    /// It has run, and its result and its diff waited.
    ToCommit,
}

/// Whether calls are made in earnest.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// They are.
    Live,
    /// They are an eval's, in a copy of the workspace. None waits, so none can be approved for real.
    Trial(TrialRules),
    /// They were made earlier and are only judged again. One that would wait goes on as if it had been approved.
    Replay,
}

/// What stands in for the world in a trial.
#[derive(Clone, Copy, Debug, Default)]
pub struct TrialRules {
    /// Whether what needs a person is approved. Otherwise it is denied.
    pub approves: bool,
    /// Whether requests other than GET and HEAD are sent.
    pub allows_requests: bool,
}

/// What a call can do, given its grant, its role and its arguments. The default is nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Powers {
    /// How it changes things.
    pub writes: Writes,
    /// Whether it can send a request.
    pub sends: bool,
    /// Whether it can send one other than GET and HEAD.
    pub sends_changes: bool,
    /// Whether it can send one to a URL that is not trusted.
    pub sends_beyond_trusted: bool,
    /// Whether the host sees what it reads.
    pub reads: Reads,
    /// Present for a tool of an upstream, whose requests cannot be told apart. It is judged as a whole, before it runs.
    pub upstream: Option<Declared>,
}

/// What the operator says of a tool of an upstream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Declared {
    /// It changes nothing.
    pub is_read_only: bool,
    /// Its upstream may be sent private data.
    pub is_trusted: bool,
    /// Its upstream writes real files at once, so that not even a trial's copy of the workspace holds it.
    pub writes_real_files: bool,
}

/// How a call changes things.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Writes {
    /// It cannot.
    #[default]
    None,
    /// In a stage, which can be shown as a diff and discarded.
    Staged,
    /// At once, with no way back.
    Direct,
}

/// Whether the host sees what a call reads.
#[derive(Clone, Copy, Debug, Default)]
pub enum Reads {
    /// It does, so the call has the labels of what it has read.
    #[default]
    Observed,
    /// It does not, so the call has these labels from its start: those of all that it can reach.
    Unobserved(Labels),
}
