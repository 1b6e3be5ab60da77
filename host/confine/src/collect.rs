//! Copies what a program has left in the upper layers of its overlays into a stage.
//!
//! The program has written these layers, so no link in them is followed and each path is checked.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use cap_std::fs::{Dir, FileTypeExt, Metadata, MetadataExt};
use cofferdam_internal_grant::disk::{self, Kind};
use cofferdam_internal_grant::path::{MAX_PATH, append};
use cofferdam_internal_grant::{Access, Cause, ChangeKind, Limit, Refusal, Want};
use cofferdam_internal_stage::{ChangeSet, Journal, LentStage, MAX_CHUNK, Quota, Stage, StageError, StagedChange};
use rustix::process::{Flock, FlockType};

use crate::git_index;
use crate::sight::Sight;

/// Why nothing that a call wrote or returned may be used.
#[derive(Debug, thiserror::Error)]
pub enum CollectError {
    /// It left a change that it may not make.
    #[error("{0}")]
    Refused(Refusal),
    /// It wrote more than it may.
    #[error(transparent)]
    Limit(Limit),
    /// Someone else changed this path while the program could be rewriting it.
    #[error("{0} was changed by something else during the call, so nothing was written")]
    Conflict(String),
    /// Another program holds a lock on this file, which the program could not see.
    #[error(
        "another program has {0} open and locked, as a database does, so nothing was written. Close it there, or name the tool in `read_only`"
    )]
    Locked(String),
    /// This path, which it may not see, was made while it ran.
    #[error("{0} was made during the call, and the server may not see it, so the result is withheld; call again")]
    Appeared(String),
    /// The disk refused.
    #[error(transparent)]
    Io(#[from] io::Error),
}

struct Collector<'a> {
    sight: &'a Sight,
    /// The real entries that the program has not been shown.
    hidden: &'a BTreeSet<PathBuf>,
    stage: &'a mut Stage,
    /// The mode that a new directory gets from the umask.
    usual_mode: u32,
}

/// Where the writes of a call are staged.
#[derive(Clone)]
pub enum Target {
    /// In a stage of its own.
    Own(Arc<Journal>),
    /// In that of the call which has made it.
    Parent(LentStage),
}

/// Stages what is in `layer`, which has a directory for each of the sight's tops. Returns the net changes if the stage is
/// the call's own, and in any case their paths.
pub(crate) fn collect(
    layer: &Dir,
    sight: &Sight,
    hidden: &BTreeSet<PathBuf>,
    target: &Target,
) -> Result<(ChangeSet, Vec<PathBuf>), CollectError> {
    let stage_all = |stage: &mut Stage| {
        let mut collector = Collector { sight, hidden, stage, usual_mode: layer.metadata("0")?.mode() & 0o777 };
        let mut tops = sight.tops.iter().enumerate();
        tops.try_for_each(|(index, top)| collector.stage_tree(&layer.open_dir(format!("{index}/upper"))?, top))
    };
    let check = |path: &Path, makes_directory: bool, is_directory: bool| {
        let want = if makes_directory { Want::MakeDirectory } else { Want::Write };
        sight.check_change(path, want, is_directory).map_err(|cause| refused(sight, path, cause))?;
        if is_locked(path) { Err(CollectError::Locked(sight.grant().files.display(path))) } else { Ok(path.to_owned()) }
    };
    match target {
        Target::Own(journal) => {
            let passed = Arc::new(OnceLock::new());
            let noted = passed.clone();
            let quota = Quota::new(sight.grant().limits.disk, move |error| {
                if let StageError::Limit(limit) = error {
                    _ = noted.set(limit);
                }
            });
            let mut stage = Stage::new(journal.clone(), quota);
            stage_all(&mut stage).map_err(|error| passed.get().map_or(error, |limit| CollectError::Limit(*limit)))?;
            let changes = stage.finish(|path| sight.grant().files.display(path))?;
            let paths =
                changes.edits().iter().map(|edit| check(&edit.path, edit.makes_directory(), edit.is_directory()));
            paths.collect::<Result<_, _>>().map(|paths| (changes, paths))
        }
        Target::Parent(lent) => {
            let staged = lent.with(|stage| stage_all(stage).map(|()| stage.changes_of_child()));
            let paths =
                staged.unwrap_or(Ok(Vec::new()))?.into_iter().map(|StagedChange { path, kind, is_directory }| {
                    check(&path, is_directory && kind == ChangeKind::Create, is_directory)
                });
            Ok((ChangeSet::default(), paths.collect::<Result<_, _>>()?))
        }
    }
}

/// Locks do not cross an overlay. So SQLite takes itself for the last user of a database, and removes a log that is in use.
fn is_locked(path: &Path) -> bool {
    let wanted = Flock::from(FlockType::WriteLock);
    disk::open(path).is_ok_and(|file| rustix::process::fcntl_getlk(&file, &wanted).is_ok_and(|held| held.is_some()))
}

/// Whether the program has changed this file in place, rather than made a new one.
fn is_copied_up(file: &cap_std::fs::File) -> bool {
    rustix::fs::fgetxattr(file, "user.overlay.origin", &mut [0; 256]).is_ok()
}

fn refused(sight: &Sight, path: &Path, cause: Cause) -> CollectError {
    CollectError::Refused(Refusal::new(Access::Write, sight.grant().files.display(path), cause))
}

/// Whether the program has removed this directory and made it anew, so that none of its real entries is left.
fn is_opaque(dir: &Dir) -> io::Result<bool> {
    let mut value = [0; 1];
    Ok(rustix::fs::fgetxattr(dir.open(".")?, "user.overlay.opaque", &mut value).is_ok() && value == *b"y")
}

impl Collector<'_> {
    fn stage_tree(&mut self, upper: &Dir, top: &Path) -> Result<(), CollectError> {
        let mut pending = vec![(PathBuf::new(), false)];
        while let Some((rest, is_below_opaque)) = pending.pop() {
            let (dir, real_dir) = (upper.open_dir(Path::new(".").join(&rest))?, append(top, &rest));
            let (is_opaque, mut names) = (is_below_opaque || is_opaque(&dir)?, HashSet::new());
            for entry in dir.entries()? {
                let name = entry?.file_name();
                let meta = dir.symlink_metadata(&name)?;
                self.stage_entry(&dir, &real_dir.join(&name), &meta)?;
                pending.extend(meta.is_dir().then(|| (rest.join(&name), is_opaque)));
                names.insert(name);
            }
            if is_opaque {
                let left = self.stage.list(&real_dir)?.into_iter().filter(|(name, _)| !names.contains(name));
                left.map(|(name, _)| real_dir.join(name)).try_for_each(|path| self.remove_tree(path))?;
            }
        }
        Ok(())
    }

    fn stage_entry(&mut self, dir: &Dir, path: &Path, meta: &Metadata) -> Result<(), CollectError> {
        let (name, sight) = (path.file_name().unwrap_or_default(), self.sight);
        let unfit = |why: &str| refused(sight, path, Cause::BadRequest(why.into()));
        if path.as_os_str().len() > MAX_PATH || path.to_str().is_none() {
            return Err(unfit("its name is too long, or not UTF-8"));
        }
        let real = self.stage.lookup(path)?;
        let real_kind = real.map(|real| real.kind);
        // This comes before any comparison with the real entry, whose result would tell what a hidden file holds.
        if !sight.shows(path, meta.is_dir()) || real_kind == Some(Kind::Other) {
            let cause = sight.check_change(path, Want::Write, meta.is_dir()).err();
            return Err(
                cause.map_or_else(|| unfit("it is a socket, pipe or device"), |cause| refused(sight, path, cause))
            );
        }
        let kind = match meta.file_type() {
            // That is how an overlay marks an entry as removed.
            kind if kind.is_char_device() => return self.remove_tree(path.into()),
            kind if kind.is_symlink() && disk::read_link(path).ok() == Some(dir.read_link_contents(name)?) => {
                return Ok(());
            }
            kind if kind.is_symlink() || (kind.is_file() && meta.nlink() > 1) => {
                return Err(refused(sight, path, Cause::Link));
            }
            kind if kind.is_dir() => Kind::Directory,
            kind if kind.is_file() => Kind::File,
            _ => return Err(unfit("it is a socket or a pipe")),
        };
        if real_kind.is_some_and(|real| real != kind) {
            self.remove_tree(path.into())?;
        }
        if kind == Kind::File
            && path.ends_with(".git/index")
            && let Ok(mut index) = disk::open(path)
        {
            let mut before = Vec::new();
            index.read_to_end(&mut before)?;
            let after = dir.open(name)?.take(sight.grant().limits.disk);
            if let Some(lost) = git_index::dropped(path, &before, after, self.hidden)? {
                let lost = sight.grant().files.display(lost);
                return Err(unfit(&format!(
                    "git would record {lost} as deleted, which is only hidden from it. Add files by name, or lift the rule that hides it"
                )));
            }
        }
        match kind {
            Kind::Directory if real_kind == Some(kind) => return Ok(()),
            Kind::Directory => self.stage.create_directory(path)?,
            _ => self.copy(dir.open(name)?, path, meta.len())?,
        }
        // With the usual mode, a new file that takes the place of another keeps the mode of that, as a plugin's does.
        let usual = self.usual_mode & if kind == Kind::File { 0o666 } else { 0o777 };
        let is_changed_in_place = || kind == Kind::File && dir.open(name).is_ok_and(|file| is_copied_up(&file));
        if meta.mode() & 0o777 != usual
            || (real.is_some_and(|real| real.mode & 0o777 != usual) && is_changed_in_place())
        {
            self.stage.set_mode(path, meta.mode() & 0o777);
        }
        Ok(())
    }

    fn copy(&mut self, source: impl Read, path: &Path, size: u64) -> io::Result<()> {
        self.stage.stage_file(path, false)?;
        let (staged, mut source) = (self.stage.open(path)?, source.take(size));
        // A sparse file costs its whole size, and is refused before any of it is read.
        staged.set_size(size)?;
        let (mut chunk, mut offset) = (vec![0; MAX_CHUNK.min(size as usize)], 0);
        while let length @ 1.. = source.read(&mut chunk)? {
            staged.write(Some(offset), &chunk[..length])?;
            offset += length as u64;
        }
        Ok(())
    }

    /// A directory that looked empty to the program may hold hidden entries, and then it stays.
    fn remove_tree(&mut self, path: PathBuf) -> Result<(), CollectError> {
        let (mut pending, mut found) = (vec![path], Vec::new());
        while let Some(path) = pending.pop() {
            let Some(meta) = self.stage.lookup(&path)? else { continue };
            let is_dir = meta.kind == Kind::Directory;
            self.sight.check_change(&path, Want::Write, is_dir).map_err(|cause| refused(self.sight, &path, cause))?;
            if meta.kind == Kind::Other || (is_dir && self.sight.grant().files.is_root(&path)) {
                let why = "a granted directory, a socket or a pipe cannot be removed";
                return Err(refused(self.sight, &path, Cause::BadRequest(why.into())));
            }
            if is_dir {
                pending.extend(self.stage.list(&path)?.into_iter().map(|(name, _)| path.join(name)));
            }
            found.push(path);
        }
        Ok(found.iter().rev().try_for_each(|path| self.stage.remove(path))?)
    }
}
