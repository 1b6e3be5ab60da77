//! An open directory, through which a walk lists and opens entries.

#[cfg(not(target_os = "wasi"))]
mod native;
#[cfg(target_os = "wasi")]
mod wasi;

use std::{fs::FileType, io};

#[cfg(not(target_os = "wasi"))]
pub(crate) use native::Directory;
use schemars::JsonSchema;
use serde::Serialize;
#[cfg(target_os = "wasi")]
pub(crate) use wasi::Directory;

pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    File,
    Directory,
    Link,
    Other,
}

impl From<FileType> for Kind {
    fn from(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Directory,
            _ if kind.is_symlink() => Self::Link,
            _ => Self::Other,
        }
    }
}

impl Directory {
    /// The entries by name, so that the same tree always gives the same output.
    pub(crate) fn entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = self.unsorted_entries()?;
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }
}
