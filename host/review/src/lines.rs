//! Finds the line of a config or a lock that a finding or a change is about. Those are worked out from merged grants,
//! which no longer know where each part was written.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use cofferdam_internal_config::Source;
use cofferdam_internal_policy::{matches_wildcards, plugin_of};

/// The settings whose changes do not name them, each after the words by which such a change is known.
const SETTINGS: [(&str, &str); 2] = [("approved up to", "approval_expiry"), ("be undone for", "undo_retention")];

/// A config or a lock, with the place of each key and value.
pub struct Lines<'a> {
    source: &'a Source,
    top: DeTable<'a>,
    /// The values and the keys of each entry that has been searched, by where it starts. `None` is the workspace's rules.
    words: RefCell<HashMap<Option<usize>, [Words; 2]>>,
}

impl<'a> Lines<'a> {
    /// Parses it. What is not TOML has no entries.
    pub fn of(source: &'a Source) -> Self {
        let top = DeTable::parse(source.text()).map(Spanned::into_inner).unwrap_or_default();
        Self { source, top, words: RefCell::default() }
    }

    /// The line in the entry of `subject` whose value or key `text` names, or else the first line of that entry. A
    /// subject that has no entry of its own, such as `any run`, is looked for among the workspace's rules.
    pub fn find(&self, subject: &str, text: &str) -> Option<usize> {
        if let Some(line) = self.cited_in(text) {
            return Some(line);
        }
        if text.contains("[[targets]]")
            && let Some(line) = self.among_targets(subject, text)
        {
            return Some(line);
        }
        let path = match subject.split_once(' ') {
            Some(("role", name)) => vec!["roles", name],
            Some(("agent", name)) => vec!["agents", name],
            Some(("engine", "default")) => vec!["engine"],
            Some(("engine", name)) => vec!["engines", name],
            Some(_) => return self.among_rules(text),
            None if subject == "config" => return self.among_rules(text),
            None if self.top.get("upstreams").is_some_and(|all| all.get_ref().get(plugin_of(subject)).is_some()) => {
                vec!["upstreams", plugin_of(subject)]
            }
            None => vec!["plugins", plugin_of(subject)],
        };
        let (mut table, mut entry) = (Some(&self.top), None);
        for name in path {
            let (key, value) = table?.iter().find(|(key, _)| key.get_ref() == name)?;
            (table, entry) = (value.get_ref().as_table(), Some(key));
        }
        self.named_in(entry.map(|key| key.span().start), table?.iter(), text)
            .or_else(|| entry.map(|key| self.source.line_of(key)))
    }

    /// The first line of the `[[targets]]` entry with this index.
    pub(crate) fn of_targets(&self, index: usize) -> Option<usize> {
        Some(self.source.line_of(self.targets().nth(index)?))
    }

    fn targets(&self) -> impl Iterator<Item = &Spanned<DeValue<'a>>> {
        let entries = self.top.iter().filter(|(key, _)| key.get_ref() == "targets");
        entries.filter_map(|(_, entries)| entries.get_ref().as_array()).flatten()
    }

    /// The line that `text` names in the first entry that is for `tool`, or else the first line of that entry.
    fn among_targets(&self, tool: &str, text: &str) -> Option<usize> {
        let is_for_tool = |entry: &&Spanned<DeValue<'a>>| {
            let patterns = entry.get_ref().get("tools").and_then(|tools| tools.get_ref().as_array());
            let mut patterns = patterns.into_iter().flatten().filter_map(|pattern| pattern.get_ref().as_str());
            patterns.any(|pattern| matches_wildcards(pattern, tool))
        };
        let entry = self.targets().find(is_for_tool)?;
        self.named_in(Some(entry.span().start), entry.get_ref().as_table()?.iter(), text)
            .or_else(|| Some(self.source.line_of(entry)))
    }

    /// The line in a text that starts with `FILE:LINE:`.
    fn cited_in(&self, text: &str) -> Option<usize> {
        text.strip_prefix(self.source.name())?.strip_prefix(':')?.split(':').next()?.parse().ok()
    }

    fn among_rules(&self, text: &str) -> Option<usize> {
        if let Some((_, setting)) = SETTINGS.iter().find(|(words, _)| text.contains(words)) {
            return self.top.keys().find(|key| key.get_ref() == setting).map(|key| self.source.line_of(key));
        }
        self.named_in(None, self.top.iter().filter(|(key, _)| key.get_ref() != "plugins"), text)
    }

    /// The line of the longest value that stands in `text`, or else of the longest such key.
    fn named_in<'t>(
        &self,
        entry: Option<usize>,
        entries: impl Iterator<Item = (&'t Spanned<toml::de::DeString<'a>>, &'t Spanned<DeValue<'a>>)>,
        text: &str,
    ) -> Option<usize>
    where
        'a: 't,
    {
        let mut known = self.words.borrow_mut();
        let [values, keys] = known.entry(entry).or_insert_with(|| {
            let (mut keys, mut pending): (Vec<_>, Vec<_>) = entries.unzip();
            let (mut values, mut named) = (Words::default(), Words::default());
            while let Some(value) = pending.pop() {
                match value.get_ref() {
                    DeValue::Table(table) => {
                        keys.extend(table.keys());
                        pending.extend(table.values());
                    }
                    DeValue::Array(items) => pending.extend(items),
                    // A rule for requests is named by its URL, since its methods may have been merged with others.
                    DeValue::String(string) => {
                        values.add(string.rsplit(' ').next().unwrap_or_default(), self.source.line_of(value))
                    }
                    _ => {}
                }
            }
            keys.into_iter().for_each(|key| named.add(key.get_ref(), self.source.line_of(key)));
            [values, named]
        });
        values.longest_in(text).or_else(|| keys.longest_in(text))
    }
}

/// Words, each with its line.
#[derive(Default)]
struct Words {
    /// Each with its rank and its line. Of two that are as long, the one that was added later wins.
    lines: HashMap<String, (usize, usize)>,
    lengths: BTreeSet<usize>,
    added: usize,
}

impl Words {
    fn add(&mut self, word: &str, line: usize) {
        if !word.is_empty() {
            self.added += 1;
            self.lines.insert(word.into(), (self.added, line));
            self.lengths.insert(word.len());
        }
    }

    /// The line of the longest that is in `text`, and not only as part of a longer word.
    fn longest_in(&self, text: &str) -> Option<usize> {
        let is_letter = |c: char| c.is_alphanumeric() || c == '_';
        let starts = text.char_indices().map(|(start, _)| start).filter(|start| !text[..*start].ends_with(is_letter));
        self.lengths.iter().rev().find_map(|length| {
            let found = starts.clone().filter_map(|start| {
                let (word, rest) = text[start..].split_at_checked(*length)?;
                if rest.starts_with(is_letter) { None } else { self.lines.get(word) }
            });
            found.max().map(|(_, line)| *line)
        })
    }
}
