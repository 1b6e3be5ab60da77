//! The plugins that are part of this program.

use cofferdam_internal_sandbox::Wasm;

const PLUGINS: [(&str, &[u8]); 3] = [
    ("data", include_bytes!("../../bundled/data.wasm")),
    ("files", include_bytes!("../../bundled/files.wasm")),
    ("http", include_bytes!("../../bundled/http.wasm")),
];
/// Written with the plugins, by `plugins/embed`.
const DIGESTS: &str = include_str!("../../bundled/SHA256SUMS");

/// The names of the plugins that every workspace has.
pub fn bundled_names() -> impl Iterator<Item = &'static str> {
    PLUGINS.into_iter().map(|(name, _)| name)
}

pub(super) fn wasm(name: &str) -> Option<Wasm> {
    let (_, bytes) = PLUGINS.into_iter().find(|(bundled, _)| *bundled == name)?;
    let ending = format!("/{name}.wasm");
    Some(Wasm::built_in(bytes, DIGESTS.lines().find(|line| line.ends_with(&ending))?.split(' ').next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_listed_digests_are_those_of_the_code() {
        for (name, bytes) in PLUGINS {
            assert_eq!(wasm(name).unwrap().digest(), cofferdam_internal_sandbox::digest(bytes), "{name}");
        }
    }
}
