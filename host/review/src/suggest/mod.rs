//! The smallest part of today's grants that covers what calls have done, and the `[[targets]]` entries that are missing.

mod paths;
mod requests;
mod targets;

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_internal_grant::{Access, ChangeKind, host_path};
use serde::{Deserialize, Serialize};

use self::paths::{Need, Paths};
use self::requests::Requests;
pub use self::targets::TargetDraft;
use crate::sending;
use cofferdam_internal_config::Config;
use cofferdam_internal_config::lock::Lock;
use cofferdam_internal_gate::catalog::Loaded;
use cofferdam_internal_gate::{Event, Filter, Gate, Ledger, LedgerError, Outcome};
use cofferdam_internal_policy::{Status, plugin_of};

/// More entries than this in one place give way to that place, since nobody would keep such a list.
const MAX_SIBLINGS: usize = 12;

/// A grant for one plugin.
#[derive(Debug, Default, Serialize)]
pub struct Suggestion {
    /// Its name.
    pub plugin: String,
    /// The calls that it rests on.
    pub calls: u64,
    /// Whether some calls were erased or pruned, or read more than a record lists.
    pub incomplete: bool,
    /// For `read`.
    pub read: Vec<String>,
    /// For `write`.
    pub write: Vec<String>,
    /// For `http`.
    pub http: Vec<String>,
    /// What calls used and the config does not grant, as under a one-off grant. It is left out of the above.
    pub ungranted: BTreeSet<String>,
    /// For an upstream: a `read_only` with the tools that it says change nothing, if that adds any. Its reads are not observed, so
    /// nothing is suggested for its grant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only: Option<Vec<String>>,
    /// For `[[targets]]`.
    pub targets: Vec<TargetDraft>,
}

/// What the calls of one plugin have used, within today's grant.
struct Used {
    suggestion: Suggestion,
    paths: Paths,
    requests: Requests,
}

impl Used {
    fn new(config: &Config, plugin: &str) -> Self {
        let suggestion = Suggestion { plugin: plugin.into(), ..Suggestion::default() };
        Self { suggestion, paths: Paths::new(config, plugin), requests: Requests::new(config.entry(plugin)) }
    }

    fn add(&mut self, config: &Config, event: Event) {
        let named =
            event.payload.as_ref().and_then(|payload| BTreeMap::<String, Access>::deserialize(&payload["named"]).ok());
        let Some(Outcome { status, effects, .. }) = Outcome::from_event(event) else {
            self.suggestion.incomplete = true;
            return;
        };
        self.suggestion.calls += 1;
        self.suggestion.incomplete |= effects.omitted > 0;
        let mut needs: Vec<(String, Need)> = effects.read.iter().map(|name| (name.clone(), Need::Read)).collect();
        if status == Status::Ok {
            let named = named.into_iter().flatten();
            needs.extend(
                named.map(|(name, access)| (name, if access == Access::Write { Need::Write } else { Need::Read })),
            );
            let need = |kind| if kind == ChangeKind::Modify { Need::Write } else { Need::Replace };
            needs.extend(
                effects.own_changes().chain(&effects.staged).map(|change| (change.path.clone(), need(change.kind))),
            );
        }
        for (name, need) in needs {
            if !self.paths.add(&host_path(&config.workspace.base, &name), need) {
                self.suggestion
                    .ungranted
                    .insert(format!("{} {name}", if need == Need::Read { "read" } else { "write" }));
            }
        }
        for request in &effects.requests {
            self.suggestion.ungranted.extend(self.requests.add(request).err().map(|rule| format!("http {rule}")));
        }
    }
}

pub(super) fn from_ledger(gate: &Gate, ledger: &Ledger) -> Result<Vec<Suggestion>, LedgerError> {
    let (config, mut is_pruned) = (gate.config(), false);
    let mut plugins: BTreeMap<String, Used> =
        config.configured().map(|name| (name.into(), Used::new(config, name))).collect();
    ledger.for_each(&Filter { kinds: vec!["call".into(), "prune".into()], ..Filter::default() }, |event| {
        is_pruned |= event.kind == "prune";
        let name = plugin_of(event.tool.as_deref().unwrap_or_default()).to_owned();
        let has_run =
            event.payload.as_ref().is_none_or(|payload| !payload["ran"].is_null() && payload["dry_run"] != true);
        if has_run && gate.catalog().has_plugin(&name) {
            plugins.entry(name).or_insert_with_key(|name| Used::new(config, name)).add(config, event);
        }
        Ok::<_, LedgerError>(())
    })?;
    let suggestion = |Used { suggestion, paths, requests }| {
        let (read, write) = paths.grants(config, &suggestion.plugin);
        Suggestion { read, write, http: requests.rules(), incomplete: suggestion.incomplete || is_pruned, ..suggestion }
    };
    Ok(plugins.into_values().map(suggestion).collect())
}

pub(super) fn add_drafts(config: &Config, suggestions: &mut [Suggestion], lock: &Lock, plugins: &[&Loaded]) {
    let senders = sending::without_entry(lock);
    for suggestion in suggestions {
        if config.upstreams.contains_key(&suggestion.plugin) {
            let loaded =
                plugins.iter().find(|loaded| loaded.name == suggestion.plugin).and_then(|loaded| loaded.upstream());
            let read_only = Some(loaded.map(|upstream| upstream.hinted_read_only()).unwrap_or_default());
            *suggestion = Suggestion {
                plugin: suggestion.plugin.clone(),
                calls: suggestion.calls,
                read_only,
                ..Suggestion::default()
            };
        }
        if let Some(loaded) = plugins.iter().find(|loaded| loaded.name == suggestion.plugin) {
            suggestion.targets = targets::drafts(loaded, &senders);
        }
    }
}
