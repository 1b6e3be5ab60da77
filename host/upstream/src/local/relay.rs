//! Passes on the requests of a local server that its grant allows.
//!
//! Plain HTTP is checked request by request. HTTPS is a tunnel, of which only the host and the port are known.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use cofferdam_internal_grant::{Cause, normalise_url};
use cofferdam_internal_http::{OVERRIDES, resolve};
use futures::future::{BoxFuture, FutureExt, select_all};
use futures::stream::{FuturesUnordered, StreamExt};
use http::{HeaderMap, Method, Request, Response, StatusCode};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::routes::Routes;
use crate::call::Failure;
use crate::error::UpstreamError;
use crate::outbound::{Outbound, prohibited};

/// Further connections wait until one has closed.
const MAX_CONNECTIONS: usize = 64;
/// These concern one connection. The host is the one that was checked, and the length that of the body as it is sent.
const NOT_PASSED_ON: [&str; 9] = [
    "connection",
    "content-length",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

type Body = UnsyncBoxBody<Bytes, io::Error>;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for S {}

/// What follows a `CONNECT` that has been granted.
enum Tunnel {
    To(TcpStream),
    /// Some clients ask for a tunnel for plain HTTP too, whose requests are then checked as any others.
    Plain(Url),
}

/// Serves until it is dropped, which closes every connection.
pub(super) async fn serve(listeners: &[TcpListener], routes: &Routes, outbound: &Arc<Outbound>) -> Infallible {
    let mut open = FuturesUnordered::new();
    loop {
        let accept = || select_all(listeners.iter().map(|listener| Box::pin(listener.accept())));
        tokio::select! {
            (accepted, index, _) = async { accept().await }, if !listeners.is_empty() && open.len() < MAX_CONNECTIONS => {
                let origin = routes.origins.get(index).cloned().flatten();
                open.extend(accepted.map(|(stream, _)| connection(stream, origin, outbound.clone())));
            }
            Some(()) = open.next() => {}
            else => std::future::pending().await,
        }
    }
}

async fn connection(stream: TcpStream, origin: Option<Url>, outbound: Arc<Outbound>) {
    _ = stream.set_nodelay(true);
    match origin {
        Some(origin) if origin.scheme() == "https" => {
            if let Ok(server) = dial(&origin, &outbound).await {
                splice(stream, server, &outbound).await;
            }
        }
        origin => serve_http(Box::new(stream), origin, outbound).await,
    }
}

/// With no `origin` it is a proxy, and each request names its own.
fn serve_http(stream: Box<dyn Stream>, origin: Option<Url>, outbound: Arc<Outbound>) -> BoxFuture<'static, ()> {
    async move {
        let granted = Arc::new(Mutex::new(None::<(OnUpgrade, Tunnel)>));
        let answer = |mut request: Request<Incoming>| {
            let (origin, outbound, granted) = (origin.clone(), outbound.clone(), granted.clone());
            async move {
                let reply = if request.method() == Method::CONNECT && origin.is_none() {
                    open_tunnel(request.uri(), &outbound).await.map(|tunnel| {
                        *granted.lock() = Some((hyper::upgrade::on(&mut request), tunnel));
                        Response::new(Body::default())
                    })
                } else {
                    forward(request, origin, outbound).await
                };
                Ok::<_, Infallible>(reply.unwrap_or_else(refusal))
            }
        };
        let builder = hyper::server::conn::http1::Builder::new();
        _ = builder.serve_connection(TokioIo::new(stream), hyper::service::service_fn(answer)).with_upgrades().await;
        let Some((upgrade, tunnel)) = granted.lock().take() else { return };
        match (upgrade.await.map(TokioIo::new), tunnel) {
            (Ok(stream), Tunnel::To(server)) => splice(stream, server, &outbound).await,
            (Ok(stream), Tunnel::Plain(origin)) => serve_http(Box::new(stream), Some(origin), outbound).await,
            (Err(_), _) => {}
        }
    }
    .boxed()
}

fn refusal(failure: Failure) -> Response<Body> {
    let (status, text) = match failure {
        Failure::Refused(refusal) => (StatusCode::FORBIDDEN, refusal.to_string()),
        Failure::Limit(limit) => (StatusCode::FORBIDDEN, format!("the call has passed {limit}")),
        Failure::Broken(error) => (StatusCode::BAD_GATEWAY, error.to_string()),
        _ => (StatusCode::BAD_REQUEST, String::new()),
    };
    let mut reply = Response::new(Full::from(text).map_err(io::Error::other).boxed_unsync());
    *reply.status_mut() = status;
    reply
}

fn parse(method: &str, text: &str, outbound: &Outbound) -> Result<Url, Failure> {
    normalise_url(text).map_err(|why| outbound.refuse(method, text, Cause::BadRequest(why.to_string())))
}

async fn open_tunnel(target: &http::Uri, outbound: &Outbound) -> Result<Tunnel, Failure> {
    let [secure, plain] = ["https", "http"].map(|scheme| parse("CONNECT", &format!("{scheme}://{target}"), outbound));
    let (secure, plain) = (secure?, plain?);
    let is_granted = |origin: &Url| outbound.grant.network.rules.iter().any(|rule| rule.matches_origin(origin));
    if is_granted(&plain) && !is_granted(&secure) {
        Ok(Tunnel::Plain(plain))
    } else {
        dial(&secure, outbound).await.map(Tunnel::To)
    }
}

async fn dial(origin: &Url, outbound: &Outbound) -> Result<TcpStream, Failure> {
    let (admitted, port) = (outbound.admit("CONNECT", origin)?, origin.port_or_known_default().unwrap_or_default());
    let addresses = match origin.domain() {
        Some(name) => resolve(name, port, admitted.zone).await,
        None => origin.socket_addrs(|| None).map_err(Into::into),
    };
    let unreachable = |error: &dyn std::error::Error| Failure::from(UpstreamError::Unreachable(error.to_string()));
    let addresses = addresses.map_err(|error| match prohibited(&*error) {
        Some(cause) => outbound.refuse("CONNECT", origin.as_str(), cause),
        None => unreachable(&*error),
    })?;
    let server = TcpStream::connect(&addresses[..]).await.map_err(|error| unreachable(&error))?;
    _ = server.set_nodelay(true);
    outbound.note_status(&admitted, 200);
    Ok(server)
}

async fn splice(client: impl Stream, server: TcpStream, outbound: &Outbound) {
    async fn copy(
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        outbound: &Outbound,
    ) -> io::Result<()> {
        let mut chunk = vec![0; 16 << 10];
        while let length @ 1.. = from.read(&mut chunk).await? {
            outbound.transfer(length).map_err(|_| io::ErrorKind::QuotaExceeded)?;
            to.write_all(&chunk[..length]).await?;
        }
        to.shutdown().await
    }
    let ((from_client, to_client), (from_server, to_server)) = (tokio::io::split(client), server.into_split());
    _ = tokio::try_join!(copy(from_client, to_server, outbound), copy(from_server, to_client, outbound));
}

fn passed_on(mut headers: HeaderMap) -> HeaderMap {
    NOT_PASSED_ON.iter().for_each(|name| _ = headers.remove(*name));
    headers
}

async fn forward(
    request: Request<Incoming>,
    origin: Option<Url>,
    outbound: Arc<Outbound>,
) -> Result<Response<Body>, Failure> {
    let (head, mut body) = request.into_parts();
    let target = match &origin {
        Some(origin) => format!(
            "{}{}",
            origin.origin().ascii_serialization(),
            head.uri.path_and_query().map_or("/", |path| path.as_str())
        ),
        None => head.uri.to_string(),
    };
    let (method, url) = (head.method.as_str(), parse(head.method.as_str(), &target, &outbound)?);
    if let Some(name) = OVERRIDES.iter().find(|name| head.headers.contains_key(**name)) {
        let why = format!("the `{name}` header could turn it into another request");
        return Err(outbound.refuse(method, url.as_str(), Cause::BadRequest(why)));
    }
    if head.method == Method::CONNECT {
        return Err(outbound.refuse(method, url.as_str(), Cause::RawSocket));
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|error| Failure::Arguments(error.to_string()))?.into_data().unwrap_or_default();
        outbound.transfer(data.len())?;
        bytes.extend_from_slice(&data);
    }
    let admitted = outbound.admit(method, &url)?;
    let mut request = reqwest::Request::new(head.method.clone(), url);
    *request.headers_mut() = passed_on(head.headers);
    *request.body_mut() = (!bytes.is_empty() || !head.method.is_safe()).then(|| bytes.into());
    let reply = outbound.send(&admitted, request).await?;
    let (status, headers) = (reply.status(), passed_on(reply.headers().clone()));
    let frames = futures::stream::try_unfold((reply, outbound), |(mut reply, outbound)| async move {
        let Some(chunk) = reply.chunk().await.map_err(io::Error::other)? else { return Ok(None) };
        outbound.transfer(chunk.len()).map_err(|_| io::ErrorKind::QuotaExceeded)?;
        Ok(Some((Frame::data(chunk), (reply, outbound))))
    });
    let mut reply = Response::new(StreamBody::new(frames).boxed_unsync());
    (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
    Ok(reply)
}
