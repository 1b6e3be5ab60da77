//! A plugin or an upstream that is ready to be called.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use cofferdam_internal_config::lock::UpstreamTool;
use cofferdam_internal_config::{OneOff, Upstream as UpstreamEntry};
use cofferdam_internal_grant::{Grant, Manifest};
use cofferdam_internal_policy::{Obeyed, Schema};
use cofferdam_internal_sandbox::{Clients, Plugin};
use cofferdam_internal_upstream::{Definition, Program, Sight, Upstream};
use parking_lot::Mutex;

use super::ToolInfo;

/// A plugin or an upstream, with its grant and its tools.
pub struct Loaded {
    /// What the names of its tools start with.
    pub name: String,
    /// Absent for a bundled plugin and for an upstream.
    pub file: Option<PathBuf>,
    /// What runs its tools.
    pub code: Code,
    /// The digest of its sidecar.
    pub sidecar: Option<String>,
    /// What the config and the command line give it.
    pub granted: Arc<Granted>,
    /// In the order of the manifest.
    pub tools: Vec<Offered>,
}

/// What runs a tool.
#[expect(missing_docs, reason = "the names say it all")]
pub enum Code {
    Plugin(Box<Plugin>),
    Upstream(Box<LoadedUpstream>),
}

/// An upstream whose tools are known.
pub struct LoadedUpstream {
    /// What the config says of it.
    pub entry: UpstreamEntry,
    /// In the order of the manifest: what it says of each tool, and what the operator does.
    pub tools: Vec<(Definition, UpstreamTool)>,
    /// The digest of a local server's files. It is worked out for a review, and otherwise is the one in the lock.
    pub installed: Option<String>,
    /// Present if its tools are those in the lock, with why it was not asked or gave no answer.
    pub unlisted: Option<String>,
    pub(crate) digest: String,
    pub(crate) manifest: Manifest,
    /// The full names of its tools that the lock does not accept.
    pub(crate) withheld: Vec<String>,
    pub(crate) problems: Vec<String>,
    /// Whether the lock holds its tools to what they say.
    pub(crate) must_match: bool,
    /// Absent where it cannot be called.
    pub(crate) live: Option<Arc<Upstream>>,
    /// What a local server may see, by role.
    pub(crate) sights: Mutex<HashMap<Option<String>, Arc<Sight>>>,
}

/// A plugin's grant, with what the calls under it share.
pub struct Granted {
    /// The grant itself.
    pub grant: Arc<Grant>,
    /// Changes whenever the grant does.
    pub(crate) terms: String,
    pub(crate) one_off: Option<Arc<OneOff>>,
    /// A message for each granted path that does not exist.
    pub(crate) missing: Vec<String>,
    /// Made when a call first changes a file.
    pub(crate) obeyed: OnceLock<Obeyed>,
    pub(crate) clients: Clients,
}

/// One tool of a loaded plugin.
pub struct Offered {
    /// As callers see it.
    pub info: ToolInfo,
    pub(crate) input: Schema,
    pub(crate) output: Option<Schema>,
}

impl LoadedUpstream {
    /// The program of a local server, once it has been found.
    pub fn program(&self) -> Option<&Program> {
        self.live.as_ref()?.program()
    }

    /// A `read_only` list with the tools that the server says change nothing. It is empty if the config has them all.
    pub fn hinted_read_only(&self) -> Vec<String> {
        let has_more = self.tools.iter().any(|(tool, said)| tool.hints_read_only && !said.read_only);
        let all = self.tools.iter().filter(|(tool, said)| has_more && (tool.hints_read_only || said.read_only));
        // A server could name a tool `*`, which as a pattern would stand for all of its tools.
        all.map(|(tool, _)| tool.name.clone()).filter(|name| !name.contains('*')).collect()
    }
}

impl Loaded {
    /// Its tools, with what each asks for.
    pub fn manifest(&self) -> &Manifest {
        match &self.code {
            Code::Plugin(plugin) => &plugin.manifest,
            Code::Upstream(upstream) => &upstream.manifest,
        }
    }

    /// In hex: of a plugin's code, or of an upstream's command or URL.
    pub fn digest(&self) -> &str {
        match &self.code {
            Code::Plugin(plugin) => &plugin.digest,
            Code::Upstream(upstream) => &upstream.digest,
        }
    }

    /// `None` for a plugin.
    pub fn upstream(&self) -> Option<&LoadedUpstream> {
        if let Code::Upstream(upstream) = &self.code { Some(upstream) } else { None }
    }

    /// Why each export of a plugin that is no tool is left out.
    pub fn skipped(&self) -> impl Iterator<Item = String> {
        skipped(&self.name, if let Code::Plugin(plugin) = &self.code { &plugin.skipped } else { &[] })
    }

    /// What is wrong with it, though it can be called.
    pub fn problems(&self) -> impl Iterator<Item = String> {
        self.skipped().chain(self.upstream().into_iter().flat_map(|upstream| upstream.problems.clone()))
    }
}

pub(super) fn skipped(plugin: &str, reasons: &[String]) -> impl Iterator<Item = String> {
    reasons.iter().map(move |why| format!("in the plugin `{plugin}`, {why}"))
}
