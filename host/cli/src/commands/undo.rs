//! `cofferdam undo` and `cofferdam diff`.

use cofferdam_internal_gate::{self as gate, Conflict, Selection};
use cofferdam_internal_grant::ChangeKind;
use cofferdam_internal_policy::Status;

use crate::args::{Changed, Common, Undo};
use crate::failure::{Result, usage};
use crate::terminal::{self, counted, flat};

fn selection(Changed { run, paths }: Changed) -> Result<Selection> {
    let here =
        std::env::current_dir().map_err(|error| usage(format!("the current directory cannot be used: {error}")))?;
    Ok(Selection { run, paths, from: Some(here) })
}

pub(super) fn diff(common: &Common, changed: Changed) -> Result {
    let outcome = common.gate(None)?.diff(&selection(changed)?);
    if !common.json && outcome.diff.as_deref() == Some("") {
        terminal::note("The run left those contents as it found them.");
        return Ok(outcome.status);
    }
    Ok(terminal::report(&outcome, common.json))
}

pub(super) fn run(common: &Common, Undo { changed, since, skip_conflicts, dry_run, actor }: Undo) -> Result {
    let undo = gate::Undo { selection: selection(changed)?, since, skip_conflicts, dry_run, preview: None };
    if !dry_run {
        cofferdam_internal_store::Store::make_room_for_repair(&common.workspace()?);
    }
    let report = common.gate(None)?.undo(&undo, &actor.admin());
    let outcome = &report.outcome;
    if common.json {
        terminal::json(&report.to_json());
        return Ok(outcome.status);
    }
    if outcome.status != Status::Ok {
        return Ok(terminal::report(outcome, false));
    }
    let skipped = report.skipped().iter().map(|Conflict { path, why }| format!("{path}, which {why}"));
    let kept = report.kept_directories.iter().map(|path| format!("{path}, which holds other files"));
    if dry_run {
        terminal::report(outcome, false);
        // On stderr, so that stdout is the diff and nothing else.
        skipped.chain(kept).for_each(|path| terminal::note(&format!("Would skip {}", flat(&path))));
        return Ok(Status::Ok);
    }
    for change in &outcome.effects.changes {
        let verb = if change.kind == ChangeKind::Delete { "Removed" } else { "Restored" };
        terminal::line(format!("{verb} {}", flat(&change.path)));
    }
    skipped.chain(kept).for_each(|path| terminal::line(format!("Skipped {}", flat(&path))));
    let (paths, own) = (counted(outcome.effects.changes.len(), "path"), outcome.run.as_deref().unwrap_or_default());
    terminal::note(&format!("Took back {paths}. To redo that: cofferdam undo {own}"));
    Ok(Status::Ok)
}
