//! To git, a tracked file that is hidden looks deleted. This finds an index that is about to record that.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// A hidden path that the index at `path` lists `before`, and no longer lists `after`.
pub(crate) fn dropped<'a>(
    path: &Path,
    before: &[u8],
    mut after: impl Read,
    hidden: &'a BTreeSet<PathBuf>,
) -> io::Result<Option<&'a Path>> {
    let (repository, mut now) = (path.ancestors().nth(2).unwrap_or(path), Vec::new());
    after.read_to_end(&mut now)?;
    Ok(hidden.iter().map(PathBuf::as_path).find(|hidden| {
        let Ok(name) = hidden.strip_prefix(repository).map(|name| name.as_os_str().as_bytes()) else { return false };
        // In versions 2 and 3, the low byte of a name's length comes before the name, and a zero after it.
        let entry = if hidden.is_dir() { [name, b"/"].concat() } else { [&[name.len() as u8], name, &[0]].concat() };
        let finder = memchr::memmem::Finder::new(&entry);
        finder.find(before).is_some() && finder.find(&now).is_none()
    }))
}
