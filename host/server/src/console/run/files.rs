//! The files that a run has changed, with their diffs.

use std::sync::Arc;

use axum::extract::{Path, State};
use cofferdam_internal_gate::{ChangedFile, ChangedFiles, Selection, Standing, TakenBack, Undone};
use cofferdam_internal_policy::Status;
use cofferdam_internal_report::counted;
use cofferdam_internal_store::IndexedRun;
use maud::{Markup, html};

use super::super::address::{address, of_run};
use super::super::login::Visit;
use super::super::long_text;
use super::super::page::{Page, page};
use super::super::parts::{self, badge, run_link, sentence, text, verb};
use crate::server::{Server, Stopped};

const PAGE: usize = 200;
/// All commits of a run are read for its files. With more than this, that waits to be asked for.
const MAX_COMMITS: usize = 2000;
/// With no more files than this, their diffs are open.
const MAX_OPEN: usize = 5;
const MAX_LINES: usize = 100;
/// Of a diff that is open, and of one that is not.
const MAX_BYTES: [usize; 2] = [8 << 10, 2 << 10];

fn item(run: &str, file: &ChangedFile, is_undone: bool, is_open: bool) -> Markup {
    let ChangedFile { path, kind, is_directory, moved_from, diff, now } = file;
    let whole = address(&format!("{}/diff", of_run(run)), [("path", path)]);
    let start = diff.as_deref().map(|diff| {
        let lines = diff.split_inclusive('\n').take(MAX_LINES).map(str::len).sum::<usize>();
        &diff[..diff.floor_char_boundary(lines.min(MAX_BYTES[usize::from(!is_open)]))]
    });
    html! {
        div.file {
            input type="checkbox" name="path" value=(path) aria-label={ "Select " (text(path)) } disabled[matches!(now, Standing::AsBefore)];
            details open[is_open] {
                summary {
                    @if let Some(source) = moved_from { span.dim { "move" } " " code { (text(source)) } " → " } @else { span.dim { (verb(*kind)) } " " }
                    code { (text(path)) @if *is_directory { "/" } } " "
                    @match now {
                        Standing::AsWritten => (badge(if is_undone { "partly undone" } else { "committed" })),
                        _ if is_undone => (badge("undone")),
                        Standing::AsBefore => { (badge("committed")) " " span.dim { "Something else has since put it back as it was." } }
                        Standing::Blocked(why) => { (badge("committed")) " " span.doubtful { "It " (text(&why.to_string())) "." } }
                    }
                }
                @match start {
                    Some("") => p.dim { "Its contents are as they were." },
                    Some(start) => (parts::diff(start)),
                    None => {}
                }
                p.pages {
                    @if start.is_none() || start != diff.as_deref() { a href=(whole) { "The whole diff" } }
                    a href=(address("/console/runs", [("path", path)])) { "Runs that changed this path" }
                }
            }
        }
    }
}

pub(super) fn list(
    server: &Server,
    visit: &Visit,
    run: &str,
    indexed: Option<&IndexedRun>,
    taken_back: &TakenBack,
) -> Result<Markup, Stopped> {
    let commits = server.state.journal.count_kept(run);
    if commits > MAX_COMMITS && visit.query.get("files").is_none() {
        return Ok(html! {
            h2 { "Changed files" }
            p { "It has made " (commits) " commits, which take a moment to read. " a href={ (visit.query.with("files", 0).at(&visit.path)) "#files" } { "Show its changed files" } }
        });
    }
    let first = visit.query.number::<usize>("files")?.unwrap_or(0).min(usize::MAX - PAGE);
    let ChangedFiles { files, total, missing } = match server.last_gate().changed_files(run, first..first + PAGE) {
        Ok(Some(changed)) => changed,
        Ok(None) if !indexed.is_some_and(|run| run.has_changes) => return Ok(html! {}),
        found => {
            let gone = "this server has no undo data for the run: it has expired or was erased, or lies with a replica that has another directory";
            let why = found.err().and_then(|stopped| stopped.message).unwrap_or(gone.into());
            return Ok(
                html! { h2 { "Changed files" } p.dim { (text(&sentence(&why))) @if !indexed.is_some_and(|run| run.is_erased) { " The calls below name the paths." } } },
            );
        }
    };
    let (undo, page) = (format!("{}/undo", of_run(run)), |first: usize| {
        format!("{}#files", visit.query.with("files", first).at(&visit.path))
    });
    let may_have_rest = match total > files.len() {
        true => server.last_gate().how_undone(run)? != Undone::Wholly,
        false => files.iter().any(|file| !matches!(file.now, Standing::AsBefore)),
    };
    Ok(html! {
        section #files aria-label="Changed files" {
            div.heading {
                h2 { "Changed files" }
                @if may_have_rest && missing.is_none() { a.button href=(undo) { "Undo this run…" } }
            }
            @if let Some(gone) = missing {
                p.doubtful { "The run's earlier changes " (gone) ", and are not shown. To take back later ones, open a call below and undo from there." }
            }
            @if total == 0 { p.dim { "It has removed again all that it made." } }
            form method="get" action=(undo) {
                @for file in &files { (item(run, file, taken_back.has(&file.path), total <= MAX_OPEN)) }
                p.pages {
                    @if may_have_rest && missing.is_none() && total > 1 { button name="selected" value="true" { "Undo the selected…" } }
                    @if total > PAGE {
                        span.dim { (first + 1) " to " (first + files.len()) " of " (counted(total, "path")) }
                        @if first > 0 { a href=(page(first.saturating_sub(PAGE))) { "Previous files" } }
                        @if first + PAGE < total { a href=(page(first + PAGE)) { "Next files" } }
                    }
                }
            }
        }
    })
}

pub(in crate::console) async fn diff(State(server): State<Arc<Server>>, Path(run): Path<String>, visit: Visit) -> Page {
    let content = move |server: &Server, visit: &Visit| {
        let paths = visit.query.all("path").map(Into::into).collect();
        let outcome = server.last_gate().diff(&Selection { run: run.clone(), paths, from: None });
        if outcome.status != Status::Ok {
            return Err(outcome.into());
        }
        Ok(html! {
            h1 { "Diff of run " (run_link(&run)) }
            @if let Some(message) = &outcome.message { p.doubtful { (text(&sentence(message))) } }
            (long_text::show(visit, "diff", outcome.diff.as_deref().unwrap_or_default())?)
        })
    };
    page(&server, visit, "Runs", content).await
}
