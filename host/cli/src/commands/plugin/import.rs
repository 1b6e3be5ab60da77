//! `cofferdam plugin import`.

use std::path::PathBuf;

use cofferdam_internal_gate::{Config, Size, Status, bundled_names, did_you_mean, is_name};
use serde_json::json;
use toml_edit::Item;

use super::entry::{self, Entry};
use super::shelf;
use super::wassette::{Imported, Policy};
use crate::args::Common;
use crate::commands::{Result, usage};
use crate::terminal::{self, flat};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A Wassette policy.yaml
    policy: PathBuf,
    /// The plugin that gets the grants
    #[arg(long, value_name = "NAME")]
    plugin: String,
    /// Show the grants, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(common: &Common, Args { policy, plugin: name, dry_run }: Args) -> Result {
    check_name(&name).map_err(usage)?;
    let policy = Policy::read(&policy)?;
    let workspace = common.workspace()?;
    warn_if_unknown(&entry::check(&workspace)?, &name);
    let mut entry = Entry::open(&workspace, &name)?;
    let earlier = entry.grants();
    let imported = apply(&policy, &mut entry)?;
    let config = entry.checked_text()?;
    if !dry_run && !imported.is_empty() {
        shelf::replace_all(&[(&entry.path, config.as_bytes())])?;
    }
    if common.json {
        terminal::succeeded(json!({
            "plugin": name,
            "dry_run": dry_run,
            "policy": imported,
            "inherited": earlier,
        }));
        return Ok(Status::Ok);
    }
    show(&name, &imported, if dry_run { "Would grant" } else { "Granted" });
    if !earlier.is_empty() {
        terminal::line(format!("What [plugins.{name}] had before stays: {}.", earlier.join(", ")));
    }
    Ok(Status::Ok)
}

/// Not an error, since grants may come before their plugin.
fn warn_if_unknown(config: &Config, name: &str) {
    let installed: Vec<String> =
        shelf::all(config).map(|path| shelf::name_of(&path)).chain(bundled_names().map(Into::into)).collect();
    if !installed.iter().any(|other| other == name) {
        let hint = did_you_mean(name, installed.iter().map(String::as_str));
        terminal::warn(&format!("there is no plugin `{name}`, so its grants have no effect yet{hint}"));
    }
}

pub(super) fn check_name(name: &str) -> std::result::Result<(), String> {
    let wrong = || format!("`{name}` cannot name a plugin, which takes 1 to 64 ASCII letters, digits and `-`");
    (is_name(name) && !name.contains('_')).then_some(()).ok_or_else(wrong)
}

/// Adds what the policy allows to the entry. It removes no grant and raises no limit that the operator has written.
pub(super) fn apply(policy: &Policy, entry: &mut Entry) -> Result<Imported> {
    let private_network = entry.get("private_network").and_then(Item::as_bool).unwrap_or(false);
    let mut imported = policy.translate(&entry.base, private_network);
    for (key, items) in imported.lists() {
        entry.extend(key, items)?;
    }
    if let Some(memory) = imported.memory.clone() {
        let bytes = |text: &str| serde_json::from_value::<Size>(text.into()).ok().map(|size| size.0);
        match entry.get("limits").and_then(|limits| limits.get("memory")?.as_str()) {
            Some(old) if bytes(old) < bytes(&memory) => {
                imported.memory = None;
                imported.leave(format!("memory {memory}"), format!("the config has the lower limit {old}"));
            }
            _ => entry.set_limit("memory", &memory)?,
        }
    }
    Ok(imported)
}

pub(super) fn show(name: &str, imported: &Imported, verb: &str) {
    if imported.is_empty() {
        terminal::line("Nothing in the policy becomes a grant.");
    } else {
        terminal::line(format!("{verb} under [plugins.{name}]:"));
    }
    for (key, items) in imported.lists() {
        items.iter().for_each(|item| terminal::line(format!("  {key:6} {}", flat(item))));
    }
    imported.memory.iter().for_each(|memory| terminal::line(format!("  memory {memory}")));
    if !imported.left_out.is_empty() {
        terminal::line("Not carried over:");
    }
    imported.left_out.iter().for_each(|gap| terminal::line(format!("  {}: {}", flat(&gap.what), flat(&gap.why))));
}
