//! One module for each command.

mod approvals;
mod audit;
mod call;
mod doctor;
mod editors;
mod eval;
mod flow;
mod guidelines;
mod init;
mod kill;
mod labels;
mod log;
mod mcp;
mod plugin;
mod replay;
mod review;
mod run;
mod runs;
mod serve;
mod stats;
mod task;
mod tokens;
mod tools;
mod trust;
mod undo;
mod upstream;

use crate::args::{self, Approvals, Cli, Command, RunTask};
use crate::failure::{Result, usage};
use crate::runtime::{all_cores, block_on};

pub(crate) fn run(Cli { common, command }: Cli) -> Result {
    let takes_role = matches!(
        command,
        Command::Tools { .. }
            | Command::Call(_)
            | Command::Mcp(_)
            | Command::Serve(_)
            | Command::Tokens(args::tokens::Command::Add { .. })
            | Command::Log(_)
            | Command::Stats { .. }
            | Command::Eval(args::eval::Command::Run(_))
            | Command::Flow(args::flow::Command::Run { .. })
            | Command::Run(RunTask { resume: None, .. })
            | Command::Approvals(Approvals::List)
    );
    if common.role.is_some() && !takes_role {
        return Err(usage(match command {
            Command::Kill(_) => {
                "--role has no meaning for this command; to stop one role, use `kill on --scope role:NAME`"
            }
            _ => "--role has no meaning for this command, which goes by the roles in the config or the ledger",
        }));
    }
    if common.locked && !takes_locked(&command) {
        return Err(usage("--locked has no meaning for this command, which makes no call and sends no prompt"));
    }
    match command {
        Command::Init => init::run(&common),
        Command::Trust { revoke } => trust::run(&common, revoke),
        Command::Tools { tool } => block_on(1, tools::run(&common, tool)),
        Command::Call(call) => block_on(1, call::run(&common, call)),
        Command::Mcp(session) => block_on(all_cores(), mcp::run(&common, session)),
        Command::Task(command) => task::run(&common, command),
        Command::Serve(serve) => block_on(all_cores(), serve::run(&common, serve)),
        Command::Tokens(command) => tokens::run(&common, command),
        Command::Run(task) => block_on(all_cores(), run::run(&common, task)),
        Command::Flow(command) => block_on(all_cores(), flow::run(&common, command)),
        Command::Eval(command) => block_on(all_cores(), eval::run(&common, command)),
        Command::Guidelines(command) => block_on(1, guidelines::run(&common, command)),
        Command::Replay { run, check } => block_on(1, replay::run(&common, &run, check)),
        Command::Review(review) => block_on(1, review::run(&common, review)),
        Command::Accept(accept) => block_on(1, review::accept(&common, accept)),
        Command::Stats { since } => stats::run(&common, since),
        Command::Plugin(command) => block_on(1, plugin::run(&common, command)),
        Command::Upstream(command) => block_on(1, upstream::run(&common, command)),
        Command::Doctor => block_on(1, doctor::run(&common)),
        Command::Log(log) => log::run(&common, log),
        Command::Runs { last } => runs::run(&common, last),
        Command::Diff(changed) => undo::diff(&common, changed),
        Command::Undo(undo) => undo::run(&common, undo),
        Command::Approvals(command) => block_on(1, approvals::run(&common, command)),
        Command::Labels(command) => labels::run(&common, command),
        Command::Kill(command) => kill::run(&common, command),
        Command::Audit(command) => audit::run(&common, command),
        Command::Completions { shell } => editors::completions(&common, shell),
        Command::Schema { file } => editors::schema(&common, file),
    }
}

fn takes_locked(command: &Command) -> bool {
    matches!(
        command,
        Command::Tools { .. }
            | Command::Call(_)
            | Command::Mcp(_)
            | Command::Serve(_)
            | Command::Run(_)
            | Command::Flow(args::flow::Command::Run { .. } | args::flow::Command::Resume { .. })
            | Command::Eval(args::eval::Command::Run(_) | args::eval::Command::Analyze { .. })
            | Command::Guidelines(args::guidelines::Command::Generate { .. })
            | Command::Approvals(Approvals::Approve { .. })
    )
}
