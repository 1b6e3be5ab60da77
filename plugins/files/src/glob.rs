//! The glob patterns of `find` and `search`.

use cofferdam_sdk::Result;
use globset::{GlobBuilder, GlobSet};

pub(crate) struct Glob {
    /// A set of one, because a set matches names and extensions with no regex to build or run.
    set: GlobSet,
    negated: bool,
    directories_only: bool,
}

impl Glob {
    pub(crate) fn new(pattern: &str) -> Result<Self> {
        let positive = pattern.strip_prefix('!').unwrap_or(pattern);
        let body = positive.trim_end_matches('/');
        let anchored = match body.contains('/') {
            true => body.trim_start_matches("./").trim_start_matches('/').to_owned(),
            false => format!("**/{body}"),
        };
        let glob = GlobBuilder::new(&anchored).literal_separator(true).backslash_escape(true).build();
        let set = glob.and_then(|glob| GlobSet::new([glob]));
        let set = set.map_err(|error| format!("`{pattern}` is not a valid glob: {}", error.kind()))?;
        Ok(Self { set, negated: pattern.starts_with('!'), directories_only: pattern.ends_with('/') })
    }

    /// Tests a path that is relative to where the walk began.
    pub(crate) fn matches(&self, path: &str, is_directory: bool) -> bool {
        ((is_directory || !self.directories_only) && self.set.is_match(path)) != self.negated
    }

    /// Whether the pattern, such as `!vendor`, rules out a directory with all that is below it.
    pub(crate) fn excludes_directory(&self, path: &str) -> bool {
        self.negated && self.set.is_match(path)
    }
}
