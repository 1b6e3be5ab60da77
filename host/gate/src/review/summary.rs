//! Plugins and roles as a reviewer reads them.

use std::collections::BTreeSet;
use std::fmt;

use cofferdam_internal_sandbox::Level;
use serde::Serialize;

use super::lock::{Hold, Lock};
use crate::catalog::Loaded;
use crate::config::Config;
use crate::guard::Then;

/// One thing that a tool can touch.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Capability {
    /// `read`, `write`, `http` or `env`.
    pub access: &'static str,
    /// A path, methods and a URL pattern, or a variable's name.
    pub resource: String,
    /// Paths below it that allow less.
    pub except: Vec<String>,
    /// One call holds only the part that this argument names.
    pub argument: Option<String>,
    /// Only files of this name.
    pub file_name: Option<String>,
}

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
    /// Absent for a bundled one.
    pub file: Option<String>,
    /// `sha256:` and hex.
    pub digest: String,
    /// What its author says of it.
    pub description: String,
    /// The interfaces that its code imports.
    pub imports: Vec<String>,
    /// The lines of its grant.
    pub granted: Vec<String>,
    /// Its tools.
    pub tools: Vec<ToolSummary>,
}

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
    /// Paths.
    pub read: BTreeSet<String>,
    /// Paths.
    pub change: BTreeSet<String>,
    /// Requests.
    pub reach: BTreeSet<String>,
    /// Tools, and the conditions under which others do.
    pub approval: Vec<String>,
    /// The tools that it may call.
    pub tools: Vec<RoleTool>,
}

impl Capability {
    /// The resource, with what is left out of it.
    pub fn place(&self) -> String {
        let only = self.file_name.as_ref().map(|name| format!("each {name} in ")).unwrap_or_default();
        let except = Some(self.except.join(", ")).filter(|except| !except.is_empty());
        format!("{only}{}{}", self.resource, except.map(|except| format!(" (not {except})")).unwrap_or_default())
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.access, self.place())?;
        self.argument.iter().try_for_each(|argument| write!(f, ", as far as `{argument}` names it"))
    }
}

fn capabilities(holds: &[Hold]) -> Vec<Capability> {
    let mut all = BTreeSet::new();
    for Hold { argument, file_name, paths, requests, env } in holds {
        let plain = |access, resource| Capability {
            access,
            resource,
            except: Vec::new(),
            argument: argument.clone(),
            file_name: file_name.clone(),
        };
        for (path, level) in paths.iter().filter(|(_, level)| **level != Level::None) {
            let is_below = |other: &str| {
                if path == "." {
                    !other.starts_with(['/', '~']) && !other.starts_with("..")
                } else {
                    std::path::Path::new(other).starts_with(path)
                }
            };
            let except =
                paths.iter().filter(|(other, less)| *less < level && is_below(other)).map(|(other, _)| other.clone());
            all.insert(Capability {
                except: except.collect(),
                ..plain(if *level == Level::Write { "write" } else { "read" }, path.clone())
            });
        }
        all.extend(requests.iter().map(|requests| plain("http", requests.to_string())));
        all.extend(env.keys().map(|name| plain("env", name.clone())));
    }
    // A tool that can write a path can read it.
    let is_implied = |read: &Capability| {
        read.access == "read"
            && all.iter().any(|write| {
                write.access == "write"
                    && (&write.resource, &write.argument, &write.file_name)
                        == (&read.resource, &read.argument, &read.file_name)
            })
    };
    all.iter().filter(|capability| !is_implied(capability)).cloned().collect()
}

pub(super) fn plugin(config: &Config, lock: &Lock, loaded: &Loaded) -> PluginSummary {
    let tool = |(offered, tool): (&crate::catalog::Offered, &cofferdam_internal_sandbox::Tool)| ToolSummary {
        name: offered.info.name.clone(),
        description: tool.description.clone(),
        asks: tool.asks.iter().map(ToString::to_string).collect(),
        effective: capabilities(lock.holds(None, &offered.info.name).unwrap_or_default()),
    };
    let mut granted = Vec::new();
    if let Some(entry) = config.entry(&loaded.name) {
        let lists = [
            ("read", &entry.read),
            ("write", &entry.write),
            ("deny", &entry.deny),
            ("http", &entry.http),
            ("trusted", &entry.trusted),
        ];
        granted.extend(lists.into_iter().flat_map(|(key, list)| list.iter().map(move |item| format!("{key} {item}"))));
        granted.extend(entry.private_network.then(|| "private addresses".into()));
        granted.extend(entry.secrets.iter().map(|(name, secret)| format!("secret {name} for {}", secret.host)));
        granted.extend(entry.env.keys().map(|name| format!("env {name}")));
    }
    PluginSummary {
        name: loaded.name.clone(),
        file: loaded.file.as_ref().map(|file| config.portable(file)),
        digest: format!("sha256:{}", loaded.plugin.digest),
        description: loaded.plugin.manifest.description.clone(),
        imports: loaded.plugin.imports(),
        granted,
        tools: loaded.tools.iter().zip(&loaded.plugin.manifest.tools).map(tool).collect(),
    }
}

pub(super) fn roles(lock: &Lock) -> Vec<RoleSummary> {
    let summary = |(name, role): (Option<&str>, Option<&super::lock::RoleTerms>)| {
        let tool = |(tool, _): (&String, _)| {
            let effective = capabilities(lock.holds(role, tool)?);
            Some(RoleTool {
                name: tool.clone(),
                needs_approval: role.is_some_and(|role| role.ask.contains(tool)),
                effective,
            })
        };
        let tools: Vec<RoleTool> = lock.tools().filter_map(tool).collect();
        let places = |accesses: &[&str]| {
            let all = tools
                .iter()
                .flat_map(|tool| &tool.effective)
                .filter(|capability| accesses.contains(&capability.access));
            let is_said = |named: &Capability| {
                all.clone().any(|other| other.file_name.is_none() && other.resource == named.resource)
            };
            all.clone()
                .filter(|capability| capability.file_name.is_none() || !is_said(capability))
                .map(Capability::place)
                .collect()
        };
        let mut approval: Vec<String> =
            tools.iter().filter(|tool| tool.needs_approval).map(|tool| tool.name.clone()).collect();
        for rule in lock.policy.rules.iter().filter(|rule| rule.then == Then::Ask) {
            let names = tools.iter().map(|tool| tool.name.as_str());
            let scope = rule
                .tools
                .as_ref()
                .map(|scope| names.filter(|name| scope.contains(*name)).collect::<Vec<_>>().join(", "));
            approval.extend(
                Some(scope.unwrap_or("any call".into()))
                    .filter(|scope| !scope.is_empty())
                    .map(|scope| format!("{scope} when {}", rule.when)),
            );
        }
        let holds = |guard: &super::lock::GuardTerms| {
            [guard.arguments, guard.results].contains(&Some(crate::guard::PersonalAction::Hold))
        };
        let is_for_role = |guard: &&super::lock::GuardTerms| {
            guard.roles.as_ref().is_none_or(|roles| name.is_some_and(|name| roles.contains(name)))
        };
        approval.extend(
            lock.policy
                .personal_data
                .iter()
                .filter(is_for_role)
                .any(holds)
                .then(|| "a call whose personal data a guard holds".into()),
        );
        approval.extend(
            (!lock.policy.private.is_empty())
                .then(|| "sending or writing, once a run has seen private and untrusted data".into()),
        );
        let agents =
            lock.agents.iter().filter(|agent| agent.role.as_deref().or(lock.policy.default_role.as_deref()) == name);
        RoleSummary {
            name: name.map(Into::into),
            agents: agents.map(|agent| agent.name.clone()).collect(),
            read: places(&["read", "write"]),
            change: places(&["write"]),
            reach: places(&["http"]),
            approval,
            tools,
        }
    };
    lock.callers().into_iter().map(summary).collect()
}
