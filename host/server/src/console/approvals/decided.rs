//! The page of a call that no longer waits, as the ledger has it.

use cofferdam_internal_gate::Event;
use cofferdam_internal_store::subject_of;
use maud::{Markup, html};

use super::super::address::of_event;
use super::super::login::Visit;
use super::super::parts::{badge, block, facts, moment, name, run_link, text, verdict};
use crate::server::{Server, Stopped};

const MAX_TEXT: usize = 4000;

/// `None` if there is no such approval.
pub(super) fn draw(server: &Server, visit: &Visit, id: &str) -> Result<Option<Markup>, Stopped> {
    let Some(decided) = server.state.decided(id)?.filter(|decided| decided.state != "pending") else { return Ok(None) };
    let call_after =
        |event: Option<&Event>| event.map(|event| server.state.call_after(event)).transpose().map(Option::flatten);
    let is_approved = matches!(decided.state.as_str(), "approved" | "running");
    let (asked, carried_out) =
        (call_after(decided.requested.as_ref())?, call_after(decided.decision.as_ref().filter(|_| is_approved))?);
    // What a person decides on is the call that waits, and not the script that has made it.
    let child = asked.as_ref().map(|call| server.state.waiting_child(call)).transpose()?.flatten();
    let shown = child.iter().chain(&asked).chain(&decided.requested).chain(&decided.decision).next();
    let title = shown
        .map(|event| format!("{} {}", event.tool.as_deref().unwrap_or_default(), subject_of(event.field("arguments"))));
    let is_news = visit.notice.as_ref().is_some_and(|notice| !notice.is_remark());
    let by = decided.actor().map(|actor| format!(" by {actor}")).unwrap_or_default();
    let (state, headline) = match (decided.state.as_str(), is_news) {
        ("approved" | "running", true) => ("approved", format!("Approved{by}")),
        ("approved" | "running", false) => ("approved", format!("Already approved{by}")),
        ("denied", true) => ("denied", format!("Denied{by}")),
        ("denied", false) => ("denied", format!("Already denied{by}")),
        ("expired", _) => ("expired", "Nobody decided in time, so it was not carried out".into()),
        _ => ("erased", "It was erased while it waited, and was not carried out".into()),
    };
    let outcome = match &carried_out {
        Some(call) => Some(html! {
            (verdict(call.status.as_deref().unwrap_or_default(), call.reason.as_deref())) " "
            a href=(of_event(&decided.run, call.seq)) { "The call" }
        }),
        None => (decided.state == "running").then(|| badge("running")),
    };
    let field = |name| decided.decision.as_ref().and_then(|decision| decision.field(name).as_str());
    let waiting = server.state.waiting()?.len();
    Ok(Some(html! {
        h1 { (text(title.as_deref().unwrap_or("A call"))) }
        p.decided { (badge(state)) " " strong { (text(&headline)) } }
        (facts([
            ("Outcome", outcome),
            ("Run", Some(run_link(&decided.run))),
            ("Called by", name(child.as_ref().and_then(|child| child.field("parent")["tool"].as_str()))),
            ("Decided", decided.decision.as_ref().map(|decision| moment(decision.time))),
            ("Reason", name(field("note"))),
            ("Also allowed for the run", name(field("for_run").map(|scope| if scope == "host" { "its hosts" } else { "its tool" }))),
            ("Approval", Some(html! { code { (text(id)) } })),
        ]))
        @if let Some(call) = &carried_out { (block("Message", call.field("message"), MAX_TEXT)) }
        p { a href="/console/approvals" { "Back to the approvals" } " · " (waiting) " waiting" }
    }))
}
