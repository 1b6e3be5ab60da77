//! A change set as a unified diff.

use std::fs::File;
use std::io::{self, Read};
use std::time::Duration;

use similar::TextDiff;

use super::{ChangeSet, Edit, State};
use crate::fs::disk::{self, Kind};

/// A file larger than this is named with its sizes, and so is each file once the diff is this long.
const MAX_TEXT: u64 = 4 << 20;
/// Past this the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_millis(500);

impl ChangeSet {
    /// The changes against the files as they are now. Every path is named, also where its contents are not shown.
    pub fn diff(&self) -> String {
        let mut diff = String::new();
        for edit in &self.edits {
            // A name cannot forge a line of the diff.
            let name: String = edit
                .name
                .chars()
                .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.into() })
                .collect();
            let (old, new) = (edit.before.map(|meta| meta.kind), edit.after.as_ref());
            let stays_directory = old == Some(Kind::Directory) && new.is_some_and(State::is_directory);
            match old {
                _ if stays_directory => diff += &format!("set the times of directory {name}\n"),
                Some(Kind::Directory) => diff += &format!("delete directory {name}\n"),
                Some(Kind::Link) => diff += &format!("delete link {name}\n"),
                _ => {}
            }
            diff += &self.diff_contents(edit, &name, (diff.len() as u64) < MAX_TEXT);
            match new {
                Some(State::Directory { .. }) if !stays_directory => diff += &format!("create directory {name}\n"),
                Some(State::Link { .. }) => diff += &format!("create link {name}\n"),
                _ => {}
            }
        }
        diff
    }

    fn diff_contents(&self, edit: &Edit, name: &str, has_room: bool) -> String {
        let old = edit.before.filter(|meta| meta.kind == Kind::File).map(|meta| (meta.size, disk::open(&edit.path)));
        let new = match &edit.after {
            Some(State::File { blob, size, .. }) => Some((*size, File::open(self.blobs.join(blob)))),
            _ => None,
        };
        if old.is_none() && new.is_none() {
            return String::new();
        }
        let label = |side: &Side, prefix| match side {
            Some(_) => format!("{prefix}/{}", name.trim_start_matches('/')),
            None => "/dev/null".into(),
        };
        let size = |side: &Side| side.as_ref().map_or(0, |(size, _)| *size);
        let header = format!("--- {}\n+++ {}\n", label(&old, 'a'), label(&new, 'b'));
        let (old_size, new_size) = (size(&old), size(&new));
        let fits = has_room && old_size.max(new_size) <= MAX_TEXT;
        match fits.then(|| text(old).zip(text(new))).flatten() {
            Some((old, new)) => {
                header + &TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new).unified_diff().to_string()
            }
            None => {
                let why = if fits { "not text" } else { "too large to show" };
                format!("{header}contents {why}: {old_size} bytes become {new_size}\n")
            }
        }
    }
}

/// The size and contents of one side, if it is a file.
type Side = Option<(u64, io::Result<File>)>;

/// A stray byte must not hide a script from the person who approves it, so such bytes are shown as escapes.
fn text(side: Side) -> Option<String> {
    let Some((_, file)) = side else { return Some(String::new()) };
    let (mut bytes, mut text, mut stray) = (Vec::new(), String::new(), 0);
    file.ok()?.take(MAX_TEXT).read_to_end(&mut bytes).ok()?;
    for chunk in bytes.utf8_chunks() {
        stray += chunk.invalid().len() + chunk.valid().matches('\0').count();
        text += &format!("{}{}", chunk.valid().replace('\0', "\\x00"), chunk.invalid().escape_ascii());
    }
    (stray <= 16.max(bytes.len() / 10)).then_some(text)
}
