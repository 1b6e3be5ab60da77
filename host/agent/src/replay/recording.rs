//! Where the ledger has each call of a run, and what it says of one.

use std::collections::HashMap;

use cofferdam_internal_gate::{Event, Filter, Ledger, LedgerError, Outcome, RecordedCall};
use cofferdam_internal_policy::Status;
use jiff::Timestamp;
use serde_json::Value;

use super::verdict::Verdict;
use crate::Stopped;
use crate::conversation::gone;

/// Starts the key that is made up for a call which has none, such as one from `call` or over MCP.
pub(super) const CLIENT_PREFIX: &str = "client ";

/// The events of one call.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// It is admitted before this one.
    ///
    /// The ledger does not show whether a call saw the result of one that overlapped it. One that went ahead is taken to
    /// have come first, and any other last, since either is then given its verdict again by the same config.
    pub(super) began: i64,
    pub(super) went_ahead: bool,
    /// That of its first verdict.
    pub(super) first: i64,
    /// The newest in which it ran.
    ran: Option<i64>,
    pub(super) has_waited: bool,
}

/// The calls of a run.
#[derive(Default)]
pub(super) struct Places {
    pub(super) by_key: HashMap<String, Place>,
    /// For each approval, the first event of its call.
    pub(super) by_approval: HashMap<String, i64>,
}

/// One call, as the gate recorded it.
pub(super) struct Recorded {
    pub(super) time: Timestamp,
    pub(super) verdict: Verdict,
    pub(super) facts: Option<RecordedCall>,
}

/// The run that is replayed.
#[derive(Clone, Copy)]
pub(super) struct Recording<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) id: &'a str,
}

pub(super) fn field_in<'a>(event: &'a Event, name: &str) -> Option<&'a Value> {
    event.payload.as_ref()?.get(name)
}

pub(super) fn text_in(event: &Event, name: &str) -> Option<String> {
    field_in(event, name)?.as_str().map(Into::into)
}

fn asks_in(event: &Event) -> Option<bool> {
    field_in(event, "asks")?.as_bool()
}

impl Recording<'_> {
    pub(super) fn places(self) -> Result<Places, LedgerError> {
        let (mut places, mut ends) = (Places::default(), Vec::<(i64, i64)>::new());
        let mut keys = HashMap::<String, String>::new();
        self.ledger.for_each(&Filter::of_run(self.id, &["call"]), |event: Event| {
            let (seq, key, has_run) = (event.seq, text_in(&event, "key"), field_in(&event, "ran").is_some());
            let (approval, asks) = (text_in(&event, "approval"), asks_in(&event));
            let child = field_in(&event, "parent")
                .map(|parent| format!("{CLIENT_PREFIX}{} {}", parent["call"], parent["index"]));
            let script = text_in(&event, "call").map(|id| format!("{CLIENT_PREFIX}{id}"));
            let (end, took) = (event.time.as_microsecond(), field_in(&event, "microseconds").and_then(Value::as_i64));
            let start = end.saturating_sub(took.unwrap_or(0));
            let overlapped = ends.get(ends.partition_point(|(end, _)| *end <= start)).map(|(_, seq)| *seq);
            ends.push((end, seq));
            // The kill switch and Ctrl-C are no policy.
            if let Some(outcome) = Outcome::from_event(event)
                && !outcome.was_interrupted()
            {
                let went_ahead = Verdict::recorded(&outcome, has_run, asks).status == Status::Ok;
                let began = if went_ahead { overlapped.unwrap_or(seq) } else { seq };
                // The events of one call that has waited are joined by its approval.
                let (is_child, earlier) = (child.is_some(), approval.as_ref().and_then(|id| keys.get(id)).cloned());
                let key = key.or(child).or(script).or(earlier).unwrap_or_else(|| format!("{CLIENT_PREFIX}{seq}"));
                keys.extend(approval.filter(|_| !is_child).map(|id| (id, key.clone())));
                let place = places.by_key.entry(key);
                let place = place.or_insert(Place { began, went_ahead, first: seq, ran: None, has_waited: false });
                if has_run {
                    place.ran = Some(seq);
                }
                place.has_waited |= outcome.approval.is_some();
                place.has_waited |= is_child && outcome.status == Status::Pending;
                // An approval that a child has used is that child's, though its parent's events name it too.
                let approval = outcome.approval.filter(|id| is_child || !places.by_approval.contains_key(id));
                places.by_approval.extend(approval.map(|id| (id, place.first)));
            }
            Ok::<_, LedgerError>(())
        })?;
        Ok(places)
    }

    pub(super) fn event(self, seq: i64) -> Result<Event, Stopped> {
        self.ledger.event(seq)?.ok_or_else(|| gone(self.id))
    }

    /// `first` is the event that `place` starts with.
    pub(super) fn call(self, place: Place, first: Event) -> Result<Recorded, Stopped> {
        let outcome_of = |event| Outcome::from_event(event).ok_or_else(|| gone(self.id));
        let (time, has_run) = (first.time, field_in(&first, "ran").is_some());
        let (asks, outcome) = (asks_in(&first), outcome_of(first)?);
        let verdict = Verdict::recorded(&outcome, has_run, asks);
        let ran = match place.ran {
            Some(seq) if seq == place.first => Some(outcome),
            Some(seq) => Some(outcome_of(self.event(seq)?)?),
            None => None,
        };
        let facts = ran.map(|Outcome { status, effects, output, cut, .. }| {
            let was_refused = status == Status::Denied && !effects.refused.is_empty();
            RecordedCall { effects, output, cut, was_refused }
        });
        Ok(Recorded { time, verdict, facts })
    }
}
