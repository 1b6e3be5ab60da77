//! The kill switch. It lives in the ledger's database, so that every process sees it and switching is one transaction.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use crate::catalog::plugin_of;
use crate::ledger::{Entry, LedgerError, Survives, timestamp};
use crate::outcome::{Status, Stop};
use crate::run::{Run, is_name};
use crate::state::State;

/// How often a call in flight looks at the switch.
const POLL: Duration = Duration::from_millis(20);

/// What a switch stops.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SwitchScope {
    /// Every call.
    All,
    /// The calls of one role.
    Role(String),
    /// The calls of one plugin's tools.
    Plugin(String),
    /// The calls of one agent.
    Agent(String),
}

impl FromStr for SwitchScope {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once([':', '=']).filter(|(_, name)| !name.is_empty()) {
            None if text == "all" => Ok(Self::All),
            Some(("role", name)) => Ok(Self::Role(name.into())),
            Some(("plugin", name)) => Ok(Self::Plugin(name.replace('_', "-"))),
            Some(("agent", name)) if is_name(name) => Ok(Self::Agent(name.into())),
            _ => Err("a scope is `all`, `role:NAME`, `plugin:NAME` or `agent:NAME`".into()),
        }
    }
}

impl fmt::Display for SwitchScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Role(name) => write!(f, "role:{name}"),
            Self::Plugin(name) => write!(f, "plugin:{name}"),
            Self::Agent(name) => write!(f, "agent:{name}"),
        }
    }
}

/// A switch that is on.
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
    fn stops(&self, run: &Run, tool: &str) -> bool {
        match self.scope.parse() {
            Ok(SwitchScope::Role(role)) => run.role == Some(role),
            Ok(SwitchScope::Plugin(plugin)) => plugin_of(tool) == plugin,
            Ok(SwitchScope::Agent(agent)) => run.agent == Some(agent),
            // A scope that cannot be read could be anything.
            Ok(SwitchScope::All) | Err(_) => true,
        }
    }
}

impl State {
    /// Switches `scope` on, in place of any earlier switch of that scope.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn switch_on(
        &self,
        scope: &SwitchScope,
        actor: &str,
        reason: &str,
        lasts: Option<Duration>,
    ) -> Result<(), LedgerError> {
        let since = Timestamp::now();
        let expires = lasts.map(|lasts| since.checked_add(lasts).unwrap_or(Timestamp::MAX));
        self.ledger.write(Survives::PowerLoss, |transaction| {
            let row =
                (scope.to_string(), actor, reason, since.as_microsecond(), expires.map(Timestamp::as_microsecond));
            transaction.0.execute("INSERT OR REPLACE INTO switches VALUES (?, ?, ?, ?, ?)", row)?;
            let payload = json!({ "scope": scope.to_string(), "actor": actor, "note": reason, "expires": expires });
            transaction.append(&Entry { reason: Some("on"), ..Entry::of("kill") }, &payload).map(drop)
        })
    }

    /// Switches `scope` off, or with `None` every scope, and says how many were on.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn switch_off(
        &self,
        scope: Option<&SwitchScope>,
        actor: &str,
        reason: Option<&str>,
    ) -> Result<usize, LedgerError> {
        self.ledger.write(Survives::PowerLoss, |transaction| {
            let mut remove =
                transaction.0.prepare("DELETE FROM switches WHERE ?1 IS NULL OR scope = ?1 RETURNING scope")?;
            let removed: Vec<String> =
                remove.query_map([scope.map(ToString::to_string)], |row| row.get(0))?.collect::<Result<_, _>>()?;
            for scope in &removed {
                let payload = json!({ "scope": scope, "actor": actor, "note": reason });
                transaction.append(&Entry { reason: Some("off"), ..Entry::of("kill") }, &payload)?;
            }
            Ok(removed.len())
        })
    }

    /// The switches that are on.
    ///
    /// # Errors
    /// The state cannot be read, which counts as on.
    pub fn switches(&self) -> Result<Vec<Switch>, LedgerError> {
        let mut switches: Vec<Switch> = self.ledger.read(|connection| {
            let mut query = connection.prepare_cached("SELECT scope, actor, reason, since, expires FROM switches")?;
            let rows = query.query_map([], |row| {
                let (since, expires) = (timestamp(row.get(3)?), row.get::<_, Option<i64>>(4)?);
                let expires = expires.map(|time| Timestamp::from_microsecond(time).unwrap_or(Timestamp::MAX));
                Ok(Switch { scope: row.get(0)?, actor: row.get(1)?, reason: row.get(2)?, since, expires })
            })?;
            Ok::<_, LedgerError>(rows.collect::<Result<_, _>>()?)
        })?;
        switches.retain(|switch| switch.expires.is_none_or(|expires| expires > Timestamp::now()));
        Ok(switches)
    }

    pub(crate) fn check_switch(&self, run: &Run, tool: &str) -> Result<(), Stop> {
        let switches = self.switches().map_err(unreadable)?;
        let Some(Switch { scope, actor, reason, .. }) = switches.iter().find(|switch| switch.stops(run, tool)) else {
            return Ok(());
        };
        let message = format!(
            "the kill switch is on for {scope}, set by {actor}: {reason}. To switch it off: cofferdam kill off --scope {scope}"
        );
        Err(Stop::new(Status::Denied, "kill_switch", message))
    }

    /// Completes when the switch comes on for this call.
    pub(crate) async fn killed(&self, run: &Run, tool: &str) -> Stop {
        loop {
            tokio::time::sleep(POLL).await;
            if let Err(stop) = self.check_switch(run, tool) {
                return stop;
            }
        }
    }
}

pub(crate) fn unreadable(error: impl fmt::Display) -> Stop {
    Stop::new(
        Status::Denied,
        "kill_switch",
        format!("the kill switch counts as on, since its state cannot be read: {error}"),
    )
}
