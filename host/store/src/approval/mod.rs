//! Calls that wait for a person.
//!
//! A row of `approvals` starts as `pending`. It becomes `denied`, `expired` or `erased`, or else `running` while the
//! call is carried out and then `approved`. Its `body` is the held call while it is `pending` or `running`, then the
//! outcome until the caller has taken it or the row expires, and then nothing.

mod decide;
mod decided;
mod diffs;
mod held;
mod inbox;
mod pending;
mod script;
mod standing;

use std::time::Duration;

use cofferdam_internal_policy::{Reason, Stop};
use cofferdam_internal_stage::ChangeSet;
use serde_json::{Value, json};

pub use self::decide::{Approval, UsedApproval};
pub use self::decided::Decided;
pub(crate) use self::diffs::upload_diffs;
pub use self::held::{HeldCall, StoredResult};
pub use self::inbox::Waiting;
pub use self::pending::Pending;
pub use self::script::{KeptChild, Script, WaitingChild};
pub use self::standing::Earlier;
use crate::ledger::{LedgerError, Survives, now, params, timestamp};
use crate::store::Store;

const IS_PENDING: &str = "body IS NOT NULL AND state = 'pending'";

impl Store {
    /// Stores a call with its `changes` until a person decides or `expiry` has passed, and returns the approval's id.
    /// [`Self::earlier_attempt`] finds it by `fingerprint`. The ledger gets `masked_diff`.
    ///
    /// # Errors
    /// The state cannot be written.
    pub fn hold(
        &self,
        held: &HeldCall,
        fingerprint: &str,
        masked_diff: Value,
        changes: ChangeSet,
        expiry: Duration,
    ) -> Result<String, LedgerError> {
        self.expire_approvals()?;
        let id = uuid::Uuid::new_v4().simple().to_string()[..12].to_owned();
        let created = now();
        let expires = created + expiry.as_micros() as i64;
        let _keeping = self.keep_changes(&id, changes)?;
        self.ledger.write(Survives::PowerLoss, |transaction| {
            self.share_changes(transaction, &id)?;
            let row = params![id, held.caller.run, fingerprint, created, expires, serde_json::to_string(held)?];
            transaction.execute("INSERT INTO approvals VALUES (?1, ?2, ?3, 'pending', ?4, ?5, ?6)", row)?;
            let payload =
                json!({ "approval": id, "binding": held.binding, "diff": masked_diff, "expires": timestamp(expires) });
            transaction.append(&held.entry("requested"), &payload)
        })?;
        Ok(id)
    }

    /// How many calls of `run` wait for a person.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn count_waiting(&self, run: &str) -> Result<u64, LedgerError> {
        let sql = format!("SELECT count(*) FROM approvals WHERE run = ?1 AND {IS_PENDING} AND expires > ?2");
        let count = self.ledger.look_up(|connection| connection.value::<i64>(&sql, params![run, now()]))?;
        Ok(count.unwrap_or(0).unsigned_abs())
    }

    /// A call that can still be decided, and when it was asked for and lapses.
    fn held(&self, id: &str) -> Result<(HeldCall, (i64, i64)), Stop> {
        self.expire_approvals()?;
        let sql = "SELECT state, body, created, expires FROM approvals WHERE id = ?1";
        let Some(row) = self.ledger.read(|connection| connection.row(sql, params![id]))? else {
            let message = format!("there is no approval `{id}`; `cofferdam approvals list` shows them");
            return Err(Stop::invalid(Reason::UnknownApproval, message));
        };
        match (row.text(0)?, row.text(1)?) {
            (Some("pending"), Some(_)) => Ok((HeldCall::read(&row, 1)?, (row.get(2)?, row.get(3)?))),
            (Some("expired"), _) => {
                Err(Stop::denied(Reason::ApprovalExpired, format!("approval {id} has expired; make the call again")))
            }
            _ => Err(self.decided_already(id)),
        }
    }

    /// Records the lapse of each approval whose time is up.
    ///
    /// # Errors
    /// The ledger cannot be used.
    pub fn expire_approvals(&self) -> Result<(), LedgerError> {
        let (now, any) = (now(), "SELECT 1 FROM approvals WHERE body IS NOT NULL AND expires <= ?1 LIMIT 1");
        if self.ledger.read(|connection| connection.row(any, params![now]))?.is_none() {
            return Ok(());
        }
        self.ledger.write(Survives::Kill, |transaction| {
            let lapsed = format!("SELECT id, body FROM approvals WHERE {IS_PENDING} AND expires <= ?1");
            for row in transaction.rows(&lapsed, params![now])? {
                transaction.append(&HeldCall::read(&row, 1)?.entry("expired"), &json!({ "approval": row.text(0)? }))?;
            }
            let sql =
                "UPDATE approvals SET body = NULL, state = CASE state WHEN 'pending' THEN 'expired' ELSE state END
                       WHERE body IS NOT NULL AND expires <= ?1";
            transaction.execute(sql, params![now])
        })?;
        self.sweep_approvals();
        Ok(())
    }
}

/// Whoever carries out an approved call holds this claim.
fn claim_name(id: &str) -> String {
    format!("approval-{id}")
}
