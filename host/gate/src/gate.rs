//! Opening the gate of a workspace, and its runs.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use cofferdam_internal_config::lock::Lock;
use cofferdam_internal_config::{Config, ConfigError, OneOff, UserDirs, Workspace, WorkspaceError};
use cofferdam_internal_grant::Protected;
use cofferdam_internal_policy::{Mode, Reason, Status, Stop};
use cofferdam_internal_sandbox::{LoadError, Sandbox};
use cofferdam_internal_store::{Admin, Ledger, LedgerError, Outcome, Stopped, Store, StoreError, misused};
use cofferdam_internal_text::is_name;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::catalog::{Catalog, Plugins, Servers};
use crate::run::{Caller, Run};
use crate::runtime::{Options, Runtime};

/// Why there is no gate.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant is named for its source")]
pub enum OpenError {
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Sandbox(#[from] LoadError),
}

impl From<ConfigError> for OpenError {
    fn from(error: ConfigError) -> Self {
        Self::Workspace(error.into())
    }
}

impl From<StoreError> for OpenError {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Workspace(error) => error.into(),
            StoreError::Ledger(error) => error.into(),
        }
    }
}

impl From<OpenError> for Outcome {
    fn from(error: OpenError) -> Self {
        match error {
            OpenError::Workspace(error) => Stop::from(error).into(),
            OpenError::Ledger(error) => Stop::unreadable_switch(error).into(),
            OpenError::Sandbox(error) => Self::new(Status::Error, Reason::Sandbox, error.to_string()),
        }
    }
}

/// Compares a gate and its plugins with a lock, and words each change that needs a review. The comparison stands above
/// this crate, so a front door supplies it.
pub type LockCheck = Arc<dyn Fn(&Gate, &Lock, &Plugins<'_>) -> Result<Vec<String>, ConfigError> + Send + Sync>;

/// What `--locked` adds to a gate.
#[derive(Clone)]
pub(crate) struct Locked {
    pub(crate) check: LockCheck,
    /// Nothing that it rests on changes while the gate lives, so it is reached once.
    pub(crate) verdict: OnceCell<Result<(), Stop>>,
}

/// The plugins, policy and state of one workspace.
pub struct Gate {
    pub(crate) catalog: Catalog,
    pub(crate) store: Arc<Store>,
    pub(crate) mode: Mode,
    pub(crate) locked: Option<Locked>,
    /// When the marks on files were last read.
    pub(crate) marks_read: Mutex<Option<Instant>>,
}

impl Gate {
    /// Reads the config and opens the state. Plugins load when they are first needed.
    ///
    /// # Errors
    /// The config, the state or the engine cannot be used.
    pub fn open(workspace: Workspace, options: Options) -> Result<Self, OpenError> {
        let config = Config::load(workspace)?;
        options.one_off.iter().try_for_each(OneOff::check)?;
        let store = Store::of(&config)?;
        Self::new(config, store, Mode::Live, options)
    }

    pub(crate) fn new(config: Config, store: Store, mode: Mode, options: Options) -> Result<Self, OpenError> {
        let Options { one_off, compiler, compiling, observer, mock, hidden } = options;
        let UserDirs { state: user_state, cache } = UserDirs::find()?;
        let program = compiler.as_ref().map(|compiler| compiler.program.clone());
        let sandbox = Sandbox::new(&cache, compiler)?;
        let mut protected = Protected::default();
        // The environment and the memory of this process, and so its secrets, are files in /proc.
        for dir in [config.workspace.state_dir()?.as_path(), &user_state, &cache, Path::new("/proc")] {
            protected.hide(dir);
        }
        hidden.iter().for_each(|path| protected.hide(path));
        if let Ok(binary) = std::env::current_exe() {
            protected.freeze(&binary);
        }
        store.prune_undo_data(config.undo_retention);
        let runtime = Runtime {
            sandbox,
            cache,
            user_state,
            program,
            protected,
            one_off: one_off.map(Arc::new),
            compiling,
            observer,
            mock,
            loads_in_background: false.into(),
        };
        let mut catalog = Catalog::new(config, runtime.into(), &store.dir, Arc::default())?;
        if matches!(mode, Mode::Replay) && !catalog.config.is_under_review {
            catalog.servers = Servers::Remembered;
        }
        Ok(Self { catalog, store: store.into(), mode, locked: None, marks_read: Mutex::default() })
    }

    /// The config, as it was when the gate opened.
    pub fn config(&self) -> &Config {
        &self.catalog.config
    }

    /// The plugins and their grants.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// The events, which can only be read through this.
    pub fn ledger(&self) -> &Ledger {
        &self.store.ledger
    }

    /// The whole state. It can write the event of a call, so only an administrator gets it.
    pub fn store(&self, _: &Admin) -> &Arc<Store> {
        &self.store
    }

    /// Whether its state is `store`. A gate that is opened again has another once a config has appeared.
    pub fn uses(&self, store: &Arc<Store>) -> bool {
        Arc::ptr_eq(&self.store, store)
    }

    /// The directory of the state, which no guest can reach.
    pub fn state_dir(&self) -> &Path {
        &self.store.dir
    }

    /// The user's cache, which no guest can reach.
    pub fn cache_dir(&self) -> &Path {
        &self.catalog.runtime.cache
    }

    /// Starts a run, or joins the one that the caller names.
    ///
    /// # Errors
    /// The run or the agent has a name that cannot be used.
    pub fn run(&self, caller: Caller) -> Result<Arc<Run>, Stopped> {
        if let Some(name) = caller.run.iter().chain(&caller.agent).find(|name| !is_name(name)) {
            let message = format!("`{name}` cannot name a run or an agent; use 1 to 64 letters, digits, `_` and `-`");
            return Err(misused(message));
        }
        if let Some(name) = &caller.agent {
            // A ledger that cannot be written fails the first call, with a better message than could be given here.
            _ = self.store.remember_agent(name);
        }
        if matches!(self.mode, Mode::Live) {
            self.store.start_pruning(self.config().ledger_retention);
        }
        Ok(Run::new(self.with_default_role(caller)).into())
    }

    pub(crate) fn with_default_role(&self, caller: Caller) -> Caller {
        Caller { role: caller.role.or_else(|| self.config().policy.default_role.clone()), ..caller }
    }
}
