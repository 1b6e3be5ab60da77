//! Adds the servers of an MCP client to the config, as upstreams that hold no file and no other host.

mod client;
mod secrecy;
mod template;
mod translate;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cofferdam_internal_config::Config;
use cofferdam_internal_gate::bundled_names;
use serde::Serialize;

use self::client::ClientFile;
use self::translate::{Draft, Translator};
use crate::config_text::{ConfigText, with_table};
use crate::error::{Error, Result};
use crate::installed::{installed_names, replace_all};

/// Leaves room in the 64 characters of a tool's name.
const LONGEST_NAME: usize = 24;

/// What an import has added, or would add.
#[derive(Serialize)]
pub struct ServerImport {
    /// The file that has the new entries.
    pub config: PathBuf,
    /// In the client's order.
    pub imported: Vec<ImportedServer>,
    /// The servers that have no entry.
    pub skipped: Vec<SkippedServer>,
}

/// A server that has become an upstream.
#[derive(Serialize)]
pub struct ImportedServer {
    /// As the config has it.
    pub name: String,
    /// As the client has it.
    pub client_name: String,
    /// Its table, as it is written in the config.
    pub entry: String,
    /// The variables of the host that it reads.
    pub variables: Vec<String>,
    /// What the operator still has to do, in whole sentences.
    pub needs: Vec<String>,
}

/// A server that is left out.
#[derive(Serialize)]
pub struct SkippedServer {
    /// As the client has it.
    pub name: String,
    /// The cause, and any fix.
    pub why: String,
}

/// A client allows any text as a name. Here it starts the name of each tool, up to the first `_`.
fn fitted_name(name: &str, plugins: &BTreeSet<String>) -> String {
    let last = name.rsplit('/').find(|part| !part.is_empty()).unwrap_or_default();
    let words =
        Vec::from_iter(last.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())).join("-");
    match words[..words.len().min(LONGEST_NAME)].trim_end_matches('-') {
        "" => "server".into(),
        name if plugins.contains(name) => format!("{name}-mcp"),
        name => name.into(),
    }
}

/// Reads the client's `file`, and unless this is a dry run adds to the file that `config` was loaded from. An entry that is
/// there already is left as it is.
///
/// # Errors
/// The file lists no server, or the config cannot be written.
pub fn import_servers(file: &Path, config: &Config, dry_run: bool) -> Result<ServerImport> {
    let base = &config.workspace.base;
    let ClientFile { servers, folder, other_projects } = ClientFile::read(file, base)?;
    let (translator, file) = (Translator { base, folder: &folder }, ConfigText::open(&config.workspace)?);
    let plugins = installed_names(config).into_iter().chain(bundled_names().map(Into::into)).collect();
    let (mut text, mut imported, mut skipped) = (file.text(), Vec::<ImportedServer>::new(), Vec::new());
    file.checked(&text)?;
    for (client_name, server) in servers {
        let wanted = fitted_name(&client_name, &plugins);
        let others = (2..).map(|number| format!("{wanted}-{number}"));
        let is_free = |name: &String| imported.iter().all(|earlier| earlier.name != *name);
        let name = std::iter::once(wanted.clone()).chain(others).find(is_free).unwrap_or_default();
        let fits = |draft: Draft| match file.checked(&with_table(&text, &draft.table())) {
            Err(Error::ConfigWouldBreak { fault }) => Err(fault.lines().next().unwrap_or_default().into()),
            checked => checked.map(|_| draft).map_err(|error| error.to_string()),
        };
        let is_there =
            config.upstreams.contains_key(&name).then(|| format!("the config has [upstreams.{name}] already"));
        match is_there.map_or(server, Err).and_then(|server| translator.translate(&name, server)).and_then(fits) {
            Ok(draft) => {
                let (entry, Draft { mut needs, variables, .. }) = (draft.table(), draft);
                for earlier in &imported {
                    let shared = variables.iter().filter(|variable| earlier.variables.contains(variable));
                    needs.extend(shared.map(|variable| {
                        format!("`{}` reads {variable} too, so both get the same value.", earlier.name)
                    }));
                }
                text = with_table(&text, &entry);
                imported.push(ImportedServer { name, client_name, entry, variables, needs });
            }
            Err(why) => skipped.push(SkippedServer { name: client_name, why }),
        }
    }
    let of_project =
        |name| SkippedServer { name, why: "its servers are for that directory; run the import there".into() };
    skipped.extend(other_projects.into_iter().map(of_project));
    if !dry_run && !imported.is_empty() {
        replace_all(&[(&file.path, file.checked(&text)?.as_bytes())])?;
    }
    Ok(ServerImport { config: file.path, imported, skipped })
}
