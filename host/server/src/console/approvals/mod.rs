//! The calls that wait for a person. The list has no button, and a decision leads to the page of what was decided, so
//! that no second click can approve another call.

mod decide;
mod decided;
mod waiting;

use std::sync::Arc;

use axum::extract::{Path, State};
use cofferdam_internal_store::Waiting;
use cofferdam_internal_text::shorten;
use maud::{Markup, html};

pub(super) use self::decide::decide;
use self::waiting::title;
use super::address::of_approval;
use super::login::Visit;
use super::page::{Page, page};
use super::parts::{count_changes, moment, run_link, table, text};
use crate::server::{Server, Stopped};

const PAGE: usize = 25;

fn inbox(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    let (run, mut waiting) = (visit.query.get("run"), server.state.waiting()?);
    waiting.retain(|waiting| run.is_none_or(|run| waiting.run == run));
    let first = visit.query.number::<usize>("from")?.filter(|first| *first < waiting.len()).unwrap_or(0);
    let shown = &waiting[first..waiting.len().min(first + PAGE)];
    let row = |Waiting { id, run, token }: &Waiting| {
        let pending = server.state.pending(id).ok()?;
        let does =
            [count_changes(&pending.changes), pending.hosts.join(", ")].into_iter().filter(|part| !part.is_empty());
        let why = pending.reasons.first().filter(|_| !pending.is_question).map(|why| shorten(why, 160).into_owned());
        Some([
            html! { a href=(of_approval(id)) { (text(&title(&pending))) } div.dim.plain { (text(&Vec::from_iter(does.chain(why)).join(" · "))) } },
            html! { (run_link(run)) @if let Some(name) = token.as_ref().or(pending.agent.as_ref()) { div.dim { (text(name)) } } },
            moment(pending.created),
        ])
    };
    let page = |first: usize| visit.query.with("from", first).at(&visit.path);
    Ok(html! {
        h1 { "Approvals" @if let Some(run) = run { " of run " (run_link(run)) } }
        @if waiting.is_empty() { p.dim { "No call waits for approval." } } @else { (table(["Call", "Run", "Waits since"], shown.iter().filter_map(row))) }
        @if waiting.len() > PAGE {
            p.pages {
                span.dim { (first + 1) " to " (first + shown.len()) " of " (waiting.len()) ", with the oldest of each token first" }
                @if first > 0 { a href=(page(first.saturating_sub(PAGE))) { "Previous calls" } }
                @if first + PAGE < waiting.len() { a href=(page(first + PAGE)) { "Next calls" } }
            }
        }
    })
}

pub(super) async fn list(State(server): State<Arc<Server>>, visit: Visit) -> Page {
    page(&server, visit, "Approvals", inbox).await
}

pub(super) async fn show(State(server): State<Arc<Server>>, Path(id): Path<String>, visit: Visit) -> Page {
    let content = move |server: &Server, visit: &Visit| match server.state.pending(&id) {
        Ok(pending) => waiting::draw(server, visit, &pending),
        Err(stopped) => decided::draw(server, visit, &id)?.ok_or(stopped),
    };
    page(&server, visit, "Approvals", content).await
}
