//! A directory over `std::fs`, for native tests.

use std::{fs, io, path::PathBuf};

use super::Entry;

pub(crate) struct Directory(PathBuf);

impl Directory {
    pub(crate) fn open(path: &str) -> io::Result<Self> {
        Ok(Self(path.into()))
    }

    pub(crate) fn directory(&self, name: &str) -> io::Result<Self> {
        Ok(Self(self.0.join(name)))
    }

    pub(crate) fn file(&self, name: &str) -> io::Result<fs::File> {
        fs::File::open(self.0.join(name))
    }

    pub(super) fn unsorted_entries(&self) -> io::Result<Vec<Entry>> {
        let entry = |entry: fs::DirEntry| {
            Ok(Entry { name: entry.file_name().to_string_lossy().into_owned(), kind: entry.file_type()?.into() })
        };
        fs::read_dir(&self.0)?.map(|result| result.and_then(entry)).collect()
    }
}
