//! Installs a plugin from a file, a URL or a registry, and pins its digest in the config.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cofferdam_internal_config::{Config, Source};
use cofferdam_internal_sandbox::Plugin;
use toml_edit::Item;

use crate::digest::sha256;
use crate::entry::Entry;
use crate::error::{Error, Result};
use crate::origin::Origin;
use crate::wassette::{Imported, Policy};
use crate::{download, import, installed};

/// A plugin that is to be added. Nothing has been fetched or written.
pub struct Addition {
    origin: Origin,
    name: String,
    policy: Option<Policy>,
}

/// The code of an [`Addition`], which has the digest that was asked for and the signature that the config needs.
pub struct Fetched {
    addition: Addition,
    wasm: Vec<u8>,
    digest: String,
    /// The one that the plugin's `signer` has made, with the ending of its file.
    signature: Option<(&'static str, Vec<u8>)>,
}

/// A plugin that has been installed and pinned. Paths are spelt as the config would spell them.
pub struct Added {
    /// The plugin's name.
    pub name: String,
    /// Where it came from, without any credential.
    pub source: String,
    /// The digest that it is pinned to.
    pub digest: String,
    /// Its `.wasm` file.
    pub file: String,
    /// Its sidecar, if it has one.
    pub sidecar: Option<String>,
    /// The file of its signature, if it has a `signer`.
    pub signature: Option<String>,
    /// The config that holds the pin.
    pub config: String,
    /// The keys under which the config already granted something to this name.
    pub inherited: Vec<&'static str>,
    /// What the policy has added, if one was given.
    pub imported: Option<Imported>,
}

impl Addition {
    /// Without a `name`, the plugin gets the last part of `source`. `policy` is a Wassette `policy.yaml` to import.
    ///
    /// # Errors
    /// The source, the name or the policy cannot be used.
    pub fn new(source: &str, name: Option<String>, policy: Option<&Path>) -> Result<Self> {
        let origin = Origin::parse(source)?;
        let name = name.unwrap_or_else(|| origin.name());
        installed::check_name(&name).map_err(Error::SourceName)?;
        Ok(Self { origin, name, policy: policy.map(Policy::read).transpose()? })
    }

    /// The source, without any credential.
    pub fn source(&self) -> String {
        self.origin.to_string()
    }

    /// Reads or downloads the code.
    ///
    /// # Errors
    /// It cannot be had within `timeout`, its digest is not the `expected` one, or its `signer` has not signed it.
    pub async fn fetch(mut self, config: &Config, expected: Option<String>, timeout: Duration) -> Result<Fetched> {
        let signer = config.signer(&self.name)?;
        let wasm = download::within(timeout, self.origin.fetch(expected.is_some())).await??;
        let digest = sha256(&wasm);
        if let Some(expected) = expected
            && expected != digest
        {
            let what = format!("the .wasm file from {}", self.origin);
            return Err(Error::WrongDigest { what, found: digest, expected_by: "--digest", expected });
        }
        let mut signature = None;
        if let Some(signer) = signer {
            let all = download::within(timeout, self.origin.signatures()).await??;
            let unsigned = Error::Unsigned { origin: self.source(), name: self.name.clone(), found: all.len() };
            signature =
                Some(all.into_iter().find(|(_, signature)| signer.has_signed(&wasm, signature)).ok_or(unsigned)?);
        }
        Ok(Fetched { addition: self, wasm, digest, signature })
    }
}

impl Fetched {
    /// The name that the plugin gets.
    pub fn name(&self) -> &str {
        &self.addition.name
    }

    /// The code, for the caller to load.
    pub fn wasm(&self) -> &[u8] {
        &self.wasm
    }

    /// The error for code that does not load.
    pub fn unusable(&self, why: impl ToString) -> Error {
        Error::SourceUnusable { origin: self.addition.source(), name: self.name().into(), why: why.to_string() }
    }

    /// Writes the pin, the sidecar and the code, or none of them. `plugin` is the loaded code, and gets its sidecar applied.
    ///
    /// # Errors
    /// The sidecar does not fit, other code would be replaced or its grants inherited without `force`, or a file cannot
    /// be written.
    pub fn install(self, config: &Config, plugin: &mut Plugin, force: bool) -> Result<Added> {
        let Addition { origin, name, policy } = &self.addition;
        let mut entry = Entry::open(&config.workspace, name)?;
        let file = target_file(config, &entry)?;
        let sidecar_file = file.with_extension("toml");
        let new_sidecar = origin.sidecar();
        match &new_sidecar {
            Some(path) => self.apply_sidecar(path, plugin)?,
            // A sidecar that is in place stays when none comes along, so it has to fit the new code too.
            None if sidecar_file.exists() => self.apply_sidecar(&sidecar_file, plugin)?,
            None => {}
        }
        let sidecar = new_sidecar.map(std::fs::read).transpose().map_err(Error::SidecarUnreadable)?;

        let inherited = entry.grants();
        let consequences = consequences(&entry, &file, &self.digest, sidecar.as_deref());
        if !consequences.is_empty() && !force {
            return Err(Error::NeedsForce { consequences });
        }
        entry.pin(&self.digest, &origin.to_string())?;
        let imported = policy.as_ref().map(|policy| import::add_grants(policy, &mut entry)).transpose()?;
        let text = entry.checked_text()?;
        // The pin goes first: if the process dies half-way, code that is not yet whole is refused.
        let mut files = vec![(entry.file.path.as_path(), text.as_bytes())];
        if let Some(sidecar) = &sidecar {
            files.push((&sidecar_file, sidecar));
        }
        let signature = self.signature.as_ref().map(|(ending, bytes)| (file.with_added_extension(&ending[1..]), bytes));
        if let Some((path, bytes)) = &signature {
            files.push((path, bytes));
        }
        files.push((&file, &self.wasm));
        installed::replace_all(&files)?;

        Ok(Added {
            name: name.clone(),
            source: origin.to_string(),
            digest: self.digest,
            file: entry.spell(&file),
            sidecar: sidecar_file.exists().then(|| entry.spell(&sidecar_file)),
            signature: signature.map(|(path, _)| entry.spell(&path)),
            config: entry.spell(&entry.file.path),
            inherited,
            imported,
        })
    }

    fn apply_sidecar(&self, path: &Path, plugin: &mut Plugin) -> Result<()> {
        let sidecar = Source::read(path)?.parse()?;
        plugin.apply_sidecar(sidecar).map_err(|error| self.unusable(format!("{error} ({})", path.display())))
    }
}

/// The file to write. One that has the name already is replaced, since two of one name would both stop loading.
fn target_file(config: &Config, entry: &Entry) -> Result<PathBuf> {
    let name = &entry.name;
    let dir = config.plugin_dirs().next().ok_or(Error::NoDirForAdd)?;
    let mut found = installed::find(config, name);
    let own = found.iter().position(|file| file.parent() == Some(dir)).map(|index| found.remove(index));
    if let Some(other) = found.first() {
        return Err(Error::NameTaken { name: name.clone(), other: entry.spell(other) });
    }
    let file = own.unwrap_or_else(|| dir.join(format!("{name}.wasm")));
    if file.with_extension("toml") == entry.file.path {
        return Err(Error::ConfigIsSidecar { name: name.clone() });
    }
    Ok(file)
}

/// What adding this code would replace or hand over, and so needs `--force`.
fn consequences(entry: &Entry, file: &Path, digest: &str, sidecar: Option<&[u8]>) -> Vec<String> {
    let name = &entry.name;
    let is_installed = file.exists().then(|| installed::read_wasm(file).is_ok_and(|old| sha256(&old) == digest));
    let pin = entry.get("digest").and_then(Item::as_str);
    let is_pinned = pin.map(|pin| pin.eq_ignore_ascii_case(digest));
    let (sidecar_file, grants) = (file.with_extension("toml"), entry.grants());
    let mut consequences = Vec::new();
    if is_installed == Some(false) {
        consequences.push(format!("{} holds other code, which would be replaced", entry.spell(file)));
    } else if let (Some(pin), Some(false)) = (pin, is_pinned) {
        consequences.push(format!("`{name}` is pinned to {pin}, which would become {digest}"));
    }
    if sidecar.is_some_and(|new| std::fs::read(&sidecar_file).is_ok_and(|old| old != new)) {
        consequences.push(format!("{} is another sidecar, which would be replaced", entry.spell(&sidecar_file)));
    }
    // A sidecar says what a model is told of the code, and what the code asks for.
    if sidecar.is_some() && is_installed == Some(true) && !sidecar_file.exists() {
        consequences.push(format!("the installed code would get a new sidecar, {}", entry.spell(&sidecar_file)));
    }
    // Grants beside a pin were given to the pinned code, and others to the code that is installed.
    if !grants.is_empty() && !is_pinned.or(is_installed).unwrap_or(false) {
        consequences
            .push(format!("the new code would inherit the grants under [plugins.{name}]: {}", grants.join(", ")));
    }
    consequences
}
