//! Putting a build in the plugin directory.

use std::path::Path;
use std::{fs, io};

use cofferdam_internal_gate::{Config, Gate, Source};

use super::draft::Draft;
use super::shown;

/// Ends an installed sidecar. As the last line, it leaves the line numbers in errors as they are in the project.
const MARK: &str = "# `cofferdam plugin build` replaces this file. Remove this line to keep your own changes.";
const LOCK: &str = "cofferdam.lock";

/// Refuses a place where the plugin would have a twin, since neither would load.
pub(super) fn check_place(config: &Config, name: &str, path: &Path) -> Result<(), String> {
    let is_twin = |other: &Path| {
        other != path
            && other.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"))
            && other.file_stem().is_some_and(|stem| stem.to_string_lossy().replace('_', "-") == name)
    };
    let entries = config.plugin_dirs().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
    match entries.map(|entry| entry.path()).find(|other| is_twin(other)) {
        Some(twin) => Err(format!("{} is a plugin of that name too; remove or rename it", shown(&twin))),
        None => Ok(()),
    }
}

/// Whether a sidecar is there that no build put there. It may narrow the plugin, so a build never touches it.
pub(super) fn is_operators(sidecar: &Path) -> bool {
    sidecar.symlink_metadata().is_ok()
        && !fs::read_to_string(sidecar).is_ok_and(|text| text.lines().any(|line| line == MARK))
}

pub(super) fn code(path: &Path, wasm: &[u8]) -> io::Result<()> {
    Draft::beside(path).holding(wasm)?.replace(path)
}

/// A sidecar comes before the code and goes after it, so that a running host never loads code without its sidecar.
pub(super) fn code_and_sidecar(path: &Path, wasm: &[u8], sidecar: Option<&str>) -> io::Result<()> {
    let (code, beside) = (Draft::beside(path).holding(wasm)?, path.with_extension("toml"));
    if let Some(text) = sidecar {
        Draft::beside(&beside).holding(format!("{}\n\n{MARK}\n", text.trim_end()).as_bytes())?.replace(&beside)?;
    }
    code.replace(path)?;
    if sidecar.is_none() && beside.exists() { fs::remove_file(beside) } else { Ok(()) }
}

/// Why calls of this build would be refused.
pub(super) fn refusals(gate: &Gate, name: &str, digest: &str, sidecar: &Path) -> impl Iterator<Item = String> {
    let pin = gate.config().pinned(name).filter(|pinned| pinned != digest).map(|_| {
        format!(
            "[plugins.{name}] pins another build, so calls are refused; remove the pin, or set digest = \"sha256:{digest}\""
        )
    });
    let lock = (!gate.is_accepted(name, digest, Source::read(sidecar).ok().as_ref())).then(|| {
        format!(
            "{LOCK} does not hold this build, so calls are refused; run `cofferdam review`, then `cofferdam accept`"
        )
    });
    pin.into_iter().chain(lock)
}
