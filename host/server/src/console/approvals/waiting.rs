//! The page of one call that waits, with all that approving it would do.

use cofferdam_internal_gate::Pending;
use cofferdam_internal_store::subject_of;
use cofferdam_internal_text::shorten;
use maud::{Markup, html};

use super::super::login::Visit;
use super::super::long_text;
use super::super::parts::{as_text, badge, block, count_changes, facts, list_changes, moment, name, run_link, text};
use crate::server::{Server, Stopped};

const MAX_PATHS: usize = 20;

/// The call on one line, with its path or target.
pub(super) fn title(pending: &Pending) -> String {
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

pub(super) fn draw(server: &Server, visit: &Visit, pending: &Pending) -> Result<Markup, Stopped> {
    let Pending {
        id, run, role, agent, grants, arguments, parent, is_question, reasons, changes, output, expires, ..
    } = pending;
    let owner = run.as_deref().map(|run| server.state.served(run)).transpose()?.flatten().map(|served| served.token);
    let has_diff = pending.diff.as_ref().is_some_and(|diff| !diff.is_empty());
    // Beside a diff, which shows all that the call does to files, these are folded away.
    let section = |label: &str, field: &str, whole: Option<String>, is_open: bool| -> Result<Markup, Stopped> {
        let shown = whole.map(|whole| long_text::show(visit, field, &whole)).transpose()?;
        Ok(
            html! { @if let Some(shown) = shown { details open[is_open || visit.query.get(field).is_some()] { summary { (label) } (shown) } } },
        )
    };
    let called_by = parent.as_ref().map(|parent| parent["tool"].as_str().unwrap_or_default());
    Ok(html! {
        section.approval {
            h1 { (text(&title(pending))) }
            (facts([
                ("State", Some(badge("waiting"))),
                ("Run", run.as_deref().map(run_link)),
                ("Token", name(owner.as_deref())),
                ("Agent", name(agent.as_deref().filter(|agent| Some(*agent) != owner.as_deref()))),
                ("Role", name(role.as_deref())),
                ("Called by", name(called_by)),
                ("Sends to", name(Some(pending.hosts.join(", ").as_str()).filter(|hosts| !hosts.is_empty()))),
                ("Expires", Some(moment(*expires))),
                ("Approval", Some(html! { code { (id) } })),
            ]))
            h2 { @if *is_question { "Question" } @else { "Why it needs approval" } }
            ul { @for reason in reasons { li { (text(reason)) } } }
            (block("Grants beyond the config", &grants.join("\n").into(), usize::MAX))
            @if !is_question {
                h2 {
                    @if pending.diff.is_none() { "It has not run yet. Approving runs it" }
                    @else if !has_diff { "It has run, and changes no file" }
                    @else if pending.is_dry_run { "It is a dry run. Approving shows its caller this diff, and commits nothing" }
                    @else { "Approving will " (count_changes(changes)) }
                }
            }
            @if let Some(diff) = pending.diff.as_ref().filter(|_| has_diff) {
                @if changes.len() > 1 { (list_changes(changes, MAX_PATHS)) }
                (long_text::show(visit, "diff", diff)?)
            }
            (section(if *is_question { "Details" } else { "Arguments" }, "arguments", as_text(arguments), !has_diff)?)
            (section("The call that has made this one, and goes on once it is approved", "parent", parent.as_ref().and_then(as_text), true)?)
            (section("Result that approving releases", "result", output.as_ref().and_then(as_text), true)?)
            (form(visit, pending, owner.as_deref() == Some(&visit.login.token.name)))
        }
    })
}

fn form(visit: &Visit, Pending { id, is_question, hosts, .. }: &Pending, is_own: bool) -> Markup {
    html! {
        // With a text field, the Enter key would approve.
        form.card.row method="post" action=(visit.path) {
            (visit.login.proof())
            textarea name="reason" rows="1" maxlength="1000" placeholder="Reason, for the ledger" aria-label="Reason" { (visit.query.get("reason").unwrap_or_default()) }
            button.primary name="decision" value="approve" disabled[is_own] { "Approve" }
            @if !is_question { button name="decision" value="tool" disabled[is_own] { "Allow this tool for the run" } }
            @if !hosts.is_empty() { button name="decision" value="host" disabled[is_own] { "Allow " (text(&hosts.join(", "))) " for the run" } }
            button name="decision" value="deny" { "Deny" }
        }
        @if is_own { p.dim { "Your token asked for this, so another operator has to approve it, or " code { "cofferdam approvals approve " (id) } "." } }
    }
}
