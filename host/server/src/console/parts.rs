//! The small parts of pages. Text from callers, plugins and models goes through [`text`] or [`block`].

use std::time::Duration;

use cofferdam_internal_agent::Spent;
use cofferdam_internal_grant::{Change, ChangeKind};
use cofferdam_internal_report::counted;
use cofferdam_internal_text::{shorten, visible};
use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;

use super::address;

/// With hidden characters shown. The template escapes the rest.
pub(super) fn text(given: &str) -> String {
    visible(given).into()
}

/// A text as it is, and any other value as JSON. One that is empty gives `None`.
pub(super) fn as_text(value: &Value) -> Option<String> {
    let whole = value.as_str().map_or_else(|| format!("{value:#}"), Into::into);
    (!value.is_null() && !matches!(whole.as_str(), "" | "[]" | "{}")).then_some(whole)
}

/// A value of at most `max` characters, or nothing if it is empty.
pub(super) fn block(label: &str, value: &Value, max: usize) -> Markup {
    html! { @if let Some(whole) = as_text(value) { div.dim { (label) } pre { (text(&shorten(&whole, max))) } } }
}

pub(super) fn diff(diff: &str) -> Markup {
    html! {
        pre.diff { @for line in diff.split_terminator('\n') { div.good[line.starts_with('+')].bad[line.starts_with('-')].accent[line.starts_with("@@")] { (text(line)) } } }
    }
}

pub(super) fn verb(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::Create => "create",
        ChangeKind::Modify => "modify",
        ChangeKind::Delete => "delete",
    }
}

/// How many paths get each kind of change, as in `create 1 path, delete 30 paths`.
pub(super) fn count_changes(changes: &[Change]) -> String {
    let counts = [ChangeKind::Create, ChangeKind::Modify, ChangeKind::Delete]
        .map(|kind| (kind, changes.iter().filter(|change| change.kind == kind).count()));
    let present = counts.into_iter().filter(|(_, count)| *count > 0);
    Vec::from_iter(present.map(|(kind, count)| format!("{} {}", verb(kind), counted(count, "path")))).join(", ")
}

/// The first of `changes`, and how many more there are.
pub(super) fn list_changes(changes: &[Change], max: usize) -> Markup {
    html! {
        ul.paths.scrolls {
            @for Change { path, kind } in changes.iter().take(max) { li { span.dim { (verb(*kind)) } " " code { (text(path)) } } }
            @if changes.len() > max { li.dim { "and " (changes.len() - max) " more" } }
        }
    }
}

/// The class that colours a status, or the state of a run or a change.
pub(super) fn tone(status: &str) -> &'static str {
    match status {
        "ok" | "approved" | "committed" | "finished" => "good",
        "waiting" | "limit" | "cancelling" | "unfinished" => "doubtful",
        "error" | "invalid" | "denied" | "conflict" => "bad",
        "running" | "undone" | "partly undone" | "redone" | "partly redone" => "accent",
        _ => "plain",
    }
}

pub(super) fn badge(status: &str) -> Markup {
    html! { span.badge.(tone(status)).discarded[status == "discarded"] { (text(status)) } }
}

pub(super) fn verdict(status: &str, reason: Option<&str>) -> Markup {
    html! { (badge(status)) @if let Some(reason) = reason.filter(|reason| !reason.is_empty()) { " " span.dim { (text(reason)) } } }
}

pub(super) fn run_link(run: &str) -> Markup {
    html! { a href=(address::of_run(run)) { code { (text(run)) } } }
}

/// A table that becomes a list of cards on a phone. Each row has a cell for each heading.
pub(super) fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [Markup; N]>) -> Markup {
    html! {
        table.list {
            thead { tr { @for heading in headings { th { (heading) } } } }
            tbody { @for row in rows { tr { @for (cell, heading) in row.into_iter().zip(headings) { td data-label=(heading) { (cell) } } } } }
        }
    }
}

/// Names, each above its value.
pub(super) fn facts(facts: impl IntoIterator<Item = (&'static str, Option<Markup>)>) -> Markup {
    html! { div.facts.card { @for (name, value) in facts { @if let Some(value) = value { div { div.dim { (name) } (value) } } } } }
}

/// The value of a fact, unless it is empty.
pub(super) fn name(name: Option<&str>) -> Option<Markup> {
    name.filter(|name| !name.is_empty()).map(|name| html! { (text(name)) })
}

pub(super) fn moment(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (time.strftime("%Y-%m-%d %H:%M:%S")) " UTC" } }
}

pub(super) fn span(time: Duration) -> String {
    match time.as_secs() {
        0 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}

/// To three significant digits, in the currency of the prices.
pub(super) fn money(cost: Option<f64>) -> String {
    match cost {
        None => "unknown".into(),
        Some(cost) if cost <= 0.0 => "0".into(),
        Some(cost) => format!("{cost:.*}", (2.0 - cost.log10().floor()).clamp(2.0, 10.0) as usize),
    }
}

/// With a `~` before an estimate, as `stats` has it.
pub(super) fn cost(spent: &Spent) -> String {
    format!("{}{}", if spent.is_estimate && spent.cost().is_some() { "~" } else { "" }, money(spent.cost()))
}

/// A message of the gate, which starts in lower case and has no full stop, as a sentence.
pub(super) fn sentence(message: &str) -> String {
    let first_word = message.split(' ').next().unwrap_or_default();
    let (start, rest) =
        message.split_at(usize::from(!message.is_empty() && first_word.bytes().all(|byte| byte.is_ascii_alphabetic())));
    format!("{}{rest}{}", start.to_uppercase(), if message.ends_with(['.', '?', ':', '\n']) { "" } else { "." })
}
