//! The row of one call.

use cofferdam_internal_gate::{Event, LedgerError, TakenBack};
use cofferdam_internal_grant::Change;
use cofferdam_internal_store::{Store, subject_of};
use cofferdam_internal_text::shorten;
use maud::html;
use serde::Deserialize;
use serde_json::json;

use super::super::address::{address, of_run};
use super::super::parts::{badge, block, diff, list_changes, text, tone, verdict};
use super::fate::{Fate, Wait};
use super::waterfall::{MAX_PATHS, Row, heading};

/// What a call's row goes by, besides its own event.
pub(super) struct Surroundings<'a> {
    pub(super) store: &'a Store,
    pub(super) taken_back: &'a TakenBack,
    /// The events of the page.
    pub(super) events: &'a [Event],
}

/// The step of a flow that has made the call, with the index of its item.
fn step_of(call: &Event) -> Option<&str> {
    call.field("key").as_str()?.strip_prefix("step:")?.split('#').next().filter(|_| call.field("parent").is_null())
}

impl Surroundings<'_> {
    /// The first event before `call` of this kind and reason that is about the same approval.
    fn earlier(&self, call: &Event, kind: &str, reason: &str) -> Option<&Event> {
        let approval = Some(call.field("approval")).filter(|approval| approval.is_string())?;
        let mut earlier = self.events.iter().take_while(|other| other.seq < call.seq);
        earlier.find(|other| {
            other.kind == kind && other.reason.as_deref() == Some(reason) && other.field("approval") == approval
        })
    }

    /// A call's key starts with the event in which a model has proposed it.
    fn is_a_specialists(&self, call: &Event) -> bool {
        let step = call.field("key").as_str().and_then(|key| key.split('.').next()?.parse::<i64>().ok());
        self.events.iter().any(|other| Some(other.seq) == step && super::event_row::is_a_specialists(other))
    }

    /// A child waits with its `parent`, and its changes share that one's fate. No text is longer than `max_text`.
    pub(super) fn row(&self, event: &Event, parent: Option<&Event>, max_text: usize) -> Result<Row, LedgerError> {
        let (effects, called_by) = (event.field("effects"), event.field("parent")["tool"].as_str());
        let changes =
            ["changes", "staged"].map(|list| Vec::<Change>::deserialize(&effects[list]).unwrap_or_default()).concat();
        let (is_pending, wait) =
            (event.status.as_deref() == Some("pending"), Wait::of(self.store, parent.unwrap_or(event))?);
        let (status, reason) = match wait.filter(|_| is_pending) {
            Some(_) if self.earlier(event, "call", "approval").is_some() => ("asked again", None),
            Some(wait) => wait.verdict(),
            None if is_pending => Wait::Over.verdict(),
            None => (event.status.as_deref().unwrap_or_default(), event.reason.as_deref()),
        };
        let fate = (!changes.is_empty()).then(|| match (called_by, parent) {
            (Some(_), None) => Fate::Staged,
            _ => Fate::of(
                parent.unwrap_or(event),
                wait,
                changes.iter().map(|change| change.path.as_str()),
                self.taken_back,
            ),
        });
        let held_diff = self
            .earlier(event, "approval", "requested")
            .filter(|_| is_pending)
            .and_then(|asked| asked.field("diff").as_str());
        let others = effects.as_object().into_iter().flatten();
        let others =
            others.filter(|(name, value)| **value != json!([]) && !matches!(name.as_str(), "changes" | "staged"));
        let mut row = Row::of(event, event.field("microseconds").as_i64().unwrap_or(0));
        // An approval is used within its call, after the checks that could still refuse that.
        if let Some(approved) = self.earlier(event, "approval", "approved") {
            row.start = row.start.max(approved.time.as_microsecond());
        }
        let undo =
            address(&format!("{}/undo", of_run(event.run.as_deref().unwrap_or_default())), [("since", event.seq)]);
        Ok(Row {
            is_child: called_by.is_some() || self.is_a_specialists(event),
            class: tone(status),
            label: html! { @if let Some(step) = step_of(event) { span.dim { "step " (text(step)) } " " } strong { (text(event.tool.as_deref().unwrap_or_default())) } " " (text(&subject_of(event.field("arguments")))) },
            verdict: html! {
                (verdict(status, reason.or((event.field("dry_run") == true).then_some("dry run"))))
                @if let Some((mark, _)) = fate.map(Fate::words).filter(|(mark, _)| *mark != status) { " " (badge(mark)) }
            },
            details: html! {
                (heading(event))
                @if let Some(tool) = called_by { p { "Called by " (text(tool)) } }
                @if let Some((mark, why)) = fate.map(Fate::words) { div.dim { "Changes: " (mark) " " (why) } (list_changes(&changes, MAX_PATHS)) }
                @if called_by.is_none() && matches!(fate, Some(Fate::Committed | Fate::PartlyUndone)) { p { a href=(undo) { "Undo from this call on…" } } }
                @if !is_pending || wait == Some(Wait::GoesOn) { (block("Message", event.field("message"), max_text)) }
                (block("Arguments", event.field("arguments"), max_text))
                (block("Output", event.field("output"), max_text))
                @if let Some(held) = held_diff.filter(|held| !held.is_empty()) { div.dim { "The diff that waited" } (diff(&shorten(held, max_text))) }
                (block("Effects", &others.map(|(name, value)| (name.clone(), value.clone())).collect(), max_text))
            },
            ..row
        })
    }
}
