//! A run in brief: what it was for, and how it stands.

use cofferdam_internal_agent::Spent;
use cofferdam_internal_gate::Undone;
use cofferdam_internal_store::serving::{Phase, Served};
use cofferdam_internal_store::{Ending, IndexedRun, RunSort, TRIAL_PREFIX, Waiting};
use maud::{Markup, html};

use super::address::{address, of_run};
use super::parts::{self, badge, cost, moment, text, verdict};
use crate::server::{Server, Stopped};

pub(super) fn kind(run: &IndexedRun) -> &'static str {
    match run.sort {
        _ if run.run.starts_with(TRIAL_PREFIX) => "trial",
        RunSort::Calls => "calls",
        RunSort::Undo => "undo",
        RunSort::Agent => "agent",
        RunSort::Flow => "flow",
        RunSort::Eval => "eval",
    }
}

pub(super) fn purpose(run: &IndexedRun) -> String {
    match &run.purpose {
        Some(first) if run.sort == RunSort::Calls && run.calls > 1 => {
            text(&format!("{first}, and {} more", run.calls - 1))
        }
        Some(purpose) => text(purpose),
        None if run.is_erased => "Its beginning was erased".into(),
        // Only the calls of a script come before its own record.
        None if run.calls > 0 => "A script that has not ended".into(),
        None => "No call yet".into(),
    }
}

/// Absent if no model was at work in it.
pub(super) fn cost_of(run: &IndexedRun) -> Option<String> {
    (run.spent.steps > 0.0).then(|| if run.is_erased { "unknown".into() } else { cost(&Spent::from(&run.spent)) })
}

/// How the run stands, and whether anything in it has failed, waits or has changed a file.
pub(super) fn standing(
    server: &Server,
    run: &IndexedRun,
    served: Option<&Served>,
    waiting: &[Waiting],
) -> Result<Markup, Stopped> {
    let waits = waiting.iter().filter(|waiting| waiting.run == run.run).count();
    let ending = run.ending.as_ref().map(|Ending { status, reason }| (status.as_str(), reason.as_deref()));
    let state = match (served.and_then(Served::phase), run.sort, ending) {
        (Some(Phase::Running), ..) => badge("running"),
        (Some(Phase::Cancelling), ..) => badge("cancelling"),
        (_, _, Some(("pending", _))) if waits > 0 => html! {},
        (Some(Phase::Waiting), ..) => badge("running"),
        (_, RunSort::Calls, Some(("pending", _))) => badge("no longer waits"),
        (Some(Phase::Ended), _, Some(("pending", _)) | None) => badge("stopped"),
        (_, _, Some(("pending", _))) => badge("not resumed"),
        (_, RunSort::Eval, Some(("ok", _))) => badge("finished"),
        (_, RunSort::Calls, None) if run.calls > 0 => badge("unfinished"),
        // The last of many calls says little of them all.
        (_, RunSort::Calls, _) if run.calls > 1 && (run.failed > 0 || waits > 0) => html! {},
        (_, _, Some((status, reason))) => verdict(status, reason),
        (_, RunSort::Calls, None) => html! {},
        (_, _, None) => badge("no end recorded"),
    };
    let changes = match run.has_undo.then(|| server.last_gate().how_undone(&run.run)).transpose()? {
        Some(Undone::Wholly) => Some("undone"),
        Some(Undone::Partly) => Some("partly undone"),
        _ => run.has_changes.then_some("changed files"),
    };
    Ok(html! {
        span.badges {
            (state)
            @if run.sort == RunSort::Eval { span.badge.(if run.passed < run.trials { "doubtful" } else { "plain" }) { (run.passed) " of " (run.trials) " trials passed" @if !matches!(ending, Some(("ok", _))) { " so far" } } }
            @if waits > 0 { a.badge.doubtful href=(address("/console/approvals", [("run", &run.run)])) { (waits) " waiting" } }
            @if run.failed > 0 { a.badge.bad href=(address("/console/calls", [("run", &run.run)])) { (run.failed) " failed" } }
            @if let Some(changes) = changes { (badge(changes)) }
        }
    })
}

pub(super) fn table(server: &Server, runs: &[IndexedRun]) -> Result<Markup, Stopped> {
    if runs.is_empty() {
        return Ok(html! { p.dim { "There are none." } });
    }
    let waiting = server.state.waiting()?;
    let row = |run: &IndexedRun| {
        let served = server.state.served(&run.run)?;
        let token = served.as_ref().map(|served| served.token.as_str());
        let agents = Vec::from_iter(run.agents.iter().map(String::as_str).filter(|agent| Some(*agent) != token));
        let by = [("token", token.unwrap_or_default().into()), ("by", agents.join(", ")), ("as", run.roles.join(", "))];
        Ok([
            html! {
                a href=(of_run(&run.run)) { (purpose(run)) }
                div.dim.plain { code { (text(&run.run)) } " · " (kind(run)) @for (word, name) in by { @if !name.is_empty() { " · " (word) " " (text(&name)) } } }
            },
            standing(server, run, served.as_ref(), &waiting)?,
            html! { (run.calls) },
            html! { (cost_of(run).unwrap_or("–".into())) },
            moment(run.updated),
        ])
    };
    Ok(parts::table(
        ["Run", "State", "Calls", "Cost", "Updated"],
        runs.iter().map(row).collect::<Result<Vec<_>, Stopped>>()?,
    ))
}
