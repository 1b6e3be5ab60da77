//! What has become of a call and of its changes. Its own event knows only how things stood when it was written.

use cofferdam_internal_gate::{Event, LedgerError, TakenBack};
use cofferdam_internal_store::Store;

/// How a call stands today.
pub(super) struct CallOutcome {
    /// In the place of `pending`, this is `waiting`, `denied` or `waited`.
    pub(super) status: String,
    pub(super) reason: Option<String>,
    /// What has become of its changes, if it had any, and why.
    pub(super) changes: Option<(&'static str, &'static str)>,
}

pub(super) fn of_call(store: &Store, taken_back: &TakenBack, event: &Event) -> Result<CallOutcome, LedgerError> {
    let (status, effects) = (event.status.as_deref().unwrap_or_default(), event.field("effects"));
    let has = |list: &str| effects[list].as_array().is_some_and(|changes| !changes.is_empty());
    let approval = event.field("approval").as_str().filter(|_| status == "pending");
    let state = approval.map(|id| store.state_of_approval(id)).transpose()?.flatten();
    let (status, reason, held) = match (status, state.as_deref()) {
        ("pending", Some("pending")) => ("waiting", None, ("waiting", "for approval, and no file has changed yet")),
        ("pending", Some("denied")) => {
            ("denied", Some("approval_denied"), ("discarded", "since a person denied the call"))
        }
        ("pending", Some("expired")) => {
            ("denied", Some("approval_expired"), ("discarded", "since nobody approved in time"))
        }
        ("pending", _) => ("waited", None, ("held", "for approval. A later row has what became of them")),
        (status, _) => (status, event.reason.as_deref(), ("discarded", "since the call did not succeed")),
    };
    let undone = event.changed_paths().map(|path| taken_back.covers(event.seq, path));
    let changes =
        match (undone.fold((0, 0), |(all, undone), is_undone| (all + 1, undone + usize::from(is_undone))), status) {
            _ if has("staged") => Some(("staged", "for the call that made this one, which commits or discards them")),
            _ if !has("changes") => None,
            _ if event.field("dry_run") == true => Some(("discarded", "since this was a dry run")),
            ((0, _), "ok") if !event.has_run() => Some(("told again", "to a caller that repeated an earlier call")),
            ((0, _), "ok") => Some(("in a copy", "of the workspace, as all changes of a trial are")),
            ((0, _), _) => Some(held),
            ((_, 0), _) => Some(("committed", "")),
            ((all, undone), _) if all == undone => Some(("undone", "after they were committed")),
            _ => Some(("partly undone", "after they were committed")),
        };
    Ok(CallOutcome { status: status.into(), reason: reason.map(Into::into), changes })
}
