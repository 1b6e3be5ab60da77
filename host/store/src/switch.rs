//! The kill switch. It lives in the ledger's database, so that every process sees it and switching is one transaction.
//! Replicas read it from their [`SwitchMirror`](crate::switch_mirror::SwitchMirror).

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use cofferdam_internal_policy::{Identity, Stop, Switch, SwitchScope, check_switches};
use jiff::Timestamp;
use serde_json::json;

use crate::admin::Admin;
use crate::ledger::{Connection, Entry, LedgerError, Need, Survives, Transaction, blocking, now, params};
use crate::serving::owner_of;
use crate::store::Store;

/// How often a call in flight looks at the switch.
const POLL: Duration = Duration::from_millis(20);
const REMOVE: &str = "DELETE FROM switches WHERE scope = ?1";
/// Starts the name of a row in the table `marks` that stands for an agent which has begun a run.
const AGENT_MARK: &str = "agent:";

/// A process trusts for this long that no switch is on. Whoever sets one waits as long, so no later call can miss it.
const STAYS_FRESH: Duration = Duration::from_millis(1);

/// What has come of lifting one particular switch.
pub enum Lifted {
    /// It is off.
    Now,
    /// It had been lifted, or had ended by itself.
    WasOff,
    /// This one has taken its place, and stays on.
    WasReplaced(Switch),
}

impl Transaction<'_> {
    /// Removes a switch, and says whether it was on. One that has ended by itself needs no event.
    fn lift(&self, switch: &Switch, by: &Admin, reason: Option<&str>) -> Result<bool, LedgerError> {
        self.execute(REMOVE, params![switch.scope])?;
        if !switch.is_on(Timestamp::now()) {
            return Ok(false);
        }
        let payload = json!({ "scope": switch.scope, "actor": by.name(), "note": reason });
        self.append(&Entry { reason: Some("off"), ..Entry::of("kill") }, &payload).map(|_| true)
    }
}

impl Store {
    /// Switches each scope on, in place of any earlier switch of that scope.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn switch_on(
        &self,
        scopes: &[SwitchScope],
        by: &Admin,
        reason: &str,
        expires: Option<Timestamp>,
    ) -> Result<(), LedgerError> {
        self.change_switches(|transaction| {
            for scope in scopes.iter().map(ToString::to_string) {
                transaction.execute(REMOVE, params![scope])?;
                let row = params![scope, by.name(), reason, now(), expires.map(Timestamp::as_microsecond)];
                transaction.execute("INSERT INTO switches VALUES (?1, ?2, ?3, ?4, ?5)", row)?;
                let payload = json!({ "scope": scope, "actor": by.name(), "note": reason, "expires": expires });
                transaction.append(&Entry { reason: Some("on"), ..Entry::of("kill") }, &payload)?;
            }
            Ok(())
        })
    }

    /// Switches these scopes off, or with none every scope, and says how many were on.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn switch_off(&self, scopes: &[SwitchScope], by: &Admin, reason: Option<&str>) -> Result<usize, LedgerError> {
        let is_meant =
            |switch: &Switch| scopes.is_empty() || scopes.iter().any(|scope| scope.to_string() == switch.scope);
        self.change_switches(|transaction| {
            let mut lifted = 0;
            for switch in transaction.switches()?.into_iter().filter(is_meant) {
                lifted += usize::from(transaction.lift(&switch, by, reason)?);
            }
            Ok(lifted)
        })
    }

    /// Switches off the one switch of `scope` that was put on at `since`, and no other that has taken its place.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn lift_switch(
        &self,
        scope: &str,
        since: Timestamp,
        by: &Admin,
        reason: Option<&str>,
    ) -> Result<Lifted, LedgerError> {
        self.change_switches(|transaction| {
            let is_meant = |switch: &Switch| switch.scope == scope && switch.is_on(Timestamp::now());
            Ok(match transaction.switches()?.into_iter().find(is_meant) {
                None => Lifted::WasOff,
                Some(newer) if newer.since != since => Lifted::WasReplaced(newer),
                Some(switch) => transaction.lift(&switch, by, reason).map(|_| Lifted::Now)?,
            })
        })
    }

    fn change_switches<T>(
        &self,
        change: impl FnOnce(&Transaction<'_>) -> Result<T, LedgerError>,
    ) -> Result<T, LedgerError> {
        let _reserve = self.ledger.use_reserve(Need::Switch);
        let changed = self.ledger.write(Survives::PowerLoss, change)?;
        if let Some(mirror) = &self.mirror {
            mirror.publish();
        }
        blocking(|| std::thread::sleep(STAYS_FRESH));
        Ok(changed)
    }

    /// The switches that are on.
    ///
    /// # Errors
    /// The state cannot be read, which counts as on.
    pub fn switches(&self) -> Result<Vec<Switch>, LedgerError> {
        let mut switches = self.ledger.look_up(Connection::switches)?;
        switches.retain(|switch| switch.is_on(Timestamp::now()));
        Ok(switches)
    }

    /// Whether this process can read the switch, as it must before any call.
    ///
    /// # Errors
    /// Why it cannot.
    pub fn confirm_switch(&self) -> Result<(), LedgerError> {
        self.confirmed_switches().map(drop)
    }

    fn confirmed_switches(&self) -> Result<Vec<Switch>, LedgerError> {
        match &self.mirror {
            Some(mirror) => mirror.switches(),
            None if self.no_switch_seen.lock().is_some_and(|time| time.elapsed() < STAYS_FRESH) => Ok(Vec::new()),
            None => {
                let (began, switches) = (Instant::now(), self.ledger.look_up(Connection::switches)?);
                *self.no_switch_seen.lock() = switches.is_empty().then_some(began);
                Ok(switches)
            }
        }
    }

    /// Judges a call of `tool` by the switch. For the empty name, no switch of a plugin applies.
    ///
    /// # Errors
    /// The switch is on for that call, or cannot be read.
    pub fn check_switch(&self, caller: &Identity, tool: &str) -> Result<(), Stop> {
        let switches = self.confirmed_switches().map_err(Stop::unreadable_switch)?;
        let owner = || self.ledger.look_up(|connection| owner_of(connection, &caller.run));
        judge(&switches, caller, tool, owner)
    }

    /// Completes when [`Self::check_switch`] would fail.
    pub async fn killed(&self, caller: &Identity, tool: &str) -> Stop {
        loop {
            tokio::time::sleep(POLL).await;
            if let Err(stop) = self.check_switch(caller, tool) {
                return stop;
            }
        }
    }

    /// Remembers the name of a caller before its first call, so that it is a known scope from then on.
    ///
    /// # Errors
    /// The ledger cannot be written.
    pub fn remember_agent(&self, name: &str) -> Result<(), LedgerError> {
        let mark = format!("{AGENT_MARK}{name}");
        if self.ledger.mark(&mark)?.is_some() { Ok(()) } else { self.set_mark(&mark, 0) }
    }

    /// The names that [`Self::remember_agent`] has been given.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub fn remembered_agents(&self) -> Result<BTreeSet<String>, LedgerError> {
        let mut names = BTreeSet::new();
        for row in self.ledger.read(|connection| connection.rows("SELECT name FROM marks", &[]))? {
            names.extend(row.get::<String>(0)?.strip_prefix(AGENT_MARK).map(Into::into));
        }
        Ok(names)
    }
}

/// `owner` gives the token that owns the caller's run. It is asked only if a switch could be for a token.
pub(crate) fn judge(
    switches: &[Switch],
    caller: &Identity,
    tool: &str,
    owner: impl FnOnce() -> Result<Option<String>, LedgerError>,
) -> Result<(), Stop> {
    if switches.is_empty() {
        return Ok(());
    }
    let now = Timestamp::now();
    check_switches(switches, caller, None, tool, now)?;
    if switches.iter().any(|switch| matches!(switch.scope.parse(), Ok(SwitchScope::Agent(_)))) {
        check_switches(switches, caller, owner().map_err(Stop::unreadable_switch)?.as_deref(), tool, now)?;
    }
    Ok(())
}
