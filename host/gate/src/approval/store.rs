//! Approvals in the ledger's database.
//!
//! A row's `body` is the held call while it is `pending` or `running`, then the outcome until the caller has taken it or
//! the row expires, and then nothing. A staged diff is kept in `approvals/ID/` until the decision.

use std::path::PathBuf;
use std::time::Duration;

use cofferdam_internal_sandbox::ChangeSet;
use jiff::Timestamp;
use rusqlite::OptionalExtension;
use serde_json::{Value, json};

use super::{Answer, Decision, Held, Pending, Reason, waiting};
use crate::ledger::{Entry, Erasure, LedgerError, Survives, Transaction, timestamp};
use crate::outcome::{Outcome, Status, Stop};
use crate::state::State;

/// What became of an earlier request for the same call in the same run.
pub(super) enum Earlier {
    Waiting(String, Vec<Reason>),
    Ended(Box<Outcome>),
}

impl Held {
    fn entry<'a>(&'a self, reason: &'a str) -> Entry<'a> {
        let (run, role) = (self.caller.run.as_deref(), self.caller.role.as_deref());
        Entry { run, role, tool: Some(&self.tool), reason: Some(reason), ..Entry::of("approval") }
    }

    fn pending(self, id: String, (created, expires): (i64, i64)) -> Pending {
        let Self { caller, tool, arguments, reasons, staged, one_off, is_question, .. } = self;
        let (reasons, grants) = (
            reasons.into_iter().map(|reason| reason.text).collect(),
            one_off.map(|one_off| one_off.describe()).unwrap_or_default(),
        );
        let (output, diff) = staged
            .map(|staged| (Outcome { output: staged.output, ..Outcome::default() }.output_json(), staged.diff))
            .unzip();
        let (created, expires) = (timestamp(created), timestamp(expires));
        Pending {
            id,
            run: caller.run,
            role: caller.role,
            agent: caller.agent,
            grants,
            tool,
            arguments,
            is_question,
            reasons,
            diff,
            output,
            created,
            expires,
        }
    }
}

impl Answer {
    /// Leaves the outcome for the caller, who may repeat the call to learn it.
    pub(crate) fn leave(&self, transaction: &Transaction<'_>, outcome: &Outcome) -> Result<(), LedgerError> {
        // A result that is held for review has an approval of its own to be found by.
        let body = (outcome.status != Status::Pending).then(|| serde_json::to_string(outcome)).transpose()?;
        transaction.0.execute("UPDATE approvals SET state = 'approved', body = ? WHERE id = ?", (body, &self.id))?;
        Ok(())
    }
}

impl State {
    pub(super) fn held_changes(&self, id: &str) -> PathBuf {
        self.dir.join("approvals").join(id)
    }

    pub(super) fn hold(
        &self,
        held: &Held,
        call: &str,
        shown: Value,
        changes: ChangeSet,
        expiry: Duration,
    ) -> Result<String, LedgerError> {
        self.expire_approvals()?;
        let id = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
        let created = Timestamp::now().as_microsecond();
        let expires = created + expiry.as_micros() as i64;
        self.ledger.write(Survives::PowerLoss, |transaction| {
            // Inside the transaction, so that no sweep finds the directory without its row.
            if !changes.is_empty() {
                changes.keep(&self.held_changes(&id))?;
            }
            let row = (&id, &held.caller.run, call, created, expires, serde_json::to_string(held)?);
            transaction.0.execute("INSERT INTO approvals VALUES (?, ?, ?, 'pending', ?, ?, ?)", row)?;
            transaction.append(
                &held.entry("requested"),
                &json!({ "approval": id, "binding": held.binding, "diff": shown, "expires": timestamp(expires) }),
            )
        })?;
        Ok(id)
    }

    /// A call that can still be decided, and when it was asked for and lapses.
    pub(super) fn held(&self, id: &str) -> Result<(Held, (i64, i64)), Stop> {
        self.expire_approvals()?;
        let row: Option<(String, Option<String>, (i64, i64))> = self.ledger.read(|connection| {
            let sql = "SELECT state, body, created, expires FROM approvals WHERE id = ?";
            let row = connection.query_row(sql, [id], |row| Ok((row.get(0)?, row.get(1)?, (row.get(2)?, row.get(3)?))));
            Ok::<_, LedgerError>(row.optional()?)
        })?;
        match row {
            Some((state, Some(body), times)) if state == "pending" => {
                Ok((serde_json::from_str(&body).map_err(LedgerError::from)?, times))
            }
            Some((state, ..)) if state == "expired" => Err(Stop::new(
                Status::Denied,
                "approval_expired",
                format!("approval {id} has expired; make the call again"),
            )),
            Some(_) => Err(used(id)),
            None => Err(Stop::new(
                Status::Invalid,
                "unknown_approval",
                format!("there is no approval `{id}`; `cofferdam approvals list` shows them"),
            )),
        }
    }

    /// Moves a pending approval to `state` and records who did. Of several who try at once, one succeeds.
    pub(super) fn decide(
        &self,
        id: &str,
        held: &Held,
        decision: &Decision,
        state: &str,
        outcome: Option<&Outcome>,
    ) -> Result<(), Stop> {
        let decided = self.ledger.write(Survives::PowerLoss, |transaction| {
            let sql = "UPDATE approvals SET state = ?, body = coalesce(?, body) WHERE id = ? AND state = 'pending' AND expires > ?";
            let body = outcome.map(serde_json::to_string).transpose()?;
            if transaction.0.execute(sql, (state, body, id, Timestamp::now().as_microsecond()))? == 0 {
                return Ok(false);
            }
            let payload = json!({ "approval": id, "actor": decision.actor, "note": decision.note, "binding": held.binding });
            transaction.append(&held.entry(if state == "denied" { "denied" } else { "approved" }), &payload).map(|_| true)
        })?;
        if decided { Ok(()) } else { Err(used(id)) }
    }

    pub(super) fn use_up(&self, answer: &mut Answer) -> Result<(), Stop> {
        self.decide(&answer.id, &answer.held, &answer.decision, "running", None)?;
        answer.claimed = true;
        Ok(())
    }

    /// Denies a pending call, and returns the outcome that its caller gets.
    ///
    /// # Errors
    /// It is not pending.
    pub fn deny(&self, id: &str, decision: &Decision) -> Result<Outcome, Box<Outcome>> {
        let deny = || {
            let (held, _) = self.held(id)?;
            let note = decision.note.as_ref().map(|note| format!(": {note}")).unwrap_or_default();
            let what = if held.is_question { "answered no to this question" } else { "denied this call" };
            let denied = Outcome::new(
                Status::Denied,
                "approval_denied",
                format!("{} {what} of {}{note}", decision.actor, held.tool),
            );
            let outcome = Outcome { run: held.caller.run.clone(), approval: Some(id.into()), ..denied };
            self.decide(id, &held, decision, "denied", Some(&outcome))?;
            self.sweep_approvals();
            Ok::<_, Stop>(outcome)
        };
        deny().map_err(|stop| Box::new(stop.into()))
    }

    pub(super) fn earlier(&self, run: &str, call: &str) -> Result<Option<Earlier>, LedgerError> {
        let id: Option<String> = self.ledger.read(|connection| {
            let sql = "SELECT id FROM approvals WHERE run = ? AND call = ? AND body IS NOT NULL AND expires > ? ORDER BY created";
            let id = connection.prepare_cached(sql)?.query_row((run, call, Timestamp::now().as_microsecond()), |row| row.get(0));
            Ok::<_, LedgerError>(id.optional()?)
        })?;
        id.map_or(Ok(None), |id| self.take_fate(&id))
    }

    /// What has become of an approval. An outcome is handed out once, and the same call is a new one from then on.
    pub(super) fn take_fate(&self, id: &str) -> Result<Option<Earlier>, LedgerError> {
        self.ledger.write(Survives::Kill, |transaction| {
            let sql = "SELECT state, body FROM approvals WHERE id = ? AND body IS NOT NULL";
            let row = transaction.0.query_row(sql, [id], |row| <(String, String)>::try_from(row)).optional()?;
            let Some((state, body)) = row else { return Ok(None) };
            let running = || String::from("it was approved, and is being carried out or was cut short").into();
            Ok(Some(match state.as_str() {
                "pending" => Earlier::Waiting(id.into(), serde_json::from_str::<Held>(&body)?.reasons),
                "running" => Earlier::Waiting(id.into(), vec![running()]),
                _ => {
                    transaction.0.execute("UPDATE approvals SET body = NULL WHERE id = ?", [id])?;
                    Earlier::Ended(serde_json::from_str(&body)?)
                }
            }))
        })
    }

    /// Where an approval stands, without handing its outcome out. `None` if it has lapsed or its call was cut short.
    pub(crate) fn standing(&self, id: &str, tool: &str) -> Result<Option<Outcome>, LedgerError> {
        let row: Option<(String, Option<String>)> = self.ledger.read(|connection| {
            let sql = "SELECT state, body FROM approvals WHERE id = ? AND (expires > ? OR state != 'pending')";
            let row = connection.query_row(sql, (id, Timestamp::now().as_microsecond()), |row| row.try_into());
            Ok::<_, LedgerError>(row.optional()?)
        })?;
        let (state, body) = match row {
            Some((state, Some(body))) => (state, body),
            Some((state, None)) if state == "denied" => {
                return Ok(Some(Outcome::new(
                    Status::Denied,
                    "approval_denied",
                    format!("a person denied the approval for {tool}"),
                )));
            }
            _ => return Ok(None),
        };
        let reasons = match state.as_str() {
            "pending" => serde_json::from_str::<Held>(&body)?.reasons,
            "running" if self.claim(&claim_name(id))?.is_some() => return Ok(None),
            "running" => vec![String::from("it was approved, and is being carried out").into()],
            _ => return Ok(Some(serde_json::from_str(&body)?)),
        };
        Ok(Some(Outcome { approval: Some(id.into()), ..waiting(tool, id, &reasons).into() }))
    }

    /// One call that waits for a person.
    ///
    /// # Errors
    /// It is not pending.
    pub fn pending(&self, id: &str) -> Result<Pending, Box<Outcome>> {
        self.held(id).map(|(held, times)| held.pending(id.into(), times)).map_err(|stop| Box::new(stop.into()))
    }

    /// The calls that wait for a person, oldest first.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn all_pending(&self) -> Result<Vec<Pending>, LedgerError> {
        self.expire_approvals()?;
        self.ledger.read(|connection| {
            let sql = "SELECT id, body, created, expires FROM approvals WHERE body IS NOT NULL AND state = 'pending' ORDER BY created";
            let pending = |row: &rusqlite::Row<'_>| {
                Ok(serde_json::from_str::<Held>(&row.get::<_, String>(1)?)?.pending(row.get(0)?, (row.get(2)?, row.get(3)?)))
            };
            connection.prepare(sql)?.query_and_then([], pending)?.collect()
        })
    }

    fn expire_approvals(&self) -> Result<(), LedgerError> {
        let any = self.ledger.write(Survives::Kill, |transaction| {
            let now = Timestamp::now().as_microsecond();
            let mut lapsed = transaction.0.prepare_cached("SELECT id, body FROM approvals WHERE body IS NOT NULL AND state = 'pending' AND expires <= ?")?;
            for row in lapsed.query_map([now], |row| <(String, String)>::try_from(row))? {
                let (id, body) = row?;
                transaction.append(&serde_json::from_str::<Held>(&body)?.entry("expired"), &json!({ "approval": id }))?;
            }
            let sql = "UPDATE approvals SET body = NULL, state = iif(state = 'pending', 'expired', state) WHERE body IS NOT NULL AND expires <= ?";
            Ok(transaction.0.prepare_cached(sql)?.execute([now])? > 0)
        })?;
        if any {
            self.sweep_approvals();
        }
        Ok(())
    }

    /// Removes the stored diffs that no approval can use any more.
    pub(crate) fn sweep_approvals(&self) {
        let swept = self.ledger.write(Survives::Kill, |transaction| {
            let mut is_live = transaction.0.prepare(
                "SELECT 1 FROM approvals WHERE id = ? AND body IS NOT NULL AND state IN ('pending', 'running')",
            )?;
            for entry in std::fs::read_dir(self.held_changes("")).into_iter().flatten() {
                let entry = entry?;
                if !is_live.exists([entry.file_name().to_string_lossy()])? {
                    std::fs::remove_dir_all(entry.path())?;
                }
            }
            Ok(())
        });
        if let Err(error) = swept {
            tracing::warn!("the diffs of past approvals could not be removed: {error}");
        }
    }

    /// Erases payloads, with the approvals and stored diffs of the same calls. Returns how many events lost theirs.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn erase(&self, which: Erasure, actor: &str, note: &str) -> Result<usize, LedgerError> {
        let erased = self.ledger.erase(which, actor, note);
        self.sweep_approvals();
        erased
    }
}

/// Whoever carries out an approved call holds this claim.
pub(super) fn claim_name(id: &str) -> String {
    format!("approval-{id}")
}

pub(super) fn used(id: &str) -> Stop {
    Stop::new(Status::Denied, "approval_used", format!("approval {id} has been decided already, and each is used once"))
}
