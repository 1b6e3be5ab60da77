//! The `disk` limit of one call.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cofferdam_internal_grant::Limit;
use rustix::io::Errno;

/// Why a stage lacks something that its call wrote. Such a stage must not be committed.
#[derive(Debug, thiserror::Error)]
pub enum StageError<'a> {
    /// The call passed its `disk` limit.
    #[error(transparent)]
    Limit(Limit),
    /// The host could not store the write.
    #[error("{0}")]
    Storage(&'a io::Error),
}

/// Counts the bytes of one stage.
pub struct Quota {
    used: AtomicU64,
    limit: u64,
    on_error: Box<dyn Fn(StageError<'_>) + Send + Sync>,
}

impl Quota {
    /// Allows `limit` bytes. `on_error` has to fail the call, since a guest that ignores the error of a write would
    /// commit half a file.
    pub fn new(limit: u64, on_error: impl Fn(StageError<'_>) + Send + Sync + 'static) -> Self {
        Self { used: AtomicU64::new(0), limit, on_error: Box::new(on_error) }
    }

    pub(crate) fn charge(&self, bytes: u64) -> io::Result<()> {
        let fits = |used: u64| used.checked_add(bytes).filter(|total| *total <= self.limit);
        if self.used.fetch_update(Relaxed, Relaxed, fits).is_err() {
            (self.on_error)(StageError::Limit(Limit::Disk(self.limit)));
            return Err(Errno::NOSPC.into());
        }
        Ok(())
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub(crate) fn reset_to(&self, used: u64) {
        self.used.store(used, Relaxed);
    }

    pub(crate) fn refund(&self, bytes: u64) {
        self.used.fetch_sub(bytes, Relaxed);
    }

    /// Passes on the result of a write to the stage, and reports it if it is an error.
    pub(crate) fn stored<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| (self.on_error)(StageError::Storage(error)))
    }
}
