//! `cofferdam upstream login`.

use std::process::{Command, Stdio};

use cofferdam_internal_gate::Stopped;
use cofferdam_internal_policy::{Reason, Status};
use cofferdam_internal_upstream::LoginOptions;

use super::readiness::Readiness;
use crate::args::Common;
use crate::failure::{Result, failure};
use crate::{prompt, terminal};

pub(super) async fn run(common: &Common, name: &String, options: LoginOptions) -> Result {
    let gate = common.gate(None)?;
    let login = gate.begin_login(name, options).await.map_err(Stopped::from)?;
    terminal::aside(format!("To log in to {name}, open this in a browser on this machine:\n{}", login.url()));
    let has_desktop = ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|variable| std::env::var_os(variable).is_some());
    if prompt::is_present() && has_desktop {
        // The address has been printed, so a browser that does not open is no fault.
        _ = Command::new("xdg-open")
            .arg(login.url().as_str())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
    }
    login
        .finish()
        .await
        .map_err(|error| failure(Reason::Login, format!("the upstream `{name}` cannot be used: {error}")))?;
    let asked = Readiness::of(&gate, [name]).await;
    if common.json {
        terminal::succeeded(
            serde_json::json!({ "upstream": name, "asked": Vec::from_iter(asked.iter().map(Readiness::to_json)) }),
        );
    } else {
        terminal::section(name, ["Logged in.".into()].into_iter().chain(asked.iter().flat_map(Readiness::lines)));
    }
    Ok(Status::Ok)
}
