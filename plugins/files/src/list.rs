//! The `list` tool.

use std::fs;

use cofferdam_sdk::{Result, tool};

use crate::{
    directory::{Directory, Kind},
    path,
    report::{Report, count},
};

/// Lists a directory, one path a line. Directories end with `/`, and files show their size. For a whole tree, use find.
#[tool(read = path)]
fn list(
    /// The directory.
    #[default(".")]
    path: String,
    /// The most entries to return.
    #[default(1000)]
    #[schemars(range(min = 1))]
    max_results: u32,
) -> Result<String> {
    let path = path::tidy(&path);
    let entries = Directory::open(&path).and_then(|directory| directory.entries());
    let entries = entries.map_err(|error| path::cannot("list", &path, &error))?;
    let prefix = path::prefix(&path);
    let mut report = Report::new(max_results);
    _ = entries.iter().try_for_each(|entry| {
        let path = format!("{prefix}{}", entry.name);
        report.result(&match entry.kind {
            Kind::File => match fs::symlink_metadata(&path) {
                Ok(metadata) => format!("{path} ({})", count(metadata.len(), "byte")),
                Err(_) => path,
            },
            Kind::Directory => format!("{path}/"),
            Kind::Link => format!("{path} (link)"),
            Kind::Other => format!("{path} (special file)"),
        })
    });
    let narrow = format!("use find to choose among the {} entries", entries.len());
    Ok(report.finish(&narrow, entries.is_empty().then(|| "No entries.".to_owned())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{Fixture, assert_fails};

    #[test]
    fn entries_are_sorted_and_show_their_kind() {
        let tree = Fixture::new(&[("b é.txt", "12"), ("a/deep", "")]);
        tree.link("c", "a");
        assert_eq!(tree.shown(list(tree.path(""), 3)), "a/\nb é.txt (2 bytes)\nc (link)\n");
    }

    #[test]
    fn a_cut_listing_says_how_many_there_are() {
        let tree = Fixture::new(&[("a", "1"), ("b", ""), ("c", "")]);
        let output = tree.shown(list(tree.path(""), 1));
        assert!(output.starts_with("a (1 byte)\n[Cut") && output.contains("the 3 entries"), "{output}");
    }

    #[test]
    fn an_empty_directory_is_told_apart_from_a_file() {
        let tree = Fixture::new(&[]);
        assert_eq!(tree.shown(list(tree.path(""), 9)), "[No entries.]\n");
        assert_fails(list(tree.add("a", ""), 9), "needs a directory");
    }
}
