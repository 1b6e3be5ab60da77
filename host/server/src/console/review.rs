//! What `cofferdam review` shows, with each role's graph.

use std::sync::Arc;

use axum::extract::State;
use cofferdam_internal_agent::agent_terms;
use cofferdam_internal_gate::{Contact, OpenError, Outcome};
use cofferdam_internal_review::Reviewer;
use maud::{Markup, html};

use super::login::Login;
use super::page::{Page, block, page};
use crate::server::Server;

/// Each review loads every plugin into an engine of its own.
static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

async fn review(server: &Server) -> Result<Markup, OpenError> {
    let _turn = TURN.lock().await;
    let mut reviewer = Reviewer::open(server.last_gate().config().workspace.clone(), (server.options)())?;
    reviewer.contact_upstreams(Contact::Confined);
    let review = reviewer.review(agent_terms(reviewer.config())?).await?;
    Ok(cofferdam_internal_report::review::whole(&review).to_html_body())
}

pub(super) async fn show(State(server): State<Arc<Server>>, login: Login) -> Page {
    let broken =
        |error: OpenError| block("The workspace cannot be reviewed", &Outcome::from(error).message.into(), usize::MAX);
    let body = review(&server).await.unwrap_or_else(broken);
    page(&server, login, "Review", move |_, _| Ok(html! { h1 { "Review" } (body) })).await
}
