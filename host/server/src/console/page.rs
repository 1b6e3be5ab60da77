//! What all pages share: the menu, and the banners that say what is stopped.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Response};
use cofferdam_internal_store::Index;
use cofferdam_internal_text::shorten;
use maud::{Markup, html};

use super::in_browser::respond;
use super::login::Visit;
use super::notice::Notice;
use super::parts::{sentence, text};
use crate::http::Refusal;
use crate::server::{Server, Stopped};

const SECTIONS: [(&str, &str); 5] = [
    ("Overview", "/"),
    ("Runs", "/console/runs"),
    ("Approvals", "/console/approvals"),
    ("Kill switch", "/console/switch"),
    ("Review", "/console/review"),
];
/// More switches than this are counted in the banner, and listed on their own page.
const MAX_BANNERS: usize = 3;

pub(super) type Page = Result<Response, Refusal>;

/// The page of `section`, whose content is made on a thread that serves no request. If that fails, the cause takes its
/// place, and an operator is told all of it.
pub(super) async fn page(
    server: &Arc<Server>,
    mut visit: Visit,
    section: &'static str,
    content: impl FnOnce(&Server, &Visit) -> Result<Markup, Stopped> + Send + 'static,
) -> Page {
    visit.config_fault = server.why_calls_are_refused().await;
    let make = move |server: &Server| {
        let (code, content) = match content(server, &visit) {
            Ok(content) => (StatusCode::OK, content),
            Err(stopped) => {
                let why = sentence(stopped.message.as_deref().unwrap_or_default());
                let code = Refusal::from(stopped).code;
                (
                    code,
                    html! { h1 { (code.canonical_reason().unwrap_or_default()) } p.message role="alert" { (text(&why)) } },
                )
            }
        };
        let body = html! {
            (menu(server, &visit, section)?)
            (banners(server, &visit)?)
            main { @if let Some(notice) = &visit.notice { (notice.draw()) } (content) }
        };
        Ok((AppendHeaders(visit.notice.as_ref().map(|_| Notice::removal())), respond(code, section, body))
            .into_response())
    };
    Ok(server.blocking(make).await?)
}

fn menu(server: &Server, visit: &Visit, section: &str) -> Result<Markup, Stopped> {
    let waiting = server.state.waiting()?.len();
    Ok(html! {
        header {
            nav {
                strong { img src="/console/icon.svg" alt="" width="18" height="18"; " Cofferdam" }
                @for (name, path) in SECTIONS {
                    a href=(path) aria-current=[(name == section).then_some("page")] {
                        (name) @if name == "Approvals" && waiting > 0 { " " span.badge.doubtful { (waiting) } }
                    }
                }
                form method="post" action="/console/logout" { (visit.login.proof()) span.dim { (visit.login.token.name) } button { "Log out" } }
            }
        }
    })
}

fn banners(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    let switches = server.state.switches()?;
    Ok(html! {
        @if let Some(fault) = &visit.config_fault {
            details.alarm role="alert" {
                summary { "This server refuses every call, because of its config or its lock: " (text(&shorten(fault.lines().next().unwrap_or_default(), 100))) }
                pre { (text(fault)) }
            }
        }
        @if let Err(why) = server.state.confirm_switch() {
            p.alarm role="alert" { "This server refuses calls, since it cannot read the kill switch: " (text(&why.to_string())) }
        }
        @for switch in switches.iter().take(MAX_BANNERS) {
            p.alarm role="alert" { "The kill switch is on for " (text(&switch.scope)) ": " (text(&shorten(&switch.reason, 200))) }
        }
        @if switches.len() > MAX_BANNERS { p.alarm { "It is on for " (switches.len() - MAX_BANNERS) " more." } }
    })
}

/// The index, and a warning to show beside all that comes from it if it lacks events.
pub(super) fn open_index(server: &Server) -> Result<(Index, Markup), Stopped> {
    let (index, lack) = server.index()?;
    let warning = html! {
        @if let Some(lack) = lack {
            p.card.told.doubtful role="alert" { "Lists and figures are incomplete. " (text(&sentence(&lack))) }
        }
    };
    Ok((index, warning))
}
