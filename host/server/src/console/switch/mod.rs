//! The kill switch.

mod history;

use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use cofferdam_internal_gate::misused;
use cofferdam_internal_policy::{Switch, SwitchScope};
use cofferdam_internal_store::{Admin, Lifted};
use cofferdam_internal_text::{parse_duration, shorten};
use jiff::Timestamp;
use maud::{Markup, html};

use super::address::address;
use super::login::{Form, Visit};
use super::notice::Notice;
use super::page::{Page, page};
use super::parts::{moment, sentence, text};
use crate::server::{MAX_REASON, Server, Stopped};

const PATH: &str = "/console/switch";
const DURATIONS: [(&str, &str); 4] =
    [("", "it is switched off"), ("15m", "15 minutes from now"), ("1h", "an hour from now"), ("24h", "a day from now")];
const GROUPS: [(&str, &str); 4] = [
    ("role:", "One role"),
    ("plugin:", "One plugin or upstream"),
    ("tool:", "One tool"),
    ("agent:", "One agent or token"),
];

/// The address of the form, with `scope` picked.
pub(super) fn form_for(scope: &str) -> String {
    address(PATH, [("scope", scope)])
}

fn lift_form(visit: &Visit, Switch { scope, actor, reason, since, expires }: &Switch) -> Markup {
    html! {
        form.card.row.switch method="post" action=(PATH) {
            (visit.login.proof())
            input type="hidden" name="back" value=(PATH);
            input type="hidden" name="scope" value=(scope);
            input type="hidden" name="since" value=(since);
            div {
                span.badge.bad { "on" } " " strong { (text(scope)) } " " (text(reason))
                div.dim { "Set by " (text(actor)) " at " (moment(*since)) @if let Some(expires) = expires { ", until " (moment(*expires)) } }
            }
            // Since it is required, a second click cannot lift the switch that has moved under the pointer.
            label { "Why lift it" input name="reason" required maxlength=(MAX_REASON); }
            button name="position" value="off" { "Switch off" }
        }
    }
}

fn stop_form(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    let scopes = Vec::from_iter(server.last_gate().switch_scopes()?.iter().map(ToString::to_string));
    let (query, asked) = (&visit.query, visit.query.get("scope").unwrap_or("all"));
    // A scope that is not offered must not leave `all` picked in its place.
    let is_offered = scopes.iter().any(|scope| scope == asked);
    Ok(html! {
        form.card.row #stop method="post" action=(PATH) {
            (visit.login.proof())
            label { "Reason" input name="reason" required maxlength=(MAX_REASON) value=[query.get("reason")]; }
            label {
                "Scope"
                select name="scope" required {
                    @if !is_offered { option value="" selected { "Pick a scope" } }
                    option value="all" selected[asked == "all"] { "all" }
                    @for (start, label) in GROUPS {
                        @let group = Vec::from_iter(scopes.iter().filter(|scope| scope.starts_with(start)));
                        @if !group.is_empty() {
                            optgroup label=(label) { @for scope in group { option value=(scope) selected[scope == asked] { (text(scope)) } } }
                        }
                    }
                }
            }
            label { "Until" select name="for" { @for (value, label) in DURATIONS { option value=(value) selected[query.get("for") == Some(value)] { (label) } } } }
            button.danger name="position" value="on" { "Switch on" }
        }
    })
}

fn content(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    let switches = server.state.switches()?;
    let takes_calls = visit.config_fault.is_none() && server.state.confirm_switch().is_ok();
    Ok(html! {
        h1 { "Kill switch" }
        h2 { "Stop calls" }
        p.dim { "New calls are refused and those in flight are stopped, on every replica. A request that was sent is not recalled." }
        (stop_form(server, visit)?)
        h2 { "Switches that are on" }
        @if switches.is_empty() {
            p { "None. " @if takes_calls { "Calls are allowed." } @else { "Calls are refused all the same, for the reason at the top of this page." } }
        }
        @for switch in &switches { (lift_form(visit, switch)) }
        (history::draw(&server.scan_ledger)?)
    })
}

pub(super) async fn show(State(server): State<Arc<Server>>, visit: Visit) -> Page {
    page(&server, visit, "Kill switch", content).await
}

pub(super) async fn set(State(server): State<Arc<Server>>, form: Form) -> Response {
    let done = match form.fields.get("position") {
        Some("off") => lift(&server, &form),
        _ => stop(&server, &form),
    };
    match done {
        Ok(notice) => form.go_to(PATH, notice),
        Err(stopped) => form.refuse(sentence(&stopped.message.unwrap_or_default())),
    }
}

fn reason(server: &Server, form: &Form) -> Option<String> {
    form.fields.get("reason").map(|reason| server.reason_for_switch(reason))
}

fn stop(server: &Server, form: &Form) -> Result<Notice, Stopped> {
    let refused = |why: &str| misused(format!("nothing was switched: {why}"));
    let scope: SwitchScope =
        form.fields.get("scope").and_then(|scope| scope.parse().ok()).ok_or_else(|| refused("pick a scope"))?;
    if !server.last_gate().switch_scopes()?.contains(&scope) {
        server.check_scopes(std::slice::from_ref(&scope))?;
        return Err(refused(&format!(
            "this workspace has no {}; pick a scope from the list",
            shorten(&scope.to_string(), 80)
        )));
    }
    let reason = reason(server, form).ok_or_else(|| refused("give a reason, which callers and the ledger are told"))?;
    let lasts =
        form.fields.get("for").map(|time| parse_duration(time).ok_or_else(|| refused("pick how long it lasts")));
    let expires = lasts.transpose()?.map(|lasts| Timestamp::now() + lasts);
    let earlier = server.state.switches()?.into_iter().find(|switch| switch.scope == scope.to_string());
    server.state.switch_on(std::slice::from_ref(&scope), &Admin::new(&form.login.token.name), &reason, expires)?;
    let replaced = earlier
        .map(|Switch { actor, reason, .. }| format!(" It takes the place of the one that {actor} set: {reason}"));
    Ok(Notice::done(format!("You have switched it on for {scope}.{}", replaced.unwrap_or_default())))
}

fn lift(server: &Server, form: &Form) -> Result<Notice, Stopped> {
    let reason = reason(server, form).ok_or_else(|| misused("nothing was lifted: say why, for the ledger".into()))?;
    let (scope, since) =
        (form.fields.get("scope").unwrap_or_default(), form.fields.moment("since")?.unwrap_or_default());
    Ok(match server.state.lift_switch(scope, since, &Admin::new(&form.login.token.name), Some(&reason))? {
        Lifted::Now => Notice::done(format!("You have switched it off for {scope}.")),
        Lifted::WasOff => Notice::remark(format!("It was off for {scope} already.")),
        Lifted::WasReplaced(Switch { actor, reason, .. }) => Notice::refused(format!(
            "Nothing was lifted. After your page was opened, {actor} set a new switch for {scope}: {reason}"
        )),
    })
}
