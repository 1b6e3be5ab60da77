//! A table for each verdict. A verdict is written as `ok`, as its status and reason, or as `asks` and its codes.

mod after_running;
mod before_running;
mod holds;
mod targets;
mod waiting;

use std::sync::Arc;

use cofferdam_internal_grant::{Destination, Effects, Outgoing, Output, Scrubber};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::*;

const READS: Powers = Powers {
    writes: Writes::None,
    sends: false,
    sends_changes: false,
    sends_beyond_trusted: false,
    reads: Reads::Observed,
    upstream: None,
};
const WRITES: Powers = Powers { writes: Writes::Staged, ..READS };
const SENDS: Powers = Powers { sends: true, sends_beyond_trusted: true, ..READS };
const POSTS: Powers = Powers { sends_changes: true, ..SENDS };
const TRIAL: TrialRules = TrialRules { approves: false, allows_requests: false };

fn patterns(texts: &str) -> Vec<ToolPattern> {
    texts.split_whitespace().map(|text| ToolPattern::new(text).unwrap()).collect()
}

fn secrets() -> Arc<Scrubber> {
    Scrubber::new([("TOKEN", "hunter2-hunter2")]).unwrap().into()
}

/// A policy whose one role is `clerk`.
fn with_role(role: Role) -> Policy {
    let roles = [("clerk".into(), Role { name: "clerk".into(), ..role }.into())].into();
    Policy::new(Restrictions { roles, ..Restrictions::default() })
}

fn caller(role: Option<&str>) -> Identity {
    Identity { role: role.map(Into::into), agent: Some("ada".into()), run: "r".into() }
}

fn call<'a>(caller: &'a Identity, tool: &'a str, arguments: &'a Value) -> Call<'a> {
    let now = Timestamp::UNIX_EPOCH;
    Call {
        caller,
        tool,
        arguments,
        own: &[],
        bound: &[],
        dry_run: false,
        approved: Approved::No,
        mode: Mode::Live,
        now,
    }
}

fn admit(policy: &Policy, call: &Call<'_>, powers: Powers, facts: &RunFacts) -> String {
    let guards = policy.guards(call.caller.role.as_deref(), call.tool);
    verdict(
        guards
            .admit(call, powers, facts)
            .map(|admission| admission.asks.into_iter().chain(admission.doubts.map(|doubts| doubts.cause(|_| None)))),
    )
}

fn verdict(result: Result<impl IntoIterator<Item = ApprovalCause>, Stop>) -> String {
    let code = |cause: ApprovalCause| json!(cause.code)["code"].as_str().unwrap().to_owned();
    match result.map(|causes| Vec::from_iter(causes.into_iter().map(code))) {
        Ok(codes) if codes.is_empty() => "ok".into(),
        Ok(codes) => format!("asks {}", codes.join(" ")),
        Err(stop) => format!("{} {}", stop.status.as_str(), stop.reason),
    }
}

fn passes(result: Result<(), Stop>) -> String {
    verdict(result.map(|()| None))
}

fn having_read(labels: &str) -> RunFacts {
    let origin = |label: &str| labels.contains(label).then(|| format!("a tool read something {label}"));
    RunFacts { private: origin("private"), untrusted: origin("untrusted"), file: origin("file"), ..RunFacts::default() }
}

/// The host's name says what the config has said of it.
fn destination(url: &str) -> Destination {
    let url: url::Url = url.parse().unwrap();
    let is = |word: &str| url.authority().contains(word);
    Destination { is_trusted: is("trusted"), is_named: !is("open"), is_private: is("private"), url }
}

fn request<'a>(method: &'a str, to: &'a Destination) -> Outgoing<'a> {
    Outgoing { method, to, headers: &[], has_body: false, file_read: None, redirected_from: None }
}

fn remember(facts: &mut RunFacts, new: &NewVouchers) {
    for (shelf, hashes) in new.batches() {
        facts.vouchers.extend(*shelf, hashes.iter().copied(), hashes.len());
    }
}

fn with_task(mut facts: RunFacts, task: &str) -> RunFacts {
    let new = facts.vouchers.of_task(task);
    remember(&mut facts, &new);
    facts
}

/// An entry for `mail_send`. Each source is a tool and a field.
fn entry(arguments: &str, known: &[&str], from: &[(&str, &str)]) -> Arc<TargetEntry> {
    let source =
        |(tool, field): &(&str, &str)| ResultSource { tools: patterns(tool).remove(0), field: (*field).into() };
    Arc::new(TargetEntry {
        tools: patterns("mail_send"),
        arguments: arguments.split_whitespace().map(Into::into).collect(),
        links: vec!["body".into()],
        known: known.iter().map(|text| Known::new(text).unwrap()).collect(),
        from: from.iter().map(source).collect(),
        place: "line 3 of the config".into(),
    })
}

fn with_entries(targets: &[Arc<TargetEntry>]) -> Policy {
    Policy::new(Restrictions { targets: targets.into(), ..Restrictions::default() })
}

/// Lets the run see what `tool` has returned.
fn see(policy: &Policy, facts: &mut RunFacts, tool: &str, arguments: &Value, output: &Value, effects: &Effects) {
    let output = output.as_str().map_or_else(|| Output::Json(output.clone()), |text| Output::Text(text.into()));
    let returned = Returned { arguments, output: Some(&output), is_cut: false, effects };
    let new = policy.guards(None, tool).vouchers_of_result(&returned, facts);
    remember(facts, &new);
}
