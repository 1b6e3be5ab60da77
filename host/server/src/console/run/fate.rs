//! What has become of a call and of its changes. Its own event knows only how things stood when it was written.

use cofferdam_internal_gate::{Event, LedgerError, TakenBack};
use cofferdam_internal_store::Store;

/// What has become of a call that waited for a person.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wait {
    GoesOn,
    Denied,
    Expired,
    /// It was approved, or that can no longer be told.
    Over,
}

/// What has become of a call's changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Committed,
    Undone,
    PartlyUndone,
    DryRun,
    Failed,
    Waited(Wait),
    /// They are a child's, and its parent's end is not at hand.
    Staged,
    InTrial,
    ToldAgain,
}

impl Wait {
    pub(super) fn of(store: &Store, call: &Event) -> Result<Option<Self>, LedgerError> {
        if call.status.as_deref() != Some("pending") {
            return Ok(None);
        }
        let state = call.field("approval").as_str().map(|id| store.state_of_approval(id)).transpose()?.flatten();
        Ok(Some(match state.as_deref() {
            Some("pending") => Self::GoesOn,
            Some("denied") => Self::Denied,
            Some("expired") => Self::Expired,
            _ => Self::Over,
        }))
    }

    /// What stands in the place of the status `pending`, and the reason.
    pub(super) fn verdict(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::GoesOn => ("waiting", None),
            Self::Denied => ("denied", Some("approval_denied")),
            Self::Expired => ("denied", Some("approval_expired")),
            Self::Over => ("waited", None),
        }
    }
}

impl Fate {
    /// That of `paths`, which `call` has changed itself or by its children.
    pub(super) fn of<'a>(
        call: &Event,
        wait: Option<Wait>,
        paths: impl Iterator<Item = &'a str>,
        taken_back: &TakenBack,
    ) -> Self {
        let undone = Vec::from_iter(paths.map(|path| taken_back.covers(call.seq, path)));
        match wait {
            _ if call.field("dry_run") == true => Self::DryRun,
            Some(wait) => Self::Waited(wait),
            None if call.status.as_deref() != Some("ok") => Self::Failed,
            None if !call.has_run() => Self::ToldAgain,
            None if call.is_trial() => Self::InTrial,
            None if !undone.contains(&true) => Self::Committed,
            None if undone.contains(&false) => Self::PartlyUndone,
            None => Self::Undone,
        }
    }

    /// Its badge, and the rest of a sentence that starts with that.
    pub(super) fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Committed => ("committed", ""),
            Self::Undone => ("undone", "after they were committed"),
            Self::PartlyUndone => ("partly undone", "after they were committed"),
            Self::DryRun => ("discarded", "since this was a dry run"),
            Self::Failed => ("discarded", "since the call did not succeed"),
            Self::Waited(Wait::GoesOn) => ("waiting", "for approval, and no file has changed yet"),
            Self::Waited(Wait::Denied) => ("discarded", "since a person denied the call"),
            Self::Waited(Wait::Expired) => ("discarded", "since nobody approved in time"),
            Self::Waited(Wait::Over) => ("held", "for approval. A later row has what became of them"),
            Self::Staged => ("staged", "for the script that made this call, which commits or discards them"),
            Self::InTrial => ("in a copy", "of the workspace, as all changes of a trial are"),
            Self::ToldAgain => ("told again", "to a caller that repeated an earlier call"),
        }
    }
}
