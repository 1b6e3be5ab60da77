//! What no grant opens.

use std::path::{Path, PathBuf};

use crate::path::{is_within, is_within_any_case, resolved};

/// Starts the names of the files that a commit keeps beside its targets while it runs.
pub const COMMIT_PREFIX: &str = ".cofferdam-commit-";

/// Host paths, each with all below it, that stay closed under every grant. The names `cofferdam.toml`,
/// `cofferdam.lock` and `.cofferdam` are protected at any depth without being listed.
#[derive(Clone, Debug, Default)]
pub struct Protected {
    hidden: Vec<PathBuf>,
    read_only: Vec<PathBuf>,
    /// The hidden and read-only paths that come from the config. A review lists only these, since the rest differ
    /// between machines.
    pub(crate) of_config: Vec<PathBuf>,
}

impl Protected {
    /// Closes the absolute `path` to reading and writing.
    pub fn hide(&mut self, path: &Path) {
        add(&mut self.hidden, path);
    }

    /// Closes the absolute `path` to writing.
    pub fn freeze(&mut self, path: &Path) {
        add(&mut self.read_only, path);
    }

    /// Closes a path that the config names, to writing and if `is_hidden` to reading too.
    pub fn close_for_config(&mut self, path: &Path, is_hidden: bool) {
        if is_hidden {
            self.hide(path)
        } else {
            self.freeze(path)
        }
        self.of_config.extend(resolved(path));
    }

    /// The paths that have been closed to reading.
    pub fn hidden(&self) -> impl Iterator<Item = &Path> {
        self.hidden.iter().map(PathBuf::as_path)
    }

    /// Whether no guest may read the absolute `path`.
    pub fn hides(&self, path: &Path) -> bool {
        has_name(path, |name| name == ".cofferdam" || name.starts_with(COMMIT_PREFIX))
            || self.hidden.iter().any(|hidden| is_within_any_case(path, hidden))
    }

    pub(crate) fn freezes(&self, path: &Path) -> bool {
        has_name(path, |name| name == "cofferdam.toml" || name == "cofferdam.lock")
            || self.read_only.iter().any(|frozen| is_within_any_case(path, frozen))
    }
}

/// Lists `path` as it is spelled and as it resolves, which need not exist yet.
fn add(list: &mut Vec<PathBuf>, path: &Path) {
    for path in resolved(path).into_iter().chain([path.to_path_buf()]) {
        if !list.iter().any(|listed| is_within(&path, listed)) {
            list.push(path);
        }
    }
}

fn has_name(path: &Path, is_protected: fn(&str) -> bool) -> bool {
    path.as_os_str().as_encoded_bytes().split(|byte| *byte == b'/').any(|name| {
        let may_be = matches!(name, [b'.', b'c' | b'C', ..] | [b'c' | b'C', b'o' | b'O', ..]);
        may_be && is_protected(&String::from_utf8_lossy(name).to_uppercase().to_lowercase())
    })
}
