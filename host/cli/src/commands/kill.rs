//! `cofferdam kill`.

use cofferdam_internal_gate::{Status, Switch, SwitchScope, stored_now, visible};
use serde_json::json;

use super::Result;
use crate::args::{Common, Kill};
use crate::terminal;

pub(super) fn run(common: &Common, command: Kill) -> Result {
    let state = common.state()?;
    match command {
        Kill::On { reason, scope, lasts, actor } => {
            let expires = lasts.map(|lasts| stored_now() + lasts);
            state.switch_on(std::slice::from_ref(&scope), &actor.name(), &reason, expires)?;
            warn_if_unknown(common, &scope);
        }
        Kill::Off { reason, scope, actor } => {
            if state.switch_off(scope.as_slice(), &actor.name(), reason.as_deref())? == 0 {
                terminal::warn("no such switch was on");
            }
        }
        Kill::Status => {}
    }
    let switches = state.switches()?;
    if let Err(why) = state.confirm_switch() {
        terminal::warn(&format!("replicas refuse every call while they cannot read the switch: {why}"));
    }
    if common.json {
        terminal::succeeded(json!({ "active": !switches.is_empty(), "switches": switches }));
        return Ok(Status::Ok);
    }
    for Switch { scope, actor, reason, since, expires } in &switches {
        let until = expires.map(|time| format!(" until {time:.0}")).unwrap_or_default();
        terminal::line(visible(&format!(
            "The kill switch is on for {scope}, since {since:.0}{until}, set by {actor}: {reason}"
        )));
    }
    if switches.is_empty() {
        terminal::line("The kill switch is off.");
    }
    // From the wrong directory, this command would otherwise seem to have stopped something.
    terminal::note(&format!("It holds for the processes that use {}.", state.ledger.place()));
    Ok(Status::Ok)
}

/// Comes after the switch, which must not wait for the config or depend on it.
fn warn_if_unknown(common: &Common, scope: &SwitchScope) {
    let is_unknown = match scope {
        SwitchScope::Role(role) => common.gate(None).is_ok_and(|gate| !gate.has_role(role)),
        SwitchScope::Plugin(plugin) => common.gate(None).is_ok_and(|gate| !gate.has_plugin(plugin)),
        SwitchScope::All | SwitchScope::Agent(_) => false,
    };
    if is_unknown {
        terminal::warn(&format!("this workspace has no {scope}, so the switch may stop nothing; check the spelling"));
    }
}
