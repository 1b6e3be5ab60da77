//! The scopes of the kill switch that name something, since a switch for any other would be on and stop no call.

use std::collections::BTreeSet;

use cofferdam_internal_config::{Config, Workspace};
use cofferdam_internal_policy::{SwitchScope, plugin_of};
use cofferdam_internal_store::serving::OPERATOR;
use cofferdam_internal_store::{Filter, LedgerError, Stopped, Store, misused};
use cofferdam_internal_text::{did_you_mean, shorten};

use crate::catalog::{Servers, plugin_names};
use crate::gate::Gate;
use crate::rehearsal::Rehearsal;
use crate::runtime::Options;

/// A name that is this few edits from a known one is taken for a misspelling of it.
const NEAR_MISS: usize = 2;
/// How far back a tool is looked for in the ledger, so that a misspelt one is refused at once.
const RECENT_EVENTS: i64 = 50_000;

fn known_agents(store: &Store, config: &Config) -> Result<BTreeSet<String>, LedgerError> {
    let mut names = store.remembered_agents()?;
    names.extend(config.agent_names().chain(["default", OPERATOR]).map(Into::into));
    names.extend(store.tokens()?.into_iter().map(|token| token.name));
    Ok(names)
}

impl Gate {
    /// The names of the tools that are known with no compile, whoever may call them.
    pub fn tool_names(&self) -> BTreeSet<String> {
        self.catalog.list_ready().tools.into_iter().map(|tool| tool.name).collect()
    }

    /// Every scope that is known to name something: all, then the roles, the plugins, the tools and the agents.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn switch_scopes(&self) -> Result<Vec<SwitchScope>, LedgerError> {
        let mut scopes = vec![SwitchScope::All];
        scopes.extend(self.config().policy.roles.keys().cloned().map(SwitchScope::Role));
        scopes.extend(plugin_names(self.config()).into_iter().map(SwitchScope::Plugin));
        scopes.extend(self.tool_names().into_iter().map(SwitchScope::Tool));
        scopes.extend(known_agents(&self.store, self.config())?.into_iter().map(SwitchScope::Agent));
        Ok(scopes)
    }
}

/// [`Gate::tool_names`] for a process that has no gate, with those of `tool`'s plugin even if that takes a compile. It
/// starts no server, sends nothing and reads no secret, and gives none while the config is broken.
pub async fn tool_names_near(workspace: &Workspace, options: Options, tool: &str) -> BTreeSet<String> {
    let Ok(config) = Config::read(workspace.clone(), true) else { return BTreeSet::new() };
    let Ok((mut gate, _state)) = Rehearsal::under(config, options).map(Rehearsal::for_looking) else {
        return BTreeSet::new();
    };
    gate.catalog.servers = Servers::Remembered;
    if gate.catalog.list_ready().compiling.iter().any(|plugin| plugin == plugin_of(tool)) {
        gate.catalog.one(plugin_of(tool)).await;
    }
    gate.tool_names()
}

/// Checks that each scope names something in the workspace, which has these `tools`. While the config is broken every
/// scope passes, since the switch must not depend on it. A caller may give itself any name, and may be stopped before it
/// starts, so the name of an agent is refused only if it is nearly that of a known one.
///
/// # Errors
/// The first scope that is unknown.
pub fn check_scopes(
    store: &Store,
    workspace: &Workspace,
    scopes: &[SwitchScope],
    tools: &BTreeSet<String>,
) -> Result<(), Stopped> {
    if scopes.iter().all(|scope| *scope == SwitchScope::All) {
        return Ok(());
    }
    let Ok(config) = Config::read(workspace.clone(), true) else { return Ok(()) };
    for scope in scopes {
        let (kind, name, known) = match scope {
            SwitchScope::All => continue,
            SwitchScope::Role(name) => ("role", name, config.policy.roles.keys().cloned().collect()),
            SwitchScope::Plugin(name) => ("plugin", name, plugin_names(&config)),
            SwitchScope::Tool(name) => ("tool", name, tools.clone()),
            SwitchScope::Agent(name) => ("agent", name, known_agents(store, &config)?),
        };
        let is_near = |other: &String| {
            strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase()) <= NEAR_MISS.min(name.len() / 3)
        };
        if known.contains(name) || (kind == "tool" && has_succeeded(store, name)?) {
            continue;
        }
        if kind == "agent" && !known.iter().any(is_near) {
            tracing::warn!(
                "no agent, token or caller named `{name}` has been seen here, so this switch is for one that starts later"
            );
            continue;
        }
        let (name, hint) = (shorten(name, 70), hint(&config, scope, name, &known));
        return Err(misused(format!("nothing was switched, since this workspace has no {kind} `{name}`{hint}")));
    }
    Ok(())
}

/// The tools of an upstream may be known only from its calls.
fn has_succeeded(store: &Store, tool: &str) -> Result<bool, LedgerError> {
    let after = store.ledger.newest()? - RECENT_EVENTS;
    let calls = Filter { tool: Some(tool.into()), status: Some("ok".into()), after, ..Filter::default() };
    Ok(store.ledger.before_last(&calls, 0)? > 0)
}

fn hint(config: &Config, scope: &SwitchScope, name: &str, known: &BTreeSet<String>) -> String {
    let (is_plugin, known) =
        (|name: &str| plugin_names(config).contains(name), Vec::from_iter(known.iter().map(String::as_str)));
    match (scope, name.split_once('-'), did_you_mean(name, known.iter().copied())) {
        (SwitchScope::Plugin(_), Some((plugin, function)), _) if is_plugin(plugin) => {
            format!("; to stop one tool, write tool:{plugin}_{}", shorten(&function.replace('-', "_"), 70))
        }
        (SwitchScope::Tool(_), _, hint) if hint.is_empty() && is_plugin(plugin_of(name)) => {
            format!("; plugin:{} stops all tools of that plugin", plugin_of(name))
        }
        _ if known.is_empty() => "; it has none".into(),
        (_, _, hint) if hint.is_empty() => format!("; it has {}", shorten(&known.join(", "), 300)),
        (_, _, hint) => hint,
    }
}
