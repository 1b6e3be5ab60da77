//! What an approval of a parent holds its children to.

use std::sync::Arc;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_policy::{Stop, stale_approval};
use cofferdam_internal_stage::ChangeSet;
use cofferdam_internal_store::{Approval, HeldCall, Script};
use serde_json::Value;

use super::admit::find_tool;
use super::approval::binding;
use super::call::{Call, Request};
use super::child::check_parent_may_call;

/// The grants from a command line that are for all bundled plugins are for a bundled child too.
pub(super) fn one_off_of_child(call: &Call<'_>, of_parent: &Option<Arc<OneOff>>) -> Option<Arc<OneOff>> {
    of_parent.clone().filter(|one_off| one_off.plugin.is_none() && call.gate.catalog.is_bundled(&call.request.tool))
}

/// A digest of the code and the grant of a child. `of_parent` is present once its parent has been approved.
pub(super) async fn terms_of_child(call: &Call<'_>, of_parent: Option<&Option<Arc<OneOff>>>) -> Result<String, Stop> {
    let tool = find_tool(call, of_parent.map(|one_off| one_off_of_child(call, one_off))).await?;
    Ok(binding(call, &tool, &Value::Null, &ChangeSet::default()))
}

pub(super) fn call_of_child<'g>(parent: &Call<'g>, tool: &str) -> Call<'g> {
    let request = Request {
        tool: tool.into(),
        dry_run: parent.request.dry_run,
        parent: Some(parent.request.tool.clone()),
        ..Request::default()
    };
    Call::new(parent.gate, parent.run, request).0
}

/// What an approval keeps of a call's children. One that waits gets the causes that the person was shown waived.
pub(super) fn script_of(approval: &Approval) -> Option<Box<Script>> {
    let (mut script, causes) = (approval.held().script.clone()?, &approval.held().causes);
    script.waiting.iter_mut().for_each(|child| child.waived.extend(causes.iter().map(|cause| cause.code.clone())));
    Some(script)
}

/// Whether each child that has written, or that waits, may still do what it did.
pub(super) async fn check_children(call: &Call<'_>, approval: &Approval) -> Result<(), Stop> {
    let HeldCall { script: Some(script), one_off, .. } = approval.held() else { return Ok(()) };
    for (tool, terms) in &script.terms {
        let child = call_of_child(call, tool);
        child.check_not_stopped()?;
        child.guards.check_role()?;
        check_parent_may_call(&child)?;
        if *terms != terms_of_child(&child, Some(one_off)).await? {
            return Err(stale_approval(&format!(
                "the plugin of {tool} or its grant has changed since it was asked for"
            )));
        }
    }
    Ok(())
}
