//! Deletes an installed plugin, and its entry in the config.

use cofferdam_internal_config::{Config, signature_files};
use cofferdam_internal_gate::{bundled_names, is_reserved};
use cofferdam_internal_text::did_you_mean;

use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::installed;

/// What is gone.
pub struct Removed {
    /// The code, its sidecar and its signatures, spelt as the config would spell them.
    pub files: Vec<String>,
    /// Whether the config had an entry for it.
    pub entry: bool,
}

/// Deletes every file that loads as the plugin `name`, with its sidecar and signatures, and then the plugin's entry.
///
/// # Errors
/// There is no such plugin, the rest of the config depends on it, or a file cannot be removed or written.
pub fn remove(config: &Config, name: &str) -> Result<Removed> {
    installed::check_name(name)?;
    let (code, has_entry) = (installed::find(config, name), config.entry(name).is_some());
    // A file that has taken the name of a bundled plugin can go. The entry is that of the bundled one, and stays.
    let is_bundled = is_reserved(name);
    if code.is_empty() && bundled_names().any(|bundled| bundled == name) {
        return Err(Error::RemoveBundled { name: name.into() });
    }
    if code.is_empty() && !has_entry {
        let hint = did_you_mean(name, installed::installed_names(config).iter().map(String::as_str));
        return Err(Error::NotInstalled { name: name.into(), hint });
    }
    let ties = config.ties_to(name);
    if !is_bundled && !ties.is_empty() {
        return Err(Error::StillNeeded { name: name.into(), ties });
    }
    let mut entry = Entry::open(&config.workspace, name)?;
    let text = (has_entry && !is_bundled).then(|| entry.remove().and_then(|()| entry.checked_text())).transpose()?;

    // The code goes first: if the process dies half-way, nothing runs without its sidecar, its pin or its limits.
    let sidecars = code.iter().flat_map(|file| [file.with_extension("toml")].into_iter().chain(signature_files(file)));
    let sidecars = sidecars.filter(|file| file.is_file() && config.workspace.config.as_ref() != Some(file));
    let mut files = Vec::new();
    for path in code.iter().cloned().chain(sidecars) {
        std::fs::remove_file(&path).map_err(|source| Error::NotRemoved { path: path.clone(), source })?;
        files.push(entry.spell(&path));
    }
    if let Some(text) = &text {
        installed::replace_all(&[(entry.file.path.as_path(), text.as_bytes())])?;
    }
    Ok(Removed { files, entry: text.is_some() })
}
