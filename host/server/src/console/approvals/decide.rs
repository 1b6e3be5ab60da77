//! The form that approves or denies a call.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use cofferdam_internal_gate::{LedgerError, Outcome, Pending};
use cofferdam_internal_policy::{Reason, Scope, Status};

use super::super::address::of_approval;
use super::super::login::Form;
use super::super::notice::Notice;
use super::super::page::Page;
use super::super::parts::sentence;
use super::waiting::title;
use crate::server::Server;

/// How often, and how long each time, a decision that has come second waits for the first to be carried out.
const WAITS: (usize, Duration) = (20, Duration::from_millis(100));

pub(in crate::console) async fn decide(State(server): State<Arc<Server>>, Path(id): Path<String>, form: Form) -> Page {
    let approves = match form.fields.get("decision") {
        Some("approve") => Some(Scope::Call),
        Some("tool") => Some(Scope::Tool),
        Some("host") => Some(Scope::Host),
        Some("deny") => None,
        _ => return Ok(form.refuse("Nothing was decided. Press one of the buttons.")),
    };
    let (pending, note) = (server.state.pending(&id).ok(), form.fields.get("reason").map(Into::into));
    let outcome = server.decide(&form.login.token, &id, approves, note).await.unwrap_or_else(|refused| *refused);
    if outcome.reason == Some(Reason::ApprovalUsed) {
        wait_for_first_decision(&server, &id).await?;
        return Ok(form.go_to(
            &of_approval(&id),
            Notice::remark("This click has changed nothing, since the call had been decided."),
        ));
    }
    let why = sentence(outcome.message.as_deref().unwrap_or_default());
    let notice = match (server.state.state_of_approval(&id)?.as_deref(), pending) {
        (Some("pending"), _) => return Ok(form.refuse(format!("Nothing was decided, and the call still waits. {why}"))),
        (Some("denied"), Some(pending)) if approves.is_none() => of_denial(&pending),
        (Some("approved"), Some(pending)) if approves.is_some() => of_approving(&pending, &outcome, &why),
        _ => Notice::refused(why),
    };
    Ok(form.go_to(&of_approval(&id), notice))
}

async fn wait_for_first_decision(server: &Server, id: &str) -> Result<(), LedgerError> {
    for _ in 0..WAITS.0 {
        if !matches!(server.state.state_of_approval(id)?.as_deref(), Some("pending" | "running")) {
            break;
        }
        tokio::time::sleep(WAITS.1).await;
    }
    Ok(())
}

fn of_denial(pending: &Pending) -> Notice {
    let what = title(pending);
    Notice::done(if pending.is_question {
        format!("You have answered no. {what}")
    } else {
        format!("You have denied {what}.")
    })
}

fn of_approving(pending: &Pending, outcome: &Outcome, why: &str) -> Notice {
    let what = title(pending);
    match outcome.status {
        _ if pending.is_question => Notice::done(format!("You have answered yes. {what}")),
        Status::Ok => Notice::done(format!("You have approved {what}, and it was carried out.")),
        Status::Pending => {
            Notice::done(format!("You have approved {what}. It has gone on, and waits for a further approval."))
        }
        status => Notice::refused(format!("You have approved {what}, but it ended as {}. {why}", status.as_str())),
    }
}
