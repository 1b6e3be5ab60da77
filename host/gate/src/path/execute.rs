//! The second stage: a backend gives the call its result. No real file changes here.

use cofferdam_internal_grant::{Authority, Cause, Cut, Effects, Output};
use cofferdam_internal_sandbox::{self as sandbox, Failure, Finished, Plugin};
use cofferdam_internal_stage::ChangeSet;
use cofferdam_internal_store::StoredResult;
use futures::FutureExt;

use super::admit::Admitted;
use super::approval;
use super::call::{Call, GrantedTool};
use super::evidence::{Evidence, Halted, Reply, Source, ToolResult};
use super::hooks::RunningCall;
use super::progress;
use super::replay::replay;
use super::upstream::UpstreamCall;
use crate::catalog::Code;

/// What gives an admitted call its result.
pub(super) enum Backend {
    /// The tool itself: a plugin in a fresh sandbox, or an upstream.
    Tool,
    /// The result and the changes that waited for a person.
    Approved(Box<StoredResult>, ChangeSet),
    /// The ledger. It holds nothing for a call that did not run.
    Replay(Option<Box<RecordedCall>>),
}

/// What a call did when it ran.
#[derive(Clone, Default)]
pub struct RecordedCall {
    /// As the sandbox saw it.
    pub effects: Effects,
    /// Its result, if the ledger has it.
    pub output: Option<Output>,
    /// Present if that is not whole.
    pub cut: Option<Cut>,
    /// Whether it failed after the sandbox refused it an access.
    pub was_refused: bool,
}

/// A call whose result nobody has seen yet.
pub(super) struct Executed<'g> {
    tool: GrantedTool<'g>,
    result: ToolResult,
    evidence: Box<Evidence>,
}

impl<'g> Executed<'g> {
    pub(super) fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    pub(super) fn into_parts(self) -> (GrantedTool<'g>, ToolResult, Box<Evidence>) {
        (self.tool, self.result, self.evidence)
    }
}

/// The tool's own failure is a result too, since it may have to wait for a person. Only the host's halts the call.
pub(super) async fn execute<'g>(call: &Call<'_>, admitted: Admitted<'g>) -> Result<Executed<'g>, Halted> {
    let (tool, authority, backend, mut evidence) = admitted.into_parts();
    let result = match backend {
        Backend::Tool => match &tool.plugin.code {
            Code::Plugin(plugin) => run_plugin(call, &tool, plugin, authority, &mut evidence).await,
            // Boxed, since the future of every call would otherwise be as large as that of a connection.
            Code::Upstream(upstream) => {
                UpstreamCall::new(call, &tool, upstream).run(authority, &mut evidence).boxed().await
            }
        },
        Backend::Approved(stored, changes) => restore(*stored, changes, &mut evidence),
        Backend::Replay(recorded) => replay(call, &tool, &authority, recorded, &mut evidence),
    };
    match result {
        Err(stop) if stop.is_caused_by_host() => Err(evidence.halt(stop)),
        // Whatever the tool has made of the refusal, its result and its changes are dropped.
        _ if evidence.source == Some(Source::HeldRequest) => {
            evidence.effects.changes.clear();
            let pending = approval::hold(call, &tool, None, ChangeSet::default(), &mut evidence);
            Err(evidence.halt(pending))
        }
        result => Ok(Executed { tool, result, evidence }),
    }
}

async fn run_plugin(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    plugin: &Plugin,
    authority: Authority,
    evidence: &mut Evidence,
) -> ToolResult {
    let (store, caller, name, redactor) = (&call.gate.store, &call.run.identity, &call.request.tool, &call.redactor);
    let running = authority.can_send().then(|| RunningCall::new(call, evidence, false));
    let job = sandbox::Call {
        plugin,
        tool: tool.index,
        arguments: &evidence.arguments,
        hooks: running.as_ref().map(RunningCall::hooks),
        on_stderr: progress::hook(call, evidence),
        authority,
        journal: &store.journal,
        clients: &tool.granted.clients,
    };
    let mut killed = None;
    let Finished { mut output, mut cut, failure, mut effects, changes, opened } =
        call.gate.catalog.runtime.sandbox.call(job, call.stopped(&mut killed)).await;
    redactor.mask_effects(&mut effects);
    output.iter_mut().for_each(|output| redactor.scrub_output(output));
    cut.iter_mut().for_each(|cut| redactor.mask_cut(cut));
    (evidence.source, evidence.effects, evidence.opened) = (Some(Source::Tool), effects, opened);
    running.iter().for_each(|running| running.hand_over(evidence));

    let Some(mut failure) = failure else { return Ok((Reply { output, cut, ..Reply::default() }, changes)) };
    if let Failure::Tool(text) | Failure::Crash(text) = &mut failure {
        redactor.mask_text(text);
    }
    output.iter_mut().for_each(|output| redactor.mask_failed_output(output));
    evidence.failed_output = output;
    // The switch may have stopped a request, and the tool failed by itself, before the next look at the switch was due.
    if killed.is_none() && evidence.effects.refused.iter().any(|refusal| matches!(refusal.cause, Cause::Stopped(_))) {
        killed = store.check_switch(caller, name).err();
    }
    Err(killed.unwrap_or_else(|| tool.explainer(call).failure(failure, &evidence.effects)))
}

fn restore(stored: StoredResult, changes: ChangeSet, evidence: &mut Evidence) -> ToolResult {
    let StoredResult { output, cut, effects, failure, .. } = stored;
    (evidence.source, evidence.effects) = (Some(Source::Approval), effects);
    let Some(failure) = failure else { return Ok((Reply { output, cut, ..Reply::default() }, changes)) };
    evidence.failed_output = output;
    Err(failure)
}
