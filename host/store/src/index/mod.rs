//! An index of the ledger, for searches and figures that must not take longer as the ledger grows.
//!
//! It is a cache in a SQLite file of its own, which no call waits for. Whoever reads it first brings it up to date, and
//! one that is missing, damaged or of another ledger is made anew. It holds words from payloads, so it follows each
//! erasure and pruning.

mod batch;
mod figures;
mod file;
mod forget;
mod rows;
mod search;
mod terms;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::{ErrorCode, Transaction, TransactionBehavior};

use self::batch::Batch;
pub use self::figures::{CallTally, TaskTally, Window};
pub use self::rows::{Ending, IndexedCall, IndexedRun, ReadTaskEvent, RunSort, TaskChange, TaskEvent, TaskFigures};
pub use self::search::{CallSearch, FoundRuns, RunSearch};
use crate::ledger::{Event, Filter, Ledger, LedgerError};
use crate::store::Store;

/// How many events one transaction takes in.
const SLICE: i64 = 10_000;

/// The index, as far as it has come.
pub struct Index {
    db: rusqlite::Connection,
    path: PathBuf,
    inode: u64,
    ledger: Arc<Ledger>,
}

/// Tells a fault of the index, which is soon mended, from one of the ledger.
fn of_index<T>(result: rusqlite::Result<T>) -> Result<T, LedgerError> {
    result.map_err(LedgerError::Index)
}

impl Store {
    /// Opens the index, or begins one. It reads the events from `ledger`, which is this store's or one apart from it.
    ///
    /// # Errors
    /// Its file cannot be used.
    pub fn index(&self, ledger: Arc<Ledger>) -> Result<Index, LedgerError> {
        let path = file::path(&self.dir, &ledger);
        let (db, inode) = file::open(&path)?;
        Ok(Index { db, path, inode, ledger })
    }
}

impl Index {
    /// How many events it lacks up to the one with the number `newest`.
    ///
    /// # Errors
    /// The index or the ledger cannot be read.
    pub fn lacks(&self, newest: i64) -> Result<i64, LedgerError> {
        // An index of another ledger has to be emptied, even for a ledger with no event.
        Ok(position(&self.db, &self.ledger)?.map_or(newest.max(1), |seq| (newest - seq).max(0)))
    }

    /// Whether its file is still the one that other processes open.
    pub fn is_in_place(&self) -> bool {
        file::inode(&self.path).is_ok_and(|inode| inode == self.inode)
    }

    /// Takes in all that the ledger has now, however long that takes.
    ///
    /// # Errors
    /// The index or the ledger cannot be used.
    pub fn catch_up(&mut self, read: ReadTaskEvent) -> Result<(), LedgerError> {
        let newest = self.ledger.newest()?;
        while self.lacks(newest)? > 0 {
            self.advance(read, Duration::from_secs(1))?;
        }
        Ok(())
    }

    /// Takes in the next slice of events, unless someone else is doing that for longer than `patience`.
    ///
    /// # Errors
    /// The index or the ledger cannot be used, or the disk is nearly full.
    pub fn advance(&mut self, read: ReadTaskEvent, patience: Duration) -> Result<(), LedgerError> {
        // It stops before calls do, so that it never takes their last room.
        if !self.ledger.has_room() {
            return Err(LedgerError::DiskFull);
        }
        of_index(self.db.busy_timeout(patience))?;
        // The events are read within this turn, so an erasure either finds their words here or has taken them already.
        let turn = match self.db.transaction_with_behavior(TransactionBehavior::Immediate) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => return Ok(()),
            turn => of_index(turn)?,
        };
        let has_forgotten = take_slice(&turn, &self.ledger, read)?;
        of_index(turn.commit())?;
        if has_forgotten { file::remove_copies(&self.db) } else { Ok(()) }
    }
}

/// The last event that the index has taken in, unless the ledger does not have that event.
fn position(db: &rusqlite::Connection, ledger: &Ledger) -> Result<Option<i64>, LedgerError> {
    let (seq, hash): (i64, String) =
        of_index(db.query_row("SELECT seq, hash FROM position", [], |row| row.try_into()))?;
    Ok((seq == 0 || ledger.hash_of(seq)?.is_some_and(|found| found == hash)).then_some(seq))
}

/// Says whether the slice had an erasure or a pruning.
fn take_slice(turn: &Transaction<'_>, ledger: &Ledger, read: ReadTaskEvent) -> Result<bool, LedgerError> {
    let known = position(turn, ledger)?;
    if known.is_none() {
        of_index(file::empty(turn))?;
    }
    let after = known.unwrap_or(0);
    let next = ledger.after_first(&Filter { after, ..Filter::default() }, 0)?;
    let through = next.unwrap_or(after) + SLICE;
    let (mut batch, mut last, mut has_forgotten) = (Batch::new(turn), None, known.is_none());
    ledger.for_each(&Filter { after, through: Some(through), ..Filter::default() }, |event: Event| {
        last = Some((event.seq, event.hash.clone()));
        if forget::KINDS.contains(&event.kind.as_str()) {
            has_forgotten = true;
            return of_index(batch.flush().and_then(|()| forget::apply(turn, &event)));
        }
        of_index(batch.add(event, read))
    })?;
    of_index(batch.flush())?;
    if let Some(last) = last {
        of_index(turn.execute("UPDATE position SET seq = ?1, hash = ?2", last))?;
    }
    Ok(has_forgotten)
}
