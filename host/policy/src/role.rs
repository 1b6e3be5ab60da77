//! Which tools a caller may use.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_internal_text::shorten;

use crate::budget::Rate;
use crate::loops::Loops;
use crate::narrowing::Narrowings;
use crate::pattern::ToolPattern;
use crate::reason::Reason;
use crate::stop::Stop;

/// One table of `[roles]`.
#[derive(Default)]
pub struct Role {
    /// Its name in the config.
    pub name: String,
    /// The tools that it may call.
    pub allow: Vec<ToolPattern>,
    /// The tools that it may call with a person's approval. This wins over `allow`.
    pub ask: Vec<ToolPattern>,
    /// The tools that are left out of its list. That forbids no call.
    pub hide: Vec<ToolPattern>,
    /// How many calls one run may make of the tools that each pattern matches.
    pub max_calls: Vec<(ToolPattern, u32)>,
    /// How fast all callers in this role may call together.
    pub rate: Option<Rate>,
    /// When repeated calls are stopped.
    pub loops: Option<Loops>,
    /// What it leaves of each plugin's grant.
    pub narrowings: Narrowings,
}

impl Role {
    /// Whether each call of `tool` needs approval.
    pub fn asks(&self, tool: &str) -> bool {
        self.ask.iter().any(|pattern| pattern.matches(tool))
    }

    /// Whether it may call `tool`, with approval or without.
    pub fn sees(&self, tool: &str) -> bool {
        self.asks(tool) || self.allow.iter().any(|pattern| pattern.matches(tool))
    }

    /// Whether `tool` is in the list that it is offered.
    pub fn lists(&self, tool: &str) -> bool {
        self.sees(tool) && !self.hide.iter().any(|pattern| pattern.matches(tool))
    }

    pub(crate) fn check(&self, tool: &str) -> Result<(), Stop> {
        if self.sees(tool) {
            return Ok(());
        }
        let (role, tool) = (&self.name, shorten(tool, 80));
        let message = format!(
            "the role `{role}` may not call {tool}. To allow it, add \"{tool}\" to `allow` or `ask` under [roles.{role}]"
        );
        Err(Stop::denied(Reason::Role, message))
    }
}

/// The role that a caller names. Only where the config has no roles can a caller have none.
pub(crate) fn find_role<'r>(
    roles: &'r BTreeMap<String, Arc<Role>>,
    named: Option<&str>,
) -> Result<Option<&'r Arc<Role>>, Stop> {
    let known = || roles.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
    match named {
        None if roles.is_empty() => Ok(None),
        Some(name) if roles.is_empty() => {
            Err(Stop::invalid(Reason::Role, format!("the config has no roles; add [roles.{name}] or leave out --role")))
        }
        None => {
            let fix = format!("pass --role or set `default_role` to one of {}", known());
            Err(Stop::denied(Reason::Role, format!("the config has roles, so a caller needs one: {fix}")))
        }
        Some(name) => match roles.get(name) {
            Some(role) => Ok(Some(role)),
            None => Err(Stop::denied(Reason::Role, format!("there is no role `{name}`; the config has {}", known()))),
        },
    }
}
