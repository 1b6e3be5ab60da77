//! What a call is granted, and what it did, as values that the policy and every backend share.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! An operator gives a plugin a [`Grant`], a role may add a [`Narrowing`], and each [`Tool`] of a [`Manifest`] asks for
//! some [`Capability`]. An [`Authority`] is the part that all three allow and that the arguments of one call name. It
//! answers each access with yes or a [`Cause`]. The call leaves [`Effects`] and perhaps an [`Output`].
//!
//! This crate decides which paths, URLs and variables a call holds. It enforces nothing: a backend has to ask before each
//! access, and has to count against the [`Limits`]. It reads the disk to resolve links and to apply deny rules, and never
//! writes a file, opens a socket or resolves a host name.
//!
//! | Module | Holds |
//! |---|---|
//! | `authority` | The decisions of one call, and the same decisions for a review or a replay |
//! | `grant`, `manifest`, `endpoint` | What the operator gives, what a tool asks for, and where an upstream runs |
//! | `files` | Granted paths, deny rules and protected names |
//! | `network` | URL rules, address zones and the secrets that go with requests |
//! | `label`, `marked`, `hash_key` | Labels on sources, the files that have become private, and what hides their names |
//! | `limits`, `scrubber` | The bounds of a call, and the masking of secrets |
//! | `effects`, `refusal`, `output`, `content`, `version` | What a call did, was refused, returned and saw |
//! | [`path`], [`disk`] | Arithmetic on paths, and access to the disk that follows no link |

mod authority;
mod content;
pub mod disk;
mod effects;
mod endpoint;
mod files;
#[path = "../../../tests/unit/fuzz.rs"]
#[cfg(test)]
mod fuzz;
mod grant;
mod hash_key;
mod label;
mod limits;
mod manifest;
mod marked;
mod network;
mod output;
pub mod path;
mod refusal;
mod scrubber;
mod version;

pub use authority::{Authority, Effective, Egress, Level, NearMiss, Reach, Roots, Sends, TMP, Want, string_arguments};
pub use content::{Block, Content};
pub use effects::{Change, ChangeKind, Effects, Readings, Request};
pub use endpoint::{Confinement, Endpoint, FixedHeaders};
pub use files::{
    COMMIT_PREFIX, Deny, DenyError, Files, Found, Location, Mount, MountError, PathGrant, PathGrantError, PatternError,
    Protected, Root, STATE,
};
pub use grant::{Grant, Narrowing};
pub use hash_key::HashKey;
pub use label::{LabelledSources, Labels, Resources};
pub use limits::{Limit, Limits};
pub use manifest::{Capability, CommandLine, Manifest, Scope, Tool, ToolError};
pub use marked::MarkedFiles;
pub use network::{
    Carrier, Destination, Network, Outgoing, Requests, Secret, SecretError, UrlError, UrlIndex, UrlRule, UrlRuleError,
    Zone, normalise_url, split_methods,
};
pub use output::{Cut, Output};
pub use path::{host_path, is_within_any_case, resolved};
pub use refusal::{Access, Cause, Refusal};
pub use scrubber::{Scrubber, ScrubberError};
pub use version::{FileId, FileVersion, Stamp, digest};
