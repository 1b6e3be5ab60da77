//! The `find` tool.

use cofferdam_sdk::{Result, tool};

use crate::{directory::Kind, glob::Glob, path, report::Report, walk::walk};

/// Finds files and directories by name, one path a line. Directories end with `/`. Skips what .gitignore files ignore,
/// and follows no links.
#[tool(read = path, read = "**/.gitignore")]
fn find(
    /// A glob. With no slash it matches names at any depth (`*.{js,ts}`); with one, paths relative to `path`
    /// (`src/**/*.rs`).
    pattern: String,
    /// The directory to look below.
    #[default(".")]
    path: String,
    /// Also look at what .gitignore files ignore.
    #[default(false)]
    include_ignored: bool,
    /// The most paths to return.
    #[default(1000)]
    #[schemars(range(min = 1))]
    max_results: u32,
) -> Result<String> {
    let glob = Glob::new(&pattern)?;
    let mut report = Report::new(max_results);
    let skipped = walk(&path::tidy(&path), Some(&glob), include_ignored, &mut |found| {
        let mark = if found.entry.kind == Kind::Directory { "/" } else { "" };
        Ok(report.result(&[found.path, mark].concat()))
    })?;
    let notes = skipped.notes(report.is_empty());
    Ok(report.finish("narrow the pattern or the path", notes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Fixture, assert_fails};

    fn found(tree: &Fixture, pattern: &str, path: &str) -> String {
        tree.shown(find(pattern.into(), tree.path(path), false, 100))
    }

    #[test]
    fn a_name_matches_at_any_depth_and_a_path_from_the_root() {
        let tree = Fixture::new(&[("a.rs", ""), ("src/b.rs", ""), ("src/x/c.rs", ""), ("x", "")]);
        assert_eq!(found(&tree, "*.rs", ""), "a.rs\nsrc/b.rs\nsrc/x/c.rs\n");
        assert_eq!(found(&tree, "src/*.rs", ""), "src/b.rs\n");
        assert_eq!(found(&tree, "./*.rs", ""), "a.rs\n");
        assert_eq!(found(&tree, "x/**", "src"), "src/x/c.rs\n");
        assert_eq!(found(&tree, "x/", ""), "src/x/\n");
        assert_eq!(found(&tree, "!src", ""), "a.rs\nx\n");
        assert_eq!(found(&tree, "**", "src"), "src/b.rs\nsrc/x/\nsrc/x/c.rs\n");
    }

    #[test]
    fn the_nearest_gitignore_wins_and_rules_only_its_own_directory() {
        let tree = Fixture::new(&[
            (".gitignore", "\u{feff}*.log\r\n[z-a]\r\nbuild/\r\n"),
            ("a/.gitignore", "!keep.log\n*.txt\n"),
            ("a/keep.log", ""),
            ("a/n.txt", ""),
            ("b/keep.log", ""),
            ("b/n.txt", ""),
            ("build/n.txt", ""),
        ]);
        assert_eq!(found(&tree, "*.{log,txt}", ""), "a/keep.log\nb/n.txt\n");
    }

    #[test]
    fn a_parents_rules_stay_anchored_to_the_parent() {
        let tree = Fixture::new(&[(".gitignore", "/a/b/x.c\n/y.c\n"), ("a/b/x.c", ""), ("a/b/y.c", "")]);
        assert_eq!(found(&tree, "*.c", "a/b"), "a/b/y.c\n");
    }

    #[test]
    fn ignored_files_are_mentioned_and_found_on_request() {
        let tree = Fixture::new(&[(".gitignore", "build"), ("build/a.o", "")]);
        assert!(found(&tree, "*.o", "").contains("hid 1 path; set include_ignored"));
        assert_eq!(tree.shown(find("*.o".into(), tree.path(""), true, 9)), "build/a.o\n");
        assert_eq!(found(&tree, "*.o", "build"), "build/a.o\n");
    }

    #[test]
    fn links_are_found_but_not_followed() {
        let tree = Fixture::new(&[("a", "")]);
        tree.link("loop", ".");
        assert_eq!(found(&tree, "*", ""), "a\nloop\n");
    }

    #[test]
    fn a_directory_that_cannot_be_entered_is_noted_and_the_walk_goes_on() {
        let tree = Fixture::new(&[(&format!("{}x", "d/".repeat(300)), ""), ("x", "")]);
        let output = found(&tree, "x", "");
        assert!(output.starts_with("x\n[Skipped 1 unreadable path") && output.contains("too deeply"), "{output}");
    }

    #[test]
    fn a_broken_glob_is_quoted_in_the_error() {
        assert_fails(find("{a".into(), ".".into(), false, 9), "`{a` is not a valid glob");
    }
}
