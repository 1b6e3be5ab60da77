//! Who may use a file or directory: what a replacement inherits, and what undo restores.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, fchown};
use std::path::Path;

use cofferdam_internal_grant::disk::{self, Meta};
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};
use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};

const SET_ID: u32 = 0o6000;
const SET_GROUP: u32 = 0o2000;
/// The most that Linux allows for a list of names or for one value.
const MAX_ATTRIBUTE: usize = 64 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct FileAttributes {
    pub(crate) mode: u32,
    owner: (u32, u32),
    /// Extended attributes. Access control lists are among them, and without its list a mode can mean more.
    attributes: BTreeMap<String, Vec<u8>>,
}

impl FileAttributes {
    pub(crate) fn of(path: &Path, meta: &Meta) -> Self {
        let attributes = disk::open(path).and_then(|file| attributes(&file)).unwrap_or_default();
        Self { mode: meta.mode, owner: meta.owner, attributes }
    }

    pub(crate) fn of_open(file: &File, meta: &Meta) -> Self {
        Self { mode: meta.mode, owner: meta.owner, attributes: attributes(file).unwrap_or_default() }
    }

    /// The owner that a new entry at `path` would get.
    pub(crate) fn of_new(path: &Path) -> Self {
        let above = path.ancestors().skip(1).find_map(|dir| disk::stat(dir).ok().flatten());
        let inherited = above.filter(|dir| dir.mode & SET_GROUP != 0).map(|dir| dir.owner.1);
        let owner = (geteuid().as_raw(), inherited.unwrap_or_else(|| getegid().as_raw()));
        Self { mode: 0, owner, attributes: BTreeMap::new() }
    }

    pub(crate) fn with_mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }

    /// Contents from a guest never inherit the right to run as someone else.
    pub(crate) fn without_privileges(mut self) -> Self {
        self.attributes.remove("security.capability");
        Self { mode: self.mode & !SET_ID, ..self }
    }

    /// Only root can give a file away or set every attribute. For anyone else it becomes theirs, as with an editor.
    pub(crate) fn give_to(&self, file: &File) -> io::Result<()> {
        _ = fchown(file, None, Some(self.owner.1));
        _ = fchown(file, Some(self.owner.0), None);
        for (name, value) in &self.attributes {
            match fsetxattr(file, name, value, XattrFlags::empty()) {
                Err(error) if name.starts_with("system.posix_acl") => return Err(error.into()),
                _ => {}
            }
        }
        file.set_permissions(Permissions::from_mode(self.mode))
    }
}

fn attributes(file: &File) -> io::Result<BTreeMap<String, Vec<u8>>> {
    // Most files have none, which a small buffer is enough to learn.
    if flistxattr(file, &mut [0_u8; 64]) == Ok(0) {
        return Ok(BTreeMap::new());
    }
    let mut buffer = vec![0; MAX_ATTRIBUTE];
    let length = flistxattr(file, &mut buffer)?;
    let names = String::from_utf8_lossy(&buffer[..length]).into_owned();
    let read =
        |name: &str| fgetxattr(file, name, &mut buffer).ok().map(|length| (name.to_owned(), buffer[..length].to_vec()));
    Ok(names.split_terminator('\0').filter_map(read).collect())
}
