//! Changes as a unified diff.

use std::fs::File;
use std::io::{Read, Take};
use std::time::Duration;

use cofferdam_internal_grant::Scrubber;
use cofferdam_internal_grant::disk::{self, Kind};
use similar::TextDiff;

use crate::changes::ChangeSet;
use crate::state::State;

/// A file larger than this is named with its sizes, and so is each file once the diff is this long.
pub(crate) const MAX_TEXT: u64 = 4 << 20;
/// After this long on one file, the diff is still correct, but may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_millis(500);

impl ChangeSet {
    /// The changes against the files as they are now. Every path is named, also where its contents are not shown.
    pub fn diff(&self) -> String {
        self.diff_without(&Scrubber::default())
    }

    /// [`Self::diff`] with `secrets` masked.
    pub fn diff_without(&self, secrets: &Scrubber) -> String {
        let mut diff = Diff::new(secrets);
        for edit in &self.edits {
            let old = edit.before.and_then(|meta| match meta.kind {
                Kind::File => Some(Side::File(meta.size, disk::open(&edit.path).ok().map(|file| file.take(MAX_TEXT)))),
                Kind::Directory => Some(Side::Directory),
                Kind::Link => Some(Side::Link),
                Kind::Other => None,
            });
            let new = edit.after.as_ref().map(|state| match state {
                State::File { size, .. } => Side::File(*size, self.contents(state, edit.from.as_deref()).ok()),
                State::Directory { .. } => Side::Directory,
                State::Link { .. } => Side::Link,
            });
            diff.add(&edit.name, old, new);
            if let (Some(State::File { traits: Some(after), .. }), None) = (&edit.after, &edit.from) {
                let before = edit.before.filter(|meta| meta.kind == Kind::File).map(|meta| meta.mode & 0o777);
                diff.add_mode(&edit.name, before, after.mode & 0o777);
            }
        }
        diff.text
    }
}

/// What stands at a path on one side of a diff.
pub(crate) enum Side {
    /// Its size, and its contents if they can be had.
    File(u64, Option<Take<File>>),
    Directory,
    Link,
}

/// Why a diff gives only the sizes of a file.
#[derive(Debug, thiserror::Error)]
enum NotShown {
    #[error("too large to show")]
    TooLarge,
    #[error("not available")]
    Unavailable,
    #[error("not text")]
    NotText,
}

/// A diff that is being written.
pub(crate) struct Diff<'a> {
    pub(crate) text: String,
    /// They are masked before lines are compared, since the diff's own marks would break up a secret of several lines.
    secrets: &'a Scrubber,
}

impl<'a> Diff<'a> {
    pub(crate) fn new(secrets: &'a Scrubber) -> Self {
        Self { text: String::new(), secrets }
    }

    /// Whether files are only named from here on.
    pub(crate) fn is_full(&self) -> bool {
        self.text.len() as u64 >= MAX_TEXT
    }

    /// A name cannot forge a line of the diff.
    fn escaped(&self, name: &str) -> String {
        let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
        self.secrets.text(name).chars().map(escape).collect()
    }

    /// Names a mode that has changed, or that lets a new file be run or be written by anyone.
    fn add_mode(&mut self, name: &str, before: Option<u32>, after: u32) {
        if before.map_or(after & 0o113 != 0, |before| before != after) {
            self.text += &format!("set the mode of {} to {after:o}\n", self.escaped(name));
        }
    }

    pub(crate) fn add(&mut self, name: &str, old: Option<Side>, new: Option<Side>) {
        let name = self.escaped(name);
        if let (Some(Side::Directory), Some(Side::Directory)) = (&old, &new) {
            self.text += &format!("set the times of directory {name}\n");
            return;
        }
        let line = |verb: &str, side: &Option<Side>| match side {
            Some(Side::Directory) => format!("{verb} directory {name}\n"),
            Some(Side::Link) => format!("{verb} link {name}\n"),
            _ => String::new(),
        };
        let file = |side| match side {
            Some(Side::File(size, contents)) => Some((size, contents)),
            _ => None,
        };
        let (deleted, created) = (line("delete", &old), line("create", &new));
        let contents = self.contents(&name, file(old), file(new));
        self.text.extend([deleted, contents, created]);
    }

    fn contents(&self, name: &str, old: Contents, new: Contents) -> String {
        if old.is_none() && new.is_none() {
            return String::new();
        }
        let label = |side: &Contents, prefix| match side {
            Some(_) => format!("{prefix}/{}", name.trim_start_matches('/')),
            None => "/dev/null".into(),
        };
        let size = |side: &Contents| side.as_ref().map_or(0, |(size, _)| *size);
        let header = format!("--- {}\n+++ {}\n", label(&old, 'a'), label(&new, 'b'));
        let (old_size, new_size) = (size(&old), size(&new));
        let fits = !self.is_full() && old_size.max(new_size) <= MAX_TEXT;
        let texts =
            if fits { self.read(old).and_then(|old| Ok((old, self.read(new)?))) } else { Err(NotShown::TooLarge) };
        match texts {
            Ok((old, new)) => {
                header + &TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(&old, &new).unified_diff().to_string()
            }
            Err(why) => format!("{header}contents {why}: {old_size} bytes become {new_size}\n"),
        }
    }

    /// A stray byte must not hide a script from the person who approves it, so such bytes are shown as escapes.
    fn read(&self, side: Contents) -> Result<String, NotShown> {
        let Some((_, file)) = side else { return Ok(String::new()) };
        let (mut bytes, mut text, mut stray) = (Vec::new(), String::new(), 0);
        file.and_then(|file| file.take(MAX_TEXT).read_to_end(&mut bytes).ok()).ok_or(NotShown::Unavailable)?;
        for chunk in self.secrets.bytes(&bytes).utf8_chunks() {
            stray += chunk.invalid().len() + chunk.valid().matches('\0').count();
            text += &format!("{}{}", chunk.valid().replace('\0', "\\x00"), chunk.invalid().escape_ascii());
        }
        if stray <= 16.max(bytes.len() / 10) { Ok(text) } else { Err(NotShown::NotText) }
    }
}

/// The size and contents of one side, if it is a file.
type Contents = Option<(u64, Option<Take<File>>)>;
