//! Follows the ledger, whoever writes to it: to switch the kill switch on by itself, to send alerts, and to keep the index.

mod alerts;
mod rules;
mod samples;

use std::sync::Arc;
use std::time::Duration;

use cofferdam_internal_agent::read_task_event;
use cofferdam_internal_gate::{Index, Ledger, LedgerError};
use cofferdam_internal_store::Admin;
use jiff::Timestamp;

use self::alerts::Alerts;
use self::samples::Samples;
use crate::server::Server;

const POLL: Duration = Duration::from_millis(500);
const ACTOR: &str = "auto_kill";

/// On threads of their own, so that neither a busy server nor a dead webhook delays the switch.
pub(crate) fn start(server: &Arc<Server>) -> Result<(), LedgerError> {
    let (ledger, mut samples) = (server.state.ledger.apart()?, Samples::default());
    repeat(server, "the automatic kill switch", move |server| {
        samples.catch_up(&ledger).and_then(|()| judge(server, &samples)).map_err(|error| error.to_string())
    });
    repeat(server, "every call", |server| {
        server.state.confirm_switch().map_err(|why| format!("the kill switch cannot be read: {why}"))
    });
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let name = format!("{}:{}", host.trim(), server.address.port());
    let mut alerts = Alerts::new(server.state.clone(), name)?;
    repeat(server, "an alert", move |server| alerts.send_due(server));
    repeat(server, "the lapse of an approval", |server| {
        server.state.expire_approvals().map_err(|error| error.to_string())
    });
    let (ledger, mut index) = (Arc::new(server.state.ledger.apart()?), None);
    repeat(server, "the index of the ledger", move |server| {
        keep_index(server, &ledger, &mut index).map_err(|error| error.to_string())
    });
    Ok(())
}

/// After a fault of its own, the index is opened anew.
fn keep_index(server: &Server, ledger: &Arc<Ledger>, kept: &mut Option<Index>) -> Result<(), LedgerError> {
    let mut index = kept.take().filter(Index::is_in_place).map_or_else(|| server.state.index(ledger.clone()), Ok)?;
    let followed = ledger.newest().and_then(|newest| {
        while index.lacks(newest)? > 0 && !server.draining.is_cancelled() {
            index.advance(read_task_event, POLL)?;
        }
        Ok(())
    });
    *kept = (!matches!(followed, Err(LedgerError::Index(_)))).then_some(index);
    followed
}

/// A failure is told once, and not again until there has been a success.
fn repeat(
    server: &Arc<Server>,
    what: &'static str,
    mut round: impl FnMut(&Server) -> Result<(), String> + Send + 'static,
) {
    let server = server.clone();
    tokio::task::spawn_blocking(move || {
        let mut is_failing = false;
        while !server.halt.is_cancelled() {
            let failure = round(&server).err();
            if let Some(why) = &failure
                && !is_failing
            {
                (server.warn)(&format!("{what} is held up: {why}"));
            }
            is_failing = failure.is_some();
            std::thread::sleep(POLL);
        }
    });
}

fn judge(server: &Server, samples: &Samples) -> Result<(), LedgerError> {
    let (settings, now) = (server.last_gate().config().serve.auto_kill(), Timestamp::now());
    let on: Vec<String> = server.state.switches()?.into_iter().map(|switch| switch.scope).collect();
    if on.iter().any(|scope| scope == "all") {
        return Ok(());
    }
    let mut roles = samples.calls_since(now - settings.window.0);
    roles.retain(|role, _| role.as_ref().is_none_or(|role| !on.contains(&format!("role:{role}"))));
    let found = rules::cost(&settings, &samples.hourly_costs(now)).or_else(|| rules::errors(&settings, &roles));
    match found {
        // An operator may have switched off since the samples were read, which voids them.
        Some((scope, why)) if !samples.is_void(&server.state.ledger)? => {
            server.state.switch_on(&[scope], &Admin::new(ACTOR), &why, None)
        }
        _ => Ok(()),
    }
}
