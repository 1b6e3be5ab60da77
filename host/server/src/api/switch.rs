//! `/killswitch`.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use cofferdam_internal_policy::{BadScope, SwitchScope};
use cofferdam_internal_store::Admin;
use cofferdam_internal_text::{is_name, shorten};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::Answer;
use crate::http::Refusal;
use crate::http::auth::Operator;
use crate::http::body::JsonBody;
use crate::server::Server;

const MAX_SCOPES: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Setting {
    active: bool,
    reason: Option<String>,
    affected_agents: Option<Vec<String>>,
    scopes: Option<Vec<String>>,
    expires_at: Option<Timestamp>,
}

fn agent_scope(name: &str) -> Result<SwitchScope, String> {
    match name {
        "all" => Ok(SwitchScope::All),
        name if is_name(name) => Ok(SwitchScope::Agent(name.into())),
        name => Err(format!(
            "`{}` cannot name an agent or a token; a role, a plugin or a tool goes under `scopes`",
            shorten(name, 70)
        )),
    }
}

pub(super) async fn show(State(server): State<Arc<Server>>) -> Answer {
    let switches = server.state.switches()?;
    let widest = switches.iter().max_by_key(|switch| (switch.scope == "all", switch.since));
    let agents: Vec<_> = if switches.iter().any(|switch| switch.scope == "all") {
        Vec::new()
    } else {
        switches.iter().filter_map(|switch| switch.scope.strip_prefix("agent:")).collect()
    };
    Ok(Json(json!({
        "active": widest.is_some(),
        "reason": widest.map(|switch| &switch.reason),
        "affected_agents": agents,
        "expires_at": widest.and_then(|switch| switch.expires),
        "switches": switches,
        "confirmed": server.state.confirm_switch().is_ok(),
    })))
}

pub(super) async fn set(
    State(server): State<Arc<Server>>,
    Operator(operator): Operator,
    JsonBody(setting): JsonBody<Setting>,
) -> Answer {
    let Setting { active, reason, affected_agents, scopes, expires_at } = setting;
    let named = affected_agents
        .iter()
        .flatten()
        .map(|name| agent_scope(name))
        .chain(scopes.iter().flatten().map(|scope| scope.parse().map_err(|why: BadScope| why.to_string())));
    let scopes = named.collect::<Result<Vec<_>, _>>().map_err(Refusal::usage)?;
    if scopes.len() > MAX_SCOPES {
        return Err(Refusal::usage(format!("name at most {MAX_SCOPES} agents and scopes, or none to stop every call")));
    }
    let reason = reason
        .as_deref()
        .map(str::trim)
        .filter(|reason| !reason.is_empty())
        .map(|reason| server.reason_for_switch(reason));
    if active {
        server.load_tools_of(&scopes).await;
        server.check_scopes(&scopes)?;
    }
    match (active, reason.as_deref()) {
        (true, None) => return Err(Refusal::usage("give a `reason`, which callers and the ledger are told")),
        (true, Some(_)) if expires_at.is_some_and(|time| time <= Timestamp::now()) => {
            return Err(Refusal::usage(
                "`expires_at` has passed, so the switch would stop nothing; give a later time, or none",
            ));
        }
        (true, Some(reason)) if scopes.is_empty() => {
            server.state.switch_on(&[SwitchScope::All], &Admin::new(&operator.name), reason, expires_at)?
        }
        (true, Some(reason)) => server.state.switch_on(&scopes, &Admin::new(&operator.name), reason, expires_at)?,
        (false, _) if expires_at.is_some() => {
            return Err(Refusal::usage("`expires_at` has no meaning with `active: false`"));
        }
        (false, reason) => _ = server.state.switch_off(&scopes, &Admin::new(&operator.name), reason)?,
    }
    show(State(server)).await
}
