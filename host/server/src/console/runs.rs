//! The search for runs.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use cofferdam_internal_gate::misused;
use cofferdam_internal_policy::SwitchScope;
use cofferdam_internal_store::RunSearch;
use maud::{Markup, html};

use super::address::Fields;
use super::login::Visit;
use super::page::{Page, open_index, page};
use super::parts::{moment, run_link, sentence, text};
use super::run_rows::table;
use crate::server::{Server, Stopped};

const PAGE: usize = 50;
const STATUSES: [(&str, &str); 9] = [
    ("", "Any"),
    ("failed", "Anything failed"),
    ("waiting", "Waits for approval"),
    ("ok", "ok"),
    ("error", "error"),
    ("invalid", "invalid"),
    ("denied", "denied"),
    ("limit", "limit"),
    ("conflict", "conflict"),
];
const FILTERS: [&str; 7] = ["path", "tool", "status", "role", "agent", "since", "until"];

fn search(server: &Server, query: &Fields) -> Result<RunSearch, Stopped> {
    let [text, tool, role, agent, eval] =
        ["text", "tool", "role", "agent", "eval"].map(|name| query.get(name).map(String::from));
    let (status, among) = match query.get("status") {
        Some("waiting" | "pending") => {
            (None, Some(server.state.waiting()?.into_iter().map(|waiting| waiting.run).collect()))
        }
        Some(status) if STATUSES.iter().all(|(known, _)| *known != status) => {
            return Err(misused("pick a status from the list".into()));
        }
        status => (status.map(Into::into), None),
    };
    if text.as_ref().is_some_and(|text| !text.contains(char::is_alphanumeric)) {
        return Err(misused("the search is for words, so give it a letter or a digit".into()));
    }
    // A change names its path from the workspace, if it lies there.
    let base = server.last_gate().config().workspace.base.clone();
    let path = query.get("path").map(|path| {
        let whole = std::path::PathBuf::from_iter(base.join(path).components());
        match whole.strip_prefix(&base).unwrap_or(&whole).to_string_lossy() {
            name if name.is_empty() => ".".into(),
            name => name.into_owned(),
        }
    });
    let (since, until, before) = (query.moment("since")?, query.moment("until")?, query.number("before")?);
    Ok(RunSearch { text, path, tool, status, role, agent, since, until, among, eval, before })
}

fn form(server: &Server, query: &Fields) -> Result<Markup, Stopped> {
    let mut known = [("tool", BTreeSet::new()), ("role", BTreeSet::new()), ("agent", BTreeSet::new())];
    for scope in server.last_gate().switch_scopes()? {
        match scope {
            SwitchScope::Tool(name) => _ = known[0].1.insert(name),
            SwitchScope::Role(name) => _ = known[1].1.insert(name),
            SwitchScope::Agent(name) => _ = known[2].1.insert(name),
            SwitchScope::All | SwitchScope::Plugin(_) => {}
        }
    }
    let field = |label: &str, name: &str, hint: &str| {
        let list = known.iter().any(|(kind, _)| *kind == name).then(|| format!("{name}s"));
        html! { label { (label) input name=(name) value=[query.get(name)] placeholder=(hint) list=[list] autocapitalize="none"; } }
    };
    Ok(html! {
        form.card.search method="get" action="/console/runs" role="search" {
            @if let Some(eval) = query.get("eval") { input type="hidden" name="eval" value=(eval); }
            div.row {
                (field("Text", "text", "Words of a task, an argument or a message, or a run's id"))
                button.primary { "Search" }
            }
            details open[FILTERS.iter().any(|name| query.get(name).is_some())] {
                summary { "Filters" }
                div.fields {
                    (field("Changed path", "path", "notes/a.txt, or a directory"))
                    (field("Tool", "tool", "files_write, or files_*"))
                    label { "Status" select name="status" { @for (value, label) in STATUSES { option value=(value) selected[query.get("status") == Some(value)] { (label) } } } }
                    (field("Role", "role", ""))
                    (field("Agent or token", "agent", ""))
                    (field("Since", "since", "2h, or 2026-12-31 09:00"))
                    (field("Until", "until", "A time in UTC, or an age"))
                }
            }
            @for (kind, names) in &known { datalist id={ (kind) "s" } { @for name in names { option value=(name) {} } } }
        }
    })
}

fn results(server: &Server, visit: &Visit, search: &RunSearch) -> Result<Markup, Stopped> {
    let (index, warning) = open_index(server)?;
    let found = index.runs(search, PAGE)?;
    let has_stopped_early = found.next.is_some() && found.runs.len() < PAGE;
    let reached =
        found.next.filter(|_| has_stopped_early).map(|next| server.scan_ledger.event(next)).transpose()?.flatten();
    Ok(html! {
        (warning)
        @if !has_stopped_early || !found.runs.is_empty() { (table(server, &found.runs)?) }
        @if search.text.is_some() { p.dim { "Words are looked for in tasks, and in the starts of arguments and messages. Outputs are not searched." } }
        p.pages {
            @if has_stopped_early {
                span.doubtful { "Earlier runs have not been searched" @if let Some(event) = reached { ": this page goes back to " (moment(event.time)) } "." }
            }
            @if search.before.is_some() { a href=(visit.query.with("before", "").at(&visit.path)) { "Latest runs" } }
            @if let Some(next) = found.next { a href=(visit.query.with("before", next).at(&visit.path)) { "Earlier runs" } }
        }
    })
}

fn content(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    Ok(html! {
        h1 { @if let Some(eval) = visit.query.get("eval") { "Trials of " (run_link(eval)) } @else { "Runs" } }
        (form(server, &visit.query)?)
        @match search(server, &visit.query) {
            Ok(search) => (results(server, visit, &search)?),
            Err(why) => p.card.told.bad role="alert" { (text(&sentence(&why.message.unwrap_or_default()))) },
        }
    })
}

pub(super) async fn list(State(server): State<Arc<Server>>, visit: Visit) -> Page {
    page(&server, visit, "Runs", content).await
}
