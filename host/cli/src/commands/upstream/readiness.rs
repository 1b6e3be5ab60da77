//! Asks upstreams for their tools, and words what comes of it.

use cofferdam_internal_gate::Gate;
use cofferdam_internal_report::counted;
use serde_json::json;

/// Whether an upstream can be used.
pub(crate) struct Readiness {
    pub(crate) name: String,
    /// How many tools it offers, or why it has none.
    pub(crate) tools: Result<usize, String>,
    /// The tools that the server says change nothing, unless the config has them all.
    pub(crate) read_only: Vec<String>,
}

impl Readiness {
    /// Asks them all at once. One that is disabled is left out.
    pub(crate) async fn of<'a>(gate: &Gate, names: impl IntoIterator<Item = &'a String>) -> Vec<Self> {
        let ask = async |name: &String| {
            let loaded = gate.catalog().one(name).await?.as_ref();
            let upstream = loaded.ok().and_then(|loaded| loaded.upstream());
            Some(Self {
                name: name.clone(),
                tools: loaded.map(|loaded| loaded.tools.len()).map_err(|stop| stop.message.clone()),
                read_only: upstream.map(|upstream| upstream.hinted_read_only()).unwrap_or_default(),
            })
        };
        futures::future::join_all(names.into_iter().map(ask)).await.into_iter().flatten().collect()
    }

    /// In whole sentences, which may quote the server.
    pub(crate) fn lines(&self) -> Vec<String> {
        let state =
            self.tools.as_ref().map_or_else(Clone::clone, |tools| format!("It offers {}.", counted(*tools, "tool")));
        let proposal = format!(
            "It says that these change nothing. If you agree, add to [upstreams.{}]:\n  read_only = {}",
            self.name,
            json!(self.read_only).to_string().replace("\",\"", "\", \"")
        );
        [state].into_iter().chain((!self.read_only.is_empty()).then_some(proposal)).collect()
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        json!({ "name": self.name, "tools": self.tools.as_ref().ok(), "fault": self.tools.as_ref().err(), "read_only": self.read_only })
    }
}
