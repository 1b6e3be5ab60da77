//! What is known of a call so far. It passes from stage to stage, and ends in the call's record.

use std::collections::BTreeSet;
use std::sync::Arc;

use cofferdam_internal_grant::{Access, Cut, Effects, FileVersion, Output};
use cofferdam_internal_policy::{ApprovalCause, ApprovalCode, Asks, Exposure, Status, Stop};
use cofferdam_internal_stage::{ChangeSet, Opened};
use cofferdam_internal_store::{LedgerError, Outcome, Script, UsedApproval};
use cofferdam_internal_upstream::Turn;
use serde_json::Value;

use super::call::Call;
use crate::catalog::Granted;

pub(super) struct Evidence {
    /// As the tool gets them, once admission has mended and screened them.
    pub(super) arguments: Value,
    /// The digest of the plugin, once that has been found.
    pub(super) digest: Option<String>,
    /// The paths in the bound arguments.
    pub(super) named: Vec<(String, Access)>,
    /// The hosts that the call is known to send to: those in its bound arguments, and any whose request was held.
    pub(super) hosts: BTreeSet<String>,
    /// What the run had read when the call was admitted.
    pub(super) exposure: Exposure,
    /// Why a person has to approve.
    pub(super) asks: Asks,
    /// The id of the approval that the call waits for, or carries out.
    pub(super) approval: Option<String>,
    /// Present once the call has used that approval up.
    pub(super) used_approval: Option<UsedApproval>,
    /// Present once a backend has given a result.
    pub(super) source: Option<Source>,
    pub(super) effects: Effects,
    /// Where the private data that the call has read comes from.
    pub(super) private_sources: BTreeSet<String>,
    /// The versions of the files that the tool opened.
    pub(super) opened: Opened,
    /// What a command printed before it exited with an error. No other output is shown beside a failure.
    pub(super) failed_output: Option<Output>,
    /// Keeps the next call of a local server waiting until this one has been committed and recorded.
    pub(super) turn: Option<Turn>,
    /// Its grant, once that has been found.
    pub(super) granted: Option<Arc<Granted>>,
    /// Whether it can send, or change something other than a stage.
    pub(super) can_leave_sandbox: bool,
    /// For a parent: what an approval keeps of its children.
    pub(super) script: Option<Box<Script>>,
    /// For a parent: the causes that hold only if it writes by itself.
    pub(super) if_it_writes: Vec<ApprovalCause>,
    /// For a parent that waits for a child: whether it needed a person by itself too.
    pub(super) had_own_asks: bool,
}

/// The reply of a tool with its staged changes, or its failure. Secrets have been taken out of either.
pub(super) type ToolResult = Result<(Reply, ChangeSet), Stop>;

/// Where a result comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    /// The tool has just run.
    Tool,
    /// The tool has run as far as a request or a child that needs a person. It starts afresh once it is approved.
    HeldRequest,
    /// The tool ran earlier, and its result has waited for a person.
    Approval,
    /// The call is being replayed.
    Ledger,
}

/// What the caller gets of a call that succeeds.
#[derive(Default)]
pub(super) struct Reply {
    pub(super) output: Option<Output>,
    pub(super) cut: Option<Cut>,
    /// A remark of the host's.
    pub(super) message: Option<String>,
    /// What a dry run would change.
    pub(super) diff: Option<String>,
    /// The versions of files that the commit leaves.
    pub(super) written: Vec<FileVersion>,
}

/// Why a call leaves the path early.
pub(super) enum EarlyEnd {
    Stop(Stop),
    /// It repeats a call on which a person has decided, and gets the outcome of that.
    Answered(Box<Outcome>),
}

/// A call that has left the path early.
pub(super) struct Halted {
    pub(super) why: EarlyEnd,
    pub(super) evidence: Box<Evidence>,
}

impl Evidence {
    pub(super) fn new(call: &Call<'_>, arguments: Value, waived: Vec<ApprovalCode>) -> Box<Self> {
        Box::new(Self {
            arguments,
            digest: None,
            named: Vec::new(),
            hosts: BTreeSet::new(),
            exposure: Exposure::default(),
            asks: Asks::new(call.gate.mode, waived),
            approval: None,
            used_approval: None,
            source: None,
            effects: Effects::default(),
            private_sources: BTreeSet::new(),
            opened: Opened::default(),
            failed_output: None,
            turn: None,
            granted: None,
            can_leave_sandbox: false,
            script: None,
            if_it_writes: Vec::new(),
            had_own_asks: false,
        })
    }

    pub(super) fn halt(self: Box<Self>, why: impl Into<EarlyEnd>) -> Halted {
        Halted { why: why.into(), evidence: self }
    }
}

impl Halted {
    pub(super) fn is_conflict(&self) -> bool {
        matches!(&self.why, EarlyEnd::Stop(stop) if stop.status == Status::Conflict)
    }
}

impl From<Stop> for EarlyEnd {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<LedgerError> for EarlyEnd {
    fn from(error: LedgerError) -> Self {
        Self::Stop(error.into())
    }
}
