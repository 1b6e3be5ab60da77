//! What a session writes to the ledger. These payloads are part of the ledger's format.

use std::time::Duration;

use cofferdam_internal_config::OneOff;
use cofferdam_internal_engine::{Ending, ToolSpec, Turn, Usage};
use cofferdam_internal_gate::{Event, Gate, Note, NoteKind, Run};
use cofferdam_internal_policy::{Reason, Status};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::RetrievalMethod;
use crate::cost::Spent;

/// The tool by which a manager hands a task to a specialist. No plugin's tool can have this name, since theirs hold a `_`.
pub(crate) const DELEGATE: &str = "delegate";
/// Starts the message of a call that the harness has refused by itself.
pub(crate) const NOT_RUN: &str = "this call was not run";
pub(crate) const KINDS: [&str; 7] = ["agent", "task", "model", "results", "feedback", "compaction", "end"];

/// One event of a conversation.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// Tells the conversations of one run apart. It is empty for that of `cofferdam run`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) thread: String,
    /// The time worked since the entry before.
    pub(crate) microseconds: u64,
    /// Whether the model saw or said more than this shows.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) masked: bool,
    /// An estimate for attempts since the entry before that a provider began and that gave no reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lost: Option<Lost>,
    #[serde(flatten)]
    pub(crate) record: Record,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "record", rename_all = "snake_case")]
pub(crate) enum Record {
    /// A process starts or takes over the conversation.
    Agent(Setup),
    /// What a person asks, or what a manager or a flow hands down.
    Task {
        text: String,
        /// Whether it is the user's own words. Records of the first release do not say.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        vouches: Option<bool>,
    },
    /// The reply in which a model has named the tools that its task needs. It is no part of the history.
    Mandate(Mandate),
    Model(Step),
    /// The answers to all calls of the step before.
    Results {
        results: Vec<Answer>,
    },
    /// What the harness tells the model of its answer, or of a reply that its provider could not read.
    Feedback {
        text: String,
    },
    /// All but the last `keep` messages give way to a digest that suits a context of `window` tokens.
    Compaction {
        keep: usize,
        window: u64,
    },
    End {
        status: Status,
        reason: Option<Reason>,
        message: Option<String>,
    },
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub(crate) agent: String,
    /// Whether it is a flow's completion with no tools, and no agent of the config.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) is_bare: bool,
    pub(crate) attempt: u32,
    pub(crate) model: String,
    pub(crate) task_type: Option<String>,
    pub(crate) grants: Option<OneOff>,
    /// The guidelines that `system` ends with, if the agent has any that are accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) guidelines: Option<Retrieval>,
    /// These three are left out where they stay as they were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) system: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<Vec<ToolSpec>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) schema: Option<Value>,
}

/// What a run was given, as its `agent` event has it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Retrieval {
    pub(crate) method: RetrievalMethod,
    /// Each id, with its cosine where that chose it.
    pub(crate) given: Vec<(String, Option<f32>)>,
    /// What the model's choice took, and its cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) spent: Option<(Usage, Option<f64>)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Lost {
    pub(crate) input: u64,
    pub(crate) cost: Option<f64>,
}

/// One reply of a model.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) model: String,
    pub(crate) turn: Turn,
    pub(crate) ending: Ending,
    pub(crate) usage: Usage,
    /// Whether the provider gave no usage, so that `usage` and `cost` are guesses.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) estimated: bool,
    pub(crate) cost: Option<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mandate {
    pub(crate) model: String,
    /// Those of the names that are the agent's tools.
    pub(crate) tools: Vec<String>,
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) estimated: bool,
    pub(crate) cost: Option<f64>,
}

/// The result of one proposed call.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub(crate) tool: String,
    pub(crate) status: Status,
    pub(crate) reason: Option<Reason>,
    /// All of it.
    pub(crate) text: String,
    /// How many bytes of it the model is shown.
    pub(crate) shown: usize,
    /// Whether the call committed a change.
    #[serde(default, skip_serializing_if = "is_false")]
    pub(crate) changed: bool,
    /// The effect that the call may have had though it did not succeed. To make it again then needs approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) doubt: Option<String>,
}

/// A call that a model has proposed, and that never reached the gate.
pub struct UnrecordedCall {
    /// Its place among the calls of its step.
    pub place: usize,
    /// What the model named.
    pub tool: String,
    /// How it ended.
    pub status: Status,
    /// Why, unless it succeeded.
    pub reason: Option<Reason>,
    /// What the model was told.
    pub text: String,
}

/// The calls of a `results` event that have no event of their own.
pub fn unrecorded_calls(event: &Event) -> Vec<UnrecordedCall> {
    let results = Vec::<Answer>::deserialize(event.field("results")).unwrap_or_default();
    let unrecorded = results.into_iter().enumerate().filter(|(_, result)| result.has_no_call_event());
    unrecorded
        .map(|(place, Answer { tool, status, reason, text, .. })| UnrecordedCall { place, tool, status, reason, text })
        .collect()
}

impl Answer {
    pub(crate) fn has_no_call_event(&self) -> bool {
        let was_not_run = self.status == Status::Invalid
            && self.text.strip_prefix("invalid: ").is_some_and(|why| why.starts_with(NOT_RUN));
        was_not_run || self.tool == DELEGATE
    }
}

fn is_false(flag: &bool) -> bool {
    !flag
}

impl Entry {
    /// `None` if the payload was erased or cannot be read.
    pub(crate) fn read(event: &mut Event) -> Option<Self> {
        serde_json::from_value(event.payload.take()?).ok()
    }

    pub(crate) fn spent(&self) -> Spent {
        let mut spent = Spent { time: Duration::from_micros(self.microseconds), ..Spent::default() };
        if let Record::Model(Step { usage, cost, estimated, .. })
        | Record::Mandate(Mandate { usage, cost, estimated, .. }) = &self.record
        {
            let priced = Spent::of(*usage, *cost);
            spent.add(&Spent { steps: 1, is_unknown: priced.is_unknown || *estimated, ..priced });
        }
        if let Record::Agent(Setup { guidelines: Some(Retrieval { spent: Some((usage, cost)), .. }), .. }) =
            &self.record
        {
            spent.add(&Spent::of(*usage, *cost));
        }
        if let Some(Lost { input, cost }) = self.lost {
            spent.add(&Spent { is_estimate: true, ..Spent::of(Usage { input, ..Usage::default() }, cost) });
        }
        spent
    }

    pub(crate) fn note(&self) -> Note<'_> {
        match &self.record {
            Record::Agent(_) => Note::of(NoteKind::Agent),
            Record::Task { .. } => Note::of(NoteKind::Task),
            Record::Model(_) | Record::Mandate(_) => Note::of(NoteKind::Model),
            Record::Results { .. } => Note::of(NoteKind::Results),
            Record::Feedback { .. } => Note::of(NoteKind::Feedback),
            Record::Compaction { .. } => Note::of(NoteKind::Compaction),
            Record::End { status, reason, .. } => {
                Note { kind: NoteKind::End, status: Some(*status), reason: reason.map(Reason::as_str) }
            }
        }
    }

    /// The entry without secrets, credentials and guarded personal data, if it has any.
    pub(crate) fn masked(&self, gate: &Gate, run: &Run) -> Option<Self> {
        let has_calls = matches!(&self.record, Record::Model(step) if !step.turn.calls.is_empty());
        if !has_calls && !gate.masks_anything(run) {
            return None;
        }
        let mask_text = |tool: Option<&str>, text: &mut String| gate.mask_text(run, tool, text);
        let mut entry = self.clone();
        match &mut entry.record {
            Record::Agent(Setup { system: Some(text), .. })
            | Record::Task { text, .. }
            | Record::Feedback { text }
            | Record::End { message: Some(text), .. } => entry.masked = mask_text(None, text),
            Record::Model(Step { turn, .. }) => entry.masked = mask_turn(gate, run, turn),
            Record::Results { results } => {
                for result in results {
                    let is_whole = result.shown == result.text.len();
                    result.doubt.iter_mut().for_each(|doubt| entry.masked |= mask_text(Some(&result.tool), doubt));
                    entry.masked |= mask_text(Some(&result.tool), &mut result.text) | mask_text(None, &mut result.tool);
                    result.shown =
                        if is_whole { result.text.len() } else { result.text.floor_char_boundary(result.shown) };
                }
            }
            Record::Agent(_) | Record::Mandate(_) | Record::Compaction { .. } | Record::End { .. } => {}
        }
        entry.masked.then_some(entry)
    }
}

/// Says whether there was anything to take out. A call that loses part of its arguments is broken by that.
pub(crate) fn mask_turn(gate: &Gate, run: &Run, turn: &mut Turn) -> bool {
    let mut masked = false;
    for call in &mut turn.calls {
        let was_masked = gate.mask_arguments(run, &call.name, &mut call.arguments);
        let why = "the ledger does not keep the credentials or the personal data in this call's arguments";
        call.broken = call.broken.take().or(was_masked.then(|| why.into()));
        masked |= was_masked | gate.mask_text(run, None, &mut call.name);
    }
    masked |= gate.mask_text(run, None, &mut turn.text);
    masked | turn.opaque.take().is_some_and(|mut opaque| gate.mask(run, None, &mut opaque.data))
}
