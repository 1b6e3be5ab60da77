//! The `cofferdam` command.

mod args;
mod commands;
mod compiler;
mod pairs;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use cofferdam_internal_gate::{Outcome, Status};
use tracing_subscriber::filter::LevelFilter;

fn main() -> ExitCode {
    if let Some(code) = compiler::serve_if_asked() {
        return code;
    }
    let cli = match args::Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") => {
            return terminal::report(&Outcome::new(Status::Invalid, "usage", error.to_string()), true)
                .exit_code()
                .into();
        }
        Err(error) => error.exit(),
    };
    let json = cli.common.json;
    let status = start().and_then(|()| commands::run(cli)).unwrap_or_else(|failure| terminal::report(&failure, json));
    status.exit_code().into()
}

fn start() -> commands::Result<()> {
    let level = match std::env::var("COFFERDAM_LOG") {
        Ok(level) => level.parse().map_err(|error| commands::usage(format!("COFFERDAM_LOG: {error}")))?,
        Err(_) => LevelFilter::WARN,
    };
    // Libraries log whole messages and headers, which may hold secrets.
    let ours = tracing_subscriber::filter::Targets::new().with_target("cofferdam", level);
    let log = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr).with_target(false).finish();
    _ = tracing::subscriber::set_global_default(tracing_subscriber::layer::SubscriberExt::with(log, ours));

    // Each loaded plugin and each call's handles take file descriptors, and the usual soft limit is only 1,024.
    let files = rustix::process::Resource::Nofile;
    let limit = rustix::process::getrlimit(files);
    _ = rustix::process::setrlimit(files, rustix::process::Rlimit { current: limit.maximum, ..limit });
    Ok(())
}
