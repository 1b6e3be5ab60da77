//! Overlays. Each shows a real tree below a mask, which blanks hidden entries out and holds what a calling script has
//! staged, and below a layer that takes writes.
//!
//! Masks and writes are in a filesystem in memory that is made for one set of overlays. So it has a size of its own, and
//! the mask of an old overlay lasts for as long as anything can reach that overlay.

use std::ffi::CString;
use std::fs::{self, File, FileTimes};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::disk;
use cofferdam_internal_stage::Staged;
use rustix::fs::{CWD, FileType, Mode, XattrFlags};
use rustix::mount::{MountFlags, UnmountFlags, mount, unmount};
use rustix::process::{chroot, fchdir, pivot_root};

use crate::error::{ConfineError, During};
use crate::message::Tree;

/// A stage charges as much for each new entry.
const BYTES_PER_ENTRY: u64 = 4096;
/// Room for masks and removals, which take no bytes.
const SPARE_ENTRIES: u64 = 500_000;

pub(super) fn mount_memory(path: &Path, bytes: u64) -> io::Result<()> {
    // A size of 0 would mean no limit.
    let (size, entries) = (bytes.max(1), bytes / BYTES_PER_ENTRY + SPARE_ENTRIES);
    let options = CString::new(format!("size={size},nr_inodes={entries},mode=755"))?;
    Ok(mount("tmpfs", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*options)?)
}

pub(super) struct Layer<'a>(&'a Path);

impl<'a> Layer<'a> {
    pub(super) fn new(path: &'a Path, bytes: u64) -> Result<Self, ConfineError> {
        // The host takes a full layer for a passed limit, so one that holds just the limit must have room left.
        mount_memory(path, bytes.saturating_add(BYTES_PER_ENTRY)).during("making its stage")?;
        Ok(Self(path))
    }

    pub(super) fn mount_overlay(
        &self,
        index: usize,
        tree: &Tree,
        target: &Path,
        flags: MountFlags,
    ) -> Result<(), ConfineError> {
        let mounted = || {
            let dir = self.0.join(index.to_string());
            ["", "mask", "upper", "work"].iter().try_for_each(|part| fs::create_dir(dir.join(part)))?;
            fill_mask(tree, &dir.join("mask"))?;
            let real = disk::open(&tree.path)?;
            imitate(&real.metadata()?, &dir.join("upper"))?;
            // Options cannot hold every path, so they name a descriptor and relative paths.
            std::env::set_current_dir(dir)?;
            let options =
                format!("userxattr,lowerdir=mask:/proc/self/fd/{},upperdir=upper,workdir=work", real.as_raw_fd());
            let flags = flags | MountFlags::NOSUID | MountFlags::NODEV;
            Ok::<_, io::Error>(mount("overlay", target, "overlay", flags, &*CString::new(options)?)?)
        };
        mounted().or_else(|error| match mount_point_in(&tree.path, self.0.parent().unwrap_or(self.0)) {
            Some(mount) => Err(ConfineError::MountPoint { tree: tree.path.clone(), mount }),
            None => Err(error).during(format_args!("laying an overlay over {}", tree.path.display())),
        })
    }

    /// Frees its place for the next layer. It lives on in its overlays and in the descriptor.
    pub(super) fn detach(self) -> Result<OwnedFd, ConfineError> {
        let file = File::open(self.0).during("opening its stage")?;
        std::env::set_current_dir("/").during("leaving its stage")?;
        unmount(self.0, UnmountFlags::DETACH).during("detaching its stage")?;
        Ok(file.into())
    }
}

/// An overlay shows the mode and the time of a directory's topmost layer.
fn imitate(real: &fs::Metadata, dir: &Path) -> io::Result<()> {
    File::open(dir)?.set_times(FileTimes::new().set_modified(real.modified()?))?;
    fs::set_permissions(dir, fs::Permissions::from_mode(real.permissions().mode()))
}

fn fill_mask(tree: &Tree, mask: &Path) -> io::Result<()> {
    let mut directories = std::collections::BTreeSet::new();
    for hidden in tree.hidden.iter().map(Path::new) {
        directories.extend(hidden.ancestors().skip(1));
        fs::create_dir_all(mask.join(hidden.parent().unwrap_or(hidden)))?;
        rustix::fs::mknodat(CWD, mask.join(hidden), FileType::CharacterDevice, Mode::empty(), 0)?;
    }
    for (path, staged) in &tree.staged {
        directories.extend(path.ancestors().skip(1));
        fs::create_dir_all(mask.join(path.parent().unwrap_or(path)))?;
        show_staged(staged, &tree.path.join(path), &mask.join(path))?;
    }
    directories.retain(|dir| tree.path.join(dir).is_dir());
    let mut found =
        directories.iter().filter_map(|dir| Some((tree.path.join(dir).symlink_metadata().ok()?, mask.join(dir))));
    found.try_for_each(|(real, dir)| imitate(&real, &dir))
}

/// Puts at `place` in a mask what a stage has in the place of `real`.
fn show_staged(staged: &Staged, real: &Path, place: &Path) -> io::Result<()> {
    match staged {
        Staged::Gone => Ok(rustix::fs::mknodat(CWD, place, FileType::CharacterDevice, Mode::empty(), 0)?),
        Staged::Directory => {
            fs::create_dir_all(place)?;
            Ok(rustix::fs::setxattr(place, "user.overlay.opaque", b"y", XattrFlags::empty())?)
        }
        Staged::File(contents) => {
            io::copy(&mut File::open(contents)?, &mut File::create_new(place)?)?;
            let replaced = real.symlink_metadata().ok().filter(fs::Metadata::is_file);
            replaced.map_or(Ok(()), |replaced| fs::set_permissions(place, replaced.permissions()))
        }
    }
}

/// A mount point below `tree`, but for the supervisor's `own`.
fn mount_point_in(tree: &Path, own: &Path) -> Option<PathBuf> {
    let mounts = fs::read_to_string("/proc/self/mounts").ok()?;
    let mut points =
        mounts.lines().filter_map(|line| Some(PathBuf::from(line.split(' ').nth(1)?.replace("\\040", " "))));
    points.find(|point| point.starts_with(tree) && point != tree && !point.starts_with(own))
}

/// Removes the mount `old` from below the one that has been mounted over it at `target`.
///
/// A process whose working directory is the top of `old` would stay there. But `pivot_root` moves every process from the
/// caller's root to the new one, so the supervisor makes `old` its root for a moment.
pub(super) fn replace_mount(old: &File, target: &Path) -> io::Result<()> {
    let (real_root, new) = (File::open("/")?, File::open(target)?);
    let pivot = || {
        fchdir(old)?;
        chroot(".")?;
        fchdir(&new)?;
        pivot_root(".", ".")?;
        fchdir(old)?;
        unmount(".", UnmountFlags::DETACH)
    };
    let pivoted = pivot();
    fchdir(real_root)?;
    chroot(".")?;
    Ok(pivoted?)
}
