//! Which paths a confined program may see.
//!
//! Its reads are not observed, so all that it must not read has to be out of its sight before it is called.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_grant::path::is_within;
use cofferdam_internal_grant::{Cause, Deny, Grant, Level, Narrowing, Reach, Want, disk, is_within_any_case};

use crate::program::Program;

/// Bundles of certificates are far smaller.
const MAX_BUNDLE: u64 = 4 << 20;

/// The files of one program under one grant and one role.
pub struct Sight {
    reach: Reach,
    /// Where access begins or changes, parents first.
    pub(crate) starts: Vec<(PathBuf, Level)>,
    /// The paths that the grant names and the role leaves.
    named: Vec<PathBuf>,
    /// The directories that get an overlay. None lies in another.
    pub(crate) tops: Vec<PathBuf>,
    /// The program's own files and directories.
    pub(crate) code: Vec<PathBuf>,
    /// The directories among those that it has no use for.
    unused: Vec<PathBuf>,
}

impl Sight {
    /// With no `program`, it has only the grant.
    pub fn new(grant: &Arc<Grant>, narrowing: Option<&Arc<Narrowing>>, program: Option<&Program>) -> Self {
        let reach = Reach::of_whole_grant(grant, narrowing);
        let is_left = |root: &&Path| reach.check(root, Want::Look, &|| root.is_dir()).is_ok();
        let named = grant.files.offered_roots().filter(is_left).map(Into::into).collect();
        let code = program.iter().flat_map(|program| program.code()).map(Into::into).collect();
        let unused = program.map(Program::unused).unwrap_or_default();
        let mut sight = Self { reach, starts: Vec::new(), named, tops: Vec::new(), code, unused };
        let is_open =
            |(path, level): &(PathBuf, Level)| *level != Level::None && path.exists() && !sight.is_kept_private(path);
        sight.starts = sight.reach.levels().into_iter().filter(is_open).collect();
        // A single file is shown in its directory, where it can be replaced by way of a sibling.
        let directories =
            sight.starts.iter().filter_map(|(path, _)| if path.is_dir() { Some(&**path) } else { path.parent() });
        let mut tops = Vec::from_iter(directories.map(Path::to_path_buf));
        tops.sort();
        tops.dedup_by(|below, above| is_within(below, above));
        Self { tops, ..sight }
    }

    pub(crate) fn grant(&self) -> &Grant {
        self.reach.grant()
    }

    /// The paths at which its sight begins, as effects show them.
    pub fn roots(&self) -> impl Iterator<Item = String> {
        self.starts.iter().map(|(path, _)| self.reach.files().display(path))
    }

    fn private_root(&self) -> Option<&PathBuf> {
        self.named.iter().find(|root| self.grant().labels.of_path(root).private)
    }

    /// A private path that it can see, as effects show it.
    pub fn private(&self) -> Option<String> {
        self.private_root().map(|root| self.reach.files().display(root))
    }

    /// An untrusted path that it can see, as effects show it.
    pub fn untrusted(&self) -> Option<String> {
        let seen = || self.starts.iter().map(|(path, _)| path).chain(&self.code);
        let is_seen = |label: &&PathBuf| {
            seen().any(|path| is_within_any_case(path, label))
                || (seen().any(|path| is_within_any_case(label, path)) && self.shows(label, label.is_dir()))
        };
        self.grant().labels.untrusted.paths.iter().find(is_seen).map(|label| self.reach.files().display(label))
    }

    fn is_kept_private(&self, path: &Path) -> bool {
        let labels = &self.grant().labels;
        let is_named = |label: &PathBuf| self.named.iter().any(|root| is_within_any_case(root, label));
        labels.private.paths.iter().any(|label| is_within_any_case(path, label) && !is_named(label))
            || (labels.marked.has(path) && self.private_root().is_none())
    }

    /// Whether the entry at `path` is in sight, given that its directory is.
    pub(crate) fn shows(&self, path: &Path, is_dir: bool) -> bool {
        let leads_on =
            || self.starts.iter().map(|(start, _)| start).chain(&self.code).any(|start| is_within(start, path));
        let is_open = self.is_open_code(path, is_dir) || self.reach.check(path, Want::Look, &|| is_dir).is_ok();
        (is_open && !self.is_kept_private(path)) || (is_dir && leads_on())
    }

    /// Packages are installed in the protected state, so only what is closed inside one counts. Those that speak TLS
    /// bring their certificates in a `.pem` file.
    fn is_open_code(&self, path: &Path, is_dir: bool) -> bool {
        let Some(code) = self.code.iter().find(|code| is_within(path, code)) else { return false };
        let files = self.reach.files();
        let is_protected = files.protected().hides(path) && !files.protected().hides(code);
        if is_protected || (is_dir && self.unused.iter().any(|unused| unused == path)) {
            return false;
        }
        // An installation can have a hundred thousand files, so the directories above each are not judged again.
        let is_top = path == code || path.parent() == Some(code);
        let rule = if is_top { Deny::rule_for_kind } else { Deny::rule_for_entry };
        match rule(files.deny(), path, &|| is_dir) {
            None => true,
            Some(rule @ "*.pem") => files.deny().places(rule).next().is_none() && holds_only_certificates(path),
            Some(_) => false,
        }
    }

    /// Whether a change at `path` may be committed.
    pub(crate) fn check_change(&self, path: &Path, want: Want, is_dir: bool) -> Result<(), Cause> {
        self.reach.check(path, want, &|| is_dir)?;
        if self.is_kept_private(path) {
            return Err(Cause::BadRequest(
                "it is private, and hidden from a server whose grant does not name it".into(),
            ));
        }
        if self.code.iter().any(|code| is_within(path, code)) {
            return Err(Cause::BadRequest("it is part of the server's own program".into()));
        }
        Ok(())
    }

    /// Whether the entry at `path` is as open as the paths above it, which is all that Landlock can express.
    pub(crate) fn is_as_open_as_above(&self, path: &Path, is_dir: bool) -> bool {
        let is_written = self.starts.iter().any(|(start, level)| *level == Level::Write && is_within(path, start));
        self.shows(path, is_dir) && (!is_written || self.check_change(path, Want::Write, is_dir).is_ok())
    }
}

fn holds_only_certificates(path: &Path) -> bool {
    let mut text = String::new();
    disk::open(path).and_then(|file| file.take(MAX_BUNDLE).read_to_string(&mut text)).is_ok()
        && (text.len() as u64) < MAX_BUNDLE
        && text.split("-----BEGIN ").skip(1).all(|block| block.starts_with("CERTIFICATE-----"))
        && text.contains("-----BEGIN ")
}
