//! Which host paths one call holds.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::absolute::{misread_paths, words};
use super::tmp::{TMP, entry_of};
use crate::disk;
use crate::files::{Files, Location, STATE};
use crate::grant::{Grant, Narrowing};
use crate::path::{is_within, join};
use crate::refusal::{Access, Cause};

/// What can be done at a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Level {
    None,
    Read,
    Write,
}

/// What a guest wants of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Want {
    /// To learn what it is, or which held entries it lists. The directories above a held path allow this.
    Look,
    /// To read it.
    Read,
    /// To create, change or remove it.
    Write,
    /// To make it a directory. The missing parents of a path held for writing allow this.
    MakeDirectory,
}

impl Want {
    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::MakeDirectory)
    }

    /// Whether holding `held` is enough for this use of `host`.
    fn is_met_by(self, held: &Path, host: &Path) -> bool {
        is_within(host, held) || (matches!(self, Self::Look | Self::MakeDirectory) && is_within(held, host))
    }
}

/// The part of a grant that a tool asks for.
#[derive(Default)]
struct Held {
    all: bool,
    paths: Vec<PathBuf>,
    /// File names, held at any depth.
    names: Vec<String>,
    bound: bool,
}

impl Held {
    fn allows(&self, host: &Path, want: Want) -> bool {
        self.all || self.paths.iter().any(|held| want.is_met_by(held, host)) || self.has_name(host)
    }

    fn has_name(&self, path: &Path) -> bool {
        self.names.iter().any(|name| path.file_name().is_some_and(|last| last == name.as_str()))
    }
}

/// The file side of a call's authority.
pub struct Reach {
    grant: Arc<Grant>,
    narrowing: Option<Arc<Narrowing>>,
    read: Held,
    write: Held,
    /// Whether it holds the plugin's `/state`, which is no part of the paths above.
    holds_state: bool,
    /// Paths in unbound arguments that would name another granted path, since a leading slash makes no difference.
    misread: HashSet<PathBuf>,
    /// The entries of `/tmp` that the caller or the manifest means as real paths, and `/tmp` itself if it is meant so.
    pub(super) named_in_tmp: HashSet<PathBuf>,
}

impl Reach {
    pub(crate) fn new(grant: &Arc<Grant>, narrowing: Option<&Arc<Narrowing>>) -> Self {
        Self {
            grant: grant.clone(),
            narrowing: narrowing.cloned(),
            read: Held::default(),
            write: Held::default(),
            holds_state: false,
            misread: HashSet::new(),
            named_in_tmp: HashSet::new(),
        }
    }

    /// All that `grant` and a role's `narrowing` allow together.
    pub fn of_whole_grant(grant: &Arc<Grant>, narrowing: Option<&Arc<Narrowing>>) -> Self {
        let mut reach = Self::new(grant, narrowing);
        reach.hold_all(Access::Write);
        reach
    }

    /// The grant that it is a part of.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// The file side of its grant.
    pub fn files(&self) -> &Files {
        &self.grant.files
    }

    fn held(&mut self, access: Access) -> &mut Held {
        if access == Access::Write { &mut self.write } else { &mut self.read }
    }

    pub(crate) fn hold_all(&mut self, access: Access) {
        self.held(access).all = true;
    }

    /// Keeps a tool from taking a path in an argument that it does not bind for another, or for a private one.
    pub(crate) fn note_absolute_paths(&mut self, arguments: &Value) {
        let holds_all = self.read.all || self.write.all;
        if !holds_all && self.write.paths.is_empty() && self.write.names.is_empty() {
            return;
        }
        let (words, guest) = (words(arguments), |word: &&str| join(Path::new(""), word));
        self.named_in_tmp
            .extend(words.iter().filter(|word| word.contains(TMP)).filter_map(|word| entry_of(&guest(word))));
        if self.holds_state && self.files().mount_of(Path::new("")).is_some() {
            // Under a grant of `.`, a caller that names `state/x` means a file of the workspace.
            let is_shadowed =
                |word: &&&str| !word.starts_with('/') && word.contains('/') && self.files().takes_for_state(word);
            self.misread = words.iter().filter(is_shadowed).map(guest).collect();
        }
        if holds_all {
            self.misread.extend(misread_paths(&self.grant.files, words));
        }
    }

    /// Whether `guest` is an absolute path from an argument that has lost its leading slash, and now names another file.
    pub fn is_misread(&self, guest: &Path) -> bool {
        self.misread.contains(guest)
    }

    /// Holds a path from a manifest. Asking for what is not granted is no error until the guest reaches for it.
    pub(crate) fn hold_fixed(&mut self, access: Access, path: &str) {
        match path.strip_prefix("**/") {
            Some(name) => self.held(access).names.push(name.into()),
            None => {
                let guest = join(Path::new(""), path);
                let (named, below) = self.resolve(&guest);
                if named.first().is_some_and(|host| self.files().in_state(host).is_some()) {
                    self.holds_state |= path == STATE;
                    return;
                }
                self.named_in_tmp.extend(entry_of(&guest));
                self.held(access).paths.extend(named.into_iter().chain(below));
            }
        }
    }

    /// Holds the path in a bound argument, which must be within the grant.
    pub(crate) fn hold_named(&mut self, access: Access, path: &str) -> Result<(), Cause> {
        let (files, guest) = (self.files(), join(Path::new(""), path));
        if files.takes_for_relative(path) {
            return Err(Cause::NotGranted);
        }
        let (named, below) = self.resolve(&guest);
        // A caller that names `state/x` means a file of the workspace.
        if named.iter().any(|host| files.in_state(host).is_some()) {
            return Err(Cause::Protected);
        }
        let want = if access == Access::Write { Want::Write } else { Want::Look };
        // A last link that leads out is refused when it is followed, so that a tool can still remove or stat it.
        for host in named.iter().take(2) {
            let is_dir =
                || disk::stat(host).is_ok_and(|meta| meta.is_some_and(|meta| meta.kind == disk::Kind::Directory));
            self.check_granted(host, want, &is_dir).map_err(|cause| self.through_link(&named[0], host, cause))?;
        }
        if named.is_empty() && !below.iter().any(|host| self.check_granted(host, want, &|| true).is_ok()) {
            return Err(Cause::NotGranted);
        }
        self.named_in_tmp.extend(entry_of(&guest));
        let held = self.held(access);
        held.bound = true;
        held.paths.extend(named.into_iter().chain(below));
        held.paths.dedup();
        Ok(())
    }

    /// The host paths of `guest` (as spelled, after links in its directory, and after all links), and the mounts below
    /// it.
    fn resolve(&self, guest: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let files = self.files();
        let below = files.mounts.iter().filter(|mount| mount.guest != guest && is_within(&mount.guest, guest));
        let is_virtual = files.mount_of(guest).is_none();
        let below = below.filter(|mount| (mount.listed || is_virtual) && files.in_state(&mount.host).is_none());
        let below = below.map(|mount| mount.host.clone()).collect();
        let Location::Host(spelled) = files.locate(guest) else { return (Vec::new(), below) };
        let (entry, found) = files.walk(&spelled, false, disk::stat);
        let is_link = found.entry().is_ok_and(|meta| meta.kind == disk::Kind::Link);
        let target = is_link.then(|| files.walk(&entry, true, disk::stat).0);
        let target = target.filter(|target| files.root_of(target).is_some());
        let mut named: Vec<PathBuf> = [spelled, entry].into_iter().chain(target).collect();
        if !is_link {
            named.dedup();
        }
        (named, below)
    }

    /// The granted paths that bound arguments have named, as effects show them, each with what it is held for.
    pub fn named(&self) -> Vec<(String, Access)> {
        let bound =
            [(&self.read, Access::Read), (&self.write, Access::Write)].into_iter().filter(|(held, _)| held.bound);
        let held = bound.flat_map(|(held, access)| held.paths.iter().map(move |path| (path, access)));
        let granted = held.filter(|(path, _)| self.files().root_of(path).is_some());
        granted.map(|(path, access)| (self.files().display(path), access)).collect()
    }

    /// Whether an argument names this very file, and only to be read.
    pub fn is_named_to_read(&self, host: &Path) -> bool {
        self.read.bound && self.read.paths.iter().any(|path| path == host)
    }

    /// Whether arguments name what the call holds.
    pub fn is_bound(&self) -> bool {
        self.read.bound || self.write.bound
    }

    /// Whether the call could change a file.
    pub fn can_write(&self) -> bool {
        let asked = self.write.all || !self.write.paths.is_empty() || !self.write.names.is_empty();
        let writes_granted = asked
            && self.files().writable_roots().next().is_some()
            && self.narrowing.as_ref().is_none_or(|narrowing| !narrowing.write.is_empty());
        writes_granted || (self.holds_state && self.role_keeps_state())
    }

    fn role_keeps_state(&self) -> bool {
        self.narrowing.as_ref().is_none_or(|narrowing| narrowing.keeps_state)
    }

    fn check_granted(&self, host: &Path, want: Want, is_dir: &dyn Fn() -> bool) -> Result<(), Cause> {
        self.files().check(host, want.writes(), is_dir)?;
        let Some(narrowing) = &self.narrowing else { return Ok(()) };
        let holds = |paths: &[PathBuf]| paths.iter().any(|held| want.is_met_by(held, host));
        let allowed = holds(&narrowing.write) || (!want.writes() && holds(&narrowing.read));
        if allowed { Ok(()) } else { Err(Cause::Narrowed) }
    }

    /// Whether the call holds `host` for `want`. `is_dir` is asked only where a deny rule depends on it.
    ///
    /// # Errors
    /// Why it does not.
    pub fn check(&self, host: &Path, want: Want, is_dir: &dyn Fn() -> bool) -> Result<(), Cause> {
        if self.files().in_state(host).is_some() {
            self.files().check(host, want.writes(), is_dir)?;
            return match (self.holds_state, self.role_keeps_state()) {
                (true, true) => Ok(()),
                (true, false) => Err(Cause::Narrowed),
                (false, _) => Err(Cause::NotAsked),
            };
        }
        self.check_granted(host, want, is_dir)?;
        if self.write.allows(host, want) || (!want.writes() && self.read.allows(host, want)) {
            Ok(())
        } else if self.write.bound || (!want.writes() && self.read.bound) {
            Err(Cause::NotNamed)
        } else {
            Err(Cause::NotAsked)
        }
    }

    /// What [`Self::check`] allows at each path where that can change, parents first.
    pub fn levels(&self) -> Vec<(PathBuf, Level)> {
        let narrowed = self.narrowing.iter().flat_map(|narrowing| narrowing.read.iter().chain(&narrowing.write));
        let borders: BTreeSet<&PathBuf> =
            self.files().borders().chain(narrowed).chain(&self.read.paths).chain(&self.write.paths).collect();
        let mut levels: Vec<(PathBuf, Level)> = Vec::new();
        // Those of them that lie above the path, the nearest last.
        let mut above: Vec<(&PathBuf, Level)> = Vec::new();
        for path in borders {
            // A deny rule may be for one kind of entry, and a path can come to be of either.
            let allows = |want| [false, true].into_iter().any(|is_dir| self.check(path, want, &|| is_dir).is_ok());
            let level = if allows(Want::Write) {
                Level::Write
            } else if allows(Want::Read) {
                Level::Read
            } else {
                Level::None
            };
            while above.pop_if(|(above, _)| !is_within(path, above)).is_some() {}
            if level != above.last().map_or(Level::None, |(_, level)| *level) {
                above.push((path, level));
                levels.push((path.clone(), level));
            }
        }
        levels
    }

    /// Checks a path as effects show it, and returns it as the host knows it.
    pub(crate) fn recheck_effect(&self, access: Access, name: &str) -> Result<PathBuf, Cause> {
        let host = if name.starts_with('/') { name.into() } else { join(&self.files().base, name) };
        self.recheck(access, &host).map(|()| host)
    }

    /// Checks a path as a guest spelled it.
    pub(crate) fn recheck_spelling(&self, access: Access, guest: &str) -> Result<(), Cause> {
        let guest = join(Path::new(""), guest);
        let (named, _) = self.resolve(&guest);
        if named.is_empty() || self.is_misread(&guest) {
            return Err(Cause::NotGranted);
        }
        named.iter().try_for_each(|host| self.recheck(access, host))
    }

    /// Effects do not say which paths were directories, so those above a held path pass.
    fn recheck(&self, access: Access, host: &Path) -> Result<(), Cause> {
        self.check(host, if access == Access::Write { Want::MakeDirectory } else { Want::Look }, &|| host.is_dir())
    }

    /// Whether `host` lies beside a file held for writing, so that it may exist for as long as the call runs.
    pub fn allows_scratch(&self, host: &Path) -> bool {
        let files = self.files();
        let single_files = files.roots.iter().filter(|root| root.is_file).map(|root| &root.host);
        let mut beside = self.write.paths.iter().chain(single_files).filter(|held| held.parent() == host.parent());
        beside.any(|held| self.check(held, Want::Write, &|| false).is_ok())
            && files.check_name(host, true, &|| false).is_ok()
    }

    /// The cause to give for `real`, which was reached as `spelled`. A link out of the grant needs another fix than a
    /// path that was never in it.
    pub fn through_link(&self, spelled: &Path, real: &Path, cause: Cause) -> Cause {
        if spelled != real && self.files().root_of(real).is_none() { Cause::LinkLeadsOut } else { cause }
    }

    /// Whether the tool asks for every file of this name, and so is expected to look where there is none.
    pub fn is_sought(&self, guest: &Path) -> bool {
        self.read.has_name(guest)
    }
}
