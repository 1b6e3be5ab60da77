//! Leaving a call for a person, and taking it up again.
//!
//! The gate never waits for one. A call that needs approval is stored and ends as `pending`. A front door that can ask
//! does so at once, and then decides by the same path that an operator would take later.

use cofferdam_internal_policy::{
    ApprovalCode, Approved, NeededFacts, Reason, Status, Stop, check_room_to_wait, fingerprint, stale_approval, waiting,
};
use cofferdam_internal_stage::ChangeSet;
use cofferdam_internal_store::{Approval, Earlier, HeldCall, StoredResult, blocking};
use serde_json::{Value, json};

use super::call::{Call, GrantedTool};
use super::child_terms::call_of_child;
use super::evidence::{EarlyEnd, Evidence};
use super::execute::Backend;
use crate::catalog::ToolInfo;

/// Stores the call, with its `result` and `changes` if it has run. Returns `pending`, or why it cannot wait.
pub(super) fn hold(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    result: Option<StoredResult>,
    changes: ChangeSet,
    evidence: &mut Evidence,
) -> Stop {
    let (gate, request) = (call.gate, &call.request);
    // It is the parent that is stored.
    if call.child.is_some() {
        let causes = Vec::from_iter(evidence.asks.open().iter().map(|cause| cause.text.as_str())).join("; ");
        let pending = || Stop::new(Status::Pending, Reason::Approval, causes);
        return gate.mode.check_can_wait(&request.tool).err().unwrap_or_else(pending);
    }
    let child = evidence.script.as_ref().and_then(|script| script.waiting.as_ref());
    let subject = child.map_or(request.tool.clone(), |child| format!("{}, called by {},", child.tool, request.tool));
    let store = || {
        gate.mode.check_can_wait(&request.tool)?;
        // An agent or a flow, whose calls have keys, is bound by its own limits.
        if request.key.is_none() && evidence.used_approval.is_none() {
            check_room_to_wait(gate.store.count_waiting(call.run.id())?)?;
        }
        let masked_diff = call.redactor.masked(json!(result.as_ref().map(|result| &result.diff)));
        let held = HeldCall {
            caller: call.run.identity.clone(),
            tool: request.tool.clone(),
            arguments: evidence.arguments.clone(),
            own: request.own.clone(),
            hosts: evidence.hosts.iter().cloned().collect(),
            dry_run: request.dry_run,
            key: request.key.clone(),
            is_question: false,
            one_off: tool.granted.one_off.clone(),
            causes: evidence.asks.open().into(),
            waived: evidence.asks.waived().into(),
            binding: binding(call, tool, &evidence.arguments, &changes),
            staged: result,
            script: evidence.script.clone(),
        };
        call.run.expect_approvals();
        let repeat = repeat_fingerprint(call, tool, &evidence.arguments);
        Ok(gate.store.hold(&held, &repeat, masked_diff, changes, gate.config().approval_expiry)?)
    };
    match store() {
        Ok(id) => waiting(&subject, evidence.approval.insert(id), evidence.asks.open()),
        Err(stop) => stop,
    }
}

/// A caller that repeats a call which was pending learns what became of it, and so never causes it twice.
pub(super) fn check_not_asked_before(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    evidence: &mut Evidence,
) -> Result<(), EarlyEnd> {
    let ToolInfo { may_change, may_send, .. } = tool.schemas().info;
    let could_have_waited = may_change || may_send || call.guards.may_ask_about_reads();
    if call.request.key.is_some() || !call.run.may_have_approvals() || !could_have_waited {
        return Ok(());
    }
    match call.gate.store.earlier_attempt(call.run.id(), &repeat_fingerprint(call, tool, &evidence.arguments))? {
        None => Ok(()),
        Some(Earlier::Ended(outcome)) => Err(EarlyEnd::Answered(outcome)),
        Some(Earlier::Waiting { id, causes }) => {
            Err(waiting(&call.request.tool, evidence.approval.insert(id), &causes).into())
        }
    }
}

/// An approval waives only the causes that a person was shown for this call.
pub(super) fn waived_by(approval: &Approval) -> Vec<ApprovalCode> {
    let HeldCall { causes, waived, script, .. } = approval.held();
    let is_for_child = script.as_ref().is_some_and(|script| script.waiting.is_some());
    causes.iter().filter(|_| !is_for_child).map(|cause| &cause.code).chain(waived).cloned().collect()
}

/// What the person has approved: that the call runs, or that its result stands.
pub(super) fn what_is_approved(approval: Option<&Approval>) -> Approved {
    match approval.map(Approval::held) {
        None => Approved::No,
        Some(HeldCall { staged: None, .. }) => Approved::ToRun,
        Some(HeldCall { staged: Some(_), .. }) => Approved::ToCommit,
    }
}

/// Checks that the call is still the one that the person saw, and uses the approval up.
pub(super) fn use_up(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    approval: &Approval,
    evidence: &mut Evidence,
) -> Result<Backend, Stop> {
    let (store, held) = (&call.gate.store, approval.held());
    let changes = match &held.staged {
        Some(StoredResult { has_changes: true, .. }) => blocking(|| store.kept_changes(approval))
            .map_err(|error| stale_approval(&format!("its stored diff cannot be used ({error})")))?,
        _ => ChangeSet::default(),
    };
    if held.binding != binding(call, tool, &evidence.arguments, &changes) {
        return Err(stale_approval("the plugin, its grant or the diff has changed since it was asked for"));
    }
    let waiting = evidence.script.as_ref().and_then(|script| script.waiting.as_ref());
    let child = waiting.map(|child| (call_of_child(call, &child.tool), &child.arguments));
    let (shown, arguments) =
        child.as_ref().map_or((call, &evidence.arguments), |(child, arguments)| (child, *arguments));
    let approved = shown.for_policy(arguments, Approved::ToRun);
    let vouchers = call.run.with_facts(store, NeededFacts::VOUCHERS, |facts| {
        shown.guards.vouchers_of_approval(&approved, approval.consent(), facts)
    })?;
    evidence.used_approval = Some(store.use_approval(approval, &vouchers)?);
    Ok(match held.staged.clone() {
        Some(result) => Backend::Approved(result.into(), changes),
        None => Backend::Tool,
    })
}

/// A digest of all that an approval is given to. Stored approvals hold it, so what goes into it cannot change.
pub(super) fn binding(call: &Call<'_>, tool: &GrantedTool<'_>, arguments: &Value, changes: &ChangeSet) -> String {
    let narrowing = call.guards.narrowing().map(|narrowing| {
        let paths = [&narrowing.read, &narrowing.write]
            .map(|paths| Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())));
        json!([paths, Vec::from_iter(narrowing.http.iter().map(ToString::to_string))])
    });
    let (code, grant) = (tool.plugin.digest(), &tool.granted.terms);
    fingerprint(json!([code, tool.capabilities(), call.fingerprint(arguments), grant, narrowing, changes.digest()]))
}

/// What a repeat of the call is known by. Callers that share a run may differ in their grants, so those are part of it.
fn repeat_fingerprint(call: &Call<'_>, tool: &GrantedTool<'_>, arguments: &Value) -> String {
    fingerprint(json!([tool.granted.one_off, call.request.key, call.fingerprint(arguments)]))
}
