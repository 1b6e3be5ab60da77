//! What a harness needs of the gate besides calls. The gate stores its notes and does not read them.

use std::path::Path;
use std::sync::Arc;

use cofferdam_internal_sandbox::{Effects, host_path};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::catalog::ToolInfo;
use crate::config::OneOff;
use crate::gate::Gate;
use crate::guard::{Loops, Screen};
use crate::ledger::{Entry, Filter, LedgerError};
use crate::outcome::{Outcome, Status};
use crate::record::Redactor;
use crate::run::{CONTEXT, Caller, Footprint, Run};

/// The part of a harness's event that stays when its payload is erased.
#[derive(Clone, Copy, Default)]
pub struct Note<'a> {
    /// None of the gate's own kinds.
    pub kind: &'a str,
    /// How something ended.
    pub status: Option<Status>,
    /// A stable code for why.
    pub reason: Option<&'a str>,
}

impl Run {
    fn note_entry<'a>(&'a self, Note { kind, status, reason }: Note<'a>) -> Entry<'a> {
        Entry { kind, run: Some(&self.id), role: self.role.as_deref(), tool: None, status, reason }
    }
}

impl Gate {
    /// Appends an event to the run, and returns its number. Its texts must have been through [`Gate::mask`].
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn note(&self, run: &Run, note: Note<'_>, payload: &impl Serialize) -> Result<i64, LedgerError> {
        self.state.ledger.append(&run.note_entry(note), payload)
    }

    /// Takes out of `value` what the record of a call of `tool` would lack, and says whether there was any. With no
    /// tool, only the guards for all tools apply.
    pub fn mask(&self, run: &Run, tool: Option<&str>, value: &mut Value) -> bool {
        let config = self.config();
        let screens = Screen::of(&config.policy.personal_data, run.role.as_deref(), tool.unwrap_or_default());
        let redactor = Redactor::new(config.scrubber.clone(), screens);
        let masked = (!redactor.is_idle()).then(|| redactor.masked(value.clone())).filter(|masked| masked != value);
        masked.map(|masked| *value = masked).is_some()
    }

    /// Takes out of `value` what the record of any call in `role` would lack.
    pub fn mask_for_role(&self, role: Option<&str>, value: &mut Value) {
        let screens = Screen::of_role(self.config().policy.personal_data.iter(), role);
        *value = Redactor::new(self.config().scrubber.clone(), screens).masked(value.take());
    }

    /// [`Gate::mask`] for a text.
    pub fn mask_text(&self, run: &Run, tool: Option<&str>, text: &mut String) -> bool {
        let mut value = Value::String(std::mem::take(text));
        let masked = self.mask(run, tool, &mut value);
        if let Value::String(clean) = value {
            *text = clean;
        }
        masked
    }

    /// Another caller in the same run, who shares its labels and its undo.
    pub fn beside(&self, run: &Run, role: Option<&str>, agent: Option<&str>) -> Arc<Run> {
        let (role, agent) = (role.map(Into::into), agent.map(Into::into).or(run.agent.clone()));
        Run::new(Caller { role, agent, ..run.caller() }).with_past_of(Some(run)).into()
    }

    /// One tool, whoever may call it.
    ///
    /// # Errors
    /// Why there is no such tool.
    pub async fn describe(&self, tool: &str) -> Result<&ToolInfo, String> {
        self.catalog.find(tool).await.map(|(plugin, index)| &plugin.tools[index].info).map_err(|stop| stop.message)
    }

    /// Removes secrets from a value that is on its way to a model or a person.
    pub fn scrub_json(&self, value: &mut Value) {
        self.config().scrubber.json(value);
    }

    /// Whether [`Gate::mask`] can ever find something.
    pub fn masks_anything(&self) -> bool {
        !self.config().scrubber.is_empty() || !self.config().policy.personal_data.is_empty()
    }

    /// Whether a guard looks for personal data in the run's calls of `tool`.
    pub fn screens(&self, run: &Run, tool: &str) -> bool {
        Screen::of(&self.config().policy.personal_data, run.role.as_deref(), tool)
            .iter()
            .any(|screen| !screen.is_empty())
    }

    /// Whether a plugin that has loaded offers `tool`.
    pub fn has_loaded(&self, tool: &str) -> bool {
        self.catalog.loaded(tool).is_some_and(|plugin| plugin.tools.iter().any(|offered| offered.info.name == tool))
    }

    /// The grants that the gate was opened with, beyond the config's.
    pub fn one_off(&self) -> Option<&OneOff> {
        self.catalog.footing.one_off.as_deref()
    }

    /// Removes secrets from text that is on its way to a model.
    pub fn scrub(&self, text: &mut String) {
        self.config().scrubber.string(text);
    }

    /// Records that a model is given the file at `path`, so that the run has that file's labels.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn note_context(&self, run: &Run, path: &str) -> Result<(), LedgerError> {
        let config = self.config();
        let spelled = host_path(&config.workspace.base, Path::new(path));
        let names = [spelled.canonicalize().unwrap_or_else(|_| spelled.clone()), spelled];
        let labels = [&config.labels.private, &config.labels.untrusted]
            .map(|labelled| names.iter().any(|name| labelled.has_path(name)));
        self.note_labels(run, labels, path, json!({ "path": path }))
    }

    /// Gives `to` the labels of `from`, whose caller hands it a task or an input that may hold all that it has read.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn pass_labels(&self, from: &Run, to: &Run) -> Result<(), LedgerError> {
        let labels = from.past(&self.state.ledger).map(|past| [&past.private, &past.untrusted].map(Option::is_some))?;
        if labels.contains(&true) { self.note_passed(to, labels, &from.id) } else { Ok(()) }
    }

    fn note_passed(&self, to: &Run, labels: [bool; 2], from: &str) -> Result<(), LedgerError> {
        self.note_labels(to, labels, &format!("what its caller had read in run {from}"), json!({ "run": from }))
    }

    /// Does again, under today's config, what the payload of a `context` event records.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn note_context_again(&self, run: &Run, payload: &Value) -> Result<(), LedgerError> {
        let labels = ["private", "untrusted"].map(|label| !payload["ran"][label].is_null());
        match payload["path"].as_str() {
            Some(path) => self.note_context(run, path),
            None => self.note_passed(run, labels, payload["run"].as_str().unwrap_or_default()),
        }
    }

    /// `labels` says whether `source` is private, and whether it is untrusted.
    fn note_labels(&self, run: &Run, labels: [bool; 2], source: &str, mut payload: Value) -> Result<(), LedgerError> {
        let [private, untrusted] = labels.map(|has| has.then(|| source.to_owned()));
        let footprint = Footprint { private, untrusted, trace: None, uncounted: true };
        payload["ran"] = json!(footprint);
        let seq = self.note(run, Note { kind: "context", ..Note::default() }, &payload)?;
        run.note(seq, Timestamp::now(), CONTEXT, footprint);
        Ok(())
    }

    /// Looks at the kill switch for the run as a whole.
    ///
    /// # Errors
    /// It is on for everything, or for the run's role or agent.
    pub fn check_switch(&self, run: &Run) -> Result<(), Box<Outcome>> {
        Ok(self.state.check_switch(run, "")?)
    }

    /// Completes when [`Gate::check_switch`] would fail.
    pub async fn killed(&self, run: &Run) -> Box<Outcome> {
        self.state.killed(run, "").await.into()
    }

    /// The loop thresholds of the run's role.
    pub fn loops(&self, run: &Run) -> Option<Loops> {
        self.config().policy.roles.get(run.role.as_ref()?)?.loops
    }

    /// Whether a call of `tool` gets the same verdict while others are in flight as it would after them.
    pub async fn may_overlap(&self, tool: &str) -> bool {
        let only_reads = |(plugin, index): (&crate::catalog::Loaded, usize)| !plugin.tools[index].info.may_change;
        !self.config().policy.rules.iter().any(|rule| rule.looks_back(tool))
            && self.catalog.find(tool).await.is_ok_and(only_reads)
    }

    /// What all calls of a run did. Its `changes` are those that were committed.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn effects_of(&self, run: &str) -> Result<Effects, LedgerError> {
        let mut all = Effects::default();
        self.state.ledger.for_each(&Filter::of_run(run, &["call"]), |event| {
            // The record of an approved diff repeats what its call read and sent.
            let is_repeat = event.payload.as_ref().is_some_and(|payload| payload["ran"]["uncounted"] == true);
            let Some(Outcome { status, effects, .. }) = Outcome::from_event(event) else { return Ok(()) };
            all.changes.extend(effects.changes.into_iter().filter(|_| status == Status::Ok));
            if !is_repeat {
                all.read.extend(effects.read);
                all.requests.extend(effects.requests);
                all.refused.extend(effects.refused);
                all.omitted += effects.omitted;
                all.private = all.private.take().or(effects.private);
                all.untrusted = all.untrusted.take().or(effects.untrusted);
            }
            Ok::<_, LedgerError>(())
        })?;
        Ok(all)
    }
}
