//! A gate over a throwaway copy of the workspace. It shares the ledger and the kill switch, and can change no real file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_config::{Config, ConfigError, Workspace};
use cofferdam_internal_grant::{Endpoint, Protected, host_path};
use cofferdam_internal_policy::{Mode, TrialRules};
use cofferdam_internal_sandbox::Mock;
use cofferdam_internal_store::Store;

use crate::catalog::Catalog;
use crate::gate::{Gate, OpenError};
use crate::runtime::Options;

const MAX_BYTES: u64 = 1 << 30;
const MAX_ENTRIES: u64 = 100_000;
/// The most of the final files that a check is given.
const MAX_TEXT_BYTES: u64 = 16 << 20;

/// Why there can be no trial.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum TrialError {
    #[error("`{0}` would not hold for a trial's copy of the workspace; spell it relative to the config")]
    AbsoluteRestriction(String),
    #[error(
        "the write grant `{0}` would reach real files from a trial; spell it relative to the config, with no absolute link in it"
    )]
    RealWrite(String),
    #[error("the workspace cannot be copied for a trial: {0}")]
    Copy(#[from] io::Error),
    #[error(transparent)]
    Config(#[from] ConfigError),
}

/// The copy is removed on drop.
pub struct Trial {
    /// For the trial's run.
    pub gate: Arc<Gate>,
    writable: Vec<PathBuf>,
    _root: tempfile::TempDir,
}

/// The real tree from `/` down, so that a grant spelled with `..` finds its copy too.
struct TreeCopy<'a> {
    root: &'a Path,
    protected: &'a Protected,
    bytes: u64,
    entries: u64,
}

impl TreeCopy<'_> {
    fn of(&self, real: &Path) -> PathBuf {
        self.root.join(real.strip_prefix("/").unwrap_or(real))
    }

    /// The place for `real`, unless something is there already or there is no `real`.
    fn vacancy(&self, real: &Path) -> io::Result<Option<PathBuf>> {
        let place = Some(self.of(real)).filter(|place| place.symlink_metadata().is_err() && real.exists());
        place.iter().filter_map(|place| place.parent()).try_for_each(fs::create_dir_all)?;
        Ok(place)
    }

    fn copy(&mut self, real: &Path, place: &Path) -> io::Result<()> {
        let meta = real.symlink_metadata()?;
        (self.bytes, self.entries) = (self.bytes + meta.len(), self.entries + 1);
        if self.bytes > MAX_BYTES || self.entries > MAX_ENTRIES {
            return Err(io::Error::other(format!(
                "the granted paths hold over 1 GiB or {MAX_ENTRIES} entries; grant less for an eval"
            )));
        }
        match meta.file_type() {
            _ if self.protected.hides(real) => Ok(()),
            kind if kind.is_symlink() => symlink(real.read_link()?, place),
            kind if kind.is_file() => fs::copy(real, place).map(drop),
            kind if kind.is_dir() => {
                fs::create_dir(place)?;
                real.read_dir()?.try_for_each(|entry| {
                    entry.and_then(|entry| self.copy(&entry.path(), &place.join(entry.file_name())))
                })
            }
            _ => Ok(()),
        }
    }

    /// Copies what a plugin can reach, and links to what only the host reads.
    fn fill(&mut self, granted: &BTreeSet<PathBuf>, linked: BTreeSet<PathBuf>) -> io::Result<()> {
        let targets: BTreeSet<PathBuf> = granted.iter().flat_map(|path| path.canonicalize()).collect();
        for target in &targets {
            self.vacancy(target)?.map_or(Ok(()), |place| self.copy(target, &place))?;
        }
        for path in granted {
            self.vacancy(path)?.map_or(Ok(()), |place| symlink(self.of(&path.canonicalize()?), place))?;
        }
        linked.iter().try_for_each(|path| self.vacancy(path)?.map_or(Ok(()), |place| symlink(path, place)))
    }
}

fn is_relative(spelling: &str) -> bool {
    !spelling.starts_with(['/', '~'])
}

impl Gate {
    /// Copies the workspace. `also` names more files that the host reads, relative to the config. It blocks meanwhile.
    ///
    /// # Errors
    /// The copy cannot be made, or would not have the rules of the original, or a write grant would lead out of it.
    pub fn trial(&self, rules: TrialRules, also: &[String]) -> Result<Trial, TrialError> {
        let (config, Workspace { config: file, base }) = (self.config(), &self.config().workspace);
        let entries = || config.configured().filter_map(|plugin| config.entry(plugin));
        let host =
            |spelling: &toml::Spanned<String>| spelling.get_ref().split("::").next().unwrap_or_default().to_owned();
        let granted = entries()
            .flat_map(|entry| entry.read.iter().chain(&entry.write))
            .map(host)
            .filter(|path| is_relative(path));
        let granted: BTreeSet<PathBuf> = granted.map(|path| host_path(base, path)).collect();
        let marks =
            || entries().flat_map(|entry| entry.deny.iter().chain(&entry.private).chain(&entry.untrusted)).map(host);
        if let Some(mark) = marks()
            .find(|mark| !is_relative(mark) && granted.iter().any(|root| host_path(base, mark).starts_with(root)))
        {
            return Err(TrialError::AbsoluteRestriction(mark));
        }
        let narrowed = config
            .policy
            .roles
            .values()
            .flat_map(|role| role.narrowings.values())
            .flat_map(|narrowing| narrowing.read.iter().chain(&narrowing.write));
        let labelled = entries().flat_map(|entry| entry.private.iter().chain(&entry.untrusted)).map(host);
        let mut linked: BTreeSet<PathBuf> =
            also.iter().cloned().chain(labelled).map(|path| host_path(base, path)).collect();
        linked.extend(config.plugin_dirs().chain(config.secret_files()).map(Into::into).chain(narrowed.cloned()));
        linked.extend(config.signer_files().chain(config.api_descriptions()));
        for upstream in config.upstreams.values() {
            // A link to a directory would let a server write there, and its program is a file.
            let words = if let Endpoint::Local { command, .. } = &upstream.endpoint { &command[..] } else { &[] };
            linked.extend(words.iter().map(|word| host_path(base, word)).filter(|path| path.is_file()));
        }
        linked.retain(|path| !base.starts_with(path));

        let copy = || {
            let root = tempfile::Builder::new()
                .prefix("cofferdam-trial-")
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir()?;
            let (tree, state) =
                (root.path().canonicalize()?.join("tree"), root.path().canonicalize()?.join(".cofferdam"));
            let mut copied = TreeCopy { root: &tree, protected: &self.catalog.protected, bytes: 0, entries: 0 };
            copied.fill(&granted, linked)?;
            [&copied.of(base), &state].into_iter().try_for_each(fs::create_dir_all)?;
            let workspace = Workspace { config: file.as_deref().map(|file| copied.of(file)), base: copied.of(base) };
            Ok::<_, io::Error>((root, tree, state, workspace))
        };
        let (root, tree, dir, workspace) = copy()?;
        let config = config.moved_to(workspace, &tree)?;
        let mut writable = Vec::new();
        for spelling in entries().flat_map(|entry| &entry.write) {
            let path = config.granted_host(spelling.get_ref());
            if !path.starts_with(&tree) {
                return Err(TrialError::RealWrite(spelling.to_string()));
            }
            writable.push(path);
        }
        let mut catalog = Catalog::new(config, self.catalog.runtime.clone(), &dir, Arc::default())?;
        // A trial has the text of this gate's config, so it goes by this gate's lock and its verdict too.
        catalog.accepted = self.catalog.accepted.clone();
        catalog.home.clone_from(&self.catalog.home);
        let gate = Self {
            catalog,
            store: self.store.for_trial(dir).into(),
            mode: Mode::Trial(rules),
            locked: self.locked.clone(),
            marks_read: Default::default(),
        };
        Ok(Trial { gate: gate.into(), writable, _root: root })
    }

    /// Opens a workspace that has been made to be thrown away. What needs a person is approved.
    ///
    /// # Errors
    /// The config, the state or the engine cannot be used.
    pub fn for_plugin_test(workspace: Workspace, options: Options, mock: Mock) -> Result<Self, OpenError> {
        let config = Config::load(workspace)?;
        let (store, rules) = (Store::of(&config)?, TrialRules { approves: true, allows_requests: true });
        Self::new(config, store, Mode::Trial(rules), Options { mock: Some(mock), ..options })
    }

    /// Whether it is that of a [`Trial`].
    pub fn is_trial(&self) -> bool {
        matches!(self.mode, Mode::Trial(_))
    }
}

impl Trial {
    /// The text of each file under a write grant, by its name in effects. It is absent for one that is large or binary.
    pub fn files(&self) -> BTreeMap<String, Option<String>> {
        let (config, mut pending, mut files, mut room): (&Config, _, _, _) =
            (self.gate.config(), self.writable.clone(), BTreeMap::new(), MAX_TEXT_BYTES);
        while let Some(path) = pending.pop() {
            match path.symlink_metadata() {
                Ok(meta) if meta.is_dir() => {
                    pending.extend(path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()))
                }
                Ok(meta) if meta.is_file() => {
                    let text = room
                        .checked_sub(meta.len())
                        .and_then(|left| fs::read_to_string(&path).ok().inspect(|_| room = left));
                    files.insert(config.portable(&path), text);
                }
                _ => {}
            }
        }
        files
    }
}
