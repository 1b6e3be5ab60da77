//! The second stage: a backend gives the call its result. No real file changes here.

use cofferdam_internal_grant::{Cut, Effects, Output};
use cofferdam_internal_stage::ChangeSet;
use cofferdam_internal_store::StoredResult;
use futures::FutureExt;

use super::admit::Admitted;
use super::approval;
use super::call::{Call, GrantedTool};
use super::evidence::{Evidence, Halted, Reply, Source, ToolResult};
use super::plugin::run_plugin;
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
    if let Err(stop) = call.child.iter().try_for_each(|child| child.note_staged_files(call, &tool)) {
        return Err(evidence.halt(stop));
    }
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
    if let (Some(child), Ok(_)) = (&call.child, &result) {
        child.note_changes(call, &tool, &mut evidence);
    }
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

fn restore(stored: StoredResult, changes: ChangeSet, evidence: &mut Evidence) -> ToolResult {
    let StoredResult { output, cut, effects, failure, .. } = stored;
    (evidence.source, evidence.effects) = (Some(Source::Approval), effects);
    let Some(failure) = failure else { return Ok((Reply { output, cut, ..Reply::default() }, changes)) };
    evidence.failed_output = output;
    Err(failure)
}
