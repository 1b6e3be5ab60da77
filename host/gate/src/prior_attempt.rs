//! What became of a call whose caller never learnt its result.

use std::collections::HashMap;
use std::sync::Arc;

use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_store::{Event, Filter, Ledger, LedgerError, Outcome};
use jiff::Timestamp;

use crate::gate::Gate;
use crate::path::{Call, Request, record_recovered};
use crate::run::Run;

/// What the ledger shows of one call.
pub enum PriorAttempt {
    /// It has this outcome, which is `pending` while a person has yet to decide.
    Known(Box<Outcome>),
    /// A person has refused to have it made again, after an attempt that may have had this effect.
    Refused(Box<Outcome>, String),
    /// It has had no effect, and can be made.
    Harmless,
    /// It may have had this effect. To make it again is for a person to decide: pass this as [`Request::doubt`].
    Doubtful(String),
}

/// The numbers of the events of a run's calls, by key. With it, to look for many calls reads the run only once.
#[derive(Default)]
pub struct CallIndex {
    /// No event up to this one is missing.
    through: i64,
    events: HashMap<String, Vec<i64>>,
}

impl CallIndex {
    /// The kinds of event that it holds.
    pub const KINDS: [&str; 2] = ["call", "intent"];

    /// One for the calls that come after event `seq`.
    pub fn after(seq: i64) -> Self {
        Self { through: seq, ..Self::default() }
    }

    /// Takes in the next event of the run. None of [`Self::KINDS`] may be left out.
    pub fn add(&mut self, event: &Event) {
        self.through = event.seq;
        if Self::KINDS.contains(&event.kind.as_str())
            && let Some(key) = event.payload.as_ref().and_then(|payload| payload["key"].as_str())
        {
            self.events.entry(key.into()).or_default().push(event.seq);
        }
    }

    fn catch_up(&mut self, ledger: &Ledger, run: &str) -> Result<(), LedgerError> {
        let newest = ledger.newest()?;
        ledger.for_each(&Filter { after: self.through, ..Filter::of_run(run, &Self::KINDS) }, |event| {
            self.add(&event);
            Ok::<_, LedgerError>(())
        })?;
        self.through = self.through.max(newest);
        Ok(())
    }
}

#[derive(Default)]
struct Findings {
    /// The newest record.
    record: Option<Outcome>,
    /// A commit that was begun after it.
    commit: Option<Event>,
    /// The first request other than GET or HEAD.
    sent: Option<String>,
}

fn doubt(what: &str) -> PriorAttempt {
    PriorAttempt::Doubtful(format!("an earlier attempt was cut short after {what}, which may have taken effect"))
}

impl Gate {
    /// Looks for the call with the key of `request` in `index`, which it brings up to date. Nothing runs. The caller
    /// must hold a claim on the run, or the call could be in flight elsewhere.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn prior_attempt(
        &self,
        run: &Arc<Run>,
        request: &Request,
        index: &mut CallIndex,
    ) -> Result<PriorAttempt, LedgerError> {
        let mut asked = None;
        let found = loop {
            let found = self.find_events(run, request, index)?;
            let approval = found.record.as_ref().and_then(|record| record.approval.clone());
            // Once more after each approval, since whoever decides it may just have added to the run.
            let Some(id) = approval.filter(|id| asked.as_ref() != Some(id)) else { break found };
            match self.store.standing(&id, &request.tool)? {
                Some(outcome) if !outcome.was_interrupted() => {
                    let outcome = Box::new(Outcome { run: Some(run.id().into()), ..outcome });
                    return Ok(match found.sent {
                        Some(sent) if outcome.reason == Some(Reason::ApprovalDenied) => PriorAttempt::Refused(
                            outcome,
                            format!("an earlier attempt sent {sent}, which may have taken effect"),
                        ),
                        _ => PriorAttempt::Known(outcome),
                    });
                }
                _ => asked = Some(id),
            }
        };
        if let Some(Event { time, payload: Some(intent), .. }) = found.commit {
            let Some(id) = intent["commit"].as_str() else { return Ok(doubt("it began a commit")) };
            let has_committed = match self.store.has_committed(run.id(), id) {
                Ok(has_committed) => has_committed,
                Err(stop) => return Ok(doubt(&format!("it began a commit ({stop})"))),
            };
            if has_committed {
                let (call, arguments) = Call::new(self, run, request.clone());
                return Ok(PriorAttempt::Known(record_recovered(&call, arguments, intent)?.into()));
            }
            if Timestamp::now().duration_since(time).unsigned_abs() >= self.config().undo_retention {
                return Ok(doubt(
                    "it began a commit (the undo data that would tell whether it finished is no longer kept)",
                ));
            }
        }
        Ok(match (found.record, found.sent) {
            (Some(record), _) if record.status != Status::Pending && !record.was_interrupted() => {
                PriorAttempt::Known(record.into())
            }
            (_, Some(sent)) => doubt(&format!("it sent {sent}")),
            _ => PriorAttempt::Harmless,
        })
    }

    fn find_events(&self, run: &Run, request: &Request, index: &mut CallIndex) -> Result<Findings, LedgerError> {
        let (ledger, mut found) = (&self.store.ledger, Findings::default());
        index.catch_up(ledger, run.id())?;
        for seq in request.key.iter().filter_map(|key| index.events.get(key)).flatten() {
            let Some(event) = ledger.event(*seq)? else { continue };
            let Some(payload) = &event.payload else { continue };
            match (payload["request"]["method"].as_str(), payload["request"]["url"].as_str()) {
                _ if event.kind == "call" => (found.record, found.commit) = (Outcome::from_event(event), None),
                (Some("GET" | "HEAD"), _) => {}
                _ if payload["read_only"] == true => {}
                (Some(method), url) => _ = found.sent.get_or_insert(format!("{method} {}", url.unwrap_or_default())),
                (None, _) => found.commit = Some(event),
            }
        }
        Ok(found)
    }
}
