//! What one event says of its run.

use cofferdam_internal_text::shorten;
use serde_json::Value;

use super::super::rows::{Ending, IndexedRun, RunSort, is_failure};
use super::super::terms::{self, TASK_BYTES, TEXT_BYTES, words, words_in};
use crate::ledger::{Event, subject_of};

const MAX_PURPOSE: usize = 200;
const MAX_NAMES: usize = 8;

pub(super) fn ending_of(event: &Event) -> Option<Ending> {
    Some(Ending { status: event.status.clone()?, reason: event.reason.clone() })
}

pub(super) fn terms_of_changes(event: &Event) -> impl Iterator<Item = String> {
    event.changed_paths().map(terms::changed)
}

fn note_name(names: &mut Vec<String>, name: &str) {
    if names.len() < MAX_NAMES && names.iter().all(|known| known != name) {
        names.push(name.into());
    }
}

fn text<'a>(event: &'a Event, field: &str) -> &'a str {
    event.field(field).as_str().unwrap_or_default()
}

/// The sort of run that the event belongs in, and what such a run is for if this is how it begins.
fn beginning(event: &Event) -> (RunSort, Option<String>) {
    let (sort, purpose) = match event.kind.as_str() {
        "call" if event.field("parent").is_null() => (
            RunSort::Calls,
            format!("{} {}", event.tool.as_deref().unwrap_or_default(), subject_of(event.field("arguments"))),
        ),
        "intent" if event.field("undoes").is_string() => (RunSort::Undo, format!("Undo of {}", text(event, "undoes"))),
        "agent" => return (RunSort::Agent, None),
        "task" => (RunSort::Agent, text(event, "text").into()),
        "flow" => (RunSort::Flow, format!("{} {}", text(event, "file"), subject_of(event.field("input")))),
        "eval" => (RunSort::Eval, format!("Eval of {}", text(event, "suite"))),
        _ => return (RunSort::Calls, None),
    };
    let line = Vec::from_iter(purpose.split_whitespace().take(MAX_PURPOSE)).join(" ");
    (sort, event.payload.is_some().then(|| shorten(&line, MAX_PURPOSE).into()))
}

/// Brings `run` up to date, but for its counts of calls, and gives the terms that it can now be found by.
pub(super) fn take_in(run: &mut IndexedRun, event: &Event) -> Vec<String> {
    (run.updated, run.last_event) = (event.time, event.seq);
    run.is_erased |= event.payload.is_none();
    event.role.iter().for_each(|role| note_name(&mut run.roles, role));
    let mut found_by = Vec::from_iter(event.role.as_deref().map(terms::role));
    if run.purpose.is_none() || event.kind != "call" {
        let (sort, purpose) = beginning(event);
        if sort > run.sort || (sort == run.sort && run.purpose.is_none()) {
            (run.sort, run.purpose) = (sort, purpose);
        }
    }
    if let Some(agent) = event.field("agent").as_str().or(event.field("token").as_str()) {
        found_by.push(terms::agent(agent));
        if event.kind != "token" {
            note_name(&mut run.agents, agent);
        }
    }
    let is_own_ending = match (run.sort, event.kind.as_str()) {
        (RunSort::Calls, "call") => event.field("parent").is_null(),
        (RunSort::Agent, "agent" | "task" | "end") => event.field("thread").is_null() && run.eval.is_none(),
        (RunSort::Flow, "flow") | (RunSort::Eval, "eval") => true,
        _ => false,
    };
    if is_own_ending {
        run.ending = ending_of(event);
    }
    if (is_own_ending || event.kind == "trial")
        && let Some(status) = event.status.as_deref().filter(|status| *status != "pending")
    {
        found_by.extend([terms::status(status)].into_iter().chain(is_failure(status).then(|| terms::status("failed"))));
    }
    match event.kind.as_str() {
        "call" => {
            found_by.extend(terms_of_changes(event).inspect(|_| run.has_changes = true));
            found_by.extend(words_in(event.field("arguments")));
            found_by.extend(event.tool.iter().chain(&event.reason).flat_map(|name| words(name, TEXT_BYTES)));
        }
        "intent" => run.undoes = run.undoes.take().or_else(|| event.field("undoes").as_str().map(Into::into)),
        "undo" => run.has_undo |= event.status.as_deref() == Some("ok"),
        "task" => found_by.extend(words(text(event, "text"), TASK_BYTES)),
        "flow" => found_by.extend(words_in(event.field("input"))),
        "trial" => {
            run.trials += 1;
            run.passed += i64::from(event.status.as_deref() == Some("ok"));
        }
        _ => {}
    }
    let named = ["message", "file", "suite", "task", "undoes"].map(|field| event.field(field));
    found_by.extend(named.into_iter().filter_map(Value::as_str).flat_map(|text| words(text, TEXT_BYTES)));
    found_by
}

/// What counts of a trial is whether it passed, and not whether its agent gave an answer.
pub(super) fn note_verdict(trial: &mut IndexedRun, event: &Event) {
    (trial.eval, trial.ending) = (event.run.clone(), ending_of(event));
}
