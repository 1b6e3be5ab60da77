//! Calls per run and rates per role, counted in the ledger's database so that they hold across processes. Replicas count
//! rates in Redis.

use std::num::NonZeroU32;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::config::{Time, ToolPattern};
use crate::ledger::{LedgerError, Survives, Transaction, params};
use crate::outcome::{Status, Stop};
use crate::role::Role;
use crate::serving::{calls_of, owner_of};
use crate::state::State;

/// At most `calls` in any stretch of `per`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rate {
    calls: NonZeroU32,
    per: Time,
}

/// Counts one call against every budget that applies, or against none if one of them is used up.
pub(crate) fn spend(state: &State, role: &Role, run: &str, tool: &str, now: Timestamp) -> Result<(), Stop> {
    let budgets: Vec<_> = role.max_calls.iter().filter(|(pattern, _)| pattern.matches(tool)).collect();
    let admit_shared = || {
        let (rate, beacon) = role.rate.zip(state.beacon.as_ref())?;
        Some(beacon.admit(&role.name, rate.calls.get(), rate.per.0).map(|wait| rate.verdict(&role.name, wait)))
    };
    if budgets.is_empty() && (role.rate.is_none() || state.beacon.is_some()) {
        return admit_shared().unwrap_or(Ok(Ok(())))?;
    }
    state.ledger.write(Survives::Kill, |transaction| {
        // What a token starts draws on the token's budgets, or each new agent or flow would renew them.
        let calls = owner_of(transaction, run)?.map(|token| calls_of(transaction, &token)).transpose()?.flatten();
        let (who, run) = calls.as_deref().map_or(("run", run), |calls| ("token", calls));
        // Counted by tool, so that a pattern which is changed while the run goes on starts from what has been used.
        let counts =
            transaction.rows("SELECT tool, calls FROM counts WHERE run = ?1 AND role = ?2", params![run, role.name])?;
        let counts: Vec<(String, i64)> =
            counts.iter().map(|row| Ok((row.get(0)?, row.get(1)?))).collect::<Result<_, LedgerError>>()?;
        for (pattern @ ToolPattern { text, .. }, max) in &budgets {
            let used: i64 = counts.iter().filter(|(tool, _)| pattern.matches(tool)).map(|(_, calls)| calls).sum();
            if used >= i64::from(*max) {
                let message = format!(
                    "this {who} has used its {max} calls of {text}. To allow more, raise max_calls under [roles.{}]",
                    role.name
                );
                return Ok(Err(Stop::new(Status::Limit, "max_calls", message)));
            }
        }
        let admitted = admit_shared().or_else(|| role.rate.map(|rate| rate.admit(transaction, &role.name, now)));
        if let Some(Err(stop)) = admitted.transpose()? {
            return Ok(Err(stop));
        }
        if !budgets.is_empty() {
            let sql = "INSERT INTO counts VALUES (?1, ?2, ?3, 1)
                       ON CONFLICT (run, role, tool) DO UPDATE SET calls = counts.calls + 1";
            transaction.execute(sql, params![run, role.name, tool])?;
        }
        Ok(Ok(()))
    })?
}

impl Rate {
    /// Whether every series of calls that it admits, `other` admits too.
    pub(crate) fn is_within(self, other: Self) -> bool {
        let stretches = other.per.0.as_nanos().div_ceil(self.per.0.as_nanos());
        stretches * u128::from(self.calls.get()) <= u128::from(other.calls.get())
    }

    /// The table holds a role's last `calls` admissions, so one look-up finds the one that must have aged out.
    fn admit(self, transaction: &Transaction<'_>, role: &str, now: Timestamp) -> Result<Result<(), Stop>, LedgerError> {
        let (now, calls) = (now.as_microsecond(), i64::from(self.calls.get()));
        let turn =
            transaction.value("SELECT max(turn) FROM admissions WHERE role = ?1", params![role])?.unwrap_or(0) + 1;
        let sql = "SELECT time FROM admissions WHERE role = ?1 AND turn = ?2";
        let oldest: Option<i64> = transaction.value(sql, params![role, turn - calls])?;
        let age = oldest.map(|time| Duration::from_micros(now.saturating_sub(time).max(0) as u64));
        let wait = age.filter(|age| *age < self.per.0).map(|age| self.per.0 - age);
        if wait.is_none() {
            transaction.execute("INSERT INTO admissions VALUES (?1, ?2, ?3)", params![role, turn, now])?;
            transaction
                .execute("DELETE FROM admissions WHERE role = ?1 AND turn <= ?2", params![role, turn - calls])?;
        }
        Ok(self.verdict(role, wait))
    }

    fn verdict(self, role: &str, wait: Option<Duration>) -> Result<(), Stop> {
        let (Self { calls, per }, Some(wait)) = (self, wait) else { return Ok(()) };
        let message = format!(
            "the role `{role}` may make {calls} calls in {per}; try again in {}s. To allow more, raise `rate` under [roles.{role}]",
            wait.as_secs() + 1
        );
        Err(Stop::new(Status::Limit, "rate", message))
    }
}
