//! A run's events in the order in which they happened, a page at a time. A script's calls stand under it.

use cofferdam_internal_agent::unrecorded_calls;
use cofferdam_internal_gate::{Event, Filter, LedgerError, TakenBack};
use maud::{Markup, html};

use super::super::address::{address, of_run};
use super::super::login::Visit;
use super::call_row::Surroundings;
use super::event_row;
use super::waterfall::{self, Row};
use crate::server::{Server, Stopped};

const PAGE: u32 = 200;
/// How much of each text a row shows, and the one row that the page's address names.
const MAX_TEXT: usize = 1000;
const MAX_TEXT_ASKED_FOR: usize = 100_000;

pub(super) fn draw(server: &Server, visit: &Visit, run: &str, taken_back: &TakenBack) -> Result<Markup, Stopped> {
    let (ledger, all, at) = (&server.scan_ledger, Filter::of_run(run, &[]), visit.query.number::<i64>("at")?);
    let later = |after, count| Ok::<_, Stopped>(ledger.after_first(&Filter { after, ..all.clone() }, count)?);
    let through = match at {
        Some(at) => later(at, PAGE / 2)?,
        None => visit.query.number("through")?,
    };
    let mut shown = Filter { through, ..all.clone() };
    shown.after = ledger.before_last(&shown, PAGE)?;
    let is_latest = through.map(|through| later(through, 0)).transpose()?.flatten().is_none();
    let events = &ledger.first(&shown, PAGE as usize)?;
    let page =
        |through: Option<i64>| format!("{}#events", address(&of_run(run), through.map(|through| ("through", through))));
    Ok(html! {
        @if shown.after > 0 { p.pages { a href=(page(Some(shown.after))) { "Earlier events" } } }
        (waterfall::draw(rows(&Surroundings { store: &server.state, taken_back, events }, is_latest, at)?, at))
        @if let Some(through) = through.filter(|_| !is_latest) {
            p.pages { a href=(page(later(through, PAGE - 1)?)) { "Later events" } a href=(page(None)) { "Latest events" } }
        }
    })
}

/// `is_latest` says that the run has no later event than these.
fn rows(page: &Surroundings<'_>, is_latest: bool, at: Option<i64>) -> Result<Vec<Row>, LedgerError> {
    let max_text = |event: &Event| if at == Some(event.seq) { MAX_TEXT_ASKED_FOR } else { MAX_TEXT };
    let (mut rows, mut children) = (Vec::new(), Vec::<&Event>::new());
    for (place, event) in page.events.iter().enumerate() {
        let mut later_calls = page.events[place + 1..].iter().filter(|other| other.kind == "call");
        match (event.kind.as_str(), event.field("undoes").as_str()) {
            // A child is recorded before its parent.
            ("call", _) if event.field("parent").is_object() => children.push(event),
            ("call", _) => {
                rows.push(page.row(event, None, max_text(event))?);
                for child in children.extract_if(.., |child| child.field("parent")["call"] == *event.field("call")) {
                    rows.push(page.row(child, Some(event), max_text(child))?);
                }
            }
            ("results", _) => rows.extend(
                unrecorded_calls(event).into_iter().map(|call| event_row::unrecorded(event, call, max_text(event))),
            ),
            ("intent", Some(run)) => rows.push(event_row::undo_of(event, run)),
            // A call's own row shows what its intents do, once it has ended.
            ("intent", None)
                if !is_latest || event.payload.is_none() || later_calls.any(|call| call.tool == event.tool) => {}
            ("intent", None) => rows.push(event_row::unfinished_intent(event)),
            // A call that waits is recorded after its request, and its row says that it waits.
            ("approval", _)
                if event.reason.as_deref() == Some("requested")
                    && later_calls.any(|call| call.field("approval") == event.field("approval")) => {}
            _ => rows.push(event_row::row(event, page.taken_back, max_text(event))),
        }
    }
    while let Some(&first) = children.first() {
        let mut family = vec![event_row::absent_parent(first, is_latest)];
        for child in children.extract_if(.., |child| child.field("parent")["call"] == first.field("parent")["call"]) {
            family.push(page.row(child, None, max_text(child))?);
        }
        let place = rows.iter().position(|row| !row.is_child && row.seq > first.seq).unwrap_or(rows.len());
        rows.splice(place..place, family);
    }
    Ok(rows)
}
