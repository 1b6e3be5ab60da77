//! The calls that wait for a person. The list has no button, and a decision leads to the page of what was decided, so
//! that no second click can approve another call.

mod decided;
mod waiting;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use cofferdam_internal_gate::{Outcome, Pending};
use cofferdam_internal_policy::{Reason, Scope, Status};
use cofferdam_internal_store::{Waiting, subject_of};
use cofferdam_internal_text::shorten;
use maud::{Markup, html};

use super::address::of_approval;
use super::login::{Form, Visit};
use super::notice::Notice;
use super::page::{Page, page};
use super::parts::{count_changes, moment, run_link, sentence, table, text};
use crate::server::{Server, Stopped};

const PAGE: usize = 25;
/// How often, and how long each time, a decision that has come second waits for the first to be carried out.
const WAITS: (usize, Duration) = (20, Duration::from_millis(100));

/// The call on one line, with its path or target.
fn title(pending: &Pending) -> String {
    let Pending { tool, arguments, is_question, reasons, changes, .. } = pending;
    if *is_question {
        return format!("Question: {}", shorten(&reasons.join(" "), 200));
    }
    let subject = subject_of(arguments);
    let is_named = |path: &str| {
        arguments["path"].as_str().is_some_and(|named| std::path::Path::new(path).starts_with(named))
            || subject.contains(path)
    };
    let unnamed = Vec::from_iter(changes.iter().map(|change| change.path.as_str()).filter(|path| !is_named(path)));
    match unnamed[..] {
        [] => format!("{tool} {subject}"),
        [only] => format!("{tool} {subject}, which changes {only}"),
        [first, ..] => format!("{tool} {subject}, which changes {first} and {} more", unnamed.len() - 1),
    }
}

fn inbox(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    let (run, mut waiting) = (visit.query.get("run"), server.state.waiting()?);
    waiting.retain(|waiting| run.is_none_or(|run| waiting.run == run));
    let first = visit.query.number::<usize>("from")?.filter(|first| *first < waiting.len()).unwrap_or(0);
    let shown = &waiting[first..waiting.len().min(first + PAGE)];
    let row = |Waiting { id, run, token }: &Waiting| {
        let pending = server.state.pending(id).ok()?;
        let does =
            [count_changes(&pending.changes), pending.hosts.join(", ")].into_iter().filter(|part| !part.is_empty());
        let why = pending.reasons.first().filter(|_| !pending.is_question).map(|why| shorten(why, 160).into_owned());
        Some([
            html! { a href=(of_approval(id)) { (text(&title(&pending))) } div.dim.plain { (text(&Vec::from_iter(does.chain(why)).join(" · "))) } },
            html! { (run_link(run)) @if let Some(name) = token.as_ref().or(pending.agent.as_ref()) { div.dim { (text(name)) } } },
            moment(pending.created),
        ])
    };
    let page = |first: usize| visit.query.with("from", first).at(&visit.path);
    Ok(html! {
        h1 { "Approvals" @if let Some(run) = run { " of run " (run_link(run)) } }
        @if waiting.is_empty() { p.dim { "No call waits for approval." } } @else { (table(["Call", "Run", "Waits since"], shown.iter().filter_map(row))) }
        @if waiting.len() > PAGE {
            p.pages {
                span.dim { (first + 1) " to " (first + shown.len()) " of " (waiting.len()) ", with the oldest of each token first" }
                @if first > 0 { a href=(page(first.saturating_sub(PAGE))) { "Previous calls" } }
                @if first + PAGE < waiting.len() { a href=(page(first + PAGE)) { "Next calls" } }
            }
        }
    })
}

pub(super) async fn list(State(server): State<Arc<Server>>, visit: Visit) -> Page {
    page(&server, visit, "Approvals", inbox).await
}

pub(super) async fn show(State(server): State<Arc<Server>>, Path(id): Path<String>, visit: Visit) -> Page {
    let content = move |server: &Server, visit: &Visit| match server.state.pending(&id) {
        Ok(pending) => waiting::draw(server, visit, &pending, &title(&pending)),
        Err(stopped) => decided::draw(server, visit, &id)?.ok_or(stopped),
    };
    page(&server, visit, "Approvals", content).await
}

pub(super) async fn decide(State(server): State<Arc<Server>>, Path(id): Path<String>, form: Form) -> Page {
    let approves = match form.fields.get("decision") {
        Some("approve") => Some(Scope::Call),
        Some("tool") => Some(Scope::Tool),
        Some("host") => Some(Scope::Host),
        Some("deny") => None,
        _ => return Ok(form.refuse("Nothing was decided. Press one of the buttons.")),
    };
    let (pending, note) = (server.state.pending(&id).ok(), form.fields.get("reason").map(Into::into));
    let question = pending
        .as_ref()
        .filter(|pending| pending.is_question)
        .map(|pending| shorten(&pending.reasons.join(" "), 200).into_owned());
    let outcome = server.decide(&form.login.token, &id, approves, note).await.unwrap_or_else(|refused| *refused);
    let (Outcome { status, reason, message, .. }, what) = (outcome, pending.as_ref().map(title).unwrap_or_default());
    let (why, state) = (message.unwrap_or_default(), || server.state.state_of_approval(&id));
    if reason == Some(Reason::ApprovalUsed) {
        for _ in 0..WAITS.0 {
            if !matches!(state()?.as_deref(), Some("pending" | "running")) {
                break;
            }
            tokio::time::sleep(WAITS.1).await;
        }
        return Ok(form.go_to(
            &of_approval(&id),
            Notice::remark("This click has changed nothing, since the call had been decided."),
        ));
    }
    let notice = match (state()?.as_deref(), status) {
        (Some("pending"), _) => {
            return Ok(form.refuse(format!("It was not approved, and still waits. {}", sentence(&why))));
        }
        (Some(state @ ("approved" | "denied")), _) if question.is_some() => Notice::done(format!(
            "You have answered {} to: {}",
            if state == "approved" { "yes" } else { "no" },
            question.unwrap_or_default()
        )),
        (Some("denied"), _) if approves.is_none() => Notice::done(format!("You have denied {what}.")),
        (Some("approved"), Status::Ok) => Notice::done(format!("You have approved {what}, and it was carried out.")),
        (Some("approved"), Status::Pending) => {
            Notice::done(format!("You have approved {what}. It has gone on, and waits for a further approval."))
        }
        (Some("approved"), _) => Notice::refused(format!(
            "You have approved {what}, but it ended as {}. {}",
            status.as_str(),
            sentence(&why)
        )),
        _ => Notice::refused(sentence(&why)),
    };
    Ok(form.go_to(&of_approval(&id), notice))
}
