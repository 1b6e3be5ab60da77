//! Approving and denying. Of several who decide on one call at once, one succeeds.

use cofferdam_internal_grant::Output;
use cofferdam_internal_policy::{Consent, NewVouchers, Reason, Scope, Status, Stop};
use serde_json::json;

use super::{HeldCall, claim_name};
use crate::admin::Decision;
use crate::claim::Claim;
use crate::ledger::{CallEvent, LedgerError, Survives, now, params};
use crate::outcome::{Outcome, Stopped};
use crate::store::Store;

/// An administrator's yes to one held call. The call stays pending until [`Store::use_approval`] is given this.
pub struct Approval {
    id: String,
    held: HeldCall,
    decision: Decision,
    /// Tells other processes that this one is alive and carries the call out.
    _claim: Claim,
}

impl Approval {
    /// The id that the person named.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The call that they were shown.
    pub fn held(&self) -> &HeldCall {
        &self.held
    }

    /// What they have agreed to.
    pub fn consent(&self) -> Consent<'_> {
        Consent { causes: &self.held.causes, hosts: &self.held.hosts, scope: self.decision.scope }
    }
}

/// An approval that has been used up, and whose outcome has yet to be stored.
pub struct UsedApproval {
    id: String,
}

/// What becomes of a pending approval.
#[derive(Clone, Copy)]
enum Verdict<'a> {
    Running(&'a NewVouchers),
    Answered(&'a Outcome),
    Denied(&'a Outcome),
}

impl Outcome {
    /// The outcome of a question that was answered with yes.
    pub fn yes(actor: Option<&str>, note: Option<&str>) -> Self {
        Self { output: Some(Output::Json(json!({ "actor": actor, "note": note }))), ..Self::default() }
    }
}

impl Store {
    /// Takes up a pending call to carry it out.
    ///
    /// # Errors
    /// It is not pending, or someone else has taken it up.
    pub fn approve(&self, id: &str, decision: Decision) -> Result<Approval, Stop> {
        let (held, _) = self.held(id)?;
        if (decision.scope == Scope::Host && held.hosts.is_empty())
            || (decision.scope == Scope::Tool && held.is_question)
        {
            let what = if held.is_question { "is a question" } else { "names no host" };
            return Err(Stop::invalid(Reason::Usage, format!("approval {id} {what}; approve it alone")));
        }
        let claim = self.claim(&claim_name(id))?.ok_or_else(|| self.decided_already(id))?;
        Ok(Approval { id: id.into(), held, decision, _claim: claim })
    }

    /// Records the approval, which from then on allows no other call, and gives its run the `vouchers` that follow from it.
    ///
    /// # Errors
    /// It has been denied or has expired meanwhile.
    pub fn use_approval(
        &self,
        Approval { id, held, decision, .. }: &Approval,
        vouchers: &NewVouchers,
    ) -> Result<UsedApproval, Stop> {
        self.decide(id, held, decision, Verdict::Running(vouchers))?;
        Ok(UsedApproval { id: id.clone() })
    }

    /// Appends the event of an approved call, and leaves its outcome for the caller, who may repeat the call to learn it.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn record_approved_call(
        &self,
        used: UsedApproval,
        event: &CallEvent,
        outcome: &Outcome,
    ) -> Result<(), LedgerError> {
        // A result that is held in its turn has an approval of its own to be found by.
        let body = if outcome.status == Status::Pending { None } else { Some(serde_json::to_string(outcome)?) };
        self.ledger.write(Survives::Kill, |transaction| {
            transaction
                .execute("UPDATE approvals SET state = 'approved', body = ?1 WHERE id = ?2", params![body, used.id])?;
            event.append_in(transaction)
        })
    }

    /// Answers a question with yes, and returns the outcome that its flow gets.
    ///
    /// # Errors
    /// It has been denied or has expired meanwhile.
    pub fn answer_yes(&self, Approval { id, held, decision, .. }: &Approval) -> Result<Outcome, Stop> {
        let yes = Outcome::yes(Some(decision.by.name()), decision.note.as_deref());
        let outcome = Outcome { run: Some(held.caller.run.clone()), approval: Some(id.clone()), ..yes };
        self.decide(id, held, decision, Verdict::Answered(&outcome))?;
        Ok(outcome)
    }

    /// Denies a pending call, and returns the outcome that its caller gets.
    ///
    /// # Errors
    /// It is not pending.
    pub fn deny(&self, id: &str, decision: &Decision) -> Result<Outcome, Stopped> {
        let (held, _) = self.held(id)?;
        let note = decision.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
        let what = if held.is_question { "answered no to this question" } else { "denied this call" };
        let child = held.script.as_ref().and_then(|script| script.waiting.as_ref());
        let subject =
            child.map_or(held.tool.clone(), |child| format!("{} by {}, which has ended there", child.tool, held.tool));
        let mut denied =
            Stop::denied(Reason::ApprovalDenied, format!("{} {what} of {subject}{note}", decision.by.name()));
        held.script.iter().for_each(|script| script.tell_of_sends(&mut denied.message));
        let outcome = Outcome { run: Some(held.caller.run.clone()), approval: Some(id.into()), ..denied.into() };
        self.decide(id, &held, decision, Verdict::Denied(&outcome))?;
        self.sweep_approvals();
        Ok(outcome)
    }

    /// Moves a pending approval on, and records who did.
    fn decide(&self, id: &str, held: &HeldCall, decision: &Decision, verdict: Verdict<'_>) -> Result<(), Stop> {
        let (state, outcome) = match verdict {
            Verdict::Running(_) => ("running", None),
            Verdict::Answered(outcome) => ("approved", Some(outcome)),
            Verdict::Denied(outcome) => ("denied", Some(outcome)),
        };
        let sql = "UPDATE approvals SET state = ?1, body = coalesce(?2, body)
                   WHERE id = ?3 AND state = 'pending' AND expires > ?4";
        let was_first = self.ledger.write(Survives::PowerLoss, |transaction| {
            let body = outcome.map(serde_json::to_string).transpose()?;
            if transaction.execute(sql, params![state, body, id, now()])? == 0 {
                return Ok(false);
            }
            let Decision { by, note, scope } = decision;
            let mut payload = json!({ "approval": id, "actor": by.name(), "note": note, "binding": held.binding });
            if let Verdict::Running(vouchers) = verdict {
                transaction.add_vouchers(&held.caller.run, vouchers)?;
                if *scope != Scope::Call {
                    payload["for_run"] = json!(scope);
                }
            }
            transaction.append(&held.entry(if state == "denied" { "denied" } else { "approved" }), &payload)?;
            Ok(true)
        })?;
        if was_first { Ok(()) } else { Err(self.decided_already(id)) }
    }
}
