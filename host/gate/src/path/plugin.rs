//! A plugin as the backend of a call: running it in a fresh sandbox, with its children, and wording its failure.

use cofferdam_internal_grant::{Authority, Cause};
use cofferdam_internal_sandbox::{self as sandbox, Failure, Finished, Kin, Plugin};
use futures::FutureExt;
use tokio::sync::mpsc;

use super::call::{Call, GrantedTool};
use super::child::unpaged;
use super::evidence::{Evidence, Reply, Source, ToolResult};
use super::hooks::RunningCall;
use super::parent::Parent;
use super::progress;
use crate::explain::take_last_prints;

pub(super) async fn run_plugin(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    plugin: &Plugin,
    authority: Authority,
    evidence: &mut Evidence,
) -> ToolResult {
    let (store, caller, name, redactor) = (&call.gate.store, &call.run.identity, &call.request.tool, &call.redactor);
    let running = authority.can_send().then(|| RunningCall::new(call, evidence, false));
    let (mut parent, is_interpreter) = (Parent::of(call, tool, evidence), call.gate.catalog.is_interpreter(name));
    let (kin, requests) = match (&parent, &call.child) {
        (Some(parent), _) => {
            let (sender, requests) = mpsc::channel(1);
            (Kin::Parent(sender, parent.tape.clone()), Some(requests))
        }
        (None, Some(child)) => (Kin::Child(child.stage.clone()), None),
        (None, None) => (Kin::Alone, None),
    };
    let arguments = unpaged(call, tool, &evidence.arguments);
    let job = sandbox::Call {
        plugin,
        tool: tool.index,
        arguments: &arguments,
        hooks: running.as_ref().map(RunningCall::hooks),
        // A parent's prints may hold what a child has read, whose labels the hook is not told.
        on_stderr: progress::hook(call, evidence).filter(|_| parent.is_none()),
        authority,
        journal: &store.journal,
        clients: &tool.granted.clients,
        kin,
        is_interpreter,
    };
    let mut killed = None;
    let run = call.gate.catalog.runtime.sandbox.call(job, call.stopped(&mut killed));
    let Finished { mut output, mut cut, failure, mut effects, changes, opened } = match parent.as_mut().zip(requests) {
        Some((parent, requests)) => {
            let children = parent.cancel.clone();
            futures::future::join(run.inspect(move |_| children.cancel()), parent.serve(requests).boxed()).await.0
        }
        None => run.await,
    };
    // Python looks for the source of names such as `<script>` when it words an exception.
    effects
        .refused
        .retain(|refusal| !(is_interpreter && refusal.target.starts_with('<') && refusal.target.ends_with('>')));
    redactor.mask_effects(&mut effects);
    output.iter_mut().for_each(|output| redactor.scrub_output(output));
    cut.iter_mut().for_each(|cut| redactor.mask_cut(cut));
    (evidence.source, evidence.effects, evidence.opened) = (Some(Source::Tool), effects, opened);
    running.iter().for_each(|running| running.hand_over(evidence));
    let ended_by_host = parent.and_then(|parent| parent.hand_over(failure.is_none(), evidence));

    let mut stop = match (ended_by_host, failure) {
        (None, None) => return Ok((Reply { output, cut, ..Reply::default() }, changes)),
        (Some(stop), _) => killed.unwrap_or(stop),
        (None, Some(mut failure)) => {
            if let Failure::Tool(text) | Failure::Crash(text) = &mut failure {
                redactor.mask_text(text);
            }
            output.iter_mut().for_each(|output| redactor.mask_failed_output(output));
            evidence.failed_output = output;
            // The switch may have stopped a request, and the tool failed by itself, before the next look at the switch was due.
            if killed.is_none()
                && evidence.effects.refused.iter().any(|refusal| matches!(refusal.cause, Cause::Stopped(_)))
            {
                killed = store.check_switch(caller, name).err();
            }
            let explainer = tool.explainer(call);
            killed.unwrap_or_else(|| match is_interpreter {
                true => explainer.failure_of_script(failure, &evidence.effects),
                false => explainer.failure(failure, &evidence.effects),
            })
        }
    };
    evidence.effects.changes.clear();
    if is_interpreter {
        let printed = take_last_prints(&mut evidence.effects);
        // Otherwise the message is shown at once, and the prints have to wait for a person.
        if !evidence.asks.must_wait() || evidence.asks.must_wait_to_fail(&stop) {
            stop.message += &printed;
        }
    }
    Err(stop)
}
