//! `cofferdam log`.

mod changes_of;

use std::time::Duration;

use cofferdam_internal_gate::{Event, Filter, Ledger, LedgerError};
use cofferdam_internal_policy::Reason;
use cofferdam_internal_policy::Status;
use serde_json::{Value, json};

use self::changes_of::{ChangesOf, HAS_CHANGES};
use crate::args::{Common, Log};
use crate::failure::{Result, unknown};
use crate::terminal::{self, DIM, counted, one_line, pairs, status_style};

const POLL: Duration = Duration::from_millis(100);

const MAX_LISTED: usize = 5;
/// The most children that wait in memory for the event of their parent.
const MAX_HELD_BACK: usize = 1000;

pub(super) fn run(common: &Common, Log { run, tool, path, status, kind, since, last, follow }: Log) -> Result {
    let ledger = common.state()?.ledger;
    let changes = path.map(|path| ChangesOf::new(&common.workspace()?.base, &path)).transpose()?;
    if !follow && let Some(run) = &run {
        check_run(&ledger, run)?;
    }
    let mut filter = Filter {
        run,
        kinds: kind.into_iter().collect(),
        role: common.role.clone(),
        tool,
        status,
        since,
        mentioning: changes.as_ref().map(|_| HAS_CHANGES.into()),
        ..Filter::default()
    };
    filter.after = match (last, &changes) {
        (None, _) => 0,
        (Some(count), None) => ledger.before_last(&filter, count)?,
        (Some(count), Some(changes)) => changes.before_last(&ledger, &filter, count)?,
    };
    loop {
        // Events up to here are all looked at now, so the next round can skip those that do not match, too.
        let (mut seen, mut children) = (ledger.newest()?, Vec::<Event>::new());
        ledger.for_each(&filter, |mut event| {
            seen = seen.max(event.seq);
            if let Some(changes) = &changes {
                if !changes.are_in(&event) {
                    return Ok(());
                }
                if !common.json {
                    changes.leave_out_others(&mut event);
                }
            }
            if common.json {
                terminal::json(&json!(event))
            } else if field(&event, "/parent/call").is_some() && children.len() < MAX_HELD_BACK {
                children.push(event);
            } else {
                // A child is recorded before its parent, and is shown under it.
                show(&event);
                let call = field(&event, "/call");
                children
                    .extract_if(.., |child| call.is_some() && field(child, "/parent/call") == call)
                    .for_each(|child| show(&child));
            }
            Ok::<_, LedgerError>(())
        })?;
        children.iter().for_each(show);
        if !follow {
            return Ok(Status::Ok);
        }
        filter.after = seen;
        std::thread::sleep(POLL);
    }
}

pub(super) fn check_run(ledger: &Ledger, run: &str) -> Result<()> {
    match ledger.before_last(&Filter { run: Some(run.into()), ..Filter::default() }, 0)? {
        0 => {
            Err(unknown(Reason::UnknownRun, format!("the ledger has no run `{run}`; `cofferdam runs` shows the runs")))
        }
        _ => Ok(()),
    }
}

fn field<'a>(event: &'a Event, pointer: &str) -> Option<&'a str> {
    event.payload.as_ref()?.pointer(pointer)?.as_str()
}

/// One line for the event, and one for each thing that it changed, sent or was refused.
fn show(event: &Event) {
    let ending = [&event.status, &event.reason].into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ");
    let style = event.status.as_deref().map(status_style).unwrap_or_default();
    let role = event.role.as_ref().map(|role| format!("as {role}"));
    let agent = field(event, "/agent").filter(|_| event.kind == "call").map(|agent| format!("by {agent}"));
    let kind = field(event, "/parent/tool").map_or(event.kind.clone(), |parent| format!("  ↳ {parent} calls"));
    let subject = [Some(&kind), event.tool.as_ref(), role.as_ref(), agent.as_ref()]
        .into_iter()
        .flatten()
        .map(String::as_str)
        .collect::<Vec<_>>();
    let (time, run) = (event.time.strftime("%Y-%m-%d %H:%M:%SZ"), event.run.as_deref().unwrap_or("-"));
    let detail = event.payload.as_ref().map_or_else(|| "[erased]".into(), |payload| detail(&event.kind, payload));
    let parts = [
        one_line(&subject.join(" ")),
        if ending.is_empty() { ending } else { format!("{style}{}{style:#}", one_line(&ending)) },
        one_line(&detail),
    ];
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    terminal::line(format!("{DIM}{:>5}  {time}  {}{DIM:#}  {}", event.seq, one_line(run), parts.join("  ")));

    let Some(payload) = &event.payload else { return };
    let committed = event.status.as_deref() == Some("ok") && payload["dry_run"] != true;
    list(&payload["effects"]["changes"], |change| {
        format!("{}{}", if committed { "" } else { "would " }, words(change, &["kind", "path"]))
    });
    list(&payload["effects"]["staged"], |change| format!("staged {}", words(change, &["kind", "path"])));
    list(&payload["skipped"], |conflict| format!("skipped {}", words(conflict, &["path"])));
    list(&payload["effects"]["requests"], |request| words(request, &["method", "url", "status"]));
    list(&payload["effects"]["refused"], |refusal| {
        format!("refused {}", words(refusal, &["access", "target", "reason"]))
    });
    if let Some(message) = payload["message"].as_str() {
        terminal::line(format!("       {DIM}{}{DIM:#}", one_line(message)));
    }
}

fn detail(kind: &str, payload: &Value) -> String {
    let count = |items: &Value, noun| counted(items.as_array().map_or(0, Vec::len), noun);
    let tools = || match Vec::from_iter(payload["tools"].as_array().into_iter().flatten().filter_map(Value::as_str)) {
        tools if tools.is_empty() => "no tool".into(),
        tools => tools.join(" "),
    };
    match payload["record"].as_str() {
        None if kind == "vouch" => return "words were added to the task".into(),
        None if kind == "mandate" => {
            return format!("for {}: {}", payload["agent"].as_str().unwrap_or("the run"), tools());
        }
        Some("mandate") => {
            let usage = &payload["usage"];
            return format!("{} tokens in, {} out, names {}", usage["input"], usage["output"], tools());
        }
        Some("agent") => {
            return format!(
                "{} on {}, attempt {}",
                words(payload, &["agent"]),
                words(payload, &["model"]),
                payload["attempt"]
            );
        }
        Some("model") => {
            let (turn, usage) = (&payload["turn"], &payload["usage"]);
            let said =
                Some(&turn["text"]).filter(|text| *text != "").map(|text| format!(": {text}")).unwrap_or_default();
            return format!(
                "{} tokens in, {} out, {}{said}",
                usage["input"],
                usage["output"],
                count(&turn["calls"], "call")
            );
        }
        Some("results") => return count(&payload["results"], "result"),
        Some("task" | "feedback") => return payload["text"].to_string(),
        _ if payload["arguments"].is_object() => return pairs(&payload["arguments"]),
        _ => {}
    }
    let labelled = [
        ("", "scope"),
        ("", "path"),
        ("", "file"),
        ("", "step"),
        ("", "task"),
        ("", "guideline"),
        ("", "token"),
        ("", "approval"),
        ("", "run"),
        ("to undo ", "undoes"),
        ("as run ", "as_run"),
        ("and for the run its ", "for_run"),
        ("by ", "actor"),
        ("because ", "note"),
    ];
    let mut parts: Vec<String> =
        labelled.iter().filter_map(|(label, key)| Some(format!("{label}{}", payload[key].as_str()?))).collect();
    parts.extend(payload.get("request").map(|request| words(request, &["method", "url"])));
    let paths = payload.get("changes").or(payload.get("paths")).and_then(Value::as_array);
    parts.extend(paths.map(|paths| counted(paths.len(), "path")));
    parts.extend(payload["files"].as_u64().map(|files| counted(files as usize, "private file")));
    parts.join(" ")
}

pub(super) fn list(items: &Value, describe: impl Fn(&Value) -> String) {
    let items = items.as_array().map_or(&[][..], Vec::as_slice);
    items.iter().take(MAX_LISTED).for_each(|item| terminal::line(format!("       {}", one_line(&describe(item)))));
    if items.len() > MAX_LISTED {
        terminal::line(format!("       and {} more", items.len() - MAX_LISTED));
    }
}

pub(super) fn words(object: &Value, keys: &[&str]) -> String {
    let values = keys.iter().map(|key| &object[key]).filter(|value| !value.is_null());
    values.map(|value| value.as_str().map_or_else(|| value.to_string(), Into::into)).collect::<Vec<_>>().join(" ")
}
