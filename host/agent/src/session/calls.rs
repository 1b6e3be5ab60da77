//! Takes the calls of one turn through the gate, and puts their outcomes into words for the model.

use cofferdam_internal_engine::{Call, Ending};
use cofferdam_internal_gate::{CallIndex, CancellationToken, LedgerError, Outcome, PriorAttempt, Request};
use cofferdam_internal_grant::Output;
use cofferdam_internal_policy::{Reason, Status};
use serde::Deserialize;
use serde_json::Value;
use tracing::{Instrument, Span};

use super::Session;
use crate::Stopped;
use crate::calling::{self, Started, doubt_of, repeat_warning};
use crate::context::{READ_ON, page};
use crate::conversation::OpenTurn;
use crate::progress::Progress;
use crate::record::{Answer, DELEGATE, Entry, NOT_RUN, Record};
use crate::telemetry;

const MAX_IN_FLIGHT: usize = 8;

struct StartedCall<'t> {
    call: &'t Call,
    key: String,
    /// Absent if its outcome was known already.
    span: Option<Span>,
    started: Started,
    /// The effect that an earlier attempt may have had.
    doubt: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadOn {
    result: usize,
    #[serde(default)]
    offset: usize,
}

fn not_run(reason: Reason, why: &str) -> Started {
    Started::Ended(Outcome::new(Status::Invalid, reason, format!("{NOT_RUN}: {why}")).into())
}

impl Session {
    /// Records an answer to every call, or to none if one has to wait or the run is stopped. Calls that only read
    /// overlap with their neighbours, and any other runs alone. Unless `may_run`, only past outcomes are collected.
    pub(super) async fn answer_calls(
        &mut self,
        turn: &OpenTurn,
        may_run: bool,
        stop: &CancellationToken,
    ) -> Result<(), Stopped> {
        let are_new = std::mem::take(&mut self.calls_are_new);
        let share = self.conversation.context.share(self.window(), turn.calls.len(), self.budget.result_bytes());
        let (mut results, mut calls) = (Vec::new(), turn.calls.iter().enumerate().peekable());
        while calls.peek().is_some() {
            let mut group = Vec::new();
            while let Some(&(index, call)) = calls.peek() {
                let overlaps = turn.calls.len() > 1 && self.environment.gate.may_overlap(&self.run, &call.name).await;
                if !(overlaps || group.is_empty()) {
                    break;
                }
                let is_delegation = call.name == DELEGATE
                    && may_run
                    && self.shared_budget.is_some()
                    && call.broken.is_none()
                    && turn.ending == Ending::Done;
                group.push(match is_delegation {
                    true => {
                        let (key, span) = (turn.key(index), self.task.execute_tool(DELEGATE, &turn.key(index)));
                        let outcome = self.delegate(call, &key, stop).instrument(span.clone()).await?;
                        StartedCall {
                            call,
                            key,
                            span: Some(span),
                            started: Started::Ended(outcome.into()),
                            doubt: None,
                        }
                    }
                    false => self.begin_call(turn, index, are_new, may_run, share, stop).await,
                });
                calls.next();
                if !overlaps || group.len() == MAX_IN_FLIGHT {
                    break;
                }
            }
            let mut obstacle = None;
            for StartedCall { call, key, span, started, doubt } in group {
                let outcome = started.outcome().await;
                // An outcome from the ledger has been shown, unless a person has brought it about since.
                let is_decided = outcome.approval.is_some() && outcome.status != Status::Pending;
                if span.is_some() || (is_decided && self.reported.insert(key.clone())) {
                    let span = span.unwrap_or_else(|| self.task.execute_tool(self.known_name(call), &key));
                    telemetry::tool_ended(&span, self.known_name(call), &outcome);
                    (self.watch)(Progress::Call { tool: &call.name, arguments: &call.arguments, outcome: &outcome });
                }
                results.push(answer(call, &outcome, doubt, share));
                let is_obstacle = outcome.status == Status::Pending || outcome.reason == Some(Reason::Ledger);
                obstacle = obstacle.or(is_obstacle.then_some(outcome));
            }
            self.check_interrupts(stop)?;
            if let Some(outcome) = obstacle {
                return Err(Outcome { effects: Default::default(), ..outcome }.into());
            }
        }
        self.record(Record::Results { results })
    }

    async fn begin_call<'t>(
        &self,
        turn: &'t OpenTurn,
        index: usize,
        is_new: bool,
        may_run: bool,
        share: usize,
        stop: &CancellationToken,
    ) -> StartedCall<'t> {
        let (call, key) = (&turn.calls[index], turn.key(index));
        let (tool, arguments) = (call.name.clone(), call.arguments.clone());
        let request = Request { tool, arguments, key: Some(key.clone()), cancel: stop.clone(), ..Request::default() };
        let known = |started, doubt| StartedCall { call, key: key.clone(), span: None, started, doubt };
        let fate = if is_new {
            Ok(PriorAttempt::Harmless)
        } else {
            self.environment.gate.prior_attempt(&self.run, &request, &mut CallIndex::after(turn.seq))
        };
        let doubt = match fate {
            Ok(PriorAttempt::Known(outcome)) => return known(Started::Ended(outcome), None),
            Ok(PriorAttempt::Refused(outcome, doubt)) => return known(Started::Ended(outcome), Some(doubt)),
            Ok(PriorAttempt::Doubtful(doubt)) if !may_run || call.broken.is_some() => {
                let unknown = Outcome::new(Status::Error, Reason::Interrupted, "the outcome of this call is not known");
                return known(Started::Ended(unknown.into()), Some(doubt));
            }
            Ok(PriorAttempt::Doubtful(doubt)) => Some(doubt),
            Ok(PriorAttempt::Harmless) if !may_run => {
                return known(not_run(Reason::Cancelled, "a new message came first"), None);
            }
            Ok(PriorAttempt::Harmless) => self.conversation.doubt_about(call),
            Err(error) => return known(Started::Ended(error.into()), None),
        };
        let (span, doubt) = (self.task.execute_tool(self.known_name(call), &key), doubt.map(repeat_warning));
        let started = self.start(turn, call, Request { doubt, ..request }, share, &span).await;
        StartedCall { span: Some(span), ..known(started, None) }
    }

    fn known_name<'a>(&self, call: &'a Call) -> &'a str {
        if [READ_ON, DELEGATE].contains(&call.name.as_str()) || self.environment.gate.has_seen(&call.name) {
            &call.name
        } else {
            "unknown"
        }
    }

    async fn start(&self, turn: &OpenTurn, call: &Call, request: Request, share: usize, span: &Span) -> Started {
        if turn.ending != Ending::Done {
            return not_run(Reason::CutOff, "your reply was cut off at the output limit; make fewer or smaller calls");
        }
        if let Some(why) = &call.broken {
            return not_run(Reason::Arguments, why);
        }
        if self.conversation.setup.is_bare {
            return not_run(Reason::UnknownTool, "there are no tools here; give your answer");
        }
        if call.name == READ_ON {
            return self.read_on(&call.arguments, share).unwrap_or_else(|error| Started::Ended(error.into()));
        }
        calling::start(&self.environment.gate, &self.run, request, span).await
    }

    fn read_on(&self, arguments: &Value, share: usize) -> Result<Started, LedgerError> {
        let ReadOn { result, offset } = match ReadOn::deserialize(arguments) {
            Ok(arguments) => arguments,
            Err(error) => return Ok(not_run(Reason::Arguments, &error.to_string())),
        };
        let results = &self.conversation.results;
        let text = match (self.unmasked.get(&result), results.get(result.wrapping_sub(1))) {
            (Some(text), _) => Some(text.clone()),
            (None, Some(&(seq, index))) => {
                let event = self.environment.gate.ledger().event(seq)?;
                match event.and_then(|mut event| Entry::read(&mut event)).map(|entry| entry.record) {
                    Some(Record::Results { results }) => results.into_iter().nth(index).map(|answer| answer.text),
                    _ => None,
                }
            }
            (None, None) => {
                return Ok(not_run(Reason::Arguments, &format!("the results are numbered 1 to {}", results.len())));
            }
        };
        Ok(match text {
            None => not_run(Reason::Erased, "that result is no longer kept"),
            Some(text) if offset > text.len() => {
                not_run(Reason::Arguments, &format!("that result has only {} bytes", text.len()))
            }
            Some(text) => {
                let output = Some(Output::Text(page(&text, result, offset, share)));
                Started::Ended(Outcome { output, ..Outcome::default() }.into())
            }
        })
    }
}

fn answer(call: &Call, outcome: &Outcome, doubt: Option<String>, share: usize) -> Answer {
    let doubt = doubt.or(doubt_of(outcome));
    let output = match &outcome.output {
        Some(Output::Content(content)) if !content.blocks.is_empty() => content.to_text().into(),
        _ => outcome.output_json(),
    };
    let mut text = match output {
        Value::Null if outcome.status == Status::Ok => "Done.".into(),
        Value::Null => String::new(),
        Value::String(text) if text.is_empty() => "[Empty.]".into(),
        Value::String(text) => text,
        image if image["type"] == "image" && image["data"].is_string() => {
            format!("[An image of type {}, which cannot be shown to you.]", image["mimeType"])
        }
        value => value.to_string(),
    };
    if let Some(message) = &outcome.message {
        let doubt = doubt.as_ref().map(|doubt| format!("\nNote that {doubt}.")).unwrap_or_default();
        text = format!("{}: {message}{doubt}\n{text}", outcome.status.as_str()).trim_end().into();
    }
    Answer {
        tool: call.name.clone(),
        status: outcome.status,
        reason: outcome.reason,
        shown: if call.name == READ_ON { text.len() } else { text.floor_char_boundary(share) },
        changed: outcome.status == Status::Ok && !outcome.effects.changes.is_empty(),
        text,
        doubt,
    }
}
