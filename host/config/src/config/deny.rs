//! Gathers the `deny` lists of a config.
//!
//! A pattern describes the data and not the reader, so it holds for every plugin. The last match decides, in this order:
//! the defaults, the top-level list, the patterns in the tables of all plugins, and the plugin's own list. So an
//! exception reaches no other plugin, and the order of the tables makes no difference.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_grant::{Deny, PathGrant};

use super::file::{File, Text};
use crate::source::{ConfigError, Source};

/// One list of patterns, and what it compiles to.
#[derive(Clone)]
pub struct DenyList {
    /// In the order in which they apply, after the defaults.
    pub patterns: Vec<String>,
    /// What they compile to.
    pub rules: Deny,
}

/// The deny rules of every plugin.
#[derive(Clone)]
pub struct Denials {
    /// For context files, and for each plugin that has no exception of its own.
    pub common: DenyList,
    with_exceptions: BTreeMap<String, DenyList>,
}

fn is_exception(pattern: &Text) -> bool {
    pattern.get_ref().starts_with('!')
}

impl Denials {
    pub(super) fn new(source: &Source, base: &Path, file: &File) -> Result<Self, ConfigError> {
        let mut seen = BTreeSet::new();
        let in_tables = file.plugins.values().flat_map(|entry| &entry.deny);
        let in_tables: Vec<&Text> =
            in_tables.filter(|pattern| !is_exception(pattern) && seen.insert(pattern.get_ref())).collect();
        let (places, names) = (places(file), other_names(base, file));
        let compile = |own: &[Text]| {
            let repeated: BTreeSet<&String> = own.iter().map(Text::get_ref).collect();
            let others = in_tables.iter().copied().filter(|pattern| !repeated.contains(pattern.get_ref()));
            let all: Vec<&Text> = file.deny.iter().chain(others).chain(own).collect();
            let texts: Vec<&str> = all.iter().map(|pattern| pattern.get_ref().as_str()).collect();
            let rules = Deny::shared(base, &texts, &names, places.clone()).map_err(|why| match all.get(why.index) {
                Some(pattern) => source.error(pattern, why),
                None => ConfigError::plain(why),
            })?;
            Ok(DenyList { patterns: texts.into_iter().map(Into::into).collect(), rules })
        };
        let common = compile(&[])?;
        let lifting = file.plugins.iter().filter(|(_, entry)| entry.deny.iter().any(is_exception));
        let with_exceptions = lifting.map(|(name, entry)| Ok((name.to_string(), compile(&entry.deny)?)));
        Ok(Self { common, with_exceptions: with_exceptions.collect::<Result<_, ConfigError>>()? })
    }

    /// Those that hold for `plugin`.
    pub fn of(&self, plugin: &str) -> &DenyList {
        self.with_exceptions.get(plugin).unwrap_or(&self.common)
    }

    /// The same rules, for a copy of the real tree below `root`.
    pub(crate) fn for_copy(&self, root: &Path) -> Self {
        let mut copy = self.clone();
        for list in copy.with_exceptions.values_mut().chain([&mut copy.common]) {
            list.rules.apply_to_copy(root);
        }
        copy
    }
}

/// Where each pattern is written, in words.
fn places(file: &File) -> Arc<HashMap<String, BTreeSet<String>>> {
    let tables = file.plugins.iter().map(|(name, entry)| (format!("under [{}.{name}]", entry.table()), &entry.deny));
    let mut places = HashMap::<String, BTreeSet<String>>::new();
    for (place, list) in tables.chain([("at the top of the config".into(), &file.deny)]) {
        for pattern in list {
            places.entry(pattern.to_string()).or_default().insert(place.clone());
        }
    }
    places.into()
}

/// Each path that some plugin is granted under another name than its own, with that name. Only a pattern with a slash
/// can depend on one, so with no such pattern the disk is not consulted.
fn other_names(base: &Path, file: &File) -> BTreeSet<(PathBuf, PathBuf)> {
    let mut patterns = file.plugins.values().flat_map(|entry| &entry.deny).chain(&file.deny);
    if !patterns.any(|pattern| pattern.get_ref().contains('/')) {
        return BTreeSet::new();
    }
    let granted = file.plugins.values().flat_map(|entry| entry.read.iter().chain(&entry.write));
    // A grant that cannot be resolved stops its plugin when that loads.
    let granted = granted.flat_map(|spelling| PathGrant::assumed(base, spelling.get_ref(), false));
    granted
        .flat_map(|grant| grant.other_names(base).into_iter().map(move |name| (grant.host().to_path_buf(), name)))
        .collect()
}
