//! A run's events in time, each with its verdict and, folded away, its details.

use std::time::Duration;

use cofferdam_internal_gate::{Event, Filter, Ledger, LedgerError};
use cofferdam_internal_text::shorten;
use maud::{Markup, html};
use serde_json::{Value, json};

use super::page::{block, diff, moment, money, span, text, tone, verdict};

/// The others repeat what these show.
pub(super) const KINDS: [&str; 16] = [
    "call",
    "approval",
    "context",
    "vouch",
    "mandate",
    "label",
    "undo",
    "recovery",
    "token",
    "task",
    "model",
    "feedback",
    "compaction",
    "end",
    "flow",
    "step",
];
const MAX_TEXT: usize = 4000;
const WIDTH: f64 = 1000.0;

struct Row {
    /// In microseconds.
    start: i64,
    took: i64,
    class: &'static str,
    label: Markup,
    verdict: Markup,
    details: Markup,
}

fn row(event: &Event) -> Row {
    let payload = event.payload.as_ref().unwrap_or(&Value::Null);
    let (kind, tool, reason) = (event.kind.as_str(), event.tool.as_deref(), event.reason.as_deref());
    let first = |keys: &[&str]| keys.iter().find_map(|key| payload[key].as_str());
    let subject = match kind {
        "call" | "approval" | "label" => tool,
        "vouch" => Some("words were added to the task"),
        "mandate" => Some(first(&["agent"]).unwrap_or("of the run")),
        _ => first(&["text", "model", "step", "file", "path", "token", "actor"]),
    };
    // In other events, this is the time since the one before.
    let took = if matches!(kind, "call" | "model") { payload["microseconds"].as_i64().unwrap_or(0) } else { 0 };
    let verdict = match (event.status.as_deref(), reason) {
        (Some(status), _) => verdict(status, reason),
        (None, Some(reason)) => verdict(reason, payload["actor"].as_str()),
        (None, None) if kind == "model" && event.payload.is_some() => html! {
            span.dim { (payload["usage"]["input"]) " in, " (payload["usage"]["output"]) " out, cost " (money(payload["cost"].as_f64())) }
        },
        (None, None) => html! {},
    };
    let proposed = payload["turn"]["calls"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|call| json!({ "tool": call["name"], "arguments": call["arguments"] }));
    let effects = payload["effects"].as_object().into_iter().flatten().filter(|(_, value)| **value != json!([]));
    let parts = [
        ("Message", &payload["message"]),
        ("Called by", &payload["parent"]["tool"]),
        ("Note", &payload["note"]),
        ("Approved for the rest of the run", &payload["for_run"]),
        ("Tools", &if payload["tools"] == json!([]) { "None".into() } else { payload["tools"].clone() }),
        ("Files made private", &payload["files"]),
        ("Text", &payload["text"]),
        ("Said", &payload["turn"]["text"]),
        ("Proposed", &proposed.collect()),
        ("Input", &payload["input"]),
        ("Arguments", &payload["arguments"]),
        ("Output", &payload["output"]),
        ("Output", &payload["ended"]["output"]),
        ("Message", &payload["ended"]["message"]),
        ("Effects", &effects.map(|(name, value)| (name.clone(), value.clone())).collect()),
    ];
    Row {
        start: event.time.as_microsecond().saturating_sub(took),
        took,
        class: if kind == "model" { "accent" } else { tone(event.status.as_deref().unwrap_or_default()) },
        label: html! { span.dim { (kind) } " " (text(&shorten(subject.unwrap_or_default(), 80))) },
        verdict,
        details: html! {
            p.dim { "Event " (event.seq) " at " (moment(event.time)) @if event.payload.is_none() { ". Its details were erased." } }
            @for (label, value) in parts { (block(label, value, MAX_TEXT)) }
            @if let Some(changes) = payload["diff"].as_str() { (diff("Diff", &shorten(changes, MAX_TEXT))) }
        },
    }
}

/// Moves rows that are sorted by their start so that the first starts at 0, and no idle time takes much of the width.
/// Returns where the last ends.
fn close_gaps(rows: &mut [Row]) -> i64 {
    let longest_gap = (rows.iter().map(|row| row.took).sum::<i64>() / 20).max(500);
    let (mut shift, mut reach) = (rows.first().map_or(0, |row| row.start), 0);
    for row in rows {
        shift += (row.start - shift - reach - longest_gap).max(0);
        row.start -= shift;
        reach = reach.max(row.start + row.took);
    }
    reach
}

pub(super) fn draw(ledger: &Ledger, filter: &Filter) -> Result<Markup, LedgerError> {
    let mut rows = Vec::new();
    ledger.for_each(filter, |event| {
        rows.push(row(&event));
        Ok::<_, LedgerError>(())
    })?;
    rows.sort_by_key(|row| row.start);
    let scale = (WIDTH - 8.0) / close_gaps(&mut rows).max(1) as f64;
    Ok(html! {
        div.waterfall {
            @for Row { start, took, class, label, verdict, details } in rows {
                details {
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
        p.dim { "Open a row for its details. Idle time, as when a person is deciding, is drawn shorter." }
    })
}
