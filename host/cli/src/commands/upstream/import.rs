//! `cofferdam upstream import`.

use std::path::Path;

use cofferdam_internal_config::{CONFIG_FILE, Config};
use cofferdam_internal_package::{ImportedServer, ServerImport, import_servers, shell_word};
use cofferdam_internal_policy::{Reason, Status};
use serde_json::json;

use super::readiness::Readiness;
use crate::args::Common;
use crate::failure::{Result, failure};
use crate::terminal::{self, counted, flat};

pub(super) async fn run(common: &Common, file: &Path, dry_run: bool) -> Result {
    let config = Config::load(common.workspace()?)?;
    let import = import_servers(file, &config, dry_run)?;
    let mut asked = Vec::new();
    if !dry_run && !import.imported.is_empty() {
        if config.workspace.config.is_none() {
            config.workspace.trust().map_err(|error| failure(Reason::Storage, error))?;
        }
        // No secret goes anywhere before the operator has read the entries.
        let needs_no_secret = import.imported.iter().filter(|server| server.variables.is_empty());
        asked = Readiness::of(&*common.gate(None)?, needs_no_secret.map(|server| &server.name)).await;
    }
    if common.json {
        let mut printed = json!(import);
        (printed["dry_run"], printed["asked"]) = (json!(dry_run), asked.iter().map(Readiness::to_json).collect());
        terminal::succeeded(printed);
    } else {
        show(&import, &asked, dry_run);
    }
    Ok(Status::Ok)
}

fn show(ServerImport { config, imported, skipped }: &ServerImport, asked: &[Readiness], dry_run: bool) {
    let verb = if dry_run { "Would add" } else { "Added" };
    terminal::line(format!("{verb} {} to {}.", counted(imported.len(), "upstream"), flat(&config.to_string_lossy())));
    for ImportedServer { name, client_name, entry, needs, .. } in imported {
        let title = if name == client_name { name.clone() } else { format!("{name} (the client's \"{client_name}\")") };
        let answers = asked.iter().filter(|asked| asked.name == *name).flat_map(Readiness::lines);
        let entry = dry_run.then(|| entry.clone());
        terminal::section(&title, entry.into_iter().chain(needs.iter().cloned()).chain(answers));
    }
    skipped.iter().for_each(|server| terminal::section(&server.name, [format!("Left out: {}.", server.why)]));
    if !dry_run && !imported.is_empty() {
        let config = config.to_str().unwrap_or(CONFIG_FILE);
        terminal::line(
            "\n`cofferdam doctor` checks each of them. Then put this one server in their place in the client:",
        );
        terminal::line(format!("  cofferdam mcp --config {}", flat(&shell_word(config))));
    }
}
