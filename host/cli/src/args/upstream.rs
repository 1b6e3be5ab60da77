//! The arguments of `cofferdam upstream`.

use std::path::PathBuf;

use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Add the servers of Claude Desktop, Claude Code, Cursor, VS Code or Codex to the config, granting them nothing
    Import {
        /// The client's file, such as claude_desktop_config.json, .mcp.json, mcp.json or config.toml
        file: PathBuf,
        /// Show the entries and write nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Fetch what `npx` or `uvx` would, once, so that the server can start with no network
    Install {
        /// The upstream, which is fetched afresh [default: each one that is not installed]
        name: Option<String>,
        /// Let the package run its own install scripts and builds, with all of your rights
        #[arg(long, requires = "name")]
        run_scripts: bool,
    },
    /// Log in to a remote server with OAuth
    Login {
        /// The upstream
        name: String,
        /// A client that you have registered, for a server that registers none itself
        #[arg(long, value_name = "ID")]
        client_id: Option<String>,
        /// A scope to ask for [default: those that the server names]
        #[arg(long, value_name = "SCOPE")]
        scope: Vec<String>,
        /// The port on 127.0.0.1 that the browser comes back to, at /callback [default: any]
        #[arg(long)]
        port: Option<u16>,
    },
}
