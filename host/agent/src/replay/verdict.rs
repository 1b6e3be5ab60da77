//! Verdicts, and what a replay reports of them.

use cofferdam_internal_gate::Outcome;
use cofferdam_internal_policy::{Reason, Status};
use serde::Serialize;
use serde_json::Value;

/// What policy says of a call or a step.
#[derive(Clone, Debug, Serialize)]
pub struct Verdict {
    /// `ok` if it may go ahead, whatever then comes of it.
    pub status: Status,
    /// A stable code for any other status.
    pub reason: Option<Reason>,
    /// The cause and the fix.
    pub message: Option<String>,
}

/// A verdict that today's config would not give again.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// Counts the agent's replies from 1. It is 0 for a flow's own call, whose agent is `flow`.
    pub step: u64,
    /// The agent that took the step.
    pub agent: String,
    /// Absent where the verdict is on the whole step: a budget or a loop.
    pub tool: Option<String>,
    /// The tool whose call has made this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// As the ledger has them.
    pub arguments: Value,
    /// The recorded verdict.
    pub then: Verdict,
    /// Today's.
    pub now: Verdict,
}

/// What a replay found.
#[derive(Debug, Default, Serialize)]
pub struct Replay {
    /// The model's replies.
    pub steps: u64,
    /// The calls that were judged again.
    pub calls: u64,
    /// Calls that cannot be judged, because the ledger lacks the personal data that their verdict turned on.
    pub unjudged: u64,
    /// In the order of the run.
    pub differences: Vec<Difference>,
}

impl Verdict {
    /// Tools fail and pass their limits whatever the policy is.
    pub(super) fn of(outcome: &Outcome, has_run: bool) -> Self {
        let is_policy = match outcome.status {
            // This refusal follows from the contents of files, which no config changes.
            Status::Denied if outcome.reason == Some(Reason::LossyWrite) => false,
            Status::Denied | Status::Pending => true,
            Status::Limit | Status::Invalid => !has_run,
            Status::Ok | Status::Error | Status::Conflict => false,
        };
        let Outcome { status, reason, message, .. } = if is_policy { outcome.clone() } else { Outcome::default() };
        Self { status, reason, message }
    }

    /// A parent and its children wait for each other, so each one's event says whether it `asks` by itself.
    pub(super) fn recorded(outcome: &Outcome, has_run: bool, asks: Option<bool>) -> Self {
        match (Self::of(outcome, has_run), asks) {
            (Self { status: Status::Pending, .. }, Some(false)) => Self::of(&Outcome::default(), has_run),
            (Self { status: Status::Ok, .. }, Some(true)) => {
                Self { status: Status::Pending, reason: Some(Reason::Approval), message: None }
            }
            (verdict, _) => verdict,
        }
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.status, &self.reason) == (other.status, &other.reason)
    }
}
