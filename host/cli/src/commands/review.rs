//! `cofferdam review` and `cofferdam accept`.

use std::path::Path;

use cofferdam_internal_agent::agent_terms;
use cofferdam_internal_config::lock::LOCK_FILE;
use cofferdam_internal_config::{Config, Source, Untrusted};
use cofferdam_internal_gate::catalog::name_of;
use cofferdam_internal_gate::{Contact, Options, Outcome, Stopped};
use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_report::review as report;
use cofferdam_internal_review::{self as review, AcceptError, Reviewer, Severity};
use serde_json::json;

use crate::args::Common;
use crate::args::review::{Accept, Format, Review};
use crate::failure::{Result, failure, usage};
use crate::open::{any_state, options};
use crate::terminal::{self, counted};

async fn look(reviewer: &Reviewer) -> Result<review::Review> {
    let reviewed = async { reviewer.review(agent_terms(reviewer.config())?).await };
    Ok(reviewed.await?)
}

async fn look_at_file(reviewer: &mut Reviewer, file: &Path, name: Option<String>) -> Result<review::Review> {
    let unreadable = |error| usage(format!("{} cannot be read: {error}; name a .wasm file", file.display()));
    // A link stays as it is, since the sidecar lies beside the link.
    let dir = file.metadata().and_then(|_| file.with_file_name(".").canonicalize()).map_err(unreadable)?;
    let path = dir.join(file.file_name().unwrap_or_default());
    let name = name.unwrap_or_else(|| name_of(file));
    reviewer.substitute(&name, path).map_err(|why| usage(format!("{why}; give it a name with --name")))?;
    Ok(look(reviewer).await?.of_plugin(&name).map_err(Stopped::from)?)
}

pub(super) async fn run(common: &Common, Review { file, name, check, suggest, format }: Review) -> Result {
    let format = match (format, common.json) {
        (None | Some(Format::Json), true) => Format::Json,
        (Some(_), true) => return Err(usage("--json is --format json; give one format")),
        (format, false) => format.unwrap_or(Format::Text),
    };
    let found = common.any_workspace()?;
    let mut reviewer = match &found {
        Ok(workspace) => Reviewer::open(workspace.clone(), options(None))?,
        // Without trust no program is started, so plugins are compiled in this process.
        Err(Untrusted(workspace)) => Reviewer::open(workspace.clone(), Options { compiler: None, ..options(None) })?,
    };
    if found.is_ok() && file.is_none() {
        reviewer.contact_upstreams(if check { Contact::Accepted } else { Contact::Confined });
    }
    if suggest {
        let suggestions = reviewer.suggest(&any_state(&found)?.ledger).await?;
        match format {
            Format::Json => terminal::json(&json!(suggestions)),
            Format::Text => terminal::line(report::suggestions(&suggestions)),
            _ => return Err(usage("--suggest prints TOML, or with --json JSON; leave out --format")),
        }
        return Ok(Status::Ok);
    }
    let review = match &file {
        Some(file) => look_at_file(&mut reviewer, file, name).await?,
        None => look(&reviewer).await?,
    };
    let ending = match review.objection() {
        Some(why) if check => Outcome::new(Status::Error, Reason::NotAccepted, why),
        _ => Outcome::default(),
    };
    let document = match &file {
        Some(file) => report::file(&file.to_string_lossy(), &review),
        None if check && format != Format::Html => report::changes(&review),
        None => report::whole(&review),
    };
    match format {
        Format::Json => return Ok(terminal::ended(json!(review), &ending)),
        Format::Text => terminal::line(document.to_text()),
        Format::Markdown => terminal::line(document.to_markdown()),
        Format::Html => terminal::line(document.to_html()),
        Format::Sarif => terminal::json(&sarif(&review, reviewer.config())),
    }
    Ok(terminal::report(&ending, false))
}

fn sarif(review: &review::Review, config: &Config) -> serde_json::Value {
    let (here, base) = (std::env::current_dir().unwrap_or_default(), &config.workspace.base);
    let path = |name: &str| {
        let path = base.join(name);
        path.strip_prefix(&here).unwrap_or(&path).to_string_lossy().into_owned()
    };
    let lock = Source::read(&base.join(LOCK_FILE)).ok();
    let lock = lock.as_ref().map(|lock| report::Artifact::new(&path(LOCK_FILE), lock));
    report::sarif(review, &report::Artifact::new(&path(&review.config), &config.source), lock.as_ref())
}

pub(super) async fn accept(common: &Common, Accept { plugins, reason }: Accept) -> Result {
    let mut reviewer = Reviewer::open(common.workspace()?, options(None))?;
    reviewer.contact_upstreams(Contact::All);
    let mut review = look(&reviewer).await?;
    let left = review.accept(reviewer.config(), &plugins, reason.as_deref()).map_err(|why| match why {
        AcceptError::UnknownPlugin { .. } => usage(why),
        _ => failure(Reason::NotAccepted, why),
    })?;
    if common.json {
        terminal::succeeded(json!({ "changes": review.changes, "findings": review.findings, "left": left }));
        return Ok(Status::Ok);
    }
    if review.changes.as_ref().is_some_and(|changes| !changes.is_empty()) {
        terminal::line(report::changes(&review).to_text());
    }
    terminal::line(match plugins.as_slice() {
        [] => format!(
            "Wrote {LOCK_FILE}, which accepts {}. Keep it beside the config.",
            counted(review.plugins.len(), "plugin")
        ),
        named => format!("Wrote {LOCK_FILE}, with the changes to {}.", terminal::flat(&named.join(", "))),
    });
    if left > 0 {
        terminal::warn(&format!("`cofferdam review --check` still fails, with {}", counted(left, "other change")));
    }
    match review.findings.iter().filter(|finding| finding.severity == Severity::High).count() {
        0 => {}
        count => terminal::warn(&format!("`cofferdam review` has {} of high severity", counted(count, "finding"))),
    }
    Ok(Status::Ok)
}
