//! The operators' console. Its pages are made on the server and hold no script. Each form's handler redirects, and the
//! page that it leads to shows what the ledger says.

mod address;
mod approvals;
mod calls;
mod chart;
mod in_browser;
mod login;
mod long_text;
mod notice;
mod overview;
mod page;
mod parts;
mod review;
mod run;
mod run_rows;
mod runs;
mod switch;

use axum::Router;
use axum::http::header;
use axum::response::Redirect;
use axum::routing::{get, post};
use cofferdam_internal_report::STYLE;

pub(crate) use self::in_browser::as_page;
pub(crate) use self::login::require_login;
use crate::http::App;

pub(crate) fn routes() -> Router<App> {
    let style = async || ([(header::CONTENT_TYPE, "text/css")], [STYLE, include_str!("console.css")].concat());
    let home = || get(async || Redirect::to("/"));
    Router::new()
        .route("/", get(overview::show))
        .route("/console", home())
        .route("/console/", home())
        .route("/console/style.css", get(style))
        .route("/console/icon.svg", get(async || ([(header::CONTENT_TYPE, "image/svg+xml")], include_str!("icon.svg"))))
        .route("/console/login", home().post(login::log_in))
        .route("/console/logout", home().post(login::log_out))
        .route("/console/calls", get(calls::list))
        .route("/console/runs", get(runs::list))
        .route("/console/runs/{run}", get(run::show))
        .route("/console/runs/{run}/cancel", post(run::cancel))
        .route("/console/runs/{run}/diff", get(run::diff))
        .route("/console/runs/{run}/undo", get(run::preview_undo).post(run::undo))
        .route("/console/approvals", get(approvals::list))
        .route("/console/approvals/{approval}", get(approvals::show).post(approvals::decide))
        .route("/console/switch", get(switch::show).post(switch::set))
        .route("/console/review", get(review::show))
}
