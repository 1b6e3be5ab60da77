//! All routes of `cofferdam serve`.

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{any, get};
use cofferdam_internal_policy::{Reason, Status};
use tokio::runtime::Handle;

use crate::http::{App, Refusal, front, screen};
use crate::{access, api, console, line_ends, mcp, monitoring, share};

const NO_ROUTE: &str =
    "there is no such page, and no such route for this method; /api/v1/openapi.json lists the routes";

fn routes() -> Router<App> {
    Router::new()
        .route("/healthz", get(monitoring::health))
        .route("/metrics", get(monitoring::metrics))
        .route("/mcp", any(mcp::over_http))
        .merge(api::routes())
        .merge(console::routes())
}

/// A layer covers only what is there before it, so every route belongs in [`routes`]. The last layer runs first.
pub(crate) fn router(app: App, workers: Handle) -> Router {
    routes()
        .route_layer(axum::middleware::from_fn_with_state(app.clone(), access::check))
        .route_layer(axum::middleware::from_fn(api::refuse_parameters))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, Status::Invalid, Reason::UnknownRoute, NO_ROUTE))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, Status::Invalid, Reason::UnknownRoute, NO_ROUTE)
        })
        .layer(axum::middleware::from_fn_with_state(app.server.clone(), screen::screen))
        .layer(axum::middleware::from_fn(console::as_page))
        .layer(axum::middleware::map_response(line_ends::escape_body))
        .layer(axum::middleware::map_response(share::count_backlog))
        .layer(axum::middleware::from_fn_with_state(workers, front::hand_over))
        .with_state(app)
}
