//! Carrying out what a person has approved, and the questions that a flow asks one.

use std::sync::Arc;

use cofferdam_internal_policy::{ApprovalCause, ApprovalCode, Identity, Mode, Reason, fingerprint, waiting};
use cofferdam_internal_stage::ChangeSet;
use cofferdam_internal_store::{Decision, Earlier, HeldCall, Outcome, Pending, Stopped};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::gate::Gate;
use crate::path::{self, Call, Origin, Request};
use crate::run::{Caller, Run};

/// What a flow asks a person. It holds no call, and waits, lapses and is decided like any approval.
pub struct Question {
    /// Names it within its run.
    pub key: String,
    /// Who asks.
    pub subject: String,
    /// What to decide.
    pub text: String,
    /// What to decide it on, or `null`.
    pub details: Value,
}

impl Gate {
    /// One call that waits for a person.
    ///
    /// # Errors
    /// It is not pending.
    pub fn pending(&self, id: &str) -> Result<Pending, Stopped> {
        self.store.pending(id)
    }

    /// Approves a pending call and carries it out: it runs, or its stored diff is committed. If a check refuses it before
    /// then, as the kill switch would, it stays pending.
    pub async fn approve(&self, id: &str, decision: Decision, cancel: CancellationToken) -> Outcome {
        let approval = match self.store.approve(id, decision) {
            Ok(approval) => approval,
            Err(stop) => return stop.into(),
        };
        let HeldCall { caller, tool, arguments, own, dry_run, key, is_question, .. } = approval.held();
        if *is_question {
            return self.store.answer_yes(&approval).unwrap_or_else(Outcome::from);
        }
        let Identity { role, agent, run } = caller.clone();
        let run = Arc::new(Run::new(Caller { role, agent, run: Some(run) }));
        let (tool, arguments, key) = (tool.clone(), arguments.clone(), key.clone());
        let (call, arguments) = Call::new(
            self,
            &run,
            Request { tool, arguments, dry_run: *dry_run, cancel, key, own: own.clone(), ..Request::default() },
        );
        let outcome = path::run(&call, arguments, Origin::Approval(&approval)).await.outcome;
        self.store.sweep_approvals();
        outcome
    }

    /// Approves or denies while the caller is still waiting, and returns the outcome that it gets. If it makes the same
    /// call again, that is a new one.
    pub async fn decide_at_once(
        &self,
        id: &str,
        approves: bool,
        decision: Decision,
        cancel: CancellationToken,
    ) -> Outcome {
        let has_key = self.store.holds_keyed_call(id);
        let outcome = if approves {
            self.approve(id, decision, cancel).await
        } else {
            self.store.deny(id, &decision).unwrap_or_else(|refused| *refused)
        };
        // The outcome of a call with a key stays for `prior_attempt` to find.
        if has_key {
            return outcome;
        }
        // Someone else may have decided first. The caller must then learn what became of its call, or it would retry.
        let was_decided_elsewhere = outcome.reason == Some(Reason::ApprovalUsed);
        match self.store.take_outcome(id) {
            Ok(Some(Earlier::Ended(theirs))) if was_decided_elsewhere => *theirs,
            Ok(Some(Earlier::Waiting { id, causes })) if was_decided_elsewhere => {
                Outcome { approval: Some(id.clone()), ..waiting("the call", &id, &causes).into() }
            }
            Ok(_) => outcome,
            Err(error) => {
                tracing::warn!("repeating this call will give the same outcome once more: {error}");
                outcome
            }
        }
    }

    /// The answer if there is one: `ok` with who gave it, or a denial. Otherwise the question is `pending`. An answer
    /// holds only for the words and the details that it was given to.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn ask(&self, run: &Run, question: Question) -> Result<Outcome, Stopped> {
        let Question { key, subject, mut text, mut details } = question;
        if matches!(self.mode, Mode::Trial(rules) if rules.approves) {
            return Ok(Outcome::yes(Some("the suite"), None));
        }
        if let Err(denied) = self.mode.check_can_wait(&subject) {
            return Ok(denied.into());
        }
        let secrets = &self.config().policy.secrets;
        secrets.string(&mut text);
        secrets.json(&mut details);
        let binding = fingerprint(json!(["question", key, text, details]));
        if let Some(outcome) = self.store.standing_of_question(run.id(), &binding, &subject)? {
            return Ok(outcome);
        }
        let held = HeldCall {
            caller: run.identity.clone(),
            tool: subject,
            arguments: details,
            own: Vec::new(),
            hosts: Vec::new(),
            dry_run: false,
            key: Some(key),
            is_question: true,
            one_off: None,
            causes: vec![ApprovalCause { code: ApprovalCode::Question, text }],
            waived: Vec::new(),
            binding,
            staged: None,
            script: None,
        };
        let id =
            self.store.hold(&held, &held.binding, Value::Null, ChangeSet::default(), self.config().approval_expiry)?;
        Ok(Outcome { approval: Some(id.clone()), ..waiting(&held.tool, &id, &held.causes).into() })
    }
}
