//! Deny rules, in gitignore syntax.

use std::path::Path;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::path::{host_path, relative};

const DEFAULTS: [&str; 3] = [".env*", ".ssh", ".git"];

/// The default rules and then the operator's. They ignore letter case, as some filesystems do.
#[derive(Clone)]
pub struct Deny {
    rules: Gitignore,
    /// Whether some rule ends in `/`, and so needs to know what kind of entry it is looking at.
    by_kind: bool,
}

impl Default for Deny {
    fn default() -> Self {
        Self { rules: Gitignore::empty(), by_kind: false }
    }
}

impl Deny {
    /// Compiles the rules of a config in `base`.
    ///
    /// # Errors
    /// The index of a pattern that cannot be used, and why.
    pub fn new(base: &Path, patterns: &[&str]) -> Result<Self, (usize, String)> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false).case_insensitive(true).map_err(|error| (0, error.to_string()))?;
        for (index, pattern) in DEFAULTS.iter().chain(patterns).enumerate() {
            let index = index.saturating_sub(DEFAULTS.len());
            if pattern.trim().is_empty() || pattern.starts_with('#') {
                return Err((index, "this pattern would match nothing; write a leading `#` as `\\#`".into()));
            }
            for line in lines(base, pattern) {
                builder.add_line(None, &line).map_err(|error| (index, error.to_string()))?;
            }
        }
        let rules = builder.build().map_err(|error| (0, error.to_string()))?;
        Ok(Self { rules, by_kind: patterns.iter().any(|pattern| pattern.trim_end().ends_with('/')) })
    }

    /// The rule that denies `name`, which is relative to the config, or a directory above it.
    pub(super) fn rule_for(&self, name: &Path, is_dir: &dyn Fn() -> bool) -> Option<&str> {
        let mut named = name.ancestors().take_while(|path| path.file_name().is_some()).enumerate();
        named.find_map(|(depth, path)| match self.rules.matched(path, depth > 0 || (self.by_kind && is_dir())) {
            Match::Ignore(rule) => Some(rule.original()),
            Match::Whitelist(_) | Match::None => None,
        })
    }
}

/// The gitignore lines that a pattern stands for. People also write `./x`, `~/x` and absolute paths, which git would
/// accept and never match.
fn lines(base: &Path, pattern: &str) -> Vec<String> {
    let (sign, path) = pattern.strip_prefix('!').map_or(("", pattern), |rest| ("!", rest));
    let mut lines = vec![pattern.to_owned()];
    if ["/", "./", "~/"].iter().any(|start| path.starts_with(start)) {
        let name = relative(base, &host_path(base, path));
        let name = if name.as_os_str().is_empty() { "*".into() } else { name.to_string_lossy() };
        lines.push(format!("{sign}/{name}{}", if path.ends_with('/') { "/" } else { "" }));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn denies(patterns: &[&str], name: &str) -> bool {
        Deny::new(Path::new("/w"), patterns).unwrap().rule_for(Path::new(name), &|| false).is_some()
    }

    #[test]
    fn defaults_match_at_any_depth_in_any_case_until_they_are_lifted() {
        for name in [".env", "a/.ENV.local", "a/.git/config", "../home/.ssh/id"] {
            assert!(denies(&[], name), "{name}");
        }
        assert!(!denies(&[], ".gitignore"));
        assert!(!denies(&["!.env.example"], "a/.env.example"));
    }

    #[test]
    fn a_pattern_with_a_slash_is_relative_to_the_config_however_it_is_spelled() {
        for pattern in ["docs/private", "./docs/private", "/docs/private", "/w/docs/private", "docs/private/"] {
            assert!(denies(&[pattern], "docs/private/a"), "{pattern}");
            assert!(!denies(&[pattern], "other/docs/private/a"), "{pattern}");
        }
        assert!(denies(&["/srv/keys"], "../srv/keys/a"));
        assert!(denies(&["../srv/keys"], "../srv/keys/a"));
        assert!(!denies(&[".*"], "../srv/a"));
    }
}
