//! The file of the index, and its tables.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode};

use super::of_index;
use super::rows::TaskFigures;
use crate::ledger::{Ledger, LedgerError};

/// An index of any other version is made anew.
const VERSION: i32 = 1;
const DIRECTORY: &str = "index";
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// A run's `id` is the number of its first event. The tallies are sums over `calls` and `tasks`, by the minute and by
/// the hour, and `''` stands for none in their keys.
const TABLES: &str = "
    CREATE TABLE position (seq INTEGER NOT NULL, hash TEXT NOT NULL);
    INSERT INTO position VALUES (0, '');
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, last INTEGER NOT NULL, began INTEGER NOT NULL,
        updated INTEGER NOT NULL, eval TEXT, state TEXT NOT NULL
    );
    CREATE INDEX runs_by_last ON runs (eval, last, began, updated);
    CREATE TABLE terms (run INTEGER, term TEXT, seq INTEGER NOT NULL, time INTEGER NOT NULL, PRIMARY KEY (run, term)) WITHOUT ROWID;
    CREATE INDEX runs_by_term ON terms (term, run);
    CREATE TABLE calls (
        seq INTEGER, place INTEGER, time INTEGER NOT NULL, run INTEGER NOT NULL, role TEXT NOT NULL, tool TEXT NOT NULL,
        status TEXT NOT NULL, reason TEXT NOT NULL, failed INTEGER NOT NULL, sent INTEGER NOT NULL, approval TEXT,
        PRIMARY KEY (seq, place)
    ) WITHOUT ROWID;
    CREATE INDEX failed_calls ON calls (seq) WHERE failed;
    CREATE INDEX failed_calls_by_tool ON calls (tool) WHERE failed;
    CREATE INDEX failed_calls_by_reason ON calls (reason) WHERE failed;
    CREATE INDEX failed_calls_by_run ON calls (run) WHERE failed;
    CREATE INDEX sending_calls ON calls (run) WHERE sent;
    CREATE INDEX waiting_calls ON calls (approval) WHERE approval IS NOT NULL;
    CREATE TABLE call_tallies (
        span INTEGER, time INTEGER, role TEXT, tool TEXT, status TEXT, reason TEXT, calls INTEGER NOT NULL,
        PRIMARY KEY (span, time, role, tool, status, reason)
    ) WITHOUT ROWID;
    CREATE TABLE threads (
        run INTEGER, thread TEXT, time INTEGER NOT NULL, type TEXT NOT NULL, agent TEXT NOT NULL, model TEXT NOT NULL,
        task INTEGER, PRIMARY KEY (run, thread)
    ) WITHOUT ROWID;
    CREATE TABLE tasks (seq INTEGER PRIMARY KEY, time INTEGER NOT NULL, run INTEGER NOT NULL, role, type, agent, model, FIGURES);
    CREATE TABLE task_tallies (
        span INTEGER, time INTEGER, role TEXT, type TEXT, agent TEXT, model TEXT, FIGURES,
        PRIMARY KEY (span, time, role, type, agent, model)
    ) WITHOUT ROWID;
";

/// Replicas may share the state directory over a network, where they cannot share a SQLite file.
pub(super) fn path(state: &Path, ledger: &Ledger) -> PathBuf {
    let machine = || format!("on-{}", rustix::system::uname().nodename().to_string_lossy().replace('/', "-"));
    state.join(DIRECTORY).join(ledger.shared_id().map_or("local".into(), |_| machine())).join("index.db")
}

pub(super) fn inode(path: &Path) -> io::Result<u64> {
    Ok(path.metadata()?.ino())
}

/// The connection, and the inode of its file.
pub(super) fn open(path: &Path) -> Result<(Connection, u64), LedgerError> {
    let dir = path.parent().unwrap_or(path);
    fs::create_dir_all(dir)?;
    // SQLite does not wait for a process that is switching the file to WAL, so openers take turns.
    let turn = fs::File::open(dir.parent().unwrap_or(dir))?;
    turn.lock()?;
    let is_damaged = |error: &rusqlite::Error| {
        matches!(error.sqlite_error_code(), Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt))
    };
    let db = match connect(path) {
        Ok((db, VERSION)) => db,
        Err(error) if !is_damaged(&error) => return of_index(Err(error)),
        other => {
            drop(other);
            fs::remove_dir_all(dir).and_then(|()| fs::create_dir(dir))?;
            let (db, _) = of_index(connect(path))?;
            let tables = TABLES.replace("FIGURES", &TaskFigures::columns(|name| format!("{name} REAL NOT NULL")));
            let create = format!("PRAGMA journal_mode = WAL; BEGIN; {tables} PRAGMA user_version = {VERSION}; COMMIT");
            of_index(db.execute_batch(&create))?;
            db
        }
    };
    Ok((db, inode(path)?))
}

/// The connection, and the version of its file.
fn connect(path: &Path) -> rusqlite::Result<(Connection, i32)> {
    let db = Connection::open(path)?;
    db.busy_timeout(PATIENCE)?;
    db.set_prepared_statement_cache_capacity(32);
    db.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 4194304")?;
    let version = db.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    Ok((db, version))
}

pub(super) fn empty(db: &Connection) -> rusqlite::Result<()> {
    for table in ["runs", "terms", "calls", "call_tallies", "threads", "tasks", "task_tallies"] {
        db.execute(&format!("DELETE FROM {table}"), [])?;
    }
    db.execute("UPDATE position SET seq = 0", []).map(drop)
}

/// Leaves no copy of removed rows in the write-ahead log.
pub(super) fn remove_copies(db: &Connection) -> Result<(), LedgerError> {
    of_index(db.busy_timeout(PATIENCE))?;
    let is_kept = of_index(db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0)))?;
    if is_kept { Err(LedgerError::CopyKept) } else { Ok(()) }
}

/// Removes each index of the state but `kept` that has not been written for `idle`. A server whose index goes makes
/// another.
pub(super) fn remove_others(state: &Path, kept: Option<&Path>, idle: Duration) -> io::Result<()> {
    let is_recent = |file: fs::DirEntry| {
        file.metadata().and_then(|meta| meta.modified()).is_ok_and(|time| time.elapsed().unwrap_or_default() < idle)
    };
    for entry in fs::read_dir(state.join(DIRECTORY)).into_iter().flatten() {
        let dir = entry?.path();
        if !kept.is_some_and(|kept| kept.starts_with(&dir)) && !fs::read_dir(&dir)?.flatten().any(is_recent) {
            fs::remove_dir_all(dir)?;
        }
    }
    Ok(())
}
