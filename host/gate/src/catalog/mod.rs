//! The plugins and the upstreams of a workspace. Each loads when it is first needed, and a broken one stops no other.

mod bundled;
mod connections;
mod inventory;
mod load;
mod loaded;
mod misspelt;
mod upstream;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};

pub use bundled::{bundled_names, is_reserved};
use cofferdam_internal_config::lock::Accepted;
use cofferdam_internal_config::{Config, ConfigError, OneOff, PluginGrant, check_plugin_name};
use cofferdam_internal_grant::{Capability, Confinement, Endpoint, Protected};
use cofferdam_internal_policy::{Reason, Status, Stop, plugin_of};
use cofferdam_internal_sandbox::{Bounds, Clients};
use cofferdam_internal_text::{did_you_mean, shorten};
use cofferdam_internal_upstream::find_program;
pub use inventory::Installed;
pub use load::UnfitPlugin;
pub use loaded::{Code, Granted, Loaded, LoadedUpstream, Offered};
pub use upstream::Contact;
pub(crate) use upstream::Servers;

use self::connections::Connections;
use crate::runtime::Runtime;
use futures::{FutureExt, StreamExt};
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

/// The largest plugin.
pub const MAX_WASM_BYTES: u64 = 256 << 20;
/// Each compile uses every core already, and takes much memory. A few at once let a quick one pass a slow one.
const LOADS_AT_ONCE: usize = 4;

/// A tool as callers see it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolInfo {
    /// `PLUGIN_FUNCTION`.
    pub name: String,
    /// Written by the plugin's author.
    pub description: String,
    /// A JSON Schema of type `object`.
    pub input_schema: Arc<Map<String, Value>>,
    /// A JSON Schema for its JSON output.
    pub output_schema: Option<Arc<Value>>,
    /// Whether it asks to write files or to send anything but GET and HEAD.
    pub may_change: bool,
    /// Whether it asks for the network.
    pub may_send: bool,
    /// Whether its code is part of this program.
    pub is_bundled: bool,
    pub(crate) asks: Arc<[Capability]>,
}

/// The tools that a caller sees, and what is wrong with the rest of the workspace.
#[derive(Debug, Default)]
pub struct Listing {
    /// By name.
    pub tools: Vec<ToolInfo>,
    /// Plugins that did not load, and config entries that match nothing.
    pub problems: Vec<String>,
    /// Plugins and upstreams whose tools are left out, since they are still being compiled or asked.
    pub compiling: Vec<String>,
}

#[derive(Clone, PartialEq)]
enum Origin {
    Bundled,
    File(PathBuf),
    Upstream,
}

impl Origin {
    fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }
}

#[derive(Default)]
struct Entry {
    /// More than one is a clash of names.
    origins: Vec<Origin>,
    /// Made when it is first listed or called, so that a link which takes a path's place later leads nowhere.
    granted: OnceLock<Result<Arc<Granted>, Stop>>,
    loaded: OnceCell<Result<Loaded, Stop>>,
    /// Its part of a listing, if that was known without loading it.
    outline: OnceLock<Option<Listing>>,
    /// Its part of a listing, once it has loaded or failed to.
    listed: OnceLock<Listing>,
    /// What the check of the restrictions that could be for its tools has found.
    misspelling: OnceCell<Option<ConfigError>>,
}

/// Every plugin by its name, or why it does not load.
pub type Plugins<'a> = [(&'a str, &'a Result<Loaded, Stop>)];

/// The plugins of a workspace, under one reading of its config.
pub struct Catalog {
    pub(crate) config: Config,
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) protected: Arc<Protected>,
    pub(crate) accepted: Accepted,
    pub(crate) servers: Servers,
    pub(crate) connections: Arc<Connections>,
    /// How often the tools of upstreams had changed when it was made.
    pub(crate) upstream_changes: u64,
    /// The directory of the workspace, or for a trial that of the original.
    pub(crate) home: PathBuf,
    entries: BTreeMap<String, Entry>,
    /// Those that the config switches off, which have no entry.
    disabled: BTreeMap<String, Vec<Origin>>,
    problems: Vec<String>,
    /// What the check of all restrictions has found.
    misspelling: OnceCell<Option<ConfigError>>,
    /// What it has found without waiting for a compile.
    early_misspelling: OnceCell<Option<ConfigError>>,
}

impl Catalog {
    pub(crate) fn new(
        config: Config,
        runtime: Arc<Runtime>,
        state_dir: &Path,
        connections: Arc<Connections>,
    ) -> Result<Self, ConfigError> {
        let mut protected = runtime.protected.clone();
        protected.hide(state_dir);
        let mut origins: BTreeMap<String, Vec<Origin>> =
            bundled::names_under(&config).map(|name| (name.into(), vec![Origin::Bundled])).collect();
        let mut problems = Vec::new();
        config.protect(&mut protected);
        for (dir, expected) in &config.plugin_dirs {
            let files = files_ending(dir, "wasm").unwrap_or_else(|error| {
                if *expected || dir.exists() {
                    problems.push(format!("the plugin directory {} cannot be read: {error}", dir.display()));
                }
                Vec::new()
            });
            // A directory of plugins may hold their source too.
            let is_orphan = |sidecar: &PathBuf| {
                !["Cargo.toml", "pyproject.toml"].iter().any(|name| sidecar.ends_with(name))
                    && !files.iter().any(|file| file.with_extension("toml") == *sidecar)
            };
            let sidecars =
                if *dir == config.workspace.base { Vec::new() } else { files_ending(dir, "toml").unwrap_or_default() };
            problems.extend(
                sidecars
                    .into_iter()
                    .filter(is_orphan)
                    .map(|path| format!("{} has no .wasm of its name beside it, so it has no effect", path.display())),
            );
            for file in files {
                // What a link in a plugin directory leads to is run as well.
                [file.clone(), file.with_extension("toml")]
                    .iter()
                    .filter(|path| path.is_symlink())
                    .for_each(|path| protected.close_for_config(path, false));
                let name = name_of(&file);
                match check_plugin_name(&name) {
                    Ok(()) => origins.entry(name).or_default().push(Origin::File(file)),
                    Err(why) => problems.push(format!("{} cannot be loaded: {why}; rename it", file.display())),
                }
            }
        }
        for (name, upstream) in &config.upstreams {
            origins.entry(name.clone()).or_default().push(Origin::Upstream);
            // Whoever could rewrite a server that is not confined would have all of its rights.
            if let Endpoint::Local { command, confinement: Confinement::None } = &upstream.endpoint
                && !config.is_under_review
                && let Ok(program) = find_program(&config.workspace.base, &runtime.user_state, name, command)
            {
                program.code().for_each(|code| protected.freeze(code));
            }
        }
        connections.keep_those_of(&config);
        for (_, origins) in origins.iter_mut().filter(|(name, origins)| origins.len() > 1 && !is_reserved(name)) {
            origins.retain(|origin| *origin != Origin::Bundled);
        }
        problems.extend(config.unknown_plugins(|name| origins.contains_key(name)).iter().map(ToString::to_string));
        let (disabled, origins): (BTreeMap<_, _>, BTreeMap<_, _>) =
            origins.into_iter().partition(|(name, _)| config.is_disabled(name));
        let entries =
            origins.into_iter().map(|(name, origins)| (name, Entry { origins, ..Entry::default() })).collect();
        runtime.sandbox.set_bounds(Bounds {
            memory: config.max_memory,
            compile_time: config.max_compile_time,
            compile_memory: config.max_compile_memory,
        });
        Ok(Self {
            accepted: Accepted::read(&config.workspace.base)?,
            servers: if config.is_under_review { Servers::UnderReview(None) } else { Servers::Live },
            upstream_changes: connections.changes.load(SeqCst),
            connections,
            home: config.workspace.base.clone(),
            config,
            runtime,
            protected: protected.into(),
            entries,
            disabled,
            problems,
            misspelling: OnceCell::new(),
            early_misspelling: OnceCell::new(),
        })
    }

    /// Takes `file` as the plugin `name`, in place of any that is installed. This comes before anything loads.
    pub(crate) fn substitute(&mut self, name: &str, file: PathBuf) -> Result<(), UnfitPlugin> {
        check_plugin_name(name)?;
        if is_reserved(name) {
            return Err(UnfitPlugin::Bundled(name.into()));
        }
        self.config.make_room_for(name);
        self.disabled.remove(name);
        self.entries.insert(name.into(), Entry { origins: vec![Origin::File(file)], ..Entry::default() });
        Ok(())
    }

    /// Each plugin's file, by the plugin's name.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.entries
            .iter()
            .flat_map(|(name, entry)| entry.origins.iter().filter_map(|origin| Some((name.as_str(), origin.file()?))))
    }

    /// Every plugin, or why it does not load.
    pub async fn all(&self) -> Vec<(&str, &Result<Loaded, Stop>)> {
        self.load_each(self.entries.iter().collect()).await;
        self.entries.iter().filter_map(|(name, entry)| Some((name.as_str(), entry.loaded.get()?))).collect()
    }

    /// Upstreams only wait, so they all load at once, and one that is slow takes no plugin's turn.
    async fn load_each(&self, entries: Vec<(&String, &Entry)>) {
        let (mut upstreams, mut plugins) = (Vec::new(), Vec::new());
        for (name, entry) in entries {
            if self.is_upstream(name) { &mut upstreams } else { &mut plugins }.push(self.get(name, entry));
        }
        let plugins = futures::stream::iter(plugins).buffer_unordered(LOADS_AT_ONCE).count();
        tokio::join!(plugins, futures::future::join_all(upstreams));
    }

    fn is_upstream(&self, name: &str) -> bool {
        self.config.upstreams.contains_key(name)
    }

    /// One plugin or upstream, or why it does not load. `None` if there is none of that name, or it is disabled.
    pub async fn one(&self, name: &str) -> Option<&Result<Loaded, Stop>> {
        Some(self.get(name, self.entries.get(name)?).await)
    }

    /// [`Self::look_up`] for a call, which no misspelt restriction may have been meant for.
    pub(crate) async fn find(&self, tool: &str) -> Result<(&Loaded, usize), Stop> {
        self.check_restrictions_of(plugin_of(tool)).await?;
        self.look_up(tool).await
    }

    /// The plugin of a tool, and the tool's place in it.
    pub(crate) async fn look_up(&self, tool: &str) -> Result<(&Loaded, usize), Stop> {
        let unknown = |hint| {
            Stop::new(Status::Invalid, Reason::UnknownTool, format!("there is no tool `{}`{hint}", shorten(tool, 80)))
        };
        let name = plugin_of(tool);
        let Some((name, entry)) = self.entries.get_key_value(name) else {
            if self.disabled.contains_key(name) {
                return Err(unknown(format!("; [{}.{name}] has `enabled = false`", self.config.table_of(name))));
            }
            if bundled::interpreter(name).is_some() {
                return Err(unknown(format!(
                    "; to have it, add [plugins.{name}] to the config, with the paths that scripts may use"
                )));
            }
            let plugins = self.entries.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            return Err(unknown(format!(
                "; a tool is PLUGIN_FUNCTION, and the plugins are {}",
                shorten(&plugins, 300)
            )));
        };
        let loaded = self.get(name, entry).await.as_ref().map_err(Clone::clone)?;
        match loaded.tools.iter().position(|offered| offered.info.name == tool) {
            Some(index) => Ok((loaded, index)),
            None if loaded
                .upstream()
                .is_some_and(|upstream| upstream.withheld.iter().any(|withheld| withheld == tool)) =>
            {
                let start = format!("{tool} may not be called, since it is new or differs from what was accepted in");
                Err(Stop::denied(Reason::Lock, Accepted::advice(&start)))
            }
            None => {
                let hint = did_you_mean(tool, loaded.tools.iter().map(|offered| offered.info.name.as_str()));
                Err(unknown(if hint.is_empty() { "; `cofferdam tools` lists them".into() } else { hint }))
            }
        }
    }

    /// Loads only the plugins that the cache has no outline of, so that one costs little until it is called.
    pub async fn list(&self) -> Listing {
        let unknown = self.entries.iter().filter(|(name, entry)| self.ready_part(name, entry).is_none());
        self.load_each(unknown.collect()).await;
        self.list_ready()
    }

    /// Lists what is known without loading any plugin.
    pub(crate) fn list_ready(&self) -> Listing {
        let mut listing = Listing { problems: self.problems.clone(), ..Listing::default() };
        for (name, entry) in &self.entries {
            match self.ready_part(name, entry) {
                Some(Listing { tools, problems, .. }) => {
                    listing.tools.extend_from_slice(tools);
                    listing.problems.extend_from_slice(problems);
                }
                None => listing.compiling.push(name.clone()),
            }
        }
        listing.problems.extend(self.entries.keys().flat_map(|name| self.missing_paths(name)));
        listing.tools.sort_by(|a, b| a.name.cmp(&b.name));
        if listing.compiling.is_empty() {
            listing.problems.extend(self.idle_patterns("", &listing.tools.iter().collect::<Vec<_>>()));
        }
        listing
    }

    /// One plugin's part of a listing, unless it has to be loaded first.
    fn ready_part<'a>(&self, name: &str, entry: &'a Entry) -> Option<&'a Listing> {
        match (entry.outline.get(), entry.loaded.get()) {
            (Some(Some(outline)), _) => Some(outline),
            (_, None) => entry.outline.get_or_init(|| self.outline(name, entry)).as_ref(),
            (_, Some(Ok(loaded))) => Some(entry.listed.get_or_init(|| Listing {
                tools: loaded.tools.iter().map(|offered| offered.info.clone()).collect(),
                problems: loaded.problems().collect(),
                compiling: Vec::new(),
            })),
            (_, Some(Err(stop))) => Some(
                entry.listed.get_or_init(|| Listing { problems: vec![stop.message.clone()], ..Listing::default() }),
            ),
        }
    }

    /// The grant of a plugin that has been listed or called.
    pub(crate) fn granted(&self, plugin: &str) -> Option<&Granted> {
        self.entries.get(plugin)?.granted.get()?.as_deref().ok()
    }

    fn missing_paths(&self, plugin: &str) -> Vec<String> {
        self.granted(plugin).map(|granted| granted.missing.to_vec()).unwrap_or_default()
    }

    /// The plugin of a tool, if it has loaded.
    fn loaded(&self, tool: &str) -> Option<&Loaded> {
        self.entries.get(plugin_of(tool))?.loaded.get()?.as_ref().ok()
    }

    /// Whether the code of `tool` is part of this program.
    pub fn is_bundled(&self, tool: &str) -> bool {
        self.entries.get(plugin_of(tool)).is_some_and(|entry| entry.origins == [Origin::Bundled])
    }

    /// Whether `tool` is that of the bundled `python` or `js`.
    pub(crate) fn is_interpreter(&self, tool: &str) -> bool {
        bundled::interpreter(plugin_of(tool)).is_some() && self.is_bundled(tool)
    }

    /// Whether the plugin of `tool` is ready to be called.
    pub(crate) fn has_loaded(&self, tool: &str) -> bool {
        self.loaded(tool).is_some()
    }

    /// Whether a tool of this name has been listed or loaded.
    pub(crate) fn has_seen(&self, tool: &str) -> bool {
        let listed = self.entries.get(plugin_of(tool)).and_then(|entry| entry.outline.get()?.as_ref());
        let loaded = self.loaded(tool).into_iter().flat_map(|plugin| &plugin.tools).map(|offered| &offered.info);
        loaded.chain(listed.into_iter().flat_map(|listing| &listing.tools)).any(|info| info.name == tool)
    }

    /// What is wrong with the workspace, as far as a call of `tool` has shown it.
    pub(crate) fn warnings(&self, tool: &str) -> Vec<String> {
        let idle = self.loaded(tool).map(|plugin| {
            self.idle_patterns(
                &format!("{}_", plugin.name),
                &plugin.tools.iter().map(|tool| &tool.info).collect::<Vec<_>>(),
            )
        });
        self.problems
            .iter()
            .cloned()
            .chain(idle.into_iter().flatten())
            .chain(self.missing_paths(plugin_of(tool)))
            .chain(
                self.loaded(tool).and_then(Loaded::upstream).into_iter().flat_map(|upstream| upstream.problems.clone()),
            )
            .collect()
    }

    /// The patterns that match none of `tools`, among those that have `start` or that name no plugin.
    fn idle_patterns(&self, start: &str, tools: &[&ToolInfo]) -> Vec<String> {
        let is_in_view = |text: &str| {
            text.starts_with(start) || !(plugin_of(text).contains('*') || self.has_plugin(plugin_of(text)))
        };
        let in_view = self.config.names.patterns.iter().filter(|pattern| is_in_view(pattern.get_ref().text()));
        let idle = in_view.filter(|pattern| !tools.iter().any(|tool| pattern.get_ref().matches(&tool.name)));
        idle.filter(|pattern| !self.could_be_for_disabled(pattern.get_ref()))
            .map(|pattern| {
                self.config.source.error(pattern, format!("`{}` matches no tool", pattern.get_ref().text())).to_string()
            })
            .collect()
    }

    /// Whether a plugin of this name is bundled or in a plugin directory, even if it is disabled.
    pub fn has_plugin(&self, name: &str) -> bool {
        self.entries.contains_key(name) || self.disabled.contains_key(name)
    }

    async fn get<'a>(&'a self, name: &str, entry: &'a Entry) -> &'a Result<Loaded, Stop> {
        // Boxed, since the future of every call would otherwise be as large as that of a load. Its type is erased too,
        // or a caller's compiler would pass its recursion limit to prove it `Send`.
        entry.loaded.get_or_init(|| self.load(name, entry).boxed()).await
    }

    pub(crate) fn grant(&self, name: &str, one_off: Option<Arc<OneOff>>) -> Result<Arc<Granted>, Stop> {
        let kind = if self.is_upstream(name) { "upstream" } else { "plugin" };
        let unusable = |error| Stop::invalid(Reason::Config, format!("the {kind} `{name}` cannot be used: {error}"));
        let PluginGrant { grant, terms, missing } =
            self.config.grant(name, one_off.as_deref(), &self.protected).map_err(unusable)?;
        Ok(Arc::new(Granted {
            grant: grant.into(),
            terms,
            one_off,
            missing: missing.iter().map(ToString::to_string).collect(),
            obeyed: OnceLock::new(),
            clients: Clients::new(self.runtime.mock.clone()),
        }))
    }
}

/// The plugins and upstreams that a config's workspace has, whether or not they load.
pub(crate) fn plugin_names(config: &Config) -> BTreeSet<String> {
    let files = config.plugin_dirs().flat_map(|dir| files_ending(dir, "wasm")).flatten();
    files
        .map(|file| name_of(&file))
        .chain(bundled::names_under(config).map(Into::into))
        .chain(config.upstreams.keys().cloned())
        .collect()
}

/// The name of the plugin in `file`.
pub fn name_of(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().replace('_', "-")
}

fn files_ending(dir: &Path, ending: &str) -> std::io::Result<Vec<PathBuf>> {
    let mut files = std::fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    // Names with a leading dot are the leavings of editors and archivers.
    files.retain(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(ending))
            && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort();
    Ok(files)
}

impl ToolInfo {
    /// What `tools --json` prints of it.
    pub fn to_json(&self) -> Value {
        serde_json::json!({ "name": self.name, "description": self.description, "inputSchema": self.input_schema })
    }
}
