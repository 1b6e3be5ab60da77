//! The first stage: everything that is decided before a tool runs.
//!
//! Once the plugin has loaded, nothing here awaits. So calls draw on budgets in the order in which they are started.

use std::sync::Arc;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_grant::{Authority, Cause, Refusal, Sends};
use cofferdam_internal_policy::{
    self as policy, ApprovalCause, ApprovalCode, Approved, Asks, Mode, Powers, Reads, Reason, Stop, Writes,
    check_bounds,
};
use cofferdam_internal_stage::ChangeSet;
use cofferdam_internal_store::{Approval, blocking};
use serde_json::{Value, json};

use super::approval;
use super::call::{Call, GrantedTool};
use super::child::{Occasion, check_parent_may_call};
use super::child_terms::{check_children, one_off_of_child, script_of};
use super::evidence::{EarlyEnd, Evidence, Halted};
use super::execute::{Backend, RecordedCall};
use super::upstream::UpstreamCall;
use crate::repair::{repair, spell_numbers};

/// Each retry follows the commit of another call, and this many calls can run at once.
const MAX_RETRIES: usize = 64;

/// Why a call is on the path.
pub(crate) enum Origin<'a> {
    /// A caller has just made it.
    Caller,
    /// A person has approved it.
    Approval(&'a Approval),
    /// It was made earlier, and did this if it ran.
    Replay(Option<Box<RecordedCall>>),
}

/// A call that may run.
pub(super) struct Admitted<'g> {
    tool: GrantedTool<'g>,
    authority: Authority,
    backend: Backend,
    retries: usize,
    evidence: Box<Evidence>,
}

pub(super) async fn admit<'g>(call: &Call<'g>, arguments: Value, origin: Origin<'_>) -> Result<Admitted<'g>, Halted> {
    let approval = if let Origin::Approval(approval) = origin { Some(approval) } else { None };
    let mut evidence = Evidence::new(call, arguments, approval.map(approval::waived_by).unwrap_or_default());
    evidence.approval = approval.map(|approval| approval.id().into());
    evidence.script = approval.and_then(script_of);
    let occasion = call.child.as_ref().map(|child| &child.occasion);
    if let Some(Occasion::Approved(id, waived)) = occasion {
        (evidence.approval, evidence.asks) = (Some(id.clone()), Asks::new(call.gate.mode, waived.clone()));
    }
    let approved = match occasion {
        Some(Occasion::Approved(..) | Occasion::Again) => Approved::ToRun,
        _ => approval::what_is_approved(approval),
    };
    let checks = async {
        call.check_not_stopped()?;
        let repeat = call.request.doubt.clone().map(|text| ApprovalCause { code: ApprovalCode::Repeat, text });
        evidence.asks.add(repeat.into_iter().chain(call.guards.check_role()?));
        check_parent_may_call(call)?;
        let one_off = match &call.child {
            Some(child) => child.one_off.as_ref().map(|of_parent| one_off_of_child(call, of_parent)),
            None => approval.map(|approval| approval.held().one_off.clone()),
        };
        let tool = find_tool(call, one_off).await?;
        evidence.granted = Some(tool.granted.clone());
        if let Some(approval) = approval {
            check_children(call, approval).await?;
        }
        evidence.digest = Some(format!("sha256:{}", tool.plugin.digest()));
        check_arguments(call, &tool, &mut evidence)?;
        if let (Origin::Caller, None) = (&origin, &call.child) {
            approval::check_not_asked_before(call, &tool, &mut evidence)?;
        }
        let (authority, powers, foreseen) = judge(call, &tool, approved, &mut evidence)?;
        evidence.can_leave_sandbox = powers.sends || powers.writes == Writes::Direct;
        if let Some(child) = call.child.as_ref().filter(|_| evidence.can_leave_sandbox) {
            evidence.asks.take_over(child.inherited.iter().cloned());
        }
        call.check_not_stopped()?;
        let backend = match origin {
            // A gate for replays holds no call for approval, so it must never run a plugin.
            Origin::Caller if matches!(call.gate.mode, Mode::Replay) => Backend::Replay(None),
            Origin::Caller => Backend::Tool,
            Origin::Approval(approval) => approval::use_up(call, &tool, approval, &mut evidence)?,
            Origin::Replay(recorded) => Backend::Replay(recorded),
        };
        if matches!(backend, Backend::Tool) && evidence.asks.must_wait_to_run(powers) {
            evidence.asks.add(foreseen);
            return Err(approval::hold(call, &tool, None, ChangeSet::default(), &mut evidence).into());
        }
        Ok::<_, EarlyEnd>((tool, authority, backend))
    };
    match checks.await {
        Ok((tool, authority, backend)) => Ok(Admitted { tool, authority, backend, retries: 0, evidence }),
        Err(why) => Err(evidence.halt(why)),
    }
}

/// Loads the plugin, if its pin and the lock allow its code. `one_off` is present for an approved call.
pub(super) async fn find_tool<'g>(
    call: &Call<'g>,
    one_off: Option<Option<Arc<OneOff>>>,
) -> Result<GrantedTool<'g>, Stop> {
    let catalog = &call.gate.catalog;
    let find = async {
        call.gate.check_lock().await?;
        catalog.check_restrictions().await?;
        catalog.find(&call.request.tool).await
    };
    let (plugin, index) = call.request.cancel.run_until_cancelled(find).await.ok_or_else(Stop::cancelled)??;
    // An approved call has the one-off grants that it was asked with, and not those of whoever approves it.
    let granted = match one_off {
        // Only the grant that the plugin has loaded with has been compared with the lock.
        Some(one_off) if call.gate.locked.is_some() => {
            if one_off != plugin.granted.one_off {
                let message = "the call was asked for with other one-off grants than --locked has checked; deny it, \
                               or approve it without --locked";
                return Err(Stop::denied(Reason::Lock, message));
            }
            plugin.granted.clone()
        }
        Some(one_off) if call.request.parent.is_none() || one_off != plugin.granted.one_off => {
            catalog.grant(&plugin.name, one_off)?
        }
        _ => plugin.granted.clone(),
    };
    Ok(GrantedTool { plugin, index, granted })
}

/// Leaves the arguments as every later check, and the tool, will see them.
fn check_arguments(call: &Call<'_>, tool: &GrantedTool<'_>, evidence: &mut Evidence) -> Result<(), Stop> {
    let (arguments, schema) = (&mut evidence.arguments, &tool.schemas().input);
    if arguments.is_null() {
        *arguments = json!({});
    }
    check_bounds(arguments)?;
    repair(arguments, schema.json());
    if tool.manifest().command_line.is_some() {
        spell_numbers(arguments, schema.json());
    }
    // A text that has become a list may be nested deeply.
    check_bounds(arguments)?;
    evidence.asks.add(call.guards.screen_arguments(arguments)?);
    schema.check_arguments(&call.request.tool, arguments)
}

/// Asks the policy about the call, and charges it to the budgets if nothing refuses it. The causes that it returns are
/// those that could hold one of the call's requests.
fn judge(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    approved: Approved,
    evidence: &mut Evidence,
) -> Result<(Authority, Powers, Vec<ApprovalCause>), Stop> {
    let authority = resolve_authority(call, tool, &evidence.arguments);
    // A rule that denies the call is named before a path that is not granted, since granting that would not help.
    let (powers, sends) = match (&authority, UpstreamCall::of(call, tool)) {
        (Ok(authority), Some(upstream)) => {
            // A file that has just been marked private is among the labels that a local server's call starts with.
            call.gate.refresh_marks()?;
            upstream.powers(authority)
        }
        (Ok(authority), None) => powers_of(authority),
        (Err(_), _) => Default::default(),
    };
    let (guards, store) = (&call.guards, &call.gate.store);
    let asked = policy::Call { bound: &sends.bound, ..call.for_policy(&evidence.arguments, approved) };
    let ask_policy =
        || call.run.with_facts(store, guards.needed_facts(powers), |facts| guards.admit(&asked, powers, facts));
    let verdict = if guards.may_be_slow() { blocking(ask_policy)? } else { ask_policy()? };
    let admission = verdict?;
    if admission.is_tool_approved {
        evidence.asks.approve_tool();
    }
    // Holds are judged for each child, so what the run has read holds a parent only for what it writes by itself.
    let is_parent = call.is_parent();
    let is_about_writes =
        |cause: &ApprovalCause| is_parent && matches!(cause.code, ApprovalCode::Flow | ApprovalCode::Mandate);
    let asks: Vec<_>;
    (evidence.if_it_writes, asks) = admission.asks.into_iter().partition(is_about_writes);
    evidence.asks.add(asks);
    let authority = authority.map_err(|refusal| refused(call, tool, refusal, evidence))?;
    (evidence.named, evidence.exposure) = (authority.named(), admission.exposure);
    evidence.hosts = sends.bound.iter().map(|to| to.host().into()).collect();
    if let Some(charge) = admission.charge {
        call.run.charge(store, charge, &call.request.tool, call.now)?;
    }
    if let Some(doubts) = admission.doubts
        && evidence.asks.would_add(&ApprovalCode::Target)
    {
        let sightings = blocking(|| store.sightings(call.run.id(), &Vec::from_iter(doubts.values())))?;
        evidence.asks.add([doubts.cause(|value| sightings.get(value).cloned())]);
    }
    call.gate.refresh_marks()?;
    Ok((authority, powers, admission.foreseen))
}

/// What the tool asks for, the grant gives, the role leaves and the arguments name.
fn resolve_authority(call: &Call<'_>, tool: &GrantedTool<'_>, arguments: &Value) -> Result<Authority, Refusal> {
    Authority::new(&tool.granted.grant, call.guards.narrowing(), tool.manifest(), arguments)
}

fn powers_of(authority: &Authority) -> (Powers, Sends) {
    let sends = authority.sends();
    let writes = if authority.can_write() { Writes::Staged } else { Writes::None };
    let powers = Powers {
        writes,
        sends: authority.can_send(),
        sends_changes: sends.may_change,
        sends_beyond_trusted: sends.may_leave_trusted,
        reads: Reads::Observed,
        upstream: None,
    };
    (powers, sends)
}

fn refused(call: &Call<'_>, tool: &GrantedTool<'_>, refusal: Refusal, evidence: &mut Evidence) -> Stop {
    if let Cause::BadArgument(why) = refusal.cause {
        return Stop::invalid(Reason::Arguments, why);
    }
    let stop = tool.explainer(call).refusal(&refusal);
    evidence.effects.refused.push(refusal);
    stop
}

/// The right to run an admitted call again, should another commit overtake it.
pub(super) struct Retry<'g> {
    tool: GrantedTool<'g>,
    retries: usize,
}

impl<'g> Admitted<'g> {
    /// These tools name the text that they replace, so they can run again on what the files hold then. A diff that a
    /// person has approved cannot.
    pub(super) fn retry(&self, call: &Call<'_>) -> Option<Retry<'g>> {
        let is_edit = matches!(call.request.tool.as_str(), "files_edit" | "files_replace" | "files_patch");
        let is_new_edit = is_edit && self.evidence.used_approval.is_none();
        let may_retry =
            is_new_edit && call.child.is_none() && matches!(self.backend, Backend::Tool) && self.retries < MAX_RETRIES;
        may_retry.then(|| Retry { tool: self.tool.clone(), retries: self.retries + 1 })
    }

    pub(super) fn into_parts(self) -> (GrantedTool<'g>, Authority, Backend, Box<Evidence>) {
        (self.tool, self.authority, self.backend, self.evidence)
    }
}

impl<'g> Retry<'g> {
    pub(super) fn readmit(self, call: &Call<'_>, Halted { mut evidence, .. }: Halted) -> Result<Admitted<'g>, Halted> {
        let Self { tool, retries } = self;
        match resolve_authority(call, &tool, &evidence.arguments) {
            Ok(authority) => Ok(Admitted { tool, authority, backend: Backend::Tool, retries, evidence }),
            Err(refusal) => {
                let stop = refused(call, &tool, refusal, &mut evidence);
                Err(evidence.halt(stop))
            }
        }
    }
}
