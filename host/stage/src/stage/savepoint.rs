//! Lending a stage to a child call, whose changes are kept only if it succeeds.
//!
//! While a child has the stage, no file that was staged before is changed or removed. The child gets a copy to write.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use cofferdam_internal_grant::ChangeKind;
use cofferdam_internal_grant::disk::Kind;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{ENTRY_COST, Entry, Node, Stage, StagedFile};
use crate::open_file::OpenFile;

/// What is needed to take the changes of one child back.
pub(super) struct Savepoint {
    /// For each path that the child has touched, the entry that the stage had.
    former: BTreeMap<PathBuf, Option<Entry>>,
    /// The older files that the child has replaced or removed.
    pub(super) replaced: Vec<StagedFile>,
    /// The parent's, which must not come to show what the child writes.
    readers: HashMap<PathBuf, Weak<OpenFile>>,
    modes: HashMap<PathBuf, u32>,
    serial: u64,
    moves: usize,
    used: u64,
}

impl Savepoint {
    pub(super) fn is_after(&self, staged: &StagedFile) -> bool {
        staged.serial <= self.serial
    }
}

/// One change by the child that has a stage.
pub struct StagedChange {
    /// Absolute.
    pub path: PathBuf,
    /// Against what the child was shown.
    pub kind: ChangeKind,
    /// Whether it leaves a directory, or removes one.
    pub is_directory: bool,
}

/// What a stage has at a path, for a program that has to be shown real files.
#[derive(Clone, Serialize, Deserialize)]
pub enum Staged {
    /// The path has been removed.
    Gone,
    /// This file holds the contents.
    File(PathBuf),
    /// A directory below which nothing real lies.
    Directory,
}

/// A parent's stage, for the time of one child call. A backend that outlives its call finds it empty.
#[derive(Clone)]
pub struct LentStage(Arc<Mutex<Option<Stage>>>);

impl LentStage {
    /// Sets a savepoint.
    pub fn new(mut stage: Stage) -> Self {
        let (readers, modes, used) = (std::mem::take(&mut stage.readers), stage.modes.clone(), stage.quota.used());
        let (former, replaced, serial, moves) = (BTreeMap::new(), Vec::new(), stage.serial, stage.moves);
        stage.savepoint = Some(Savepoint { former, replaced, readers, modes, serial, moves, used }.into());
        Self(Arc::new(Some(stage).into()))
    }

    /// Gives `work` the stage, unless that is elsewhere.
    pub fn with<T>(&self, work: impl FnOnce(&mut Stage) -> T) -> Option<T> {
        self.0.lock().as_mut().map(work)
    }

    /// Puts `stage` in, and returns what was there.
    pub fn swap(&self, stage: Option<Stage>) -> Option<Stage> {
        std::mem::replace(&mut self.0.lock(), stage)
    }

    /// Ends the loan with the child's changes in the stage. `name` says how a path of those is shown.
    ///
    /// # Errors
    /// The disk refuses, or the backend has kept the stage.
    pub fn keep(self, name: impl Fn(&Path) -> String) -> io::Result<Stage> {
        let (mut stage, Savepoint { former, replaced, mut readers, .. }) = self.end()?;
        readers.retain(|path, _| !former.contains_key(path));
        stage.readers = readers;
        for mut old in replaced {
            // A file that the parent has open goes on as the child's copy of it.
            if let Some(open) = old.open.upgrade()
                && let Some(copy) = former.keys().find_map(|path| stage.copy_at(path, &old))
                && let Some(Entry { now: Node::File(copy), .. }) = stage.entries.get_mut(&copy)
            {
                let file = File::options().read(true).write(true).open(&copy.blob)?;
                let size = file.metadata()?.len();
                open.move_to_stage(file, size, &stage.quota);
                copy.open = std::mem::take(&mut old.open);
            }
            stage.discard(&old)?;
        }
        for path in former.into_keys() {
            match stage.entries.get(&path) {
                // The parent can go on writing it, and so has to answer for it too.
                Some(Entry { now: Node::File(file), .. }) if file.is_parents && file.open.strong_count() > 0 => {
                    stage.of_children.remove(&path)
                }
                _ => stage.of_children.insert(path.clone(), name(&path)),
            };
        }
        Ok(stage)
    }

    /// Ends the loan with the stage as it was.
    ///
    /// # Errors
    /// The disk refuses, or the backend has kept the stage.
    pub fn roll_back(self) -> io::Result<Stage> {
        let (mut stage, Savepoint { former, readers, modes, serial, moves, used, .. }) = self.end()?;
        for (path, entry) in former {
            if let Some(Entry { now: Node::File(staged), .. }) = stage.entries.remove(&path)
                && staged.serial > serial
            {
                std::fs::remove_file(staged.blob)?;
            }
            stage.entries.extend(entry.map(|entry| (path, entry)));
        }
        (stage.readers, stage.modes, stage.moves) = (readers, modes, moves);
        stage.quota.reset_to(used);
        Ok(stage)
    }

    fn end(self) -> io::Result<(Stage, Savepoint)> {
        let ended = self.swap(None).and_then(|mut stage| stage.savepoint.take().map(|savepoint| (stage, *savepoint)));
        ended.ok_or_else(|| io::Error::other("a call of another tool has not given the stage back"))
    }
}

impl Stage {
    /// Comes before each change of the entry at `path`.
    pub(super) fn remember(&mut self, path: &Path) {
        match &mut self.savepoint {
            Some(savepoint) => {
                _ = savepoint.former.entry(path.into()).or_insert_with(|| self.entries.get(path).cloned())
            }
            None => _ = self.of_children.remove(path),
        }
    }

    /// Whether the call that has the stage has put there what is at `path`.
    pub(super) fn is_holders_own(&self, path: &Path) -> bool {
        match &self.savepoint {
            Some(savepoint) => matches!(savepoint.former.get(path), Some(None)),
            None => !self.of_children.contains_key(path),
        }
    }

    pub(super) fn copy_for_child(&mut self, path: &Path, old: StagedFile, keep_contents: bool) -> io::Result<()> {
        let size = if keep_contents { old.blob.metadata()?.len() } else { 0 };
        self.quota.charge(ENTRY_COST.saturating_add(size))?;
        let serial = self.next_serial();
        let (blob, mut file) = self.quota.stored(self.dir.create(&self.journal.stages, serial))?;
        if keep_contents {
            self.quota.stored(File::open(&old.blob).and_then(|mut source| io::copy(&mut source, &mut file)))?;
        }
        self.put(path, Node::File(StagedFile { blob, serial, open: Weak::new(), ..old }))
    }

    fn copy_at(&self, path: &Path, old: &StagedFile) -> Option<PathBuf> {
        let is_copy =
            matches!(self.entries.get(path), Some(Entry { now: Node::File(new), .. }) if new.identity == old.identity);
        is_copy.then(|| path.into())
    }

    /// Whether it shows the real tree as that is.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether more than one call has had a hand in it.
    pub fn is_shared(&self) -> bool {
        self.savepoint.is_some() || !self.of_children.is_empty()
    }

    /// The paths that a child has changed, and its parent has not since.
    pub fn paths_of_children(&self) -> HashSet<PathBuf> {
        self.of_children.keys().cloned().collect()
    }

    /// What the child that has the stage has changed so far.
    pub fn changes_of_child(&self) -> Vec<StagedChange> {
        let change = |(path, former): (&PathBuf, &Option<Entry>)| {
            let entry = self.entries.get(path);
            let was = former.as_ref().map_or_else(|| Some(entry?.before?.kind), |former| former.now.kind());
            let is = entry.and_then(|entry| entry.now.kind());
            let kind = match (was, is) {
                (None, None) => return None,
                (None, _) => ChangeKind::Create,
                (_, None) => ChangeKind::Delete,
                _ => ChangeKind::Modify,
            };
            Some(StagedChange { path: path.clone(), kind, is_directory: is.or(was) == Some(Kind::Directory) })
        };
        self.savepoint.iter().flat_map(|savepoint| &savepoint.former).filter_map(change).collect()
    }

    /// The bytes that the child which has the stage has added to it.
    pub fn bytes_of_child(&self) -> u64 {
        self.savepoint.as_ref().map_or(0, |savepoint| self.quota.used().saturating_sub(savepoint.used))
    }

    /// All that differs from the real tree, parents first.
    pub fn contents(&self) -> Vec<(PathBuf, Staged)> {
        let staged = |entry: &Entry| match &entry.now {
            Node::Gone => Some(Staged::Gone),
            Node::File(StagedFile { blob: file, .. }) | Node::Moved { origin: file, .. } => {
                Some(Staged::File(file.clone()))
            }
            Node::Directory { fresh, .. } => fresh.then_some(Staged::Directory),
        };
        self.entries.iter().filter_map(|(path, entry)| Some((path.clone(), staged(entry)?))).collect()
    }
}
