//! The smallest grants that cover what calls have done.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cofferdam_internal_sandbox::{ChangeKind, host_path};
use serde::Serialize;
use url::Url;

use crate::catalog::{Catalog, plugin_of};
use crate::ledger::{Filter, Ledger, LedgerError};
use crate::outcome::{Outcome, Status};

/// More entries than this in one place give way to that place, since nobody would keep such a list.
const MAX_SIBLINGS: usize = 12;

/// A grant for one plugin.
#[derive(Debug, Default, Serialize)]
pub struct Suggestion {
    /// Its name.
    pub plugin: String,
    /// The calls that it rests on.
    pub calls: u64,
    /// Whether some calls were erased, or read more than a record lists.
    pub incomplete: bool,
    /// For `read`.
    pub read: Vec<String>,
    /// For `write`.
    pub write: Vec<String>,
    /// For `http`.
    pub http: Vec<String>,
}

#[derive(Default)]
struct Used {
    suggestion: Suggestion,
    read: BTreeSet<PathBuf>,
    write: BTreeSet<PathBuf>,
    /// Paths, by method and origin.
    requests: BTreeMap<(String, String), BTreeSet<String>>,
}

pub(super) fn from_ledger(catalog: &Catalog, ledger: &Ledger) -> Result<Vec<Suggestion>, LedgerError> {
    let (config, base) = (&catalog.config, &catalog.config.workspace.base);
    let mut plugins: BTreeMap<String, Used> = config.configured().map(|name| (name.into(), Used::default())).collect();
    ledger.for_each(&Filter { kinds: vec!["call".into()], ..Filter::default() }, |event| {
        let name = plugin_of(event.tool.as_deref().unwrap_or_default()).to_owned();
        let has_run =
            event.payload.as_ref().is_none_or(|payload| !payload["ran"].is_null() && payload["dry_run"] != true);
        if !has_run || !catalog.has_plugin(&name) {
            return Ok(());
        }
        let (used, looked_at) =
            (plugins.entry(name).or_default(), event.payload.as_ref().map(|payload| payload["named"].clone()));
        let Some(Outcome { status, effects, .. }) = Outcome::from_event(event) else {
            used.suggestion.incomplete = true;
            return Ok(());
        };
        used.suggestion.calls += 1;
        used.suggestion.incomplete |= effects.omitted > 0;
        let named = looked_at.iter().filter_map(|named| named.as_array()).flatten().filter_map(|name| name.as_str());
        used.read.extend(
            effects
                .read
                .iter()
                .map(String::as_str)
                .chain(named.filter(|_| status == Status::Ok))
                .map(|name| host_path(base, name)),
        );
        for change in effects.changes.iter().filter(|_| status == Status::Ok) {
            let path = host_path(base, &change.path);
            // A granted path has to exist, so what comes and goes needs its directory.
            used.write.insert(if change.kind == ChangeKind::Modify {
                path
            } else {
                path.parent().unwrap_or(&path).into()
            });
        }
        for (method, url) in
            effects.requests.iter().filter_map(|request| Some((&request.method, Url::parse(&request.url).ok()?)))
        {
            used.requests
                .entry((method.clone(), url.origin().ascii_serialization()))
                .or_default()
                .insert(url.path().replace('*', "%2A"));
        }
        Ok::<_, LedgerError>(())
    })?;
    let suggestion = |(plugin, used): (String, Used)| {
        let spelled = |path: &PathBuf| config.spelling(&plugin, path);
        let write = fewest(&used.write);
        let read =
            fewest(&used.read.into_iter().filter(|path| !write.iter().any(|above| path.starts_with(above))).collect());
        Suggestion {
            read: read.iter().map(spelled).collect(),
            write: write.iter().map(spelled).collect(),
            http: used
                .requests
                .iter()
                .flat_map(|((method, origin), paths)| {
                    patterns(paths).into_iter().map(move |path| format!("{method} {origin}{path}"))
                })
                .collect(),
            plugin,
            ..used.suggestion
        }
    };
    Ok(plugins.into_iter().map(suggestion).collect())
}

/// Paths that exist, none within another, which cover `paths`.
fn fewest(paths: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let outermost = |paths: BTreeSet<&Path>| {
        let mut kept: Vec<PathBuf> = Vec::new();
        for path in paths {
            kept.extend(kept.last().is_none_or(|above| !path.starts_with(above)).then(|| path.into()));
        }
        kept
    };
    let existing = outermost(paths.iter().filter_map(|path| path.ancestors().find(|above| above.exists())).collect());
    let mut siblings = BTreeMap::<Option<&Path>, Vec<&Path>>::new();
    existing.iter().for_each(|path| siblings.entry(path.parent()).or_default().push(path));
    let folded = siblings
        .into_iter()
        .flat_map(|(dir, paths)| dir.filter(|_| paths.len() > MAX_SIBLINGS).map_or(paths, |dir| vec![dir]));
    outermost(folded.collect())
}

fn patterns(paths: &BTreeSet<String>) -> Vec<String> {
    let (Some(first), Some(last), true) = (paths.first(), paths.last(), paths.len() > MAX_SIBLINGS) else {
        return paths.iter().cloned().collect();
    };
    let shared = first.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
    vec![format!("{}/**", &first[..first[..shared].rfind('/').unwrap_or(0)])]
}
