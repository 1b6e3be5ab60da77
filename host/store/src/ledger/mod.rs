//! The append-only, hash-chained event log, in SQLite or PostgreSQL.
//!
//! The tables beside `events` hold only what must be looked up or claimed at once. Each changes in the transaction of
//! the event that records the change.

mod append;
mod batch;
mod chain;
mod database;
mod disk;
mod facts;
mod forget;
mod lease;
mod migrations;
mod open;
mod payload;
mod postgres;
mod query;
mod recorded;
mod sql;
mod survey;
mod transfer;
mod vouchers;

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use batch::{CallEvent, CallInFlight};
pub use chain::{Head, Verified};
use cofferdam_internal_policy::{Identity, Reason, Status, Stop, Switch};
pub(crate) use database::{BadDatabaseUrl, Database};
pub use disk::UsingReserve;
pub(crate) use disk::{Disk, Need};
pub(crate) use facts::NewFacts;
pub use facts::{KnownFacts, LabelOrigin};
pub use forget::Erasure;
use jiff::Timestamp;
pub(crate) use lease::run_lease;
use parking_lot::Mutex;
pub use payload::Payload;
pub use query::{Event, Filter, MOMENT_FORMS, parse_moment};
pub use recorded::subject_of;
pub(crate) use sql::{Connection, Param, Row, params};
pub use survey::{RunSummary, Tally};
use tokio::runtime::{Handle, RuntimeFlavor};
pub use transfer::MOVED_LEDGER;

/// How long a statement waits for the turn of another writer to end.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// How long an async worker waits for a connection before it hands its other tasks over.
const BRIEF_WAIT: Duration = Duration::from_micros(500);

/// Runs work that may wait for a disk, a lock or the network. The other tasks of this thread move to another meanwhile.
pub fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

/// The ledger cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum LedgerError {
    #[error("the ledger cannot be used: {0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error(
        "the index of the ledger cannot be used: {0}; remove the directory `index` in the state to have it made anew"
    )]
    Index(rusqlite::Error),
    #[error("the ledger in PostgreSQL cannot be used: {0}")]
    Postgres(String),
    #[error("Redis cannot be used: {0}")]
    Redis(String),
    #[error("the ledger cannot be used: {0}")]
    Io(#[from] std::io::Error),
    #[error("a record of the ledger cannot be used: {0}")]
    Json(#[from] serde_json::Error),
    #[error("a record of the ledger cannot be used: {0}")]
    Column(#[from] rusqlite::types::FromSqlError),
    #[error("the ledger has format {0}, which needs a newer Cofferdam")]
    Format(i32),
    #[error("the ledger was removed or replaced while it was in use; start again")]
    Replaced,
    #[error("the lease on this run has lapsed, and another process has taken it over")]
    LeaseLost,
    #[error("the ledger was not moved: {0}")]
    Move(String),
    #[error(
        "the disk of the ledger is nearly full, and the rest is kept for `kill on`, `undo` and `audit prune`; free some space"
    )]
    DiskFull,
    #[error("a long read keeps a copy of the removed data in the ledger's log; run this again")]
    CopyKept,
    #[error("it has not been confirmed within {} ({why})", humantime::format_duration(*lease))]
    Unconfirmed { lease: Duration, why: String },
    /// The transaction that it shared with other calls has failed.
    #[error(transparent)]
    Shared(Arc<Self>),
}

impl From<LedgerError> for Stop {
    fn from(error: LedgerError) -> Self {
        Self::new(Status::Error, Reason::Ledger, error.to_string())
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

    /// An event in the caller's run.
    pub(crate) fn by(caller: &'a Identity, kind: &'a str) -> Self {
        Self { run: Some(&caller.run), role: caller.role.as_deref(), ..Self::of(kind) }
    }
}

/// What a write to SQLite must survive. PostgreSQL makes every commit as durable as it is set up to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Survives {
    /// The death of the process.
    Kill,
    /// The loss of power, at the price of a sync.
    PowerLoss,
}

#[derive(Clone)]
enum Home {
    File { path: PathBuf, inode: u64, disk: Arc<Disk> },
    Postgres { config: Box<tokio_postgres::Config>, id: String, leases: Arc<lease::Leases> },
}

/// One ledger, which any number of processes may share. Outside this crate it can only be read.
pub struct Ledger {
    home: Home,
    writer: Arc<Mutex<Connection>>,
    /// Apart from the writer, so that the kill switch can be read while a write waits its turn.
    reader: Mutex<Connection>,
    batch: Arc<batch::Batch>,
}

/// A write transaction.
pub(crate) struct Transaction<'a> {
    ledger: &'a Ledger,
    connection: &'a Connection,
    /// The last event that it has appended.
    head: Cell<Option<Head>>,
}

impl std::ops::Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}

impl Ledger {
    /// Runs `change` alone among all processes, and keeps all of it or none.
    pub(crate) fn write<T>(
        &self,
        survives: Survives,
        change: impl FnOnce(&Transaction<'_>) -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        let write = || {
            if let Home::File { disk, .. } = &self.home {
                disk.check_room()?;
            }
            self.with(&self.writer, |connection| {
                connection
                    .transaction(true, || change(&Transaction { ledger: self, connection, head: Cell::new(None) }))
            })
        };
        let (Home::File { path, .. }, Survives::PowerLoss) = (&self.home, survives) else { return write() };
        blocking(|| {
            let written = write()?;
            // After the commit and not in it, so that a busy disk delays neither other writers nor the kill switch.
            File::open(path.with_extension("db-wal"))?.sync_data()?;
            Ok(written)
        })
    }

    /// Runs queries of any length. Fails if the file is no longer the one that other processes open.
    pub(crate) fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T, LedgerError>) -> Result<T, LedgerError> {
        self.check_file()?;
        blocking(|| self.with(&self.reader, query))
    }

    /// Reads a few rows by their keys. In SQLite that takes less time than handing an async worker's tasks over would.
    pub(crate) fn look_up<T>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        self.check_file()?;
        // Each write empties the reader's page cache, so the writer answers sooner if it is free.
        if let Home::File { .. } = self.home
            && let Some(writer) = self.writer.try_lock()
        {
            return query(&writer);
        }
        self.with(&self.reader, query)
    }

    /// Whether the disk has well over its margin left.
    pub(crate) fn has_room(&self) -> bool {
        !matches!(&self.home, Home::File { disk, .. } if disk.is_nearly_full())
    }

    /// Tells the disk that an event of about this size is being appended.
    fn note_growth(&self, bytes: usize) {
        if let Home::File { disk, .. } = &self.home {
            disk.note_growth(bytes, &self.writer);
        }
    }

    /// Lets this process write while the disk is nearly full, until the guard is dropped.
    pub(crate) fn use_reserve(&self, need: Need) -> Option<UsingReserve> {
        match &self.home {
            Home::File { disk, .. } => Some(disk.use_reserve(need)),
            Home::Postgres { .. } => None,
        }
    }

    fn check_file(&self) -> Result<(), LedgerError> {
        match &self.home {
            Home::File { path, inode, .. } if !path.metadata().is_ok_and(|meta| meta.ino() == *inode) => {
                Err(LedgerError::Replaced)
            }
            _ => Ok(()),
        }
    }

    fn with<T>(
        &self,
        connection: &Mutex<Connection>,
        work: impl FnOnce(&Connection) -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        let busy = || LedgerError::Postgres("earlier statements have not ended in time".into());
        match self.home {
            Home::File { .. } => match connection.try_lock_for(BRIEF_WAIT) {
                Some(connection) => work(&connection),
                None => blocking(|| work(&connection.lock())),
            },
            Home::Postgres { .. } => blocking(|| work(&*connection.try_lock_for(BUSY_TIMEOUT).ok_or_else(busy)?)),
        }
    }
}

impl Connection {
    /// Every recorded switch, with those that have expired.
    pub(crate) fn switches(&self) -> Result<Vec<Switch>, LedgerError> {
        let switch = |row: &Row| {
            let expires =
                row.get::<Option<i64>>(4)?.map(|time| Timestamp::from_microsecond(time).unwrap_or(Timestamp::MAX));
            Ok(Switch {
                scope: row.get(0)?,
                actor: row.get(1)?,
                reason: row.get(2)?,
                since: timestamp(row.get(3)?),
                expires,
            })
        };
        self.rows("SELECT scope, actor, reason, since, expires FROM switches ORDER BY scope", &[])?
            .iter()
            .map(switch)
            .collect()
    }
}

/// PostgreSQL's text cannot hold NUL. In JSON it is escaped already.
fn storable(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() }
}

fn last(connection: &Connection) -> Result<Option<Head>, LedgerError> {
    let newest = connection.row("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1", &[])?;
    newest.map(|row| Ok(Head(row.get(0)?, row.get(1)?))).transpose()
}

/// A time as the tables hold it.
pub(crate) fn timestamp(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}

/// The present, as the tables hold it.
pub(crate) fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

/// The present, as it will read once it has been stored.
pub fn stored_now() -> Timestamp {
    timestamp(now())
}
