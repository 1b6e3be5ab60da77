//! Plugins and roles as a reviewer reads them.

mod capability;
mod role;
mod upstream;

pub use capability::Capability;
use capability::capabilities;
pub(super) use role::roles;
pub use role::{RoleSummary, RoleTool};
use serde::Serialize;
pub use upstream::UpstreamSummary;

use cofferdam_internal_config::Config;
use cofferdam_internal_config::lock::Lock;
use cofferdam_internal_gate::catalog::{Code, Loaded};

/// One tool.
#[derive(Debug, Serialize)]
pub struct ToolSummary {
    /// `PLUGIN_FUNCTION`.
    pub name: String,
    /// What its author tells a model.
    pub description: String,
    /// What it asks for, in words.
    pub asks: Vec<String>,
    /// What it can hold.
    pub effective: Vec<Capability>,
}

/// One plugin.
#[derive(Debug, Serialize)]
pub struct PluginSummary {
    /// Its name.
    pub name: String,
    /// Absent for a bundled one, and for an upstream.
    pub file: Option<String>,
    /// Present for an upstream.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upstream: Option<UpstreamSummary>,
    /// `sha256:` and hex.
    pub digest: String,
    /// Why this code was accepted, if the lock says.
    pub reason: Option<String>,
    /// What its author says of it.
    pub description: String,
    /// The interfaces that its code imports.
    pub imports: Vec<String>,
    /// The lines of its grant.
    pub granted: Vec<String>,
    /// The tools that it may call, each with what that holds.
    #[serde(skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub calls: std::collections::BTreeMap<String, Vec<Capability>>,
    /// Its tools.
    pub tools: Vec<ToolSummary>,
}

pub(super) fn plugin(config: &Config, lock: &Lock, accepted: Option<&Lock>, loaded: &Loaded) -> PluginSummary {
    let tool =
        |(offered, tool): (&cofferdam_internal_gate::catalog::Offered, &cofferdam_internal_grant::Tool)| ToolSummary {
            name: offered.info.name.clone(),
            description: tool.description.clone(),
            asks: tool.asks.iter().map(ToString::to_string).collect(),
            effective: capabilities(config, &loaded.name, lock.holds(None, &offered.info.name).unwrap_or_default()),
        };
    let mut granted = Vec::new();
    if let Some(entry) = config.entry(&loaded.name) {
        let lists = [
            ("read", &entry.read),
            ("write", &entry.write),
            ("deny", &entry.deny),
            ("http", &entry.http),
            ("trusted", &entry.trusted),
            ("calls", &entry.calls),
        ];
        granted.extend(lists.into_iter().flat_map(|(key, list)| list.iter().map(move |item| format!("{key} {item}"))));
        granted.extend(entry.private_network.then(|| "private addresses".into()));
        granted.extend(
            entry.proxy.iter().map(|proxy| format!("proxy {}, for all its requests", proxy.get_ref().public())),
        );
        for (name, secret) in &entry.secrets {
            let in_query = secret.query.as_ref().map(|_| format!(", in the URL as {}", secret.place()));
            granted.push(format!("secret {name} for {}{}", secret.host, in_query.unwrap_or_default()));
        }
        granted.extend(entry.state.then(|| "state".into()));
        granted.extend(entry.signer.iter().map(|key| format!("only code that {key} has signed")));
        granted.extend(entry.secret_env.iter().map(|name| format!("secret {name} in its environment")));
        granted.extend(entry.env.keys().map(|name| format!("env {name}")));
    }
    let digest = format!("sha256:{}", loaded.digest());
    let accepted = accepted.and_then(|lock| lock.plugins.get(&loaded.name)).filter(|terms| terms.digest == digest);
    PluginSummary {
        name: loaded.name.clone(),
        file: loaded.file.as_ref().map(|file| config.portable(file)),
        digest,
        reason: accepted.and_then(|terms| terms.reason.clone()),
        description: loaded.manifest().description.clone(),
        upstream: loaded.upstream().map(|upstream| UpstreamSummary::of(loaded, upstream)),
        imports: if let Code::Plugin(plugin) = &loaded.code { plugin.imports() } else { Vec::new() },
        granted,
        calls: lock
            .plugins
            .get(&loaded.name)
            .into_iter()
            .flat_map(|terms| &terms.calls)
            .map(|tool| {
                (
                    tool.clone(),
                    capabilities(
                        config,
                        cofferdam_internal_policy::plugin_of(tool),
                        lock.holds(None, tool).unwrap_or_default(),
                    ),
                )
            })
            .collect(),
        tools: loaded.tools.iter().zip(&loaded.manifest().tools).map(tool).collect(),
    }
}
