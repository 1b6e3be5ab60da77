//! Plugins in OCI registries.
//!
//! These few requests are our own because `oci-client` reads manifests with no bound and has no say over redirects.

mod artifact;
mod login;
mod reference;
mod session;

pub(super) use artifact::{pull, push};
use cofferdam_internal_gate::{Outcome, Status};
pub(super) use reference::{Reference, parse_digest};

use crate::commands::Failure;

pub(super) fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", cofferdam_internal_gate::digest(bytes))
}

/// Has the status and the reason with which the gate refuses code that is not the pinned one.
pub(super) fn wrong_digest(what: &str, found: &str, witness: &str, expected: &str) -> Failure {
    let message = format!("{what} is {found}, but {witness} says {expected}; nothing was changed");
    Box::new(Outcome::new(Status::Denied, "digest", message)).into()
}
