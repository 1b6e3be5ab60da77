//! The life of `cofferdam serve`, from start to shutdown.

use std::sync::Arc;
use std::time::Duration;

use cofferdam_internal_gate::{CancellationToken, Stopped, stopped};
use cofferdam_internal_policy::{Reason, Status};
use tokio::net::TcpListener;
use tokio::runtime::Handle;

use crate::http::front::Front;
use crate::http::{App, listen};
use crate::server::{Server, Setup};
use crate::{routes, watch};

/// How long work that has been told to stop gets to write its record.
const LAST_WAIT: Duration = Duration::from_secs(5);

/// Serves until `stop`. Work in flight then gets the config's `grace`, and runs that outlast it are left for the next
/// server to go on with.
///
/// # Errors
/// The ledger cannot be opened, or no thread can be started.
pub async fn serve_http(listener: TcpListener, setup: Setup, stop: CancellationToken) -> Result<(), Stopped> {
    let tls = setup.tls.clone();
    let server = Arc::new(Server::new(setup, stop.clone())?);
    let router = routes::router(App { server: server.clone(), in_flight: Arc::default() }, Handle::current());
    watch::start(&server)?;
    tokio::spawn(server.clone().follow_changes());
    tokio::spawn(server.clone().supervise());

    let cannot_listen = |error: std::io::Error| stopped(Status::Error, Reason::Listen, error.to_string());
    let (front, listener) = (Front::start().map_err(cannot_listen)?, listener.into_std().map_err(cannot_listen)?);
    let accepting = front.handle.spawn(listen::accept_until(listener, tls, router, stop));
    let connections = accepting.await.unwrap_or_else(|error| Err(error.into())).map_err(cannot_listen)?;
    server.tasks.close();
    let mut drained = std::pin::pin!(async { tokio::join!(connections.shutdown(), server.tasks.wait()) });
    if tokio::time::timeout(server.last_gate().config().serve.grace.0, &mut drained).await.is_err() {
        server.halt.cancel();
        _ = tokio::time::timeout(LAST_WAIT, drained).await;
    }
    Ok(())
}
