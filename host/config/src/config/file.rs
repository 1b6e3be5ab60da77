//! `cofferdam.toml` as it is written.
//!
//! Its JSON Schema is derived from these types, and their doc comments are what an editor shows. To add a key, add a
//! field with a doc comment. `toml::Spanned` has no schema, so a field that keeps its place in the file names its plain
//! type with `with`. The test `the_committed_schemas_are_those_that_the_types_derive` then rewrites `schemas/`.

use std::collections::BTreeMap;

use cofferdam_internal_policy::{Loops, PersonalAction, PersonalKind, Rate, Then};
use cofferdam_internal_text::{Size, Time};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

pub(super) use super::entry::{Limits, Plugin, Secret, Text};
use super::upstream;
use super::{APPROVAL_EXPIRY, UNDO_RETENTION};
use crate::serve::Serve;
use crate::shared::Shared;

/// The grants, policy, models and servers of one workspace.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(title = "cofferdam.toml")]
pub struct File {
    /// Directories of plugins.
    #[schemars(with = "Option<Vec<String>>", extend("default" = ["plugins"]))]
    pub(super) plugin_dirs: Option<Vec<Text>>,
    /// The role of a caller that names none.
    #[schemars(with = "Option<String>")]
    pub(super) default_role: Option<Text>,
    /// How long a run can be undone, such as "30d".
    #[schemars(extend("default" = Time(UNDO_RETENTION)))]
    pub(super) undo_retention: Option<Time>,
    /// Events that are older than this are pruned. Without it they are kept for good.
    pub(super) ledger_retention: Option<Time>,
    /// How long a call waits for a person, such as "2h".
    #[schemars(extend("default" = Time(APPROVAL_EXPIRY)))]
    pub(super) approval_expiry: Option<Time>,
    /// The memory of all guests together, at least "64MiB". Past it, calls wait their turn.
    #[schemars(with = "Option<Size>", extend("default" = "1GiB"))]
    pub(super) max_memory: Option<Spanned<Size>>,
    /// The processor time of one compile. Without it, 30s and 20s for each MiB of the plugin.
    pub(super) max_compile_time: Option<Time>,
    /// The memory of one compile. Without it, 1GiB and 64MiB for each MiB of the plugin.
    pub(super) max_compile_memory: Option<Size>,
    /// Gitignore patterns that are closed to every plugin, and as context files. Here `!` lifts a default or an earlier
    /// pattern of this list, for all of them.
    #[schemars(with = "Vec<String>")]
    pub(super) deny: Vec<Text>,
    /// What each plugin holds. Nothing else is granted.
    #[schemars(with = "BTreeMap<String, Plugin>")]
    pub(super) plugins: BTreeMap<Text, Plugin>,
    /// MCP servers and APIs whose tools take the same path as a plugin's.
    #[schemars(with = "BTreeMap<String, upstream::Written>")]
    pub(super) upstreams: BTreeMap<Text, upstream::Written>,
    /// With roles, each caller needs one.
    #[schemars(with = "BTreeMap<String, Role>")]
    pub(super) roles: BTreeMap<Text, Role>,
    /// Conditions under which a call is denied or needs a person.
    pub(super) rules: Vec<Rule>,
    /// Which arguments of a tool say who or what it acts on. After untrusted input, each value has to be vouched for.
    #[schemars(with = "Vec<Targets>")]
    pub(super) targets: Vec<Spanned<Targets>>,
    /// Guards on personal data.
    #[schemars(with = "Vec<PersonalData>")]
    pub(super) personal_data: Vec<Spanned<PersonalData>>,
    /// The servers that replicas share.
    pub(super) state: Option<Shared>,
    /// The bounds, flows and alerts of `cofferdam serve`.
    pub(super) serve: Serve,
    // The gate knows no model. The harness reads these from the same text whenever a gate opens, and has their schemas.
    #[schemars(skip)]
    pub(super) agents: BTreeMap<String, super::agents::Agent>,
    #[schemars(skip)]
    engine: IgnoredAny,
    #[schemars(skip)]
    engines: IgnoredAny,
    #[schemars(skip)]
    embedding: IgnoredAny,
    #[schemars(skip)]
    guidelines: IgnoredAny,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Role {
    /// Patterns of the tools that it may call.
    #[schemars(with = "Vec<String>")]
    pub(super) allow: Vec<Text>,
    /// Patterns of the tools that it may call after a person approves.
    #[schemars(with = "Vec<String>")]
    pub(super) ask: Vec<Text>,
    /// Patterns of the tools to leave out of its list. Code can still find and call them.
    #[schemars(with = "Vec<String>")]
    pub(super) hide: Vec<Text>,
    /// By pattern, the most calls in one run.
    #[schemars(with = "BTreeMap<String, u32>")]
    pub(super) max_calls: BTreeMap<Text, u32>,
    /// The most calls in a stretch of time, over all runs.
    pub(super) rate: Option<Rate>,
    /// When repeated calls count as a loop.
    #[schemars(with = "Option<Loops>")]
    pub(super) loops: Option<Spanned<Loops>>,
    /// By plugin, the part of its grant that this role keeps. The paths also bound each plugin that has no entry here.
    #[schemars(with = "BTreeMap<String, WrittenNarrowing>")]
    pub(super) plugins: BTreeMap<Text, Narrowing>,
}

#[derive(Deserialize)]
#[serde(from = "WrittenNarrowing")]
pub(super) struct Narrowing {
    pub(super) read: Vec<Text>,
    pub(super) write: Vec<Text>,
    pub(super) http: Vec<Text>,
    pub(super) state: bool,
    /// Whether it has `read` or `write`, even as an empty list.
    pub(super) names_paths: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
struct WrittenNarrowing {
    /// Paths to read.
    #[schemars(with = "Option<Vec<String>>")]
    read: Option<Vec<Text>>,
    /// Paths to read and write.
    #[schemars(with = "Option<Vec<String>>")]
    write: Option<Vec<Text>>,
    /// URL rules.
    #[schemars(with = "Vec<String>")]
    http: Vec<Text>,
    /// Whether the plugin's `/state` may be used.
    state: bool,
}

impl From<WrittenNarrowing> for Narrowing {
    fn from(WrittenNarrowing { read, write, http, state }: WrittenNarrowing) -> Self {
        let names_paths = read.is_some() || write.is_some();
        Self { read: read.unwrap_or_default(), write: write.unwrap_or_default(), http, state, names_paths }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct Rule {
    /// For messages.
    pub(super) name: Option<String>,
    /// Patterns of the tools that it is for. All, if left out.
    #[schemars(with = "Option<Vec<String>>")]
    pub(super) tools: Option<Spanned<Vec<Text>>>,
    /// A CEL condition over role, tool, args and run.
    #[schemars(with = "String")]
    pub(super) when: Text,
    /// What becomes of a call for which it holds.
    pub(super) then: Then,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct PersonalData {
    /// What it looks for. All, if left out.
    #[schemars(with = "Option<Vec<PersonalKind>>")]
    pub(super) kinds: Option<Spanned<Vec<PersonalKind>>>,
    /// Patterns of the tools that it is for. All, if left out.
    #[schemars(with = "Option<Vec<String>>")]
    pub(super) tools: Option<Spanned<Vec<Text>>>,
    /// The roles that it is for. All, if left out.
    #[schemars(with = "Option<Vec<String>>")]
    pub(super) roles: Option<Spanned<Vec<Text>>>,
    /// What to do with it in arguments.
    pub(super) arguments: Option<PersonalAction>,
    /// What to do with it in results.
    pub(super) results: Option<PersonalAction>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(super) struct Targets {
    /// Patterns of the tools that it is for.
    #[schemars(with = "Vec<String>")]
    pub(super) tools: Spanned<Vec<Text>>,
    /// The arguments that say who or what a call acts on. An empty list says that it has no target.
    #[schemars(with = "Option<Vec<String>>")]
    pub(super) arguments: Option<Vec<Text>>,
    /// The arguments whose URLs and bare domains are targets too.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(super) links: Vec<Text>,
    /// Values that are always fine. `*` is any text within one value.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub(super) known: Vec<Text>,
    /// By tool, the fields of its results that no stranger can write: a key at any depth, "$" for the result or its
    /// items, or "*" for any whole value in its text.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    pub(super) from: BTreeMap<Text, Vec<String>>,
}
