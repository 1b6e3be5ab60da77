//! What the ledger and the caller are told of a call, with secrets and guarded personal data taken out.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_internal_sandbox::{Access, Effects, Output, Scrubber};
use serde::Serialize;
use serde_json::{Value, json};

use crate::guard::{Screen, Trace, fingerprint};
use crate::ledger::{Entry, Survives};
use crate::outcome::{Outcome, Status, Stop};
use crate::passage::Passage;
use crate::run::{Footprint, Run};
use crate::schema::check_bounds;
use crate::state::State;
use crate::switch;
use crate::text::shorten;

#[derive(Clone)]
pub(crate) struct Redactor {
    pub(crate) secrets: Arc<Scrubber>,
    pub(crate) arguments: Screen,
    pub(crate) results: Screen,
}

impl Redactor {
    pub(crate) fn new(secrets: Arc<Scrubber>, [arguments, results]: [Screen; 2]) -> Self {
        Self { secrets, arguments, results }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.secrets.is_empty() && self.arguments.is_empty() && self.results.is_empty()
    }

    pub(crate) fn masked(&self, mut value: Value) -> Value {
        self.secrets.json(&mut value);
        self.arguments.mask(&mut value);
        self.results.mask(&mut value);
        value
    }

    pub(crate) fn mask_text(&self, text: &mut String) {
        self.secrets.string(text);
        self.arguments.mask_text(text);
        self.results.mask_text(text);
    }

    pub(crate) fn scrub_output(&self, output: &mut Output) {
        match output {
            _ if self.secrets.is_empty() => {}
            Output::Text(text) => self.secrets.string(text),
            Output::Json(value) => self.secrets.json(value),
            Output::Image { media_type, data } => {
                self.secrets.string(media_type);
                *data = self.secrets.bytes(data).into_owned();
            }
        }
    }

    pub(crate) fn scrub_effects(&self, effects: &mut Effects) {
        if !self.is_idle() {
            effects.for_each_text(|text| self.mask_text(text));
        }
    }
}

/// The payload of a `call` event.
#[derive(Serialize)]
struct Record<'a> {
    arguments: Value,
    output: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<&'a str>,
    effects: &'a Effects,
    /// Paths that its arguments named for more than its effects show, as when it only looked at one, or wrote what
    /// was there already.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    named: BTreeMap<String, Access>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    dry_run: bool,
    /// Whether the caller got more than `output` shows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    masked: bool,
    microseconds: u64,
    /// Present if the plugin ran, now or before its diff waited.
    #[serde(skip_serializing_if = "Option::is_none")]
    ran: Option<&'a Footprint>,
}

impl Passage<'_> {
    /// Writes the call's record. The caller gets no result that the ledger lacks.
    pub(crate) fn record(mut self, ended: Result<(), Stop>) -> Outcome {
        let mut outcome = std::mem::take(&mut self.outcome);
        if let Err(Stop { status, reason, mut message }) = ended {
            self.redactor.mask_text(&mut message);
            self.redactor.scrub_effects(&mut outcome.effects);
            outcome.output = self.failed_output.take();
            (outcome.status, outcome.reason, outcome.message) = (status, Some(reason.into()), Some(message));
        }
        outcome.run = Some(self.run.id.clone());
        let has_run = self.ran || self.answer.as_ref().is_some_and(|answer| answer.claimed && answer.has_run());
        let footprint = has_run.then(|| self.footprint(&outcome));
        let arguments = std::mem::take(&mut self.request.arguments);
        let mut named = std::mem::take(&mut self.named);
        let output = self.masked_output(&outcome);
        named.iter_mut().for_each(|(path, _)| self.redactor.mask_text(path));
        named.retain(|(path, access)| {
            let is_read = *access == Access::Read && outcome.effects.read.contains(path);
            !is_read && outcome.effects.changes.iter().all(|change| change.path != *path)
        });
        let record = Record {
            named: named.into_iter().collect(),
            arguments: if check_bounds(&arguments).is_ok() { self.redactor.masked(arguments) } else { Value::Null },
            masked: self.output_is_masked || (!self.redactor.is_idle() && output != outcome.output_json()),
            output,
            message: outcome.message.as_deref(),
            effects: &outcome.effects,
            digest: self.digest,
            agent: self.run.agent.as_deref(),
            approval: outcome.approval.as_deref(),
            key: self.request.key.as_deref(),
            dry_run: self.request.dry_run,
            microseconds: self.started.elapsed().as_micros() as u64,
            ran: footprint.as_ref(),
        };
        self.redactor.mask_text(&mut self.request.tool);
        let tool = shorten(&self.request.tool, 80);
        let entry =
            Entry { status: Some(outcome.status), reason: outcome.reason.as_deref(), ..self.run.entry("call", &tool) };
        let answered = self.answer.as_ref().filter(|answer| answer.claimed);
        let recorded = self.gate.state.ledger.write(Survives::Kill, |transaction| {
            answered.map(|answer| answer.leave(transaction, &outcome)).transpose()?;
            transaction.append(&entry, &record)
        });
        tracing::debug!(status = outcome.status.as_str(), reason = outcome.reason, "call ended");
        if let Some(observer) = &self.gate.catalog.footing.observer {
            observer(self.gate.has_loaded(&tool).then_some(&tool), outcome.status, self.started.elapsed());
        }
        match recorded {
            Ok(seq) => footprint.into_iter().for_each(|footprint| self.run.note(seq, self.now, &tool, footprint)),
            // A refusal holds nothing that would have to be withheld.
            Err(_) if !self.ran && outcome.status == Status::Denied => {}
            Err(error) => {
                let committed =
                    outcome.status == Status::Ok && !self.request.dry_run && !outcome.effects.changes.is_empty();
                let files = if committed { "its changes were committed" } else { "no file was changed" };
                let message =
                    format!("the call's result is withheld because it could not be recorded, and {files}: {error}");
                return Outcome { run: outcome.run, ..Outcome::new(Status::Error, "ledger", message) };
            }
        }
        outcome
    }

    pub(crate) fn masked_output(&self, outcome: &Outcome) -> Value {
        match outcome.output {
            Some(Output::Image { .. }) => outcome.output_json(),
            _ => self.redactor.masked(outcome.output_json()),
        }
    }

    fn footprint(&self, outcome: &Outcome) -> Footprint {
        let Effects { private, untrusted, changes, .. } = &outcome.effects;
        let watches_loops = self.role.is_some_and(|role| role.loops.is_some()) && outcome.status != Status::Pending;
        let trace = watches_loops.then(|| Trace {
            call: self.fingerprint(),
            changed: outcome.status == Status::Ok && !changes.is_empty(),
            result: fingerprint(json!([outcome.status, outcome.output_json(), outcome.message, changes])),
        });
        Footprint { private: private.clone(), untrusted: untrusted.clone(), trace, uncounted: !self.ran }
    }
}

impl Run {
    pub(crate) fn entry<'a>(&'a self, kind: &'a str, tool: &'a str) -> Entry<'a> {
        Entry { run: Some(&self.id), role: self.role.as_deref(), tool: Some(tool), ..Entry::of(kind) }
    }
}

impl State {
    /// The last steps before anything leaves the sandbox: the kill switch, and a record of what is about to happen.
    pub(crate) fn intend(&self, run: &Run, tool: &str, survives: Survives, intent: Value) -> Result<(), Stop> {
        self.check_switch(run, tool)?;
        self.ledger.write(survives, |transaction| {
            // What a replica knows of the switch may be as old as its lease, which is too old for an effect.
            if transaction.is_postgres()
                && let Err(stop) = switch::check(&switch::recorded(transaction)?, run, tool)
            {
                return Ok(Err(stop));
            }
            transaction.append(&run.entry("intent", tool), &intent).map(|_| Ok(()))
        })?
    }
}
