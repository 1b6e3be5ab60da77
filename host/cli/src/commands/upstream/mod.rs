//! `cofferdam upstream`.

mod import;
mod install;
mod login;
pub(super) mod readiness;

use cofferdam_internal_config::Config;
use cofferdam_internal_policy::Reason;
use cofferdam_internal_text::did_you_mean;
use cofferdam_internal_upstream::LoginOptions;

use crate::args::Common;
use crate::args::upstream::Command;
use crate::failure::{Result, unknown};

pub(super) async fn run(common: &Common, command: Command) -> Result {
    if let Command::Install { name: Some(name), .. } | Command::Login { name, .. } = &command {
        let upstreams = Config::load(common.workspace()?)?.upstreams;
        if !upstreams.contains_key(name) {
            let hint = did_you_mean(name, upstreams.keys().map(String::as_str));
            return Err(unknown(Reason::Usage, format!("the config has no [upstreams.{name}]{hint}")));
        }
    }
    match command {
        Command::Import { file, dry_run } => import::run(common, &file, dry_run).await,
        Command::Install { name, run_scripts } => install::run(common, name, run_scripts).await,
        Command::Login { name, client_id, scope, port } => {
            login::run(common, &name, LoginOptions { client_id, scopes: scope, port: port.unwrap_or_default() }).await
        }
    }
}
