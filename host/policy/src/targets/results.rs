//! What the result of a call vouches for.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::Path;

use cofferdam_internal_grant::{Block, Content, Effects, Output};
use serde_json::Value;
use url::Url;

use super::entry::{ResultSource, scalar_text};
use super::given::{Given, as_request, fold, texts_of};
use super::links::{host_of, hosts_with_paths, links, urls_of};
use super::vouchers::{ECHOED, GAP, MAX_HASHES, NewVouchers, Shelf, Vouchers};
use super::words::{canonical, tokens_of_source};
use crate::call::Returned;

/// How many links of one reply count.
const MAX_LINKS: usize = 5_000;
/// The scope of the hash of a host that the run has sent a link to, with a path.
const SENT_HOST: &str = "sent host";
/// The ledger's names of files hold these in place of what is masked.
const MARKS: [&str; 2] = ["[redacted:", "[secret:"];

/// What a call that has ended adds to the shelves of its run. `sources` are those of `from` that name its tool.
pub(crate) fn of_result(
    sources: &[ResultSource],
    returned: &Returned<'_>,
    vouchers: &Vouchers,
    has_unlisted_writes: bool,
) -> NewVouchers {
    let (effects, mut new) = (returned.effects, NewVouchers::default());
    let written = vouchers.written();
    let contacted = HashSet::from_iter(effects.requests.iter().filter_map(|request| host_of(&request.url)));
    if !effects.requests.is_empty()
        && let Some(written) = &written
    {
        new.add(
            Shelf::Written,
            sent_links(returned.arguments, &contacted, vouchers).difference(written).copied().collect(),
        );
    }
    let Some(mut result) = returned.output.and_then(as_json) else { return new };
    let is_cut_text = returned.is_cut && result.is_string();
    if is_cut_text {
        result = Cow::Owned(result.as_str().and_then(before_cut).unwrap_or_default().into());
    }
    let given = Given::new(returned.arguments, &contacted);
    // What a tool returns after it has read a file need not come from a reply.
    if effects.read.is_empty()
        && effects.requests.iter().any(|request| request.status.is_some())
        && let Some(written) = &written
    {
        new.add(Shelf::Links, links_in_reply(&result, &given, written, vouchers));
    }
    let has_read_own_file = !effects.read.is_empty()
        && (has_unlisted_writes || written.is_none_or(|written| has_read_any(effects, &written, vouchers)));
    if !has_read_own_file {
        let mut hashes = Vec::new();
        for source in sources.iter().filter(|source| !is_cut_text || source.field == "*") {
            add_values(source, &result, &given, vouchers, &mut hashes);
        }
        hashes.truncate(MAX_HASHES);
        new.add(Shelf::Results, hashes);
    }
    new
}

/// A result is its structured content, or text that parses as JSON, or else text.
fn as_json(output: &Output) -> Option<Cow<'_, Value>> {
    match output {
        Output::Json(value) => Some(Cow::Borrowed(value)),
        Output::Text(text) => Some(Cow::Owned(serde_json::from_str(text).unwrap_or_else(|_| text.trim().into()))),
        Output::Content(Content { structured: Some(value), .. }) => Some(Cow::Borrowed(value)),
        Output::Content(Content { blocks, .. }) => {
            let parse = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text.trim()));
            Some(Cow::Owned(blocks.iter().filter_map(Block::text).map(parse).collect()))
        }
        Output::Image { .. } => None,
    }
}

/// A text that is cut, without its last word, which may be part of a value, and without a note in brackets after that.
fn before_cut(text: &str) -> Option<&str> {
    let has_note = |(_, last): &(&str, &str)| last.starts_with('[') && last.ends_with(']');
    let text = text.rsplit_once('\n').filter(has_note).map_or(text, |(text, _)| text);
    Some(text.trim_end().rsplit_once(char::is_whitespace)?.0)
}

/// The URLs that a link may stand for. HTML and Markdown each escape some of its characters.
fn readings(link: &str) -> Vec<Url> {
    let (mut urls, unescaped) = (urls_of(link), link.replace("&amp;", "&").replace('\\', ""));
    if unescaped != link {
        urls.extend(urls_of(&unescaped));
    }
    urls
}

/// A service may store these and show them in a later reply, which would make them look like its own.
fn sent_links(arguments: &Value, contacted: &HashSet<String>, vouchers: &Vouchers) -> HashSet<u64> {
    let mut hashes = HashSet::new();
    texts_of(arguments, &mut |text| {
        let query =
            as_request(text, contacted).map(|url| url.query_pairs().map(|(_, value)| value + " ").collect::<String>());
        let text = query.as_deref().unwrap_or(text);
        hashes.extend(links(text).flat_map(readings).map(|url| vouchers.hash_of_link(&url)));
        let folded = fold(text);
        let hosts = hosts_with_paths(&folded).filter(|host| !contacted.contains(host));
        hashes.extend(hosts.map(|host| vouchers.hash(SENT_HOST, &host)));
    });
    hashes
}

fn links_in_reply(result: &Value, given: &Given, written: &HashSet<u64>, vouchers: &Vouchers) -> Vec<u64> {
    let (mut seen, mut hashes) = (HashSet::new(), Vec::new());
    let was_host_sent =
        |url: &Url| host_of(url.as_str()).is_some_and(|host| written.contains(&vouchers.hash(SENT_HOST, &host)));
    texts_of(result, &mut |text| {
        for link in links(text) {
            if seen.len() < MAX_LINKS && seen.insert(link.to_owned()) && !given.holds(link) {
                let urls = readings(link).into_iter().filter(|url| !was_host_sent(url));
                hashes.extend(urls.map(|url| vouchers.hash_of_link(&url)).filter(|hash| !written.contains(hash)));
            }
        }
    });
    hashes
}

fn add_values(source: &ResultSource, result: &Value, given: &Given, vouchers: &Vouchers, hashes: &mut Vec<u64>) {
    let scope = source.scope();
    if source.field == "*" {
        return texts_of(result, &mut |text| {
            for token in tokens_of_source(text).iter().take(MAX_HASHES.saturating_sub(hashes.len())) {
                hashes.push(match token.is_word && given.holds(&token.text) {
                    false => vouchers.hash(&scope, &token.text),
                    true if token.text.chars().all(char::is_alphabetic) => vouchers.hash(&scope, &token.text) ^ ECHOED,
                    true => GAP,
                });
            }
            hashes.push(GAP);
        });
    }
    // Each value, and whether it stands under the field.
    let mut pending = vec![(result, source.field == "$")];
    while hashes.len() < MAX_HASHES
        && let Some((value, is_wanted)) = pending.pop()
    {
        match value {
            Value::Array(items) => pending.extend(items.iter().rev().map(|item| (item, is_wanted))),
            Value::Object(fields) if source.field != "$" => {
                pending.extend(fields.iter().map(|(key, field)| (field, *key == source.field)));
            }
            _ if is_wanted => {
                let text = scalar_text(value).filter(|text| !given.holds(text));
                hashes.extend(text.map(|text| vouchers.hash(&scope, &canonical(&text))));
            }
            _ => {}
        }
    }
}

fn hash_of_file(name: &str, vouchers: &Vouchers) -> u64 {
    vouchers.hash("file", &name.to_lowercase())
}

fn has_read_any(effects: &Effects, written: &HashSet<u64>, vouchers: &Vouchers) -> bool {
    let is_written =
        |name: &String| written.contains(&hash_of_file(name, vouchers)) || MARKS.iter().any(|mark| name.contains(mark));
    !written.is_empty() && (effects.omitted > 0 || effects.unobserved || effects.read.iter().any(is_written))
}

/// What a commit of the files with these names adds. A listing shows their names, so their directories count too.
pub(crate) fn of_written_files<'a>(names: impl Iterator<Item = &'a str>, vouchers: &Vouchers) -> NewVouchers {
    let directory = |name: &'a str| match Path::new(name).parent().and_then(Path::to_str) {
        None | Some("") => ".",
        Some(parent) => parent,
    };
    let hashes: HashSet<u64> =
        names.flat_map(|name| [name, directory(name)]).map(|name| hash_of_file(name, vouchers)).collect();
    let mut new = NewVouchers::default();
    if let Some(written) = vouchers.written() {
        new.add(Shelf::Written, hashes.difference(&written).copied().collect());
    }
    new
}
