//! Creates, builds, tests, installs and publishes plugins, and imports grants and upstreams. This crate knows no ledger or terminal.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! Only a test loads a plugin here, through a gate. Where code has to be checked before it is installed or published, one step returns the code,
//! the caller loads it, and the next step goes on from there.
//!
//! | Task | Steps |
//! |---|---|
//! | Start a project | [`Scaffold::new`], [`Scaffold::create`] |
//! | Build one | [`Project::find`], [`Project::build`], [`Built::install`] |
//! | Test one | [`read_cases`], [`Tester::new`], [`Tester::run`] |
//! | Install from a file, a URL or a registry | [`Addition::new`], [`Addition::fetch`], [`Fetched::install`] |
//! | Remove one | [`remove()`] |
//! | Publish to a registry | [`Destination::parse`], [`Upload::read`], [`Upload::push`] |
//! | Import a Wassette policy | [`Import::read`], [`Import::apply`] |
//! | Import the servers of an MCP client | [`import_servers`] |

mod add;
mod build;
mod config_text;
mod digest;
mod download;
mod entry;
mod error;
mod escape;
mod import;
mod installed;
mod origin;
mod push;
mod reference;
mod registry;
mod remove;
mod scaffold;
mod servers;
mod testing;
mod wassette;

pub use add::{Added, Addition, Fetched};
pub use build::{Built, InstalledBuild, Language, Project, SourceFiles};
pub use digest::{InvalidDigest, parse_digest};
pub use download::DownloadError;
pub use error::{ClientFault, Error, InvalidName, NameFault, PolicyFault, TokenFault};
pub use escape::{from_current_dir, shell_word};
pub use import::{Import, ImportReport};
pub use installed::installed_names;
pub use push::{Destination, Pushed, Upload};
pub use reference::ReferenceError;
pub use remove::{Removed, remove};
pub use scaffold::{Created, Scaffold};
pub use servers::{ImportedServer, ServerImport, SkippedServer, import_servers};
pub use testing::{Case, Tester, read_cases};
pub use wassette::{Imported, Omission};
