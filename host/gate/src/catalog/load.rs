//! From a file to a plugin whose tools can be offered.

use std::io;
use std::path::Path;
use std::sync::Arc;

use cofferdam_internal_config::{BadPluginName, OneOff, Signer, Source, check_plugin_name, signatures_beside};
use cofferdam_internal_grant::{Capability, Tool};
use cofferdam_internal_policy::{Reason, Schema, Status, Stop};
use cofferdam_internal_sandbox::{CachedManifest, LoadError, Plugin, Sidecar, Wasm};
use cofferdam_internal_text::{is_name, shorten};

use super::loaded::skipped;
use super::{
    Catalog, Code, Entry, Granted, Listing, Loaded, MAX_WASM_BYTES, Offered, Origin, ToolInfo, bundled, is_reserved,
};

/// Why some code cannot be a plugin of some name.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum UnfitPlugin {
    #[error(transparent)]
    Name(#[from] BadPluginName),
    #[error("`{0}` is the name of a bundled plugin; pick another")]
    Bundled(String),
    #[error(transparent)]
    Code(#[from] LoadError),
    #[error("the tool name `{}` does not fit [A-Za-z0-9_-]{{1,64}}; rename the file or the function", shorten(.0, 100))]
    ToolName(String),
}

/// A plugin's files, which its pin, its signer and the lock allow.
struct Admitted {
    wasm: Wasm,
    sidecar: Option<Sidecar>,
    sidecar_digest: Option<String>,
    granted: Arc<Granted>,
}

impl Catalog {
    /// Loads code that is in no plugin directory yet, as `name`, to learn what it offers and asks for. It gets no grant.
    ///
    /// # Errors
    /// Why it could not be a plugin of that name.
    pub async fn inspect(&self, name: &str, wasm: Vec<u8>) -> Result<Plugin, UnfitPlugin> {
        check_plugin_name(name)?;
        if is_reserved(name) {
            return Err(UnfitPlugin::Bundled(name.into()));
        }
        let progress = || self.runtime.compiling.as_ref().map(|compiling| compiling(name));
        let plugin = self.runtime.sandbox.load(Wasm::new(wasm), None, progress).await?;
        plugin.manifest.tools.iter().try_for_each(|tool| plugin_info(name, tool.clone(), false).map(drop))?;
        Ok(plugin)
    }

    /// Through its children, a plugin with `calls` may do anything.
    fn info_of(&self, plugin: &str, tool: Tool) -> Result<ToolInfo, UnfitPlugin> {
        let (info, calls) =
            (plugin_info(plugin, tool, self.is_bundled(plugin))?, !self.config.calls_of(plugin).is_empty());
        Ok(ToolInfo { may_change: info.may_change || calls, may_send: info.may_send || calls, ..info })
    }

    fn places(&self, origins: &[Origin]) -> String {
        let place = |origin: &Origin| match origin {
            Origin::Bundled => "the bundled plugin".to_owned(),
            Origin::Upstream => "an upstream".to_owned(),
            Origin::File(path) => path.strip_prefix(&self.config.workspace.base).unwrap_or(path).display().to_string(),
        };
        origins.iter().map(place).collect::<Vec<_>>().join(" and ")
    }

    fn broken(&self, name: &str, origins: &[Origin], why: impl std::fmt::Display) -> Stop {
        Stop::new(
            Status::Invalid,
            Reason::Plugin,
            format!("the plugin `{name}` ({}) cannot be loaded: {why}", self.places(origins)),
        )
    }

    fn admit(&self, name: &str, Entry { origins, granted, .. }: &Entry) -> Result<Admitted, Stop> {
        let (broken, places) = (|why: String| self.broken(name, origins, why), || self.places(origins));
        let [origin] = &origins[..] else {
            return Err(broken("two plugins cannot have one name; rename a file".into()));
        };
        let is_meant =
            |one_off: &Arc<OneOff>| one_off.plugin.as_ref().map_or(*origin == Origin::Bundled, |meant| meant == name);
        let granted =
            granted.get_or_init(|| self.grant(name, self.runtime.one_off.clone().filter(is_meant))).clone()?;
        let signer = self.config.signer(name).map_err(|error| broken(error.to_string()))?;
        let (wasm, sidecar) = match origin {
            Origin::Upstream => return Err(broken("it is an upstream".into())),
            Origin::Bundled if signer.is_some() => return Err(broken("it has no signature; remove `signer`".into())),
            Origin::Bundled => (bundled::wasm(name).ok_or_else(|| broken("this build lacks it".into()))?, None),
            Origin::File(path) => {
                let sidecar = Some(path.with_extension("toml")).filter(|sidecar| sidecar.symlink_metadata().is_ok());
                let sidecar = sidecar.map(|sidecar| Source::read(&sidecar)).transpose();
                let wasm = read_wasm(path).map_err(|error| broken(error.to_string()))?;
                signer.iter().try_for_each(|signer| check_signature(signer, &wasm, path, name, &places()))?;
                (Wasm::new(wasm), sidecar.map_err(|error| broken(error.to_string()))?)
            }
        };
        let (digest, sidecar_digest) = (wasm.digest(), sidecar.as_ref().map(Source::digest));
        let sidecar = sidecar.map(|source| source.parse()).transpose().map_err(|error| broken(error.to_string()))?;
        if let Some(pinned) = self.config.pinned(name).filter(|pinned| *pinned != digest) {
            let message = format!(
                "the plugin `{name}` ({}) is sha256:{digest}, but `digest` under [plugins.{name}] pins it to sha256:{pinned}; put that file back, or change the pin",
                places()
            );
            return Err(Stop::new(Status::Denied, Reason::Digest, message));
        }
        // Bundled code is part of the program that would enforce the lock, and changes with each release of it.
        let is_locked = origin.file().is_some() && !self.config.is_under_review;
        match is_locked.then(|| self.accepted.objection(name, || digest.into(), sidecar_digest.as_deref())).flatten() {
            Some(why) => Err(Stop::new(
                Status::Denied,
                Reason::Lock,
                format!("the plugin `{name}` ({}) may not run: {why}", places()),
            )),
            None => Ok(Admitted { wasm, sidecar, sidecar_digest, granted }),
        }
    }

    /// Its part of a listing, if the cache or this program has it. Any fault is left for a load to explain.
    pub(super) fn outline(&self, name: &str, entry: &Entry) -> Option<Listing> {
        let Admitted { wasm, sidecar, .. } = (!self.is_upstream(name)).then(|| self.admit(name, entry))?.ok()?;
        let mut outline = self.runtime.sandbox.cached_manifest(&wasm, sidecar);
        if outline.is_none() && entry.origins == [Origin::Bundled] {
            outline = bundled::outline(name);
        }
        let CachedManifest { mut manifest, skipped: reasons, is_native } = outline?;
        self.config.bind(name, &mut manifest.tools, is_native).ok()?;
        let tools = manifest.tools.into_iter().map(|tool| self.info_of(name, tool).ok()).collect::<Option<_>>()?;
        Some(Listing { tools, problems: skipped(name, &reasons).collect(), compiling: Vec::new() })
    }

    pub(super) async fn load(&self, name: &str, entry: &Entry) -> Result<Loaded, Stop> {
        if let Some(upstream) = self.config.upstreams.get(name) {
            return self.load_upstream(name, entry, upstream).await;
        }
        let (Admitted { wasm, sidecar, sidecar_digest, granted }, origins) = (self.admit(name, entry)?, &entry.origins);
        let progress = || self.runtime.compiling.as_ref().map(|compiling| compiling(name));
        let loaded = self.runtime.sandbox.load(wasm, sidecar, progress).await;
        let mut plugin = loaded.map_err(|error| self.broken(name, origins, error))?;
        let is_native = plugin.is_native();
        self.config
            .bind(name, &mut plugin.manifest.tools, is_native)
            .map_err(|error| self.broken(name, origins, error))?;
        let tools = plugin
            .manifest
            .tools
            .iter()
            .map(|tool| self.info_of(name, tool.clone()).map(|info| offer(info, Schema::new)));
        Ok(Loaded {
            name: name.into(),
            file: origins.iter().find_map(Origin::file).map(Into::into),
            tools: tools.collect::<Result<_, _>>().map_err(|why| self.broken(name, origins, why))?,
            code: Code::Plugin(plugin.into()),
            sidecar: sidecar_digest,
            granted,
        })
    }
}

fn check_signature(signer: &Signer, wasm: &[u8], file: &Path, name: &str, place: &str) -> Result<(), Stop> {
    if signatures_beside(file).iter().any(|(_, signature)| signer.has_signed(wasm, signature)) {
        return Ok(());
    }
    let message = format!(
        "the plugin `{name}` ({place}) has no signature by the `signer` under [plugins.{name}]; add a signed copy, or put its signature in {place}.sigstore.json"
    );
    Err(Stop::denied(Reason::Digest, message))
}

pub(super) fn read_wasm(path: &Path) -> io::Result<Vec<u8>> {
    match path.metadata()? {
        meta if !meta.is_file() => Err(io::Error::other("it is not a regular file")),
        meta if meta.len() > MAX_WASM_BYTES => {
            Err(io::Error::other("it is larger than 256 MiB, the most that a plugin can be"))
        }
        _ => std::fs::read(path),
    }
}

pub(super) fn offer(info: ToolInfo, schema: fn(serde_json::Value) -> Schema) -> Offered {
    let output = info.output_schema.as_deref().cloned().map(schema);
    Offered { input: schema((*info.input_schema).clone().into()), output, info }
}

fn plugin_info(plugin: &str, tool: Tool, is_bundled: bool) -> Result<ToolInfo, UnfitPlugin> {
    info(format!("{plugin}_{}", tool.function()), tool, is_bundled)
}

/// `name` is the tool's full one.
pub(super) fn info(name: String, tool: Tool, is_bundled: bool) -> Result<ToolInfo, UnfitPlugin> {
    if tool.name.is_empty() || !is_name(&name) {
        return Err(UnfitPlugin::ToolName(name));
    }
    let changes = |ask: &Capability| match ask {
        Capability::Write(_) => true,
        Capability::Http { methods, .. } => {
            methods.is_empty() || methods.iter().any(|method| method != "GET" && method != "HEAD")
        }
        Capability::Read(_) | Capability::Env(_) => false,
    };
    Ok(ToolInfo {
        name,
        is_bundled,
        may_change: tool.asks.iter().any(changes),
        may_send: tool.asks.iter().any(|ask| matches!(ask, Capability::Http { .. })),
        asks: tool.asks.into(),
        description: tool.description,
        input_schema: tool.input_schema.into(),
        output_schema: tool.output_schema.map(Into::into),
    })
}
