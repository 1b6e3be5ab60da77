//! Erasing payloads and pruning old events. Each is itself an event, which is what keeps the chain verifiable.

use jiff::Timestamp;
use rusqlite::{OptionalExtension, named_params};
use serde::{Deserialize, Serialize};

use super::chain::{Head, Header};
use super::{Entry, Ledger, LedgerError, Survives};

/// Which payloads to erase: those that match all that is given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Erasure {
    /// Those of this run.
    pub run: Option<String>,
    /// Those older than this.
    pub before: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Erased {
    actor: String,
    note: String,
    #[serde(flatten)]
    which: Erasure,
}

impl Erased {
    pub(super) fn covers(&self, header: &Header<'_>) -> bool {
        !matches!(header.kind, "erase" | "prune")
            && self.which.run.as_deref().is_none_or(|run| header.run == Some(run))
            && self.which.before.is_none_or(|before| header.time < before.as_microsecond())
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pruned {
    actor: String,
    note: String,
    /// The head of what was removed, where the chain now starts.
    pub(super) through: String,
}

impl Ledger {
    /// Erases payloads, and the arguments and results of the approvals among them. Returns how many events lost theirs.
    pub(crate) fn erase(&self, which: Erasure, actor: &str, note: &str) -> Result<usize, LedgerError> {
        let (run, before) = (which.run.clone(), which.before.map(Timestamp::as_microsecond));
        let count = self.write(Survives::PowerLoss, |transaction| {
            let by =
                transaction.append(&Entry::of("erase"), &Erased { actor: actor.into(), note: note.into(), which })?;
            transaction.0.execute(
                "UPDATE approvals SET body = NULL, state = iif(state = 'pending', 'erased', state)
                 WHERE (:run IS NULL OR run = :run) AND (:before IS NULL OR created < :before)",
                named_params! { ":run": run, ":before": before },
            )?;
            Ok(transaction.0.execute(
                "UPDATE events SET payload = NULL, salt = NULL, erased_by = :by
                 WHERE payload IS NOT NULL AND kind NOT IN ('erase', 'prune')
                   AND (:run IS NULL OR run = :run) AND (:before IS NULL OR time < :before)",
                named_params! { ":by": by, ":run": run, ":before": before },
            )?)
        })?;
        self.compact("").map(|()| count)
    }

    /// Removes the events before `before`, and returns how many.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn prune(&self, before: Timestamp, actor: &str, note: &str) -> Result<usize, LedgerError> {
        let count = self.write(Survives::PowerLoss, |transaction| {
            // Only a start of the chain can go, even if the clock has been set back in between.
            let sql = "SELECT seq, hash FROM events
                       WHERE seq < coalesce((SELECT min(seq) FROM events WHERE time >= ?), 1 << 62) ORDER BY seq DESC LIMIT 1";
            let last = transaction.0.query_row(sql, [before.as_microsecond()], |row| Ok(Head(row.get(0)?, row.get(1)?)));
            let Some(last) = last.optional()? else { return Ok(0) };
            transaction.append(&Entry::of("prune"), &Pruned { actor: actor.into(), note: note.into(), through: last.to_string() })?;
            transaction.0.execute("DELETE FROM approvals WHERE body IS NULL AND created < ?", [before.as_microsecond()])?;
            // A run that goes on must not lose its information-flow labels with the events that gave them.
            transaction.0.execute(
                "INSERT OR IGNORE INTO labelled_runs SELECT run FROM events WHERE seq <= ? AND kind IN ('call', 'context')
                 AND (payload IS NULL OR coalesce(payload -> '$.ran.private', payload -> '$.ran.untrusted') IS NOT NULL)",
                [last.0],
            )?;
            Ok(transaction.0.execute("DELETE FROM events WHERE seq <= ?", [last.0])?)
        })?;
        self.compact("VACUUM;").map(|()| count)
    }

    /// Whether pruning has removed a call that gave the run a label.
    pub(crate) fn has_pruned_labels(&self, run: &str) -> Result<bool, LedgerError> {
        self.read(|connection| {
            Ok(connection.prepare_cached("SELECT 1 FROM labelled_runs WHERE run = ?")?.exists([run])?)
        })
    }

    /// Leaves no copy of what was removed in the write-ahead log.
    fn compact(&self, first: &str) -> Result<(), LedgerError> {
        let writer = self.writer.lock();
        writer.execute_batch(first)?;
        if writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            return Err(std::io::Error::other(
                "a long read keeps a copy of the removed data in its log; run this again",
            )
            .into());
        }
        Ok(())
    }
}
