//! The calls that have failed, and those that have sent requests.

use std::sync::Arc;

use axum::extract::State;
use cofferdam_internal_agent::unrecorded_calls;
use cofferdam_internal_gate::Event;
use cofferdam_internal_store::{CallSearch, Index, IndexedCall, subject_of};
use cofferdam_internal_text::shorten;
use maud::{Markup, html};

use super::address::of_event;
use super::login::Visit;
use super::page::{Page, open_index, page};
use super::parts::{moment, run_link, table, text, verdict};
use crate::server::{Server, Stopped};

const PAGE: usize = 50;
/// How many requests of one call a list shows.
const MAX_REQUESTS: usize = 20;

/// One page of calls, each with its event.
pub(super) struct Found {
    calls: Vec<(IndexedCall, Event)>,
    /// The `before` of the next page.
    pub(super) next: Option<i64>,
}

pub(super) fn find(server: &Server, index: &Index, search: &CallSearch, count: usize) -> Result<Found, Stopped> {
    let mut all = index.calls(search, count + 1)?;
    let mut events = Vec::from_iter(all.iter().map(|call| call.seq));
    events.dedup();
    let next = events.get(count).map(|first_left| first_left + 1);
    all.retain(|call| next.is_none_or(|next| call.seq >= next));
    let mut calls = Vec::new();
    for call in all {
        calls.extend(server.scan_ledger.event(call.seq)?.map(|event| (call, event)));
    }
    Ok(Found { calls, next })
}

fn link(event: &Event, label: &str) -> Markup {
    html! { a href=(of_event(event.run.as_deref().unwrap_or_default(), event.seq)) { (text(label)) } }
}

impl Found {
    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn requests(&self) -> Markup {
        let rows = self.calls.iter().flat_map(|(_, event)| {
            let (requests, tool) = (event.sent_requests(), event.tool.as_deref().unwrap_or_default());
            let shown = requests.iter().rev().take(MAX_REQUESTS).map(|request| {
                let [method, url] = ["method", "url"].map(|key| text(request[key].as_str().unwrap_or_default()));
                (
                    html! { (method) " " code { (url) } },
                    request["status"].as_u64().map_or("no reply".into(), |code| code.to_string()),
                )
            });
            let more = (requests.len() > MAX_REQUESTS)
                .then(|| (html! { span.dim { "and " (requests.len() - MAX_REQUESTS) " earlier" } }, String::new()));
            shown
                .chain(more)
                .map(move |(request, reply)| [request, html! { (reply) }, link(event, tool), moment(event.time)])
        });
        table(["Request", "Reply", "Call", "Time"], rows)
    }

    fn failures(&self) -> Markup {
        let row = |(call, event): &(IndexedCall, Event)| {
            let proposed = unrecorded_calls(event).into_iter().find(|proposed| proposed.place as i64 == call.place);
            let tool = proposed.as_ref().map_or(event.tool.as_deref().unwrap_or_default(), |proposed| &proposed.tool);
            let message = match &proposed {
                Some(proposed) => &proposed.text,
                None if event.payload.is_none() => "Its details were erased.",
                // Its own message is that it waits.
                None if event.status.as_deref() == Some("pending") => "It waited for approval, and did not get it.",
                None => event.field("message").as_str().unwrap_or_default(),
            };
            [
                html! { (link(event, tool)) " " span.plain { (text(&subject_of(event.field("arguments")))) } div.dim.plain { (text(&shorten(message, 300))) } },
                verdict(&call.status, Some(&call.reason)),
                html! { (run_link(event.run.as_deref().unwrap_or_default())) @if !call.role.is_empty() { div.dim { "as " (text(&call.role)) } } },
                moment(call.time),
            ]
        };
        table(["Call", "Verdict", "Run", "Time"], self.calls.iter().map(row))
    }
}

fn content(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    let (query, (index, warning)) = (&visit.query, open_index(server)?);
    let [run, tool, reason] = ["run", "tool", "reason"].map(|name| query.get(name).map(String::from));
    let has_sent = query.get("sent").is_some();
    let search =
        CallSearch { has_sent, run, tool, reason, since: query.moment("since")?, before: query.number("before")? };
    let found = find(server, &index, &search, PAGE)?;
    Ok(html! {
        h1 { @if has_sent { "Requests" } @else { "Failed calls" } }
        (warning)
        p.dim {
            "The newest first"
            @if let Some(tool) = &search.tool { ", of " strong { (text(tool)) } }
            @if let Some(reason) = &search.reason { ", with the reason " strong { (text(reason)) } }
            @if let Some(run) = &search.run { ", in run " (run_link(run)) }
            @if let Some(since) = search.since { ", since " (moment(since)) }
            "."
            @if let Some(tool) = &search.tool { " " a href=(super::switch::form_for(&format!("tool:{tool}"))) { "Stop this tool" } }
        }
        @if found.is_empty() { p { "There are none." } } @else if has_sent { (found.requests()) } @else { (found.failures()) }
        @if let Some(next) = found.next { p.pages { a href=(query.with("before", next).at(&visit.path)) { "Earlier calls" } } }
    })
}

pub(super) async fn list(State(server): State<Arc<Server>>, visit: Visit) -> Page {
    page(&server, visit, "Runs", content).await
}
