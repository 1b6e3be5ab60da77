//! Wassette's `policy.yaml` as grants. Where the two cannot say the same, the grant is the narrower, and says so.

mod network;
mod policy;
mod storage;
mod weight;

use std::path::Path;

pub(super) use policy::Policy;
use policy::Resources;
use serde::Serialize;

const MAX_MEMORY: u64 = 4 << 30;

/// The keys for `[plugins.NAME]`, and all of the policy that they do not cover.
#[derive(Default, Serialize)]
pub(super) struct Imported {
    read: Vec<String>,
    write: Vec<String>,
    deny: Vec<String>,
    http: Vec<String>,
    pub(super) memory: Option<String>,
    pub(super) left_out: Vec<Gap>,
}

#[derive(Serialize)]
pub(super) struct Gap {
    pub(super) what: String,
    pub(super) why: String,
}

impl Imported {
    pub(super) fn lists(&self) -> [(&'static str, &[String]); 4] {
        [("read", &self.read), ("write", &self.write), ("deny", &self.deny), ("http", &self.http)]
    }

    pub(super) fn is_empty(&self) -> bool {
        self.memory.is_none() && self.lists().iter().all(|(_, items)| items.is_empty())
    }

    pub(super) fn leave(&mut self, what: impl Into<String>, why: impl Into<String>) {
        self.left_out.push(Gap { what: what.into(), why: why.into() });
    }
}

impl Policy {
    /// Relative paths start at `base`. With `private_network`, a granted name can lead to any address.
    pub(super) fn translate(&self, base: &Path, private_network: bool) -> Imported {
        let (mut imported, permissions) = (Imported::default(), &self.permissions);
        permissions.storage.iter().for_each(|rules| storage::translate(rules, base, &mut imported));
        permissions.network.iter().for_each(|rules| network::translate(rules, private_network, &mut imported));
        for variable in permissions.environment.iter().flat_map(|rules| rules.allowed()) {
            let why = "a plugin inherits no variable; give its value in `env`, or a credential in `secrets`";
            imported.leave(format!("environment {}", variable.key), why);
        }
        permissions.resources.iter().for_each(|resources| limits(resources, &mut imported));
        permissions.other.keys().for_each(|key| imported.leave(key, "Cofferdam has nothing like it"));
        for key in self.other.keys().filter(|key| !["$schema", "description"].contains(&key.as_str())) {
            imported.leave(key, "it is not under `permissions`");
        }
        imported
    }
}

fn limits(resources: &Resources, imported: &mut Imported) {
    let levels = [resources.limits.as_deref(), Some(resources)];
    for key in levels.iter().flatten().flat_map(|level| level.other.keys()) {
        imported.leave(format!("resources {key}"), "Cofferdam bounds a call by `limits.time`, `disk` and `transfer`");
    }
    let Some(bytes) = levels.iter().flatten().filter_map(|level| level.memory).map(|memory| memory.0).min() else {
        return;
    };
    if bytes > MAX_MEMORY {
        imported.leave("memory above 4GiB", "a call cannot be given more");
    }
    let bytes = bytes.min(MAX_MEMORY);
    let units = [("GiB", 30), ("MiB", 20), ("KiB", 10), ("B", 0)];
    let unit = units.into_iter().find(|(_, shift)| bytes.trailing_zeros() >= *shift);
    imported.memory = unit.map(|(unit, shift)| format!("{}{unit}", bytes >> shift));
}

fn add(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.push(item);
    }
}
