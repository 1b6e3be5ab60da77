//! Which calls the kill switch stops.

use std::fmt;
use std::str::FromStr;

use cofferdam_internal_text::is_name;
use jiff::Timestamp;
use serde::Serialize;

use crate::call::Identity;
use crate::pattern::plugin_of;
use crate::reason::Reason;
use crate::stop::Stop;

const IS_ON_FOR: &str = "the kill switch is on for ";
const SET_BY: &str = ", set by ";

/// What a switch stops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SwitchScope {
    /// Every call.
    All,
    /// The calls of one role.
    Role(String),
    /// The calls of one plugin's tools.
    Plugin(String),
    /// The calls of one tool.
    Tool(String),
    /// The calls of one agent, or of one token and of all that it has started.
    Agent(String),
}

/// A text that is no [`SwitchScope`].
#[derive(Debug, thiserror::Error)]
#[error("a scope is `all`, `role:NAME`, `plugin:NAME`, `tool:NAME` or `agent:NAME`")]
pub struct BadScope;

impl FromStr for SwitchScope {
    type Err = BadScope;

    fn from_str(text: &str) -> Result<Self, BadScope> {
        match text.split_once([':', '=']) {
            None if text == "all" => Ok(Self::All),
            Some((_, "")) => Err(BadScope),
            Some(("role", name)) => Ok(Self::Role(name.into())),
            Some(("plugin", name)) => Ok(Self::Plugin(name.replace('_', "-"))),
            Some(("tool", name)) if !name.contains('*') => Ok(Self::Tool(name.into())),
            Some(("agent", name)) if is_name(name) => Ok(Self::Agent(name.into())),
            _ => Err(BadScope),
        }
    }
}

impl fmt::Display for SwitchScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Role(name) => write!(f, "role:{name}"),
            Self::Plugin(name) => write!(f, "plugin:{name}"),
            Self::Tool(name) => write!(f, "tool:{name}"),
            Self::Agent(name) => write!(f, "agent:{name}"),
        }
    }
}

/// A switch that has been put on.
#[derive(Clone, Debug, Serialize)]
pub struct Switch {
    /// What it stops.
    pub scope: String,
    /// Who switched it on.
    pub actor: String,
    /// Why.
    pub reason: String,
    /// When.
    pub since: Timestamp,
    /// When it goes off by itself.
    pub expires: Option<Timestamp>,
}

impl Switch {
    /// Whether it has yet to expire.
    pub fn is_on(&self, now: Timestamp) -> bool {
        self.expires.is_none_or(|expires| expires > now)
    }

    fn stops(&self, caller: &Identity, token: Option<&str>, tool: &str) -> bool {
        match self.scope.parse() {
            Ok(SwitchScope::Role(role)) => caller.role == Some(role),
            Ok(SwitchScope::Plugin(plugin)) => plugin_of(tool) == plugin,
            Ok(SwitchScope::Tool(name)) => tool == name,
            Ok(SwitchScope::Agent(name)) => caller.agent.as_ref() == Some(&name) || token == Some(&name),
            // A scope that cannot be read could be anything.
            Ok(SwitchScope::All) | Err(BadScope) => true,
        }
    }
}

/// Judges a call of `tool` by the recorded switches. `token` names the owner of the caller's run, if it has one.
///
/// # Errors
/// One of them is on for this call.
pub fn check_switches(
    switches: &[Switch],
    caller: &Identity,
    token: Option<&str>,
    tool: &str,
    now: Timestamp,
) -> Result<(), Stop> {
    match switches.iter().find(|switch| switch.is_on(now) && switch.stops(caller, token, tool)) {
        Some(Switch { scope, actor, reason, .. }) => {
            Err(Stop::denied(Reason::KillSwitch, format!("{IS_ON_FOR}{scope}{SET_BY}{actor}: {reason}")))
        }
        None => Ok(()),
    }
}

impl Stop {
    /// The verdict on every call while the switches cannot be read.
    pub fn unreadable_switch(error: impl fmt::Display) -> Self {
        let message = format!("the kill switch counts as on, since its state cannot be read: {error}");
        Self::denied(Reason::KillSwitch, message)
    }
}

/// The command that lifts the switch which `message` names. The message may have been stored, or quoted by a flow.
pub fn how_to_switch_off(message: &str) -> Option<String> {
    let (scope, _) = message.split_once(IS_ON_FOR)?.1.split_once(SET_BY)?;
    Some(format!("To switch it off: cofferdam kill off --scope {scope}"))
}
