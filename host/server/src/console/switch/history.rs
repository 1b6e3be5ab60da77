//! Who has switched what, and when timed switches have ended.

use cofferdam_internal_gate::{Event, Filter, Ledger, LedgerError};
use jiff::Timestamp;
use maud::{Markup, html};

use super::super::parts::{moment, table, text};

const EVENTS: u32 = 50;

/// When a timed switch has ended by itself. That is no event, since nobody need be running then.
fn end_of(event: &Event, later: &[Event]) -> Option<Timestamp> {
    let expires: Timestamp = event.field("expires").as_str()?.parse().ok()?;
    // An event that was erased may have been for this scope.
    let is_for_scope = |other: &&Event| other.payload.is_none() || other.field("scope") == event.field("scope");
    let has_lasted = later.iter().find(is_for_scope).is_none_or(|next| next.time >= expires);
    (has_lasted && expires <= Timestamp::now()).then_some(expires)
}

pub(super) fn draw(ledger: &Ledger) -> Result<Markup, LedgerError> {
    let mut filter = Filter { kinds: vec!["kill".into()], ..Filter::default() };
    filter.after = ledger.before_last(&filter, EVENTS)?;
    let (events, mut rows) = (ledger.first(&filter, EVENTS as usize)?, Vec::new());
    for (place, event) in events.iter().enumerate() {
        let field = |name| html! { (text(event.field(name).as_str().unwrap_or("–"))) };
        let until = event.field("expires").as_str().and_then(|time| time.parse().ok());
        let position = html! { (text(event.reason.as_deref().unwrap_or_default())) @if let Some(until) = until { span.dim.plain { " until " (moment(until)) } } };
        rows.push((event.time, [position, field("scope"), field("actor"), field("note"), moment(event.time)]));
        if let Some(end) = end_of(event, &events[place + 1..]) {
            rows.push((
                end,
                [html! { "ended" }, field("scope"), html! { "–" }, html! { "Its time was up." }, moment(end)],
            ));
        }
    }
    rows.sort_by_key(|(time, _)| *time);
    Ok(html! {
        @if !rows.is_empty() {
            section aria-label="History" {
                h2 { "History" }
                (table(["Position", "Scope", "By", "Reason", "Time"], rows.into_iter().rev().map(|(_, row)| row)))
                @if filter.after > 0 { p.dim { code { "cofferdam log --kind kill" } " has the earlier ones." } }
            }
        }
    })
}
