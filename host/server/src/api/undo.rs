//! Taking back what a run has changed.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use cofferdam_internal_gate::{Selection, Undo};
use serde::Deserialize;

use super::Answer;
use crate::http::Refusal;
use crate::http::auth::Operator;
use crate::http::body::JsonBody;
use crate::server::Server;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Asked {
    paths: Option<Vec<PathBuf>>,
    since: Option<i64>,
    skip_conflicts: bool,
    dry_run: bool,
    preview: Option<String>,
}

pub(super) async fn undo(
    State(server): State<Arc<Server>>,
    Operator(operator): Operator,
    Path(run): Path<String>,
    JsonBody(Asked { paths, since, skip_conflicts, dry_run, preview }): JsonBody<Asked>,
) -> Answer {
    // A program whose selection has come out empty does not mean the whole run.
    if paths.as_ref().is_some_and(Vec::is_empty) {
        return Err(Refusal::usage("`paths` is empty; name a path, or leave it out to undo them all"));
    }
    let selection = Selection { run, paths: paths.unwrap_or_default(), from: None };
    Ok(Json(server.undo(&operator, Undo { selection, since, skip_conflicts, dry_run, preview }).await?.to_json()))
}
