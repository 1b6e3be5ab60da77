//! What a call or an undo would change.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Take};
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::disk::{self, Kind, Meta};
use cofferdam_internal_grant::{Change, ChangeKind};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::stage_dir::StageDir;
use crate::state::{State, sha256};
use crate::stored::{load, save};

const LIST: &str = "changes.json";

/// The change of one path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edit {
    /// Absolute, with no symbolic link above it.
    pub path: PathBuf,
    /// The path as it is shown.
    pub name: String,
    /// What must still be there for the commit to go ahead.
    pub(crate) before: Option<Meta>,
    pub(crate) after: Option<State>,
    /// The real file that holds the new contents, if they are moved here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) from: Option<PathBuf>,
}

impl Edit {
    /// Whether it creates a directory where there was nothing.
    pub fn makes_directory(&self) -> bool {
        self.before.is_none() && self.is_directory()
    }

    /// Whether it leaves a directory, or removes one.
    pub fn is_directory(&self) -> bool {
        self.after.as_ref().map_or(self.before.is_some_and(|meta| meta.kind == Kind::Directory), State::is_directory)
    }
}

#[derive(Serialize, Deserialize)]
struct List<T> {
    edits: T,
}

/// Changes that have not touched a real file. Dropping a call's change set discards it.
#[derive(Debug, Default)]
pub struct ChangeSet {
    /// Parents first.
    pub(crate) edits: Vec<Edit>,
    /// Where the new contents are, unless they are in `stage`.
    blobs: PathBuf,
    stage: StageDir,
    /// What [`Self::survey`] has read for each edit, until a commit takes it.
    pub(crate) surveyed: Mutex<Vec<Option<State>>>,
    /// The one file that it replaces. While that is open, its blocks are freed here and not within the turn.
    replaced: Option<File>,
}

impl ChangeSet {
    pub(crate) fn new(stage: StageDir, edits: Vec<Edit>) -> Self {
        Self { edits, stage, ..Self::default() }
    }

    /// Changes whose contents are kept in `blobs`, and are checked against their digests first. Those of a moved file
    /// are checked by the commit.
    pub(crate) fn from_kept(blobs: &Path, edits: Vec<Edit>) -> io::Result<Self> {
        for edit in edits.iter().filter(|edit| edit.from.is_none()) {
            if let Some(file @ State::File { .. }) = &edit.after
                && !file.has(file.open(blobs)?)?
            {
                return Err(io::Error::other(format!("the kept contents of {} have been altered", edit.name)));
            }
        }
        Ok(Self { edits, blobs: blobs.into(), ..Self::default() })
    }

    /// The file that holds the new contents named `blob`.
    pub(crate) fn locate(&self, blob: &Path) -> PathBuf {
        self.stage.locate(blob).unwrap_or_else(|| self.blobs.join(blob))
    }

    /// The contents of the new file `after`, which may be moved `from` a real one.
    pub(crate) fn contents(&self, after: &State, from: Option<&Path>) -> io::Result<Take<File>> {
        after.contents_in(match from {
            Some(real) => disk::open(real)?,
            None => File::open(self.locate(after.blob().ok_or(io::ErrorKind::NotFound)?))?,
        })
    }

    /// Reads the files that it replaces or deletes, so that its commit need not do that while others wait for their
    /// turn. The commit uses what was read only of files that are unchanged, and reports what could not be read.
    pub fn survey(&mut self) {
        let moved = self.edits.iter().filter_map(|edit| Some((edit.from.as_deref()?, edit.after.as_ref()?.digest()?)));
        let moved: HashMap<&Path, &str> = moved.collect();
        let mut last = None;
        let read = |edit: &Edit| {
            let before = edit.before.filter(|meta| meta.kind == Kind::File)?;
            let file = disk::open(&edit.path).ok()?;
            if !Meta::is_unchanged(Some(&before), Meta::of(&file).ok().as_ref()) {
                return None;
            }
            let digest = match moved.get(edit.path.as_path()) {
                Some(digest) => (*digest).to_owned(),
                None => sha256(&file).ok()?,
            };
            Some(State::of_open(last.insert(file), &before, digest))
        };
        *self.surveyed.get_mut() = self.edits.iter().map(read).collect();
        if self.single_file().is_some() {
            self.replaced = last;
        }
    }

    /// The change of each path, parents first.
    pub fn edits(&self) -> &[Edit] {
        &self.edits
    }

    /// Whether there is nothing to commit.
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty()
    }

    /// The files that it rewrites, and that have other names on the disk.
    pub fn hard_linked(&self) -> Vec<String> {
        let is_linked = |edit: &&Edit| {
            edit.after.is_some() && edit.before.is_some_and(|meta| meta.kind == Kind::File && meta.links > 1)
        };
        self.edits.iter().filter(is_linked).map(|edit| edit.name.clone()).collect()
    }

    /// Each path and what happens to it.
    pub fn summary(&self) -> Vec<Change> {
        let kind = |edit: &Edit| match (&edit.before, &edit.after) {
            (None, _) => ChangeKind::Create,
            (_, None) => ChangeKind::Delete,
            _ => ChangeKind::Modify,
        };
        self.edits.iter().map(|edit| Change { path: edit.name.clone(), kind: kind(edit) }).collect()
    }

    /// Covers every path, the version that it replaces and its new contents.
    pub fn digest(&self) -> String {
        hex::encode(Sha256::digest(serde_json::to_vec(&self.edits).unwrap_or_default()))
    }

    /// [`Self::digest`] less the times of access, which move when a file is read for a diff.
    pub fn lasting_digest(&self) -> String {
        let unread = |edit: &Edit| Edit {
            before: edit.before.map(|meta| Meta { accessed: Default::default(), ..meta }),
            ..edit.clone()
        };
        let mut digest = Sha256::new();
        self.edits.iter().for_each(|edit| digest.update(serde_json::to_vec(&unread(edit)).unwrap_or_default()));
        hex::encode(digest.finalize())
    }

    /// Moves the changes to the new directory `dir`, where they outlive the process.
    ///
    /// # Errors
    /// The directory cannot be written.
    pub fn keep(self, dir: &Path) -> io::Result<()> {
        std::fs::create_dir_all(dir)?;
        for edit in &self.edits {
            if let Some(blob) = edit.after.as_ref().and_then(State::blob) {
                std::fs::rename(self.locate(blob), dir.join(blob))?;
                File::open(dir.join(blob))?.sync_all()?;
            }
        }
        save(&dir.join(LIST), List { edits: &self.edits })
    }

    /// Reads what [`Self::keep`] wrote.
    ///
    /// # Errors
    /// It is missing or has been altered.
    pub fn open(dir: &Path) -> io::Result<Self> {
        let List { edits } = load(&dir.join(LIST))?;
        Self::from_kept(dir, edits)
    }
}
