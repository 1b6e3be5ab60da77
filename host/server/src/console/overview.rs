//! What is going wrong, and cost and success over time. The figures are those of `cofferdam stats`.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use cofferdam_internal_agent::{CallCounts, CallStats, Group, Stats, stats};
use cofferdam_internal_gate::{Window, misused};
use cofferdam_internal_store::RunSearch;
use jiff::Timestamp;
use maud::{Markup, html};

use super::address::address;
use super::chart::Chart;
use super::login::Visit;
use super::page::{Page, open_index, page};
use super::parts::{cost, moment, money, sentence, text};
use super::run_rows;
use crate::server::{Server, Stopped};

/// Each one's name, the seconds of a bar, the number of bars, and how its times are written.
const RANGES: [(&str, u32, u32, &str); 4] = [
    ("1h", 120, 31, "%H:%M"),
    ("24h", 3600, 25, "%H:%M"),
    ("7d", 6 * 3600, 29, "%b %d"),
    ("30d", 24 * 3600, 31, "%b %d"),
];
const MAX_LISTED: usize = 15;

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub(super) async fn show(State(server): State<Arc<Server>>, visit: Visit) -> Page {
    page(&server, visit, "Overview", content).await
}

fn content(server: &Server, visit: &Visit) -> Result<Markup, Stopped> {
    let range = RANGES.into_iter().find(|range| range.0 == visit.query.get("range").unwrap_or("24h"));
    let (name, seconds, count, date) = range.ok_or_else(|| misused("the range is 1h, 24h, 7d or 30d".into()))?;
    // The last bar is the one that has begun, so the range starts a little earlier than its name says.
    let (each, now) = (Duration::from_secs(seconds.into()), Timestamp::now().as_second());
    let since = Timestamp::from_second(now - now % i64::from(seconds)).unwrap_or_default() - each * (count - 1);
    let (index, warning) = open_index(server)?;
    let stats = stats(&index, &Window { since: Some(since), role: None, each: Some(each) })?;
    let chart = |title, parts, least, number, values: fn(&Group, &CallCounts) -> Option<Vec<f64>>| {
        let bar = |time| (time, stats.by_time.get(&time).and_then(|(tasks, calls)| values(tasks, calls)));
        Chart { title, parts, bars: (0..count).map(|place| bar(since + each * place)).collect(), least, number, date }
            .draw()
    };
    Ok(html! {
        div.heading {
            h1 { "Overview" }
            nav aria-label="Range" { @for (other, ..) in RANGES { a href={ "/?range=" (other) } aria-current=[(other == name).then_some("true")] { (other) } } }
        }
        (warning)
        (tiles(&stats, since))
        p.dim.caveats {
            "Since " (moment(since)) ", as " code { "cofferdam stats --since " (since) } " gives them."
            @for caveat in stats.caveats() { " " (sentence(&caveat)) }
        }
        (failures(&stats.calls, since))
        div.charts {
            (chart("Failed calls", &[("errors", "bad"), ("denials", "doubtful")], 2.0, |count| count.to_string(), |_, calls| {
                (calls.calls > 0).then(|| vec![calls.errors as f64, calls.denials as f64])
            }))
            (chart("Task success", &[("of the tasks that ended", "good")], 1.0, percent, |tasks, _| Some(vec![tasks.success_rate()?])))
            (chart("Cost per completed task", &[("per task", "accent")], 1e-6, |cost| money(Some(cost)), |tasks, _| Some(vec![tasks.cost_per_completed()?])))
        }
        h2 { "Latest runs" }
        (run_rows::table(server, &index.runs(&RunSearch::default(), 8)?.runs)?)
    })
}

fn tiles(Stats { total, calls, .. }: &Stats, since: Timestamp) -> Markup {
    let CallCounts { calls, failed, errors, denials } = calls.total;
    let tile = |label: &str, figure: Markup, detail: String| html! { div.card { div.dim { (label) } strong { (figure) } div.dim { (detail) } } };
    let per_task = total.cost_per_completed().map(|cost| format!("{} per completed task", money(Some(cost))));
    html! {
        div.tiles {
            (tile("Calls", html! { (calls) }, String::new()))
            (tile("Failed calls", html! { a.bad[failed > 0] href=(address("/console/calls", [("since", since)])) { (failed) } }, format!("errors {errors}, denials {denials}")))
            (tile("Tasks", html! { (total.tasks) }, format!("open {}, loops {}", total.open, total.loops)))
            (tile("Task success", html! { (total.success_rate().map_or("–".into(), percent)) }, format!("completed {}", total.completed)))
            (tile("Cost", html! { @if total.tasks == 0 { "–" } @else { (cost(&total.spent)) } }, per_task.unwrap_or_default()))
        }
    }
}

fn failures(calls: &CallStats, since: Timestamp) -> Markup {
    let link = |field, value: &str, label: &str| {
        html! { a href=(address("/console/calls", [(field, value), ("since", &since.to_string())])) { (text(label)) } }
    };
    let tools = calls.failing_tools().into_iter().map(|(tool, counts)| {
        let name =
            if tool.is_empty() { link("reason", "unknown_tool", "unknown tools") } else { link("tool", tool, tool) };
        (name, html! { (counts.failed) span.dim { " of " (counts.calls) } })
    });
    let reasons =
        calls.reasons().into_iter().map(|(reason, failed)| (link("reason", reason, reason), html! { (failed) }));
    let list = |title: &str, rows: Vec<(Markup, Markup)>| {
        html! {
            section.card aria-label=(title) {
                strong { (title) }
                table.counts { @for (name, count) in rows.iter().take(MAX_LISTED) { tr { td { (name) } td { (count) } } } }
                @if rows.len() > MAX_LISTED { p.dim { "And " (rows.len() - MAX_LISTED) " more, with fewer failures." } }
            }
        }
    };
    html! {
        @if calls.total.failed > 0 { div.charts { (list("Failures by tool", tools.collect())) (list("Failures by reason", reasons.collect())) } }
    }
}
