//! `cofferdam plugin add`.

use std::path::{Path, PathBuf};

use cofferdam_internal_gate::{Config, OpenError, Outcome, Plugin, Source, Status, shorten};
use serde_json::{Value, json};
use toml_edit::Item;

use super::download::Patience;
use super::entry::Entry;
use super::origin::Origin;
use super::registry::{parse_digest, sha256, wrong_digest};
use super::wassette::Policy;
use super::{import, shelf};
use crate::args::Common;
use crate::commands::{Failure, Result, failure, usage};
use crate::terminal::{self, BOLD, DIM, flat};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A .wasm file, an https URL, or an OCI reference such as ghcr.io/acme/word-count:1.0
    source: String,
    /// The plugin's name [default: the last part of the source]
    #[arg(long)]
    name: Option<String>,
    /// Refuse unless the .wasm file has this digest
    #[arg(long, value_name = "sha256:HEX", value_parser = parse_digest)]
    digest: Option<String>,
    /// Replace other code of this name, and let the new code have the grants under it
    #[arg(long)]
    force: bool,
    /// Also grant what this Wassette policy.yaml allows
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    patience: Patience,
}

pub(super) async fn run(common: &Common, args: Args) -> Result {
    let mut origin = Origin::parse(&args.source)?;
    let name = args.name.unwrap_or_else(|| origin.name());
    import::check_name(&name).map_err(|why| usage(format!("{why}; choose one with --name")))?;
    let policy = args.policy.as_deref().map(Policy::read).transpose()?;
    let gate = common.gate(None)?;

    let wasm = args.patience.wait_for(format!("Fetching {origin}"), origin.fetch(args.digest.is_some())).await?;
    let digest = sha256(&wasm);
    if let Some(expected) = args.digest.filter(|expected| *expected != digest) {
        return Err(wrong_digest(&format!("the .wasm file from {origin}"), &digest, "--digest", &expected));
    }
    let unusable = |why: String| unusable(format!("{origin} cannot be the plugin `{name}`: {why}"));
    let mut plugin = gate.inspect(&name, wasm.clone()).await.map_err(unusable)?;

    let mut entry = Entry::open(&gate.config().workspace, &name)?;
    let file = place(gate.config(), &entry)?;
    let sidecar_file = file.with_extension("toml");
    // A sidecar that is in place stays when none comes along, so it has to fit the new code too.
    if let Some(path) = origin.sidecar().or_else(|| sidecar_file.exists().then(|| sidecar_file.clone())) {
        let sidecar = Source::read(&path).and_then(|source| source.parse()).map_err(OpenError::from)?;
        plugin.apply_sidecar(sidecar).map_err(|error| unusable(format!("{error} ({})", path.display())))?;
    }
    let sidecar = origin.sidecar().map(std::fs::read).transpose().map_err(|error| failure("storage", error))?;

    let grants = entry.grants();
    let losses = losses(&entry, &file, &digest, sidecar.as_deref());
    if !losses.is_empty() && !args.force {
        let message = format!("{}. Pass --force to accept that, or pick another --name", losses.join("; "));
        return Err(Box::new(Outcome::new(Status::Invalid, "exists", message)).into());
    }
    entry.pin(&digest, &origin.to_string())?;
    let imported = policy.map(|policy| import::apply(&policy, &mut entry)).transpose()?;
    let config = entry.checked_text()?;
    // The pin goes first: if the process dies half-way, code that is not yet whole is refused.
    let mut files = vec![(entry.path.as_path(), config.as_bytes())];
    files.extend(sidecar.as_deref().map(|sidecar| (sidecar_file.as_path(), sidecar)));
    files.push((&file, &wasm));
    shelf::replace_all(&files)?;

    let needs_accept = entry.base.join("cofferdam.lock").exists();
    plugin.skipped.iter().for_each(|why| terminal::warn(why));
    if common.json {
        terminal::succeeded(json!({
            "plugin": name,
            "file": entry.spell(&file),
            "sidecar": sidecar_file.exists().then(|| entry.spell(&sidecar_file)),
            "source": origin.to_string(),
            "digest": digest,
            "tools": tools(&name, &plugin),
            "inherited": grants,
            "policy": imported,
            "needs_accept": needs_accept,
        }));
        return Ok(Status::Ok);
    }
    terminal::line(format!("Added {BOLD}{name}{BOLD:#} as {}, pinned to {digest}\n", flat(&entry.spell(&file))));
    show(&name, &plugin);
    if !grants.is_empty() {
        terminal::line(format!("It holds what [plugins.{name}] grants already: {}.", grants.join(", ")));
    }
    match &imported {
        Some(imported) => import::show(&name, imported, "Granted"),
        None if grants.is_empty() => terminal::line(format!(
            "Nothing is granted. Grant what it needs under [plugins.{name}] in {}.",
            flat(&entry.spell(&entry.path))
        )),
        None => {}
    }
    if needs_accept {
        terminal::line(
            "There is a cofferdam.lock, so new code runs only after `cofferdam review` and `cofferdam accept`.",
        );
    }
    Ok(Status::Ok)
}

pub(super) fn unusable(message: String) -> Failure {
    Box::new(Outcome::new(Status::Invalid, "plugin", message)).into()
}

/// The file to write. One that has the name already is replaced, since two of one name would both stop loading.
fn place(config: &Config, entry: &Entry) -> Result<PathBuf> {
    let name = &entry.name;
    let dir = config.plugin_dirs().next().ok_or_else(|| usage("`plugin_dirs` is empty; name a directory there"))?;
    let mut found = shelf::find(config, name);
    let own = found.iter().position(|file| file.parent() == Some(dir)).map(|index| found.remove(index));
    if let Some(other) = found.first() {
        let other = entry.spell(other);
        return Err(usage(format!("{other} is the plugin `{name}` already; remove it, or pick another --name")));
    }
    let file = own.unwrap_or_else(|| dir.join(format!("{name}.wasm")));
    if file.with_extension("toml") == entry.path {
        return Err(usage(format!("the config would be taken for the sidecar of `{name}`; pick another --name")));
    }
    Ok(file)
}

/// What adding this code would replace or hand over, and so needs `--force`.
fn losses(entry: &Entry, file: &Path, digest: &str, sidecar: Option<&[u8]>) -> Vec<String> {
    let name = &entry.name;
    let is_installed = file.exists().then(|| shelf::read_wasm(file).is_ok_and(|old| sha256(&old) == digest));
    let pin = entry.get("digest").and_then(Item::as_str);
    let is_pinned = pin.map(|pin| pin.eq_ignore_ascii_case(digest));
    let (sidecar_file, grants) = (file.with_extension("toml"), entry.grants());
    let mut losses = Vec::new();
    if is_installed == Some(false) {
        losses.push(format!("{} holds other code, which would be replaced", entry.spell(file)));
    } else if let (Some(pin), Some(false)) = (pin, is_pinned) {
        losses.push(format!("`{name}` is pinned to {pin}, which would become {digest}"));
    }
    if sidecar.is_some_and(|new| std::fs::read(&sidecar_file).is_ok_and(|old| old != new)) {
        losses.push(format!("{} is another sidecar, which would be replaced", entry.spell(&sidecar_file)));
    }
    // A sidecar says what a model is told of the code, and what the code asks for.
    if sidecar.is_some() && is_installed == Some(true) && !sidecar_file.exists() {
        losses.push(format!("the installed code would get a new sidecar, {}", entry.spell(&sidecar_file)));
    }
    // Grants beside a pin were given to the pinned code, and others to the code that is installed.
    if !grants.is_empty() && !is_pinned.or(is_installed).unwrap_or(false) {
        losses.push(format!("the new code would inherit the grants under [plugins.{name}]: {}", grants.join(", ")));
    }
    losses
}

fn tools(name: &str, plugin: &Plugin) -> Vec<Value> {
    let tools = plugin.manifest.tools.iter().map(|tool| {
        let asks: Vec<String> = tool.asks.iter().map(ToString::to_string).collect();
        json!({ "name": format!("{name}_{}", tool.function()), "description": tool.description, "asks": asks })
    });
    tools.collect()
}

fn show(name: &str, plugin: &Plugin) {
    for tool in &plugin.manifest.tools {
        let words = tool.description.split_whitespace().collect::<Vec<_>>().join(" ");
        let about = flat(&shorten(&words, 100));
        terminal::line(format!("  {BOLD}{name}_{}{BOLD:#}  {DIM}{about}{DIM:#}", tool.function()));
        if tool.asks.is_empty() {
            terminal::line("    asks for nothing");
        }
        tool.asks.iter().for_each(|ask| terminal::line(format!("    asks to {}", flat(&ask.to_string()))));
    }
    terminal::line("");
}
