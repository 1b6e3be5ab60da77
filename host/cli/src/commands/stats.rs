//! `cofferdam stats`.

use cofferdam_internal_agent::{CallCounts, CallStats, Group, read_task_event, stats};
use cofferdam_internal_gate::Window;
use cofferdam_internal_policy::Status;
use jiff::Timestamp;
use serde_json::json;

use crate::args::Common;
use crate::failure::Result;
use crate::terminal::{self, one_line};

const COLUMNS: [&str; 9] =
    ["tasks", "open", "success", "cost/completed", "cost", "steps/task", "tool errors", "denials", "loops"];

pub(super) fn run(common: &Common, since: Option<Timestamp>) -> Result {
    let store = common.state()?;
    store.expire_approvals()?;
    let mut index = store.index(store.ledger.clone())?;
    index.catch_up(read_task_event)?;
    let stats = stats(&index, &Window { since, role: common.role.clone(), each: None })?;
    if common.json {
        terminal::succeeded(json!(stats));
        return Ok(Status::Ok);
    }
    if stats.total.tasks == 0 {
        terminal::line("No task has been run. `cofferdam run TASK` runs one.");
    } else {
        let mut rows = vec![[""].into_iter().chain(COLUMNS).map(Into::into).collect(), row("all".into(), &stats.total)];
        for (label, groups) in [("type", &stats.by_type), ("agent", &stats.by_agent), ("model", &stats.by_model)] {
            let name =
                |name: &str| format!("{label} {}", if name.is_empty() { "(none)".into() } else { one_line(name) });
            rows.extend(groups.iter().map(|(key, group)| row(name(key), group)));
        }
        terminal::table(&rows);
    }
    if stats.calls.total.calls > 0 {
        terminal::line("");
        show_calls(&stats.calls);
    }
    stats.caveats().iter().for_each(|caveat| terminal::warn(caveat));
    Ok(Status::Ok)
}

fn show_calls(calls: &CallStats) {
    let row = |name: String, CallCounts { calls, failed, errors, denials }| {
        [name].into_iter().chain([calls, failed, errors, denials].map(|count| count.to_string())).collect()
    };
    let mut rows =
        vec![["", "calls", "failed", "errors", "denials"].map(Into::into).into(), row("all".into(), calls.total)];
    let name = |tool: &str| format!("tool {}", if tool.is_empty() { "(unknown)".into() } else { one_line(tool) });
    rows.extend(calls.failing_tools().into_iter().map(|(tool, counts)| row(name(tool), counts)));
    for (reason, failed) in calls.reasons() {
        rows.push(vec![format!("reason {}", one_line(reason)), String::new(), failed.to_string()]);
    }
    terminal::table(&rows);
}

fn row(name: String, group: &Group) -> Vec<String> {
    let money = |cost: Option<f64>| {
        cost.map_or("unknown".into(), |cost| format!("{}{cost}", if group.spent.is_estimate { "~" } else { "" }))
    };
    vec![
        name,
        group.tasks.to_string(),
        group.open.to_string(),
        group.success_rate().map_or("-".into(), |rate| format!("{:.0}%", rate * 100.0)),
        if group.completed == 0 { "-".into() } else { money(group.cost_per_completed()) },
        money(group.spent.cost()),
        format!("{:.1}", group.spent.steps as f64 / group.tasks as f64),
        group.tool_errors.to_string(),
        group.denials.to_string(),
        group.loops.to_string(),
    ]
}
