//! Where the config and the state are, and the state itself.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_sandbox::{Journal, Recovered};
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;
use serde_json::json;

use crate::config::{CONFIG_FILE, ConfigError};
use crate::gate::OpenError;
use crate::ledger::{Entry, Ledger, LedgerError};
use crate::outcome::Status;

/// The config file, if there is one, and the directory that relative paths start from.
#[derive(Clone, Debug)]
pub struct Workspace {
    /// Absolute.
    pub config: Option<PathBuf>,
    /// With no symbolic link in it.
    pub base: PathBuf,
}

impl Workspace {
    /// The workspace of the named config, or else of the current directory.
    ///
    /// # Errors
    /// The named config does not exist.
    pub fn find(config: Option<&Path>) -> Result<Self, ConfigError> {
        let path = config.unwrap_or(Path::new(CONFIG_FILE));
        let find = || {
            let path = std::path::absolute(path)?;
            let base = path.parent().unwrap_or(&path).canonicalize()?;
            match path.symlink_metadata() {
                Err(error) if error.kind() == io::ErrorKind::NotFound && config.is_none() => {
                    Ok(Self { config: None, base })
                }
                Err(error) => Err(error),
                Ok(_) if path.is_dir() => {
                    Err(io::Error::other(format!("it is a directory; name the {CONFIG_FILE} in it")))
                }
                Ok(_) => Ok(Self { config: Some(base.join(path.file_name().unwrap_or_default())), base }),
            }
        };
        find().map_err(|error| ConfigError::plain(format!("the config {} cannot be read: {error}", path.display())))
    }

    pub(crate) fn state_dir(&self) -> Result<PathBuf, OpenError> {
        match self.config {
            Some(_) => Ok(self.base.join(".cofferdam")),
            None => Ok(user_dirs()?.0),
        }
    }
}

/// The user's own state and cache directories.
pub(crate) fn user_dirs() -> Result<(PathBuf, PathBuf), OpenError> {
    let xdg = Xdg::new().map_err(|error| OpenError::State(format!("{error}; set HOME")))?;
    Ok((xdg.state_dir().unwrap_or_else(|| xdg.data_dir()).join("cofferdam"), xdg.cache_dir().join("cofferdam")))
}

/// The ledger, the kill switch, pending approvals and undo data of one workspace.
pub struct State {
    /// With no symbolic link in it.
    pub dir: PathBuf,
    /// The event log.
    pub ledger: Arc<Ledger>,
    pub(crate) journal: Arc<Journal>,
}

impl State {
    /// Opens the state, or creates it, and finishes or reverts any commit that a dead process left.
    ///
    /// # Errors
    /// It cannot be read or written.
    pub fn open(workspace: &Workspace) -> Result<Self, OpenError> {
        Self::at(&workspace.state_dir()?)
    }

    pub(crate) fn at(dir: &Path) -> Result<Self, OpenError> {
        let create = || {
            if !dir.exists() {
                std::fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
                std::fs::write(dir.join(".gitignore"), "*\n")?;
            }
            dir.canonicalize()
        };
        let dir = create().map_err(|error| OpenError::State(format!("{}: {error}", dir.display())))?;
        let state =
            Self { ledger: Ledger::open(&dir.join("ledger.db"))?.into(), journal: Journal::new(&dir).into(), dir };
        match state.journal.recover() {
            Ok(recovered) => state.record_recovery(&recovered)?,
            // It stops every commit, but must not stop the log or the kill switch.
            Err(error) => tracing::warn!("{error}"),
        }
        Ok(state)
    }

    pub(crate) fn record_recovery(&self, recovered: &[Recovered]) -> Result<(), LedgerError> {
        for commit in recovered {
            let (status, reason) = if commit.finished { (Status::Ok, "finished") } else { (Status::Error, "reverted") };
            let entry =
                Entry { run: Some(&commit.run), status: Some(status), reason: Some(reason), ..Entry::of("recovery") };
            self.ledger.append(&entry, &json!({ "paths": commit.paths }))?;
        }
        Ok(())
    }
}
