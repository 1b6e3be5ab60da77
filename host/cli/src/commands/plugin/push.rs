//! `cofferdam plugin push`.

use std::path::{Path, PathBuf};

use cofferdam_internal_gate::{Config, Status};
use jiff::Timestamp;
use serde_json::json;

use super::add::unusable;
use super::download::Patience;
use super::registry::{self, Reference, sha256, wrong_digest};
use super::shelf;
use crate::args::Common;
use crate::commands::{Result, usage};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The name of an installed plugin, or a .wasm file
    #[arg(value_name = "PLUGIN_OR_FILE")]
    plugin: String,
    /// Where to publish it, such as ghcr.io/acme/word-count:1.0
    reference: String,
    #[command(flatten)]
    patience: Patience,
}

pub(super) async fn run(common: &Common, args: Args) -> Result {
    let reference = Reference::parse(&args.reference).map_err(usage)?;
    if reference.digest.is_some() {
        return Err(usage("a push goes to a tag, and prints the digest; leave out the `@sha256:…`"));
    }
    let gate = common.gate(None)?;
    let file = find(gate.config(), &args.plugin)?;
    let wasm = shelf::read_wasm(&file)?;
    let digest = sha256(&wasm);
    let pin = gate.config().pinned(&args.plugin).map(|hex| format!("sha256:{hex}"));
    if let Some(pin) = pin.filter(|pin| *pin != digest) {
        return Err(wrong_digest(&file.display().to_string(), &digest, "its pin in the config", &pin));
    }
    // Whoever adds the plugin names it, so any valid name serves for the check.
    let checked = gate.inspect("plugin", wasm.clone()).await;
    checked.map_err(|why| unusable(format!("{} is not a plugin: {why}", file.display())))?;
    if file.with_extension("toml").exists() {
        let sidecar = file.with_extension("toml");
        terminal::warn(&format!("{} is not pushed: the wasm layout holds only the code", sidecar.display()));
    }

    // With the file's own time, pushing it again gives the same manifest.
    let modified = file.metadata().and_then(|meta| meta.modified()).ok();
    let created = modified.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_else(Timestamp::now);
    let title = format!("{}.wasm", shelf::name_of(&file));
    let upload = registry::push(&reference, wasm, &title, created);
    let manifest = args.patience.wait_for(format!("Pushing {reference}"), upload).await?;

    let tagged = reference.to_string();
    let exact = Reference { tag: None, digest: Some(manifest), ..reference }.to_string();
    if common.json {
        terminal::succeeded(json!({ "reference": exact, "tag": tagged, "digest": digest }));
    } else {
        terminal::note(&format!("Pushed {tagged}. The .wasm file is {digest}."));
        terminal::line(exact);
    }
    Ok(Status::Ok)
}

fn find(config: &Config, plugin: &str) -> Result<PathBuf> {
    let path = Path::new(plugin);
    match shelf::find(config, plugin).as_slice() {
        [file] => Ok(file.clone()),
        [] if path.is_file() || shelf::is_wasm(path) => Ok(path.into()),
        [] => Err(usage(format!("`{plugin}` is neither a file nor a plugin in a plugin directory"))),
        _ => Err(usage(format!("several files are the plugin `{plugin}`; name the one to push"))),
    }
}
