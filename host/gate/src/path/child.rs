//! What is different for a call that another call has made. It takes the same path, but for its commit and its hold.

use std::borrow::Cow;
use std::sync::Arc;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_grant::{Change, Cut};
use cofferdam_internal_policy::{ApprovalCause, ApprovalCode, Reason, Status, Stop, plugin_of};
use cofferdam_internal_stage::{LentStage, Staged};
use cofferdam_internal_text::shorten;
use serde_json::Value;

use super::call::{Call, GrantedTool};
use super::evidence::Evidence;
use super::trail::note_written;

/// The arguments by which bundled tools page their results.
const PAGE_SIZES: [&str; 5] = ["max_bytes", "max_results", "max_line_bytes", "max_length", "limit"];
/// For a page size with no maximum. The output limit comes long before it.
const WHOLE: u64 = 1 << 30;

pub(super) struct Child {
    pub(super) stage: LentStage,
    /// The `parent` of its event.
    pub(super) link: Value,
    /// Why its parent needs a person. Nothing leaves the sandbox for that parent before one has approved.
    pub(super) inherited: Vec<ApprovalCause>,
    /// Present if its parent has been approved, with the one-off grants that that was asked with.
    pub(super) one_off: Option<Option<Arc<OneOff>>>,
    pub(super) occasion: Occasion,
}

/// Why a child is on the path.
pub(super) enum Occasion {
    New,
    /// It has waited, and a person has waived these causes in the approval with this id.
    Approved(String, Vec<ApprovalCode>),
    /// It ran before its parent waited, and only has to stage its changes anew. It is neither charged nor recorded.
    Again,
}

/// Whether the config lets the plugin of the call's parent make it.
pub(super) fn check_parent_may_call(call: &Call<'_>) -> Result<(), Stop> {
    let Some(plugin) = call.request.parent.as_deref().map(plugin_of) else { return Ok(()) };
    if call.gate.config().may_call(plugin, &call.request.tool) {
        return Ok(());
    }
    let tool = shorten(&call.request.tool, 80);
    let message =
        format!("{plugin} may not call {tool}. To allow it, add \"{tool}\" to `calls` under [plugins.{plugin}]");
    Err(Stop::denied(Reason::NotGranted, message))
}

impl Child {
    /// A file that is only staged vouches for no more than one that the run has committed.
    pub(super) fn note_staged_files(&self, call: &Call<'_>, tool: &GrantedTool<'_>) -> Result<(), Stop> {
        if !call.guards.lists_writes() {
            return Ok(());
        }
        let staged = self.stage.with(|stage| stage.contents()).unwrap_or_default();
        let present = staged.iter().filter(|(_, staged)| !matches!(staged, Staged::Gone));
        let names = Vec::from_iter(present.map(|(path, _)| tool.granted.grant.files.display(path)));
        note_written(call, names.iter().map(String::as_str))
    }

    /// Puts what it has staged in its effects, so that it is judged as the changes of any call are.
    pub(super) fn note_changes(&self, call: &Call<'_>, tool: &GrantedTool<'_>, evidence: &mut Evidence) {
        let files = &tool.granted.grant.files;
        for change in self.stage.with(|stage| stage.changes_of_child()).unwrap_or_default() {
            let mut path = files.display(&change.path);
            // No caller sees a plugin's state, and nobody sees which version a local server has read.
            if files.is_state(&path) || tool.plugin.upstream().is_some() {
                evidence.opened.in_hand.insert(change.path);
            }
            call.redactor.mask_text(&mut path);
            evidence.effects.changes.push(Change { path, kind: change.kind });
        }
    }
}

/// `arguments`, with the largest page wherever a child leaves that to a bundled tool.
pub(super) fn unpaged<'a>(call: &Call<'_>, tool: &GrantedTool<'_>, arguments: &'a Value) -> Cow<'a, Value> {
    let (info, mut arguments) = (&tool.schemas().info, Cow::Borrowed(arguments));
    // There, `max_length` bounds each example, and not the result.
    if call.child.is_some() && info.is_bundled && info.name != "data_describe" {
        for name in PAGE_SIZES {
            let size = info.input_schema.get("properties").and_then(|properties| properties.get(name));
            if let Some(size) = size.filter(|_| arguments[name].is_null()) {
                arguments.to_mut()[name] = size["maximum"].as_u64().unwrap_or(WHOLE).into();
            }
        }
    }
    arguments
}

/// Code would take a part for the whole, unless it has set the limit itself.
pub(super) fn check_is_whole(cut: Option<&Cut>, arguments: &Value) -> Result<(), Stop> {
    let is_requested = |cut: &&Cut| {
        cut.requested
            && cut
                .argument
                .as_ref()
                .is_none_or(|name| arguments[name].is_number() || !PAGE_SIZES.contains(&name.as_str()))
    };
    let Some(Cut { argument, message, .. }) = cut.filter(|cut| !is_requested(cut)) else { return Ok(()) };
    let fix = argument.as_ref().map(|name| format!(". To take it in parts, set `{name}`")).unwrap_or_default();
    Err(Stop::new(Status::Limit, Reason::Cut, format!("its result was cut: {message}{fix}. What it has sent stands")))
}
