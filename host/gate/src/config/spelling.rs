//! Host paths, as the config would spell them.

use std::path::{Path, PathBuf};

use cofferdam_internal_sandbox::{PathGrant, host_path};

use super::Config;

fn below(spelling: &str, rest: &Path) -> String {
    let parts =
        Path::new(spelling).components().chain(rest.components()).filter(|part| *part != std::path::Component::CurDir);
    Some(parts.collect::<PathBuf>().to_string_lossy().into_owned())
        .filter(|name| !name.is_empty())
        .unwrap_or(".".into())
}

impl Config {
    /// The path that a grant's `HOST` or `HOST::GUEST` opens.
    pub(crate) fn granted_host(&self, spelling: &str) -> PathBuf {
        let base = &self.workspace.base;
        PathGrant::assumed(base, spelling, false)
            .map_or_else(|_| host_path(base, spelling), |grant| grant.host().into())
    }

    /// A name for the absolute `path` that means the same in another checkout: relative to the config if it lies below
    /// that, and otherwise starting as a grant above it does, with `~` or `..`.
    pub(crate) fn portable(&self, path: &Path) -> String {
        let granted = self
            .plugins
            .values()
            .flat_map(|entry| entry.read.iter().chain(&entry.write).chain(&entry.private).chain(&entry.untrusted));
        let mut starts = ["."].into_iter().chain(granted.filter_map(|spelling| spelling.get_ref().split("::").next()));
        let name = starts
            .find_map(|start| Some(below(start, path.strip_prefix(host_path(&self.workspace.base, start)).ok()?)));
        match name.unwrap_or_else(|| path.to_string_lossy().into()) {
            // A directory that is really called `~` is not the home directory.
            name if host_path(&self.workspace.base, &name) != path => format!("./{name}"),
            name => name,
        }
    }

    /// A grant of `path` under which `plugin` finds it by the name that it has today.
    pub(crate) fn spelling(&self, plugin: &str, path: &Path) -> String {
        let granted = self.entry(plugin).into_iter().flat_map(|entry| entry.read.iter().chain(&entry.write));
        let above = granted.filter_map(|spelling| {
            Some((spelling.get_ref(), path.strip_prefix(self.granted_host(spelling.get_ref())).ok()?))
        });
        match above.min_by_key(|(_, rest)| rest.as_os_str().len()) {
            Some((spelling, rest)) => spelling.split("::").map(|side| below(side, rest)).collect::<Vec<_>>().join("::"),
            None => self.portable(path),
        }
    }
}
