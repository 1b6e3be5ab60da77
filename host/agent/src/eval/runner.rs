//! Tries each task of a suite k times. Each trial is recorded as it ends, so an eval that is stopped can go on.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use cofferdam_internal_engine::blames_conversation;
use cofferdam_internal_gate::{
    Caller, CancellationToken, Claim, Filter, Ledger, LedgerError, Note, NoteKind, Run, misused,
};
use cofferdam_internal_policy::{Reason, Status};
use futures::StreamExt;
use serde_json::{Value, json};

use super::report::Report;
use super::suite::Suite;
use super::trial::{self, TrialRecord, Verdict};
use crate::harness::Harness;
use crate::{Stopped, stopped};

/// Whether trials get the accepted guidelines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guidance {
    /// As any run does.
    On,
    /// None does.
    Off,
    /// Each task is tried both ways.
    Both,
}

/// An eval, which no other process can drive while this exists.
pub struct Eval {
    harness: Arc<Harness>,
    suite: Suite,
    run: Arc<Run>,
    /// Whether each arm is guided.
    arms: &'static [bool],
    tried: Vec<TrialRecord>,
    _claim: Claim,
}

/// The trials of an eval, oldest first. Once a trial has passed or failed, no later record of it counts.
pub(crate) fn trials_of(ledger: &Ledger, eval: &str) -> Result<Vec<TrialRecord>, Stopped> {
    let (mut all, mut settled) = (Vec::new(), HashSet::new());
    ledger.for_each(&Filter::of_run(eval, &[NoteKind::Trial.as_str()]), |event| {
        let read = event.payload.and_then(read_trial);
        let tried = read.ok_or_else(|| {
            stopped(Status::Invalid, Reason::Erased, format!("part of eval {eval} has been erased; run it anew"))
        })?;
        if tried.verdict == Verdict::Outage || settled.insert((tried.task.clone(), tried.trial, tried.guided)) {
            all.push(tried);
        }
        Ok::<_, Stopped>(())
    })?;
    Ok(all)
}

/// A record with no `is_rejected` calls every failure of an engine an outage, so its message has to tell them apart.
fn read_trial(payload: Value) -> Option<TrialRecord> {
    let is_classified = payload.get("is_rejected").is_some();
    let mut tried: TrialRecord = serde_json::from_value(payload).ok()?;
    if !is_classified && tried.verdict == Verdict::Outage && tried.why.as_deref().is_some_and(blames_conversation) {
        (tried.verdict, tried.is_rejected) = (Verdict::Fail, true);
    }
    Some(tried)
}

/// Whether `run` is a trial of a task that is kept apart from those that guidelines are drawn from.
pub(crate) fn is_variant(ledger: &Ledger, run: &str) -> Result<bool, Stopped> {
    let mut found = false;
    ledger.for_each(&Filter { kinds: vec![NoteKind::Trial.as_str().into()], ..Filter::default() }, |event| {
        found |= event.payload.is_some_and(|tried| tried["run"] == run && tried["is_variant"] == true);
        Ok::<_, Stopped>(())
    })?;
    Ok(found)
}

impl Eval {
    /// Begins an eval, or takes over the one with the id `resume`.
    ///
    /// # Errors
    /// There is no such eval, it was of another suite, or there is no guideline to compare with.
    pub fn open(
        harness: &Arc<Harness>,
        suite: Suite,
        guidance: Guidance,
        resume: Option<String>,
    ) -> Result<Self, Stopped> {
        let all = if matches!(guidance, Guidance::Off) { Vec::new() } else { harness.guidelines().all()? };
        let given: Vec<_> =
            all.iter().filter(|guideline| guideline.accepted_by.is_some()).map(|guideline| &guideline.id).collect();
        let arms = match guidance {
            Guidance::On => &[true][..],
            Guidance::Off => &[false],
            Guidance::Both if !given.is_empty() => &[false, true],
            Guidance::Both => {
                return Err(misused(
                    "no guideline is accepted, so there is nothing to compare; see `cofferdam guidelines list`".into(),
                ));
            }
        };
        let (gate, is_resumed) = (&harness.gate, resume.is_some());
        let run = gate.run(Caller { role: suite.role.clone(), agent: None, run: resume })?;
        let claim = harness.claim(run.id())?;
        let models: BTreeMap<_, _> =
            harness.settings().engines.iter().map(|(name, engine)| (name, engine.model.get_ref())).collect();
        let terms = json!({
            "suite": suite.name, "digest": suite.digest, "k": suite.k, "arms": arms, "engines": models, "guidelines": given,
        });
        if is_resumed {
            let mut began = None;
            gate.ledger().for_each(&Filter::of_run(run.id(), &[NoteKind::Eval.as_str()]), |event| {
                // An event with a status is an ending.
                if event.status.is_none() {
                    began = event.payload;
                }
                Ok::<_, Stopped>(())
            })?;
            let unknown = || {
                stopped(
                    Status::Invalid,
                    Reason::UnknownRun,
                    format!("the ledger has no eval `{}`; `cofferdam log --kind eval` shows them", run.id()),
                )
            };
            if began.ok_or_else(unknown)? != terms {
                return Err(misused(format!(
                    "eval {} had another suite, flow, role, k, model or guidelines; run it as it was, or anew",
                    run.id()
                )));
            }
        } else {
            gate.note(&run, Note::of(NoteKind::Eval), &terms)?;
        }
        let mut tried = trials_of(gate.ledger(), run.id())?;
        tried.retain(|tried| tried.verdict != Verdict::Outage);
        Ok(Self { harness: harness.clone(), suite, run, arms, tried, _claim: claim })
    }

    /// The id by which it is resumed, and guidelines are drawn from it.
    pub fn id(&self) -> &str {
        self.run.id()
    }

    /// How many trials are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (self.tried.len(), self.suite.tasks.len() * self.suite.k as usize * self.arms.len())
    }

    fn record_end(&self, status: Status, reason: Option<Reason>, message: Option<&str>) -> Result<i64, LedgerError> {
        let (gate, mut payload) = (&self.harness.gate, json!({ "suite": self.suite.name, "message": message }));
        gate.mask(&self.run, None, &mut payload["message"]);
        gate.note(
            &self.run,
            Note { kind: NoteKind::Eval, status: Some(status), reason: reason.map(Reason::as_str) },
            &payload,
        )
    }

    /// Makes the trials that are left, `jobs` at a time, and tells `ended` of each whether it passed. The reports are one,
    /// or that without guidelines and that with.
    ///
    /// # Errors
    /// It was stopped, or a trial cannot be set up. Those that have ended are kept.
    pub async fn go(
        mut self,
        jobs: usize,
        cancel: &CancellationToken,
        ended: impl Fn(bool),
    ) -> Result<Vec<Report>, Stopped> {
        let (Self { harness, suite, run, arms, .. }, stop) = (&self, cancel.child_token());
        let done: HashSet<_> =
            self.tried.iter().map(|tried| (tried.task.as_str(), tried.trial, tried.guided)).collect();
        // Round by round, so that a bad spell of the engine falls on all tasks and both arms alike.
        let all = (1..=suite.k).flat_map(|trial| {
            suite.tasks.iter().flat_map(move |task| arms.iter().map(move |guided| (task, trial, *guided)))
        });
        let left = all
            .filter(|(task, trial, guided)| !done.contains(&(task.id.as_str(), *trial, *guided)))
            .take_while(|_| !stop.is_cancelled());
        let mut running = futures::stream::iter(left)
            .map(|(task, trial, guided)| trial::run(harness, suite, task, (trial, guided), &stop))
            .buffer_unordered(jobs);
        let (mut new, mut obstacle) = (Vec::new(), None);
        while let Some(tried) = running.next().await {
            let recorded = tried.and_then(|tried| {
                let (status, reason) =
                    [(Status::Ok, None), (Status::Error, Some("failed")), (Status::Error, Some("outage"))]
                        [tried.verdict as usize];
                harness.gate.note(run, Note { kind: NoteKind::Trial, status: Some(status), reason }, &tried)?;
                ended(tried.verdict == Verdict::Pass);
                Ok(tried)
            });
            match recorded {
                Ok(tried) => new.push(tried),
                Err(stopped) => _ = (stop.cancel(), obstacle.get_or_insert(stopped)),
            }
        }
        drop(running);
        let interrupted = || stop.is_cancelled().then(|| stopped(Status::Error, Reason::Cancelled, ""));
        if let Some(mut obstacle) = obstacle.or_else(interrupted) {
            let why = match obstacle.message.take() {
                Some(why) if !cancel.is_cancelled() => why,
                _ => "the eval was stopped".into(),
            };
            (obstacle.message, obstacle.run) =
                (Some(format!("{why}. To go on, add --resume {}", self.id())), Some(self.id().into()));
            if let Err(error) = self.record_end(obstacle.status, obstacle.reason, obstacle.message.as_deref()) {
                tracing::warn!("{error}");
            }
            return Err(obstacle);
        }
        self.record_end(Status::Ok, None, None)?;
        self.tried.extend(new);
        Ok(self.arms.iter().map(|guided| Report::new(self.id(), &self.suite, *guided, &self.tried)).collect())
    }
}
