//! Drafts of `[[targets]]` entries, from the schemas of the tools that have none.

use std::collections::BTreeMap;

use cofferdam_internal_gate::catalog::Loaded;
use serde::Serialize;

use crate::arguments::Arguments;
use crate::sending::Sending;

/// An entry for one tool. A schema cannot tell what vouches for a value, so it has no `known` and no `from`.
#[derive(Debug, Serialize)]
pub struct TargetDraft {
    /// `PLUGIN_FUNCTION`.
    pub tool: String,
    /// For `arguments`.
    pub arguments: Vec<String>,
    /// For `links`.
    pub links: Vec<String>,
    /// The tool's other arguments.
    pub unchecked: Vec<String>,
    /// False if no argument was taken for a target, though there may be one. The entry would then only free the tool.
    pub usable: bool,
}

/// One for each tool of the plugin that is among `senders`, and can change something or reach a wildcard host.
pub(super) fn drafts(loaded: &Loaded, senders: &BTreeMap<&str, Sending>) -> Vec<TargetDraft> {
    let mut drafts = Vec::new();
    for (offered, tool) in loaded.tools.iter().zip(&loaded.manifest().tools) {
        let name = offered.info.name.as_str();
        if senders.get(name).is_some_and(|sending| sending.changes() || sending.reaches_wildcard) {
            let Arguments { targets, texts, others } = Arguments::of(tool);
            let usable = !targets.is_empty() || (others.is_empty() && !texts.is_empty());
            let [arguments, links, unchecked] =
                [targets, texts, others].map(|names| names.into_iter().map(String::from).collect());
            drafts.push(TargetDraft { tool: name.into(), arguments, links, unchecked, usable });
        }
    }
    drafts
}
