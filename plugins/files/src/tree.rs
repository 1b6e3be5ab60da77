//! Steps that the writing tools share.
//!
//! The host stages every change and commits only when the tool succeeds. So the tools change files in place, and
//! return an error half-way with nothing to clean up.

use std::{fs, io::ErrorKind, path::Path};

use cofferdam_sdk::Result;

use crate::{
    directory::{Directory, Kind},
    path,
};

/// Creates the missing directories above `path`.
pub(crate) fn create_parents(path: &str) -> Result<()> {
    // Asking to create a directory that exists could count as a refused write, since the call may not hold it.
    if let Some(parent) = Path::new(path).parent()
        && !parent.as_os_str().is_empty()
        && fs::metadata(parent).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    {
        fs::create_dir_all(parent).map_err(|error| path::cannot("create the directory for", path, &error))?;
    }
    Ok(())
}

/// Every entry below the tidy path `root`, relative to it. A directory comes before its entries.
pub(crate) fn contents(root: &str) -> Result<Vec<(String, Kind)>> {
    let mut contents = Vec::new();
    let mut pending = vec![String::new()];
    while let Some(relative) = pending.pop() {
        let path = path::tidy(&format!("{root}/{relative}"));
        let entries = Directory::open(&path).and_then(|directory| directory.entries());
        for entry in entries.map_err(|error| path::cannot("list", &path, &error))? {
            let name = format!("{relative}{}", entry.name);
            if entry.kind == Kind::Directory {
                pending.push(format!("{name}/"));
            }
            contents.push((name, entry.kind));
        }
    }
    Ok(contents)
}

/// Removes a directory in which the call sees no entries.
pub(crate) fn remove_emptied(path: &str) -> Result<()> {
    // The standard library gives WASI's number for this error no kind.
    let is_not_empty = |error: &std::io::Error| {
        error.kind() == ErrorKind::DirectoryNotEmpty || (cfg!(target_os = "wasi") && error.raw_os_error() == Some(55))
    };
    fs::remove_dir(path).map_err(|error| match is_not_empty(&error) {
        true => format!(
            "cannot remove {path}: it holds entries that a deny rule hides, such as .git or .env, or whose names are \
             not UTF-8; name the visible entries one by one instead"
        )
        .into(),
        false => path::cannot("remove", path, &error),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Fixture, assert_fails};

    #[test]
    fn a_directory_that_will_not_go_is_explained_by_hidden_entries() {
        let tree = Fixture::new(&[("d/.env", "")]);
        assert_fails(remove_emptied(&tree.path("d")), "a deny rule hides");
    }
}
