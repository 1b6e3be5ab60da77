//! `cofferdam plugin`.

mod add;
mod build;
mod download;
mod entry;
mod import;
mod new;
mod origin;
mod push;
mod registry;
mod shelf;
mod wassette;

use clap::Subcommand;

use super::Result;
use crate::args::Common;

#[derive(Subcommand)]
pub(crate) enum Plugin {
    /// Start a plugin in Rust, Python or JavaScript
    New(new::Args),
    /// Build a plugin and put it in the plugin directory
    Build(build::Args),
    /// Install a plugin from a file, a URL or an OCI registry, and pin its digest
    Add(add::Args),
    /// Publish a plugin to an OCI registry
    Push(push::Args),
    /// Turn a Wassette policy.yaml into grants
    Import(import::Args),
}

pub(super) async fn run(common: &Common, command: Plugin) -> Result {
    match command {
        Plugin::New(args) => new::run(common, args).await,
        Plugin::Build(args) => build::run(common, args).await,
        Plugin::Add(args) => add::run(common, args).await,
        Plugin::Push(args) => push::run(common, args).await,
        Plugin::Import(args) => import::run(common, args).await,
    }
}
