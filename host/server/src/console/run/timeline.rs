//! A run's events as rows, in the order in which they happened. A script's calls stand under it.

use cofferdam_internal_agent::{UnrecordedCall, unrecorded_calls};
use cofferdam_internal_gate::{Event, Filter, TakenBack};
use cofferdam_internal_grant::Change;
use cofferdam_internal_store::subject_of;
use cofferdam_internal_text::shorten;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::{Value, json};

use super::super::address::{address, of_approval, of_run};
use super::super::login::Visit;
use super::super::parts::{badge, block, diff, list_changes, moment, money, run_link, text, tone, verdict};
use super::outcome::{CallOutcome, of_call};
use super::waterfall::{self, Row};
use crate::server::{Server, Stopped};

const PAGE: u32 = 200;
const MAX_TEXT: usize = 4000;
const MAX_PATHS: usize = 20;

/// The events of one page.
struct Timeline<'a> {
    server: &'a Server,
    events: Vec<Event>,
    taken_back: TakenBack,
    /// Whether the run has no later event.
    is_latest: bool,
}

pub(super) fn draw(server: &Server, visit: &Visit, run: &str) -> Result<Markup, Stopped> {
    let (ledger, all, at) = (&server.scan_ledger, Filter::of_run(run, &[]), visit.query.number::<i64>("at")?);
    let later = |after, count| Ok::<_, Stopped>(ledger.after_first(&Filter { after, ..all.clone() }, count)?);
    let through = match at {
        Some(at) => later(at, PAGE / 2)?,
        None => visit.query.number("through")?,
    };
    let mut shown = Filter { through, ..all.clone() };
    shown.after = ledger.before_last(&shown, PAGE)?;
    let is_latest = through.map(|through| later(through, 0)).transpose()?.flatten().is_none();
    let (events, taken_back) = (ledger.first(&shown, PAGE as usize)?, TakenBack::of(ledger, run)?);
    let page =
        |through: Option<i64>| format!("{}#events", address(&of_run(run), through.map(|through| ("through", through))));
    Ok(html! {
        @if shown.after > 0 { p.pages { a href=(page(Some(shown.after))) { "Earlier events" } } }
        (waterfall::draw(Timeline { server, events, taken_back, is_latest }.rows()?, at))
        @if let Some(through) = through.filter(|_| !is_latest) {
            p.pages { a href=(page(later(through, PAGE - 1)?)) { "Later events" } a href=(page(None)) { "Latest events" } }
        }
    })
}

fn is(event: &Event, kind: &str, reason: &str) -> bool {
    event.kind == kind && event.reason.as_deref() == Some(reason)
}

impl Timeline<'_> {
    fn rows(&self) -> Result<Vec<Row>, Stopped> {
        let (mut rows, mut children) = (Vec::new(), Vec::<(&Value, Row)>::new());
        for (place, event) in self.events.iter().enumerate() {
            let later = &self.events[place + 1..];
            match event.kind.as_str() {
                "call" if event.field("parent").is_object() => {
                    children.push((&event.field("parent")["call"], self.call(event)?))
                }
                "call" => {
                    // A child is recorded before its parent.
                    rows.push(self.call(event)?);
                    rows.extend(
                        children.extract_if(.., |(parent, _)| *parent == event.field("call")).map(|(_, row)| row),
                    );
                }
                "results" => rows.extend(unrecorded_calls(event).into_iter().map(|call| unrecorded(event, call))),
                "intent" => rows.extend(self.intent(event, later)),
                // The call that waits is recorded after its request, and its row says that it waits.
                _ if is(event, "approval", "requested")
                    && later
                        .iter()
                        .any(|call| call.kind == "call" && call.field("approval") == event.field("approval")) => {}
                _ => rows.push(other(event)),
            }
        }
        rows.extend(children.into_iter().map(|(_, row)| row));
        Ok(rows)
    }

    fn call(&self, event: &Event) -> Result<Row, Stopped> {
        let CallOutcome { status, reason, changes } = of_call(&self.server.state, &self.taken_back, event)?;
        let (approval, effects, parent) =
            (event.field("approval"), event.field("effects"), event.field("parent")["tool"].as_str());
        let of_approval_event = |reason| {
            self.events.iter().find(|other| is(other, "approval", reason) && other.field("approval") == approval)
        };
        let held_diff = of_approval_event("requested").filter(|_| event.status.as_deref() == Some("pending"));
        let paths =
            ["changes", "staged"].map(|list| Vec::<Change>::deserialize(&effects[list]).unwrap_or_default()).concat();
        let others = effects.as_object().into_iter().flatten();
        let others =
            others.filter(|(name, value)| **value != json!([]) && !matches!(name.as_str(), "changes" | "staged"));
        let mut row = Row::of(event, event.field("microseconds").as_i64().unwrap_or(0));
        // An approval is used within its call, after the checks that could still refuse that.
        if let Some(approved) = of_approval_event("approved").filter(|approved| approved.seq < event.seq) {
            row.start = row.start.max(approved.time.as_microsecond());
        }
        let is_dry_run = event.field("dry_run") == true;
        Ok(Row {
            is_child: parent.is_some(),
            class: tone(&status),
            label: html! { strong { (text(event.tool.as_deref().unwrap_or_default())) } " " (text(&subject_of(event.field("arguments")))) },
            verdict: html! {
                (verdict(&status, reason.as_deref().or(is_dry_run.then_some("dry run"))))
                @if let Some((fate, _)) = changes.filter(|(fate, _)| *fate != status) { " " (badge(fate)) }
            },
            details: html! {
                (heading(event))
                @if let Some(parent) = parent { p { "Called by " (text(parent)) } }
                @if let Some((fate, why)) = changes {
                    div.dim { "Changes: " (fate) " " (why) }
                    (list_changes(&paths, MAX_PATHS))
                    @if matches!(fate, "committed" | "partly undone") {
                        p { a href=(address(&format!("{}/undo", of_run(event.run.as_deref().unwrap_or_default())), [("since", event.seq)])) { "Undo from this call on…" } }
                    }
                }
                @if event.status.as_deref() != Some("pending") || status == "waiting" { (block("Message", event.field("message"), MAX_TEXT)) }
                (block("Arguments", event.field("arguments"), MAX_TEXT))
                (block("Output", event.field("output"), MAX_TEXT))
                @if let Some(held) = held_diff.and_then(|requested| requested.field("diff").as_str()).filter(|held| !held.is_empty()) {
                    div.dim { "The diff that waited" } (diff(&shorten(held, MAX_TEXT)))
                }
                (block("Effects", &others.map(|(name, value)| (name.clone(), value.clone())).collect(), MAX_TEXT))
            },
            ..row
        })
    }

    /// A call's own row shows what its intents do, unless it is still in flight or its process has died.
    fn intent(&self, event: &Event, later: &[Event]) -> Option<Row> {
        let changes = Vec::<Change>::deserialize(event.field("changes")).unwrap_or_default();
        let details = html! { (heading(event)) (list_changes(&changes, MAX_PATHS)) };
        if let Some(undone) = event.field("undoes").as_str() {
            let label = html! { span.dim { "undo" } " of run " (text(undone)) };
            return Some(Row {
                label,
                details: html! { p { "It takes back run " (run_link(undone)) } (details) },
                ..Row::of(event, 0)
            });
        }
        let has_ended = later.iter().any(|call| call.kind == "call" && call.tool == event.tool);
        let what =
            if changes.is_empty() { format!("sends {}", subject_of(event.field("request"))) } else { "commits".into() };
        (self.is_latest && !has_ended).then(|| Row {
            class: tone("unfinished"),
            label: html! { strong { (text(event.tool.as_deref().unwrap_or_default())) } " " (text(&what)) },
            verdict: badge("unfinished"),
            details: html! { p { "The call's end is not recorded. It is in flight, or its process has died." } (details) },
            ..Row::of(event, 0)
        })
    }
}

fn heading(event: &Event) -> Markup {
    html! {
        p.dim {
            "Event " (event.seq) " at " (moment(event.time))
            @if event.payload.is_none() { ". Its details were erased." }
            @if let Some(id) = event.field("approval").as_str() { " · " a href=(of_approval(id)) { "approval " (text(id)) } }
            @for field in ["as_run", "run"] { @if let Some(run) = event.field(field).as_str() { " · run " (run_link(run)) } }
        }
    }
}

fn unrecorded(event: &Event, UnrecordedCall { tool, status, reason, text: told, .. }: UnrecordedCall) -> Row {
    Row {
        class: tone(status.as_str()),
        label: html! { strong { (text(&shorten(&tool, 80))) } },
        verdict: verdict(status.as_str(), reason.map(|reason| reason.as_str())),
        details: html! { (heading(event)) (block("The model was told", &told.into(), MAX_TEXT)) },
        ..Row::of(event, 0)
    }
}

/// Any event but a call, its intent and its result.
fn other(event: &Event) -> Row {
    let (kind, reason, field) = (event.kind.as_str(), event.reason.as_deref(), |name| event.field(name));
    let first = |names: &[&'static str]| names.iter().find_map(|name| field(name).as_str());
    let proposed = field("turn")["calls"].as_array().into_iter().flatten();
    let proposed_tools = Vec::from_iter(proposed.clone().filter_map(|call| call["name"].as_str())).join(", ");
    let subject = match kind {
        "approval" | "label" => event.tool.as_deref(),
        "vouch" => Some("words were added to the task"),
        "mandate" => Some(first(&["agent"]).unwrap_or("of the run")),
        "model" if !proposed_tools.is_empty() => Some(proposed_tools.as_str()),
        "model" => field("turn")["text"].as_str(),
        "flow" => first(&["file"]),
        _ => first(&["text", "agent", "step", "suite", "task", "path", "token", "actor", "guideline"]),
    };
    let verdict = match (event.status.as_deref(), reason) {
        // It says how things stood then, and the call's row how they stand now.
        (Some("pending"), _) => badge("paused"),
        (Some(status), _) => verdict(status, reason),
        (None, Some(reason)) => verdict(reason, first(&["actor"]).map(|actor| format!("by {actor}")).as_deref()),
        (None, None) if kind == "model" && event.payload.is_some() => html! {
            span.dim { (field("usage")["input"]) " in, " (field("usage")["output"]) " out, cost " (money(field("cost").as_f64())) }
        },
        (None, None) => html! {},
    };
    let parts = [
        ("Message", field("message")),
        ("Note", field("note")),
        ("Approved for the rest of the run", field("for_run")),
        ("Model", field("model")),
        (
            "Tools",
            &if kind == "agent" {
                Value::Null
            } else if *field("tools") == json!([]) {
                "None".into()
            } else {
                field("tools").clone()
            },
        ),
        ("Files made private", field("files")),
        ("Text", field("text")),
        ("Said", &field("turn")["text"]),
        ("Proposed", &proposed.map(|call| json!({ "tool": call["name"], "arguments": call["arguments"] })).collect()),
        ("Input", field("input")),
        ("Output", &field("ended")["output"]),
        ("Message", &field("ended")["message"]),
        ("Why it did not pass", field("why")),
        ("Left as they were", field("skipped")),
    ];
    let restored = Vec::<Change>::deserialize(&field("effects")["changes"]).unwrap_or_default();
    Row {
        // A specialist's conversation stands under its manager's.
        is_child: field("thread").as_str().is_some_and(|thread| thread.contains('/')),
        class: if kind == "model" { "accent" } else { tone(event.status.as_deref().unwrap_or_default()) },
        label: html! { span.dim { (kind) } " " (text(&shorten(subject.unwrap_or_default(), 100))) },
        verdict,
        details: html! {
            (heading(event))
            @for (label, value) in parts { (block(label, value, MAX_TEXT)) }
            @if event.changed_paths().next().is_some() { (list_changes(&restored, MAX_PATHS)) }
        },
        // In other events, this is the time since the one before.
        ..Row::of(event, field("microseconds").as_i64().filter(|_| kind == "model").unwrap_or(0))
    }
}
