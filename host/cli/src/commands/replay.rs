//! `cofferdam replay`.

use cofferdam_internal_agent::flow::grants_of_flow;
use cofferdam_internal_agent::{Difference, Verdict, grants_of_agent, replay};
use cofferdam_internal_gate::{Outcome, Rehearsal};
use cofferdam_internal_policy::{Reason, Status};
use serde_json::json;

use crate::args::Common;
use crate::failure::Result;
use crate::open::options;
use crate::terminal::{self, BOLD, DIM, counted, one_line, pairs, status_style};

pub(super) async fn run(common: &Common, run: &str, check: bool) -> Result {
    let ledger = common.state()?.ledger;
    let rehearsal = Rehearsal::open(
        common.workspace()?,
        options(grants_of_agent(&ledger, run)?.or_else(|| grants_of_flow(&ledger, run).ok()?)),
    )?;
    let found = replay(&ledger, &rehearsal, run).await?;
    let differ = counted(found.differences.len(), "verdict");
    let ending = match check && (!found.differences.is_empty() || found.unjudged > 0) {
        true => Outcome::new(
            Status::Error,
            Reason::Differs,
            format!("{differ} would differ, and {} cannot be judged", found.unjudged),
        ),
        false => Outcome::default(),
    };
    if common.json {
        let mut json = json!(found);
        json["run"] = run.into();
        return Ok(terminal::ended(json, &ending));
    }
    for Difference { step, agent, tool, parent, arguments, then, now, .. } in &found.differences {
        let subject = tool.as_deref().map_or("going on".into(), one_line);
        let place = if let Some(parent) = parent {
            format!("in {}", one_line(parent))
        } else if *step == 0 {
            agent.clone()
        } else {
            format!("{}, step {step}", one_line(agent))
        };
        terminal::line(format!("{BOLD}{place}{BOLD:#}  {subject} {DIM}{}{DIM:#}", one_line(&pairs(arguments))));
        terminal::line(format!("  then  {}\n  now   {}", shown(then), shown(now)));
    }
    let (calls, steps) = (counted(found.calls as usize, "call"), counted(found.steps as usize, "step"));
    terminal::line(format!("{calls} in {steps}: {differ} would differ."));
    if found.unjudged > 0 {
        terminal::warn(&format!(
            "{} cannot be judged, since the ledger does not keep personal data",
            counted(found.unjudged as usize, "more call")
        ));
    }
    Ok(ending.status)
}

fn shown(Verdict { status, message, .. }: &Verdict) -> String {
    let (style, name) =
        (status_style(status.as_str()), if *status == Status::Ok { "allowed" } else { status.as_str() });
    format!(
        "{style}{name}{style:#}{}",
        message.as_deref().map(|why| format!(": {}", terminal::flat(why))).unwrap_or_default()
    )
}
