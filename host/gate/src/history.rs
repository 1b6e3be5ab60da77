//! A run's kept commits, as a person names them: by run, by path and by event.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::{Bound, Range};
use std::path::{Component, Path, PathBuf};

use cofferdam_internal_grant::Effects;
use cofferdam_internal_policy::{Reason, Status, Stop};
use cofferdam_internal_stage::{ChangedFile, CommitError, History};
use cofferdam_internal_store::{Filter, LedgerError, Outcome, Stopped, commit_failure, new_id};
use jiff::Timestamp;

use crate::gate::Gate;

/// The most items that a message names.
const MAX_NAMED: usize = 20;

/// What one run changed, or some of it.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The run.
    pub run: String,
    /// Only these paths, and all below them. With none, every path.
    pub paths: Vec<PathBuf>,
    /// The directory that relative `paths` start from, if not the workspace's.
    pub from: Option<PathBuf>,
}

/// Some of the paths that a run has changed.
pub struct ChangedFiles {
    /// In the order of their paths.
    pub files: Vec<ChangedFile>,
    /// How many there are in all.
    pub total: usize,
    /// What has become of the run's earlier changes, if they are not among these.
    pub missing: Option<&'static str>,
}

/// The first of `items`, and how many more there are.
pub(crate) fn listed(items: impl ExactSizeIterator<Item = String>, separator: &str) -> String {
    let more = items.len().saturating_sub(MAX_NAMED);
    let rest = (more > 0).then(|| format!("and {more} more"));
    items.take(MAX_NAMED).chain(rest).collect::<Vec<_>>().join(separator)
}

/// What has become of the earlier changes of a run, if its history lacks them.
pub(crate) fn missing(history: &History) -> Option<&'static str> {
    match (history.has_erased, history.has_expired) {
        (true, _) => Some("were erased"),
        (_, true) => Some("are older than `undo_retention`"),
        _ => None,
    }
}

impl Gate {
    /// What a run changed, forwards, whatever has become of the files since. Blocks while it reads.
    pub fn diff(&self, selection: &Selection) -> Outcome {
        let (history, within) = match self.select(selection) {
            Ok(selected) => selected,
            Err(stop) => return self.scrubbed(stop).into(),
        };
        let secrets = &self.config().policy.secrets;
        let mut effects = Effects { changes: history.changes(&within), ..Effects::default() };
        effects.for_each_text(|text| secrets.string(text));
        let message = missing(&history).map(|gone| format!("the run's earlier changes {gone}, and are not shown"));
        let diff = Some(history.diff(&within, secrets));
        Outcome { run: Some(selection.run.clone()), effects, diff, message, ..Outcome::default() }
    }

    /// The items in `page` of the paths that `run` changed, unless it has no undo data. Blocks while it reads.
    ///
    /// # Errors
    /// The undo data cannot be read.
    pub fn changed_files(&self, run: &str, page: Range<usize>) -> Result<Option<ChangedFiles>, Stopped> {
        let Some(history) = self.history(run).map_err(|stop| self.scrubbed(stop))? else { return Ok(None) };
        let read = history.files(page, &self.config().policy.secrets);
        let (mut files, total) = read.map_err(|error| self.scrubbed(commit_failure(error)))?;
        for ChangedFile { path, moved_from, .. } in &mut files {
            [path].into_iter().chain(moved_from).for_each(|name| self.scrub(name));
        }
        Ok(Some(ChangedFiles { files, total, missing: missing(&history) }))
    }

    pub(crate) fn scrubbed(&self, mut stop: Stop) -> Stop {
        self.scrub(&mut stop.message);
        stop
    }

    /// All kept commits of `run`, in their true order. `None` if there are none.
    pub(crate) fn history(&self, run: &str) -> Result<Option<History>, Stop> {
        let mut history = match self.store.journal.history(run, &self.config().workspace.base) {
            Err(CommitError::NotKept) => return Ok(None),
            history => history.map_err(commit_failure)?,
        };
        history.has_expired = history.has_expired || self.has_lost_first_commit(run, &history)?;
        // One commit needs no order, and its intent may name very many paths.
        if history.ids().count() == 1 {
            return Ok(Some(history));
        }
        let mut intents = HashMap::new();
        self.store.ledger.for_each(&Filter::of_run(run, &["intent"]), |event| {
            let id = event.payload.as_ref().and_then(|payload| payload["commit"].as_str());
            intents.extend(id.map(|id| (id.to_owned(), event.seq)));
            Ok::<_, LedgerError>(())
        })?;
        history.sort_by_rank(&intents);
        Ok(Some(history))
    }

    /// A run that goes on after all of its undo data has expired begins that anew, so only the ledger can tell.
    fn has_lost_first_commit(&self, run: &str, history: &History) -> Result<bool, LedgerError> {
        let (ledger, mut intents) = (&self.store.ledger, Filter::of_run(run, &["intent"]));
        let oldest_kept = Timestamp::now().checked_sub(self.config().undo_retention).unwrap_or(Timestamp::MIN);
        while let Some(intent) = ledger.first(&intents, 1)?.pop()
            && intent.time < oldest_kept
        {
            match intent.payload.as_ref().and_then(|payload| payload["commit"].as_str()) {
                Some(commit) => return Ok(history.ids().all(|id| id != commit)),
                None => intents.after = intent.seq,
            }
        }
        Ok(false)
    }

    /// The commits that a selection concerns, and its paths as they have them.
    pub(crate) fn select(&self, Selection { run, paths, from }: &Selection) -> Result<(History, Vec<PathBuf>), Stop> {
        let Some(mut history) = self.history(run)? else { return Err(self.not_kept(run)?) };
        let workspace = &self.config().workspace;
        if workspace.config.is_none() && paths.is_empty() {
            keep_own_directory(&mut history, run, &workspace.base)?;
        }
        let changed = if paths.is_empty() { BTreeSet::new() } else { history.paths() };
        let find = |path: &PathBuf| {
            find(path, from.as_ref().unwrap_or(&workspace.base), &workspace.base, &changed).ok_or_else(|| {
                let message =
                    format!("run {run} did not change `{}`; `cofferdam diff {run}` shows what it did", path.display());
                Stop::new(Status::Invalid, Reason::UnknownPath, message)
            })
        };
        let within = paths.iter().map(find).collect::<Result<_, _>>()?;
        Ok((history, within))
    }

    fn not_kept(&self, run: &str) -> Result<Stop, LedgerError> {
        let first = self.store.ledger.first(&Filter::of_run(run, &["intent"]), 1)?;
        let message = if first.first().is_some_and(|event| event.payload.is_none()) {
            format!("run {run} was erased, so its changes can be neither shown nor undone")
        } else {
            let (of_undo, of_ledger) = (self.config().undo_retention, self.config().ledger_retention);
            let retention = humantime::format_duration(of_undo.min(of_ledger.unwrap_or(of_undo)));
            format!(
                "there is no undo data for `{run}`: it is not a run that changed a file in the last {retention}. `cofferdam runs` shows the runs"
            )
        };
        Ok(Stop::new(Status::Invalid, Reason::NothingToUndo, message))
    }

    /// The ids of the commits of the run's calls from event `since` on. A call's own event comes after its commit's.
    pub(crate) fn commits_since(&self, run: &str, history: &History, since: i64) -> Result<HashSet<String>, Stop> {
        let unusable = |why: &str| {
            let message = format!("{why}; `cofferdam log {run}` shows the numbers of the run's events");
            Stop::new(Status::Invalid, Reason::Usage, message)
        };
        if self.store.ledger.event(since)?.is_none() {
            return Err(unusable(&format!("the ledger has no event {since}")));
        }
        let kept: HashSet<&str> = history.ids().collect();
        // The commits before the first that is kept.
        let mut is_expired = history.has_expired;
        let (mut chosen, mut unrecorded) = (HashSet::new(), HashMap::<_, Vec<String>>::new());
        self.store.ledger.for_each(&Filter::of_run(run, &["intent", "call"]), |event| {
            let Some(payload) = &event.payload else {
                if history.has_erased && event.seq >= since {
                    return Err(unusable(&format!("event {} was erased, so start after it", event.seq)));
                }
                return Ok(());
            };
            let commit = payload["commit"].as_str();
            is_expired &= !commit.is_some_and(|id| kept.contains(id));
            let id = if let Some(id) = commit.filter(|id| is_expired || kept.contains(id)) {
                unrecorded.entry((event.tool, payload["changes"].to_string())).or_default().push(id.into());
                Some(id.to_owned())
            } else if event.status.as_deref() == Some("ok") && payload["dry_run"] != true {
                let call = (event.tool, payload["effects"]["changes"].to_string());
                unrecorded.get_mut(&call).and_then(Vec::pop)
            } else {
                None
            };
            if event.seq >= since {
                if id.as_deref().is_some_and(|id| !kept.contains(id)) {
                    return Err(unusable(&format!(
                        "the undo data of event {} has expired, so start after it",
                        event.seq
                    )));
                }
                chosen.extend(id);
            }
            Ok(())
        })?;
        Ok(chosen)
    }
}

/// All directories with no config share one state, so a name such as `demo` may stand for a run in each of them.
fn keep_own_directory(history: &mut History, run: &str, here: &Path) -> Result<(), Stop> {
    let directories = history.directories();
    let is_generated = run.len() == new_id().len() && run.bytes().all(|byte| byte.is_ascii_hexdigit());
    if directories.is_empty() || (is_generated && directories.len() == 1) {
        return Ok(());
    }
    let Some(own) = here.ancestors().find(|above| directories.contains(*above)) else {
        let places = listed(directories.iter().map(|directory| directory.display().to_string()), ", ");
        let message = format!("run {run} changed nothing from this directory; go to {places}, or name its paths");
        return Err(Stop::new(Status::Invalid, Reason::NothingToUndo, message));
    };
    history.keep_made_in(own);
    Ok(())
}

/// The path that `given` stands for, if anything at or below it is among `changed`.
fn find(given: &Path, from: &Path, base: &Path, changed: &BTreeSet<&Path>) -> Option<PathBuf> {
    let is_changed = |path: &PathBuf| {
        let mut after = changed.range::<Path, _>((Bound::Included(path.as_path()), Bound::Unbounded));
        after.next().is_some_and(|next| next.starts_with(path))
    };
    let below = |start: &Path| {
        let path = start.join(given);
        // A link that the run changed is meant before what it leads to.
        let itself = path.parent().zip(path.file_name()).map(|(parent, name)| resolve(parent).join(name));
        itself.into_iter().chain([resolve(&path)]).find(is_changed)
    };
    if given.as_os_str().is_empty() {
        return None;
    }
    // The name of a file that is here never stands for another one at the top of the workspace.
    if from.join(given).symlink_metadata().is_ok() { below(from) } else { below(from).or_else(|| below(base)) }
}

/// Follows links as far as the path exists.
pub fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            component => resolved.push(component),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}
