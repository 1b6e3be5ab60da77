//! Edits one `[plugins.NAME]` of the config, and leaves the rest of its text as it is.

use std::ops::Range;
use std::path::Path;

use cofferdam_internal_config::Workspace;
use toml_edit::{Array, Document, DocumentMut, InlineTable, Item, TableLike, Value, value};

use crate::config_text::{ConfigText, with_table};
use crate::error::{Error, Result};
use crate::escape::single_line;

const ORIGIN: &str = "# from ";
/// The keys that give a plugin something. The others pin, narrow or label.
const GRANTS: [&str; 9] = ["read", "write", "state", "http", "secrets", "env", "private_network", "proxy", "trusted"];

pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) file: ConfigText,
    document: DocumentMut,
}

impl Entry {
    /// Starts an empty entry, or an empty config, where there is none. Nothing is written.
    pub(crate) fn open(workspace: &Workspace, name: &str) -> Result<Self> {
        let file = ConfigText::open(workspace)?;
        let document = with_entry(&file.text(), name).map_err(|error| file.syntax(error))?;
        Ok(Self { name: name.into(), file, document })
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Item> {
        self.document.get("plugins")?.get(&self.name)?.get(key)
    }

    fn table(&mut self) -> Result<&mut dyn TableLike> {
        let table = self.document.get_mut("plugins").and_then(|plugins| plugins.get_mut(&self.name));
        table.and_then(Item::as_table_like_mut).ok_or_else(|| wrong_type(format!("plugins.{}", self.name), "table"))
    }

    /// The keys under which the plugin holds something.
    pub(crate) fn grants(&self) -> Vec<&'static str> {
        let is_empty = |item: &Item| {
            item.as_bool() == Some(false)
                || item.as_array().is_some_and(Array::is_empty)
                || item.as_table_like().is_some_and(TableLike::is_empty)
        };
        GRANTS.into_iter().filter(|key| self.get(key).is_some_and(|item| !is_empty(item))).collect()
    }

    /// Sets `digest`, with `origin` in a comment. That replaces an earlier origin, and no comment of the operator's.
    pub(crate) fn pin(&mut self, digest: &str, origin: &str) -> Result<()> {
        let is_inline = self.document["plugins"][&self.name].is_inline_table();
        let pin = set(self.table()?, "digest", digest);
        // An inline table cannot hold a comment.
        if !is_inline && let Some(decor) = pin.map(Value::decor_mut) {
            let old = decor.suffix().and_then(|suffix| suffix.as_str()).unwrap_or_default().trim();
            let kept = old.strip_prefix(ORIGIN).map_or(old, |rest| rest.find('#').map_or("", |start| &rest[start..]));
            let comment = format!("  {ORIGIN}{}  {kept}", single_line(origin).replace('#', "%23"));
            decor.set_suffix(comment.trim_end());
        }
        Ok(())
    }

    /// Adds to a list those of `items` that it lacks.
    pub(crate) fn extend(&mut self, key: &str, items: &[String]) -> Result<()> {
        for item in items {
            let list = self.table()?.entry(key).or_insert(value(Array::new())).as_array_mut();
            let list = list.ok_or_else(|| wrong_type(format!("`{key}`"), "list"))?;
            if list.iter().all(|old| old.as_str() != Some(item)) {
                push(list, item);
            }
        }
        Ok(())
    }

    pub(crate) fn set_limit(&mut self, key: &str, text: &str) -> Result<()> {
        let limits = self.table()?.entry("limits").or_insert(value(InlineTable::new())).as_table_like_mut();
        set(limits.ok_or_else(|| wrong_type("`limits`".into(), "table"))?, key, text);
        Ok(())
    }

    /// Takes out the lines of the entry. Comments on lines of their own stay, since they may be about anything.
    pub(crate) fn remove(&mut self) -> Result<()> {
        if let Some(plugins) = self.document.as_table_mut().get_mut("plugins").and_then(Item::as_inline_table_mut) {
            plugins.remove(&self.name);
            return Ok(());
        }
        let syntax = |error| self.file.syntax(error);
        let text = self.document.to_string();
        let placed = Document::parse(text.as_str()).map_err(syntax)?;
        let spans = placed.get("plugins").and_then(|plugins| plugins.get(&self.name)).map(spans).unwrap_or_default();
        let (mut kept, mut end) = (String::new(), 0);
        for line in text.split_inclusive('\n') {
            let start = end;
            end += line.len();
            let is_extra_gap = line == "\n" && spans.iter().any(|span| span.end + 1 == start) && kept.ends_with("\n\n");
            if !is_extra_gap && !spans.iter().any(|span| span.start < end && start < span.end) {
                kept += line;
            }
        }
        let kept = kept.strip_suffix('\n').filter(|rest| rest.ends_with('\n')).unwrap_or(&kept);
        self.document = kept.parse().map_err(syntax)?;
        Ok(())
    }

    /// The edited config, if it is valid.
    pub(crate) fn checked_text(&self) -> Result<String> {
        self.file.checked(&self.document.to_string())
    }

    /// A path as the config would spell it.
    pub(crate) fn spell(&self, path: &Path) -> String {
        path.strip_prefix(&self.file.base).unwrap_or(path).display().to_string()
    }
}

/// Where the headers and the values of `item` are written.
fn spans(item: &Item) -> Vec<Range<usize>> {
    let Item::Table(table) = item else { return item.span().into_iter().collect() };
    let header = table.span().filter(|_| !table.is_implicit() && !table.is_dotted());
    header.into_iter().chain(table.iter().flat_map(|(_, item)| spans(item))).collect()
}

fn wrong_type(key: String, expected: &'static str) -> Error {
    Error::ConfigType { key, expected }
}

fn with_entry(text: &str, name: &str) -> std::result::Result<DocumentMut, toml_edit::TomlError> {
    let mut document: DocumentMut = text.parse()?;
    if document.get("plugins").and_then(|plugins| plugins.get(name)).is_some() {
        return Ok(document);
    }
    if let Some(plugins) = document.as_table_mut().get_mut("plugins").and_then(Item::as_inline_table_mut) {
        plugins.insert(name, InlineTable::new().into());
        return Ok(document);
    }
    with_table(text, &format!("[plugins.{}]\n", toml_edit::Key::new(name))).parse()
}

/// Keeps the comments and the spaces around a value that is there already.
fn set<'a>(table: &'a mut dyn TableLike, key: &str, text: &str) -> Option<&'a mut Value> {
    let slot = table.entry(key).or_insert(value(text)).as_value_mut()?;
    let decor = slot.decor().clone();
    *slot = text.into();
    *slot.decor_mut() = decor;
    Some(slot)
}

/// In a list with a line for each item, the new one gets a line too, below any comment on the last.
fn push(list: &mut Array, item: &str) {
    let text = |raw: Option<&toml_edit::RawString>| raw.and_then(|raw| raw.as_str()).unwrap_or_default().to_owned();
    let (prefix, suffix) =
        list.iter().last().map(|last| (text(last.decor().prefix()), text(last.decor().suffix()))).unwrap_or_default();
    let Some((_, indent)) = prefix.rsplit_once('\n') else { return list.push(item) };
    let ending = suffix + &text(Some(list.trailing()));
    let (comment, closing) = ending.split_at(ending.rfind('\n').unwrap_or(0));
    if let Some(last) = list.iter_mut().last() {
        last.decor_mut().set_suffix("");
    }
    list.push_formatted(Value::from(item).decorated(format!("{comment}\n{indent}"), ""));
    list.set_trailing(closing);
}
