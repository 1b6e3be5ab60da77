//! The changes that a guest can make to its view, with the answers that a real directory would give.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_grant::disk::{self, Kind};
use cofferdam_internal_grant::path::{append, is_within, join};
use cofferdam_internal_grant::{Access, Cause, ChangeKind, Limit, Refusal, Want};
use cofferdam_internal_stage::{ChangeSet, MAX_FREE_MOVES, OpenFile, Stage, StagedChange, Times};
use rustix::io::Errno;
use tokio::runtime::{self, RuntimeFlavor};

use super::tmp::{self, is_private};
use super::view::{At, Handle, Place, View, require_directory};
use crate::failure::Failure;

/// Leaves room in `PATH_MAX` for the names that a commit adds.
const MAX_HOST_PATH: usize = 4000;

pub(super) fn open_staged(stage: &mut Stage, real: &Path, exists: bool, truncate: bool) -> io::Result<Arc<OpenFile>> {
    check_length(real)?;
    if exists && !stage.is_staged(real) {
        disk::check_writable(real)?;
    }
    stage.stage_file(real, !truncate)?;
    let file = stage.open(real)?;
    if truncate {
        file.set_size(0)?;
    }
    Ok(file)
}

fn check_length(real: &Path) -> io::Result<()> {
    if real.as_os_str().len() > MAX_HOST_PATH { Err(Errno::NAMETOOLONG.into()) } else { Ok(()) }
}

/// Runs work that grows with a tree. The other tasks of this thread move to another meanwhile.
fn blocking<T>(work: impl FnOnce() -> T) -> T {
    match runtime::Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(work),
        _ => work(),
    }
}

impl View {
    fn stage(&mut self, real: &Path) -> io::Result<&mut Stage> {
        self.stage_of(real).ok_or(Errno::ROFS.into())
    }

    /// A granted directory stays a directory, as a mount point does.
    fn check_removable(&mut self, place: &Place, real: &Path) -> io::Result<()> {
        if !place.found.is_dir() {
            return Ok(());
        }
        if !self.stage(real)?.list(real)?.is_empty() {
            return Err(Errno::NOTEMPTY.into());
        }
        if self.reach.files().is_root(real) || real == Path::new(tmp::ROOT) { Err(Errno::BUSY.into()) } else { Ok(()) }
    }

    pub(crate) fn create_directory(&mut self, at: At<'_>) -> io::Result<()> {
        let place = self.resolve(At(at.0, at.1.trim_end_matches('/')), false, Access::Write)?;
        if place.found.entry().is_ok() {
            return Err(Errno::EXIST.into());
        }
        let real = self.require(&place, Want::MakeDirectory, false)?;
        place.found.entry_or_vacant()?;
        check_length(real)?;
        self.stage(real)?.create_directory(real)
    }

    pub(crate) fn remove(&mut self, at: At<'_>, directory: bool) -> io::Result<()> {
        let place = self.resolve(at, false, Access::Write)?;
        let real = self.require(&place, Want::Write, false)?;
        match place.found.entry()?.kind {
            Kind::Directory if !directory => return Err(Errno::ISDIR.into()),
            Kind::File | Kind::Link | Kind::Other if directory => return Err(Errno::NOTDIR.into()),
            // Undo could not bring a device or a socket back.
            Kind::Other => return Err(Errno::NOTSUP.into()),
            _ => self.check_removable(&place, real)?,
        }
        self.stage(real)?.remove(real)
    }

    pub(crate) fn rename(&mut self, from: At<'_>, to: At<'_>) -> io::Result<()> {
        let (source, target) = (self.resolve(from, false, Access::Write)?, self.resolve(to, false, Access::Write)?);
        let (old, new) = (self.require(&source, Want::Write, false)?, self.require(&target, Want::Write, true)?);
        source.found.entry_or_vacant()?;
        let replaced = target.found.entry_or_vacant()?;
        let kind = source.found.entry()?.kind;
        if old == new {
            return Ok(());
        }
        // As between two filesystems. A guest then copies, and each side is checked as a read and a write are.
        if is_private(old) != is_private(new) {
            return Err(Errno::XDEV.into());
        }
        if is_within(new, old) {
            return Err(Errno::INVAL.into());
        }
        if is_within(old, new) {
            return Err(Errno::NOTEMPTY.into());
        }
        match (kind, replaced) {
            (Kind::Link, _) => return Err(self.refuse(Access::Write, &source.guest, Cause::Link)),
            (Kind::Other, _) | (_, Some(disk::Meta { kind: Kind::Other, .. })) => return Err(Errno::NOTSUP.into()),
            (Kind::File, _) if target.found.is_dir() => return Err(Errno::ISDIR.into()),
            (Kind::File, _) if to.1.ends_with('/') => return Err(Errno::NOTDIR.into()),
            (Kind::Directory, Some(meta)) => require_directory(meta)?,
            _ => {}
        }
        self.check_removable(&target, new)?;
        check_length(new)?;
        if kind == Kind::Directory {
            return blocking(|| self.move_directory(&source, &target));
        }
        if let (false, Some((spelled, _))) = (self.stage(old)?.is_new_file(old), &source.host) {
            // The contents arrive under another name, so they count as read under this one.
            self.note_read(spelled, old);
            self.note_in_hand(old);
        }
        self.stage(old)?.rename(old, new, &[])
    }

    /// Each entry below the directory is checked and noted under its old and its new name, as if it were moved alone.
    fn move_directory(&mut self, source: &Place, target: &Place) -> io::Result<()> {
        let ((old_spelled, old), (new_spelled, new)) =
            source.host.as_ref().zip(target.host.as_ref()).ok_or(Errno::ACCESS)?;
        // What another call has put in a directory may be hidden from this one.
        let is_fresh = self.stage(old)?.is_fresh_directory(old) && !self.stage(old)?.is_shared();
        let below =
            if is_fresh { self.stage(old)?.descendants(old) } else { self.movable_entries(old_spelled, old, new)? };
        if is_private(old) {
            below.iter().try_for_each(|(rest, _)| check_length(&new.join(rest)))?;
            return self.stage(old)?.rename(old, new, &below);
        }
        let refuse = |view: &Self, rest: &Path, cause| view.refuse(Access::Write, &join(&target.guest, rest), cause);
        self.reach.check(new, Want::Write, &|| true).map_err(|cause| refuse(self, Path::new(""), cause))?;
        for (rest, kind) in &below {
            check_length(&new.join(rest))?;
            self.check_below(new_spelled, new, rest, *kind).map_err(|cause| refuse(self, rest, cause))?;
        }
        if !is_fresh {
            self.note_read(old_spelled, old);
            for (rest, kind) in &below {
                let real = old.join(rest);
                if !self.stage(&real)?.is_new_file(&real) {
                    self.note_read(&old_spelled.join(rest), &real);
                    if *kind == Kind::File {
                        self.note_in_hand(&real);
                    }
                }
            }
        }
        self.stage(old)?.rename(old, new, &below)
    }

    /// Whether the call may write `rest` below a directory, under both names of that.
    fn check_below(&self, spelled: &Path, real: &Path, rest: &Path, kind: Kind) -> Result<(), Cause> {
        let check = |dir: &Path| self.reach.check(&dir.join(rest), Want::Write, &|| kind == Kind::Directory);
        check(real).and_then(|()| if spelled == real { Ok(()) } else { check(spelled) })
    }

    /// Every entry below the real directory `old`, parents first. If any could not be moved alone, the answer is
    /// `cross-device`, which names no hidden entry, and on which a guest moves what it can one by one.
    fn movable_entries(&mut self, spelled: &Path, old: &Path, new: &Path) -> io::Result<Vec<(PathBuf, Kind)>> {
        if !self.stage(old)?.is_on_one_device(old, new)? {
            return Err(Errno::XDEV.into());
        }
        let (mut entries, mut unlisted) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(dir) = unlisted.pop() {
            let real = append(old, &dir);
            let is_locked = !self.stage(&real)?.is_fresh_directory(&real) && disk::check_writable(&real).is_err();
            if is_locked || self.reach.files().is_root(&real) {
                return Err(Errno::XDEV.into());
            }
            for (name, kind) in self.stage(&real)?.list(&real)? {
                let rest = dir.join(&name);
                let is_plain = matches!(kind, Kind::File | Kind::Directory) && name.to_str().is_some();
                if !is_plain || entries.len() >= MAX_FREE_MOVES || self.check_below(spelled, old, &rest, kind).is_err()
                {
                    return Err(Errno::XDEV.into());
                }
                if kind == Kind::Directory {
                    unlisted.push(rest.clone());
                }
                entries.push((rest, kind));
            }
        }
        Ok(entries)
    }

    pub(crate) fn set_times(&mut self, at: At<'_>, follow: bool, times: Times) -> io::Result<()> {
        let place = self.resolve(at, follow, Access::Write)?;
        let real = self.require(&place, Want::Write, false)?;
        _ = std::fs::FileTimes::try_from(times)?;
        match place.found.entry()?.kind {
            Kind::File | Kind::Directory => self.stage(real)?.set_times(real, times),
            Kind::Link | Kind::Other => Err(Errno::NOTSUP.into()),
        }
    }

    pub(crate) fn set_times_of(&mut self, handle: &Handle, times: Times) -> io::Result<()> {
        let at = At(&handle.guest, ".");
        match &handle.file {
            // Its name may lead elsewhere by now, but only a handle that could write is sure to be staged.
            Some(file) if self.stat(at, true).ok().map(|meta| meta.identity) != Some(file.identity()) => {
                if handle.write { file.set_times(times.try_into()?) } else { Err(Errno::BADF.into()) }
            }
            _ => self.set_times(at, true, times),
        }
    }

    pub(crate) fn refuse_link(&self, At(base, path): At<'_>) -> io::Error {
        self.refuse(Access::Write, &join(base, path), Cause::Link)
    }

    /// What the call would change. Each path is checked once more, which is what catches scratch left behind.
    pub(crate) fn finish(&mut self) -> Result<ChangeSet, Failure> {
        if let Some(stage) = self.stage.as_ref().filter(|_| self.is_child) {
            return self.check_changes_of_child(stage).map(|()| ChangeSet::default());
        }
        let Some(stage) = self.stage.take() else { return Ok(ChangeSet::default()) };
        if stage.is_large() { blocking(|| self.check_changes(stage)) } else { self.check_changes(stage) }
    }

    fn check_changes(&self, stage: Stage) -> Result<ChangeSet, Failure> {
        let of_children = stage.paths_of_children();
        let finished = stage.finish(|path| self.reach.files().display(path));
        let changes = finished.map_err(|error| Failure::Storage(error.to_string()))?;
        for edit in changes.edits() {
            if of_children.contains(&edit.path) {
                self.recorder.lock().effects.by_children.insert(edit.name.clone());
            } else {
                self.check_change(&edit.path, edit.makes_directory(), edit.is_directory())?;
            }
        }
        Ok(changes)
    }

    fn check_changes_of_child(&self, stage: &Stage) -> Result<(), Failure> {
        let limit = self.reach.grant().limits.disk;
        if stage.bytes_of_child() > limit {
            return Err(Limit::Disk(limit).into());
        }
        stage.changes_of_child().iter().try_for_each(|StagedChange { path, kind, is_directory }| {
            self.check_change(path, *is_directory && *kind == ChangeKind::Create, *is_directory)
        })
    }

    fn check_change(&self, path: &Path, makes_directory: bool, is_directory: bool) -> Result<(), Failure> {
        let want = if makes_directory { Want::MakeDirectory } else { Want::Write };
        self.reach.check(path, want, &|| is_directory).map_err(|cause| {
            let refusal = Refusal::new(Access::Write, self.reach.files().display(path), cause);
            self.recorder.refuse(refusal.clone());
            Failure::Refused(refusal)
        })
    }
}
