//! What is stored of a call that has called other tools, while it waits.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_internal_grant::Readings;
use cofferdam_internal_policy::{ApprovalCause, ApprovalCode, Stop};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The part of a held call that concerns its children.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Script {
    /// What the events of its children name it by.
    pub id: String,
    /// For each tool that has written in its stage or that waits, a digest of its code and its grant.
    pub terms: BTreeMap<String, String>,
    /// What its children have sent, in words.
    pub sent: Option<String>,
    /// Present if it has been ended at a child that needs a person before it runs.
    pub waiting: Option<WaitingChild>,
}

impl Script {
    /// Ends the message of a call that has failed or was denied. Its caller would otherwise take it to have done nothing.
    pub fn tell_of_sends(&self, message: &mut String) {
        message.extend(self.sent.iter().map(|sent| format!("\nIt had already sent: {sent}")));
    }
}

/// A child that waits, and all that is needed to bring its parent to that point again.
#[derive(Clone, Serialize, Deserialize)]
pub struct WaitingChild {
    /// Its tool.
    pub tool: String,
    /// As the tool would get them.
    pub arguments: Value,
    /// A digest of the call as its parent has spelled it.
    pub call: String,
    /// What earlier approvals of this child have waived.
    pub waived: Vec<ApprovalCode>,
    /// What the person is told of the parent.
    pub note: String,
    /// The children before it, in order.
    pub kept: Vec<KeptChild>,
    /// The parent's times and random numbers.
    pub readings: Readings,
}

/// A child that has ended, with all that it means for its parent.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeptChild {
    /// A digest of the call as its parent has spelled it.
    pub call: String,
    /// What the parent was given.
    pub result: Result<String, Stop>,
    /// Whether it has left changes in the stage. It then runs again, to leave them anew.
    pub has_staged: bool,
    /// Why the parent's result needs a person.
    pub deferred: Vec<ApprovalCause>,
    /// Whether it gave the parent something that must not leave before then.
    pub is_withheld: bool,
    /// Its first private source.
    pub private: Option<String>,
    /// Its first untrusted source.
    pub untrusted: Option<String>,
    /// The hosts that its private data has come from.
    pub private_sources: BTreeSet<String>,
    /// If it has read files while the stage held any: a digest of the versions that its parent had opened by then.
    pub rests_on: Option<u64>,
    /// Its requests, in words.
    pub sent: Vec<String>,
    /// Whether it may have changed something that no stage holds.
    pub has_acted: bool,
}
