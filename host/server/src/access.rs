//! What a request must show before its handler runs. A route needs a token unless [`Access::of`] says otherwise.

use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::console;
use crate::http::connections::Connection;
use crate::http::{App, auth};

enum Access {
    Anyone,
    /// The cookie of an operator who has logged in to the console.
    Login,
    /// A token. The request takes no place among those in flight, so it is answered on a full server.
    Token,
    /// A token, and a place among the requests in flight.
    TokenAndPlace,
}

impl Access {
    fn of(method: &Method, route: &str) -> Self {
        match (method.as_str(), route) {
            ("GET" | "HEAD", "/healthz" | "/api/v1/openapi.json" | "/console/style.css" | "/console/icon.svg")
            | ("POST", "/console/login") => Self::Anyone,
            _ if route == "/" || route.starts_with("/console") => Self::Login,
            (_, "/killswitch" | "/metrics")
            | (_, "/api/v1/approvals/{approval}/approve" | "/api/v1/approvals/{approval}/deny") => Self::Token,
            _ => Self::TokenAndPlace,
        }
    }
}

/// Refuses the request, or leaves who sent it in its extensions, where the handler's extractors find it.
pub(crate) async fn check(State(app): State<App>, route: MatchedPath, mut request: Request, next: Next) -> Response {
    let checked = match Access::of(request.method(), route.as_str()) {
        Access::Anyone => return next.run(request).await,
        Access::Login => return console::require_login(&app.server, request, next).await.into_response(),
        Access::Token => auth::authenticate(&app, request.headers()).map(|admitted| (admitted, None)),
        Access::TokenAndPlace => {
            auth::take_place(&app, request.headers()).map(|(admitted, place)| (admitted, Some(place)))
        }
    };
    let (admitted, place) = match checked {
        Ok(checked) => checked,
        Err(refusal) => return refusal.into_response(),
    };
    // The connection, the place and the room for the body are held until the handler has answered.
    let _working = request.extensions().get::<Arc<Connection>>().map(Connection::work);
    let share = app.server.shares.of(&admitted.token.name);
    request.extensions_mut().insert(admitted);
    if place.is_none() {
        return next.run(request).await;
    }
    // A call waits for room later, where the kill switch can end its wait.
    if request.method() == Method::GET {
        share.room().await;
    }
    let max_body = app.server.last_gate().config().serve.max_body().0;
    let _body = app.in_flight.room_for_body(request.body().size_hint().upper().unwrap_or(max_body).min(max_body)).await;
    let mut response = next.run(request).await;
    response.extensions_mut().insert(share);
    response
}
