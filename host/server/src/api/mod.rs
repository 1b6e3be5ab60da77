//! The JSON API. `openapi.yaml` describes it, and a test holds the two together.

mod approvals;
mod runs;
mod switch;
mod task;
mod tools;
mod undo;

use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{MatchedPath, RawPathParams, Request};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use cofferdam_internal_policy::{Reason, Status};
use serde_json::Value;

use crate::http::{App, InWords, Refusal};
use crate::server::stopped;

type Answer<T = Json<Value>> = Result<T, Refusal>;

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route("/killswitch", get(switch::show).post(switch::set))
        .route("/api/v1/openapi.json", get(description))
        .route("/api/v1/tools", get(tools::list))
        .route("/api/v1/calls", post(tools::call))
        .route("/api/v1/task", post(task::add))
        .route("/api/v1/runs", get(runs::list).post(runs::start_agent))
        .route("/api/v1/runs/{run}", get(runs::show))
        .route("/api/v1/runs/{run}/events", get(runs::events))
        .route("/api/v1/runs/{run}/resume", post(runs::resume))
        .route("/api/v1/runs/{run}/cancel", post(runs::cancel))
        .route("/api/v1/runs/{run}/undo", post(undo::undo))
        .route("/api/v1/flows", get(runs::flows))
        .route("/api/v1/flows/{flow}/runs", post(runs::start_flow))
        .route("/api/v1/approvals", get(approvals::list))
        .route("/api/v1/approvals/{approval}", get(approvals::show))
        .route("/api/v1/approvals/{approval}/approve", post(approvals::approve))
        .route("/api/v1/approvals/{approval}/deny", post(approvals::deny))
}

/// Refuses parameters in a URL of the API, so that `?dry_run=true` is never ignored. Only the two paged lists take any.
pub(crate) async fn refuse_parameters(
    route: MatchedPath,
    path: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let route = route.as_str();
    if route != "/killswitch" && !route.starts_with("/api/") {
        return Ok(next.run(request).await);
    }
    if let Err(RawPathParamsRejection::InvalidUtf8InPathParam(_)) = path {
        return Err(Refusal::usage("the path is not UTF-8 once it is decoded; send the id as it was given"));
    }
    let has_pages = request.method() == Method::GET && matches!(route, "/api/v1/runs" | "/api/v1/runs/{run}/events");
    if request.uri().query().is_some_and(|query| !query.is_empty()) && !has_pages {
        return Err(Refusal::usage(
            "this route takes no parameters in its URL; put them in the body, or leave them out",
        ));
    }
    Ok(next.run(request).await)
}

async fn description() -> Answer<(Extension<InWords>, Json<Value>)> {
    static DESCRIPTION: std::sync::LazyLock<Result<Value, String>> = std::sync::LazyLock::new(|| {
        yaml_serde::from_str(include_str!("openapi.yaml")).map_err(|error| error.to_string())
    });
    let mut description = DESCRIPTION.clone().map_err(|why| stopped(Status::Error, Reason::Internal, why))?;
    description["info"]["version"] = env!("CARGO_PKG_VERSION").into();
    let mut lines = vec!["a program gets the OpenAPI description here, of these routes:".to_owned()];
    for (path, methods) in description["paths"].as_object().into_iter().flatten() {
        let summaries = methods
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(method, about)| Some((method, about["summary"].as_str()?)));
        lines.extend(summaries.map(|(method, summary)| format!("{} {path}: {summary}", method.to_uppercase())));
    }
    Ok((Extension(InWords(lines)), Json(description)))
}
