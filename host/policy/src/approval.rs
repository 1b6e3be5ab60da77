//! Whether a call waits for a person, and at which point.

use serde::{Deserialize, Serialize};

use crate::call::{Mode, Powers, Writes};
use crate::personal::{PersonalKind, Side};
use crate::reason::{Reason, Status};
use crate::stop::Stop;

/// Calls of one run that may wait for a person at once. Each keeps its diff on disk.
const MAX_WAITING: u64 = 100;
const WAITS: &str = "waits for a person's approval";

/// What an approval waives. It is the same for the same cause, however that is worded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum ApprovalCode {
    /// The caller's role lists the tool under `ask`.
    Role,
    /// A rule asks.
    Rule {
        /// Its name, or else its condition.
        rule: String,
    },
    /// A guard holds personal data.
    PersonalData {
        /// Where it was found.
        side: Side,
        /// What was found.
        kinds: Vec<PersonalKind>,
    },
    /// The run has seen both private data and untrusted content.
    Flow,
    /// The run has read untrusted content, and the call changes something that no stage can take back.
    Change,
    /// The run has read untrusted content, and nothing vouches for a target of the call.
    Target,
    /// The run has read untrusted content, and its mandate does not name the tool.
    Mandate,
    /// The run has read a file, and the call sends something to a host that only `*` grants.
    OpenHost {
        /// With its port.
        host: String,
    },
    /// The run has read private data, and the call sends something to a URL that is not trusted.
    PrivateData,
    /// The call changes a file that runs by itself or becomes a prompt.
    ObeyedFile,
    /// An earlier attempt at the call may have had its effect.
    Repeat,
    /// A flow asks a question.
    Question,
}

impl ApprovalCode {
    /// Whether a person who is shown this has been told all that `other` would say.
    fn covers(&self, other: &Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Flow | Self::Target | Self::Mandate, Self::Change) | (Self::Flow, Self::PrivateData)
            )
    }

    /// Whether approving a tool for a run waives it. The others concern what one call holds or changes.
    fn is_about_tool(&self) -> bool {
        !matches!(
            self,
            Self::Rule { .. } | Self::PersonalData { .. } | Self::ObeyedFile | Self::Repeat | Self::Question
        )
    }
}

/// One cause for asking a person.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ApprovalCause {
    /// What approving waives.
    #[serde(flatten)]
    pub code: ApprovalCode,
    /// What the person is shown.
    pub text: String,
}

/// The causes for which one call needs a person.
#[derive(Clone, Debug)]
pub struct Asks {
    mode: Mode,
    is_tool_approved: bool,
    waived: Vec<ApprovalCode>,
    /// Its own come first.
    open: Vec<ApprovalCause>,
    /// How many of those are another call's.
    taken_over: usize,
}

impl Asks {
    /// Starts with no cause. `waived` holds those that a person has been shown for this call, and has approved.
    pub fn new(mode: Mode, waived: Vec<ApprovalCode>) -> Self {
        Self { mode, is_tool_approved: false, waived, open: Vec::new(), taken_over: 0 }
    }

    /// Adds each cause that is neither waived nor there already.
    pub fn add(&mut self, causes: impl IntoIterator<Item = ApprovalCause>) {
        for cause in causes {
            if self.would_add(&cause.code) {
                self.open.insert(self.own().len(), cause);
            }
        }
    }

    /// Adds causes of the call's parent or of its children. Nothing that was approved for this call waives them.
    pub fn take_over(&mut self, causes: impl IntoIterator<Item = ApprovalCause>) {
        for cause in causes {
            if self.open.iter().all(|open| open.text != cause.text) {
                self.open.push(cause);
                self.taken_over += 1;
            }
        }
    }

    /// The open causes that lie in the call itself.
    pub fn own(&self) -> &[ApprovalCause] {
        &self.open[..self.open.len() - self.taken_over]
    }

    /// Whether a cause with this code would be new.
    pub fn would_add(&self, code: &ApprovalCode) -> bool {
        let mut settled = self.waived.iter().chain(self.own().iter().map(|open| &open.code));
        !(matches!(self.mode, Mode::Trial(rules) if rules.approves)
            || (self.is_tool_approved && code.is_about_tool())
            || settled.any(|other| other.covers(code)))
    }

    /// Waives what a person has waived by approving the tool for the rest of the run.
    pub fn approve_tool(&mut self) {
        self.is_tool_approved = true;
        let taken_over = self.open.split_off(self.own().len());
        self.open.retain(|cause| !cause.code.is_about_tool());
        self.open.extend(taken_over);
    }

    /// The causes that no person has approved.
    pub fn open(&self) -> &[ApprovalCause] {
        &self.open
    }

    /// The causes that a person has approved.
    pub fn waived(&self) -> &[ApprovalCode] {
        &self.waived
    }

    /// Whether the call's result and its changes have to wait.
    pub fn must_wait(&self) -> bool {
        !self.open.is_empty() && !matches!(self.mode, Mode::Replay)
    }

    /// Whether the call has to wait before it runs. One whose only effect is a stage runs first, since its diff says
    /// more than its arguments do.
    pub fn must_wait_to_run(&self, powers: Powers) -> bool {
        let runs_first = powers.writes == Writes::Staged && !powers.sends;
        self.must_wait() && !runs_first
    }

    /// Whether a failure has to wait as a result would. An error can quote what the tool has read, and whether a call
    /// fails at all can tell what a file holds.
    pub fn must_wait_to_fail(&self, failure: &Stop) -> bool {
        self.must_wait() && matches!(failure.status, Status::Error | Status::Denied) && !failure.is_caused_by_host()
    }
}

impl Mode {
    /// Whether `subject`, which needs a person, can be left for one.
    ///
    /// # Errors
    /// This is a trial, whose approvals could otherwise be given for real.
    pub fn check_can_wait(self, subject: &str) -> Result<(), Stop> {
        if let Self::Trial(_) = self {
            let message = format!("{subject} needs a person's approval, which was not given");
            return Err(Stop::denied(Reason::ApprovalDenied, message));
        }
        Ok(())
    }
}

/// Whether a run with `waiting` calls that wait for a person may leave another.
///
/// # Errors
/// It has as many as it may.
pub fn check_room_to_wait(waiting: u64) -> Result<(), Stop> {
    if waiting < MAX_WAITING {
        return Ok(());
    }
    let message =
        format!("{MAX_WAITING} calls of this run wait for approval already; call again once some are decided");
    Err(Stop::new(Status::Limit, Reason::Approvals, message))
}

/// The verdict on an approved call that is no longer the one that the person saw.
pub fn stale_approval(why: &str) -> Stop {
    Stop::denied(
        Reason::ApprovalStale,
        format!("this approval no longer fits: {why}. Deny it, and make the call again"),
    )
}

/// What the caller is told while the approval `id` is open. With no cause left, it is being carried out.
pub fn waiting(tool: &str, id: &str, causes: &[ApprovalCause]) -> Stop {
    let message = if causes.is_empty() {
        format!("{tool} has been approved, and is being carried out")
    } else {
        let causes = causes.iter().map(|cause| cause.text.as_str()).collect::<Vec<_>>().join("; ");
        let full_stop = if causes.ends_with(['.', '?', '!']) { "" } else { "." };
        format!("{tool} {WAITS}: {causes}{full_stop} The approval's id is {id}.")
    };
    Stop::new(Status::Pending, Reason::Approval, message)
}

/// The command that decides the approval `id`, unless `message` says that it has been decided.
pub fn how_to_decide(id: &str, message: &str) -> Option<String> {
    message.contains(WAITS).then(|| format!("To decide: cofferdam approvals approve {id} (or deny)"))
}
