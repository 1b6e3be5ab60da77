//! Rows with a bar each for when it happened and, folded away, its details.

use std::time::Duration;

use cofferdam_internal_gate::Event;
use maud::{Markup, html};

use super::super::address::{of_approval, of_event};
use super::super::parts::{moment, run_link, span, text};

const WIDTH: f64 = 1000.0;
/// How many changed paths the details of a row name.
pub(super) const MAX_PATHS: usize = 20;

pub(super) struct Row {
    /// Its event, or 0 if it has none.
    pub(super) seq: i64,
    /// In microseconds.
    pub(super) start: i64,
    pub(super) took: i64,
    pub(super) is_child: bool,
    pub(super) class: &'static str,
    pub(super) label: Markup,
    pub(super) verdict: Markup,
    pub(super) details: Markup,
}

impl Row {
    /// An empty row for what ended with `event`.
    pub(super) fn of(event: &Event, took: i64) -> Self {
        let (start, [label, verdict, details]) = (event.time.as_microsecond().saturating_sub(took), Default::default());
        Self { seq: event.seq, start, took, is_child: false, class: "plain", label, verdict, details }
    }
}

/// The first line of a row's details, with links to all that its event names.
pub(super) fn heading(event: &Event) -> Markup {
    html! {
        p.dim {
            a href=(of_event(event.run.as_deref().unwrap_or_default(), event.seq)) { "Event " (event.seq) } " at " (moment(event.time))
            @if event.payload.is_none() { ". Its details were erased." }
            @if let Some(id) = event.field("approval").as_str() { " · " a href=(of_approval(id)) { "approval " (text(id)) } }
            @for field in ["as_run", "run"] { @if let Some(run) = event.field(field).as_str() { " · run " (run_link(run)) } }
        }
    }
}

/// Moves rows so that the first starts at 0, and no idle time takes much of the width. Returns where the last ends.
fn close_gaps(rows: &mut [Row]) -> i64 {
    let longest_gap = (rows.iter().map(|row| row.took).sum::<i64>() / 20).max(500);
    let mut by_start = Vec::from_iter(rows);
    by_start.sort_by_key(|row| row.start);
    let (mut shift, mut reach) = (by_start.first().map_or(0, |row| row.start), 0);
    for row in by_start {
        shift += (row.start - shift - reach - longest_gap).max(0);
        row.start -= shift;
        reach = reach.max(row.start + row.took);
    }
    reach
}

/// The row of event `at` is open.
pub(super) fn draw(mut rows: Vec<Row>, at: Option<i64>) -> Markup {
    let scale = (WIDTH - 8.0) / close_gaps(&mut rows).max(1) as f64;
    html! {
        div.waterfall {
            @for Row { seq, start, took, is_child, class, label, verdict, details } in rows {
                details.child[is_child] id=[(seq > 0).then(|| format!("event-{seq}"))] open[at == Some(seq)] {
                    summary {
                        span { (label) }
                        span { (verdict) }
                        svg viewBox={ "0 0 " (WIDTH) " 10" } preserveAspectRatio="none" aria-hidden="true" {
                            rect.bar.(class) x=(format!("{:.1}", start as f64 * scale)) width=(format!("{:.1}", (took as f64 * scale).max(8.0))) height="10" {}
                        }
                        span.dim { @if took > 0 { (span(Duration::from_micros(took.unsigned_abs()))) } }
                    }
                    div { (details) }
                }
            }
        }
        p.dim { "Open a row for its details, and follow its event for more of a long text. Idle time, as when a person is deciding, is drawn shorter." }
    }
}
