//! Turns the commits of a run into the changes that take them back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::journal::{DONE, entries};
use super::plan::{Plan, Step};
use super::{About, ChangeSet, CommitError, Edit, Journal, State};
use crate::fs::disk;

/// Old undo data is looked for at most this often.
const PRUNE_INTERVAL: Duration = Duration::from_secs(3600);

impl Journal {
    /// The changes that restore every path that `run` changed. They are empty if all are restored already.
    ///
    /// # Errors
    /// Nothing is kept for the run, or something else has changed one of its paths since.
    pub fn inverse(&self, run: &str) -> Result<ChangeSet, CommitError> {
        if !matches!(Path::new(run).components().collect::<Vec<_>>()[..], [Component::Normal(_)]) {
            return Err(CommitError::NotKept);
        }
        let kept = self.undo.join(run);
        let mut removed = BTreeSet::new();
        let mut edits = Vec::new();
        for (path, Step { name, before, after, .. }) in net_steps(&kept, &self.home)?.into_iter().rev() {
            let now = disk::stat(&path).about(&name)?;
            let stands = |state: &Option<State>| match (state, &now) {
                (Some(state), Some(now)) => state.is_at(&path, now),
                (state, now) => state.is_none() && now.is_none(),
            };
            let untouched = stands(&after);
            if !untouched && !stands(&before) {
                return Err(CommitError::Conflict(name));
            }
            if !untouched || (before.is_none() && now.is_none()) {
                continue;
            }
            if before.is_none() && after.as_ref().is_some_and(State::is_directory) {
                // A directory that the run made stays if others have put something in it.
                if disk::list(&path).about(&name)?.iter().any(|(entry, _)| !removed.contains(&path.join(entry))) {
                    continue;
                }
            }
            if before.is_none() {
                removed.insert(path.clone());
            }
            edits.push(Edit { path, name, before: now, after: before });
        }
        edits.reverse();
        ChangeSet::from_kept(&kept, edits).about("the undo data")
    }

    /// Removes the undo data of runs whose last commit is older than `retention`.
    ///
    /// # Errors
    /// It cannot be removed.
    pub fn prune(&self, retention: Duration) -> Result<(), CommitError> {
        let age = |path: &Path| path.metadata().and_then(|meta| meta.modified()).ok()?.elapsed().ok();
        let marker = self.undo.with_extension("pruned");
        if age(&marker).is_some_and(|age| age < PRUNE_INTERVAL.min(retention)) || !self.undo.exists() {
            return Ok(());
        }
        // A commit that is running must not hold up a start, and a later one prunes.
        let Some(_lock) = self.lock_file().ok().filter(|lock| lock.try_lock().is_ok()) else { return Ok(()) };
        for run in entries(&self.undo)?.iter().filter(|run| age(run).is_some_and(|age| age > retention)) {
            // It leaves `undo` in one step, so that no undo ever finds half of a run.
            let doomed = self.undo.with_extension("old");
            _ = std::fs::remove_dir_all(&doomed);
            std::fs::rename(run, &doomed).and_then(|()| std::fs::remove_dir_all(&doomed)).about(run.display())?;
        }
        std::fs::write(&marker, "").about(marker.display())
    }
}

/// For each path, its state before the run's first commit and after its last.
fn net_steps(kept: &Path, home: &Path) -> Result<BTreeMap<PathBuf, Step>, CommitError> {
    let commits = entries(kept)?;
    if commits.is_empty() {
        return Err(CommitError::NotKept);
    }
    let mut net = BTreeMap::<PathBuf, Step>::new();
    for dir in commits {
        let plan = Plan::load(&dir.join(DONE), home)?;
        for mut step in plan.steps {
            if let Some(State::File { blob, .. }) = &mut step.before {
                *blob = Path::new(&plan.id).join(&blob);
            }
            let Some(first) = net.get_mut(&step.path) else {
                net.insert(step.path.clone(), step);
                continue;
            };
            // What someone wrote between two commits of the run would be lost. An undo in between loses nothing.
            let finds = |left: &Option<State>| match (left, &step.before) {
                (Some(left), Some(found)) => left.is_like(found),
                (left, found) => left.is_none() && found.is_none(),
            };
            if !finds(&first.after) && !finds(&first.before) {
                return Err(CommitError::Conflict(step.name));
            }
            first.after = step.after;
        }
    }
    Ok(net)
}
