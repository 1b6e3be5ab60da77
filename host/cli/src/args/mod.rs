//! The command line.

pub(crate) mod eval;
pub(crate) mod flow;
pub(crate) mod guidelines;
pub(crate) mod plugin;
pub(crate) mod review;
pub(crate) mod serve;
pub(crate) mod tokens;
pub(crate) mod upstream;

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use cofferdam_internal_gate::{Event, MOMENT_FORMS, NoteKind, parse_moment};
use cofferdam_internal_policy::{Scope, Status, SwitchScope};
use cofferdam_internal_store::Admin;
use jiff::Timestamp;

const EXAMPLES: &str = "\
Examples:
  cofferdam call files_search --read . pattern=TODO
  cofferdam call http_fetch --http https://example.com url=https://example.com
  cofferdam call files_write --write . --dry-run path=note.txt content=hello
  cofferdam mcp --read ~/notes
  cofferdam run --read . 'Which files mention the kill switch?'

Exit codes: 0 ok, 1 error, 2 invalid, 3 denied, 4 limit, 5 pending, 6 conflict.";

/// Runs an AI agent's tools as sandboxed WebAssembly plugins.
#[derive(Parser)]
#[command(name = "cofferdam", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) common: Common,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// The config to use [default: the nearest cofferdam.toml, here or above, once it is trusted]
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
    /// The caller's role; for `log`, `stats` and `approvals list`, the role to show
    #[arg(long, global = true)]
    pub(crate) role: Option<String>,
    /// Need cofferdam.lock, and refuse every call if `review --check` would fail, with one-off grants included
    #[arg(long, global = true)]
    pub(crate) locked: bool,
    /// Print JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a cofferdam.toml that grants nothing, and a plugins directory
    Init,
    /// Let the config that is found here be used without --config
    Trust {
        /// Take that back
        #[arg(long)]
        revoke: bool,
    },
    /// List the tools, or show the arguments of one
    Tools {
        /// The tool to show
        tool: Option<String>,
    },
    /// Call a tool
    Call(Call),
    /// Serve the tools to an MCP client over stdio
    Mcp(Mcp),
    /// Tell a run what its user has asked for
    #[command(subcommand)]
    Task(Task),
    /// Serve many callers over HTTP: MCP, a JSON API and the console
    Serve(serve::Serve),
    /// Add, list, revoke or reset the bearer tokens of `serve`
    #[command(subcommand)]
    Tokens(tokens::Command),
    /// Give a task to an agent, or chat with it
    Run(RunTask),
    /// Run, resume, check or draw a flow
    #[command(subcommand)]
    Flow(flow::Command),
    /// Show which verdicts of an agent's run today's config would change
    Replay {
        /// The run
        run: String,
        /// Fail if any would
        #[arg(long)]
        check: bool,
    },
    /// Measure how consistently an agent or a flow succeeds, and find the decisions that waver
    #[command(subcommand)]
    Eval(eval::Command),
    /// Draw lessons from runs, and decide which of them agents are given
    #[command(subcommand)]
    Guidelines(guidelines::Command),
    /// Show success, cost and trouble by task type, agent and model
    Stats {
        /// Only tasks from this time on: an age such as 7d, a UTC date, or an RFC 3339 time
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        since: Option<Timestamp>,
    },
    /// Show what the plugins and roles can do, what is risky, and what has changed
    Review(review::Review),
    /// Write cofferdam.lock: today's code and authority are accepted
    Accept(review::Accept),
    /// Create, build, install, list, remove and publish plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Import, install or log in to the MCP servers that you already use
    #[command(subcommand)]
    Upstream(upstream::Command),
    /// Check the machine, the config, each engine and each upstream, and name each fix
    Doctor,
    /// Show the ledger
    Log(Log),
    /// List the newest runs, with what each changed
    Runs {
        /// How many
        #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
        last: usize,
    },
    /// Show what a run changed
    Diff(Changed),
    /// Restore the files that a run changed, or some of them
    Undo(Undo),
    /// Decide on calls that wait for a person
    #[command(subcommand)]
    Approvals(Approvals),
    /// List or clear the files that runs have made private
    #[command(subcommand)]
    Labels(Labels),
    /// Stop calls, in every process that shares the state
    #[command(subcommand)]
    Kill(Kill),
    /// Verify, prune, erase or move the ledger
    #[command(subcommand)]
    Audit(Audit),
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the JSON Schema of a file, for an editor
    Schema {
        /// The kind of file
        file: SchemaFile,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum SchemaFile {
    /// cofferdam.toml
    Config,
    /// A flow
    Flow,
    /// An eval suite
    Suite,
}

#[derive(Args)]
pub(crate) struct Session {
    /// Grant a directory or file to read, beyond the config
    #[arg(long, value_name = "PATH")]
    pub(crate) read: Vec<String>,
    /// Grant a directory or file to read and write, beyond the config
    #[arg(long, value_name = "PATH")]
    pub(crate) write: Vec<String>,
    /// Grant requests beyond the config, as in "GET https://example.com/**"
    #[arg(long, value_name = "RULE")]
    pub(crate) http: Vec<String>,
    /// Join or start the run with this id, to share its budgets, labels and undo
    #[arg(long, value_name = "ID")]
    pub(crate) run: Option<String>,
    /// A name by which the kill switch and the ledger know the caller; for `run`, an agent of the config
    #[arg(long, value_name = "NAME")]
    pub(crate) agent: Option<String>,
    /// Tools that the task needs, as in "mail_*". After untrusted input, any other that can change something waits
    #[arg(long, value_name = "PATTERN")]
    pub(crate) mandate: Vec<String>,
}

impl Session {
    pub(crate) fn mandate(&self) -> Option<Vec<String>> {
        (!self.mandate.is_empty()).then(|| self.mandate.clone())
    }
}

/// A session whose calls are proposed elsewhere, so that its task has to be given.
#[derive(Args)]
pub(crate) struct Calls {
    /// The user's own words, which vouch for the targets that stand whole in them
    #[arg(long, value_name = "TEXT")]
    pub(crate) task: Vec<String>,
    #[command(flatten)]
    pub(crate) session: Session,
}

#[derive(Args)]
pub(crate) struct Mcp {
    /// Never ask the client to approve a call; leave it pending for an operator
    #[arg(long)]
    pub(crate) no_elicitation: bool,
    #[command(flatten)]
    pub(crate) calls: Calls,
}

#[derive(Args)]
pub(crate) struct Call {
    /// PLUGIN_FUNCTION, as `cofferdam tools` lists it
    pub(crate) tool: String,
    /// Arguments, typed by the tool's schema; repeat a key to build an array
    #[arg(value_name = "KEY=VALUE")]
    pub(crate) pairs: Vec<String>,
    /// All arguments as one JSON object, or - to read it from stdin
    #[arg(long, value_name = "JSON", conflicts_with = "pairs")]
    pub(crate) args: Option<String>,
    /// Show the diff, commit nothing, and send only GET and HEAD
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) calls: Calls,
}

#[derive(Args)]
pub(crate) struct RunTask {
    /// What to do, or with --resume a follow-up [default: a chat on a terminal, and otherwise stdin]
    pub(crate) task: Option<String>,
    /// Go on with this run, after a crash, a stop or an approval
    #[arg(long, value_name = "RUN", conflicts_with_all = ["run", "agent", "task_type", "schema"])]
    pub(crate) resume: Option<String>,
    /// A label by which `stats` groups tasks
    #[arg(long = "type", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) task_type: Option<String>,
    /// Make the answer JSON that fits the JSON Schema in this file
    #[arg(long, value_name = "FILE")]
    pub(crate) schema: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) session: Session,
}

#[derive(Args)]
pub(crate) struct Log {
    /// Only this run
    pub(crate) run: Option<String>,
    /// Only these tools, as in "files_*"
    #[arg(long, value_name = "PATTERN")]
    pub(crate) tool: Option<String>,
    /// Only the calls and undos that changed this file, or anything below this directory
    #[arg(long, value_name = "PATH")]
    pub(crate) path: Option<PathBuf>,
    /// Only events that ended this way
    #[arg(long, value_parser = Status::ALL.map(Status::as_str))]
    pub(crate) status: Option<String>,
    /// Only this kind of event
    #[arg(long, value_parser = [&Event::KINDS[..], &NoteKind::NAMES].concat())]
    pub(crate) kind: Option<String>,
    /// Only from this time on: an age such as 2h, a UTC date, or an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    pub(crate) since: Option<Timestamp>,
    /// Only the last N events
    #[arg(long, short = 'n', value_name = "N")]
    pub(crate) last: Option<u32>,
    /// Keep printing events as they come
    #[arg(long, short)]
    pub(crate) follow: bool,
}

#[derive(Args)]
pub(crate) struct Changed {
    /// The run, as `runs` prints it
    pub(crate) run: String,
    /// Only these files, and all below these directories
    #[arg(value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Undo {
    #[command(flatten)]
    pub(crate) changed: Changed,
    /// Only the calls from this event on, by its number in `log`
    #[arg(long, value_name = "SEQ")]
    pub(crate) since: Option<i64>,
    /// Leave the paths that something else has changed, and restore the rest
    #[arg(long)]
    pub(crate) skip_conflicts: bool,
    /// Show the diff and restore nothing
    #[arg(long, conflicts_with = "actor")]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) actor: Actor,
}

#[derive(Args, Default)]
#[group(skip)]
pub(crate) struct Actor {
    /// Who does this, for the ledger [default: the login name]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    actor: Option<String>,
}

impl Actor {
    /// Whoever can run this command can write the state, and so administers it.
    pub(crate) fn admin(self) -> Admin {
        Admin::new(self.name())
    }

    pub(crate) fn name(self) -> String {
        let login = || ["SUDO_USER", "USER", "LOGNAME"].iter().find_map(|name| std::env::var(name).ok());
        self.actor.or_else(login).unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
    }
}

#[derive(Subcommand)]
pub(crate) enum Approvals {
    /// Show each waiting call with its arguments or diff
    List,
    /// Approve a call and carry it out
    Approve {
        #[command(flatten)]
        verdict: Verdict,
        /// Also approve its tool, or the hosts that it sends to, for the rest of its run
        #[arg(long, value_name = "WHAT", value_parser = scope())]
        for_run: Option<Scope>,
    },
    /// Deny a call
    Deny(Verdict),
}

#[derive(Args)]
pub(crate) struct Verdict {
    /// The approval
    pub(crate) id: String,
    /// Why, for the ledger
    #[arg(long, value_name = "TEXT")]
    pub(crate) reason: Option<String>,
    #[command(flatten)]
    pub(crate) actor: Actor,
}

#[derive(Subcommand)]
pub(crate) enum Task {
    /// Add the user's own words to a run. It is made for a client's prompt hook: it prints nothing, and fails with 1
    Add {
        /// The run, as `mcp --run` names it
        #[arg(long, value_name = "ID")]
        run: String,
        /// The words [default: stdin, or the prompt in it if it is the JSON of a hook]
        text: Option<String>,
    },
}

#[derive(Subcommand)]
pub(crate) enum Labels {
    /// Show each file that is private because a run wrote it after a private read
    List,
    /// Take that label off files
    #[command(group = clap::ArgGroup::new("which").required(true))]
    Clear {
        /// This file, or all below this directory
        #[arg(group = "which")]
        path: Option<PathBuf>,
        /// All that this run has made private
        #[arg(long, value_name = "RUN", group = "which")]
        run: Option<String>,
        #[command(flatten)]
        actor: Actor,
    },
}

#[derive(Subcommand)]
pub(crate) enum Kill {
    /// Stop calls in flight and refuse new ones
    On {
        /// Why, for callers and the ledger
        #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
        reason: String,
        /// all, role:NAME, plugin:NAME, tool:NAME or agent:NAME
        #[arg(long, default_value = "all")]
        scope: SwitchScope,
        /// Switch off by itself after this long, as in 30m
        #[arg(long = "for", value_name = "DURATION", value_parser = duration)]
        lasts: Option<Duration>,
        #[command(flatten)]
        actor: Actor,
    },
    /// Allow calls again
    Off {
        /// Why, for the ledger
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Only the switch of this scope [default: every switch]
        #[arg(long)]
        scope: Option<SwitchScope>,
        #[command(flatten)]
        actor: Actor,
    },
    /// Show the switches that are on
    Status,
}

#[derive(Subcommand)]
pub(crate) enum Audit {
    /// Check the hash chain
    Verify {
        /// Also check against a head kept elsewhere: SEQ:HASH, or a file that holds it
        #[arg(long)]
        head: Option<String>,
    },
    /// Print the newest event's number and hash, to keep elsewhere
    Head,
    /// Erase payloads and undo data, and keep the events
    #[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
    Erase {
        /// Those of this run
        #[arg(group = "which")]
        run: Option<String>,
        /// Those older than this: an age such as 30d, a UTC date, or an RFC 3339 time
        #[arg(long, value_name = "WHEN", value_parser = moment, group = "which")]
        before: Option<Timestamp>,
        #[command(flatten)]
        why: Why,
    },
    /// Remove old events and their undo data
    Prune {
        /// Those older than this: an age such as 365d, a UTC date, or an RFC 3339 time
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        before: Timestamp,
        #[command(flatten)]
        why: Why,
    },
    /// Move the SQLite ledger to the PostgreSQL under [state], with its chain intact
    Migrate,
}

#[derive(Args)]
pub(crate) struct Why {
    /// Why, for the ledger
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub(crate) reason: String,
    #[command(flatten)]
    pub(crate) actor: Actor,
}

fn scope() -> impl TypedValueParser<Value = Scope> {
    PossibleValuesParser::new(["tool", "host"]).map(|name| if name == "tool" { Scope::Tool } else { Scope::Host })
}

pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    cofferdam_internal_text::parse_duration(text)
        .ok_or_else(|| "write a duration above zero with its unit, as in 30m".into())
}

fn moment(text: &str) -> Result<Timestamp, String> {
    parse_moment(text).ok_or_else(|| MOMENT_FORMS.into())
}
