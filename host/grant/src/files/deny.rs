//! Deny rules, in gitignore syntax. They are matched against absolute host paths, so that it does not matter from which
//! side a grant or a pattern comes at a file.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::defaults;
use crate::path::{append, host_path, is_within, is_within_any_case, resolved};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// A deny pattern that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub struct DenyError {
    /// Its place among the patterns.
    pub index: usize,
    /// What is wrong with it.
    pub error: PatternError,
}

/// What is wrong with a deny pattern.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum PatternError {
    #[error("this pattern would match nothing; write `*` for all, and a leading `#` as `\\#`")]
    MatchesNothing,
    #[error(transparent)]
    Syntax(ignore::Error),
}

/// The default rules and then the operator's. They ignore letter case, as some filesystems do.
#[derive(Clone, Default)]
pub struct Deny {
    base: PathBuf,
    rules: Arc<Rules>,
    /// Host paths, each with a name that a grant gives it and that a pattern may go by.
    names: Vec<(PathBuf, PathBuf)>,
    /// The rules that can tell those names from the paths' own: the patterns with a slash, and the exceptions.
    by_name: Arc<Rules>,
    places: Arc<HashMap<String, BTreeSet<String>>>,
    /// A directory that holds a copy of the real tree. Each path in it is judged as its original.
    copy: Option<PathBuf>,
}

impl Deny {
    /// Compiles the rules of a config in `base`.
    ///
    /// # Errors
    /// A pattern cannot be used.
    pub fn new(base: &Path, patterns: &[&str]) -> Result<Self, DenyError> {
        Ok(Self { base: base.into(), rules: Rules::new(base, patterns)?.into(), ..Self::default() })
    }

    /// Compiles rules that several plugins share. `names` has host paths with the names that any of their grants give
    /// them, so that a pattern closes the same files to all. `places` says where each pattern is written.
    ///
    /// # Errors
    /// A pattern cannot be used.
    pub fn shared(
        base: &Path,
        patterns: &[&str],
        names: &BTreeSet<(PathBuf, PathBuf)>,
        places: Arc<HashMap<String, BTreeSet<String>>>,
    ) -> Result<Self, DenyError> {
        let mut deny = Self { places, ..Self::new(base, patterns)? };
        let goes_by = |name: &Path| patterns.iter().any(|pattern| can_go_by(base, pattern, name));
        deny.names = names.iter().filter(|(_, name)| goes_by(name)).cloned().collect();
        if !deny.names.is_empty() {
            let kept = patterns.iter().copied().filter(|pattern| pattern.starts_with('!') || has_inner_slash(pattern));
            deny.by_name = Rules::new(base, &kept.collect::<Vec<_>>())?.into();
        }
        Ok(deny)
    }

    /// Makes each path below `root` count as the real path of which it is a copy.
    pub fn apply_to_copy(&mut self, root: &Path) {
        self.copy = Some(root.into());
    }

    /// The paths, as they are spelled, at or below which all that `pattern` denies lies. With none, it can be anywhere.
    pub fn anchors(base: &Path, pattern: &str) -> Vec<PathBuf> {
        readings(base, pattern).into_iter().map(|reading| reading.start).collect()
    }

    /// Where `pattern` is written. A default is written nowhere.
    pub fn places(&self, pattern: &str) -> impl Iterator<Item = &str> {
        self.places.get(pattern).into_iter().flatten().map(String::as_str)
    }

    /// The host paths that some pattern may know by a name from any plugin's grant, each with that name.
    pub fn shared_names(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.names.iter().map(|(host, name)| (host.as_path(), name.as_path()))
    }

    /// The rule that denies what is at the absolute `host` today.
    pub fn rule_at(&self, host: &Path) -> Option<&str> {
        self.rule_for_kind(host, &|| host.is_dir())
    }

    /// [`Self::rule_at`], for a caller that knows whether the entry is a directory.
    pub fn rule_for_kind(&self, host: &Path, is_dir: &dyn Fn() -> bool) -> Option<&str> {
        self.rule_for(host, host, is_dir).or_else(|| self.rule_by_shared_name(host, is_dir))
    }

    /// [`Self::rule_for_kind`], for a walk that has found no rule for the directory of `host`.
    pub fn rule_for_entry(&self, host: &Path, is_dir: &dyn Fn() -> bool) -> Option<&str> {
        self.rule_within(1, host, host, is_dir).or_else(|| self.rule_by_shared_name(host, is_dir))
    }

    /// The rule that denies the absolute `name`, which is one name of the entry at `host`, or a directory above it.
    pub(crate) fn rule_for(&self, name: &Path, host: &Path, is_dir: &dyn Fn() -> bool) -> Option<&str> {
        self.rule_within(usize::MAX, name, host, is_dir)
    }

    /// Looks at no more than the last `levels` of `name`.
    fn rule_within(&self, levels: usize, name: &Path, host: &Path, is_dir: &dyn Fn() -> bool) -> Option<&str> {
        let name = self.original(name);
        // For a path in the workspace, only the operator's rules apply above that, and most configs have none.
        let skips_above = self.rules.above.is_none() && is_within(name, &self.base);
        let shortest = if skips_above { self.base.as_os_str().len() } else { 0 };
        name.ancestors().take(levels).take_while(|path| path.as_os_str().len() >= shortest).enumerate().find_map(
            |(depth, path)| {
                let (is_dir, is_above) = (|| depth > 0 || is_dir(), is_within(&self.base, path));
                match self.rules.matched(path, is_above, &is_dir) {
                    Match::Ignore(rule) => Some(rule),
                    Match::Whitelist(_) => None,
                    // A workspace may lie inside a directory that a default names. The rest of that directory stays closed.
                    Match::None if is_above && path != self.base && is_within(name, &self.base) => None,
                    Match::None => {
                        let rule = defaults::rule_for(path, host, &is_dir)?;
                        let is_lifted = is_above && self.rules.matched(path, false, &is_dir).is_whitelist();
                        if is_lifted { None } else { Some(rule) }
                    }
                }
            },
        )
    }

    /// The rule that denies `host` under a name that the grant of any plugin gives it.
    pub(crate) fn rule_by_shared_name(&self, host: &Path, is_dir: &dyn Fn() -> bool) -> Option<&str> {
        self.names.iter().find_map(|(root, name)| {
            let name = append(name, self.original(host).strip_prefix(root).ok()?);
            name.ancestors().enumerate().find_map(|(depth, path)| {
                match self.by_name.matched(path, is_within(&self.base, path), &|| depth > 0 || is_dir()) {
                    Match::Ignore(rule) => Some(rule),
                    Match::Whitelist(_) | Match::None => None,
                }
            })
        })
    }

    fn original<'a>(&self, path: &'a Path) -> &'a Path {
        let Some(root) = self.copy.as_ref().filter(|root| is_within(path, root)) else { return path };
        Path::new(OsStr::from_bytes(&path.as_os_str().as_bytes()[root.as_os_str().len()..]))
    }
}

/// The operator's patterns, compiled.
#[derive(Default)]
struct Rules {
    all: Option<Gitignore>,
    /// The patterns that apply to the config's directory and its parents. Bare names are left out, so that one which
    /// happens to match a parent does not deny the whole workspace.
    above: Option<Gitignore>,
    /// Each line of the rules, as the operator wrote it.
    written: HashMap<String, String>,
    /// Whether some rule ends in `/`, and so needs to know what kind of entry it is looking at.
    by_kind: bool,
}

impl Rules {
    fn new(base: &Path, patterns: &[&str]) -> Result<Self, DenyError> {
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let at = |index| move |error| DenyError { index, error: PatternError::Syntax(error) };
        let mut all = GitignoreBuilder::new(".");
        all.allow_unclosed_class(false).case_insensitive(true).map_err(at(0))?;
        let (mut above, mut written) = (all.clone(), HashMap::new());
        for (index, pattern) in patterns.iter().enumerate() {
            if pattern.trim().trim_matches(['/', '.', '!']).is_empty() || pattern.starts_with('#') {
                return Err(DenyError { index, error: PatternError::MatchesNothing });
            }
            for (line, holds_above) in lines(base, pattern) {
                for builder in [&mut all].into_iter().chain(holds_above.then_some(&mut above)) {
                    builder.add_line(None, &line).map_err(at(index))?;
                }
                written.insert(line, pattern.to_string());
            }
        }
        let build = |builder: GitignoreBuilder| {
            builder.build().map(|rules| Some(rules).filter(|rules| !rules.is_empty())).map_err(at(0))
        };
        let by_kind = patterns.iter().any(|pattern| pattern.trim_end().ends_with('/'));
        Ok(Self { all: build(all)?, above: build(above)?, written, by_kind })
    }

    /// The last pattern that matches the absolute `path` itself.
    fn matched(&self, path: &Path, is_above: bool, is_dir: &dyn Fn() -> bool) -> Match<&str> {
        let Some(rules) = (if is_above { &self.above } else { &self.all }) else { return Match::None };
        let Some(path) = path.as_os_str().as_bytes().strip_prefix(b"/").map(OsStr::from_bytes) else {
            return Match::None;
        };
        let found = rules.matched(path, self.by_kind && is_dir());
        found.map(|rule| self.written.get(rule.original()).map_or(rule.original(), String::as_str))
    }
}

fn has_inner_slash(pattern: &str) -> bool {
    pattern.trim_end().trim_end_matches('/').contains('/')
}

/// Whether `pattern` could deny something for lying at or below `name`, and not for its own name alone.
fn can_go_by(base: &Path, pattern: &str, name: &Path) -> bool {
    if pattern.starts_with('!') || !has_inner_slash(pattern) {
        return false;
    }
    let anchors = Deny::anchors(base, pattern);
    let mut starts = anchors.iter().flat_map(|anchor| resolved(anchor).into_iter().chain([anchor.clone()]));
    anchors.is_empty() || starts.any(|start| is_within_any_case(&start, name) || is_within_any_case(name, &start))
}

/// One way to read a pattern that is tied to a place.
struct Reading {
    /// Absolute, up to the first wildcard.
    start: PathBuf,
    rest: PathBuf,
    /// Whether it can match the config's directory or one above.
    holds_above: bool,
}

/// The places that `pattern` can be anchored at, which are none if it matches at any depth. People also write `./x`,
/// `../x`, `~/x` and absolute paths, which git would accept and never match.
fn readings(base: &Path, pattern: &str) -> Vec<Reading> {
    let inner = pattern.trim_end().trim_end_matches('/');
    if !inner.contains('/') || inner.starts_with("**/") {
        return Vec::new();
    }
    let mut texts = vec![(inner.trim_start_matches('/'), true)];
    // A leading slash means the config's directory to git, and the root to everyone else, so both hold.
    if inner.starts_with('/') && !inner[1..].starts_with(WILDCARDS) {
        texts.push((inner, inner[1..].contains('/')));
    }
    let reading = |(text, holds_above): (&str, bool)| {
        let parts = || Path::new(text).iter();
        let plain = parts().take_while(|part| !part.to_string_lossy().contains(WILDCARDS)).count();
        let start = host_path(base, parts().take(plain).collect::<PathBuf>());
        Reading { start, rest: parts().skip(plain).collect(), holds_above }
    };
    texts.into_iter().map(reading).collect()
}

/// The gitignore lines that a pattern stands for, each with whether it can match the config's directory or one above.
fn lines(base: &Path, pattern: &str) -> Vec<(String, bool)> {
    let (sign, path) = pattern.trim_end().strip_prefix('!').map_or(("", pattern.trim_end()), |rest| ("!", rest));
    let readings = readings(base, path);
    if readings.is_empty() {
        return vec![(pattern.trim_end().into(), false)];
    }
    let ending = if path.ends_with('/') { "/" } else { "" };
    let mut lines = Vec::new();
    for Reading { start, rest, holds_above } in readings {
        // Lifting a rule for a link must not lift it for whatever the link leads to.
        for start in resolved(&start).filter(|real| *real != start && sign.is_empty()).iter().chain([&start]) {
            let start = globset::escape(&start.to_string_lossy().replace('\\', "\\\\"));
            lines.push((format!("{sign}{}{ending}", append(start.as_ref(), &rest).display()), holds_above));
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denies(patterns: &[&str], name: &str) -> bool {
        let base = Path::new("/home/.envs/w[1]");
        let path = host_path(base, name);
        Deny::new(base, patterns).unwrap().rule_for(&path, &path, &|| false).is_some()
    }

    #[test]
    fn defaults_match_at_any_depth_in_any_case_until_they_are_lifted() {
        for name in [".env", "a/.ENV.local", "a/.git/config", "/home/.ssh/id", ".ſsh/id"] {
            assert!(denies(&[], name), "{name}");
        }
        assert!(!denies(&[], ".gitignore"));
        assert!(!denies(&["!.env.example"], "a/.env.example"));
    }

    #[test]
    fn a_pattern_with_a_slash_is_relative_to_the_config_however_it_is_spelled() {
        let relative =
            ["docs/private", "./docs/private", "/docs/private", "docs/private/", "docs//private", "../*/docs/private"];
        for pattern in relative.into_iter().chain(["/home/.envs/*/docs/private", "docs/**/a"]) {
            assert!(denies(&[pattern], "docs/private/a"), "{pattern}");
            assert!(!denies(&[pattern], "other/docs/private/a"), "{pattern}");
        }
        assert!(denies(&["/srv/keys"], "/srv/keys/a"));
        assert!(denies(&["!.envs", "../keys"], "../keys/a"));
    }

    #[test]
    fn a_default_above_the_workspace_closes_all_but_the_workspace() {
        assert!(!denies(&[], "docs/a") && denies(&[], "../other/a") && !denies(&["!.envs"], "../other/a"));
        let (base, key) = (Path::new("/home/.ssh"), Path::new("/home/.ssh/work"));
        assert_eq!(Deny::new(base, &[]).unwrap().rule_at(key), Some(".ssh"));
    }

    #[test]
    fn only_a_full_path_denies_a_directory_above_the_config() {
        assert!(denies(&["/home/.envs"], "docs/a"));
        assert!(!denies(&["home", "/home", ".*"], "docs/a"));
        assert!(!denies(&["/*", "!/docs"], "docs/a") && denies(&["/*", "!/docs"], "out/a"));
    }
}
