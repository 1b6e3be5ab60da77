//! The plugins that are part of this program.

use cofferdam_internal_config::Config;
use cofferdam_internal_interpreters::{INTERPRETERS, Interpreter};
use cofferdam_internal_sandbox::{CachedManifest, Wasm};

const PLUGINS: [(&str, &[u8]); 4] = [
    ("data", include_bytes!("../../bundled/data.wasm")),
    ("docs", include_bytes!("../../bundled/docs.wasm")),
    ("files", include_bytes!("../../bundled/files.wasm")),
    ("http", include_bytes!("../../bundled/http.wasm")),
];
/// A plugin of the user's may have had one of these names before it was bundled, so that plugin wins.
const GIVING_WAY: [&str; 1] = ["docs"];
/// Written with the plugins, by `plugins/embed`.
const DIGESTS: &str = include_str!("../../bundled/SHA256SUMS");
/// The name of the custom section with which `plugins/embed` ends each plugin. The rest of the file is the JSON of its
/// [`CachedManifest`], which therefore cannot fall out of step with the code.
const OUTLINE_SECTION: &[u8] = b"cofferdam:outline";

/// The names of the plugins that every workspace has.
pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    PLUGINS.into_iter().map(|(name, _)| name)
}

/// Whether a bundled plugin has this name, and no other can.
pub fn is_reserved(name: &str) -> bool {
    bundled_names().any(|bundled| bundled == name) && !GIVING_WAY.contains(&name)
}

pub(super) fn interpreter(name: &str) -> Option<&'static Interpreter> {
    INTERPRETERS.iter().find(|interpreter| interpreter.name == name)
}

/// Those of every workspace, and the interpreters that this config names. A plugin of the user's wins over an interpreter.
pub(super) fn names_under(config: &Config) -> impl Iterator<Item = &'static str> {
    let interpreters = INTERPRETERS.iter().map(|interpreter| interpreter.name);
    bundled_names().chain(interpreters.filter(|name| config.entry(name).is_some()))
}

pub(super) fn wasm(name: &str) -> Option<Wasm> {
    if let Some(Interpreter { packed, digest, .. }) = interpreter(name) {
        return Some(Wasm::packed(packed, digest));
    }
    let (_, bytes) = PLUGINS.into_iter().find(|(bundled, _)| *bundled == name)?;
    let ending = format!("/{name}.wasm");
    Some(Wasm::built_in(bytes, DIGESTS.lines().find(|line| line.ends_with(&ending))?.split(' ').next()?))
}

/// What a plugin offers, known without compiling it. Some MCP clients wait only a second for the list of tools.
pub(super) fn outline(name: &str) -> Option<CachedManifest> {
    if let Some(interpreter) = interpreter(name) {
        return serde_json::from_str(interpreter.outline).ok();
    }
    let (_, bytes) = PLUGINS.into_iter().find(|(bundled, _)| *bundled == name)?;
    let section = bytes.windows(OUTLINE_SECTION.len()).rposition(|window| window == OUTLINE_SECTION)?;
    serde_json::from_slice(&bytes[section + OUTLINE_SECTION.len()..]).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn the_embedded_outlines_are_what_the_code_describes() {
        let cache = tempfile::tempdir().unwrap();
        let sandbox = cofferdam_internal_sandbox::Sandbox::new(&cache.path().join("cache"), None).unwrap();
        for name in bundled_names() {
            sandbox.load(wasm(name).unwrap(), None, || ()).await.unwrap();
            let described = sandbox.cached_manifest(&wasm(name).unwrap(), None).unwrap();
            assert_eq!(serde_json::json!(outline(name)), serde_json::json!(described), "run plugins/embed");
        }
    }

    #[test]
    fn the_listed_digests_are_those_of_the_code() {
        for (name, bytes) in PLUGINS {
            assert_eq!(wasm(name).unwrap().digest(), cofferdam_internal_grant::digest(bytes), "{name}");
        }
    }
}
