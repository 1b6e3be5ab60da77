//! The processes of one local server, and what becomes of each between its calls.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedMutexGuard};

use super::process::Process;

/// Calls that follow each other this closely are spared stopping and waking every thread of the server.
const GRACE: Duration = Duration::from_millis(10);
/// How soon a waiting process ends once the kill switch is on.
const POLL: Duration = Duration::from_millis(500);
const MAX_IDLE: Duration = Duration::from_secs(30 * 60);
/// Beyond this many waiting processes, the one that has waited longest ends.
const MAX_WAITING: usize = 16;
/// How long a waiting server may take to list its tools, once it has announced a change.
const LIST_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Pool(Mutex<HashMap<String, Slot>>);

#[derive(Clone, Default)]
struct Slot {
    /// With the end of its last call.
    process: Arc<tokio::sync::Mutex<Option<(Process, Instant)>>>,
    released: Arc<Notify>,
}

/// The right to use one owner's process.
pub(crate) struct Turn {
    process: OwnedMutexGuard<Option<(Process, Instant)>>,
    released: Arc<Notify>,
}

impl Turn {
    pub(super) fn take(&mut self) -> Option<Process> {
        self.process.take().map(|(process, _)| process)
    }

    pub(super) fn put(&mut self, process: Process) {
        *self.process = Some((process, Instant::now()));
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.released.notify_one();
    }
}

impl Slot {
    /// `None` while it is in use, and else since when its process has waited, if it has one.
    fn waiting_since(&self) -> Option<Option<Instant>> {
        let process = self.process.try_lock().ok().filter(|_| Arc::strong_count(&self.process) == 1)?;
        Some(process.as_ref().map(|(_, since)| *since))
    }
}

impl Pool {
    pub(super) async fn wait_for_turn(
        &self,
        owner: String,
        is_switched_off: Arc<dyn Fn() -> bool + Send + Sync>,
    ) -> Turn {
        let Slot { process, released } = self.slot(owner, is_switched_off);
        Turn { process: process.lock_owned().await, released }
    }

    fn slot(&self, owner: String, is_switched_off: Arc<dyn Fn() -> bool + Send + Sync>) -> Slot {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.get(&owner) {
            return slot.clone();
        }
        let mut waiting =
            Vec::from_iter(slots.iter().filter_map(|(owner, slot)| Some((slot.waiting_since()?, owner.clone()))));
        waiting.sort();
        let excess = (waiting.len() + 1).saturating_sub(MAX_WAITING);
        for (_, (_, owner)) in
            waiting.iter().enumerate().filter(|(place, (since, _))| since.is_none() || *place < excess)
        {
            slots.remove(owner);
        }
        let slot = Slot::default();
        tokio::spawn(watch(Arc::downgrade(&slot.process), slot.released.clone(), is_switched_off));
        slots.entry(owner).or_insert(slot).clone()
    }
}

/// Freezes a process soon after each call, and ends it once it is switched off or has waited too long.
async fn watch(
    slot: Weak<tokio::sync::Mutex<Option<(Process, Instant)>>>,
    released: Arc<Notify>,
    is_switched_off: Arc<dyn Fn() -> bool + Send + Sync>,
) {
    loop {
        if tokio::time::timeout(POLL, released.notified()).await.is_ok() {
            tokio::time::sleep(GRACE).await;
        }
        let Some(slot) = slot.upgrade() else { return };
        let Ok(mut waiting) = slot.try_lock() else { continue };
        let Some((process, since)) = waiting.as_mut().filter(|(_, since)| since.elapsed() >= GRACE) else { continue };
        if !process.is_frozen() {
            _ = tokio::time::timeout(LIST_PATIENCE, process.list_if_changed()).await;
            process.freeze().await;
        } else if since.elapsed() > MAX_IDLE || is_switched_off() {
            *waiting = None;
        }
    }
}
