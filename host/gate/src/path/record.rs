//! The last stage: the ledger gets the call's event, and only then does the caller get its outcome.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::Path;

use cofferdam_internal_grant::{Access, Cut, Effects, FileVersion, Output};
use cofferdam_internal_policy::{
    Footprint, NeededFacts, NewVouchers, Reason, Returned, RunFacts, Shown, Status, Stop, Trace, Versions,
    check_bounds, fingerprint,
};
use cofferdam_internal_store::{CallEvent, CallInFlight, LedgerError, Outcome, blocking, output_json, recorded_output};
use cofferdam_internal_text::shorten;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::Call;
use super::child::Occasion;
use super::commit::Committed;
use super::evidence::{EarlyEnd, Evidence, Halted, Reply, Source};

/// The end of the path.
pub(crate) struct Recorded {
    pub(crate) outcome: Outcome,
    pub(super) evidence: Box<Evidence>,
}

pub(super) async fn record(
    call: &Call<'_>,
    in_flight: Option<CallInFlight<'_>>,
    ended: Result<Committed, Halted>,
) -> Recorded {
    let mut ending = match ended {
        Ok(committed) => {
            let (reply, evidence) = committed.into_parts();
            Ending::of_success(call, reply, evidence)
        }
        Err(halted) => Ending::of_halt(call, halted),
    };
    if call.child.as_ref().is_some_and(|child| matches!(child.occasion, Occasion::Again)) {
        return Recorded { outcome: ending.outcome, evidence: ending.evidence };
    }
    let written = match (ending.split_off_event(call), ending.evidence.used_approval.take()) {
        // Its approval is settled in the same transaction, whose failure must not fail other calls.
        (Ok(event), Some(used)) => call.gate.store.record_approved_call(used, &event, &ending.outcome),
        (Ok(event), None) => match in_flight {
            Some(in_flight) => in_flight.record(event).await,
            None => call.gate.store.begin_call().record_alone(&event),
        },
        (Err(error), _) => Err(error),
    };
    ending.release(call, written)
}

/// Records a call that was refused before it could take the path.
pub(super) fn record_refusal(call: &Call<'_>, halted: Halted) -> Outcome {
    Ending::of_halt(call, halted).record_alone(call)
}

/// Writes the record that a dead process could not, from the `intent` of a commit that is known to stand.
pub(crate) fn record_recovered(call: &Call<'_>, arguments: Value, mut intent: Value) -> Result<Outcome, LedgerError> {
    let (mut evidence, mut result) = (Evidence::new(call, arguments, Vec::new()), intent["result"].take());
    evidence.effects = Effects::deserialize(&result["effects"])?;
    evidence.source = Some(if result["ran"] == true { Source::Tool } else { Source::Approval });
    let reply = Reply {
        output: recorded_output(result["output"].take()),
        cut: Option::deserialize(&result["cut"])?,
        written: Vec::deserialize(&intent["written"]).unwrap_or_default(),
        ..Reply::default()
    };
    let ending = Ending { output_is_masked: result["masked"] == true, ..Ending::of_success(call, reply, evidence) };
    Ok(ending.record_alone(call))
}

/// A call that has ended, and whose caller has not been told.
struct Ending {
    outcome: Outcome,
    evidence: Box<Evidence>,
    /// The versions of files that its commit has left.
    written: Vec<FileVersion>,
    /// Whether the output comes from the ledger, and lacks personal data.
    output_is_masked: bool,
}

/// The payload of a `call` event.
#[derive(Serialize)]
struct CallPayload<'a> {
    arguments: Value,
    output: Value,
    /// What an MCP client gets besides the structured content of an upstream.
    #[serde(skip_serializing_if = "Option::is_none")]
    texts: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cut: Option<&'a Cut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    effects: &'a Effects,
    /// Paths that the arguments named for more than the effects show, as when the call only looked at one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    named: BTreeMap<String, Access>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<&'a str>,
    /// JSON pointers to the parts of the arguments that the operator wrote.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    own: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    /// Whether the caller got more than `output` shows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    masked: bool,
    /// For a child: the `tool` and the `call` of its parent, and its own `index` among the children of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    parent: Option<&'a Value>,
    /// For a parent: what its children name it by.
    #[serde(skip_serializing_if = "Option::is_none")]
    call: Option<&'a str>,
    /// For either: whether it needed a person by itself. Its status does not tell, since one can wait for the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    asks: Option<bool>,
    microseconds: u64,
    /// Present if the tool ran, now or before its diff waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    ran: Option<&'a Footprint>,
}

impl Ending {
    fn of_success(call: &Call<'_>, reply: Reply, mut evidence: Box<Evidence>) -> Self {
        let Reply { output, cut, message, diff, written } = reply;
        let (effects, approval) = (take(&mut evidence.effects), evidence.approval.take());
        let outcome = Outcome { output, cut, message, diff, effects, approval, ..Outcome::default() };
        Self { written, ..Self::new(call, outcome, evidence) }
    }

    fn of_halt(call: &Call<'_>, Halted { why, mut evidence }: Halted) -> Self {
        let outcome = match why {
            EarlyEnd::Answered(outcome) => *outcome,
            EarlyEnd::Stop(mut stop) => {
                if let Some(script) = evidence.script.as_ref().filter(|_| stop.status != Status::Pending) {
                    script.tell_of_sends(&mut stop.message);
                }
                call.redactor.mask_text(&mut stop.message);
                call.redactor.mask_effects(&mut evidence.effects);
                let (output, approval) = (evidence.failed_output.take(), evidence.approval.take());
                Outcome { output, approval, effects: take(&mut evidence.effects), ..stop.into() }
            }
        };
        Self::new(call, outcome, evidence)
    }

    fn new(call: &Call<'_>, mut outcome: Outcome, evidence: Box<Evidence>) -> Self {
        call.redactor.mask_logins(outcome.message.as_mut(), &mut outcome.effects);
        outcome.run = Some(call.run.id().into());
        if call.request.parent.is_some() {
            let changes = take(&mut outcome.effects.changes);
            outcome.effects.staged = if outcome.status == Status::Ok { changes } else { Vec::new() };
        }
        Self { outcome, evidence, written: Vec::new(), output_is_masked: false }
    }

    fn record_alone(mut self, call: &Call<'_>) -> Outcome {
        let written = self.split_off_event(call).and_then(|event| call.gate.store.begin_call().record_alone(&event));
        self.release(call, written).outcome
    }

    /// Makes the event, and leaves in the outcome only what the caller may be told.
    fn split_off_event(&mut self, call: &Call<'_>) -> Result<CallEvent, LedgerError> {
        let event = self.event(call);
        if self.evidence.source.is_some() && self.evidence.asks.must_wait() && call.child.is_none() {
            self.withhold();
        }
        event
    }

    /// The event holds no secret, login or guarded personal data.
    fn event(&mut self, call: &Call<'_>) -> Result<CallEvent, LedgerError> {
        let footprint = self.evidence.source.map(|source| self.footprint(call, source)).transpose()?;
        let (redactor, outcome, evidence) = (&call.redactor, &self.outcome, &mut self.evidence);
        // The parent of a child that waits shows its arguments to a person.
        let arguments =
            if outcome.status == Status::Pending { evidence.arguments.clone() } else { take(&mut evidence.arguments) };
        let needs_person = evidence.had_own_asks || !evidence.asks.own().is_empty();
        let output = masked_output(call, outcome.output.as_ref());
        let texts =
            if let Some(Output::Content(content)) = &outcome.output { content.texts_left_out() } else { Vec::new() };
        let payload = CallPayload {
            arguments: if check_bounds(&arguments).is_ok() {
                redactor.masked_arguments(arguments)
            } else {
                Value::Null
            },
            masked: self.output_is_masked || (!redactor.is_idle() && !is_whole(&output, outcome.output.as_ref())),
            output,
            texts: (!texts.is_empty()).then(|| redactor.masked_reply(json!(texts))),
            cut: outcome.cut.as_ref(),
            message: outcome.message.as_deref(),
            effects: &outcome.effects,
            named: self.named_beyond_effects(call),
            digest: self.evidence.digest.as_deref(),
            agent: call.run.identity.agent.as_deref(),
            own: &call.request.own,
            approval: outcome.approval.as_deref(),
            key: call.request.key.as_deref().filter(|_| call.child.is_none()),
            parent: call.child.as_ref().map(|child| &child.link),
            call: self.evidence.script.as_ref().map(|script| script.id.as_str()),
            asks: (call.child.is_some() || self.evidence.script.is_some()).then_some(needs_person),
            dry_run: call.request.dry_run,
            microseconds: call.started.elapsed().as_micros() as u64,
            ran: footprint.as_ref(),
        };
        let mut tool = call.request.tool.clone();
        redactor.mask_text(&mut tool);
        Ok(CallEvent {
            run: call.run.id().into(),
            role: call.run.identity.role.clone(),
            tool: shorten(&tool, 80).into(),
            status: outcome.status,
            reason: outcome.reason,
            payload: call.gate.store.prepare(&payload)?,
            footprint,
        })
    }

    fn named_beyond_effects(&self, call: &Call<'_>) -> BTreeMap<String, Access> {
        let (mut named, Effects { read, changes, staged, .. }) = (self.evidence.named.clone(), &self.outcome.effects);
        named.iter_mut().for_each(|(path, _)| call.redactor.mask_text(path));
        named.retain(|(path, access)| {
            let was_read = *access == Access::Read && read.contains(path);
            !was_read && changes.iter().chain(staged).all(|change| change.path != *path)
        });
        named.into_iter().collect()
    }

    /// What the call adds to the facts of its run.
    fn footprint(&mut self, call: &Call<'_>, source: Source) -> Result<Footprint, LedgerError> {
        let (Outcome { status, output, cut, message, effects, .. }, evidence) = (&self.outcome, &mut self.evidence);
        let (tool, arguments) = (&call.request.tool, &evidence.arguments);
        let trace = (call.guards.watches_loops() && *status != Status::Pending).then(|| {
            let result = fingerprint(json!([status, output_json(output.as_ref()), message, effects.changes]));
            Trace::new(
                &call.fingerprint(arguments),
                &result,
                *status == Status::Ok && !(effects.changes.is_empty() && effects.staged.is_empty()),
            )
        });
        let shown = Shown {
            tool,
            is_bundled: call.gate.catalog.is_bundled(tool),
            arguments,
            status: *status,
            output: output.as_ref(),
            is_cut: cut.is_some(),
        };
        let (mut seen, mut scanned) = (take(&mut evidence.opened.read), take(&mut evidence.opened.scanned));
        if !shown.shows(&seen) {
            scanned.append(&mut seen);
        }
        seen.append(&mut self.written);
        let output = if *status == Status::Ok { output.as_ref() } else { None };
        let returned = Returned { arguments, output, is_cut: cut.is_some(), effects };
        let mut vouchers = NewVouchers::default();
        // A parent can return anything that a child has given it.
        if call.guards.may_vouch(&returned) && evidence.script.is_none() {
            let of_result = |facts: &RunFacts| call.guards.vouchers_of_result(&returned, facts);
            vouchers = blocking(|| call.run.with_facts(&call.gate.store, NeededFacts::VOUCHERS, of_result))?;
        }
        let has_committed = *status == Status::Ok && !call.request.dry_run && !effects.changes.is_empty();
        Ok(Footprint {
            private: effects.private.clone(),
            untrusted: effects.untrusted.clone(),
            file: if call.run.is_known_to_have_read() { None } else { effects.read.first().cloned() },
            private_sources: if effects.private.is_some() { evidence.private_sources.clone() } else { BTreeSet::new() },
            has_unlisted_writes: has_committed && !call.guards.lists_writes(),
            vouchers,
            uncounted: matches!(source, Source::Approval | Source::HeldRequest),
            trace: trace.map(|trace| (call.now, trace)),
            versions: Versions { seen, scanned },
        })
    }

    /// Takes out of the outcome of a call that has run without its approval all that the tool could have chosen: its
    /// prints, and the paths that its arguments do not name. The ledger keeps them.
    fn withhold(&mut self) {
        let is_named = |path: &str| self.evidence.named.iter().any(|(named, _)| Path::new(named).starts_with(path));
        let Effects { mut read, mut changes, requests, read_only, unstaged, .. } = take(&mut self.outcome.effects);
        read.retain(|path| is_named(path));
        changes.retain(|change| is_named(&change.path));
        self.outcome.effects = Effects { read, changes, requests, read_only, unstaged, ..Effects::default() };
        (self.outcome.output, self.outcome.cut) = (None, None);
    }

    /// The caller gets no result that the ledger lacks.
    fn release(self, call: &Call<'_>, written: Result<(), LedgerError>) -> Recorded {
        let (Self { mut outcome, mut evidence, .. }, tool) = (self, call.request.tool.as_str());
        tracing::debug!(status = outcome.status.as_str(), reason = outcome.reason.map(Reason::as_str), "call ended");
        if let Some(observer) = &call.gate.catalog.runtime.observer {
            observer(call.gate.catalog.has_seen(tool).then_some(tool), outcome.status, call.started.elapsed());
        }
        if written.is_ok() && evidence.source.is_some() && !outcome.effects.read.is_empty() {
            call.run.note_read();
        }
        // A refusal of a call that has not run holds nothing that would have to be withheld.
        let is_bare_refusal = evidence.source.is_none() && outcome.status == Status::Denied;
        if let Err(error) = written
            && !is_bare_refusal
        {
            let has_committed =
                outcome.status == Status::Ok && !call.request.dry_run && !outcome.effects.changes.is_empty();
            let files = if has_committed { "its changes were committed" } else { "no file was changed" };
            let message =
                format!("the call's result is withheld because it could not be recorded, and {files}: {error}");
            outcome = Outcome { run: outcome.run, ..Stop::new(Status::Error, Reason::Ledger, message).into() };
        }
        evidence.turn = None;
        Recorded { outcome, evidence }
    }
}

/// Whether masking has left `output` as it was.
fn is_whole(masked: &Value, output: Option<&Output>) -> bool {
    match output {
        Some(Output::Text(text)) => masked == text,
        Some(Output::Json(value)) => masked == value,
        Some(Output::Content(content)) => *masked == content.to_json(),
        Some(Output::Image { .. }) | None => true,
    }
}

/// An output as the ledger may hold it.
pub(super) fn masked_output(call: &Call<'_>, output: Option<&Output>) -> Value {
    match output {
        Some(Output::Image { .. }) => output_json(output),
        Some(Output::Content(content)) if content.blocks.iter().any(|block| block.bytes.is_some()) => {
            let mut masked = content.clone();
            masked.values_mut().for_each(|value| *value = call.redactor.masked_reply(value.take()));
            masked.to_json()
        }
        _ => call.redactor.masked_reply(output_json(output)),
    }
}
