//! What is risky or idle in a workspace, each with a fix.

mod executed;
mod idle;
mod network;
mod targets;
mod upstreams;

use serde::Serialize;
use serde_json::json;
use toml::Spanned;

use cofferdam_internal_config::Config;
use cofferdam_internal_config::lock::{Hold, Lock};
use cofferdam_internal_gate::catalog::Loaded;
use cofferdam_internal_text::visible;

use crate::terms::Holds;

pub(super) const UNUSABLE: &str = "plugin-does-not-load";
pub(super) const UNLISTED: &str = "upstream-not-listed";
pub(super) const NO_EFFECT: &str = "no-effect";

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// A hostile page or plugin could do lasting harm.
    High,
    /// It is wider than it is likely to need.
    Medium,
    /// It is untidy, or keeps a tool from working.
    Low,
}

/// One thing to look at.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// A stable name for its kind.
    pub rule: &'static str,
    /// How much it matters.
    pub severity: Severity,
    /// The plugin, tool or role that it concerns.
    pub subject: String,
    /// What is the matter.
    pub message: String,
    /// What to do.
    pub fix: String,
    /// The line of the config that causes it.
    pub line: Option<usize>,
}

struct Search<'a> {
    config: &'a Config,
    holds: &'a Holds<'a>,
    lock: &'a Lock,
    found: Vec<Finding>,
}

impl Search<'_> {
    fn add(
        &mut self,
        rule: &'static str,
        severity: Severity,
        subject: &str,
        at: Option<&Spanned<String>>,
        [message, fix]: [String; 2],
    ) {
        let line = at.map(|at| self.config.source.line_of(at));
        self.found.push(Finding { rule, severity, subject: subject.into(), message, fix, line });
    }

    fn holds_of<'l>(lock: &'l Lock, plugin: &str) -> impl Iterator<Item = &'l Hold> + Clone + use<'l> {
        lock.plugins.get(plugin).into_iter().flat_map(|plugin| plugin.holds())
    }

    fn hidden_characters(&mut self, loaded: &Loaded) {
        let tools = loaded.tools.iter().map(|tool| {
            (&tool.info.name, json!([tool.info.description, tool.info.input_schema, tool.info.output_schema]))
        });
        for (subject, texts) in tools.chain([(&loaded.name, json!(loaded.manifest().description))]) {
            let mut hidden = std::collections::BTreeSet::new();
            let mut pending = vec![&texts];
            while let Some(value) = pending.pop() {
                let keys = value.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
                let characters =
                    keys.chain(value.as_str()).flat_map(|text| text.replace("\r\n", "\n").chars().collect::<Vec<_>>());
                hidden.extend(characters.filter(|c| visible(c.encode_utf8(&mut [0; 4])).len() != c.len_utf8()));
                pending.extend(
                    value
                        .as_array()
                        .into_iter()
                        .flatten()
                        .chain(value.as_object().into_iter().flat_map(|fields| fields.values())),
                );
            }
            let some: Vec<String> = hidden.iter().take(5).map(|c| format!("U+{:04X}", u32::from(*c))).collect();
            if !some.is_empty() {
                let message = format!(
                    "the description or a schema of {subject} holds characters that a model reads and a person does not see: {}",
                    some.join(", ")
                );
                let fix = "Read the text with its escapes in this review. Remove the plugin, or have its author take them out".into();
                self.add("hidden-characters", Severity::High, subject, None, [message, fix]);
            }
        }
    }
}

pub(super) fn all<'a>(
    config: &'a Config,
    holds: &'a Holds<'a>,
    lock: &'a Lock,
    plugins: &[&Loaded],
    unusable: &[(&str, &str)],
    problems: &[String],
    closed_context: &[[String; 3]],
) -> Vec<Finding> {
    let mut search = Search { config, holds, lock, found: Vec::new() };
    for (name, why) in unusable {
        search.add(
            UNUSABLE,
            Severity::High,
            name,
            None,
            [(*why).into(), "Mend or remove it; until then its authority is unknown".into()],
        );
    }
    let skipped: Vec<String> = plugins.iter().flat_map(|loaded| loaded.skipped()).collect();
    let has_own_rule = |problem: &String| skipped.contains(problem) || unusable.iter().any(|(_, why)| why == problem);
    for problem in problems.iter().filter(|problem| !has_own_rule(problem)) {
        search.add(
            NO_EFFECT,
            Severity::Medium,
            "config",
            None,
            [problem.clone(), "Correct the name, or remove the entry".into()],
        );
    }
    for [agent, file, why] in closed_context {
        let texts = [
            format!("the agent {agent} does not run, since its context file `{file}` cannot be used: {why}"),
            "Remove it from `context`, unless its model is meant to see it".into(),
        ];
        search.add("context-file-closed", Severity::Medium, &format!("agent {agent}"), None, texts);
    }
    search.private_data_and_egress();
    search.targets(plugins);
    search.missing_paths();
    for loaded in plugins {
        search.exports_left_out(loaded);
        search.hidden_characters(loaded);
        search.asks_not_granted(loaded);
        let Some(entry) = config.entry(&loaded.name) else { continue };
        search.wildcard_hosts(&loaded.name, entry);
        search.executed_files(loaded, entry);
        loaded.upstream().iter().for_each(|upstream| search.upstream(&loaded.name, upstream));
        // The only rule of a remote upstream is its own URL, and what one with unknown tools asks for is unknown too.
        if loaded
            .upstream()
            .is_none_or(|upstream| upstream.entry.endpoint.url().is_none() && upstream.unlisted.is_none())
        {
            search.wide_secrets(&loaded.name, entry);
            search.grants_not_asked(&loaded.name, entry);
        }
    }
    search.found.sort_by_key(|finding| finding.severity);
    search.found
}
