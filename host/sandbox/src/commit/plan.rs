//! The steps of one commit.
//!
//! Everything that needs space happens in [`Plan::prepare`], under temporary names. What others can see is then only
//! renames, and the temporary names that remain tell [`Plan::revert`] how far they got. `revert` and [`Plan::clean`] may
//! be run any number of times.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{About, CommitError, Edit, State};
use crate::fs::COMMIT_PREFIX;
use crate::fs::disk::{self, Kind, Meta};

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) id: String,
    pub(super) run: String,
    /// Parents first.
    pub(super) steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Step {
    pub(super) path: PathBuf,
    pub(super) name: String,
    /// The nearest directory above `path` that the commit leaves in place. The temporary names are in it.
    anchor: PathBuf,
    pub(super) before: Option<State>,
    pub(super) after: Option<State>,
}

/// A step that moves something, with the temporary names of its old and new entry.
struct Swap<'a> {
    step: &'a Step,
    old: PathBuf,
    new: PathBuf,
}

impl Step {
    fn keeps_directory(&self) -> bool {
        [&self.before, &self.after].iter().all(|state| state.as_ref().is_some_and(State::is_directory))
    }
}

impl Plan {
    /// Checks that nothing has changed since `edits` were made.
    pub(super) fn new(id: String, run: &str, edits: &[Edit]) -> Result<Self, CommitError> {
        let touched: BTreeSet<&Path> = edits.iter().map(|edit| edit.path.as_path()).collect();
        let mut moved = BTreeSet::new();
        let mut steps = Vec::new();
        for Edit { path, name, before, after } in edits {
            let conflict = || CommitError::Conflict(name.clone());
            let now = disk::stat(path).about(name)?;
            let is_directory = now.is_some_and(|meta| meta.kind == Kind::Directory);
            let wants_directory = after.as_ref().is_some_and(State::is_directory);
            if before.is_none() && wants_directory && is_directory {
                // Two calls may each make the parent of a file of their own.
                continue;
            }
            if !Meta::is_unchanged(before.as_ref(), now.as_ref()) {
                return Err(conflict());
            }
            if is_directory && !wants_directory {
                let entries = disk::list(path).about(name)?;
                if entries.iter().any(|(entry, _)| !touched.contains(path.join(entry).as_path())) {
                    return Err(conflict());
                }
            }
            let anchor = path.ancestors().skip(1).find(|above| !moved.contains(above)).ok_or_else(conflict)?;
            disk::stat(anchor).about(name)?.filter(|meta| meta.kind == Kind::Directory).ok_or_else(conflict)?;
            let blob = PathBuf::from(steps.len().to_string());
            let before = now.map(|meta| State::of_real(path, &meta, blob)).transpose().about(name)?;
            let step =
                Step { path: path.clone(), name: name.clone(), anchor: anchor.into(), before, after: after.clone() };
            if !step.keeps_directory() {
                moved.insert(path.as_path());
            }
            steps.push(step);
        }
        Ok(Self { id, run: run.into(), steps })
    }

    fn swaps(&self) -> impl DoubleEndedIterator<Item = Swap<'_>> {
        self.steps.iter().enumerate().filter(|(_, step)| !step.keeps_directory()).map(|(index, step)| {
            let name = |side| step.anchor.join(format!("{COMMIT_PREFIX}{}-{index}.{side}", self.id));
            Swap { step, old: name("old"), new: name("new") }
        })
    }

    /// Builds the new entries from `blobs`, and keeps the old contents in `kept`.
    pub(super) fn prepare(&self, blobs: &Path, kept: &Path) -> Result<(), CommitError> {
        for Swap { step, new, .. } in self.swaps() {
            if let Some(after) = &step.after {
                disk::parent(&new).and_then(|(dir, name)| after.create(&dir, name, blobs)).about(&step.name)?;
                checkpoint();
            }
            if let Some(State::File { blob, .. }) = &step.before {
                keep(&step.path, &kept.join(blob)).about(format_args!("keeping {} for undo", step.name))?;
                checkpoint();
            }
        }
        self.sync()?;
        // Copying takes time, in which a program that does not take our lock may have written.
        for Swap { step, .. } in self.swaps() {
            let unchanged = match (&step.before, disk::stat(&step.path).about(&step.name)?) {
                (Some(State::File { size, modified, .. }), Some(now)) => (now.size, now.modified) == (*size, *modified),
                (before, now) => before.is_some() == now.is_some(),
            };
            if !unchanged {
                return Err(CommitError::Conflict(step.name.clone()));
            }
        }
        Ok(())
    }

    pub(super) fn apply(&self) -> Result<(), CommitError> {
        for Swap { step, old, .. } in self.swaps().rev().filter(|swap| swap.step.before.is_some()) {
            // A file that is replaced by a file keeps its name meanwhile, so that no reader finds it missing.
            let both_files =
                matches!((&step.before, &step.after), (Some(State::File { .. }), Some(State::File { .. })));
            if !(both_files && link(&step.path, &old).is_ok()) {
                rename(&step.path, &old).about(&step.name)?;
            }
            checkpoint();
        }
        for Swap { step, new, .. } in self.swaps().filter(|swap| swap.step.after.is_some()) {
            rename(&new, &step.path).about(&step.name)?;
            checkpoint();
        }
        self.sync()
    }

    /// Takes back as much of [`Self::apply`] as happened. What a person has written at a path since then stays.
    pub(super) fn revert(&self) -> Result<(), CommitError> {
        for Swap { step, new, .. } in self.swaps().rev() {
            let take_back = || {
                let (Some(after), None, Some(now)) = (&step.after, disk::stat(&new)?, disk::stat(&step.path)?) else {
                    return Ok(());
                };
                let is_ours =
                    after.is_at(&step.path, &now) && (!after.is_directory() || disk::list(&step.path)?.is_empty());
                if is_ours { rename(&step.path, &new) } else { Ok(()) }
            };
            take_back().about(&step.name)?;
            checkpoint();
        }
        for Swap { step, old, .. } in self.swaps() {
            let put_back = || match (disk::stat(&old)?, disk::stat(&step.path)?) {
                (Some(_), None) => rename(&old, &step.path),
                _ => Ok(()),
            };
            put_back().about(&step.name)?;
            checkpoint();
        }
        self.sync()
    }

    /// Removes the temporary names.
    pub(super) fn clean(&self) -> Result<(), CommitError> {
        for Swap { step, old, new } in self.swaps() {
            remove(&old).and_then(|()| remove(&new)).about(&step.name)?;
            checkpoint();
        }
        Ok(())
    }

    /// Sets the modes and times of directories. The change stands even where that is not allowed.
    pub(super) fn settle(&self) {
        for step in self.steps.iter().rev() {
            if let Some(Err(error)) = step.after.as_ref().map(|after| after.settle(&step.path)) {
                tracing::warn!("could not set the mode or time of {}: {error}", step.name);
            }
        }
    }

    fn sync(&self) -> Result<(), CommitError> {
        let above = self.steps.iter().flat_map(|step| step.path.parent().into_iter().chain([step.anchor.as_path()]));
        for dir in above.collect::<BTreeSet<_>>() {
            // One that cannot be opened is not there in this phase.
            disk::open(dir).map_or(Ok(()), |open| open.sync_all()).about(dir.display())?;
        }
        Ok(())
    }
}

fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let ((from_dir, from), (to_dir, to)) = (disk::parent(from)?, disk::parent(to)?);
    from_dir.rename(from, &to_dir, to)
}

fn link(from: &Path, to: &Path) -> io::Result<()> {
    let ((from_dir, from), (to_dir, to)) = (disk::parent(from)?, disk::parent(to)?);
    from_dir.hard_link(from, &to_dir, to)
}

fn remove(path: &Path) -> io::Result<()> {
    let Some(meta) = disk::stat(path)? else { return Ok(()) };
    let (dir, name) = disk::parent(path)?;
    if meta.kind == Kind::Directory { dir.remove_dir(name) } else { dir.remove_file(name) }
}

/// Keeps the contents of `path` as `blob`: by a link, unless another name could still change them or the state is on
/// another filesystem.
fn keep(path: &Path, blob: &Path) -> io::Result<()> {
    let mut file = disk::open(path)?;
    if Meta::of(&file)?.links == 1 && link(path, blob).is_ok() {
        return Ok(());
    }
    let mut copy = File::create_new(blob)?;
    io::copy(&mut file, &mut copy)?;
    copy.sync_all()
}

/// A point at which the tests kill the process.
pub(super) fn checkpoint() {
    #[cfg(test)]
    super::tests::checkpoint();
}
