//! The kept commits of one run, and what they did to each path.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use cofferdam_internal_grant::{Change, ChangeKind};

use crate::error::{About, CommitError};
use crate::journal::{Journal, entries};
use crate::plan::{Plan, Step};
use crate::state::State;

/// An empty file among a run's commits, which says that earlier ones were erased.
pub(crate) const ERASED: &str = "erased";
/// An empty file among a run's commits, which says that earlier ones have passed their retention.
pub(crate) const EXPIRED: &str = "expired";

/// The kept commits of one run.
pub struct History {
    /// The directory that the blobs of `commits` are relative to.
    pub(crate) kept: PathBuf,
    /// Oldest first.
    pub(crate) commits: Vec<Plan>,
    /// Whether earlier commits of the run have been erased.
    pub has_erased: bool,
    /// Whether earlier commits of the run have passed their retention.
    pub has_expired: bool,
    /// All undo data, in which the contents of a moved file may have come to lie.
    pub(crate) undo: PathBuf,
}

impl Journal {
    /// Reads the commits of `run`. Their paths are named relative to `base` where they lie below it.
    ///
    /// # Errors
    /// Nothing is kept for the run, or it cannot be read.
    pub fn history(&self, run: &str, base: &Path) -> Result<History, CommitError> {
        let kept = self.kept_for(run).ok_or(CommitError::NotKept)?;
        let mut commits = Vec::new();
        for dir in commit_dirs(&kept)? {
            let name = Path::new(dir.file_name().unwrap_or_default());
            let mut plan = Plan::load_kept(&dir, name).about(dir.display())?.moved_to(&self.home)?;
            plan.directory = plan.directory.take().or_else(|| plan.steps.iter().find_map(named_from));
            for step in &mut plan.steps {
                let name = step.path.strip_prefix(base).unwrap_or(&step.path).to_string_lossy();
                step.name = if name.is_empty() { ".".into() } else { name.into() };
                step.anchor = PathBuf::new();
            }
            commits.push(plan);
        }
        if commits.is_empty() {
            return Err(CommitError::NotKept);
        }
        let (has_erased, has_expired) = (kept.join(ERASED).exists(), kept.join(EXPIRED).exists());
        Ok(History { kept, commits, has_erased, has_expired, undo: self.undo.clone() })
    }

    /// Whether any undo data is kept for `run`.
    pub fn keeps(&self, run: &str) -> bool {
        self.kept_for(run).is_some_and(|kept| kept.is_dir())
    }

    /// About how many commits are kept for `run`. None of them is read.
    pub fn count_kept(&self, run: &str) -> usize {
        self.kept_for(run).and_then(|kept| kept.read_dir().ok()).map_or(0, Iterator::count)
    }

    fn kept_for(&self, run: &str) -> Option<PathBuf> {
        let is_name = matches!(Path::new(run).components().collect::<Vec<_>>()[..], [Component::Normal(_)]);
        is_name.then(|| self.undo.join(run))
    }
}

/// The directory or the file of each commit in `kept`, oldest first.
pub(crate) fn commit_dirs(kept: &Path) -> Result<Vec<PathBuf>, CommitError> {
    Ok(entries(kept)?.into_iter().filter(|entry| !entry.ends_with(ERASED) && !entry.ends_with(EXPIRED)).collect())
}

/// The directory that a step's name is relative to.
fn named_from(step: &Step) -> Option<PathBuf> {
    let name = Path::new(&step.name);
    if name.is_absolute() || !step.path.ends_with(name) {
        return None;
    }
    step.path.ancestors().nth(name.components().count()).map(Into::into)
}

impl History {
    /// The ids of the commits, oldest first.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.commits.iter().map(|commit| commit.id.as_str())
    }

    /// Sorts the commits by their ranks, if each has one. Stored ids are not always in the order of their commits.
    pub fn sort_by_rank(&mut self, ranks: &HashMap<String, i64>) {
        if self.ids().all(|id| ranks.contains_key(id)) {
            self.commits.sort_by_key(|commit| ranks[&commit.id]);
        }
    }

    /// The current directories of the processes that made the commits.
    pub fn directories(&self) -> BTreeSet<PathBuf> {
        self.commits.iter().filter_map(|commit| commit.directory.clone()).collect()
    }

    /// Drops the commits that were made from any directory but this one.
    pub fn keep_made_in(&mut self, directory: &Path) {
        self.commits.retain(|commit| commit.directory.as_ref().is_none_or(|own| own == directory));
    }

    /// Every path that a commit changed.
    pub fn paths(&self) -> BTreeSet<&Path> {
        self.commits.iter().flat_map(|commit| &commit.steps).map(|step| step.path.as_path()).collect()
    }

    /// What the run as a whole did to each path at or below `within`, or to each path if that is empty.
    pub fn changes(&self, within: &[PathBuf]) -> Vec<Change> {
        let change = |steps: Vec<&Step>| Some(Change { kind: net_change(&steps)?, path: steps.first()?.name.clone() });
        self.steps_within(within).into_values().filter_map(change).collect()
    }

    /// The steps of each path at or below `within`, oldest first. Parents come before what is in them.
    pub(crate) fn steps_within(&self, within: &[PathBuf]) -> BTreeMap<&Path, Vec<&Step>> {
        let is_chosen = chooser(within);
        let mut steps = BTreeMap::<_, Vec<_>>::new();
        for step in self.commits.iter().flat_map(|commit| &commit.steps).filter(|step| is_chosen(&step.path)) {
            steps.entry(step.path.as_path()).or_default().push(step);
        }
        steps
    }
}

/// What the steps of one path have done to it, taken together.
pub(crate) fn net_change(steps: &[&Step]) -> Option<ChangeKind> {
    match (&steps.first()?.before, &steps.last()?.after) {
        (None, None) => None,
        (None, _) => Some(ChangeKind::Create),
        (_, None) => Some(ChangeKind::Delete),
        _ => Some(ChangeKind::Modify),
    }
}

/// Says whether a path is at or below one of `within`. With none, every path is.
pub(crate) fn chooser(within: &[PathBuf]) -> impl Fn(&Path) -> bool {
    let within: HashSet<&Path> = within.iter().map(PathBuf::as_path).collect();
    move |path| within.is_empty() || path.ancestors().any(|above| within.contains(above))
}

/// A state with its modification time. An undo restores that time, so its result differs from the same text typed again.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Version<'a> {
    Absent,
    File(&'a str, Duration),
    Directory,
    Link(&'a Path),
}

impl<'a> Version<'a> {
    pub(crate) fn of(state: Option<&'a State>) -> Self {
        match state {
            None => Self::Absent,
            Some(State::File { sha256, modified, .. }) => Self::File(sha256, *modified),
            Some(State::Directory { .. }) => Self::Directory,
            Some(State::Link { target }) => Self::Link(target),
        }
    }
}

/// Whether `found` is what committing `state` gives, times aside.
pub(crate) fn is_like(state: Option<&State>, found: Option<&State>) -> bool {
    match (state, found) {
        (Some(state), Some(found)) => state.is_like(found),
        (state, found) => state.is_none() && found.is_none(),
    }
}

/// Splits the steps of one path wherever someone else wrote between two of them, and gives the first and the last step
/// of each stretch. An undo in between splits nothing.
pub(crate) fn stretches<'a>(steps: &[&'a Step]) -> Vec<(&'a Step, &'a Step)> {
    let mut stretches = Vec::<(&Step, &Step)>::new();
    let mut earlier = HashSet::new();
    for &step in steps {
        let found = step.before.as_ref();
        match stretches.last_mut() {
            Some((first, last))
                if is_like(last.after.as_ref(), found)
                    || is_like(first.before.as_ref(), found)
                    || earlier.contains(&Version::of(found)) =>
            {
                *last = step;
            }
            _ => {
                earlier.clear();
                stretches.push((step, step));
            }
        }
        earlier.insert(Version::of(found));
    }
    stretches
}
