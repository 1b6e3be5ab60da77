//! What every request passes first, and every response last.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use cofferdam_internal_config::Serve;
use cofferdam_internal_policy::{Reason, Status};

use super::Refusal;
use crate::server::Server;

/// The console has no script, and loads nothing but its style sheet and its icon.
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub(crate) async fn screen(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let gate = server.last_gate();
    let fault = fault(request.headers(), &gate.config().serve);
    drop(gate);
    let mut response = match fault {
        Some((reason, message)) => Refusal::new(StatusCode::FORBIDDEN, Status::Denied, reason, message).into_response(),
        None => next.run(request).await,
    };
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // With `no-referrer`, a browser sends the console's own forms with the origin `null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    server.metrics.request_ended(route.as_ref().map_or("", MatchedPath::as_str), response.status().as_u16());
    response
}

/// A page can point a name of its own at this server, but neither `localhost` nor an address. Any other name has to be
/// listed, and a browser's request has to come from a page of this server.
fn fault(headers: &HeaderMap, serve: &Serve) -> Option<(Reason, &'static str)> {
    let authority = |text: &str| if text.contains('@') { None } else { text.parse::<Authority>().ok() };
    let is_ours = |host: &Authority| {
        let name = host.host();
        name.eq_ignore_ascii_case("localhost")
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || serve.has_host(name)
    };
    let mut hosts = headers.get_all(header::HOST).iter().map(|host| authority(host.to_str().ok()?).filter(is_ours));
    let (Some(Some(host)), None) = (hosts.next(), hosts.next()) else {
        return Some((Reason::Host, "this server does not answer to that name; add it to `hosts` under [serve]"));
    };
    let is_own_page = |origin: &HeaderValue| {
        let (scheme, rest) = origin.to_str().ok()?.split_once("://")?;
        // A proxy in front may have replaced the host.
        let is_proxy =
            |origin: &Authority| scheme == "https" && origin.port().is_none() && serve.has_host(origin.host());
        authority(rest).filter(|origin| matches!(scheme, "http" | "https") && (*origin == host || is_proxy(origin)))
    };
    let is_public = |origin: &HeaderValue| serve.url().is_some_and(|url| *origin == url.origin().ascii_serialization());
    let is_foreign =
        headers.get_all(header::ORIGIN).iter().any(|origin| is_own_page(origin).is_none() && !is_public(origin));
    is_foreign.then_some((
        Reason::Origin,
        "a page from another origin may not use this server; behind a proxy, set `url` under [serve]",
    ))
}
