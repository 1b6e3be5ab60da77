//! Builds the root directory of a program. The supervisor stays outside it, where it can still reach the real files.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::mount::{MountFlags, mount, mount_bind_recursive, mount_remount};

use super::layer::{Layer, mount_memory, replace_mount};
use crate::error::{ConfineError, During};
use crate::message::{PRIVATE_HOME, Plan, Tree};
use crate::system;

/// Room for the directories that lead to mounts, and for a few lines in `/etc`.
const SKELETON_BYTES: u64 = 16 << 20;

pub(super) struct Root {
    path: PathBuf,
    /// Where each layer is mounted while its overlays are made.
    layers: PathBuf,
    disk: u64,
}

/// Makes a bind mount and all below it read-only.
fn protect(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    #[expect(unsafe_code, reason = "this system call has no safe wrapper")]
    // SAFETY: the path ends in a NUL, and the size is that of the structure.
    let result = unsafe {
        let (flags, size) = (libc::AT_RECURSIVE, size_of_val(&change));
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const change, size)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl Root {
    /// Returns the root, and the layer that takes the program's writes if anything is granted.
    pub(super) fn build(plan: &Plan) -> Result<(Self, Option<OwnedFd>), ConfineError> {
        let (path, layers) = (plan.mount_point.join("root"), plan.mount_point.join("layer"));
        let root = Self { path, layers, disk: plan.disk };
        // Ubuntu allows the namespaces, and then refuses the first mount in them.
        mount_memory(&plan.mount_point, SKELETON_BYTES)
            .map_err(|error| ConfineError::NoNamespaces(error.to_string()))?;
        let sealed = root.lay_out(plan).during("building its root directory")?;
        let layer = Layer::new(&root.layers, SKELETON_BYTES)?;
        for (index, tree) in plan.code.iter().enumerate() {
            if tree.hidden.is_empty() {
                root.bind(&tree.path).during(format_args!("showing it {}", tree.path.display()))?;
            } else {
                layer.mount_overlay(index, tree, &root.inside(&tree.path), MountFlags::RDONLY)?;
            }
        }
        layer.detach()?;
        let layer = (!plan.granted.is_empty()).then(|| root.mount_granted(&plan.granted, false)).transpose()?;
        let flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
        sealed.iter().try_for_each(|path| mount_remount(path, flags, "")).during("sealing its root directory")?;
        Ok((root, layer))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    fn inside(&self, path: impl AsRef<Path>) -> PathBuf {
        self.path.join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    /// Makes all but the program's code and its grant. Returns the mounts that are to become read-only.
    fn lay_out(&self, plan: &Plan) -> io::Result<Vec<PathBuf>> {
        [&self.path, &self.layers].into_iter().try_for_each(fs::create_dir)?;
        mount_memory(&self.path, SKELETON_BYTES)?;
        for dir in ["/tmp", "/dev/shm", PRIVATE_HOME].map(|dir| self.inside(dir)) {
            fs::create_dir_all(&dir)?;
            mount_memory(&dir, plan.disk)?;
        }
        let trees = Vec::from_iter(plan.code.iter().chain(&plan.granted).map(|tree| &tree.path));
        let mut sealed = vec![self.path.clone()];
        // A write beside a workspace in /tmp has to fail, and not vanish among the program's own temporary files.
        let in_tmp = trees.iter().copied().chain([&plan.directory]).filter_map(|path| path.strip_prefix("/tmp").ok());
        for dir in BTreeSet::from_iter(in_tmp.filter_map(|rest| Some(Path::new("/tmp").join(rest.iter().next()?)))) {
            if !trees.contains(&&dir) {
                fs::create_dir(self.inside(&dir))?;
                mount_memory(&self.inside(&dir), SKELETON_BYTES)?;
                sealed.push(self.inside(dir));
            }
        }
        for dir in trees.iter().copied().chain([&plan.directory]).filter(|path| path.is_dir()) {
            fs::create_dir_all(self.inside(dir))?;
        }
        for path in system::PATHS.iter().map(PathBuf::as_path).chain(system::DEVICES.map(Path::new)) {
            path.read_link().map_or_else(|_| self.bind(path), |target| self.link(path, &target))?;
        }
        // A program that can write nowhere has no use for it.
        if !plan.held.iter().any(|(_, can_write)| *can_write) && !plan.executable.ends_with("npm") {
            for dir in system::npm().into_iter().map(|dir| self.inside(dir)) {
                mount_memory(&dir, SKELETON_BYTES)?;
                sealed.push(dir);
            }
        }
        self.write_settings(plan)?;
        for (name, target) in [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")] {
            self.link(&Path::new("/dev").join(name), format!("/proc/self/fd{target}").as_ref())?;
        }
        // A link comes last, so that no path above is made by way of one, which would lead out of this root.
        let is_shown = |path: &Path| system::holds(path) || trees.iter().any(|tree| path.starts_with(tree));
        for (path, target) in plan.links.iter().filter(|(path, _)| !is_shown(path)) {
            self.link(path, target)?;
        }
        fs::create_dir(self.inside("/proc"))?;
        // A container may refuse this. Most programs run without it, and it opens nothing if it is missing.
        let flags = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        _ = mount("proc", self.inside("/proc"), "proc", flags, c"hidepid=ptraceable");
        Ok(sealed)
    }

    fn write_settings(&self, plan: &Plan) -> io::Result<()> {
        let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
        let hosts = plan.network.hosts.iter().map(|(address, name)| format!("{address} {name}\n"));
        let files = [
            ("passwd", format!("user:x:{user}:{group}::{PRIVATE_HOME}:/bin/sh\n")),
            ("group", format!("user:x:{group}:\n")),
            ("hosts", hosts.chain(["127.0.0.1 localhost\n".into()]).collect()),
            ("nsswitch.conf", "hosts: files\n".into()),
        ];
        fs::create_dir_all(self.inside("/etc"))?;
        files.iter().try_for_each(|(name, text)| fs::write(self.inside("/etc").join(name), text))
    }

    /// Shows a real file or directory at its own path, for reading.
    fn bind(&self, path: &Path) -> io::Result<()> {
        let target = self.inside(path);
        if path.is_dir() {
            fs::create_dir_all(&target)?;
        } else if !target.exists() {
            fs::create_dir_all(target.parent().unwrap_or(&target))?;
            File::create(&target)?;
        }
        mount_bind_recursive(path, &target)?;
        protect(&target)
    }

    fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        let link = self.inside(path);
        let is_taken = link.symlink_metadata().is_ok();
        if is_taken || link.ancestors().take_while(|above| *above != self.path).any(Path::is_symlink) {
            return Ok(());
        }
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        symlink(target, link)
    }

    fn mount_granted(&self, trees: &[Tree], replaces: bool) -> Result<OwnedFd, ConfineError> {
        let layer = Layer::new(&self.layers, self.disk)?;
        for (index, tree) in trees.iter().enumerate() {
            let target = self.inside(&tree.path);
            let old = replaces.then(|| File::open(&target)).transpose().during("opening its old overlay")?;
            layer.mount_overlay(index, tree, &target, MountFlags::empty())?;
            old.map(|old| replace_mount(&old, &target)).transpose().during("replacing its overlay")?;
        }
        layer.detach()
    }

    /// Replaces the overlays of the granted trees, unless the program has something open in one.
    pub(super) fn swap(&self, trees: &[Tree]) -> Result<Option<OwnedFd>, ConfineError> {
        if self.has_open_files(trees).unwrap_or(true) { Ok(None) } else { self.mount_granted(trees, true).map(Some) }
    }

    /// A working directory at the top of an overlay does not count, since it moves to the new one.
    fn has_open_files(&self, trees: &[Tree]) -> io::Result<bool> {
        let tops = Vec::from_iter(trees.iter().map(|tree| self.inside(&tree.path)));
        let is_inside = |path: &Path| tops.iter().any(|top| path.starts_with(top));
        let mut has_seen_any = false;
        for process in fs::read_dir(self.inside("/proc"))?.flatten() {
            if process.file_name().to_str().and_then(|name| name.parse::<u32>().ok()).is_none_or(|pid| pid <= 1) {
                continue;
            }
            has_seen_any = true;
            let directory = process.path().join("cwd").read_link().ok().filter(|dir| !tops.contains(dir));
            let open = fs::read_dir(process.path().join("fd")).into_iter().flatten().flatten();
            if open.flat_map(|file| file.path().read_link()).chain(directory).any(|path| is_inside(&path)) {
                return Ok(true);
            }
        }
        Ok(!has_seen_any)
    }
}
