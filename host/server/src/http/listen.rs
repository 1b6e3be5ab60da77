//! Accepts connections, and bounds their number and their silence.

use std::io;
use std::time::Duration;

use axum::Router;
use cofferdam_internal_gate::CancellationToken;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::connections::Connections;
use super::stall::WriteTimeout;
use crate::tls::Tls;

const MAX_HEAD_BYTES: usize = 64 << 10;
/// For the head of a request, and so for a connection that lies idle. Longer than a proxy keeps one by default.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns the connections that are still open. They are served by the runtime that polls this.
pub(crate) async fn accept_until(
    listener: std::net::TcpListener,
    tls: Option<Tls>,
    router: Router,
    stop: CancellationToken,
) -> io::Result<GracefulShutdown> {
    let (listener, open, connections) = (TcpListener::from_std(listener)?, GracefulShutdown::new(), Connections::new());
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_HEAD_BYTES);
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!("a connection was not accepted: {error}"))
        else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        _ = stream.set_nodelay(true);
        let (connection, routes) = (connections.open(), TowerToHyperService::new(router.clone()));
        let close = connection.close.clone();
        let service = service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(connection.clone());
            routes.call(request)
        });
        let (stream, tls, http, watcher, stop) =
            (WriteTimeout::new(stream), tls.clone(), http.clone(), open.watcher(), stop.clone());
        let serving = async move {
            let Some(Tls(tls)) = tls else {
                return watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await;
            };
            match stop.run_until_cancelled(timeout(HANDSHAKE_TIMEOUT, tls.accept(stream))).await {
                Some(Ok(Ok(stream))) => watcher.watch(http.serve_connection(TokioIo::new(stream), service)).await,
                _ => Ok(()),
            }
        };
        tokio::spawn(close.run_until_cancelled_owned(serving));
    }
    Ok(open)
}
