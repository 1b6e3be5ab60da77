//! Taking a run's commits back.

use cofferdam_internal_grant::{Effects, FileVersion};
use cofferdam_internal_policy::{Reason, Status, Stop};
use cofferdam_internal_stage::{ChangeSet, Obstacle};
use cofferdam_internal_store::{Admin, LedgerError, Outcome, commit_failure, new_id};

use crate::gate::Gate;
use crate::history::{Selection, listed, missing};
use serde::Serialize;
use serde_json::{Value, json};

/// What to take back, and how.
#[derive(Clone, Debug, Default)]
pub struct Undo {
    /// The run, and which of its paths.
    pub selection: Selection,
    /// Only the calls from this event on.
    pub since: Option<i64>,
    /// Leaves out the paths that cannot be restored, where it would otherwise restore nothing.
    pub skip_conflicts: bool,
    /// Gives the diff, and restores nothing.
    pub dry_run: bool,
    /// The `preview` that a dry run gave. Nothing is restored unless it would be just what that showed.
    pub preview: Option<String>,
}

/// A path that an undo cannot restore.
#[derive(Clone, Debug, Serialize)]
pub struct Conflict {
    /// As a change names it.
    pub path: String,
    /// The rest of a sentence that starts with the path.
    pub why: String,
}

/// How an undo ended.
#[derive(Clone, Debug, Default)]
pub struct UndoReport {
    /// Its `run` is the undo's own.
    pub outcome: Outcome,
    /// The paths that stopped it, or that it skipped if it succeeded.
    pub conflicts: Vec<Conflict>,
    /// The directories that the run made, and that stay because something else is in them.
    pub kept_directories: Vec<String>,
    /// For a dry run, a digest of what it would restore.
    pub preview: Option<String>,
}

impl UndoReport {
    /// The paths that it left out.
    pub fn skipped(&self) -> &[Conflict] {
        if self.outcome.status == Status::Ok { &self.conflicts } else { &[] }
    }

    /// What `--json` prints.
    pub fn to_json(&self) -> Value {
        let mut json = self.outcome.to_json();
        json["skipped"] = json!(self.skipped());
        json["kept_directories"] = json!(self.kept_directories);
        if let Some(preview) = &self.preview {
            json["preview"] = json!(preview);
        }
        if self.outcome.status == Status::Conflict {
            json["conflicts"] = json!(self.conflicts);
        }
        json
    }
}

/// What the record of an undo that has succeeded says besides its outcome.
#[derive(Serialize)]
struct Details<'a> {
    is_partial: bool,
    skipped: &'a [Conflict],
    restored: &'a [FileVersion],
    since: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<&'a str>,
}

impl Gate {
    /// Restores what a run changed. The undo is a run of its own, which can be undone in turn. The kill switch does not
    /// stop it, since undoing is what an operator does next. Blocks until it is on the disk.
    pub fn undo(&self, undo: &Undo, by: &Admin) -> UndoReport {
        let _reserve = if undo.dry_run { None } else { self.store.use_reserve(by) };
        let mut report = UndoReport::default();
        let as_previewed = |changes: ChangeSet| match &undo.preview {
            Some(preview) if *preview != changes.lasting_digest() => {
                let message =
                    "nothing was restored, since the run or its files have changed after the preview; look at it again";
                Err(Stop::new(Status::Conflict, Reason::Conflict, message))
            }
            _ => Ok(changes),
        };
        let changes = self.prepare_undo(undo, &mut report).and_then(as_previewed).map_err(|stop| self.scrubbed(stop));
        let secrets = &self.config().policy.secrets;
        let mut effects =
            Effects { changes: changes.iter().flat_map(ChangeSet::summary).collect(), ..Effects::default() };
        effects.for_each_text(|text| secrets.string(text));
        if undo.dry_run {
            report.preview = changes.as_ref().ok().map(ChangeSet::lasting_digest);
        }
        // With nothing to undo nothing is recorded, or a misspelt run would come to exist. Nor is a preview that
        // no longer fits, since that is the second half of a dry run.
        if undo.dry_run || changes.as_ref().is_err_and(|stop| stop.status == Status::Invalid || undo.preview.is_some())
        {
            let shown = |changes: ChangeSet| Outcome {
                diff: Some(changes.diff_without(secrets)),
                effects,
                ..Outcome::default()
            };
            report.outcome = changes.map_or_else(Outcome::from, shown);
            return report;
        }
        let (run, own) = (undo.selection.run.as_str(), new_id());
        let restored = changes.as_ref().map(ChangeSet::versions).unwrap_or_default();
        let ended = changes.and_then(|changes| self.store.commit_undo(by, &own, run, changes, &effects.changes));
        report.outcome =
            Outcome { run: Some(own), effects, ..ended.map_or_else(Outcome::from, |()| Outcome::default()) };
        if let Err(error) = self.record_undo(undo, by, &report, &restored) {
            let files = if report.outcome.status == Status::Ok { "its files were" } else { "no file was" };
            let message = format!("the undo could not be recorded, and {files} restored: {error}");
            let Outcome { run, effects, .. } = report.outcome;
            report.outcome = Outcome { run, effects, ..Outcome::new(Status::Error, Reason::Ledger, message) };
        }
        report
    }

    /// The changes to commit. What they leave out goes in `report`.
    fn prepare_undo(&self, undo: &Undo, report: &mut UndoReport) -> Result<ChangeSet, Stop> {
        let run = &undo.selection.run;
        let (history, within) = self.select(&undo.selection)?;
        if let (Some(gone), None) = (missing(&history), undo.since) {
            let message = format!(
                "the earlier changes of run {run} {gone}, so it cannot be undone whole. To take back later calls, add --since SEQ with an event of `cofferdam log {run}`"
            );
            return Err(Stop::new(Status::Invalid, Reason::Erased, message));
        }
        let commits = undo.since.map(|since| self.commits_since(run, &history, since)).transpose()?;
        let inverse = history
            .inverse(&within, |id| commits.as_ref().is_none_or(|commits| commits.contains(id)))
            .map_err(commit_failure)?;
        let scrubbed = |text: &str| self.config().policy.secrets.text(text).into_owned();
        let conflict =
            |(path, why): &(String, Obstacle)| Conflict { path: scrubbed(path), why: scrubbed(&why.to_string()) };
        report.conflicts = inverse.conflicts.iter().map(conflict).collect();
        report.kept_directories = inverse.staying.iter().map(|path| scrubbed(path)).collect();
        if inverse.is_empty() {
            let message = match undo.since {
                Some(since) => format!("run {run} has no such change from event {since} on that is not undone already"),
                None if within.is_empty() => format!("all that run {run} changed is as it was before already"),
                None => format!("those paths are as they were before run {run} already"),
            };
            return Err(Stop::new(Status::Invalid, Reason::NothingToUndo, message));
        }
        let restorable = inverse.len() - inverse.conflicts.len();
        if !inverse.conflicts.is_empty() && (!undo.skip_conflicts || restorable == 0) {
            return Err(conflicting(run, &report.conflicts, restorable));
        }
        drop(history);
        inverse.into_changes().map_err(commit_failure)
    }

    fn record_undo(
        &self,
        undo: &Undo,
        by: &Admin,
        report: &UndoReport,
        restored: &[FileVersion],
    ) -> Result<(), LedgerError> {
        let Undo { selection: Selection { run, paths, .. }, since, .. } = undo;
        // With no config, a run of this name may have commits in other directories.
        let was_whole = paths.is_empty()
            && since.is_none()
            && report.conflicts.is_empty()
            && self.config().workspace.config.is_some();
        let has_rest = || {
            let history = self.history(run).ok().flatten().filter(|history| !history.has_expired);
            history.and_then(|history| history.inverse(&[], |_| true).ok()).is_none_or(|rest| !rest.is_empty())
        };
        let details = (report.outcome.status == Status::Ok).then(|| Details {
            is_partial: !was_whole && has_rest(),
            skipped: report.skipped(),
            restored,
            since: *since,
            preview: undo.preview.as_deref(),
        });
        self.store.record_undo(by, run, &report.outcome, details)
    }
}

fn conflicting(run: &str, conflicts: &[Conflict], restorable: usize) -> Stop {
    // A name cannot forge a line of the message.
    let line = |Conflict { path, why }: &Conflict| format!("{path} {why}").replace('\n', "\\n");
    let paths = listed(conflicts.iter().map(line), "\n  ");
    let way_on = match restorable {
        0 => "No other path is left to restore. Undo the later run that changed these first, or edit them yourself",
        _ => "To restore the other paths and leave these, add --skip-conflicts, or name the paths to restore",
    };
    let message =
        format!("nothing was restored:\n  {paths}\n{way_on}. `cofferdam diff {run} PATH` shows what the run did");
    Stop::new(Status::Conflict, Reason::Conflict, message)
}
