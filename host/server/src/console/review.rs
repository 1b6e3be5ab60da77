//! What `cofferdam review` shows, with each role's graph.

use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::extract::State;
use cofferdam_internal_agent::agent_terms;
use cofferdam_internal_gate::{Contact, Gate, OpenError, Outcome};
use cofferdam_internal_review::Reviewer;
use jiff::Timestamp;
use maud::{Markup, html};

use super::login::Visit;
use super::page::{Page, page};
use super::parts::{block, moment};
use crate::server::Server;

/// The gate follows the config, the lock and the plugins. What an upstream offers can change without it.
const LASTS: Duration = Duration::from_secs(300);

struct Kept {
    of: Weak<Gate>,
    made: Timestamp,
    body: Markup,
}

/// A review loads every plugin into an engine of its own and asks each upstream, so one is made at a time, and kept.
static LAST: tokio::sync::Mutex<Option<Kept>> = tokio::sync::Mutex::const_new(None);

async fn review(server: &Server, is_anew: bool) -> Result<Markup, OpenError> {
    let mut last = LAST.lock().await;
    let sound = server.harness().await.ok().map(|harness| Arc::downgrade(&harness.gate)).unwrap_or_default();
    let is_current =
        |kept: &Kept| kept.of.strong_count() > 0 && kept.of.ptr_eq(&sound) && kept.made + LASTS > Timestamp::now();
    let kept = match last.take().filter(|kept| !is_anew && is_current(kept)) {
        Some(kept) => kept,
        None => {
            let mut reviewer = Reviewer::open(server.last_gate().config().workspace.clone(), (server.options)())?;
            reviewer.contact_upstreams(Contact::Confined);
            let (made, review) = (Timestamp::now(), reviewer.review(agent_terms(reviewer.config())?).await?);
            Kept { of: sound, made, body: cofferdam_internal_report::review::whole(&review).to_html_body() }
        }
    };
    let Kept { made, body, .. } = last.insert(kept);
    Ok(html! { p.dim { "As of " (moment(*made)) ". " a href="/console/review?anew=true" { "Review again" } } (body) })
}

pub(super) async fn show(State(server): State<Arc<Server>>, visit: Visit) -> Page {
    let broken =
        |error: OpenError| block("The workspace cannot be reviewed", &Outcome::from(error).message.into(), usize::MAX);
    let body = review(&server, visit.query.get("anew").is_some()).await.unwrap_or_else(broken);
    page(&server, visit, "Review", move |_, _| Ok(html! { h1 { "Review" } div.review { (body) } })).await
}
