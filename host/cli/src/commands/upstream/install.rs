//! `cofferdam upstream install`.

use cofferdam_internal_config::{Config, UserDirs};
use cofferdam_internal_grant::Endpoint;
use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_upstream::Package;
use serde_json::json;

use super::readiness::Readiness;
use crate::args::Common;
use crate::failure::{Result, failure, usage};
use crate::terminal::{self, flat};

pub(super) async fn run(common: &Common, only: Option<String>, runs_scripts: bool) -> Result {
    let (config, state) = (Config::load(common.workspace()?)?, UserDirs::find()?.state);
    let (mut installed, mut faults) = (Vec::new(), Vec::new());
    for (name, upstream) in &config.upstreams {
        let Endpoint::Local { command, .. } = &upstream.endpoint else { continue };
        if only.as_ref().map_or(config.is_disabled(name), |only| only != name) {
            continue;
        }
        let Some(package) = Package::of(&state, command).transpose() else { continue };
        if only.is_none() && package.as_ref().is_ok_and(Package::is_installed) {
            continue;
        }
        let _spinner = terminal::spinner(format!("Installing {name}"));
        match package.and_then(|package| package.install(runs_scripts).map(|()| package.specs.join(", "))) {
            Ok(specs) => installed.push((name, specs)),
            Err(error) => faults.push(format!("the upstream `{name}` was not installed: {error}")),
        }
    }
    if let Some(name) = only.filter(|_| installed.is_empty() && faults.is_empty()) {
        return Err(usage(format!("`{name}` has nothing to install, since its command is not `npx` or `uvx`")));
    }
    let asked = Readiness::of(&*common.gate(None)?, installed.iter().map(|(name, _)| *name)).await;
    if !common.json {
        for (name, specs) in &installed {
            let answers = asked.iter().filter(|asked| asked.name == **name).flat_map(Readiness::lines);
            terminal::section(name, [format!("Installed {}.", flat(specs))].into_iter().chain(answers));
        }
    }
    if !faults.is_empty() {
        return Err(failure(Reason::Upstream, faults.join("\n")));
    }
    if common.json {
        let names = Vec::from_iter(installed.iter().map(|(name, _)| name));
        terminal::succeeded(
            json!({ "installed": names, "asked": Vec::from_iter(asked.iter().map(Readiness::to_json)) }),
        );
    } else if installed.is_empty() {
        terminal::line("No upstream is left to install.");
    }
    Ok(Status::Ok)
}
