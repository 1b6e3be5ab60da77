//! `cofferdam kill`.

use std::collections::BTreeSet;

use cofferdam_internal_config::Untrusted;
use cofferdam_internal_gate::{Options, check_scopes, stored_now, tool_names_near};
use cofferdam_internal_policy::{Status, Switch, SwitchScope};
use cofferdam_internal_store::Store;
use cofferdam_internal_text::visible;
use serde_json::json;

use crate::args::{Common, Kill};
use crate::failure::{Failure, Result, usage};
use crate::open::{options, state_failure};
use crate::runtime::block_on;
use crate::terminal;

pub(super) fn run(common: &Common, command: Kill) -> Result {
    let found = match command {
        Kill::On { .. } => common.any_workspace()?,
        Kill::Off { .. } | Kill::Status => Ok(common.workspace()?),
    };
    let (Ok(workspace) | Err(Untrusted(workspace))) = &found;
    if let Some(state) = workspace.state_without_config() {
        return Err(usage(format!(
            "no cofferdam.toml was found, so this would not be the switch of {}; name its config with --config",
            state.display()
        )));
    }
    let state = found.as_ref().map_or_else(Store::open_untrusted, Store::open_for_switch).map_err(state_failure)?;
    let check = |scopes: &[SwitchScope]| {
        let mut tools = BTreeSet::new();
        if let [SwitchScope::Tool(tool)] = scopes {
            // Without trust no program is started, so a plugin is compiled in this process.
            let options = Options { compiler: options(None).compiler.filter(|_| found.is_ok()), ..options(None) };
            block_on(1, async {
                tools = tool_names_near(workspace, options, tool).await;
                Ok(Status::Ok)
            })?;
        }
        Ok::<_, Failure>(check_scopes(&state, workspace, scopes, &tools)?)
    };
    match command {
        Kill::On { reason, scope, lasts, actor } => {
            let (scopes, expires) = ([scope], lasts.map(|lasts| stored_now() + lasts));
            check(&scopes)?;
            state.switch_on(&scopes, &actor.admin(), &reason, expires)?;
        }
        Kill::Off { reason, scope, actor } => {
            if state.switch_off(scope.as_slice(), &actor.admin(), reason.as_deref())? == 0 {
                check(scope.as_slice())?;
                terminal::warn("no such switch was on");
            }
        }
        Kill::Status => {}
    }
    if workspace.config.is_none() {
        terminal::warn(
            "no cofferdam.toml was found here or above, so this is the switch of commands that run with no config. For a workspace, go there or pass --config",
        );
    }
    let switches = state.switches()?;
    if let Err(why) = state.confirm_switch() {
        terminal::warn(&format!("replicas refuse every call while they cannot read the switch: {why}"));
    }
    if common.json {
        terminal::succeeded(
            json!({ "active": !switches.is_empty(), "switches": switches, "state": state.ledger.place() }),
        );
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
    terminal::note(&format!("It holds for the processes that use {}.", state.ledger.place()));
    Ok(Status::Ok)
}
