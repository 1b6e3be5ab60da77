//! Turns the commits of a run, or some of them, into the changes that take them back.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use cofferdam_internal_grant::disk::{self, Kind};

use crate::changes::{ChangeSet, Edit};
use crate::error::{About, CommitError};
use crate::finder::{Finder, Holder};
use crate::history::{History, Version, chooser, is_like, stretches};
use crate::moves;
use crate::plan::{Leaves, Step};
use crate::state::State;

/// Why a path cannot be restored.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum Obstacle {
    #[error("has changed since the run wrote it")]
    Changed,
    #[error("was changed by something else between two calls of the run")]
    ChangedBetween,
    #[error("held contents that have been erased")]
    Erased,
    #[error("held contents that were not copied, and have been changed or removed since")]
    Lost,
    #[error("has lost its directory")]
    NoDirectory,
    #[error("is a directory that holds other files")]
    NotEmpty,
    #[error("can only be restored together with {0}")]
    Needs(String),
}

/// What an undo can do, and what it cannot.
#[derive(Default)]
pub struct Inverse {
    edits: Vec<Edit>,
    kept: PathBuf,
    /// The chosen paths that cannot be restored, by name. The changes leave them alone.
    pub conflicts: Vec<(String, Obstacle)>,
    /// The directories that the run made, and that stay because something else is in them.
    pub staying: Vec<String>,
}

impl Inverse {
    /// How many of the chosen paths are not as they were before.
    pub fn len(&self) -> usize {
        self.edits.len() + self.conflicts.len()
    }

    /// Whether every chosen path is as it was before already.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The paths that it would restore.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.edits.iter().map(|edit| edit.name.as_str())
    }

    /// The changes that restore the paths with no conflict.
    ///
    /// # Errors
    /// The kept contents have been altered.
    pub fn into_changes(self) -> Result<ChangeSet, CommitError> {
        ChangeSet::from_kept(&self.kept, self.edits).about("the undo data")
    }
}

enum Verdict {
    /// There is nothing to do.
    Restored,
    Restore(Box<Edit>),
    Blocked(Obstacle),
}

/// The steps of one path: those that stay, and those after them, which are taken back.
#[derive(Default)]
struct Trail<'a> {
    earlier: Vec<&'a Step>,
    undone: Vec<&'a Step>,
}

/// The verdict on each path, and which paths must not be restored without which.
#[derive(Default)]
struct Verdicts<'a> {
    of: BTreeMap<&'a Path, (&'a str, Verdict)>,
    needed_by: HashMap<&'a Path, Vec<&'a Path>>,
}

impl History {
    /// Takes back the commits for which `is_undone` holds, at and below the paths `within`, or everywhere if that is
    /// empty. A missing directory above such a path comes back with it, and so does a file that was moved to it.
    ///
    /// # Errors
    /// A path cannot be looked at.
    pub fn inverse(&self, within: &[PathBuf], is_undone: impl Fn(&str) -> bool) -> Result<Inverse, CommitError> {
        let mut trails = BTreeMap::<&Path, Trail<'_>>::new();
        for commit in &self.commits {
            let is_undone = is_undone(&commit.id);
            for step in &commit.steps {
                let trail = trails.entry(&step.path).or_default();
                let steps = if is_undone || !trail.undone.is_empty() { &mut trail.undone } else { &mut trail.earlier };
                // Most paths have one step, and a run may have very many paths.
                if steps.is_empty() {
                    steps.reserve_exact(1);
                }
                steps.push(step);
            }
        }
        trails.retain(|_, trail| !trail.undone.is_empty());
        let sources = moves::sources(self.commits.iter().filter(|commit| is_undone(&commit.id)));
        let (is_chosen, finder) = (chooser(within), Finder::new(self));

        let mut verdicts = Verdicts::default();
        let mut unjudged: Vec<&Path> = trails.keys().copied().filter(|path| is_chosen(path)).collect();
        while let Some(path) = unjudged.pop() {
            if verdicts.of.contains_key(path) {
                continue;
            }
            let name = trails[path].undone[0].name.as_str();
            let mut verdict = trails[path].judge(&self.kept, &finder)?;
            let mut needs = sources.get(path).cloned().unwrap_or_default();
            if let (Verdict::Restore(edit), Some(parent)) = (&verdict, path.parent()) {
                if !is_chosen(path) && edit.before.is_some() {
                    // A path that was not asked for may come back, but nothing that stands there is replaced.
                    verdict = Verdict::Blocked(Obstacle::Changed);
                } else if disk::stat(parent).about(name)?.is_none_or(|meta| meta.kind != Kind::Directory) {
                    match trails.get(parent).and_then(|trail| trail.undone[0].before.as_ref()) {
                        Some(State::Directory { .. }) => needs.push(parent),
                        _ => verdict = Verdict::Blocked(Obstacle::NoDirectory),
                    }
                }
            }
            if !matches!(verdict, Verdict::Blocked(_)) {
                needs.iter().for_each(|need| verdicts.needed_by.entry(*need).or_default().push(path));
                unjudged.extend(needs);
            }
            verdicts.of.insert(path, (name, verdict));
        }

        drop((trails, sources, finder));
        let full = verdicts.settle()?;
        let mut inverse = Inverse { kept: self.kept.clone(), ..Inverse::default() };
        for (path, (name, verdict)) in verdicts.of {
            match verdict {
                Verdict::Restore(_) if full.contains(path) => inverse.staying.push(name.into()),
                Verdict::Restore(edit) => inverse.edits.push(*edit),
                Verdict::Blocked(obstacle) if is_chosen(path) => inverse.conflicts.push((name.into(), obstacle)),
                Verdict::Blocked(_) | Verdict::Restored => {}
            }
        }
        Ok(inverse)
    }
}

impl<'a> Trail<'a> {
    fn judge(&self, kept: &Path, finder: &Finder<'a>) -> Result<Verdict, CommitError> {
        let (Step { path, name, before: target, leaves, .. }, last) =
            (self.undone[0], self.undone[self.undone.len() - 1]);
        let meta = disk::stat(path).about(name)?;
        let Ok(now) = meta.map(|meta| State::of_real(path, &meta)).transpose() else {
            return Ok(Verdict::Blocked(Obstacle::Changed));
        };
        let is_untouched = is_like(last.after.as_ref(), now.as_ref());
        let time = |state: &Option<State>| state.as_ref().and_then(State::modified);
        // A run may have changed only the time.
        if is_like(target.as_ref(), now.as_ref()) && (!is_untouched || time(target) == time(&now)) {
            return Ok(Verdict::Restored);
        }
        let was_undone_to = |steps: &[&Step]| {
            let mut states = steps.iter().map(|step| step.before.as_ref());
            states.any(|state| Version::of(state) == Version::of(now.as_ref()) && is_like(state, now.as_ref()))
        };
        if !is_untouched && !was_undone_to(&self.undone) {
            let is_further_back = was_undone_to(&self.earlier);
            return Ok(if is_further_back { Verdict::Restored } else { Verdict::Blocked(Obstacle::Changed) });
        }
        if stretches(&self.undone).len() > 1 {
            return Ok(Verdict::Blocked(Obstacle::ChangedBetween));
        }
        let mut edit = Edit { path: path.clone(), name: name.clone(), before: meta, after: target.clone(), from: None };
        let (Some(file @ State::File { .. }), Some(after)) = (target, &mut edit.after) else {
            return Ok(Verdict::Restore(edit.into()));
        };
        match file.blob().map(|blob| kept.join(blob).metadata()) {
            None => match finder.find(path, file) {
                Some(Holder::Real(real)) => edit.from = Some(real),
                Some(Holder::Kept(copy)) => after.keep_at(copy.blob().unwrap_or(kept).into(), copy.offset()),
                None => return Ok(Verdict::Blocked(Obstacle::Lost)),
            },
            Some(Ok(blob)) if file.offset().is_none_or(|start| blob.len() >= start + file.size()) => {
                // The blob may be the deleted file itself, to which a program that had it open has written.
                let modified = blob.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
                let is_itself = matches!(leaves, Leaves::Kept | Leaves::WithParent);
                if is_itself && modified != file.modified() && !finder.is_intact(file) {
                    return Ok(Verdict::Blocked(Obstacle::Lost));
                }
            }
            Some(_) => return Ok(Verdict::Blocked(Obstacle::Erased)),
        }
        Ok(Verdict::Restore(edit.into()))
    }
}

impl<'a> Verdicts<'a> {
    /// Blocks each path that depends on a blocked one, and returns the directories that are not left empty.
    fn settle(&mut self) -> Result<HashSet<&'a Path>, CommitError> {
        let is_blocked = |verdict: &Verdict| matches!(verdict, Verdict::Blocked(_));
        let blocked = self.of.iter().filter(|(_, (_, verdict))| is_blocked(verdict));
        let mut blocked: Vec<(&Path, &str)> = blocked.map(|(path, (name, _))| (*path, *name)).collect();
        loop {
            while let Some((path, cause)) = blocked.pop() {
                for dependent in self.needed_by.remove(path).unwrap_or_default() {
                    if let Some((_, verdict @ Verdict::Restore(_))) = self.of.get_mut(dependent) {
                        *verdict = Verdict::Blocked(Obstacle::Needs(cause.into()));
                    }
                    // A dependent that is restored already still blocks its own dependents: a file may be moved twice.
                    blocked.push((dependent, cause));
                }
            }
            let full = self.full_directories()?;
            for &path in &full {
                if let Some((name, verdict)) = self.of.get_mut(path)
                    && matches!(verdict, Verdict::Restore(edit) if edit.after.is_some())
                {
                    *verdict = Verdict::Blocked(Obstacle::NotEmpty);
                    blocked.push((path, *name));
                }
            }
            if blocked.is_empty() {
                return Ok(full);
            }
        }
    }

    /// The directories that are to go, and would still hold something.
    fn full_directories(&self) -> Result<HashSet<&'a Path>, CommitError> {
        let (mut full, mut removed, mut refilled) = (HashSet::new(), HashSet::<&Path>::new(), HashSet::new());
        for (&path, (name, verdict)) in self.of.iter().rev() {
            let Verdict::Restore(edit) = verdict else { continue };
            let is_directory = edit.before.is_some_and(|meta| meta.kind == Kind::Directory);
            if is_directory && !edit.after.as_ref().is_some_and(State::is_directory) {
                let entries = disk::list(path).about(name)?;
                let stays = entries.iter().any(|(entry, _)| !removed.contains(path.join(entry).as_path()));
                if stays || refilled.contains(path) {
                    full.insert(path);
                    continue;
                }
            }
            match edit.after {
                None => _ = removed.insert(path),
                Some(_) => refilled.extend(path.parent()),
            }
        }
        Ok(full)
    }
}
