//! What each role can do.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::capability::{Capability, capabilities};
use crate::sending::{Sending, senders};
use cofferdam_internal_config::Config;
use cofferdam_internal_config::lock::{GuardTerms, Lock, RoleTerms, RuleTerms};
use cofferdam_internal_policy::{PersonalAction, Then, plugin_of};

/// A tool under one role.
#[derive(Debug, Serialize)]
pub struct RoleTool {
    /// `PLUGIN_FUNCTION`.
    pub name: String,
    /// Whether every call needs approval.
    pub needs_approval: bool,
    /// What it can hold.
    pub effective: Vec<Capability>,
}

/// What one role can do.
#[derive(Debug, Serialize)]
pub struct RoleSummary {
    /// Absent where the config has no roles.
    pub name: Option<String>,
    /// The agents that have it.
    pub agents: Vec<String>,
    /// Where they send their prompts, and so all that they read.
    pub engines: BTreeSet<String>,
    /// The agents that they can hand a task to.
    pub specialists: BTreeSet<String>,
    /// Paths.
    pub read: BTreeSet<String>,
    /// Paths.
    pub change: BTreeSet<String>,
    /// Requests.
    pub reach: BTreeSet<String>,
    /// The config's deny patterns, and the rules that deny calls.
    pub denied: Vec<String>,
    /// Tools, and the conditions under which others do.
    pub approval: Vec<String>,
    /// The tools that it may call.
    pub tools: Vec<RoleTool>,
}

pub(crate) fn roles(config: &Config, lock: &Lock) -> Vec<RoleSummary> {
    lock.callers().into_iter().map(|(name, role)| summary(config, lock, name, role)).collect()
}

fn summary(config: &Config, lock: &Lock, name: Option<&str>, role: Option<&RoleTerms>) -> RoleSummary {
    let tool = |(tool, _): (&String, _)| {
        let effective = capabilities(config, plugin_of(tool), lock.holds(role, tool)?);
        Some(RoleTool {
            name: tool.clone(),
            needs_approval: role.is_some_and(|role| role.ask.contains(tool)),
            effective,
        })
    };
    let tools: Vec<RoleTool> = lock.tools().filter_map(tool).collect();
    let agents =
        lock.agents.iter().filter(|agent| agent.role.as_deref().or(lock.policy.default_role.as_deref()) == name);
    let engines = agents.clone().filter_map(|agent| lock.engines.get(&agent.engine));
    RoleSummary {
        name: name.map(Into::into),
        agents: agents.clone().map(|agent| agent.name.clone()).collect(),
        engines: engines.map(ToString::to_string).collect(),
        specialists: agents.flat_map(|agent| agent.specialists.clone()).collect(),
        read: places(&tools, &["read", "write"]),
        change: places(&tools, &["write"]),
        reach: places(&tools, &["http"]),
        denied: denied_paths(lock, &tools).chain(rules(lock, &tools, Then::Deny)).collect(),
        approval: [approval(lock, name, &tools), flow_holds(lock, role, &tools)].concat(),
        tools,
    }
}

fn places(tools: &[RoleTool], accesses: &[&str]) -> BTreeSet<String> {
    let all = tools.iter().flat_map(|tool| &tool.effective).filter(|capability| accesses.contains(&capability.access));
    Capability::without_repeats(all).map(Capability::place).collect()
}

/// The deny patterns of each plugin through which the role holds a path. Plugins with the same ones share a line.
fn denied_paths(lock: &Lock, tools: &[RoleTool]) -> impl Iterator<Item = String> {
    let has_files = |tool: &&RoleTool| tool.effective.iter().any(|held| matches!(held.access, "read" | "write"));
    let plugins: BTreeSet<&str> = tools.iter().filter(has_files).map(|tool| plugin_of(&tool.name)).collect();
    let mut by_list = BTreeMap::<&[String], Vec<&str>>::new();
    for (name, plugin) in &lock.plugins {
        if plugins.contains(name.as_str()) && !plugin.deny.is_empty() {
            by_list.entry(&plugin.deny).or_default().push(name);
        }
    }
    by_list.into_iter().map(|(deny, names)| format!("{}, for the tools of {}", deny.join(" "), names.join(", ")))
}

/// The rules with this verdict that are for any of `tools`.
fn rules(lock: &Lock, tools: &[RoleTool], then: Then) -> impl Iterator<Item = String> {
    let said = |rule: &RuleTerms| {
        let names = tools.iter().map(|tool| tool.name.as_str());
        let scope = rule.tools.as_ref().map(|scope| names.filter(|name| scope.contains(*name)).collect::<Vec<_>>());
        let scope = scope.map_or("any call".into(), |names| names.join(", "));
        (!scope.is_empty()).then(|| format!("{scope} when {}", rule.when))
    };
    lock.policy.rules.iter().filter(move |rule| rule.then == then).filter_map(said)
}

fn approval(lock: &Lock, role: Option<&str>, tools: &[RoleTool]) -> Vec<String> {
    let always = tools.iter().filter(|tool| tool.needs_approval).map(|tool| tool.name.clone());
    let holds = |guard: &GuardTerms| {
        guard.roles.as_ref().is_none_or(|roles| role.is_some_and(|role| roles.contains(role)))
            && [guard.arguments, guard.results].contains(&Some(PersonalAction::Hold))
    };
    let held = lock.policy.personal_data.iter().any(holds).then(|| "a call whose personal data a guard holds".into());
    always.chain(rules(lock, tools, Then::Ask)).chain(held).collect()
}

/// The holds of information flow that a call of one of `tools` can meet.
fn flow_holds(lock: &Lock, role: Option<&RoleTerms>, tools: &[RoleTool]) -> Vec<String> {
    let (senders, mut holds) = (senders(lock, &[role]), Vec::new());
    let mut add = |applies: &dyn Fn(&str, Sending) -> bool, when: &str| {
        let free = tools.iter().filter(|tool| !tool.needs_approval).map(|tool| tool.name.as_str());
        let names = Vec::from_iter(free.filter(|tool| applies(tool, senders.get(tool).copied().unwrap_or_default())));
        if !names.is_empty() {
            holds.push(format!("{} {when}", names.join(", ")));
        }
    };
    let has_entry = |tool: &str| lock.targets_of(tool).next().is_some();
    add(&|tool, _| has_entry(tool), "with a target that nothing vouches for, once a run has read untrusted content");
    add(
        &|tool, sending| sending.changes_elsewhere && !has_entry(tool),
        "with a request other than GET and HEAD, once a run has read untrusted content",
    );
    add(&|_, sending| sending.reaches_any_host, "to a host that only `*` grants, once a run has read a file");
    if !lock.policy.private.is_empty()
        || lock.tools().any(|(_, tool)| tool.upstream.as_ref().is_some_and(|said| said.private))
    {
        add(&|_, sending| sending.leaves_trusted, "to a URL that is not trusted, once a run has read private data");
        holds.push("sending or writing, once a run has seen private and untrusted data".into());
    }
    holds
}
