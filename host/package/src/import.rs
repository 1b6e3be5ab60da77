//! Adds the grants of a Wassette policy to the config.

use std::path::Path;

use cofferdam_internal_config::Config;
use cofferdam_internal_text::Size;
use toml_edit::Item;

use crate::entry::Entry;
use crate::error::Result;
use crate::installed;
use crate::wassette::{Imported, Policy};

/// A policy, and the plugin that is to get its grants.
pub struct Import {
    plugin: String,
    policy: Policy,
}

/// What an import has granted, or would grant.
pub struct ImportReport {
    /// The grants, and what was left out.
    pub imported: Imported,
    /// The keys under which the plugin was already granted something.
    pub inherited: Vec<&'static str>,
}

impl Import {
    /// Reads the `policy.yaml` at `policy`. The plugin need not be installed yet.
    ///
    /// # Errors
    /// The name or the policy cannot be used.
    pub fn read(policy: &Path, plugin: &str) -> Result<Self> {
        installed::check_name(plugin)?;
        Ok(Self { plugin: plugin.into(), policy: Policy::read(policy)? })
    }

    /// Edits the file that `config` was loaded from, unless this is a dry run.
    ///
    /// # Errors
    /// The edited config would not be valid, or cannot be written.
    pub fn apply(&self, config: &Config, dry_run: bool) -> Result<ImportReport> {
        let mut entry = Entry::open(&config.workspace, &self.plugin)?;
        let inherited = entry.grants();
        let imported = add_grants(&self.policy, &mut entry)?;
        let text = entry.checked_text()?;
        if !dry_run && !imported.is_empty() {
            installed::replace_all(&[(&entry.file.path, text.as_bytes())])?;
        }
        Ok(ImportReport { imported, inherited })
    }
}

/// Adds what the policy allows to the entry. It removes no grant and raises no limit that the operator has written.
pub(crate) fn add_grants(policy: &Policy, entry: &mut Entry) -> Result<Imported> {
    let private_network = entry.get("private_network").and_then(Item::as_bool).unwrap_or(false);
    let mut imported = policy.translate(&entry.file.base, private_network);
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
