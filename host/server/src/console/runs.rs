//! The list of runs, and its search.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use cofferdam_internal_agent::Spent;
use cofferdam_internal_gate::{Undone, misused};
use cofferdam_internal_policy::SwitchScope;
use cofferdam_internal_store::serving::{Phase, Served};
use cofferdam_internal_store::{Ending, IndexedRun, RunSearch, RunSort, TRIAL_PREFIX, Waiting};
use maud::{Markup, html};

use super::address::{Fields, address, of_run};
use super::login::Visit;
use super::page::{Page, open_index, page};
use super::parts::{self, badge, cost, moment, run_link, sentence, text, verdict};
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

pub(super) fn kind(run: &IndexedRun) -> &'static str {
    match run.sort {
        _ if run.run.starts_with(TRIAL_PREFIX) => "trial",
        RunSort::Calls => "calls",
        RunSort::Undo => "undo",
        RunSort::Agent => "agent",
        RunSort::Flow => "flow",
        RunSort::Eval => "eval",
    }
}

pub(super) fn purpose(run: &IndexedRun) -> String {
    match &run.purpose {
        Some(first) if run.sort == RunSort::Calls && run.calls > 1 => {
            text(&format!("{first}, and {} more", run.calls - 1))
        }
        Some(purpose) => text(purpose),
        None if run.is_erased => "Its beginning was erased".into(),
        None => "No call yet".into(),
    }
}

/// Absent if no model was at work in it.
pub(super) fn cost_of(run: &IndexedRun) -> Option<String> {
    (run.spent.steps > 0.0).then(|| if run.is_erased { "unknown".into() } else { cost(&Spent::from(&run.spent)) })
}

/// How the run stands, and whether anything in it has failed, waits or has changed a file.
pub(super) fn standing(
    server: &Server,
    run: &IndexedRun,
    served: Option<&Served>,
    waiting: &[Waiting],
) -> Result<Markup, Stopped> {
    let waits = waiting.iter().filter(|waiting| waiting.run == run.run).count();
    let ending = run.ending.as_ref().map(|Ending { status, reason }| (status.as_str(), reason.as_deref()));
    let state = match (served.and_then(Served::phase), run.sort, ending) {
        (Some(Phase::Running), ..) => badge("running"),
        (Some(Phase::Cancelling), ..) => badge("cancelling"),
        (_, _, Some(("pending", _))) if waits > 0 => html! {},
        (Some(Phase::Waiting), ..) => badge("running"),
        (_, RunSort::Calls, Some(("pending", _))) => badge("no longer waits"),
        (Some(Phase::Ended), _, Some(("pending", _)) | None) => badge("stopped"),
        (_, _, Some(("pending", _))) => badge("not resumed"),
        (_, RunSort::Eval, Some(("ok", _))) => badge("finished"),
        // The last of many calls says little of them all.
        (_, RunSort::Calls, _) if run.calls > 1 && (run.failed > 0 || waits > 0) => html! {},
        (_, _, Some((status, reason))) => verdict(status, reason),
        (_, RunSort::Calls, None) => html! {},
        (_, _, None) => badge("no end recorded"),
    };
    let changes = match run.has_undo.then(|| server.last_gate().how_undone(&run.run)).transpose()? {
        Some(Undone::Wholly) => Some("undone"),
        Some(Undone::Partly) => Some("partly undone"),
        _ => run.has_changes.then_some("changed files"),
    };
    Ok(html! {
        span.badges {
            (state)
            @if run.sort == RunSort::Eval { span.badge.(if run.passed < run.trials { "doubtful" } else { "plain" }) { (run.passed) " of " (run.trials) " trials passed" } }
            @if waits > 0 { a.badge.doubtful href=(address("/console/approvals", [("run", &run.run)])) { (waits) " waiting" } }
            @if run.failed > 0 { a.badge.bad href=(address("/console/calls", [("run", &run.run)])) { (run.failed) " failed" } }
            @if let Some(changes) = changes { (badge(changes)) }
        }
    })
}

pub(super) fn table(server: &Server, runs: &[IndexedRun]) -> Result<Markup, Stopped> {
    if runs.is_empty() {
        return Ok(html! { p.dim { "There are none." } });
    }
    let waiting = server.state.waiting()?;
    let row = |run: &IndexedRun| {
        let served = server.state.served(&run.run)?;
        let token = served.as_ref().map(|served| served.token.as_str());
        let by = [
            ("token", token),
            ("by", run.agent.as_deref().filter(|agent| Some(*agent) != token)),
            ("as", run.role.as_deref()),
        ];
        Ok([
            html! {
                a href=(of_run(&run.run)) { (purpose(run)) }
                div.dim.plain { code { (text(&run.run)) } " · " (kind(run)) @for (word, name) in by { @if let Some(name) = name { " · " (word) " " (text(name)) } } }
            },
            standing(server, run, served.as_ref(), &waiting)?,
            html! { (run.calls) },
            html! { (cost_of(run).unwrap_or("–".into())) },
            moment(run.updated),
        ])
    };
    Ok(parts::table(
        ["Run", "State", "Calls", "Cost", "Updated"],
        runs.iter().map(row).collect::<Result<Vec<_>, Stopped>>()?,
    ))
}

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
