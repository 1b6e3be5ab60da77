//! `/healthz` and `/metrics`.

use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Json};
use cofferdam_internal_store::{LedgerError, Store};
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::http::{App, InWords};
use crate::metrics::Gauges;
use crate::server::Server;

/// A check that takes longer fails, so that the answer comes within a second.
const PATIENCE: Duration = Duration::from_millis(700);
/// A check that hangs keeps its thread, so only one of each kind runs at a time.
static LEDGER_PROBES: Semaphore = Semaphore::const_new(1);
static SWITCH_PROBES: Semaphore = Semaphore::const_new(1);

async fn passes(server: &Server, turns: &'static Semaphore, check: fn(&Store) -> Result<(), LedgerError>) -> bool {
    let store = server.state.clone();
    let checked = async {
        let turn = turns.acquire().await;
        tokio::task::spawn_blocking(move || check(&store).map(|()| drop(turn))).await
    };
    matches!(timeout(PATIENCE, checked).await, Ok(Ok(Ok(()))))
}

/// Needs no token, and so gives no cause. A kill switch that is on is no fault of this process.
pub(crate) async fn health(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let (config, ledger, switch) = tokio::join!(
        timeout(PATIENCE, server.harness()),
        passes(&server, &LEDGER_PROBES, Store::check_writable),
        passes(&server, &SWITCH_PROBES, Store::confirm_switch),
    );
    // A config that is still being read has not been found broken.
    let is_broken = config.is_ok_and(|read| read.map_or(true, |harness| harness.gate.refuses_every_call()));
    let checks = [("config", !is_broken), ("ledger", ledger), ("kill_switch", switch)];
    let failing: Vec<_> = checks.into_iter().filter_map(|(name, is_sound)| (!is_sound).then_some(name)).collect();
    let (code, status) =
        if failing.is_empty() { (StatusCode::OK, "ok") } else { (StatusCode::SERVICE_UNAVAILABLE, "error") };
    let said = if failing.is_empty() {
        "this server is healthy".into()
    } else {
        format!("these checks fail: {}", failing.join(", "))
    };
    (code, Extension(InWords(vec![said])), Json(json!({ "status": status, "failing": failing })))
}

pub(crate) async fn metrics(State(App { server, in_flight }): State<App>) -> impl IntoResponse {
    let runs = server.driven.lock().len();
    let levels = Gauges {
        requests: in_flight.taken(),
        runs,
        approvals: server.state.waiting().ok().map(|waiting| waiting.len()),
        switches: server.state.switches().ok().map(|switches| switches.len()),
        is_confirmed: server.state.confirm_switch().is_ok(),
    };
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, media_type)], server.metrics.to_text(levels))
}
