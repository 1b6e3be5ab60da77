//! An upstream as a reviewer reads it, with each promise that is weaker than a plugin's.

use cofferdam_internal_config::lock::UpstreamTool;
use cofferdam_internal_gate::catalog::{Loaded, LoadedUpstream};
use cofferdam_internal_grant::{Confinement, Endpoint};
use serde::Serialize;

const REMOTE: [&str; 2] = [
    "It runs elsewhere, so only its calls are checked. What it does with them has no diff and no undo.",
    "That a tool is read-only is the operator's word, and is not enforced.",
];
const UNOBSERVED: &str =
    "Its reads are not observed, so each call takes the labels of all that it can see, and holds all of its grant.";
const SENDS: &str = "Of its HTTPS requests only the host is checked. What they do has no diff and no undo.";
const LANDLOCK: [&str; 2] = [
    "Its writes are direct, also those of a read-only tool, so they have no diff and no undo.",
    "It can learn of files outside its grant, and change their modes and times. No deny rule holds inside its own package.",
];
const UNCONFINED: &str =
    "It has all the rights of its user. Only its calls are checked, and no grant, deny rule or undo holds.";

/// What an upstream has besides a plugin's grant and tools.
#[derive(Debug, Serialize)]
pub struct UpstreamSummary {
    /// Its command or its URL, in words.
    pub is: String,
    /// How a local server is held.
    pub confine: Option<Confinement>,
    /// The digest of a local server's files.
    pub installed: Option<String>,
    /// The files and directories that a local server can read as its own code, besides its grant and the system's.
    pub code: Vec<String>,
    /// The tools that the operator says change nothing.
    pub read_only: Vec<String>,
    /// The tools whose results are private.
    pub private: Vec<String>,
    /// The tools whose results no stranger is taken to write.
    pub trusted: Vec<String>,
    /// Where less is promised of it than of a plugin.
    pub weaker: Vec<&'static str>,
}

impl UpstreamSummary {
    pub(super) fn of(loaded: &Loaded, upstream: &LoadedUpstream) -> Self {
        let (endpoint, sends) = (&upstream.entry.endpoint, !loaded.granted.grant.network.rules.is_empty());
        let tools = |has: fn(&UpstreamTool) -> bool| {
            let all = loaded.tools.iter().zip(&upstream.tools);
            Vec::from_iter(all.filter(|(_, (_, said))| has(said)).map(|(offered, _)| offered.info.name.clone()))
        };
        let program = upstream.program();
        Self {
            is: endpoint.to_string(),
            confine: endpoint.confinement(),
            installed: upstream.installed.clone(),
            code: program
                .into_iter()
                .flat_map(|program| program.code())
                .map(|path| path.display().to_string())
                .collect(),
            read_only: tools(|said| said.read_only),
            private: tools(|said| said.private),
            trusted: tools(|said| !said.untrusted),
            weaker: match endpoint {
                Endpoint::Remote { .. } | Endpoint::OpenApi { .. } => REMOTE.into(),
                Endpoint::Local { confinement: Confinement::Namespaces, .. } => {
                    [UNOBSERVED].into_iter().chain(sends.then_some(SENDS)).collect()
                }
                Endpoint::Local { confinement: Confinement::Landlock, .. } => {
                    [UNOBSERVED].into_iter().chain(LANDLOCK).collect()
                }
                Endpoint::Local { confinement: Confinement::None, .. } => vec![UNCONFINED],
            },
        }
    }
}
