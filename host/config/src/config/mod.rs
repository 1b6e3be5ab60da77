//! Reads `cofferdam.toml`.
//!
//! A fault in the text refuses the whole config. What only one plugin needs, such as a granted directory or a secret's
//! value, is looked for when that plugin loads, so that its absence stops no other.

mod agents;
mod deny;
mod entry;
mod file;
mod grant;
mod obeyed;
mod places;
mod policy;
mod proxy;
mod secrets;
mod spelling;
#[cfg(test)]
mod tests;
mod upstream;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cofferdam_internal_grant::{Endpoint, LabelledSources, Protected, host_path};
use cofferdam_internal_policy::{Policy, Restrictions, plugin_of};
use cofferdam_internal_text::is_name;

pub use self::deny::{Denials, DenyList};
pub use self::entry::Plugin as PluginEntry;
pub use self::file::File as ConfigFile;
pub use self::grant::{OneOff, PluginGrant};
pub use self::places::Place;
pub use self::policy::PolicyNames;
pub use self::upstream::Upstream;
use crate::serve::Serve;
use crate::shared::Shared;
use crate::signer::Signer;
use crate::source::{ConfigError, Source};
use crate::workspace::{CONFIG_FILE, Workspace};

const UNDO_RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
const LEAST_MAX_MEMORY: u64 = 64 << 20;
const APPROVAL_EXPIRY: Duration = Duration::from_secs(24 * 3600);

/// A text that cannot name a plugin.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum BadPluginName {
    #[error("a plugin's name has `-` where its file has `_`: write `{}`", .0.replace('_', "-"))]
    Underscore(String),
    #[error("a plugin's name may hold only ASCII letters, digits and `-`")]
    Characters,
}

/// Checks the name of a plugin. It has no `_`, since that parts it from the function in a tool's name.
///
/// # Errors
/// It cannot name one.
pub fn check_plugin_name(name: &str) -> Result<(), BadPluginName> {
    if name.contains('_') {
        return Err(BadPluginName::Underscore(name.into()));
    }
    if is_name(name) { Ok(()) } else { Err(BadPluginName::Characters) }
}

/// A config that has passed every check that needs no plugin.
pub struct Config {
    /// Where it is.
    pub workspace: Workspace,
    /// Its text.
    pub source: Source,
    /// What a server offers.
    pub serve: Serve,
    /// Present if replicas share the state.
    pub shared: Option<Shared>,
    /// Each with whether the config names it, and so expects it to exist.
    pub plugin_dirs: Vec<(PathBuf, bool)>,
    /// Its roles, rules, guards and secrets.
    pub policy: Policy,
    /// The tools, plugins and arguments that those name, which only the plugins can confirm.
    pub names: PolicyNames,
    /// Its deny rules.
    pub denials: deny::Denials,
    /// How long undo data is kept.
    pub undo_retention: Duration,
    /// How long events are kept, unless for good.
    pub ledger_retention: Option<Duration>,
    /// How long a call waits for a person.
    pub approval_expiry: Duration,
    /// The bytes that all guests may have together.
    pub max_memory: Option<u64>,
    /// The processor time that one compile may take.
    pub max_compile_time: Option<Duration>,
    /// The bytes that one compile may take.
    pub max_compile_memory: Option<u64>,
    /// Whether secrets and paths that are not there are assumed, and the lock is set aside. No call is made.
    pub is_under_review: bool,
    /// The paths in labels and in the narrowings of roles.
    pub required: Vec<Place>,
    /// What it says of each upstream. The grant of one is its [`Self::entry`].
    pub upstreams: BTreeMap<String, Upstream>,
    plugins: BTreeMap<file::Text, file::Plugin>,
    agents: BTreeMap<String, agents::Agent>,
    secrets: secrets::Values,
    starts: OnceLock<spelling::Starts>,
    /// The sources that are private or untrusted.
    pub labels: Arc<LabelledSources>,
}

impl Config {
    /// Reads the workspace's config. With none, nothing is granted.
    ///
    /// # Errors
    /// The first fault, with its line.
    pub fn load(workspace: Workspace) -> Result<Self, ConfigError> {
        Self::read(workspace, false)
    }

    /// The same text and deny rules, for a workspace in a copy of the real tree below `root`.
    ///
    /// # Errors
    /// A path that the config needs is missing in the copy.
    pub fn moved_to(&self, workspace: Workspace, root: &Path) -> Result<Self, ConfigError> {
        Ok(Self { denials: self.denials.for_copy(root), ..Self::parse(workspace, self.source.clone(), false)? })
    }

    /// [`Self::load`], or under review a config whose secrets and paths need not be there.
    ///
    /// # Errors
    /// The first fault, with its line.
    pub fn read(workspace: Workspace, is_under_review: bool) -> Result<Self, ConfigError> {
        let source = workspace.config.as_deref().map_or_else(|| Ok(Source::new(CONFIG_FILE, "")), Source::read)?;
        Self::parse(workspace, source, is_under_review)
    }

    fn parse(workspace: Workspace, source: Source, is_under_review: bool) -> Result<Self, ConfigError> {
        let mut file: file::File = source.parse()?;
        let upstreams = take_upstreams(&source, &mut file)?;
        let base = &workspace.base;
        source.each(file.plugins.keys(), check_plugin_name)?;
        for plugin in file.plugins.values() {
            grant::check(&source, plugin)?;
        }
        file.state.iter().try_for_each(|shared| shared.check(&source))?;
        file.serve.check(&source)?;
        if let Some(size) = file.max_memory.as_ref().filter(|size| size.get_ref().0 < LEAST_MAX_MEMORY) {
            return Err(source.error(size, "max_memory is at least 64MiB"));
        }
        let required = places::required(base, &file);
        let secrets = secrets::Values::read(base, &file.plugins, is_under_review);
        let (restrictions, names) = policy::read(&source, base, &file, is_under_review)?;
        let labels = grant::labels(&source, base, file.plugins.values(), is_under_review)?;
        let policy = Policy::new(Restrictions {
            secrets: secrets.scrubber().map_err(ConfigError::plain)?.into(),
            ..restrictions
        });
        Ok(Self {
            plugin_dirs: match &file.plugin_dirs {
                Some(dirs) => dirs.iter().map(|dir| (host_path(base, dir.get_ref()), true)).collect(),
                None => vec![(base.join("plugins"), false)],
            },
            policy,
            names,
            denials: deny::Denials::new(&source, base, &file)?,
            undo_retention: file.undo_retention.map_or(UNDO_RETENTION, |time| time.0),
            ledger_retention: file.ledger_retention.map(|time| time.0),
            approval_expiry: file.approval_expiry.map_or(APPROVAL_EXPIRY, |time| time.0),
            max_memory: file.max_memory.map(|size| size.get_ref().0),
            max_compile_time: file.max_compile_time.map(|time| time.0),
            max_compile_memory: file.max_compile_memory.map(|size| size.0),
            labels: labels.into(),
            is_under_review,
            required,
            upstreams,
            plugins: file.plugins,
            agents: file.agents,
            serve: file.serve,
            shared: file.state,
            secrets,
            starts: OnceLock::new(),
            workspace,
            source,
        })
    }

    /// Closes the config, its plugin directories and its secret files to guests.
    pub fn protect(&self, protected: &mut Protected) {
        let is_secret = self.shared.as_ref().is_some_and(Shared::shows_password)
            || self.source.holds_password()
            || self.serve.shows_login()
            || self.plugins.values().flat_map(|entry| &entry.proxy).any(|proxy| proxy.get_ref().shows_login());
        let close = if is_secret { Protected::hide } else { Protected::freeze };
        self.workspace.config.iter().for_each(|config| close(protected, config));
        self.plugin_dirs().for_each(|dir| protected.close_for_config(dir, false));
        self.signer_files().for_each(|file| protected.close_for_config(&file, false));
        self.api_descriptions().for_each(|file| protected.close_for_config(&file, false));
        self.secret_files().for_each(|file| protected.close_for_config(file, true));
    }

    /// The files that describe the APIs among its upstreams.
    pub fn api_descriptions(&self) -> impl Iterator<Item = PathBuf> {
        self.upstreams.values().filter_map(|upstream| match &upstream.endpoint {
            Endpoint::OpenApi { file, .. } => Some(host_path(&self.workspace.base, file)),
            Endpoint::Remote { .. } | Endpoint::Local { .. } => None,
        })
    }

    /// The variables in an upstream's `secret_env`, with their values.
    ///
    /// # Errors
    /// One of them is not set.
    pub fn secret_env(&self, upstream: &str) -> Result<Vec<(String, String)>, ConfigError> {
        let with_value = |name: &file::Text| match self.secrets.get(upstream, name.get_ref()) {
            Ok(value) => Ok((name.to_string(), value.into())),
            Err(_) => Err(self.source.error(name, format!("{name} has no value; set that environment variable"))),
        };
        self.entry(upstream).into_iter().flat_map(|entry| &entry.secret_env).map(with_value).collect()
    }

    /// A digest that changes whenever its text or the value of a secret does. It must not be stored or shown.
    pub fn fingerprint(&self) -> String {
        let all = Vec::from_iter(self.secrets.values().chain([self.source.text()]));
        cofferdam_internal_grant::digest(all.join("\0").as_bytes())
    }

    /// `plugins` or `upstreams`: the table that a grant for `name` is written in.
    pub fn table_of(&self, name: &str) -> &'static str {
        self.entry(name).map_or("plugins", PluginEntry::table)
    }

    /// The files that secrets are read from.
    pub fn secret_files(&self) -> impl Iterator<Item = &Path> {
        self.secrets.files.iter().map(PathBuf::as_path)
    }

    /// The files of the signers' keys.
    pub fn signer_files(&self) -> impl Iterator<Item = PathBuf> {
        let signers = self.plugins.values().flat_map(|entry| &entry.signer);
        signers.map(|file| host_path(&self.workspace.base, file.get_ref()))
    }

    /// The key that has to have signed the plugin, if its entry names one.
    ///
    /// # Errors
    /// Its file cannot be read, or holds no such key.
    pub fn signer(&self, plugin: &str) -> Result<Option<Signer>, ConfigError> {
        let Some(file) = self.plugins.get(plugin).and_then(|entry| entry.signer.as_ref()) else { return Ok(None) };
        let pem = Source::read(&host_path(&self.workspace.base, file.get_ref()));
        let pem = pem.map_err(|error| self.source.error(file, error))?;
        let why = format!("{file} is no ECDSA P-256 public key; name the .pub file of `cosign generate-key-pair`");
        Signer::from_pem(pem.text()).map(Some).ok_or_else(|| self.source.error(file, why))
    }

    /// The table `[plugins.NAME]`, or the grant of an upstream in that form.
    pub fn entry(&self, plugin: &str) -> Option<&PluginEntry> {
        self.plugins.get(plugin)
    }

    /// Whether its entry has `enabled = false`.
    pub fn is_disabled(&self, plugin: &str) -> bool {
        self.plugins.get(plugin).is_some_and(|entry| entry.enabled == Some(false))
    }

    /// Sets the plugin's pin and its `enabled` aside, so that other code can be reviewed in its place.
    pub fn make_room_for(&mut self, plugin: &str) {
        if let Some(entry) = self.plugins.get_mut(plugin) {
            (entry.digest, entry.enabled) = (None, None);
        }
    }

    /// What stands in the way of removing a plugin with its entry: the lines in that entry which hold for other plugins
    /// too, and the restrictions elsewhere that would match nothing and so refuse the config.
    pub fn ties_to(&self, plugin: &str) -> Vec<ConfigError> {
        let entry = self.plugins.get(plugin).into_iter();
        let denied = entry.clone().flat_map(|entry| &entry.deny).filter(|pattern| !pattern.get_ref().starts_with('!'));
        let denied = denied.map(|pattern| {
            self.source
                .error(pattern, format!("`{pattern}` is denied to every plugin; move it to the top-level `deny`"))
        });
        let labelled = entry.flat_map(|entry| entry.private.iter().chain(&entry.untrusted)).map(|label| {
            self.source.error(label, format!("`{label}` is labelled for every plugin; move it to another's entry"))
        });
        let narrowed = self.names.narrowed_plugins.iter().filter(|name| name.get_ref() == plugin);
        let narrowed = narrowed.map(|name| self.source.error(name, "a role narrows it; remove that table"));
        let named = self.names.restrictions.iter().filter(|pattern| plugin_of(pattern.get_ref().text()) == plugin);
        let named = named.map(|pattern| {
            self.source.error(pattern, format!("`{}` would match no tool; remove it", pattern.get_ref().text()))
        });
        denied.chain(labelled).chain(narrowed).chain(named).collect()
    }

    /// The plugins that have an entry.
    pub fn configured(&self) -> impl Iterator<Item = &str> {
        self.plugins.keys().map(|name| name.get_ref().as_str())
    }

    /// Entries for plugins that `exists` does not know.
    pub fn unknown_plugins(&self, exists: impl Fn(&str) -> bool) -> Vec<ConfigError> {
        let named = self.plugins.keys().chain(&self.names.narrowed_plugins).filter(|name| !exists(name.get_ref()));
        let unknown = |name: &file::Text| format!("no plugin directory holds {name}.wasm, so this entry has no effect");
        named.map(|name| self.source.error(name, unknown(name))).collect()
    }

    /// The plugins that an entry holds back, and does not only grant to.
    pub fn restricted_plugins(&self) -> impl Iterator<Item = &file::Text> {
        let restricted = self.plugins.iter().filter(|(_, entry)| {
            let denies = entry.deny.iter().any(|pattern| !pattern.get_ref().starts_with('!'));
            denies || !entry.bind.is_empty() || entry.limits.is_set() || entry.enabled == Some(false)
        });
        restricted.map(|(name, _)| name).chain(&self.names.narrowed_plugins)
    }

    /// The patterns of the tools that `plugin` may call.
    pub fn calls_of(&self, plugin: &str) -> &[cofferdam_internal_policy::ToolPattern] {
        self.names.calls.get(plugin).map_or(&[], Vec::as_slice)
    }

    /// Whether the `calls` of `plugin` cover `tool`.
    pub fn may_call(&self, plugin: &str, tool: &str) -> bool {
        self.calls_of(plugin).iter().any(|pattern| pattern.matches(tool))
    }

    /// The directories that plugins are loaded from.
    pub fn plugin_dirs(&self) -> impl Iterator<Item = &Path> {
        self.plugin_dirs.iter().map(|(dir, _)| dir.as_path())
    }

    /// The digest, in hex, that the config pins the plugin to.
    pub fn pinned(&self, plugin: &str) -> Option<String> {
        Some(self.plugins.get(plugin)?.digest.as_ref()?.get_ref().strip_prefix("sha256:")?.to_lowercase())
    }

    /// Looks for the files under `[serve.flows]`.
    ///
    /// # Errors
    /// The first that is missing.
    pub fn check_served_flows(&self) -> Result<(), ConfigError> {
        let missing = self.serve.flows.iter().find(|(_, file)| !host_path(&self.workspace.base, file).is_file());
        missing.map_or(Ok(()), |(name, file)| Err(self.source.error(name, format!("there is no file `{file}`"))))
    }

    /// Whether it defines any role.
    pub fn has_roles(&self) -> bool {
        !self.policy.roles.is_empty()
    }

    /// Whether the config defines the role.
    pub fn has_role(&self, name: &str) -> bool {
        self.policy.roles.contains_key(name)
    }
}

/// Reads `[upstreams]`, and puts the grant of each among the entries of the plugins.
fn take_upstreams(source: &Source, file: &mut file::File) -> Result<BTreeMap<String, Upstream>, ConfigError> {
    let mut upstreams = BTreeMap::new();
    for (name, written) in std::mem::take(&mut file.upstreams) {
        if check_plugin_name(name.get_ref()).is_err() {
            return Err(source.error(&name, "an upstream's name may hold only ASCII letters, digits and `-`"));
        }
        if file.plugins.contains_key(&name) {
            return Err(source.error(&name, format!("[plugins.{name}] has this name too; rename the upstream")));
        }
        let (upstream, entry) = written.read(source, &name)?;
        if upstream.endpoint.confinement().is_some() {
            let narrowings = file.roles.values().filter_map(|role| role.plugins.get(&name));
            source.each(narrowings.flat_map(|narrowing| &narrowing.http), upstream::check_tunnel)?;
        }
        upstreams.insert(name.to_string(), upstream);
        file.plugins.insert(name, entry);
    }
    Ok(upstreams)
}
