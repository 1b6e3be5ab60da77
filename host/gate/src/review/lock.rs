//! `cofferdam.lock`: the code and the authority that a reviewer has accepted, in a form that reads well in a diff.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::OnceLock;

use cofferdam_internal_sandbox::{Level, Requests};
use serde::{Deserialize, Serialize};

use crate::config::{ConfigError, Size, Source, Time};
use crate::guard::{Loops, PersonalAction, PersonalKind, Rate, Then};

/// The name of the lock, which lies beside the config.
pub const LOCK_FILE: &str = "cofferdam.lock";
const FORMAT: u32 = 1;
/// Room for hundreds of plugins with their schemas.
const MAX_BYTES: u64 = 64 << 20;
const HEADER: &str = "# Written by `cofferdam accept`. Only the digests here run, and `cofferdam review --check` fails\n\
                      # when code or descriptions change or authority widens.\n\n";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Lock {
    version: u32,
    pub(super) policy: PolicyTerms,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) roles: BTreeMap<String, RoleTerms>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) agents: Vec<AgentTerms>,
    #[serde(default)]
    pub(super) plugins: BTreeMap<String, PluginTerms>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyTerms {
    pub(super) default_role: Option<String>,
    pub(super) approval_expiry: Time,
    pub(super) undo_retention: Time,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) private: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) untrusted: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) rules: Vec<RuleTerms>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) personal_data: Vec<GuardTerms>,
}

/// Here and below, `tools` are those that the patterns match today.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleTerms {
    pub(super) tools: Option<BTreeSet<String>>,
    pub(super) when: String,
    pub(super) then: Then,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct GuardTerms {
    pub(super) kinds: Vec<PersonalKind>,
    pub(super) tools: Option<BTreeSet<String>>,
    pub(super) roles: Option<BTreeSet<String>>,
    pub(super) arguments: Option<PersonalAction>,
    pub(super) results: Option<PersonalAction>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct RoleTerms {
    pub(super) allow: BTreeSet<String>,
    pub(super) ask: BTreeSet<String>,
    pub(super) rate: Option<Rate>,
    pub(super) loops: Option<Loops>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) max_calls: Vec<CallBudget>,
    /// The tools that hold less under this role than their plugin's grant gives them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) narrowed: BTreeMap<String, Vec<Hold>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CallBudget {
    pub(super) tools: BTreeSet<String>,
    pub(super) calls: u32,
}

/// What a review has to know of an agent.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentTerms {
    /// As the config has it.
    pub name: String,
    /// Absent where its caller picks one.
    pub role: Option<String>,
    /// The files that its model is given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub context: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PluginTerms {
    pub(super) digest: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) description: String,
    /// In the config's order, after the defaults.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) deny: Vec<String>,
    /// The paths that the plugin knows by another name than their own, by that name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) aliases: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) private_network: bool,
    pub(super) proxy: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) trusted: BTreeSet<String>,
    /// Where each goes and where it comes from. Never its value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) secrets: BTreeMap<String, String>,
    pub(super) limits: LimitTerms,
    pub(super) tools: BTreeMap<String, ToolTerms>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LimitTerms {
    pub(super) time: Time,
    pub(super) memory: Size,
    pub(super) output: Size,
    pub(super) disk: Size,
    pub(super) transfer: Size,
    pub(super) handles: u64,
    pub(super) requests: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ToolTerms {
    pub(super) description: String,
    pub(super) input_schema: String,
    pub(super) output_schema: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) holds: Vec<Hold>,
}

/// The effective authority of one ask.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Hold {
    pub(super) argument: Option<String>,
    pub(super) file_name: Option<String>,
    /// Each level holds for all below its path, down to the next.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) paths: BTreeMap<String, Level>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) requests: Vec<Requests>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) env: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

fn source(base: &Path) -> Result<Option<Source>, ConfigError> {
    let path = base.join(LOCK_FILE);
    path.symlink_metadata().is_ok().then(|| Source::read_up_to(&path, MAX_BYTES)).transpose()
}

impl Lock {
    pub(super) fn new(policy: PolicyTerms, agents: Vec<AgentTerms>) -> Self {
        Self { version: FORMAT, policy, roles: BTreeMap::new(), agents, plugins: BTreeMap::new() }
    }

    pub(super) fn read(base: &Path) -> Result<Option<Self>, ConfigError> {
        source(base)?.as_ref().map(Self::parse).transpose()
    }

    fn parse(source: &Source) -> Result<Self, ConfigError> {
        let parsed = source.parse::<Self>();
        match parsed.as_ref().map(|lock| lock.version).or_else(|_| source.parse().map(|Version { version }| version)) {
            Ok(version) if version != FORMAT => {
                Err(ConfigError::plain(format!("{LOCK_FILE} has version {version}, which needs a newer Cofferdam")))
            }
            _ => parsed.map_err(|error| {
                error.advise(&format!("restore {LOCK_FILE}, or remove it and run `cofferdam accept`"))
            }),
        }
    }

    pub(super) fn write(&self, base: &Path) -> std::io::Result<()> {
        let text = toml::to_string_pretty(self).map_err(std::io::Error::other)?;
        let mut draft = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o666)).tempfile_in(base)?;
        write!(draft, "{HEADER}{text}")?;
        draft.as_file().sync_all()?;
        draft.persist(base.join(LOCK_FILE)).map(drop).map_err(|error| error.error)
    }

    pub(super) fn tools(&self) -> impl Iterator<Item = (&String, &ToolTerms)> {
        self.plugins.values().flat_map(|plugin| &plugin.tools)
    }

    /// What `tool` holds under `role`, unless the role may not call it. `None` for a role stands for a config with none.
    pub(super) fn holds<'a>(&'a self, role: Option<&'a RoleTerms>, tool: &str) -> Option<&'a [Hold]> {
        let whole = &self.plugins.get(crate::catalog::plugin_of(tool))?.tools.get(tool)?.holds;
        let Some(role) = role else { return Some(whole) };
        (role.allow.contains(tool) || role.ask.contains(tool))
            .then(|| role.narrowed.get(tool).unwrap_or(whole).as_slice())
    }

    /// Every kind of caller: each role, or anyone.
    pub(super) fn callers(&self) -> Vec<(Option<&str>, Option<&RoleTerms>)> {
        let named = self.roles.iter().map(|(name, role)| (Some(name.as_str()), Some(role)));
        named.chain(self.roles.is_empty().then_some((None, None))).collect()
    }
}

/// The digests that may run. The lock is read with the config, and parsed when a plugin first needs it.
pub(crate) struct Accepted {
    source: Option<Source>,
    digests: OnceLock<Result<BTreeMap<String, String>, ConfigError>>,
}

impl Accepted {
    pub(crate) fn read(base: &Path) -> Result<Self, ConfigError> {
        Ok(Self { source: source(base)?, digests: OnceLock::new() })
    }

    /// Says why the code with this digest may not run as `plugin`.
    pub(crate) fn objection(&self, plugin: &str, digest: impl FnOnce() -> String) -> Option<String> {
        let source = self.source.as_ref()?;
        let digests = |lock: Lock| lock.plugins.into_iter().map(|(name, plugin)| (name, plugin.digest)).collect();
        let what =
            match self.digests.get_or_init(|| Lock::parse(source).map(digests)).as_ref().map(|all| all.get(plugin)) {
                Err(error) => return Some(error.to_string()),
                Ok(None) => "it is not in",
                Ok(Some(accepted)) if *accepted == format!("sha256:{}", digest()) => return None,
                Ok(Some(_)) => "its code is not that accepted in",
            };
        Some(format!("{what} {LOCK_FILE}. To allow it: cofferdam review, and then cofferdam accept"))
    }
}
