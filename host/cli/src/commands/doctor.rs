//! `cofferdam doctor`.

use cofferdam_internal_agent::Harness;
use cofferdam_internal_config::{Config, UserDirs};
use cofferdam_internal_gate::{Gate, Outcome, stopped};
use cofferdam_internal_grant::Confinement;
use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_text::visible;
use cofferdam_internal_upstream::check_machine;
use serde_json::json;

use super::upstream::readiness::Readiness;
use crate::args::Common;
use crate::failure::{Failure, Result};
use crate::open::options;
use crate::terminal::{self, counted, status_style};

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Good,
    /// Nothing that the config has is stopped by it.
    Doubtful,
    Broken,
}

struct Check {
    subject: String,
    health: Health,
    message: String,
}

impl Health {
    fn word(self) -> &'static str {
        match self {
            Self::Good => "ok",
            Self::Doubtful => "warning",
            Self::Broken => "error",
        }
    }
}

impl Check {
    fn new(subject: impl Into<String>, found: std::result::Result<String, String>) -> Self {
        let health = if found.is_ok() { Health::Good } else { Health::Broken };
        Self { subject: subject.into(), health, message: found.unwrap_or_else(|fault| fault) }
    }
}

fn message_of(failure: impl Into<Failure>) -> String {
    failure.into().message_for_operator().unwrap_or_default()
}

pub(super) async fn run(common: &Common) -> Result {
    let opened = common.harness_with(options(None));
    let mut checks = Vec::from_iter(machine(opened.as_ref().ok().map(|harness| harness.gate.config())));
    match opened {
        Ok(harness) => {
            let _spinner = terminal::spinner("Asking each upstream and engine".into());
            let (tools, engines) = tokio::join!(tools(&harness.gate), engines(&harness));
            checks.extend(tools.into_iter().chain(engines));
        }
        Err(failure) => checks.push(Check::new("config", Err(message_of(failure)))),
    }
    let outcome = match checks.iter().filter(|check| check.health == Health::Broken).count() {
        0 => Outcome::default(),
        broken => *stopped(Status::Error, Reason::Config, format!("{} failed", counted(broken, "check"))),
    };
    if common.json {
        let as_json = |check: &Check| json!({ "subject": check.subject, "status": check.health.word(), "message": check.message });
        return Ok(terminal::ended(json!({ "checks": Vec::from_iter(checks.iter().map(as_json)) }), &outcome));
    }
    for Check { subject, health, message } in &checks {
        let style = status_style(if *health == Health::Doubtful { "pending" } else { health.word() });
        let message = visible(message).replace('\n', "\n         ");
        terminal::line(format!("{style}{:8}{style:#} {}: {message}", health.word(), terminal::flat(subject)));
    }
    Ok(terminal::report(&outcome, false))
}

/// Tries the full confinement, and the weaker one if the config has it or the full one fails.
fn machine(config: Option<&Config>) -> Vec<Check> {
    let is_used = |tier| {
        config.is_some_and(|config| {
            config
                .upstreams
                .iter()
                .any(|(name, upstream)| !config.is_disabled(name) && upstream.endpoint.confinement() == Some(tier))
        })
    };
    let attempt = |tier, works: &str| {
        let (cache, this) = (UserDirs::find().map_err(message_of), crate::compiler::this_binary());
        let tried = |dirs: UserDirs| {
            check_machine(this.as_ref().map(|this| &*this.program), &dirs.cache, tier)
                .map_err(|error| format!("a local server cannot start: {error}"))
        };
        let check = Check::new("machine", cache.and_then(tried).map(|()| works.into()));
        if check.health == Health::Broken && !is_used(tier) {
            Check { health: Health::Doubtful, ..check }
        } else {
            check
        }
    };
    let full = attempt(Confinement::Namespaces, "local servers can be confined");
    let wants_weaker = full.health != Health::Good || is_used(Confinement::Landlock);
    let weaker = wants_weaker.then(|| attempt(Confinement::Landlock, "`confine = \"landlock\"` works"));
    [full].into_iter().chain(weaker).collect()
}

async fn tools(gate: &Gate) -> Vec<Check> {
    let config = gate.config();
    let path = config
        .workspace
        .config
        .as_ref()
        .map_or("there is none, so nothing is granted".into(), |path| path.display().to_string());
    let mut checks = vec![Check::new("config", Ok(path))];
    let (listing, upstreams) = tokio::join!(gate.catalog().list(), Readiness::of(gate, config.upstreams.keys()));
    let is_told = |problem: &String| upstreams.iter().any(|upstream| upstream.tools.as_ref().err() == Some(problem));
    let problems = listing.problems.into_iter().filter(|problem| !is_told(problem));
    checks.extend(problems.map(|message| Check { subject: "config".into(), health: Health::Doubtful, message }));
    checks.extend(upstreams.iter().map(|upstream| {
        Check::new(format!("upstream {}", upstream.name), upstream.tools.clone().map(|_| upstream.lines().join("\n")))
    }));
    checks
}

async fn engines(harness: &Harness) -> Vec<Check> {
    let tried = harness.try_engines().await.into_iter();
    tried
        .map(|(name, answer)| {
            Check::new(format!("engine {name}"), answer.map(|model| format!("{model} answers")).map_err(message_of))
        })
        .collect()
}
