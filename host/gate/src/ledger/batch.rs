//! Calls that end together share one transaction, which costs little more than that of one.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::{Entry, Ledger, LedgerError, Survives, Transaction};
use crate::outcome::Status;

/// The event of a call, ready to be appended by whichever task comes first.
pub(crate) struct CallEvent {
    pub(crate) run: String,
    pub(crate) role: Option<String>,
    pub(crate) tool: String,
    pub(crate) status: Status,
    pub(crate) reason: Option<String>,
    pub(crate) payload: Box<RawValue>,
}

impl CallEvent {
    pub(crate) fn append_in(&self, transaction: &Transaction<'_>) -> Result<i64, LedgerError> {
        let Self { run, role, tool, status, reason, payload } = self;
        let (run, tool, status) = (Some(run.as_str()), Some(tool.as_str()), Some(*status));
        transaction.append(
            &Entry { kind: "call", run, role: role.as_deref(), tool, status, reason: reason.as_deref() },
            payload,
        )
    }
}

type Waiting = (CallEvent, oneshot::Sender<Result<i64, String>>);

#[derive(Default)]
pub(super) struct Batch {
    waiting: Mutex<Vec<Waiting>>,
    calls: AtomicUsize,
}

/// A call on its way to a record.
pub(crate) struct Seat<'a>(&'a Ledger);

impl Seat<'_> {
    /// Gives the event's number once it is in the ledger.
    pub(crate) async fn append(self, event: CallEvent) -> Result<i64, String> {
        let (batch, (sender, mut appended)) = (&self.0.batch, oneshot::channel());
        batch.waiting.lock().push((event, sender));
        // A call that is alone has nobody to wait for.
        if batch.calls.load(Relaxed) > 1 {
            tokio::task::yield_now().await;
        }
        if let Ok(seq) = appended.try_recv() {
            return seq;
        }
        self.0.append_waiting();
        appended.await.unwrap_or_else(|_| Err("its writer has failed".into()))
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.batch.calls.fetch_sub(1, Relaxed);
    }
}

impl Ledger {
    /// For a call that begins.
    pub(crate) fn take_seat(&self) -> Seat<'_> {
        self.batch.calls.fetch_add(1, Relaxed);
        Seat(self)
    }

    fn append_waiting(&self) {
        let waiting = std::mem::take(&mut *self.batch.waiting.lock());
        if waiting.is_empty() {
            return;
        }
        let append = |transaction: &Transaction<'_>, (event, _): &Waiting| match event.append_in(transaction) {
            // This concerns one run, and has written nothing.
            Err(error @ LedgerError::LeaseLost) => Ok(Err(error.to_string())),
            appended => appended.map(Ok),
        };
        let written =
            self.write(Survives::Kill, |transaction| waiting.iter().map(|event| append(transaction, event)).collect());
        let results = written.unwrap_or_else(|error| vec![Err(error.to_string()); waiting.len()]);
        waiting.into_iter().zip(results).for_each(|((_, sender), result)| _ = sender.send(result));
    }
}
