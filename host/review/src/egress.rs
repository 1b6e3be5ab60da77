//! All that can send data out of the workspace, and where to.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_internal_config::Config;
use cofferdam_internal_config::lock::{Lock, PluginTerms};
use cofferdam_internal_grant::{Confinement, Endpoint, Requests};
use serde::Serialize;

use crate::held::is_covered;
use crate::sending::trusted_by;

/// One way out.
#[derive(Debug, Serialize)]
pub struct Egress {
    /// The name of the plugin, the upstream or the engine, or else the key of the config.
    pub from: String,
    /// `plugin`, `upstream`, `engine`, `webhook` or `state`.
    pub kind: &'static str,
    /// Methods and a URL pattern, a URL, or the variable that holds one.
    pub to: String,
    /// The proxy on the way.
    pub via: Option<String>,
    /// The tools that some role can send there with, those that can call them included.
    pub tools: BTreeSet<String>,
    /// Whether private data goes there with no approval.
    pub trusted: bool,
}

impl Egress {
    /// What goes out this way, in words.
    pub fn carries(&self) -> String {
        match self.kind {
            "engine" => "prompts, with all that its agents read".into(),
            "webhook" => "alerts, with no argument or result".into(),
            "state" => "the ledger, with every argument and result".into(),
            _ if self.tools.is_empty() => "its calls, of which none is known or allowed yet".into(),
            _ => Vec::from_iter(self.tools.iter().map(String::as_str)).join(", "),
        }
    }
}

pub(crate) fn all(config: &Config, lock: &Lock) -> Vec<Egress> {
    let plugins = lock.plugins.iter().filter(|(name, _)| !config.upstreams.contains_key(*name));
    let mut ways = Vec::from_iter(plugins.flat_map(|(name, plugin)| of_plugin(lock, name, plugin)));
    ways.extend(config.upstreams.keys().flat_map(|name| of_upstream(config, lock, name)));
    let fixed = |kind, from: &str, to, via, trusted| Egress {
        from: from.into(),
        kind,
        to,
        via,
        tools: BTreeSet::new(),
        trusted,
    };
    for (name, engine) in &lock.engines {
        let to = engine.base_url.clone().unwrap_or_else(|| format!("the provider {}", engine.provider));
        ways.push(fixed("engine", name, to, engine.proxy.clone(), true));
    }
    ways.extend(config.serve.public_webhook().map(|(to, via)| fixed("webhook", "serve.webhook", to, via, false)));
    ways.extend(
        config.shared.as_ref().map(|shared| fixed("state", "state.postgres", shared.public_postgres(), None, true)),
    );
    ways
}

/// `tool` if some role may call it, with the tools that may call it in turn.
fn callers_of<'a>(lock: &'a Lock, tool: &'a String) -> impl Iterator<Item = String> {
    let is_allowed = |tool: &&String| lock.callers().into_iter().any(|(_, role)| lock.holds(role, tool).is_some());
    let parents =
        lock.plugins.values().filter(move |plugin| plugin.calls.contains(tool)).flat_map(|plugin| plugin.tools.keys());
    Some(tool)
        .filter(is_allowed)
        .into_iter()
        .flat_map(move |tool| [tool].into_iter().chain(parents.clone().filter(is_allowed)))
        .cloned()
}

/// One way for each place, with all methods that any tool can send there.
fn of_plugin(lock: &Lock, name: &str, plugin: &PluginTerms) -> Vec<Egress> {
    let mut places = BTreeMap::<&[String], (Requests, BTreeSet<String>)>::new();
    for tool in plugin.tools.keys() {
        let mut held = Vec::from_iter(lock.callers().into_iter().filter_map(|(_, role)| lock.holds(role, tool)));
        held.dedup_by(|a, b| std::ptr::eq(*a, *b));
        let callers = BTreeSet::from_iter(callers_of(lock, tool));
        for requests in held.into_iter().flatten().flat_map(|hold| &hold.requests) {
            let (all, tools) = places.entry(&requests.urls).or_insert_with(|| (requests.clone(), BTreeSet::new()));
            // An empty list stands for every method.
            all.methods = match all.methods.is_empty() || requests.methods.is_empty() {
                true => Vec::new(),
                false => {
                    BTreeSet::from_iter(all.methods.iter().chain(&requests.methods)).into_iter().cloned().collect()
                }
            };
            tools.extend(callers.iter().cloned());
        }
    }
    let trusted = trusted_by(plugin);
    let way = |(requests, tools): (Requests, _)| Egress {
        from: name.into(),
        kind: "plugin",
        to: requests.to_string(),
        via: plugin.proxy.clone(),
        tools,
        trusted: requests.rules().iter().any(|rule| is_covered(rule, &trusted)),
    };
    places.into_values().map(way).collect()
}

/// It goes by the config, since the tools of an upstream that cannot be asked today are not known.
fn of_upstream(config: &Config, lock: &Lock, name: &str) -> Vec<Egress> {
    let (upstream, entry) = (&config.upstreams[name], config.entry(name));
    let places = match &upstream.endpoint {
        _ if config.is_disabled(name) => Vec::new(),
        Endpoint::Remote { url, .. } | Endpoint::OpenApi { url, .. } => vec![url.to_string()],
        Endpoint::Local { confinement: Confinement::None, .. } => vec!["anywhere, since it is not confined".into()],
        Endpoint::Local { .. } => entry.into_iter().flat_map(|entry| &entry.http).map(ToString::to_string).collect(),
    };
    let offered = lock.plugins.get(name).into_iter().flat_map(|terms| terms.tools.keys());
    let tools = BTreeSet::from_iter(offered.flat_map(|tool| callers_of(lock, tool)));
    let via = entry.and_then(|entry| entry.proxy.as_ref()).map(|proxy| proxy.get_ref().public());
    let way = |to| Egress {
        from: name.into(),
        kind: "upstream",
        to,
        via: via.clone(),
        tools: tools.clone(),
        trusted: upstream.trusted,
    };
    places.into_iter().map(way).collect()
}
