//! Taking back a run or a part of it, after a preview. What is restored is what the preview showed, or nothing.

use std::sync::Arc;

use axum::extract::{Path, State};
use cofferdam_internal_gate::{Conflict, Filter, Selection, Undo, UndoReport, misused};
use cofferdam_internal_policy::Status;
use cofferdam_internal_report::counted;
use cofferdam_internal_store::serving::{Phase, Served};
use cofferdam_internal_store::{Admin, CallSearch};
use maud::{Markup, html};

use super::super::address::{Fields, address, of_event, of_run};
use super::super::login::{Form, Visit};
use super::super::long_text;
use super::super::notice::Notice;
use super::super::page::{Page, open_index, page};
use super::super::parts::{count_changes, list_changes, run_link, sentence, text};
use crate::server::{Server, Stopped};

const MAX_LISTED: usize = 200;

/// The preview names the conflicts, so whoever goes on has chosen to leave those paths.
fn asked(run: &str, fields: &Fields) -> Result<Undo, Stopped> {
    let selection = Selection { run: run.into(), paths: fields.all("path").map(Into::into).collect(), from: None };
    Ok(Undo { selection, since: fields.number("since")?, skip_conflicts: true, dry_run: false, preview: None })
}

fn conflicts(conflicts: &[Conflict]) -> Markup {
    html! {
        section.card aria-label="Conflicts" {
            strong.doubtful { (counted(conflicts.len(), "path")) " cannot be restored" }
            p.dim { "An undo never overwrites what came after the run. Undo the later run first, or edit the file yourself." }
            ul.paths {
                @for Conflict { path, why } in conflicts.iter().take(MAX_LISTED) {
                    li { code { (text(path)) } " " (text(why)) ". " a href=(address("/console/runs", [("path", path)])) { "Runs that changed it" } }
                }
                @if conflicts.len() > MAX_LISTED { li.dim { "and " (conflicts.len() - MAX_LISTED) " more" } }
            }
        }
    }
}

fn content(server: &Server, visit: &Visit, run: &str) -> Result<Markup, Stopped> {
    server.check_run_exists(run)?;
    if visit.query.get("selected").is_some() && visit.query.get("path").is_none() {
        return Err(misused("no path is selected; go back, and tick those to restore".into()));
    }
    let undo = Undo { dry_run: true, ..asked(run, &visit.query)? };
    let UndoReport { outcome, conflicts: blocked, kept_directories, preview } =
        server.last_gate().undo(&undo, &Admin::new(&visit.login.token.name));
    let sent = CallSearch { has_sent: true, run: Some(run.into()), ..CallSearch::default() };
    let has_sent = !open_index(server)?.0.calls(&sent, 1)?.is_empty();
    let goes_on = server.state.served(run)?.as_ref().and_then(Served::phase).is_some_and(|phase| phase != Phase::Ended);
    let (changes, chosen) = (&outcome.effects.changes, undo.selection.paths.len());
    Ok(html! {
        h1 { "Undo run " (run_link(run)) }
        p {
            "This is a preview of taking back "
            @if chosen > 0 { "the " (counted(chosen, "selected path")) } @else { strong { "all paths" } }
            @if let Some(since) = undo.since { ", from " a href=(of_event(run, since)) { "event " (since) } " on" }
            "."
            @if has_sent { " The run's requests cannot be taken back." }
        }
        @if goes_on { p.doubtful { "The run has not ended, and may write again. Cancel it first." } }
        @if !blocked.is_empty() { (conflicts(&blocked)) }
        @if let Some(preview) = preview {
            h2 { "The undo would " (count_changes(changes)) }
            (list_changes(changes, MAX_LISTED))
            @if !kept_directories.is_empty() { p.dim { "These directories stay, since they hold other files: " (text(&kept_directories.join(", "))) } }
            (long_text::show(visit, "diff", outcome.diff.as_deref().unwrap_or_default())?)
            form.row method="post" action=(visit.path) {
                (visit.login.proof())
                input type="hidden" name="preview" value=(preview);
                @for name in ["path", "since"] { @for value in visit.query.all(name) { input type="hidden" name=(name) value=(value); } }
                button.danger { "Restore " (counted(changes.len(), "path")) @if !blocked.is_empty() { ", and leave " (blocked.len()) } }
            }
        } @else if blocked.is_empty() {
            p.card.message role="status" { (text(&sentence(outcome.message.as_deref().unwrap_or_default()))) }
        }
    })
}

pub(in crate::console) async fn preview_undo(
    State(server): State<Arc<Server>>,
    Path(run): Path<String>,
    visit: Visit,
) -> Page {
    page(&server, visit, "Runs", move |server, visit| content(server, visit, &run)).await
}

/// Who has carried out this very preview, if that is the run's last undo.
fn who_has_undone(server: &Server, run: &str, preview: &str) -> Result<Option<String>, Stopped> {
    let undos = Filter { status: Some("ok".into()), ..Filter::of_run(run, &["undo"]) };
    let last = server.scan_ledger.event(server.scan_ledger.before_last(&undos, 0)?)?;
    Ok(last.filter(|undo| undo.field("preview") == preview).and_then(|undo| Some(undo.field("actor").as_str()?.into())))
}

pub(in crate::console) async fn undo(State(server): State<Arc<Server>>, Path(run): Path<String>, form: Form) -> Page {
    let Some(preview) = form.fields.get("preview") else {
        return Ok(form.refuse("Nothing was restored. Read this preview first."));
    };
    let undo = Undo { preview: Some(preview.into()), ..asked(&run, &form.fields)? };
    let UndoReport { outcome, conflicts, .. } = server.undo(&form.login.token, undo).await?;
    if outcome.status != Status::Ok
        && let Some(actor) = who_has_undone(&server, &run, preview)?
    {
        return Ok(form.go_to(&of_run(&run), Notice::remark(format!("Already undone by {actor}."))));
    }
    let why = outcome.message.as_deref().unwrap_or_default();
    Ok(match outcome.status {
        Status::Ok => {
            let left = if conflicts.is_empty() { String::new() } else { format!(", and left {}", conflicts.len()) };
            let (paths, own) = (counted(outcome.effects.changes.len(), "path"), outcome.run.unwrap_or_default());
            form.go_to(&of_run(&run), Notice::done(format!("Restored {paths}{left}. To redo that, undo run {own}.")))
        }
        Status::Invalid => form.go_to(&of_run(&run), Notice::refused(sentence(why))),
        Status::Conflict => form.refuse(
            "Nothing was restored, since the run or its files have changed after the preview. This is the new one.",
        ),
        _ => form.refuse(sentence(why)),
    })
}
