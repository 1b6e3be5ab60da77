//! From a file to a plugin whose tools can be offered.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use cofferdam_internal_sandbox::{Ask, Plugin, Tool, digest};

use super::{BUNDLED, Catalog, Loaded, MAX_WASM_BYTES, Offered, Origin, ToolInfo, check_plugin_name};
use crate::config::{OneOff, Source};
use crate::outcome::{Status, Stop};
use crate::run::is_name;
use crate::schema::Schema;
use crate::text::shorten;

impl Loaded {
    /// Why each export that is no tool is left out.
    pub(crate) fn skipped(&self) -> impl Iterator<Item = String> {
        self.plugin.skipped.iter().map(|why| format!("in the plugin `{}`, {why}", self.name))
    }
}

impl Catalog {
    pub(crate) async fn inspect(&self, name: &str, wasm: Vec<u8>) -> Result<Plugin, String> {
        check_plugin_name(name)?;
        if BUNDLED.iter().any(|(bundled, _)| *bundled == name) {
            return Err(format!("`{name}` is the name of a bundled plugin; pick another"));
        }
        let progress = || self.footing.compiling.as_ref().map(|compiling| compiling(name));
        let plugin = self.footing.sandbox.load(wasm.into(), None, progress).await.map_err(|error| error.to_string())?;
        plugin.manifest.tools.iter().try_for_each(|tool| offer(name, tool).map(drop))?;
        Ok(plugin)
    }

    pub(super) async fn load(&self, name: &str, origins: &[Origin]) -> Result<Loaded, Stop> {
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
        let granted = self.grant(name, self.footing.one_off.clone().filter(is_meant))?;
        let (wasm, sidecar) = match origin {
            Origin::Bundled(wasm) => (Cow::Borrowed(*wasm), None),
            Origin::File(path) => {
                let sidecar = Some(path.with_extension("toml")).filter(|sidecar| sidecar.symlink_metadata().is_ok());
                let sidecar = sidecar.map(|sidecar| Source::read(&sidecar)).transpose();
                (read_wasm(path).map_err(broken)?.into(), sidecar.map_err(|error| broken(error.to_string()))?)
            }
        };
        let sidecar_digest = sidecar.as_ref().map(Source::digest);
        let sidecar = sidecar.map(|source| source.parse()).transpose().map_err(|error| broken(error.to_string()))?;
        if let Some(pinned) = self.config.pinned(name).filter(|pinned| *pinned != digest(&wasm)) {
            let message = format!(
                "the plugin `{name}` ({places}) is sha256:{}, but `digest` under [plugins.{name}] pins it to sha256:{pinned}; put that file back, or change the pin",
                digest(&wasm)
            );
            return Err(Stop::new(Status::Denied, "digest", message));
        }
        // Bundled code is part of the program that would enforce the lock, and changes with each release of it.
        let is_locked = origin.file().is_some() && !self.config.is_under_review;
        if let Some(why) =
            is_locked.then(|| self.accepted.objection(name, || digest(&wasm), sidecar_digest.as_deref())).flatten()
        {
            return Err(Stop::new(
                Status::Denied,
                "lock",
                format!("the plugin `{name}` ({places}) may not run: {why}"),
            ));
        }
        let progress = || self.footing.compiling.as_ref().map(|compiling| compiling(name));
        let mut plugin =
            self.footing.sandbox.load(wasm, sidecar, progress).await.map_err(|error| broken(error.to_string()))?;
        self.config.bind(name, &mut plugin).map_err(|error| broken(error.to_string()))?;
        let tools =
            plugin.manifest.tools.iter().map(|tool| offer(name, tool)).collect::<Result<_, _>>().map_err(broken)?;
        Ok(Loaded {
            name: name.into(),
            file: origin.file().map(Into::into),
            plugin,
            sidecar: sidecar_digest,
            granted,
            tools,
        })
    }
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
