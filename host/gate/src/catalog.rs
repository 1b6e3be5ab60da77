//! The plugins of a workspace. Each loads when it is first needed, and a broken one stops no other.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_sandbox::{Ask, Grant, Plugin, Protected, Sandbox, Tool, digest};
use futures::StreamExt;
use serde_json::{Map, Value};
use tokio::sync::OnceCell;

use crate::config::{Config, OneOff, Source, ToolPattern};
use crate::outcome::{Status, Stop};
use crate::run::is_name;
use crate::schema::Schema;
use crate::text::{did_you_mean, shorten};

const BUNDLED: [(&str, &[u8]); 3] = [
    ("data", include_bytes!("../bundled/data.wasm")),
    ("files", include_bytes!("../bundled/files.wasm")),
    ("http", include_bytes!("../bundled/http.wasm")),
];
/// The largest plugin.
pub const MAX_WASM_BYTES: u64 = 256 << 20;
/// Each compile uses every core already, so more at once would only take more memory.
const LOADS_AT_ONCE: usize = 2;

/// Called with a plugin's name when its compile starts. What it returns is dropped when the compile ends.
pub type Compiling = Box<dyn Fn(&str) -> Box<dyn Send> + Send + Sync>;

/// A tool as callers see it.
#[derive(Clone, Debug)]
pub struct ToolInfo {
    /// `PLUGIN_FUNCTION`.
    pub name: String,
    /// Written by the plugin's author.
    pub description: String,
    /// A JSON Schema of type `object`.
    pub input_schema: Map<String, Value>,
    /// A JSON Schema for its JSON output.
    pub output_schema: Option<Value>,
    /// Whether it asks to write files or to send anything but GET and HEAD.
    pub may_change: bool,
    /// Whether it asks for the network.
    pub may_send: bool,
}

/// The tools that a caller sees, and what is wrong with the rest of the workspace.
#[derive(Debug, Default)]
pub struct Listing {
    /// By name.
    pub tools: Vec<ToolInfo>,
    /// Plugins that did not load, and config entries that match nothing.
    pub problems: Vec<String>,
}

#[derive(Clone, PartialEq)]
enum Origin {
    Bundled(&'static [u8]),
    File(PathBuf),
}

struct Entry {
    /// More than one is a clash of names.
    origins: Vec<Origin>,
    loaded: OnceCell<Result<Loaded, Stop>>,
}

pub(crate) struct Loaded {
    pub(crate) name: String,
    pub(crate) plugin: Plugin,
    pub(crate) granted: Granted,
    /// In the order of the manifest.
    pub(crate) tools: Vec<Offered>,
}

#[derive(Clone)]
pub(crate) struct Granted {
    pub(crate) grant: Arc<Grant>,
    /// Changes whenever the grant does.
    pub(crate) terms: Arc<str>,
    pub(crate) one_off: Option<Arc<OneOff>>,
}

pub(crate) struct Offered {
    pub(crate) info: ToolInfo,
    pub(crate) input: Schema,
    pub(crate) output: Option<Schema>,
}

pub(crate) struct Catalog {
    pub(crate) config: Config,
    pub(crate) sandbox: Sandbox,
    protected: Arc<Protected>,
    pub(crate) one_off: Option<Arc<OneOff>>,
    compiling: Option<Compiling>,
    entries: BTreeMap<String, Entry>,
    problems: Vec<String>,
}

pub(crate) fn check_plugin_name(name: &str) -> Result<(), String> {
    if name.contains('_') {
        return Err(format!("a plugin's name has `-` where its file has `_`: write `{}`", name.replace('_', "-")));
    }
    if is_name(name) { Ok(()) } else { Err("a plugin's name may hold only ASCII letters, digits and `-`".into()) }
}

/// The plugin that a tool's name starts with.
pub(crate) fn plugin_of(tool: &str) -> &str {
    tool.split('_').next().unwrap_or(tool)
}

impl Catalog {
    pub(crate) fn new(
        config: Config,
        sandbox: Sandbox,
        mut protected: Protected,
        one_off: Option<OneOff>,
        compiling: Option<Compiling>,
    ) -> Self {
        let mut origins: BTreeMap<String, Vec<Origin>> =
            BUNDLED.iter().map(|(name, wasm)| (name.to_string(), vec![Origin::Bundled(wasm)])).collect();
        let mut problems = Vec::new();
        config.protect(&mut protected);
        for (dir, expected) in &config.plugin_dirs {
            let files = files_ending(dir, "wasm").unwrap_or_else(|error| {
                if *expected || dir.exists() {
                    problems.push(format!("the plugin directory {} cannot be read: {error}", dir.display()));
                }
                Vec::new()
            });
            let is_orphan = |sidecar: &PathBuf| !files.iter().any(|file| file.with_extension("toml") == *sidecar);
            let sidecars =
                files_ending(dir, "toml").unwrap_or_default().into_iter().filter(|_| *dir != config.workspace.base);
            problems.extend(
                sidecars
                    .filter(is_orphan)
                    .map(|path| format!("{} has no .wasm of its name beside it, so it has no effect", path.display())),
            );
            for file in files {
                // What a link in a plugin directory leads to is run as well.
                [file.clone(), file.with_extension("toml")]
                    .iter()
                    .filter(|path| path.is_symlink())
                    .for_each(|path| protected.freeze(path));
                let name = file.file_stem().unwrap_or_default().to_string_lossy().replace('_', "-");
                match check_plugin_name(&name) {
                    Ok(()) => origins.entry(name).or_default().push(Origin::File(file)),
                    Err(why) => problems.push(format!("{} cannot be loaded: {why}; rename it", file.display())),
                }
            }
        }
        problems.extend(config.unknown_plugins(|name| origins.contains_key(name)).iter().map(ToString::to_string));
        let entries =
            origins.into_iter().map(|(name, origins)| (name, Entry { origins, loaded: OnceCell::new() })).collect();
        Self {
            config,
            sandbox,
            protected: protected.into(),
            one_off: one_off.map(Arc::new),
            compiling,
            entries,
            problems,
        }
    }

    /// The plugin of a tool, and the tool's place in it.
    pub(crate) async fn find(&self, tool: &str) -> Result<(&Loaded, usize), Stop> {
        let unknown = |hint| {
            Stop::new(Status::Invalid, "unknown_tool", format!("there is no tool `{}`{hint}", shorten(tool, 80)))
        };
        let name = plugin_of(tool);
        let Some((name, entry)) = self.entries.get_key_value(name) else {
            let plugins = self.entries.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            return Err(unknown(format!(
                "; a tool is PLUGIN_FUNCTION, and the plugins are {}",
                shorten(&plugins, 300)
            )));
        };
        let loaded = self.get(name, entry).await.as_ref().map_err(Clone::clone)?;
        match loaded.tools.iter().position(|offered| offered.info.name == tool) {
            Some(index) => Ok((loaded, index)),
            None => {
                let hint = did_you_mean(tool, loaded.tools.iter().map(|offered| offered.info.name.as_str()));
                Err(unknown(if hint.is_empty() { "; `cofferdam tools` lists them".into() } else { hint }))
            }
        }
    }

    /// Loads every plugin.
    pub(crate) async fn list(&self) -> Listing {
        let mut listing = Listing { tools: Vec::new(), problems: self.problems.clone() };
        let loads: Vec<_> = self.entries.iter().map(|(name, entry)| self.get(name, entry)).collect();
        let mut loads = futures::stream::iter(loads).buffered(LOADS_AT_ONCE);
        while let Some(loaded) = loads.next().await {
            match loaded {
                Ok(Loaded { name, plugin, tools, .. }) => {
                    listing.tools.extend(tools.iter().map(|offered| offered.info.clone()));
                    listing.problems.extend(plugin.skipped.iter().map(|why| format!("in the plugin `{name}`, {why}")));
                }
                Err(stop) => listing.problems.push(stop.message.clone()),
            }
        }
        listing.tools.sort_by(|a, b| a.name.cmp(&b.name));
        listing.problems.extend(self.idle_patterns("", &listing.tools.iter().collect::<Vec<_>>()));
        listing
    }

    /// The plugin of a tool, if it has loaded.
    pub(crate) fn loaded(&self, tool: &str) -> Option<&Loaded> {
        self.entries.get(plugin_of(tool))?.loaded.get()?.as_ref().ok()
    }

    /// What is wrong with the workspace, as far as a call of `tool` has shown it.
    pub(crate) fn warnings(&self, tool: &str) -> Vec<String> {
        let idle = self.loaded(tool).map(|plugin| {
            self.idle_patterns(
                &format!("{}_", plugin.name),
                &plugin.tools.iter().map(|tool| &tool.info).collect::<Vec<_>>(),
            )
        });
        self.problems.iter().cloned().chain(idle.into_iter().flatten()).collect()
    }

    /// A misspelt pattern switches its guard off. This finds those that have `start`, or that name no plugin.
    fn idle_patterns(&self, start: &str, tools: &[&ToolInfo]) -> Vec<String> {
        let is_in_view = |text: &str| {
            text.starts_with(start) || !(plugin_of(text).contains('*') || self.has_plugin(plugin_of(text)))
        };
        let in_view = self.config.policy.patterns.iter().filter(|pattern| is_in_view(pattern.text.get_ref()));
        let idle = in_view.filter(|pattern| !tools.iter().any(|tool| pattern.matches(&tool.name)));
        idle.map(|ToolPattern { text, .. }| {
            self.config.source.error(text, format!("`{text}` matches no tool")).to_string()
        })
        .collect()
    }

    pub(crate) async fn inspect(&self, name: &str, wasm: Vec<u8>) -> Result<Plugin, String> {
        check_plugin_name(name)?;
        if BUNDLED.iter().any(|(bundled, _)| *bundled == name) {
            return Err(format!("`{name}` is the name of a bundled plugin; pick another"));
        }
        let progress = || self.compiling.as_ref().map(|compiling| compiling(name));
        let plugin = self.sandbox.load(wasm.into(), None, progress).await.map_err(|error| error.to_string())?;
        plugin.manifest.tools.iter().try_for_each(|tool| offer(name, tool).map(drop))?;
        Ok(plugin)
    }

    pub(crate) fn has_plugin(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    async fn get<'a>(&'a self, name: &str, entry: &'a Entry) -> &'a Result<Loaded, Stop> {
        // Boxed, since the future of every call would otherwise be as large as that of a load.
        entry.loaded.get_or_init(|| Box::pin(self.load(name, &entry.origins))).await
    }

    pub(crate) fn grant(&self, name: &str, one_off: Option<Arc<OneOff>>) -> Result<Granted, Stop> {
        let made = self.config.grant(name, one_off.as_deref(), &self.protected);
        let (grant, terms) = made.map_err(|error| {
            Stop::new(Status::Invalid, "config", format!("the plugin `{name}` cannot be used: {error}"))
        })?;
        Ok(Granted { grant: grant.into(), terms: terms.into(), one_off })
    }

    async fn load(&self, name: &str, origins: &[Origin]) -> Result<Loaded, Stop> {
        let place = |origin: &Origin| match origin {
            Origin::Bundled(_) => "the bundled plugin".to_owned(),
            Origin::File(path) => path.strip_prefix(&self.config.workspace.base).unwrap_or(path).display().to_string(),
        };
        let places = origins.iter().map(place).collect::<Vec<_>>().join(" and ");
        let broken = |why: String| {
            Stop::new(Status::Invalid, "plugin", format!("the plugin `{name}` ({places}) cannot be loaded: {why}"))
        };
        let [origin] = origins else { return Err(broken("two plugins cannot have one name; rename a file".into())) };
        let is_meant = |one_off: &Arc<OneOff>| {
            one_off.plugin.as_ref().map_or(matches!(origin, Origin::Bundled(_)), |meant| meant == name)
        };
        let granted = self.grant(name, self.one_off.clone().filter(is_meant))?;
        let (wasm, sidecar) = match origin {
            Origin::Bundled(wasm) => (Cow::Borrowed(*wasm), None),
            Origin::File(path) => {
                let sidecar = Some(path.with_extension("toml")).filter(|sidecar| sidecar.symlink_metadata().is_ok());
                let sidecar = sidecar.map(|sidecar| Source::read(&sidecar)?.parse()).transpose();
                (read_wasm(path).map_err(broken)?.into(), sidecar.map_err(|error| broken(error.to_string()))?)
            }
        };
        if let Some(pinned) = self.config.pinned(name).filter(|pinned| *pinned != digest(&wasm)) {
            let message = format!(
                "the plugin `{name}` ({places}) is sha256:{}, but `digest` under [plugins.{name}] pins it to sha256:{pinned}; put that file back, or change the pin",
                digest(&wasm)
            );
            return Err(Stop::new(Status::Denied, "digest", message));
        }
        let progress = || self.compiling.as_ref().map(|compiling| compiling(name));
        let mut plugin = self.sandbox.load(wasm, sidecar, progress).await.map_err(|error| broken(error.to_string()))?;
        self.config.bind(name, &mut plugin).map_err(|error| broken(error.to_string()))?;
        let tools =
            plugin.manifest.tools.iter().map(|tool| offer(name, tool)).collect::<Result<_, _>>().map_err(broken)?;
        Ok(Loaded { name: name.into(), plugin, granted, tools })
    }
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

fn read_wasm(path: &Path) -> Result<Vec<u8>, String> {
    match path.metadata().map_err(|error| error.to_string())? {
        meta if !meta.is_file() => Err("it is not a regular file".into()),
        meta if meta.len() > MAX_WASM_BYTES => Err("it is larger than 256 MiB, the most that a plugin can be".into()),
        _ => std::fs::read(path).map_err(|error| error.to_string()),
    }
}

fn offer(plugin: &str, tool: &Tool) -> Result<Offered, String> {
    let name = format!("{plugin}_{}", tool.function());
    if tool.name.is_empty() || !is_name(&name) {
        return Err(format!(
            "the tool name `{}` does not fit [A-Za-z0-9_-]{{1,64}}; rename the file or the function",
            shorten(&name, 100)
        ));
    }
    let changes = |ask: &Ask| match ask {
        Ask::Write(_) => true,
        Ask::Http { methods, .. } => {
            methods.is_empty() || methods.iter().any(|method| method != "GET" && method != "HEAD")
        }
        Ask::Read(_) | Ask::Env(_) => false,
    };
    Ok(Offered {
        input: Schema::new(tool.input_schema.clone().into()),
        output: tool.output_schema.clone().map(Schema::new),
        info: ToolInfo {
            name,
            description: tool.description.clone(),
            input_schema: tool.input_schema.clone(),
            output_schema: tool.output_schema.clone(),
            may_change: tool.asks.iter().any(changes),
            may_send: tool.asks.iter().any(|ask| matches!(ask, Ask::Http { .. })),
        },
    })
}
