//! Reads `cofferdam.toml`, its secrets and the lock into grants and a policy.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! This crate resolves paths and reads files and variables. It starts no program, opens no socket and judges no call.
//!
//! | Module | Holds |
//! |---|---|
//! | `workspace` | Where the config and the state are, and whether this user trusts them |
//! | `config` | The [`Config`], and how each of its tables becomes a grant or a part of the policy |
//! | `serve`, `shared` | The tables `[serve]` and `[state]` |
//! | [`lock`] | `cofferdam.lock`, and the digests in it that hold at run time |
//! | `signer` | A plugin's public key, and the check of a cosign signature |
//! | `source` | The text of a TOML file, and errors that point at its lines |

mod config;
pub mod lock;
mod serve;
mod shared;
mod signer;
mod source;
mod workspace;

pub use config::{
    BadPluginName, Config, ConfigFile, Denials, DenyList, OneOff, Place, PluginEntry, PluginGrant, PolicyNames,
    Upstream, check_plugin_name,
};
pub use serve::{AutoKill, Serve};
pub use shared::Shared;
pub use signer::{MAX_SIGNATURE_BYTES, SIGNATURE_ENDINGS, Signer, signature_files, signatures_beside};
pub use source::{ConfigError, Source};
pub use workspace::{CONFIG_FILE, Untrusted, UserDirs, Workspace, WorkspaceError, private_dir};
