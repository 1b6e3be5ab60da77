//! Turns a stage into the net changes that a commit applies.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::disk::{self, Kind, Meta};

use super::{Entry, Node, Stage, StagedFile};
use crate::attributes::FileAttributes;
use crate::changes::{ChangeSet, Edit};
use crate::state::State;

impl Stage {
    /// The real directory that each fresh one stands for. A guest may move a directory by making it anew, moving its
    /// files and removing it, and cannot set a mode.
    fn moved_directories(&self) -> HashMap<&Path, (PathBuf, Meta)> {
        let removed = |path: PathBuf| match self.entries.get(&path)? {
            Entry { before: Some(meta), now: Node::Gone } if meta.kind == Kind::Directory => Some((path, *meta)),
            _ => None,
        };
        let mut moved = HashMap::new();
        for (path, entry) in &self.entries {
            let from = match &entry.now {
                Node::Directory { origin: Some(origin), meta, .. } => {
                    moved.insert(path.as_path(), (origin.clone(), *meta));
                    continue;
                }
                _ if path.parent().is_some_and(|parent| moved.contains_key(parent)) => continue,
                Node::File(StagedFile { original: Some((from, _)), .. }) | Node::Moved { origin: from, .. } => from,
                _ => continue,
            };
            let pairs =
                path.ancestors().zip(from.ancestors()).take_while(|(to, from)| to.file_name() == from.file_name());
            let parents = pairs.filter_map(|(to, from)| Some((to.parent()?, removed(from.parent()?.into())?)));
            for (to, source) in parents.filter(|(to, _)| self.is_fresh_directory(to)) {
                moved.entry(to).or_insert(source);
            }
        }
        // Directories with no file in them, which come after their parents.
        for (path, _) in self
            .entries
            .iter()
            .filter(|(_, entry)| matches!(entry.now, Node::Directory { fresh: true, origin: None, .. }))
        {
            let source = path.parent().and_then(|parent| removed(moved.get(parent)?.0.join(path.file_name()?)));
            moved.extend(source.map(|source| (path.as_path(), source)));
        }
        moved
    }

    /// Whether [`Self::finish`] may take long, as it reads every file that is staged or moved.
    pub fn is_large(&self) -> bool {
        self.moves > 0 || self.entries.len() > 16 || self.quota.used() > 1 << 20
    }

    /// The net changes, parents first. `name` says how a path is shown.
    ///
    /// # Errors
    /// A staged file cannot be read.
    pub fn finish(self, name: impl Fn(&Path) -> String) -> io::Result<ChangeSet> {
        let (mut edits, moved) = (Vec::with_capacity(self.entries.len()), self.moved_directories());
        let attributes_of = |(path, meta): &(PathBuf, Meta)| FileAttributes::of(path, meta);
        for (path, Entry { before, now }) in &self.entries {
            let with_mode = |attributes: Option<FileAttributes>| match self.modes.get(path) {
                Some(mode) => Some(attributes.unwrap_or_else(|| FileAttributes::of_new(path)).with_mode(*mode)),
                None => attributes,
            };
            let after = match now {
                Node::Gone => None,
                Node::Directory { timed: false, .. } if before.is_some_and(|real| real.kind == Kind::Directory) => {
                    continue;
                }
                Node::Directory { meta, timed, .. } => Some(State::Directory {
                    traits: with_mode(moved.get(path.as_path()).map(attributes_of)),
                    modified: timed.then_some(meta.modified),
                }),
                Node::File(staged) => {
                    // A file written in the place of another takes that one's mode.
                    let replaced =
                        || before.filter(|real| real.kind == Kind::File).map(|real| FileAttributes::of(path, &real));
                    Some(State::of_staged(
                        &staged.blob,
                        with_mode(staged.original.as_ref().map(attributes_of).or_else(replaced)),
                    )?)
                }
                Node::Moved { origin, meta } => Some(State::of_moved(origin, meta)?),
            };
            // A write that changes nothing is dropped only if the real file is still the one that the call saw. If
            // someone else has written the same contents since, the commit has to report a conflict.
            if let (Node::File(StagedFile { timed: false, .. }) | Node::Moved { .. }, Some(real), Some(after)) =
                (now, before, &after)
                && after.is_at(path, real)
                && disk::stat(path).is_ok_and(|now| Meta::is_unchanged(Some(real), now.as_ref()))
            {
                continue;
            }
            let from = if let Node::Moved { origin, .. } = now { Some(origin.clone()) } else { None };
            let name = self.of_children.get(path).cloned().unwrap_or_else(|| name(path));
            edits.push(Edit { name, path: path.clone(), before: *before, after, from });
        }
        Ok(ChangeSet::new(self.dir, edits))
    }
}
