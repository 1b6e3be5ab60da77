//! The text of the config, read under a lock so that it can be edited and written back.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use cofferdam_internal_config::{CONFIG_FILE, Config, Workspace};
use cofferdam_internal_text::decode;
use similar::{ChangeTag, TextDiff};

use crate::error::{Error, Result};

pub(crate) struct ConfigText {
    /// The config, after any link, so that a linked one stays a link.
    pub(crate) path: PathBuf,
    pub(crate) base: PathBuf,
    original: String,
    /// A lock on the config's directory, so that no command loses the edit of another.
    _lock: File,
}

impl ConfigText {
    /// Where there is no config, its text is empty. Nothing is written.
    pub(crate) fn open(workspace: &Workspace) -> Result<Self> {
        let base = workspace.base.clone();
        let path = workspace.config.clone().unwrap_or_else(|| base.join(CONFIG_FILE));
        let unreadable = |source| Error::ConfigUnreadable { path: path.clone(), source };
        let lock = File::open(&base).map_err(unreadable)?;
        // Some network file systems cannot lock a directory, which is no reason to refuse.
        _ = lock.lock();
        let original = if path.exists() { fs::read_to_string(&path).map_err(unreadable)? } else { String::new() };
        Ok(Self { path: path.canonicalize().unwrap_or(path), base, original, _lock: lock })
    }

    /// With no byte order mark, and with line feeds alone.
    pub(crate) fn text(&self) -> String {
        decode(self.original.as_bytes()).unwrap_or_default().replace("\r\n", "\n")
    }

    pub(crate) fn syntax(&self, error: toml_edit::TomlError) -> Error {
        Error::ConfigSyntax { path: self.path.clone(), source: error.into() }
    }

    /// What to write for `edited`. It is loaded from a copy first, so that a running host never meets one that is broken.
    pub(crate) fn checked(&self, edited: &str) -> Result<String> {
        let text = with_line_ends_of(&self.original, edited);
        let copy = tempfile::NamedTempFile::new().and_then(|mut copy| copy.write_all(text.as_bytes()).map(|()| copy));
        let copy = copy.map_err(Error::ConfigCopy)?;
        let workspace = Workspace { config: Some(copy.path().into()), base: self.base.clone() };
        let Err(error) = Config::load(workspace) else { return Ok(text) };
        let fault = error.render();
        let fault = fault.split_once(": ").filter(|(place, _)| place.contains(".tmp")).map_or(&*fault, |(_, why)| why);
        Err(Error::ConfigWouldBreak { fault: fault.into() })
    }
}

/// A new table goes at the very end, so that it comes between no comment and the table that the comment is about.
pub(crate) fn with_table(text: &str, table: &str) -> String {
    let gap = match text {
        _ if text.is_empty() || text.ends_with("\n\n") => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    format!("{text}{gap}{table}")
}

/// toml_edit writes line feeds alone. Each line that stays gets its own ending back, and a new one that of the first.
fn with_line_ends_of(original: &str, edited: &str) -> String {
    let body = decode(original.as_bytes()).unwrap_or_default();
    // The byte order mark stays too.
    let mut text = original[..original.len() - body.len()].to_owned();
    let endings: Vec<&str> = body.split_inclusive('\n').collect();
    let ending = |line: Option<usize>| {
        let line = line.and_then(|line| endings.get(line)).filter(|line| line.ends_with('\n')).or(endings.first());
        if line.is_some_and(|line| line.ends_with("\r\n")) { "\r\n" } else { "\n" }
    };
    let (old, new): (Vec<&str>, Vec<&str>) = (body.lines().collect(), edited.lines().collect());
    for change in TextDiff::from_slices(&old, &new).iter_all_changes().filter(|line| line.tag() != ChangeTag::Delete) {
        text.extend([change.value(), ending(change.old_index())]);
    }
    text
}
