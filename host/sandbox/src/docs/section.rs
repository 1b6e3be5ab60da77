//! The `package-docs` section: a version byte, and then JSON.

use serde_json::Value;
use wasmparser::{BinaryReader, Parser};
use wit_parser::PackageMetadata;

/// A larger section is not parsed.
pub(super) const MAX_BYTES: usize = 1 << 20;
const HEADER_BYTES: usize = 8;
const CUSTOM: u8 = 0;

/// The docs of one WIT package. They are only prose, so a section that cannot be read counts as an empty one.
pub(crate) struct Section(pub(super) Value);

impl Section {
    /// Plain JSON and not [`PackageMetadata`], which hides its fields and refuses those of a newer toolchain.
    pub(crate) fn of(wasm: &[u8]) -> Self {
        Self(match find(wasm) {
            Some([0 | 1, json @ ..]) if json.len() <= MAX_BYTES => serde_json::from_slice(json).unwrap_or_default(),
            _ => Value::Null,
        })
    }
}

/// Steps over the component's own sections, and so never reads the megabytes of code inside them.
pub(super) fn find(wasm: &[u8]) -> Option<&[u8]> {
    let mut sections = BinaryReader::new(wasm.get(HEADER_BYTES..).filter(|_| Parser::is_component(wasm))?, 0);
    loop {
        let (id, mut section) = (sections.read_u8().ok()?, sections.read_reader().ok()?);
        if id == CUSTOM && section.read_string().is_ok_and(|name| name == PackageMetadata::SECTION_NAME) {
            return section.read_bytes(section.bytes_remaining()).ok();
        }
    }
}
