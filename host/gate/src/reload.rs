//! Telling when a gate's files have changed, and opening it again.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use cofferdam_internal_config::lock::LOCK_FILE;
use cofferdam_internal_config::{CONFIG_FILE, Config, ConfigError, Place, Workspace, signature_files};
use cofferdam_internal_policy::plugin_of;
use cofferdam_internal_store::{LedgerError, Store};

use crate::catalog::Catalog;
use crate::gate::{Gate, OpenError};
use crate::run::{Caller, Run};

/// A file that is younger may be half written, or be written again within the tick of the clock that dates it.
const SETTLE: Duration = Duration::from_millis(20);

/// What changes whenever a file does, even if its size and date are put back.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: Duration,
}

fn stamp(path: &Path) -> Option<Stamp> {
    let meta = path.metadata().ok()?;
    Some(Stamp {
        inode: meta.ino(),
        size: meta.len(),
        changed: Duration::new(meta.ctime() as u64, meta.ctime_nsec() as u32),
    })
}

/// The files that a gate rests on, as they were at one time.
pub struct Watch {
    /// Those that every call depends on.
    shared: Vec<(PathBuf, Option<Stamp>)>,
    /// The others, sorted by their plugin's name.
    plugins: Vec<(String, PathBuf, Option<Stamp>)>,
    /// The paths in the config that were missing or led through a link. A granted one has its plugin's name.
    places: Vec<(Option<String>, Place)>,
    /// How often the tools of upstreams have changed, and how often they had when the gate opened.
    upstreams: (Arc<AtomicU64>, u64),
}

impl Watch {
    /// Whether any has changed that every call depends on.
    pub fn has_changed_for_all(&self) -> bool {
        self.upstreams.0.load(SeqCst) != self.upstreams.1 || self.shared.iter().any(|(path, then)| stamp(path) != *then)
    }

    /// Whether any of the others has changed, or with a `tool` any that a call of it depends on.
    pub fn has_changed_for(&self, tool: Option<&str>) -> bool {
        let plugins = tool.map(plugin_of).map_or(&self.plugins[..], |name| {
            let start = self.plugins.partition_point(|(other, ..)| other.as_str() < name);
            &self.plugins[start..self.plugins.partition_point(|(other, ..)| other.as_str() <= name)]
        });
        let matters =
            |plugin: &Option<String>| plugin.as_deref().zip(tool).is_none_or(|(name, tool)| name == plugin_of(tool));
        self.places.iter().any(|(plugin, place)| matters(plugin) && place.has_moved())
            || plugins.iter().any(|(_, path, then)| stamp(path) != *then)
    }

    /// Whether none had been touched since shortly before `time`, so that what was read from then on is what they hold.
    pub fn was_settled_by(&self, time: SystemTime) -> bool {
        let time = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let stamps = self.shared.iter().map(|(_, stamp)| stamp).chain(self.plugins.iter().map(|(.., stamp)| stamp));
        // A date far ahead comes from another machine's clock, and waiting would not help.
        !stamps.flatten().any(|stamp| stamp.changed + SETTLE > time && stamp.changed < time + Duration::from_secs(5))
    }

    /// How long to wait before trying again.
    pub const PATIENCE: Duration = SETTLE;
}

impl Gate {
    /// Its config, lock, secret files, keys, plugin directories and plugins, as they are now, and where its paths lead.
    pub fn watch(&self) -> Watch {
        let config = self.config();
        let Workspace { config: file, base } = &config.workspace;
        let shared = [file.clone().unwrap_or_else(|| base.join(CONFIG_FILE)), base.join(LOCK_FILE)].into_iter();
        let shared = shared.chain(config.plugin_dirs().chain(config.secret_files()).map(Into::into));
        let shared = shared.chain(config.signer_files()).chain(config.api_descriptions());
        let files = self.catalog.files().flat_map(|(name, file)| {
            let is_signed = config.entry(name).is_some_and(|entry| entry.signer.is_some());
            let signatures = is_signed.then(|| signature_files(file)).into_iter().flatten();
            [file.to_path_buf(), file.with_extension("toml")]
                .into_iter()
                .chain(signatures)
                .map(move |path| (name, path))
        });
        let granted = config.granted_places().map(|(plugin, place)| (Some(plugin.into()), place));
        let places = config.required.iter().map(|place| (None, place.clone())).chain(granted);
        Watch {
            upstreams: (self.catalog.connections.changes.clone(), self.catalog.upstream_changes),
            places: places.filter(|(_, place)| !place.is_plain()).collect(),
            shared: shared.map(|path| (path.clone(), stamp(&path))).collect(),
            plugins: files.map(|(name, path): (_, PathBuf)| (name.into(), path.clone(), stamp(&path))).collect(),
        }
    }

    /// A gate for the files as they are now. Calls in flight go on in this one.
    ///
    /// # Errors
    /// The config or the state cannot be used.
    pub fn reopen(&self) -> Result<Self, OpenError> {
        let mut workspace = self.config().workspace.clone();
        let appeared =
            Some(workspace.base.join(CONFIG_FILE)).filter(|file| workspace.config.is_none() && file.exists());
        let has_moved = appeared.is_some();
        if has_moved {
            workspace = Workspace { config: appeared, ..workspace }.if_trusted()?;
        }
        let config = Config::load(workspace)?;
        if !has_moved && config.shared != self.config().shared {
            return Err(ConfigError::plain("[state] has changed; start this process again, or change it back").into());
        }
        let store: Arc<Store> = if has_moved { Store::of(&config)?.into() } else { self.store.clone() };
        store.keep_events_for(config.ledger_retention);
        let gate = Self {
            catalog: Catalog::new(config, self.catalog.runtime.clone(), &store.dir, self.catalog.connections.clone())?,
            store,
            mode: self.mode,
            locked: None,
            marks_read: Default::default(),
        };
        Ok(match &self.locked {
            Some(locked) => gate.locked(locked.check.clone()),
            None => gate,
        })
    }

    /// The run that `caller` started under `earlier`, with its facts, and with today's default role if it named none.
    ///
    /// # Errors
    /// The state has moved, and the facts of the run cannot follow it.
    pub fn rejoin(&self, earlier: &Self, run: &Run, caller: &Caller) -> Result<Arc<Run>, LedgerError> {
        if !self.uses(&earlier.store) {
            for text in run.move_facts(&earlier.store, &self.store)? {
                self.add_task(run, &text)?;
            }
        }
        Ok(run.joined_by(self.with_default_role(caller.clone()).role, run.identity.agent.clone()).into())
    }
}
