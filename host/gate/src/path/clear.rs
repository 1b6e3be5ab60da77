//! The third stage: everything that is decided about a result, before its caller sees it or a real file changes.

use cofferdam_internal_grant::{Access, FileVersion, Output, Scrubber};
use cofferdam_internal_policy::{MarkedText, Reason, Status, Stop, check_unseen_edits, note_on_hard_links};
use cofferdam_internal_stage::{ChangeSet, Overwrite};
use cofferdam_internal_store::{StoredResult, blocking};

use super::approval;
use super::call::{Call, GrantedTool};
use super::child::check_is_whole;
use super::evidence::{Evidence, Halted, Reply, Source, ToolResult};
use super::execute::Executed;

/// A call whose result may be shown, and whose changes may be committed.
pub(super) struct Cleared {
    reply: Reply,
    changes: ChangeSet,
    evidence: Box<Evidence>,
}

impl Cleared {
    pub(super) fn into_parts(self) -> (Reply, ChangeSet, Box<Evidence>) {
        (self.reply, self.changes, self.evidence)
    }
}

pub(super) fn clear(call: &Call<'_>, executed: Executed<'_>) -> Result<Cleared, Halted> {
    let (tool, result, mut evidence) = executed.into_parts();
    match check(call, &tool, result, &mut evidence) {
        Ok((reply, changes)) => Ok(Cleared { reply, changes, evidence }),
        Err(stop) => Err(evidence.halt(stop)),
    }
}

fn check(call: &Call<'_>, tool: &GrantedTool<'_>, result: ToolResult, evidence: &mut Evidence) -> ToolResult {
    let has_just_run = evidence.source == Some(Source::Tool);
    // A stored result has passed its schema once, and may have been redacted since.
    let result = result.and_then(|(reply, changes)| {
        if has_just_run && let Some(schema) = &tool.schemas().output {
            schema.check_output(&call.request.tool, reply.output.as_ref())?;
        }
        Ok((reply, changes))
    });
    let (mut reply, changes) = result.map_err(|failure| hold_failure(call, tool, failure, evidence))?;
    if call.child.is_some() {
        check_is_whole(reply.cut.as_ref(), &evidence.arguments)?;
    }
    if let Some(output) = &mut reply.output {
        evidence.asks.add(call.guards.screen_output(output)?);
    }
    if !changes.is_empty() {
        reply.written = blocking(|| check_nothing_is_lost(call, tool, &changes, evidence))?;
        if has_just_run {
            tell_of_hard_links(call, &changes, &mut reply);
        }
    }
    if evidence.effects.own_changes().next().is_some() {
        ask_about_changes(call, tool, evidence);
    }
    call.check_not_stopped()?;
    // The causes of a child that has run become its parent's.
    if evidence.asks.must_wait() && call.child.is_none() {
        let diff = call.gate.config().policy.secrets.text(&blocking(|| changes.diff())).into_owned();
        let (effects, has_changes) = (evidence.effects.clone(), !changes.is_empty());
        let stored = StoredResult { output: reply.output, cut: reply.cut, effects, diff, has_changes, failure: None };
        return Err(approval::hold(call, tool, Some(stored), changes, evidence));
    }
    Ok((reply, changes))
}

/// Makes the failure of a call that needs approval wait as its result would.
fn hold_failure(call: &Call<'_>, tool: &GrantedTool<'_>, mut failure: Stop, evidence: &mut Evidence) -> Stop {
    if !evidence.asks.must_wait_to_fail(&failure) || call.child.is_some() {
        return failure;
    }
    call.redactor.mask_text(&mut failure.message);
    evidence.effects.changes.clear();
    let stored = StoredResult {
        output: evidence.failed_output.take(),
        cut: None,
        effects: evidence.effects.clone(),
        diff: String::new(),
        has_changes: false,
        failure: Some(failure),
    };
    approval::hold(call, tool, Some(stored), ChangeSet::default(), evidence)
}

/// Refuses changes that would lose text or someone's edit. Returns the versions that the run knows once they are made.
fn check_nothing_is_lost(
    call: &Call<'_>,
    tool: &GrantedTool<'_>,
    changes: &ChangeSet,
    evidence: &Evidence,
) -> Result<Vec<FileVersion>, Stop> {
    let (store, run) = (&call.gate.store, call.run.id());
    for file in changes.overwrites() {
        check_no_mark_replaces_text(&file, &call.gate.config().policy.secrets)?;
    }
    let replaced = if changes.replaces_files() { Vec::from_iter(changes.file_ids()) } else { Vec::new() };
    let mut known = store.seen_versions(run, &replaced)?;
    let mut compared = changes.compare(&evidence.opened, &known);
    if !compared.overwritten.is_empty() {
        // What an undo of this run has put back holds no edit that could be lost.
        for FileVersion { file, stamp } in store.restored_versions(run)? {
            known.entry(file).and_modify(|stamps| stamps.push(stamp));
        }
        compared = changes.compare(&evidence.opened, &known);
    }
    // A stored diff has passed this before it waited, and its commit checks that nothing has changed since.
    if evidence.source == Some(Source::Tool) {
        // No caller sees a plugin's state, so none could read it again.
        compared.overwritten.retain(|name| !tool.granted.grant.files.is_state(name));
        check_unseen_edits(&compared.overwritten)?;
    }
    Ok(compared.written)
}

fn check_no_mark_replaces_text(file: &Overwrite<'_>, secrets: &Scrubber) -> Result<(), Stop> {
    let unreadable =
        |error| Stop::new(Status::Error, Reason::Storage, format!("{} cannot be read: {error}", file.name));
    if file.any_new_piece(|piece| MarkedText::may_be_in(piece, secrets)).map_err(unreadable)?
        && let Some(marked) =
            MarkedText::find(&file.name, file.new_contents().map_err(unreadable)?, file.old_size(), secrets)?
        && let Some(old) = file.old_contents().map_err(unreadable)?
    {
        marked.check_against(old)?;
    }
    Ok(())
}

/// Adds the causes for approval that lie in what the call changes.
fn ask_about_changes(call: &Call<'_>, tool: &GrantedTool<'_>, evidence: &mut Evidence) {
    let Evidence { asks, effects, named, exposure, if_it_writes, .. } = evidence;
    asks.add(if_it_writes.drain(..));
    if !call.request.dry_run {
        let obeyed = tool.granted.obeyed.get_or_init(|| call.gate.config().obeyed(&tool.granted.grant.files));
        // Effects give the path behind a link. The name of the link is among those that the arguments hold.
        let links = named.iter().filter(|(_, access)| *access == Access::Write).map(|(name, _)| name.as_str());
        let changed = effects.own_changes().map(|change| change.path.as_str());
        asks.add(obeyed.check(
            &format!("{}.{}", call.gate.config().table_of(&tool.plugin.name), tool.plugin.name),
            changed.chain(links),
        ));
    }
    asks.add(exposure.check_changes(effects));
}

/// Only the text of a bundled tool is the host's to add to.
fn tell_of_hard_links(call: &Call<'_>, changes: &ChangeSet, reply: &mut Reply) {
    let Some(mut note) = note_on_hard_links(&changes.hard_linked()) else { return };
    call.redactor.mask_text(&mut note);
    match &mut reply.output {
        Some(Output::Text(text)) if call.gate.catalog.is_bundled(&call.request.tool) => *text += &format!("\n[{note}]"),
        _ => reply.message = Some(note),
    }
}
