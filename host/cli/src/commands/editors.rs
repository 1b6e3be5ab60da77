//! `cofferdam completions` and `cofferdam schema`: what shells and editors are told.

use clap::CommandFactory;
use clap_complete::Shell;
use cofferdam_internal_gate::Status;

use super::{Result, usage};
use crate::args::{Cli, Common};
use crate::terminal;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum File {
    /// cofferdam.toml
    Config,
    /// A flow
    Flow,
    /// An eval suite
    Suite,
}

pub(super) fn completions(common: &Common, shell: Shell) -> Result {
    if common.json || common.config.is_some() {
        return Err(usage("--json and --config have no meaning for `completions`"));
    }
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "cofferdam", &mut script);
    terminal::line(String::from_utf8_lossy(&script).trim_end());
    Ok(Status::Ok)
}

pub(super) fn schema(common: &Common, file: File) -> Result {
    if common.config.is_some() {
        return Err(usage("--config has no meaning for `schema`"));
    }
    let schema = match file {
        File::Config => include_str!("../../schemas/config.schema.json"),
        File::Flow => include_str!("../../schemas/flow.schema.json"),
        File::Suite => include_str!("../../schemas/suite.schema.json"),
    };
    terminal::line(schema.trim_end());
    Ok(Status::Ok)
}
