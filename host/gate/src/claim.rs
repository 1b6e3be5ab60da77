//! Work that only one process may do at a time. A claim ends with its process, however that dies.

use std::fs::{File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::ledger::LedgerError;
use crate::state::State;

/// Held until it is dropped.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Drop for Claim {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

impl State {
    /// Claims `name`, unless someone else has.
    ///
    /// # Errors
    /// The state cannot be written.
    pub fn claim(&self, name: &str) -> Result<Option<Claim>, LedgerError> {
        let dir = self.dir.join("claims");
        std::fs::create_dir_all(&dir)?;
        let path = dir.join(hex::encode(name));
        loop {
            let lock = File::create(&path)?;
            match lock.try_lock() {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
            // The last holder may have removed this file in between.
            if path.metadata().map(|named| named.ino()).ok() == Some(lock.metadata()?.ino()) {
                return Ok(Some(Claim { path, _lock: lock }));
            }
        }
    }
}
