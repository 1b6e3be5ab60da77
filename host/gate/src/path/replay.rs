//! The path of a replay, and its backend, which runs nothing and judges what the ledger says that a call did.

use cofferdam_internal_grant::{Authority, Cause, Effects, Limit, Outgoing, Output, normalise_url};
use cofferdam_internal_policy::{Approved, Asks, Consent, NeededFacts, RunFacts};
use cofferdam_internal_stage::ChangeSet;
use cofferdam_internal_store::{LedgerError, Outcome};
use serde_json::Value;

use super::admit::{Origin, admit};
use super::call::{Call, GrantedTool};
use super::clear::clear;
use super::commit::commit;
use super::evidence::{Evidence, Reply, Source, ToolResult};
use super::execute::{RecordedCall, execute};
use super::record::{Recorded, record};
use super::trail::note_written;
use super::upstream::UpstreamCall;

/// How a call would end today, and what a person would be shown of it.
pub(crate) struct Replayed {
    pub(crate) outcome: Outcome,
    pub(crate) asks: Asks,
    pub(crate) arguments: Value,
    pub(crate) hosts: Vec<String>,
}

/// The whole path, which waits for `meanwhile` once the call is admitted, as it once waited for its tool.
pub(crate) async fn run_replay(
    call: &Call<'_>,
    arguments: Value,
    recorded: Option<RecordedCall>,
    meanwhile: impl Future<Output = ()>,
) -> Replayed {
    let admitted = admit(call, arguments, Origin::Replay(recorded.map(Box::new))).await;
    meanwhile.await;
    let (in_flight, mut arguments, mut hosts) = (call.gate.store.begin_call(), Value::Null, Vec::new());
    let ended = async {
        let executed = execute(call, admitted?).await?;
        arguments.clone_from(&executed.evidence().arguments);
        hosts.extend(executed.evidence().hosts.iter().cloned());
        commit(call, clear(call, executed)?)
    };
    let Recorded { outcome, evidence } = record(call, Some(in_flight), ended.await).await;
    Replayed { outcome, asks: evidence.asks, arguments, hosts }
}

/// Gives the run what follows from a person's `consent` to the call.
pub(crate) fn remember_consent(call: &Call<'_>, arguments: &Value, consent: Consent<'_>) -> Result<(), LedgerError> {
    let (store, approved) = (&call.gate.store, call.for_policy(arguments, Approved::ToRun));
    let vouchers = call.run.with_facts(store, NeededFacts::VOUCHERS, |facts| {
        call.guards.vouchers_of_approval(&approved, consent, facts)
    })?;
    store.add_vouchers(call.run.id(), &vouchers)
}

/// Judges what the call once did by the authority and the limits that it has today.
pub(super) fn replay(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    authority: &Authority,
    recorded: Option<Box<RecordedCall>>,
    evidence: &mut Evidence,
) -> ToolResult {
    evidence.source = Some(Source::Ledger);
    let RecordedCall { mut effects, output, cut, was_refused } = *recorded.unwrap_or_default();
    if effects.unobserved {
        // These are the paths that it could reach, and it may have needed none of them.
        effects.read.clear();
    }
    // Each child is judged for what it has staged, and its parent for the rest.
    effects.changes = effects.own_changes().chain(&effects.staged).cloned().collect();
    evidence.effects = authority.recheck(&effects);
    if call.is_parent() {
        let of_run = |facts: &RunFacts| (facts.private.clone(), facts.untrusted.clone());
        let (private, untrusted) = call.run.with_facts(&call.gate.store, NeededFacts::LABELS, of_run)?;
        evidence.effects.private = evidence.effects.private.take().or(private.filter(|_| effects.private.is_some()));
        evidence.effects.untrusted =
            evidence.effects.untrusted.take().or(untrusted.filter(|_| effects.untrusted.is_some()));
    }
    // A tool that coped with a refusal then would cope with it now.
    let coped = |target: &str| !was_refused && effects.refused.iter().any(|refusal| refusal.target == target);
    if let Some(refusal) = evidence.effects.refused.iter().rfind(|refusal| !coped(&refusal.target)) {
        return Err(tool.explainer(call).refusal(refusal));
    }
    ask_about_requests(call, authority, &effects, evidence);
    UpstreamCall::of(call, tool).iter().for_each(|upstream| upstream.label(evidence));
    let size = output.as_ref().filter(|output| !matches!(output, Output::Image { .. })).map_or(0, Output::size);
    let limit = tool.granted.grant.limits.output;
    if size as u64 > limit {
        return Err(tool.explainer(call).failure(Limit::Output(limit).into(), &effects));
    }
    if call.guards.lists_writes() && !call.request.dry_run {
        note_written(call, effects.changes.iter().map(|change| change.path.as_str()))?;
    }
    Ok((Reply { output, cut, ..Reply::default() }, ChangeSet::default()))
}

/// Adds what would hold each request that was sent or held. The ledger has no headers and no body, so arguments with
/// those names stand for them.
fn ask_about_requests(call: &Call<'_>, authority: &Authority, past: &Effects, evidence: &mut Evidence) {
    let sent = past.requests.iter().map(|request| (request.method.as_str(), request.url.as_str(), request.status));
    let held = past.refused.iter().filter(|refusal| refusal.cause == Cause::Held);
    let held = held.filter_map(|refusal| refusal.target.split_once(' ')).map(|(method, url)| (method, url, None));
    let has_body = ["headers", "body"].iter().any(|name| match &evidence.arguments[name] {
        Value::Object(fields) => !fields.is_empty(),
        value => !value.is_null() && *value != "",
    });
    let (file_read, mut redirected_from) = (past.read.first().map(String::as_str), None);
    for (method, url, status) in sent.chain(held) {
        let Ok(url) = normalise_url(url) else { continue };
        let to = authority.destination(url);
        let request =
            Outgoing { method, to: &to, headers: &[], has_body, file_read, redirected_from: redirected_from.as_ref() };
        let Evidence { asks, exposure, arguments, .. } = evidence;
        let was_free = asks.open().is_empty();
        asks.add(call.run.with_known_facts(|facts| exposure.check_request(&request, arguments, &facts.vouchers)));
        // A person is shown the hosts in the arguments, and that of the request at which the call stops.
        if was_free && !asks.open().is_empty() {
            evidence.hosts.insert(to.host().into());
        }
        if to.is_private && file_read.is_none() {
            evidence.private_sources.insert(to.host().into());
        }
        redirected_from = matches!(status, Some(300..400)).then_some(to.url);
    }
}
