//! Where a caller's paths start, and which path it may have meant by one that is not granted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::reach::{Level, Reach, Want};
use crate::files::Root;
use crate::grant::{Grant, Narrowing};
use crate::path::{append, join};
use crate::refusal::Access;

/// A wrong start of a path is seldom longer.
const MAX_DROPPED: usize = 16;
/// Each is looked at on the disk.
const MAX_ROOTS_TRIED: usize = 64;

/// All the paths that a plugin's grant and a role allow together.
pub struct Roots {
    reach: Reach,
    /// The paths that the role names.
    narrowed: Vec<PathBuf>,
}

/// A path that the caller can use, and that ends as a refused one does.
pub struct NearMiss {
    /// As a caller spells it.
    pub path: String,
    /// Whether it keeps all of the refused path but for a misspelt name of its root.
    pub is_whole: bool,
}

impl Roots {
    /// Those of `grant`, under a role's `narrowing`.
    pub fn new(grant: &Arc<Grant>, narrowing: Option<&Arc<Narrowing>>) -> Self {
        let reach = Reach::of_whole_grant(grant, narrowing);
        let narrowed = narrowing.into_iter().flat_map(|narrowing| narrowing.read.iter().chain(&narrowing.write));
        Self { reach, narrowed: narrowed.cloned().collect() }
    }

    fn offered(&self) -> impl Iterator<Item = &Root> {
        self.reach.files().roots.iter().filter(|root| root.is_offered)
    }

    /// Each path at which access begins or changes, as a caller spells it.
    pub fn named(&self) -> BTreeMap<String, Level> {
        let files = self.reach.files();
        let narrowed = self.narrowed.iter().filter_map(|host| Some((files.root_of(host)?, host.clone())));
        let places = self.offered().map(|root| (root, root.host.clone())).chain(narrowed);
        let named = places.filter(|(root, _)| root.is_offered).filter_map(|(root, host)| {
            let allows = |want| self.reach.check(&host, want, &|| host.is_dir()).is_ok();
            let level =
                [(Want::Write, Level::Write), (Want::Read, Level::Read)].into_iter().find(|(want, _)| allows(*want));
            Some((spelled(root, host.strip_prefix(&root.host).ok()?), level?.1))
        });
        named.collect()
    }

    /// The path in a root that has the longest end of `target`. It exists and can be read, or for a write it can be
    /// written and its directory exists, so this tells the caller nothing that it could not find out.
    pub fn near_miss(&self, access: Access, target: &str) -> Option<NearMiss> {
        let guest = join(Path::new(""), target);
        let names: Vec<_> = guest.iter().collect();
        let mut ends =
            (0..names.len().min(MAX_DROPPED)).map(|dropped| (dropped, PathBuf::from_iter(&names[dropped..])));
        let find = |(dropped, end): (usize, PathBuf), may_be_new: bool| {
            self.offered().take(MAX_ROOTS_TRIED).find_map(|root| {
                let follows_root = dropped > 0 && root.host.file_name() == Some(names[dropped - 1]);
                let is_root = root.host.file_name() == Some(end.as_os_str());
                let rest = if is_root { Path::new("") } else { &end };
                let is_whole = follows_root || is_root || (dropped == 0 && !target.starts_with('/'));
                let fits = self.allows(access, &append(&root.host, rest), may_be_new && is_whole);
                fits.then(|| NearMiss { path: spelled(root, rest), is_whole })
            })
        };
        // For a new file the shortest end comes first, so that `repo/a` is not taken for a directory in `repo`.
        let existing = ends.clone().find_map(|end| find(end, false));
        existing.or_else(|| ends.by_ref().rev().find_map(|end| find(end, access == Access::Write)))
    }

    fn allows(&self, access: Access, host: &Path, may_be_new: bool) -> bool {
        let want = if access == Access::Write { Want::Write } else { Want::Read };
        let new = || Some(host.parent()?.canonicalize().ok().filter(|dir| dir.is_dir())?.join(host.file_name()?));
        let real = host.canonicalize().ok().or_else(|| if may_be_new { new() } else { None });
        real.is_some_and(|real| {
            [host, &real].iter().all(|path| self.reach.check(path, want, &|| real.is_dir()).is_ok())
        })
    }
}

fn spelled(root: &Root, rest: &Path) -> String {
    let path = append(&root.name, rest);
    if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy().into() }
}
