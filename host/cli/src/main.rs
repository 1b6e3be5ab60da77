//! The `cofferdam` command.

mod args;
mod commands;
mod compiler;
mod examples;
mod failure;
mod flow_display;
mod open;
mod pairs;
mod prompt;
mod runtime;
mod telemetry;
mod terminal;
mod transcript;

use std::process::ExitCode;

use clap::Parser;
use cofferdam_internal_gate::Outcome;
use cofferdam_internal_policy::{Reason, Status};
use tracing_subscriber::filter::LevelFilter;

use crate::telemetry::Telemetry;

/// Calls allocate on one thread and free on another, for which glibc takes a lock.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A client drops its user's prompt if a hook exits with 2, which is the code of `invalid`.
const HOOK_FAILED: u8 = 1;

fn main() -> ExitCode {
    if let Some(code) = compiler::serve_if_asked().or_else(cofferdam_internal_upstream::supervise_if_asked) {
        return code;
    }
    let cli = match args::Cli::try_parse().map_err(examples::added_to) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") => {
            return terminal::report(&Outcome::new(Status::Invalid, Reason::Usage, error.to_string()), true)
                .exit_code()
                .into();
        }
        Err(error) if error.use_stderr() && names_prompt_hook() => {
            _ = error.print();
            return HOOK_FAILED.into();
        }
        Err(error) => error.exit(),
    };
    let (json, is_hook) = (cli.common.json, matches!(cli.command, args::Command::Task(_)));
    let status = start(&cli)
        .and_then(|_telemetry| commands::run(cli))
        .unwrap_or_else(|failure| terminal::report(&failure, json));
    if is_hook && !json && status != Status::Ok { HOOK_FAILED.into() } else { status.exit_code().into() }
}

fn names_prompt_hook() -> bool {
    Vec::from_iter(std::env::args_os()).windows(2).any(|words| words == ["task", "add"])
}

fn start(cli: &args::Cli) -> failure::Result<Telemetry> {
    let level = match std::env::var("COFFERDAM_LOG") {
        Ok(level) => level.parse().map_err(|error| failure::usage(format!("COFFERDAM_LOG: {error}")))?,
        Err(_) => LevelFilter::WARN,
    };
    // Each loaded plugin and each call's handles take file descriptors, and the usual soft limit is only 1,024.
    let files = rustix::process::Resource::Nofile;
    let limit = rustix::process::getrlimit(files);
    _ = rustix::process::setrlimit(files, rustix::process::Rlimit { current: limit.maximum, ..limit });
    Ok(Telemetry::start(
        level,
        matches!(
            cli.command,
            args::Command::Run(_) | args::Command::Flow(_) | args::Command::Eval(_) | args::Command::Serve(_)
        ),
    ))
}
