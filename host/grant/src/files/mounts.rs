//! The granted paths, and where the guest sees them.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::deny::Deny;
use super::path_grant::PathGrant;
use super::protected::Protected;
use crate::path::{append, is_within, join};
use crate::refusal::Cause;

/// Among so few roots, a search is quicker than to hash each directory above a path.
const FEW_ROOTS: usize = 32;

/// A granted path on the host.
pub struct Root {
    pub(crate) host: PathBuf,
    /// The name that the operator has given it, which is the shortest by which a caller reaches it.
    pub(crate) name: PathBuf,
    /// False for a path that is missing, and for the plugin's state.
    pub(crate) is_offered: bool,
    pub(crate) writable: bool,
    /// Whether it is a single file.
    pub is_file: bool,
    /// Other absolute paths that deny rules know it by.
    names: Vec<PathBuf>,
    /// Its name in the guest, where a rename or a link makes that another than its own.
    alias: Option<PathBuf>,
}

/// A root's place in the guest's tree.
pub struct Mount {
    /// Where the guest sees it.
    pub guest: PathBuf,
    /// The granted path, with no symbolic link in it.
    pub host: PathBuf,
    /// False for an alias, which listings leave out.
    pub(crate) listed: bool,
    /// Whether an absolute path may lead here: it is the host's own name, or the grant spells it so.
    is_absolute: bool,
    writable_file: bool,
}

/// What a guest path stands for.
pub enum Location {
    /// This path on the host, whose links are not resolved yet.
    Host(PathBuf),
    /// A directory that exists only to lead to mounts.
    Virtual,
    /// Nothing that is granted.
    Nowhere,
}

/// Two different paths would have one name in the guest.
#[derive(Debug, thiserror::Error)]
#[error("{} and {} would both be `/{}` to the plugin; rename one with \"HOST::GUEST\"", first.display(), second.display(), guest.display())]
pub struct MountError {
    first: PathBuf,
    second: PathBuf,
    guest: PathBuf,
}

/// The file side of a grant.
#[derive(Default)]
pub struct Files {
    pub(crate) base: PathBuf,
    /// Longest first.
    pub(crate) roots: Vec<Root>,
    /// The first place of each host path in `roots`.
    root_places: HashMap<PathBuf, usize>,
    /// The places of those that have other names.
    aliased: Vec<usize>,
    /// Longest first.
    pub(crate) mounts: Vec<Mount>,
    /// The host's name for the plugin's own `/state`.
    state: Option<PathBuf>,
    deny: Deny,
    protected: Arc<Protected>,
}

impl Files {
    /// Mounts `paths` for a config in the canonical directory `base`.
    ///
    /// # Errors
    /// Two different paths would have one name in the guest.
    pub fn new(base: &Path, paths: &[PathGrant], deny: Deny, protected: Arc<Protected>) -> Result<Self, MountError> {
        let mut files = Self { base: base.into(), deny, protected, ..Self::default() };
        let (top, mut places) = (Path::new(""), HashMap::new());
        let written: HashSet<&PathBuf> = paths.iter().filter(|path| path.writable).map(|path| &path.host).collect();
        for path in paths {
            let climbs = path.guest.starts_with("..");
            files.mount(&mut places, path, path.guest.clone(), !climbs && !path.is_state, path.is_absolute)?;
            if !path.is_state {
                files.mount(&mut places, path, join(top, &path.spelled), climbs, true)?;
                files.mount(&mut places, path, join(top, &path.host), false, true)?;
            }

            let names = path.other_names(base);
            let writable = written.contains(&path.host);
            let alias = (!names.is_empty()).then(|| path.guest.clone());
            let name = Path::new(if path.is_absolute { "/" } else { "" }).join(&path.guest);
            let is_offered = !path.is_missing && !path.is_state;
            let (host, is_file) = (path.host.clone(), path.is_file);
            files.roots.push(Root { host, name, is_offered, writable, is_file, names, alias });
        }
        if let Some(state) = paths.iter().find(|path| path.is_state) {
            files.check_nothing_is_hidden_by(state)?;
            files.state = Some(state.host.clone());
        }
        files.roots.sort_by_key(|root| std::cmp::Reverse(root.host.as_os_str().len()));
        files.mounts.sort_by_key(|mount| std::cmp::Reverse(mount.guest.as_os_str().len()));
        for (place, root) in files.roots.iter().enumerate() {
            files.root_places.entry(root.host.clone()).or_insert(place);
            if !root.names.is_empty() {
                files.aliased.push(place);
            }
        }
        Ok(files)
    }

    /// `places` has the place of each guest path in `mounts`.
    fn mount(
        &mut self,
        places: &mut HashMap<PathBuf, usize>,
        path: &PathGrant,
        guest: PathBuf,
        listed: bool,
        is_absolute: bool,
    ) -> Result<(), MountError> {
        let (listed, writable_file) = (listed && !path.is_missing, path.is_file && path.writable);
        let place = *places.entry(guest.clone()).or_insert(self.mounts.len());
        match self.mounts.get_mut(place) {
            None => self.mounts.push(Mount { guest, host: path.host.clone(), listed, is_absolute, writable_file }),
            Some(mount) if mount.host == path.host => {
                mount.listed |= listed;
                mount.is_absolute |= is_absolute;
                mount.writable_file |= writable_file;
            }
            Some(mount) => return Err(MountError { first: mount.host.clone(), second: path.host.clone(), guest }),
        }
        Ok(())
    }

    /// A guest's `/state` is also its `state`, so it would take the writes that are meant for a granted one.
    fn check_nothing_is_hidden_by(&self, state: &PathGrant) -> Result<(), MountError> {
        for mount in self.mounts.iter().filter(|mount| mount.host != state.host) {
            let hidden = match mount.guest.as_os_str().is_empty() {
                true => Some(mount.host.join(&state.guest)).filter(|path| path.symlink_metadata().is_ok()),
                false => is_within(&mount.guest, &state.guest).then(|| mount.host.clone()),
            };
            if let Some(first) = hidden {
                return Err(MountError { first, second: state.host.clone(), guest: state.guest.clone() });
            }
        }
        Ok(())
    }

    /// The part of `host` below the plugin's own `/state`, if it lies there.
    pub(crate) fn in_state<'a>(&self, host: &'a Path) -> Option<&'a Path> {
        host.strip_prefix(self.state.as_ref()?).ok()
    }

    /// Whether a path, as effects show it, lies in the plugin's own `/state`.
    pub fn is_state(&self, name: &str) -> bool {
        self.in_state(&self.base.join(name)).is_some()
    }

    /// Whether a path, as a guest spells it, lies in the plugin's own `/state`.
    pub fn takes_for_state(&self, path: &str) -> bool {
        self.mount_of(&join(Path::new(""), path)).is_some_and(|mount| self.in_state(&mount.host).is_some())
    }

    /// Whether no path is granted.
    pub fn is_empty(&self) -> bool {
        self.roots.is_empty()
    }

    /// The deepest mount that covers `guest`.
    pub fn mount_of(&self, guest: &Path) -> Option<&Mount> {
        // A mount never covers a path that climbs higher than the mount does.
        let covers = |mount: &&Mount| guest.strip_prefix(&mount.guest).is_ok_and(|rest| !rest.starts_with(".."));
        self.mounts.iter().filter(|mount| is_within(guest, &mount.guest)).find(covers)
    }

    /// Whether a guest that is given `path` would find something granted under a relative name, though `path` starts
    /// at the root or at the home directory.
    pub fn takes_for_relative(&self, path: &str) -> bool {
        let guest = join(Path::new(""), path);
        let mount = self.mount_of(&guest);
        if !path.starts_with('/') {
            return Path::new(path).starts_with("~") && mount.is_some_and(|mount| mount.guest.as_os_str().is_empty());
        }
        match mount {
            Some(mount) => !mount.is_absolute,
            None => self.mounts_below(&guest).any(|mount| !mount.is_absolute),
        }
    }

    /// What `guest` stands for. It checks no authority.
    pub fn locate(&self, guest: &Path) -> Location {
        if let Some(mount) = self.mount_of(guest) {
            return Location::Host(append(&mount.host, guest.strip_prefix(&mount.guest).unwrap_or(guest)));
        }
        if guest.as_os_str().is_empty() || self.mounts.iter().any(|mount| is_within(&mount.guest, guest)) {
            return Location::Virtual;
        }
        // A single granted file is often replaced by way of a sibling, which `Reach` allows as scratch only.
        let beside = self.mounts.iter().find(|mount| mount.writable_file && mount.guest.parent() == guest.parent());
        match beside.zip(guest.file_name()) {
            Some((mount, name)) => Location::Host(mount.host.with_file_name(name)),
            None => Location::Nowhere,
        }
    }

    /// The listed mounts strictly below `guest`.
    pub fn mounts_below<'a>(&'a self, guest: &'a Path) -> impl Iterator<Item = &'a Mount> {
        self.mounts.iter().filter(move |mount| mount.listed && mount.guest != guest && is_within(&mount.guest, guest))
    }

    /// The deepest granted path at or above `host`.
    pub fn root_of(&self, host: &Path) -> Option<&Root> {
        if self.roots.len() <= FEW_ROOTS {
            return self.roots.iter().find(|root| is_within(host, &root.host));
        }
        host.ancestors().find_map(|above| self.root_places.get(above)).map(|place| &self.roots[*place])
    }

    /// Whether `host` is itself a granted path.
    pub fn is_root(&self, host: &Path) -> bool {
        self.roots.iter().any(|root| root.host == host)
    }

    /// Whether the operator's grant allows the access.
    pub(crate) fn check(&self, host: &Path, write: bool, is_dir: &dyn Fn() -> bool) -> Result<(), Cause> {
        self.check_name(host, write, is_dir)?;
        match self.root_of(host) {
            Some(root) if root.writable || !write => Ok(()),
            Some(_) => Err(Cause::ReadOnly),
            None => Err(Cause::NotGranted),
        }
    }

    /// The part of [`Self::check`] that holds inside and outside the roots alike.
    pub(crate) fn check_name(&self, host: &Path, write: bool, is_dir: &dyn Fn() -> bool) -> Result<(), Cause> {
        if let Some(rest) = self.in_state(host) {
            // The directory is the plugin's own, so only the protected names are closed in it.
            return if Protected::default().hides(rest) { Err(Cause::Protected) } else { Ok(()) };
        }
        if self.protected.hides(host) || (write && self.protected.freezes(host)) {
            return Err(Cause::Protected);
        }
        let aliased = self.aliased.iter().map(|place| &self.roots[*place]);
        let mut aliases = aliased
            .filter_map(|root| Some((root, host.strip_prefix(&root.host).ok()?)))
            .flat_map(|(root, rest)| root.names.iter().map(move |name| append(name, rest)));
        let rule = (self.deny.rule_for(host, host, is_dir))
            .or_else(|| aliases.find_map(|name| self.deny.rule_for(&name, host, is_dir)))
            .or_else(|| self.deny.rule_by_shared_name(host, is_dir));
        rule.map_or(Ok(()), |rule| Err(Cause::DenyRule(rule.into())))
    }

    /// Its deny rules.
    pub fn deny(&self) -> &Deny {
        &self.deny
    }

    /// What no grant opens.
    pub fn protected(&self) -> &Protected {
        &self.protected
    }

    /// The granted paths that exist, with no symbolic link in them.
    pub fn offered_roots(&self) -> impl Iterator<Item = &Path> {
        self.roots.iter().filter(|root| root.is_offered).map(|root| root.host.as_path())
    }

    /// Whether the grant, with its deny rules, lets the absolute `host` be written.
    pub fn can_write(&self, host: &Path) -> bool {
        self.check(host, true, &|| host.is_dir()).is_ok()
    }

    /// The paths that are granted for writing, with no symbolic link in them.
    pub fn writable_roots(&self) -> impl Iterator<Item = &Path> {
        let roots = self.roots.iter().filter(|root| root.writable).map(|root| root.host.as_path());
        roots.filter(|root| self.in_state(root).is_none())
    }

    /// The paths that a guest knows by another name than their own: that name, and the path.
    pub fn aliases(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.roots.iter().filter_map(|root| Some((root.alias.as_deref()?, root.host.as_path())))
    }

    /// The other absolute names that deny rules know granted paths by: the path, and one such name.
    pub fn other_names(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.roots.iter().flat_map(|root| root.names.iter().map(|name| (root.host.as_path(), name.as_path())))
    }

    /// The paths at which [`Self::check`] can change its answer, but for names and deny rules.
    pub(crate) fn borders(&self) -> impl Iterator<Item = &PathBuf> {
        self.roots.iter().map(|root| &root.host).chain(&self.protected.of_config)
    }

    /// A host path as effects show it.
    pub fn display(&self, host: &Path) -> String {
        match host.strip_prefix(&self.base) {
            Ok(rest) if rest.as_os_str().is_empty() => ".".into(),
            Ok(rest) => rest.to_string_lossy().into(),
            Err(_) => host.to_string_lossy().into(),
        }
    }
}
