//! `cofferdam.toml` as it is written.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::units::{Size, Time};
use crate::guard::{Loops, PersonalAction, PersonalKind, Rate, Then};

pub(super) type Text = Spanned<String>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct File {
    pub(super) plugin_dirs: Option<Vec<Text>>,
    pub(super) default_role: Option<Text>,
    pub(super) undo_retention: Option<Time>,
    pub(super) approval_expiry: Option<Time>,
    pub(super) plugins: BTreeMap<Text, Plugin>,
    pub(super) roles: BTreeMap<Text, Role>,
    pub(super) rules: Vec<Rule>,
    pub(super) personal_data: Vec<Spanned<PersonalData>>,
    // The gate knows no model. The harness reads these three from the same text, whenever a gate opens.
    engine: IgnoredAny,
    engines: IgnoredAny,
    agents: IgnoredAny,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Plugin {
    pub(super) digest: Option<Text>,
    pub(super) read: Vec<Text>,
    pub(super) write: Vec<Text>,
    pub(super) deny: Vec<Text>,
    pub(super) http: Vec<Text>,
    pub(super) private_network: bool,
    pub(super) proxy: Option<Text>,
    pub(super) secrets: BTreeMap<Text, Secret>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) limits: Limits,
    pub(super) bind: BTreeMap<Text, Binding>,
    pub(super) private: Vec<Text>,
    pub(super) untrusted: Vec<Text>,
    pub(super) trusted: Vec<Text>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Secret {
    pub(super) host: String,
    pub(super) header: String,
    pub(super) value: Option<String>,
    pub(super) file: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Limits {
    pub(super) time: Option<Time>,
    pub(super) memory: Option<Spanned<Size>>,
    pub(super) output: Option<Size>,
    pub(super) disk: Option<Size>,
    pub(super) transfer: Option<Size>,
    pub(super) handles: Option<NonZeroUsize>,
    pub(super) requests: Option<usize>,
}

/// The names of the arguments that hold what one tool may touch.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Binding {
    pub(super) read: Vec<Text>,
    pub(super) write: Vec<Text>,
    pub(super) http: Vec<Text>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Role {
    pub(super) allow: Vec<Text>,
    pub(super) ask: Vec<Text>,
    pub(super) max_calls: BTreeMap<Text, u32>,
    pub(super) rate: Option<Rate>,
    pub(super) loops: Option<Spanned<Loops>>,
    pub(super) plugins: BTreeMap<Text, Narrowing>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Narrowing {
    pub(super) read: Vec<Text>,
    pub(super) write: Vec<Text>,
    pub(super) http: Vec<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Rule {
    pub(super) name: Option<String>,
    pub(super) tools: Option<Spanned<Vec<Text>>>,
    pub(super) when: Text,
    pub(super) then: Then,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PersonalData {
    pub(super) kinds: Option<Spanned<Vec<PersonalKind>>>,
    pub(super) tools: Option<Spanned<Vec<Text>>>,
    pub(super) roles: Option<Spanned<Vec<Text>>>,
    pub(super) arguments: Option<PersonalAction>,
    pub(super) results: Option<PersonalAction>,
}
