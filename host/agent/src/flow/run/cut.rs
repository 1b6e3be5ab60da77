//! A `tool` step takes a result that was cut only if its arguments set the limit.

use cofferdam_internal_gate::Outcome;
use cofferdam_internal_grant::Cut;
use cofferdam_internal_policy::{Reason, Status};

use super::Ended;

/// The failure of a step whose call has succeeded with less than the step asked for.
pub(super) fn failure(outcome: &Outcome) -> Option<Ended> {
    let Cut { argument, message, .. } = outcome.cut.as_ref().filter(|cut| !cut.requested)?;
    let message = match argument {
        Some(name) => format!(
            "its result was cut at the default of `{name}`: {message}. Set `{name}` in the step's `args`, high enough \
             for all of it or to the part that is wanted"
        ),
        None => format!("its result was cut at a bound that no argument raises: {message}"),
    };
    let stands = if has_acted(outcome) { ". What the call changed or sent stands" } else { "" };
    Some(Ended::failed(Status::Limit, Reason::Cut, message + stands))
}

/// Whether a resume may make the call again, in case there is less to return by now. An approved call would only wait
/// for approval again, and never show why it failed.
pub(super) fn may_repeat(outcome: &Outcome) -> bool {
    !has_acted(outcome) && outcome.approval.is_none()
}

fn has_acted(Outcome { effects, .. }: &Outcome) -> bool {
    !effects.changes.is_empty() || effects.unstaged || effects.changing_requests().next().is_some()
}
