//! The rows of all events but calls.

use cofferdam_internal_agent::UnrecordedCall;
use cofferdam_internal_gate::{Event, TakenBack};
use cofferdam_internal_grant::Change;
use cofferdam_internal_store::subject_of;
use cofferdam_internal_text::shorten;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::super::parts::{badge, block, list_changes, money, run_link, text, tone, verdict};
use super::waterfall::{MAX_PATHS, Row, heading};

/// The parts of a payload that a row's details show as they are, each with its JSON pointer.
const DETAILS: [(&str, &str); 13] = [
    ("Message", "/message"),
    ("Note", "/note"),
    ("Approved for the rest of the run", "/for_run"),
    ("Model", "/model"),
    ("Files made private", "/files"),
    ("Text", "/text"),
    ("Said", "/turn/text"),
    ("Input", "/input"),
    ("Output", "/ended/output"),
    ("Message", "/ended/message"),
    ("Its output lacks", "/ended/missing"),
    ("Why it did not pass", "/why"),
    ("Left as they were", "/skipped"),
];

pub(super) fn is_a_specialists(event: &Event) -> bool {
    event.field("thread").as_str().is_some_and(|thread| thread.contains('/'))
}

fn changes(list: &Value) -> Markup {
    let changes = Vec::<Change>::deserialize(list).unwrap_or_default();
    html! { @if !changes.is_empty() { (list_changes(&changes, MAX_PATHS)) } }
}

fn proposed_calls(event: &Event) -> impl Iterator<Item = &Value> {
    event.field("turn")["calls"].as_array().into_iter().flatten()
}

fn subject(event: &Event) -> String {
    let first = |names: &[&str]| names.iter().find_map(|name| event.field(name).as_str());
    let proposed = Vec::from_iter(proposed_calls(event).filter_map(|call| call["name"].as_str())).join(", ");
    let subject = match event.kind.as_str() {
        "approval" | "label" => event.tool.as_deref(),
        "vouch" => Some("words were added to the task"),
        "mandate" => Some(first(&["agent"]).unwrap_or("of the run")),
        "model" if !proposed.is_empty() => Some(proposed.as_str()),
        "model" => event.field("turn")["text"].as_str(),
        "flow" => first(&["file"]),
        _ => first(&["text", "agent", "step", "suite", "task", "path", "token", "guideline"]),
    };
    shorten(subject.unwrap_or_default(), 100).into()
}

fn verdict_of(event: &Event, taken_back: &TakenBack) -> Markup {
    let usage = event.field("usage");
    html! {
        @match (event.status.as_deref(), event.reason.as_deref()) {
            // It says how things stood then, and the call's row how they stand now.
            (Some("pending"), _) => (badge("paused")),
            (Some(status), reason) => (verdict(status, reason)),
            (None, Some(reason)) => (badge(reason)),
            (None, None) if event.kind == "model" && usage.is_object() => {
                span.dim { (usage["input"]) " in, " (usage["output"]) " out, cost " (money(event.field("cost").as_f64())) }
            }
            (None, None) => {}
        }
        @if let Some(missing) = event.field("ended")["missing"].as_array().filter(|missing| !missing.is_empty()) { " " span.badge.doubtful { "lacks " (missing.len()) } }
        @if let Some(actor) = event.field("actor").as_str() { " " span.dim { "by " (text(actor)) } }
        @if let Some(is_whole) = taken_back.redone(event.seq) { " " (badge(if is_whole { "redone" } else { "partly redone" })) }
    }
}

/// Any event but a call, an intent and the results of a step.
pub(super) fn row(event: &Event, taken_back: &TakenBack, max_text: usize) -> Row {
    let (kind, payload) = (event.kind.as_str(), event.payload.as_ref().unwrap_or(&Value::Null));
    let proposed = proposed_calls(event).map(|call| json!({ "tool": call["name"], "arguments": call["arguments"] }));
    let mandated = event.field("tools").as_array().filter(|_| kind != "agent");
    Row {
        is_child: is_a_specialists(event),
        class: if kind == "model" { "accent" } else { tone(event.status.as_deref().unwrap_or_default()) },
        label: html! { span.dim { (kind) } " " (text(&subject(event))) },
        verdict: verdict_of(event, taken_back),
        details: html! {
            (heading(event))
            @for (label, pointer) in DETAILS { @if let Some(value) = payload.pointer(pointer) { (block(label, value, max_text)) } }
            (block("Proposed", &proposed.collect(), max_text))
            @if let Some(tools) = mandated { (block("Tools", &if tools.is_empty() { json!("None") } else { json!(tools) }, max_text)) }
            @if event.changed_paths().next().is_some() { (changes(&event.field("effects")["changes"])) }
        },
        // In other events, this is the time since the one before.
        ..Row::of(event, event.field("microseconds").as_i64().filter(|_| kind == "model").unwrap_or(0))
    }
}

/// A call that never reached the gate, among the `results` of its step.
pub(super) fn unrecorded(results: &Event, call: UnrecordedCall, max_text: usize) -> Row {
    Row {
        is_child: is_a_specialists(results),
        class: tone(call.status.as_str()),
        label: html! { strong { (text(&shorten(&call.tool, 80))) } },
        verdict: verdict(call.status.as_str(), call.reason.map(|reason| reason.as_str())),
        details: html! { (heading(results)) (block("The model was told", &call.text.into(), max_text)) },
        ..Row::of(results, 0)
    }
}

/// The only event in the run of an undo.
pub(super) fn undo_of(intent: &Event, run: &str) -> Row {
    let details =
        html! { (heading(intent)) p { "It takes back run " (run_link(run)) } (changes(intent.field("changes"))) };
    Row { label: html! { span.dim { "undo" } " of run " (text(run)) }, details, ..Row::of(intent, 0) }
}

/// The intent of a call whose end is not recorded.
pub(super) fn unfinished_intent(intent: &Event) -> Row {
    let does = if intent.field("changes").is_array() {
        "commits".into()
    } else {
        format!("sends {}", subject_of(intent.field("request")))
    };
    let details = html! { (heading(intent)) (changes(intent.field("changes"))) };
    unfinished(intent, intent.tool.as_deref().unwrap_or_default(), &does, details)
}

/// Stands for the script of `child`, whose own event is on a later page or, if this `is_latest`, nowhere.
pub(super) fn absent_parent(child: &Event, is_latest: bool) -> Row {
    let row = unfinished(child, child.field("parent")["tool"].as_str().unwrap_or_default(), "", html! {});
    if is_latest {
        Row { seq: 0, ..row }
    } else {
        Row { seq: 0, label: row.label, verdict: badge("goes on in later events"), ..Row::of(child, 0) }
    }
}

fn unfinished(event: &Event, tool: &str, does: &str, details: Markup) -> Row {
    Row {
        class: tone("unfinished"),
        label: html! { strong { (text(tool)) } " " (text(does)) },
        verdict: badge("unfinished"),
        details: html! { p { "The call's end is not recorded. It is in flight, or its process has died." } (details) },
        ..Row::of(event, 0)
    }
}
