//! What is stored of a call while it waits.

use std::sync::Arc;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_grant::{Cut, Effects, Output};
use cofferdam_internal_policy::{ApprovalCause, ApprovalCode, Identity, Stop};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Pending, Script};
use crate::ledger::{Entry, LedgerError, Row, timestamp};
use crate::outcome::output_json;

/// All that is needed to carry a call out later, in another process.
#[derive(Serialize, Deserialize)]
pub struct HeldCall {
    /// Who asks.
    pub caller: Identity,
    /// The tool, or for a question who asks it.
    pub tool: String,
    /// As the tool gets them, or for a question its details.
    pub arguments: Value,
    /// JSON pointers to the parts of those that the operator wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own: Vec<String>,
    /// The hosts that it is known to send to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// Whether it is to commit nothing.
    pub dry_run: bool,
    /// Names the call within its run.
    pub key: Option<String>,
    /// Whether it is a flow's question, and so no call at all.
    pub is_question: bool,
    /// The grants that it brought on its command line.
    pub one_off: Option<Arc<OneOff>>,
    /// Why it waits.
    pub causes: Vec<ApprovalCause>,
    /// What earlier approvals of this call have waived.
    pub waived: Vec<ApprovalCode>,
    /// A digest of the plugin, the caller, the arguments, the grant and the diff. An approval holds for these alone.
    pub binding: String,
    /// Present if the call has run.
    pub staged: Option<StoredResult>,
    /// Present if it has called other tools. If one of those waits, `causes` and `hosts` are that one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<Box<Script>>,
}

/// The result of a call that ran before it waited.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredResult {
    /// What approving releases.
    pub output: Option<Output>,
    /// Present if that is not whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut: Option<Cut>,
    /// What the call did.
    pub effects: Effects,
    /// What approving commits, as the person is shown it.
    pub diff: String,
    /// Whether changes are stored beside it.
    pub has_changes: bool,
    /// Present if the call failed. Approving then releases the error, and commits nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Stop>,
}

impl HeldCall {
    pub(super) fn read(row: &Row, column: usize) -> Result<Self, LedgerError> {
        Ok(serde_json::from_str(row.text(column)?.unwrap_or_default())?)
    }

    pub(super) fn entry<'a>(&'a self, reason: &'a str) -> Entry<'a> {
        Entry { tool: Some(&self.tool), reason: Some(reason), ..Entry::by(&self.caller, "approval") }
    }

    pub(super) fn into_pending(self, id: String, (created, expires): (i64, i64)) -> Pending {
        let (output, staged) =
            self.staged.map(|result| (result.shown_output(), (result.diff, result.effects.changes))).unzip();
        let (diff, changes) = staged.unzip();
        let mut reasons = Vec::from_iter(self.causes.into_iter().map(|cause| cause.text));
        let sent = self.script.as_ref().and_then(|script| script.sent.as_ref());
        reasons.extend(sent.map(|sent| format!("{} has already sent {sent}, and does not again", self.tool)));
        // What a person approves is the call that waits.
        let (tool, arguments, parent) = match self.script.and_then(|script| script.waiting) {
            Some(child) => {
                reasons.push(child.note);
                (child.tool, child.arguments, Some(json!({ "tool": self.tool, "arguments": self.arguments })))
            }
            None => (self.tool, self.arguments, None),
        };
        Pending {
            id,
            run: Some(self.caller.run),
            role: self.caller.role,
            agent: self.caller.agent,
            grants: self.one_off.map(|one_off| one_off.describe()).unwrap_or_default(),
            tool,
            arguments,
            parent,
            hosts: self.hosts,
            is_question: self.is_question,
            reasons,
            diff,
            changes: changes.unwrap_or_default(),
            is_dry_run: self.dry_run,
            output,
            created: timestamp(created),
            expires: timestamp(expires),
        }
    }
}

impl StoredResult {
    fn shown_output(&self) -> Value {
        let output = output_json(self.output.as_ref());
        match &self.failure {
            Some(Stop { status, reason, message }) => {
                json!({ "status": status, "reason": reason, "message": message, "output": output })
            }
            None => output,
        }
    }
}
