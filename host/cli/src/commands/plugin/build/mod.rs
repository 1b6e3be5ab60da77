//! `cofferdam plugin build`.

mod draft;
pub(super) mod example;
mod install;
mod js;
mod project;
mod python;
mod rust;
mod toolchain;

use std::path::{Path, PathBuf};

use cofferdam_internal_gate::{Plugin, Sidecar, Source, Status, Tool};
pub(super) use project::{Language, Project};
use serde_json::json;

use crate::args::Common;
use crate::commands::{Result, failure, usage};
use crate::terminal::{self, BOLD, DIM, counted, flat, one_line};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The project's directory
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub(super) async fn run(common: &Common, Args { dir }: Args) -> Result {
    let project = Project::find(dir)?;
    let gate = common.gate(None)?;
    let config = gate.config();
    let plugins = config.plugin_dirs().next();
    let plugins = plugins.ok_or_else(|| usage("`plugin_dirs` is empty, so the plugin has nowhere to go; add one"))?;
    let sidecar = project.sidecar()?;

    let (name, wasm) = project.build()?;
    let unusable = |why| failure("plugin", format!("`{name}` was built, but not installed: {why}"));
    let mut plugin = gate.inspect(&name, wasm.clone()).await.map_err(unusable)?;
    let path = plugins.join(&name).with_extension("wasm");
    install::check_place(config, &name, &path).map_err(unusable)?;

    let mut warnings = plugin.skipped.clone();
    let installed = path.with_extension("toml");
    let is_operators = install::is_operators(&installed);
    if is_operators && sidecar.is_some() {
        let (installed, own) = (shown(&installed), project::SIDECAR);
        warnings.push(format!("{installed} is not from a build, so it stays; remove it to use the project's {own}"));
    }
    let in_force = if is_operators { Some(&installed) } else { sidecar.as_ref().map(|(path, _)| path) };
    in_force.map(|path| apply_sidecar(path, &mut plugin)).transpose().map_err(unusable)?;

    let install = || {
        std::fs::create_dir_all(plugins)?;
        let sidecar = sidecar.as_ref().map(|(_, text)| text.as_str());
        if is_operators { install::code(&path, &wasm) } else { install::code_and_sidecar(&path, &wasm, sidecar) }
    };
    install().map_err(|error| failure("storage", format!("{} could not be written: {error}", shown(&path))))?;
    warnings.extend(install::refusals(&gate, &name, &plugin.digest, &installed));
    report(common, &name, &path, &plugin, wasm.len(), &warnings);
    Ok(Status::Ok)
}

/// As a load does, so that a faulty sidecar never replaces a plugin that works.
fn apply_sidecar(path: &Path, plugin: &mut Plugin) -> std::result::Result<(), String> {
    if plugin.is_native() {
        return Err(format!("it has a manifest of its own; remove {}", shown(path)));
    }
    let sidecar: Sidecar = Source::read(path).and_then(|source| source.parse()).map_err(|error| error.to_string())?;
    sidecar.apply(&mut plugin.manifest).map_err(|why| format!("{}: {why}", shown(path)))
}

fn report(common: &Common, name: &str, path: &Path, plugin: &Plugin, bytes: usize, warnings: &[String]) {
    let tools = &plugin.manifest.tools;
    let full_name = |tool: &Tool| format!("{name}_{}", tool.function());
    let asks = |tool: &Tool| tool.asks.iter().map(ToString::to_string).collect::<Vec<_>>();
    let simplest = tools.iter().min_by_key(|tool| tool.asks.len());
    let example = simplest.map(|tool| example::call(common, &full_name(tool), tool));
    if common.json {
        let entry = |tool| json!({ "name": full_name(tool), "description": tool.description, "asks": asks(tool) });
        return terminal::succeeded(json!({
            "plugin": name,
            "file": path.to_string_lossy(),
            "digest": format!("sha256:{}", plugin.digest),
            "bytes": bytes,
            "tools": tools.iter().map(entry).collect::<Vec<_>>(),
            "example": example,
            "warnings": warnings,
        }));
    }
    let (path, count) = (flat(&shown(path)), counted(tools.len(), "tool"));
    terminal::line(format!("Built {path} ({} KiB), with {count}:\n", bytes.div_ceil(1024)));
    for tool in tools {
        let summary = one_line(tool.description.lines().next().unwrap_or_default());
        let asks = if tool.asks.is_empty() { "for nothing".into() } else { format!("to {}", asks(tool).join("; ")) };
        terminal::line(format!("  {BOLD}{}{BOLD:#}  {summary}", full_name(tool)));
        terminal::line(format!("    {DIM}Asks {}{DIM:#}", flat(&asks)));
    }
    example.iter().for_each(|example| terminal::line(format!("\nTry it:\n\n  {}", flat(example))));
    warnings.iter().for_each(|warning| terminal::warn(warning));
}

/// A path as the user would type it here.
fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
