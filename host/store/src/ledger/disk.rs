//! Keeps a SQLite ledger from filling its disk, and its log short.
//!
//! An operator needs the kill switch, undo and pruning most when the disk is full. So other writes stop while a margin
//! is still free, and a file named `reserve` holds as much again, in case something else takes the margin.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Connection, LedgerError};

/// The margin is this, or one sixteenth of a smaller disk.
const MAX_MARGIN: u64 = 16 << 20;
/// What opening the ledger or setting a switch can take.
const SMALL_WRITE: u64 = 256 << 10;
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
pub(super) const PAGE: u64 = 4096;
/// What an event adds to the log besides its payload: a page of its table, of its index and of its run's facts.
const LOG_BYTES_PER_EVENT: u64 = 3 * PAGE;

pub(crate) struct Disk {
    ledger: PathBuf,
    margin: u64,
    /// When there was last seen to be room, and how much has been appended since.
    had_room: Mutex<Option<Instant>>,
    appended: AtomicU64,
    /// About how much the log has grown since its last checkpoint.
    logged: AtomicU64,
    is_checkpointing: AtomicBool,
    reserve_users: AtomicUsize,
}

/// What room is freed for. Whatever fills the disk takes the room that is freed, so each need leaves some to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need {
    /// Opening the ledger, which any command does.
    Opening,
    /// An undo, an erasure or a pruning.
    Repair,
    /// The kill switch.
    Switch,
}

/// While it lasts, this process may write into the margin.
pub struct UsingReserve(Arc<Disk>);

impl Drop for UsingReserve {
    fn drop(&mut self) {
        self.0.reserve_users.fetch_sub(1, SeqCst);
    }
}

impl Disk {
    pub(super) fn of(ledger: &Path) -> io::Result<Arc<Self>> {
        let stats = rustix::fs::statvfs(ledger.with_file_name(""))?;
        Ok(Arc::new(Self {
            ledger: ledger.into(),
            margin: (stats.f_blocks.saturating_mul(stats.f_frsize) / 16).min(MAX_MARGIN),
            had_room: Mutex::default(),
            appended: 0.into(),
            logged: 0.into(),
            is_checkpointing: false.into(),
            reserve_users: 0.into(),
        }))
    }

    /// How far the log may grow before it is copied into the ledger. That copy has to fit in the margin.
    pub(super) fn checkpoint_interval(&self) -> u64 {
        if self.margin == 0 { MAX_MARGIN / 2 } else { self.margin / 2 }
    }

    /// A file system that gives no figures is taken to have room.
    pub(super) fn available(&self) -> u64 {
        match rustix::fs::statvfs(self.ledger.with_file_name("")) {
            Ok(stats) if stats.f_blocks > 0 => stats.f_bavail.saturating_mul(stats.f_frsize),
            _ => u64::MAX,
        }
    }

    /// Refuses an ordinary write once only the margin is left. With room to spare, it puts the reserve back.
    pub(super) fn check_room(&self) -> Result<(), LedgerError> {
        let mut had_room = self.had_room.lock();
        let is_recent =
            had_room.is_some_and(|time| time.elapsed() < LOOK_INTERVAL) && self.appended.load(SeqCst) < self.margin / 8;
        if is_recent || self.reserve_users.load(SeqCst) > 0 {
            return Ok(());
        }
        let (available, missing) = (self.available(), self.margin.saturating_sub(self.reserved()));
        if available < self.margin + missing {
            return Err(LedgerError::DiskFull);
        }
        if missing > 0
            && let Err(error) = self.fill_reserve()
        {
            tracing::debug!("no disk space could be reserved: {error}");
        }
        self.appended.store(0, SeqCst);
        *had_room = Some(Instant::now());
        Ok(())
    }

    pub(super) fn is_nearly_full(&self) -> bool {
        self.available() < 2 * self.margin
    }

    /// Shrinks the reserve for `need`, and lets this process write into the margin.
    pub(super) fn use_reserve(self: &Arc<Self>, need: Need) -> UsingReserve {
        self.reserve_users.fetch_add(1, SeqCst);
        self.free(if matches!(need, Need::Repair) { 2 * self.margin } else { SMALL_WRITE }, need);
        UsingReserve(self.clone())
    }

    /// Frees what opening the ledger at `path` takes, also once ordinary commands have used up their share.
    pub(crate) fn make_room_to_open(path: &Path, need: Need) {
        Self::of(path).iter().for_each(|disk| disk.free(SMALL_WRITE, need));
    }

    /// Shrinks the reserve until `bytes` are free, or as far as `need` may.
    fn free(&self, bytes: u64, need: Need) {
        let kept = match need {
            Need::Opening => self.margin / 4 * 3,
            Need::Repair => (self.margin / 4).min(4 * SMALL_WRITE),
            Need::Switch => 0,
        };
        let (reserved, lacking) = (self.reserved(), bytes.saturating_sub(self.available()));
        if lacking > 0
            && reserved > kept
            && let Ok(reserve) = File::options().write(true).open(self.reserve())
        {
            // If this fails, the write that needs the room says so.
            _ = reserve.set_len(reserved.saturating_sub(lacking).max(kept));
        }
    }

    fn reserve(&self) -> PathBuf {
        self.ledger.with_file_name("reserve")
    }

    fn reserved(&self) -> u64 {
        self.reserve().symlink_metadata().map_or(0, |meta| meta.len())
    }

    fn fill_reserve(&self) -> io::Result<()> {
        let mut reserve = File::options().create(true).write(true).truncate(false).open(self.reserve())?;
        if rustix::fs::fallocate(&reserve, rustix::fs::FallocateFlags::empty(), 0, self.margin).is_err() {
            io::copy(&mut io::repeat(0).take(self.margin), &mut reserve)?;
        }
        Ok(())
    }

    /// Starts a checkpoint when one is due. It syncs, so it has a thread of its own, and no call waits for most of it.
    pub(super) fn note_growth(self: &Arc<Self>, payload_bytes: usize, writer: &Arc<Mutex<Connection>>) {
        let bytes = LOG_BYTES_PER_EVENT + payload_bytes as u64;
        self.appended.fetch_add(bytes, SeqCst);
        if self.logged.fetch_add(bytes, SeqCst) < self.checkpoint_interval() || self.is_checkpointing.swap(true, SeqCst)
        {
            return;
        }
        let (disk, writer) = (self.clone(), Arc::downgrade(writer));
        let checkpoint = move || {
            if let Err(error) = disk.checkpoint(&writer) {
                tracing::debug!("the ledger's log was not copied: {error}");
            }
            disk.logged.store(0, SeqCst);
            disk.is_checkpointing.store(false, SeqCst);
        };
        // With no thread, SQLite makes the checkpoint by itself a little later.
        _ = std::thread::Builder::new().name("checkpoint".into()).spawn(checkpoint);
    }

    fn checkpoint(&self, writer: &Weak<Mutex<Connection>>) -> Result<(), LedgerError> {
        const COPY_LOG: &str = "PRAGMA wal_checkpoint(PASSIVE)";
        let own = rusqlite::Connection::open_with_flags(&self.ledger, rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        own.query_row(COPY_LOG, [], |_| Ok(()))?;
        // The log starts over only if all of it has been copied, so what has come since is copied while writers wait.
        writer.upgrade().map_or(Ok(()), |writer| writer.lock().row(COPY_LOG, &[]).map(drop))
    }
}
