//! Deny rules, in gitignore syntax. They are matched against absolute host paths, so that it does not matter from which
//! side a grant or a pattern comes at a file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::path::{append, host_path, is_within, resolved};

const DEFAULTS: [&str; 3] = [".env*", ".ssh", ".git"];
const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// The default rules and then the operator's. They ignore letter case, as some filesystems do.
#[derive(Clone, Default)]
pub struct Deny {
    base: PathBuf,
    rules: Option<Gitignore>,
    /// The rules for the config's directory and those above it, whose mere names must not deny a whole workspace.
    above: Option<Gitignore>,
    /// Each line of the rules, as the operator wrote it.
    written: HashMap<String, String>,
    /// Whether some rule ends in `/`, and so needs to know what kind of entry it is looking at.
    by_kind: bool,
}

impl Deny {
    /// Compiles the rules of a config in `base`.
    ///
    /// # Errors
    /// The index of a pattern that cannot be used, and why.
    pub fn new(base: &Path, patterns: &[&str]) -> Result<Self, (usize, String)> {
        let mut rules = GitignoreBuilder::new(".");
        rules.allow_unclosed_class(false).case_insensitive(true).map_err(|error| (0, error.to_string()))?;
        let (mut above, mut written) = (rules.clone(), HashMap::new());
        for (index, pattern) in DEFAULTS.iter().chain(patterns).enumerate() {
            let index = index.saturating_sub(DEFAULTS.len());
            if pattern.trim().trim_matches(['/', '.', '!']).is_empty() || pattern.starts_with('#') {
                return Err((
                    index,
                    "this pattern would match nothing; write `*` for all, and a leading `#` as `\\#`".into(),
                ));
            }
            for (line, holds_above) in lines(base, pattern) {
                for builder in [&mut rules].into_iter().chain(holds_above.then_some(&mut above)) {
                    builder.add_line(None, &line).map_err(|error| (index, error.to_string()))?;
                }
                written.insert(line, pattern.to_string());
            }
        }
        let build = |builder: GitignoreBuilder| {
            builder
                .build()
                .map(|rules| Some(rules).filter(|rules| !rules.is_empty()))
                .map_err(|error| (0, error.to_string()))
        };
        let by_kind = patterns.iter().any(|pattern| pattern.trim_end().ends_with('/'));
        Ok(Self { base: base.into(), rules: build(rules)?, above: build(above)?, written, by_kind })
    }

    /// The paths, as they are spelled, at or below which all that `pattern` denies lies. With none, it can be anywhere.
    pub fn anchors(base: &Path, pattern: &str) -> Vec<PathBuf> {
        readings(base, pattern).into_iter().map(|reading| reading.start).collect()
    }

    /// The rule that denies the absolute `path` or a directory above it.
    pub(super) fn rule_for(&self, path: &Path, is_dir: &dyn Fn() -> bool) -> Option<&str> {
        path.ancestors().enumerate().find_map(|(depth, path)| {
            let rules = if is_within(&self.base, path) { &self.above } else { &self.rules }.as_ref()?;
            match rules.matched(path.strip_prefix("/").ok()?, depth > 0 || (self.by_kind && is_dir())) {
                Match::Ignore(rule) => Some(self.written.get(rule.original()).map_or(rule.original(), String::as_str)),
                Match::Whitelist(_) | Match::None => None,
            }
        })
    }
}

/// One way to read a pattern that is tied to a place.
struct Reading {
    /// Absolute, up to the first wildcard.
    start: PathBuf,
    rest: PathBuf,
    /// Whether it can match the config's directory or one above.
    holds_above: bool,
}

/// None for a pattern that matches at any depth. People also write `./x`, `../x`, `~/x` and absolute paths, which git
/// would accept and never match.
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
        Deny::new(base, patterns).unwrap().rule_for(&host_path(base, name), &|| false).is_some()
    }

    #[test]
    fn defaults_match_at_any_depth_in_any_case_until_they_are_lifted() {
        for name in [".env", "a/.ENV.local", "a/.git/config", "/home/.ssh/id"] {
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
        assert!(denies(&["../keys"], "../keys/a"));
    }

    #[test]
    fn only_a_full_path_denies_a_directory_above_the_config() {
        assert!(denies(&["/home/.envs"], "../other/a"));
        assert!(!denies(&["home", "/home", ".*"], "docs/a"));
        assert!(!denies(&["/*", "!/docs"], "docs/a") && denies(&["/*", "!/docs"], "out/a"));
    }
}
