//! Calls per run and rates per role, counted in the ledger's database so that they hold across processes.

use std::num::NonZeroU32;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use crate::config::{Time, ToolPattern};
use crate::ledger::{Ledger, LedgerError, Survives, Transaction};
use crate::outcome::{Status, Stop};
use crate::role::Role;

/// At most `calls` in any stretch of `per`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rate {
    calls: NonZeroU32,
    per: Time,
}

/// Counts one call against every budget that applies, or against none if one of them is used up.
pub(crate) fn spend(ledger: &Ledger, role: &Role, run: &str, tool: &str, now: Timestamp) -> Result<(), Stop> {
    let budgets: Vec<_> = role.max_calls.iter().filter(|(pattern, _)| pattern.matches(tool)).collect();
    if budgets.is_empty() && role.rate.is_none() {
        return Ok(());
    }
    ledger.write(Survives::Kill, |transaction| {
        // Counted by tool, so that a pattern which is changed while the run goes on starts from what has been used.
        let mut used = transaction
            .0
            .prepare_cached("SELECT coalesce(sum(calls), 0) FROM counts WHERE run = ? AND role = ? AND tool GLOB ?")?;
        for (ToolPattern { text: pattern, .. }, max) in &budgets {
            if used.query_row((run, &role.name, pattern.get_ref()), |row| row.get::<_, i64>(0))? >= i64::from(*max) {
                let message = format!(
                    "this run has used its {max} calls of {pattern}. To allow more, raise max_calls under [roles.{}]",
                    role.name
                );
                return Ok(Err(Stop::new(Status::Limit, "max_calls", message)));
            }
        }
        if let Some(Err(stop)) = role.rate.map(|rate| rate.admit(transaction, &role.name, now)).transpose()? {
            return Ok(Err(stop));
        }
        if !budgets.is_empty() {
            let sql = "INSERT INTO counts VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET calls = calls + 1";
            transaction.0.prepare_cached(sql)?.execute((run, &role.name, tool))?;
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
        let (db, now, calls) = (transaction.0, now.as_microsecond(), i64::from(self.calls.get()));
        let turn: i64 = db
            .prepare_cached("SELECT coalesce(max(turn), 0) + 1 FROM admissions WHERE role = ?")?
            .query_row([role], |row| row.get(0))?;
        let mut oldest = db.prepare_cached("SELECT time FROM admissions WHERE role = ? AND turn = ?")?;
        let oldest: Option<i64> = oldest.query_row((role, turn - calls), |row| row.get(0)).optional()?;
        let age = oldest.map(|time| Duration::from_micros(now.saturating_sub(time).max(0) as u64));
        if let Some(age) = age.filter(|age| *age < self.per.0) {
            let (per, wait) = (humantime::format_duration(self.per.0), (self.per.0 - age).as_secs() + 1);
            let message = format!(
                "the role `{role}` may make {calls} calls in {per}; try again in {wait}s. To allow more, raise `rate` under [roles.{role}]"
            );
            return Ok(Err(Stop::new(Status::Limit, "rate", message)));
        }
        db.prepare_cached("INSERT INTO admissions VALUES (?, ?, ?)")?.execute((role, turn, now))?;
        db.prepare_cached("DELETE FROM admissions WHERE role = ? AND turn <= ?")?.execute((role, turn - calls))?;
        Ok(Ok(()))
    }
}
