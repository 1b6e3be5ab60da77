//! The append-only, hash-chained event log, in SQLite.
//!
//! The tables beside `events` hold only what must be looked up or claimed at once. Each changes in the transaction of
//! the event that records the change.

mod chain;
mod forget;
mod query;

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use chain::{Head, Verified};
pub use forget::Erasure;
use jiff::Timestamp;
use parking_lot::Mutex;
pub use query::{Event, Filter};
use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use self::chain::{Hash, Header};
use crate::outcome::{Status, Stop};

/// Stored as SQLite's `user_version`.
const FORMAT: i32 = 1;
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

const TABLES: &str = "
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, kind TEXT NOT NULL,
        run TEXT, role TEXT, tool TEXT, status TEXT, reason TEXT,
        payload_hash BLOB NOT NULL, hash BLOB NOT NULL,
        erased_by INTEGER, salt BLOB, payload TEXT
    );
    CREATE INDEX events_by_run ON events (run);
    CREATE TABLE switches (scope TEXT PRIMARY KEY, actor TEXT NOT NULL, reason TEXT NOT NULL, since INTEGER NOT NULL, expires INTEGER);
    CREATE TABLE approvals (
        id TEXT PRIMARY KEY, run TEXT NOT NULL, call TEXT NOT NULL, state TEXT NOT NULL,
        created INTEGER NOT NULL, expires INTEGER NOT NULL, body TEXT
    );
    CREATE INDEX approvals_open ON approvals (run, call) WHERE body IS NOT NULL;
    CREATE TABLE labelled_runs (run TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE counts (run TEXT, role TEXT, tool TEXT, calls INTEGER NOT NULL, PRIMARY KEY (run, role, tool)) WITHOUT ROWID;
    CREATE TABLE admissions (role TEXT, turn INTEGER, time INTEGER NOT NULL, PRIMARY KEY (role, turn)) WITHOUT ROWID;
";

/// The ledger cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum LedgerError {
    #[error("the ledger cannot be used: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("the ledger cannot be used: {0}")]
    Io(#[from] std::io::Error),
    #[error("a record of the ledger cannot be used: {0}")]
    Json(#[from] serde_json::Error),
    #[error("the ledger has format {0}, which needs a newer Cofferdam")]
    Format(i32),
    #[error("the ledger was removed or replaced while it was in use; start again")]
    Replaced,
}

impl From<LedgerError> for Stop {
    fn from(error: LedgerError) -> Self {
        Self::new(Status::Error, "ledger", error.to_string())
    }
}

/// The part of an event that stays when its payload is erased.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub(crate) kind: &'a str,
    pub(crate) run: Option<&'a str>,
    pub(crate) role: Option<&'a str>,
    pub(crate) tool: Option<&'a str>,
    pub(crate) status: Option<Status>,
    pub(crate) reason: Option<&'a str>,
}

impl<'a> Entry<'a> {
    pub(crate) fn of(kind: &'a str) -> Self {
        Self { kind, run: None, role: None, tool: None, status: None, reason: None }
    }
}

/// What a write must survive.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Survives {
    /// The death of the process.
    Kill,
    /// The loss of power, at the price of a sync.
    PowerLoss,
}

/// One ledger file, which any number of processes may share.
pub struct Ledger {
    path: PathBuf,
    inode: u64,
    writer: Mutex<Connection>,
    /// Apart from the writer, so that the kill switch can be read while a write waits its turn.
    reader: Mutex<Connection>,
}

/// A write transaction.
pub(crate) struct Transaction<'a>(pub(crate) &'a Connection);

impl Ledger {
    pub(crate) fn open(path: &Path) -> Result<Self, LedgerError> {
        let connect = || {
            let connection = Connection::open(path)?;
            connection.busy_timeout(BUSY_TIMEOUT)?;
            connection.set_prepared_statement_cache_capacity(32);
            Ok::<_, LedgerError>(connection)
        };
        // SQLite does not wait for a process that is switching the file to WAL, so openers take turns.
        let turn = File::open(path.parent().unwrap_or(path))?;
        turn.lock()?;
        let writer = connect()?;
        match writer.pragma_query_value(None, "user_version", |row| row.get(0))? {
            FORMAT => {}
            0 => writer.execute_batch(&format!(
                "PRAGMA journal_mode = WAL; BEGIN; {TABLES} PRAGMA user_version = {FORMAT}; COMMIT"
            ))?,
            other => return Err(LedgerError::Format(other)),
        }
        writer.execute_batch(
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216",
        )?;
        Ok(Self { path: path.into(), inode: path.metadata()?.ino(), writer: writer.into(), reader: connect()?.into() })
    }

    /// Appends an event and returns its number.
    pub(crate) fn append(&self, entry: &Entry<'_>, payload: &impl Serialize) -> Result<i64, LedgerError> {
        self.write(Survives::Kill, |transaction| transaction.append(entry, payload))
    }

    /// Runs `change` alone among all processes, and keeps all of it or none.
    pub(crate) fn write<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Transaction<'_>) -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        let connection = self.writer.lock();
        let run = |sql| connection.prepare_cached(sql)?.execute([]);
        let written = run("BEGIN IMMEDIATE").map_err(Into::into).and_then(|_| {
            let value = change(&Transaction(&connection))?;
            run("COMMIT")?;
            Ok(value)
        });
        if !connection.is_autocommit() {
            run("ROLLBACK")?;
        }
        drop(connection);
        if survives == Survives::PowerLoss && written.is_ok() {
            // After the commit and not in it, so that a busy disk delays neither other writers nor the kill switch.
            File::open(self.path.with_extension("db-wal"))?.sync_data()?;
        }
        written
    }

    /// Fails if the file is no longer the one that other processes open.
    pub(crate) fn read<T, E: From<LedgerError>>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, E>,
    ) -> Result<T, E> {
        if !self.path.metadata().is_ok_and(|meta| meta.ino() == self.inode) {
            return Err(LedgerError::Replaced.into());
        }
        query(&self.reader.lock())
    }
}

impl Transaction<'_> {
    pub(crate) fn append(&self, entry: &Entry<'_>, payload: &impl Serialize) -> Result<i64, LedgerError> {
        let (last, previous) = last(self.0)?.unwrap_or_default();
        let (salt, payload) = (uuid::Uuid::new_v4().into_bytes(), serde_json::to_string(payload)?);
        let Entry { kind, run, role, tool, status, reason } = *entry;
        let (seq, time, status) = (last + 1, Timestamp::now().as_microsecond(), status.map(Status::as_str));
        let payload_hash = chain::payload_hash(&salt, payload.as_bytes());
        let hash = Header { seq, time, kind, run, role, tool, status, reason }.hash(&previous, &payload_hash);
        self.0
            .prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)")?
            .execute(params![seq, time, kind, run, role, tool, status, reason, payload_hash, hash, salt, payload])?;
        Ok(seq)
    }
}

fn last(connection: &Connection) -> rusqlite::Result<Option<(i64, Hash)>> {
    let mut newest = connection.prepare_cached("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")?;
    newest.query_row([], |row| Ok((row.get(0)?, row.get(1)?))).optional()
}

/// A time as the tables hold it.
pub(crate) fn timestamp(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}
