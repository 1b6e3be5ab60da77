//! The page of one run: what it was for, what it did, and how to stop it and take it back.

mod call_row;
mod event_row;
mod fate;
mod files;
mod timeline;
mod undo;
mod waterfall;

use std::sync::Arc;

use axum::extract::{Path, State};
use cofferdam_internal_gate::TakenBack;
use cofferdam_internal_store::serving::{Phase, Served};
use cofferdam_internal_store::{CallSearch, Index, IndexedRun, LabelOrigin, RunSearch, RunSort};
use maud::{Markup, html};

pub(super) use self::files::diff;
pub(super) use self::undo::{preview_undo, undo};
use super::address::{address, of_event, of_run};
use super::login::{Form, Visit};
use super::notice::Notice;
use super::page::{Page, open_index, page};
use super::parts::{facts, moment, name, run_link, text};
use super::{calls, run_rows, switch};
use crate::server::{Server, Stopped};

const REQUESTS: usize = 20;
const TRIALS: usize = 50;

fn summary(server: &Server, run: &IndexedRun, served: Option<&Served>) -> Result<Markup, Stopped> {
    Ok(facts([
        ("State", Some(run_rows::standing(server, run, served, &server.state.waiting()?)?)),
        ("Kind", name(Some(run_rows::kind(run)))),
        ("Trial of", run.eval.as_deref().map(run_link)),
        ("Undo of", run.undoes.as_deref().map(run_link)),
        ("Token", name(served.map(|served| served.token.as_str()))),
        (if run.sort == RunSort::Undo { "By" } else { "Agent" }, name(Some(&run.agents.join(", ")))),
        ("Role", name(Some(&run.roles.join(", ")))),
        ("Calls", Some(html! { (run.calls) })),
        ("Cost", name(run_rows::cost_of(run).as_deref())),
        ("Began", Some(moment(run.began))),
        ("Last event", Some(moment(run.updated))),
    ]))
}

/// A server can cancel what a token has started. Any other run can only be stopped by the name of its caller.
fn ways_to_stop(visit: &Visit, id: &str, run: Option<&IndexedRun>, served: Option<&Served>) -> Markup {
    let (agents, roles) =
        run.filter(|run| run.sort != RunSort::Undo).map(|run| (&run.agents[..], &run.roles[..])).unwrap_or_default();
    let callers = served.map_or(agents, |served| std::slice::from_ref(&served.token));
    let scopes =
        callers.iter().map(|name| format!("agent:{name}")).chain(roles.iter().map(|role| format!("role:{role}")));
    html! {
        div.actions {
            @if served.and_then(Served::phase).is_some_and(|phase| matches!(phase, Phase::Running | Phase::Waiting)) {
                form method="post" action={ (of_run(id)) "/cancel" } {
                    (visit.login.proof())
                    input type="hidden" name="back" value=(of_run(id));
                    button.danger { "Cancel this run" }
                }
            }
            @for scope in scopes { a href=(switch::form_for(&scope)) { "Stop " (text(&scope)) } }
        }
    }
}

/// No server drives a run that was started by a command, so it stays where it is after a decision.
fn way_on(run: &IndexedRun, served: Option<&Served>) -> Markup {
    let is_paused = served.is_none() && run.ending.as_ref().is_some_and(|ending| ending.status == "pending");
    let command = match run.sort {
        RunSort::Agent if is_paused => "run --resume",
        RunSort::Flow if is_paused => "flow resume",
        _ => return html! {},
    };
    html! { p.dim { "No server drives this run. Unless its process still waits, it goes on after a decision with " code { "cofferdam " (command) " " (text(&run.run)) } "." } }
}

fn labels(server: &Server, run: &str) -> Result<Markup, Stopped> {
    let labels = server.scan_ledger.label_origins(run)?;
    Ok(html! {
        @if !labels.is_empty() {
            h2 { "Labels" }
            ul.paths.labels {
                @for LabelOrigin { label, seq, origin } in labels {
                    li { span.badge.doubtful { (label) } " since " @if seq > 0 { a href=(of_event(run, seq)) { (text(&origin)) } } @else { (text(&origin)) } }
                }
            }
        }
    })
}

fn requests(server: &Server, index: &Index, run: &str) -> Result<Markup, Stopped> {
    let found = calls::find(
        server,
        index,
        &CallSearch { has_sent: true, run: Some(run.into()), ..CallSearch::default() },
        REQUESTS,
    )?;
    Ok(html! {
        @if !found.is_empty() {
            section aria-label="Requests" {
                h2 { "Requests" }
                (found.requests())
                @if let Some(next) = found.next {
                    p.pages { a href=(address("/console/calls", [("run", run), ("sent", "true"), ("before", &next.to_string())])) { "Earlier requests" } }
                }
            }
        }
    })
}

fn trials(server: &Server, index: &Index, eval: &str) -> Result<Markup, Stopped> {
    let found = index.runs(&RunSearch { eval: Some(eval.into()), ..RunSearch::default() }, TRIALS)?;
    Ok(html! {
        section aria-label="Trials" {
            h2 { "Trials" }
            (run_rows::table(server, &found.runs)?)
            @if found.next.is_some() { p.pages { a href=(address("/console/runs", [("eval", eval)])) { "All trials" } } }
        }
    })
}

fn content(server: &Server, visit: &Visit, id: &str) -> Result<Markup, Stopped> {
    server.check_run_exists(id)?;
    let ((index, warning), served) = (open_index(server)?, server.state.served(id)?);
    let (run, taken_back) = (index.run(id)?, TakenBack::of(&server.scan_ledger, id)?);
    Ok(html! {
        h1 { "Run " code { (text(id)) } }
        (warning)
        @if let Some(run) = &run {
            p.purpose { (run_rows::purpose(run)) }
            (summary(server, run, served.as_ref())?)
            (way_on(run, served.as_ref()))
        }
        (ways_to_stop(visit, id, run.as_ref(), served.as_ref()))
        (labels(server, id)?)
        (files::list(server, visit, id, run.as_ref(), &taken_back)?)
        (requests(server, &index, id)?)
        @if run.is_some_and(|run| run.trials > 0) { (trials(server, &index, id)?) }
        h2 #events { "What happened" }
        (timeline::draw(server, visit, id, &taken_back)?)
    })
}

pub(super) async fn show(State(server): State<Arc<Server>>, Path(run): Path<String>, visit: Visit) -> Page {
    page(&server, visit, "Runs", move |server, visit| content(server, visit, &run)).await
}

pub(super) async fn cancel(State(server): State<Arc<Server>>, Path(run): Path<String>, form: Form) -> Page {
    let notice = match server.state.cancel_served(&run, &form.login.token.name)? {
        true => Notice::done("The run is told to stop, and its waiting calls are denied."),
        false => Notice::refused("This run had ended already."),
    };
    Ok(form.go_to(&of_run(&run), notice))
}
