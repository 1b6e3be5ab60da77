//! `cofferdam.lock`: the code and the authority that a reviewer has accepted, in a form that reads well in a diff.

#![expect(missing_docs, reason = "each type and field is named for its table or key in the lock")]

mod accepted;
mod agents;
mod layout;
mod schema;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cofferdam_internal_grant::{Confinement, Level, Requests, is_within_any_case};
use cofferdam_internal_policy::{Loops, PersonalAction, PersonalKind, Rate, Then, plugin_of};
use cofferdam_internal_stage::{FileMode, replace_file};
use cofferdam_internal_text::{Size, Time, visible};

pub use self::accepted::Accepted;
pub use self::agents::{AgentLimits, AgentTerms, EngineTerms, HarnessTerms};
pub use self::schema::SchemaTerms;
use crate::source::{ConfigError, Source};
use serde::{Deserialize, Serialize};

/// The name of the lock, which lies beside the config.
pub const LOCK_FILE: &str = "cofferdam.lock";
const FORMAT: u32 = 2;
/// It has the same keys, and every schema in full with a line for each keyword.
const FIRST_FORMAT: u32 = 1;
/// Room for hundreds of plugins with their schemas.
const MAX_BYTES: u64 = 64 << 20;
const HEADER: &str = "# Written by `cofferdam accept`. A plugin file runs only with the digest and the sidecar that are here.\n\
                      # The rest, bundled plugins included, is compared by `cofferdam review --check` and `--locked`, which\n\
                      # fail when code or descriptions change or authority widens.\n\n";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u32,
    /// Why the whole workspace was last accepted.
    pub reason: Option<String>,
    pub policy: PolicyTerms,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub roles: BTreeMap<String, RoleTerms>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub engines: BTreeMap<String, EngineTerms>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<AgentTerms>,
    #[serde(default)]
    pub plugins: BTreeMap<String, PluginTerms>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyTerms {
    pub default_role: Option<String>,
    pub approval_expiry: Time,
    pub undo_retention: Time,
    pub ledger_retention: Option<Time>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleTerms>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub personal_data: Vec<GuardTerms>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetTerms>,
}

/// Here and below, `tools` are those that the patterns match today.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleTerms {
    pub tools: Option<BTreeSet<String>>,
    pub when: String,
    pub then: Then,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GuardTerms {
    pub kinds: Vec<PersonalKind>,
    pub tools: Option<BTreeSet<String>>,
    pub roles: Option<BTreeSet<String>>,
    pub arguments: Option<PersonalAction>,
    pub results: Option<PersonalAction>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TargetTerms {
    pub tools: BTreeSet<String>,
    /// In lower case, here and in `links`, since a call's argument is found in any case.
    pub arguments: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub links: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub known: BTreeSet<String>,
    /// Fields, by each tool that a pattern matches today.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct RoleTerms {
    pub allow: BTreeSet<String>,
    pub ask: BTreeSet<String>,
    pub rate: Option<Rate>,
    pub loops: Option<Loops>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub max_calls: Vec<CallBudget>,
    /// The tools that hold less under this role than their plugin's grant gives them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub narrowed: BTreeMap<String, Vec<Hold>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallBudget {
    pub tools: BTreeSet<String>,
    pub calls: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginTerms {
    /// Why it was accepted as it is.
    pub reason: Option<String>,
    pub digest: String,
    /// The digest of its sidecar.
    pub sidecar: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// All that hold for it, wherever they are written, in the order in which they apply after the defaults.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deny: Vec<String>,
    /// The held paths that a deny pattern names by way of a link, by that pattern.
    #[serde(default, skip_serializing_if = "is_default")]
    pub deny_links: BTreeMap<String, BTreeSet<String>>,
    /// The other names that deny rules know a granted path by, by that path.
    #[serde(default, skip_serializing_if = "is_default")]
    pub known_as: BTreeMap<String, BTreeSet<String>>,
    /// The same for the names that come from any plugin's grant, which only patterns with a slash go by.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shared_names: BTreeMap<String, BTreeSet<String>>,
    /// The paths that the plugin knows by another name than their own, by that name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aliases: BTreeMap<String, String>,
    /// The write grants that name a file which runs by itself or becomes a prompt, and so free it from approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub obeyed: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub private_network: bool,
    pub proxy: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub trusted: BTreeSet<String>,
    /// Where each goes and where it comes from. Never its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secrets: BTreeMap<String, String>,
    /// The tools that it may call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls: BTreeSet<String>,
    pub upstream: Option<UpstreamTerms>,
    pub limits: LimitTerms,
    pub tools: BTreeMap<String, ToolTerms>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UpstreamTerms {
    /// Its command or its URL, in words. The `digest` beside it is that of this text.
    pub is: String,
    pub confine: Option<Confinement>,
    /// The digest of what was installed for a local server, or else of its first file.
    pub installed: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_env: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub trusted: bool,
}

/// What the operator says of one tool of an upstream.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UpstreamTool {
    /// The upstream's own name for it.
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The labels of its results, besides those of the files and URLs that it reaches.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub untrusted: bool,
}

/// A description as the lock has it. Hidden characters show in a diff, and no text that only spells their escapes can
/// stand in for them.
pub fn shown(text: &str) -> String {
    visible(&text.replace("\\u", "\\\\u").replace("\\r", "\\\\r")).into()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LimitTerms {
    pub time: Time,
    pub memory: Size,
    pub output: Size,
    pub disk: Size,
    pub transfer: Size,
    pub handles: u64,
    pub requests: u64,
    /// Present for a plugin that may call tools.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolTerms {
    pub description: String,
    pub input_schema: SchemaTerms,
    pub output_schema: Option<SchemaTerms>,
    pub upstream: Option<UpstreamTool>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<Hold>,
}

/// The effective authority of one ask.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Hold {
    pub argument: Option<String>,
    pub file_name: Option<String>,
    /// Each level holds for all below its path, down to the next.
    #[serde(skip_serializing_if = "is_default")]
    pub paths: BTreeMap<String, Level>,
    #[serde(skip_serializing_if = "is_default")]
    pub state: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub requests: Vec<Requests>,
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

fn source(base: &Path) -> Result<Option<Source>, ConfigError> {
    let path = base.join(LOCK_FILE);
    path.symlink_metadata().is_ok().then(|| Source::read_up_to(&path, MAX_BYTES)).transpose()
}

impl PluginTerms {
    pub fn holds(&self) -> impl Iterator<Item = &Hold> + Clone {
        self.tools.values().flat_map(|tool| &tool.holds)
    }

    pub fn schemas_mut(&mut self) -> impl Iterator<Item = &mut SchemaTerms> {
        self.tools.values_mut().flat_map(|tool| [&mut tool.input_schema].into_iter().chain(&mut tool.output_schema))
    }
}

impl ToolTerms {
    /// Whether it tells a model just this.
    pub fn says(&self, description: &str, input: &serde_json::Value, output: Option<&serde_json::Value>) -> bool {
        let is_same_output = match (&self.output_schema, output) {
            (Some(accepted), Some(schema)) => accepted.is_same_as(&SchemaTerms::of(schema)),
            (accepted, schema) => accepted.is_none() && schema.is_none(),
        };
        self.description == shown(description)
            && self.input_schema.is_same_as(&SchemaTerms::of(input))
            && is_same_output
    }
}

/// Whether one lies within the other, in any letter case, as deny rules and labels see it.
pub fn overlap(a: &Path, b: &Path) -> bool {
    is_within_any_case(a, b) || is_within_any_case(b, a)
}

impl Lock {
    pub fn new(policy: PolicyTerms, HarnessTerms { engines, agents }: HarnessTerms) -> Self {
        Self {
            version: FORMAT,
            reason: None,
            policy,
            roles: BTreeMap::new(),
            engines,
            agents,
            plugins: BTreeMap::new(),
        }
    }

    pub fn read(base: &Path) -> Result<Option<Self>, ConfigError> {
        source(base)?.as_ref().map(Self::parse).transpose()
    }

    fn parse(source: &Source) -> Result<Self, ConfigError> {
        let parsed = source.parse::<Self>();
        match parsed.as_ref().map(|lock| lock.version).or_else(|_| source.parse().map(|Version { version }| version)) {
            Ok(version) if ![FIRST_FORMAT, FORMAT].contains(&version) => {
                Err(ConfigError::plain(format!("{LOCK_FILE} has version {version}, which needs a newer Cofferdam")))
            }
            _ => parsed.map(Self::migrated).map_err(|error| {
                error.advise(&format!("restore {LOCK_FILE}, or remove it and run `cofferdam accept`"))
            }),
        }
    }

    fn migrated(mut self) -> Self {
        if self.version == FIRST_FORMAT {
            self.plugins.values_mut().flat_map(PluginTerms::schemas_mut).for_each(SchemaTerms::fold);
        }
        Self { version: FORMAT, ..self }
    }

    pub fn write(&self, base: &Path) -> std::io::Result<()> {
        let text = layout::text_of(self)?;
        replace_file(&base.join(LOCK_FILE), format!("{HEADER}{text}").as_bytes(), FileMode::Umask)
    }

    pub fn tools(&self) -> impl Iterator<Item = (&String, &ToolTerms)> {
        self.plugins.values().flat_map(|plugin| &plugin.tools)
    }

    /// What `tool` holds under `role`, unless the role may not call it. `None` for a role stands for a config with none.
    pub fn holds<'a>(&'a self, role: Option<&'a RoleTerms>, tool: &str) -> Option<&'a [Hold]> {
        let whole = &self.plugins.get(plugin_of(tool))?.tools.get(tool)?.holds;
        let Some(role) = role else { return Some(whole) };
        (role.allow.contains(tool) || role.ask.contains(tool))
            .then(|| role.narrowed.get(tool).unwrap_or(whole).as_slice())
    }

    /// The `[[targets]]` entries that name `tool`.
    pub fn targets_of<'a>(&'a self, tool: &'a str) -> impl Iterator<Item = &'a TargetTerms> + Clone {
        self.policy.targets.iter().filter(move |entry| entry.tools.contains(tool))
    }

    /// Every kind of caller: each role, or anyone.
    pub fn callers(&self) -> Vec<(Option<&str>, Option<&RoleTerms>)> {
        let named = self.roles.iter().map(|(name, role)| (Some(name.as_str()), Some(role)));
        named.chain(self.roles.is_empty().then_some((None, None))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_lock_of_either_format_is_written_again_with_all_that_it_says() {
        let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/released");
        for name in ["1/cofferdam.lock", "1/every-key.lock", "2/every-key.lock"] {
            let (lock, dir) = (Lock::parse(&Source::read(&released.join(name)).unwrap()).unwrap(), tempfile::tempdir());
            let dir = dir.unwrap();
            lock.write(dir.path()).unwrap();
            let again = Lock::read(dir.path()).unwrap().unwrap();
            assert_eq!(serde_json::json!(again), serde_json::json!(lock), "{name}");
        }
    }
}
