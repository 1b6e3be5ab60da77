//! The plugins of a workspace, for an operator who wants to know what is installed and whether it runs.

use cofferdam_internal_policy::plugin_of;
use cofferdam_internal_sandbox::Wasm;
use serde::Serialize;

use super::load::read_wasm;
use super::{Catalog, Origin, bundled};

/// One plugin, as `plugin list` shows it.
#[derive(Debug, Serialize)]
pub struct Installed {
    /// Its name.
    pub name: String,
    /// Absent for a bundled one.
    pub file: Option<String>,
    /// `sha256:` and hex, unless its file cannot be read.
    pub digest: Option<String>,
    /// Whether the config has a `digest` for it.
    pub pinned: bool,
    /// Whether the config leaves it on.
    pub enabled: bool,
    /// Empty unless it loads.
    pub tools: Vec<String>,
    /// Why it does not load.
    pub problem: Option<String>,
}

impl Catalog {
    /// Every plugin by name, with one item for each file where two have one name. It compiles what a listing would.
    pub async fn inventory(&self) -> Vec<Installed> {
        let plugins = self
            .entries
            .iter()
            .filter(|(name, entry)| !self.is_upstream(name) && self.ready_part(name, entry).is_none());
        self.load_each(plugins.collect()).await;
        let (listing, mut all) = (self.list_ready(), Vec::new());
        for (name, origins) in self.entries.iter().map(|(name, entry)| (name, &entry.origins)).chain(&self.disabled) {
            let stop = self.entries.get(name).and_then(|entry| entry.loaded.get()?.as_ref().err());
            let tools = listing.tools.iter().map(|tool| &tool.name).filter(|tool| plugin_of(tool) == name);
            for origin in origins {
                let wasm = match origin {
                    Origin::Upstream => continue,
                    Origin::Bundled => bundled::wasm(name),
                    Origin::File(path) => read_wasm(path).ok().map(Wasm::new),
                };
                all.push(Installed {
                    name: name.clone(),
                    file: origin.file().map(|file| self.config.portable(file)),
                    digest: wasm.map(|wasm| format!("sha256:{}", wasm.digest())),
                    pinned: self.config.pinned(name).is_some(),
                    enabled: !self.config.is_disabled(name),
                    tools: tools.clone().cloned().collect(),
                    problem: stop.map(|stop| stop.message.clone()),
                });
            }
        }
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }
}
