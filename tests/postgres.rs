//! The suites of the ledger, of approvals and of the kill switch once more, with the state in PostgreSQL and Redis.

#![expect(clippy::duplicate_mod, reason = "one suite has to pass on both databases")]

#[path = "approvals.rs"]
mod approvals;
#[path = "audit.rs"]
mod audit;
#[path = "kill.rs"]
mod kill;

use crate::harness::Workspace;

fn workspace(config: &str) -> Workspace {
    Workspace::shared(config, "30s")
}
