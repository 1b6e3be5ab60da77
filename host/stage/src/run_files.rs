//! What a run changed, file by file, for a page that shows some of them.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::{ChangeKind, Scrubber};

use crate::diff::Diff;
use crate::error::CommitError;
use crate::finder::Finder;
use crate::history::{History, net_change};
use crate::plan::Step;
use crate::state::State;
use crate::undo::Obstacle;

/// A file gets its diff if both of its versions together are no larger than this.
const MAX_FILE_BYTES: u64 = 128 << 10;
/// And if the files before it have not used this much up.
const MAX_PAGE_BYTES: u64 = 2 << 20;

/// What a run as a whole did to one path.
pub struct ChangedFile {
    /// As a change names it.
    pub path: String,
    /// What happened to it.
    pub kind: ChangeKind,
    /// Whether it is or was a directory.
    pub is_directory: bool,
    /// The path that it was moved from, which has no item of its own.
    pub moved_from: Option<String>,
    /// Absent if it is too large to show among others. Empty if a move has left its contents as they were.
    pub diff: Option<String>,
    /// How it stands today.
    pub now: Standing,
}

/// What has become of a change.
pub enum Standing {
    /// An undo can take it back.
    AsWritten,
    /// The path is as it was before the run.
    AsBefore,
    /// An undo cannot take it back.
    Blocked(Obstacle),
}

fn size(state: Option<&State>) -> u64 {
    if let Some(State::File { size, .. }) = state { *size } else { 0 }
}

impl History {
    /// The items in `page` of the changed paths, and how many there are in all.
    ///
    /// # Errors
    /// A path cannot be looked at.
    pub fn files(&self, page: Range<usize>, secrets: &Scrubber) -> Result<(Vec<ChangedFile>, usize), CommitError> {
        let mut steps = self.steps_within(&[]);
        steps.retain(|_, steps| net_change(steps).is_some());
        let is = |path: &Path, kind| steps.get(path).is_some_and(|steps| net_change(steps) == Some(kind));
        let mut sources = HashMap::<&Path, Vec<&Step>>::new();
        let moves = self.commits.iter().flat_map(|commit| {
            commit.steps.iter().filter_map(|step| Some((step.path.as_path(), &commit.steps.get(step.moved_to?)?.path)))
        });
        let moves =
            Vec::from_iter(moves.filter(|(from, to)| is(from, ChangeKind::Delete) && is(to, ChangeKind::Create)));
        for (from, to) in moves {
            if !sources.contains_key(to.as_path()) {
                sources.extend(steps.remove(from).map(|source| (to.as_path(), source)));
            }
        }
        let shown = Vec::from_iter(steps.iter().skip(page.start).take(page.len()));
        if shown.is_empty() {
            return Ok((Vec::new(), steps.len()));
        }
        let paths = shown
            .iter()
            .flat_map(|(path, _)| [**path].into_iter().chain(sources.get(*path).map(|source| &*source[0].path)));
        let mut standings = self.standings(&Vec::from_iter(paths.map(PathBuf::from)))?;
        let (finder, mut bytes, mut files) = (Finder::new(self), 0, Vec::new());
        for (path, steps) in shown {
            let (first, last, source) = (steps[0], steps[steps.len() - 1], sources.get(*path).map(|source| source[0]));
            let (before, after) = (source.unwrap_or(first).before.as_ref(), last.after.as_ref());
            let is_only_moved = source.is_some() && before.and_then(State::digest) == after.and_then(State::digest);
            let (mut diff, own_bytes) = (Diff::new(secrets), size(before) + size(after));
            let is_shown = !is_only_moved && own_bytes <= MAX_FILE_BYTES && bytes + own_bytes <= MAX_PAGE_BYTES;
            if is_shown {
                bytes += own_bytes;
                match source {
                    Some(source) => diff.add_stretch(&finder, source, last),
                    None => diff.add_steps(&finder, steps),
                }
            }
            let stands = [Some(first), source].map(|step| step.and_then(|step| standings.remove(&step.name)));
            files.push(ChangedFile {
                path: first.name.clone(),
                kind: net_change(steps).unwrap_or(ChangeKind::Modify),
                is_directory: matches!(after.or(before), Some(State::Directory { .. })),
                moved_from: source.map(|source| source.name.clone()),
                diff: (is_shown || is_only_moved).then_some(diff.text),
                now: stands.into_iter().flatten().next().unwrap_or(Standing::AsBefore),
            });
        }
        Ok((files, steps.len()))
    }

    /// By name, for each of `paths` that is not as it was before.
    fn standings(&self, paths: &[PathBuf]) -> Result<HashMap<String, Standing>, CommitError> {
        let inverse = self.inverse(paths, |_| true)?;
        let written = inverse.names().chain(inverse.staying.iter().map(String::as_str));
        let mut standings: HashMap<_, _> = written.map(|name| (name.into(), Standing::AsWritten)).collect();
        standings.extend(inverse.conflicts.into_iter().map(|(name, why)| (name, Standing::Blocked(why))));
        Ok(standings)
    }
}
