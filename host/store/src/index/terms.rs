//! What a run can be found by. A term's first letter says what it is, and each is looked for as a prefix.

use serde_json::Value;

/// The terms that come from payloads, and so go with them, all sort below this.
pub(super) const FIRST_LASTING: &str = "r";
const MAX_WORD: usize = 40;
/// How many bytes of a task are searched, and how many of any other text.
pub(super) const TASK_BYTES: usize = 8 << 10;
pub(super) const TEXT_BYTES: usize = 300;
/// How many texts among a call's arguments are searched.
const MAX_TEXTS: usize = 20;
/// Scripts from here on put no space between words, so each of their characters counts as one.
const FIRST_IDEOGRAPH: char = '\u{2e80}';

pub(super) fn agent(name: &str) -> String {
    format!("a{name}\n")
}

/// The term of a directory is a prefix of those of all paths below it.
pub(super) fn changed(path: &str) -> String {
    format!("c{}/", path.trim_end_matches('/'))
}

pub(super) fn role(name: &str) -> String {
    format!("r{name}\n")
}

pub(super) fn status(name: &str) -> String {
    format!("s{name}\n")
}

/// A name that ends in `*` stands for all that start so.
pub(super) fn tool(name: &str) -> String {
    name.strip_suffix('*').map_or_else(|| format!("t{name}\n"), |start| format!("t{start}"))
}

/// The words of the first `bytes` of a text.
pub(super) fn words(text: &str, bytes: usize) -> impl Iterator<Item = String> {
    word_starts(text, bytes).map(|word| word + "\n")
}

/// What to look for. Only a word that stands alone, or last in a path or the like, may be the start of a longer one.
pub(super) fn of_search(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().flat_map(|part| {
        let mut terms = Vec::from_iter(words(part, TEXT_BYTES));
        terms.last_mut().and_then(String::pop);
        terms
    })
}

/// In lower case, and with no mark for their ends.
fn word_starts(text: &str, bytes: usize) -> impl Iterator<Item = String> {
    let runs = text[..text.floor_char_boundary(bytes)].split(|symbol: char| !symbol.is_alphanumeric());
    let words = runs.flat_map(|run| run.split_inclusive(|symbol| symbol >= FIRST_IDEOGRAPH)).flat_map(|part| {
        let last = part.char_indices().next_back().filter(|(_, symbol)| *symbol >= FIRST_IDEOGRAPH);
        <[&str; 2]>::from(part.split_at(last.map_or(0, |(place, _)| place)))
    });
    words
        .filter(|word| !word.is_empty())
        .map(|word| format!("m{}", &word[..word.floor_char_boundary(MAX_WORD)]).to_lowercase())
}

/// The words of the first texts and numbers in `value`.
pub(super) fn words_in(value: &Value) -> Vec<String> {
    let (mut found, mut unread, mut texts) = (Vec::new(), vec![value], 0);
    while texts < MAX_TEXTS
        && let Some(value) = unread.pop()
    {
        match value {
            Value::String(text) => found.extend(words(text, TEXT_BYTES)),
            Value::Number(number) => found.extend(words(&number.to_string(), TEXT_BYTES)),
            Value::Array(items) => unread.extend(items.iter().take(MAX_TEXTS).rev()),
            Value::Object(fields) => unread.extend(fields.values().take(MAX_TEXTS).rev()),
            Value::Null | Value::Bool(_) => {}
        }
        texts += usize::from(value.is_string() || value.is_number());
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_end_at_punctuation_and_each_ideograph_is_one() {
        let found = Vec::from_iter(word_starts("Übersicht: out/Q3_report.txt 请求a书", 100));
        assert_eq!(found.join(" "), "mübersicht mout mq3 mreport mtxt m请 m求 ma m书");
        assert_eq!(Vec::from_iter(of_search("out/ag.tx Inv")), ["mout\n", "mag\n", "mtx", "minv"]);
    }

    #[test]
    fn only_the_terms_that_come_from_payloads_go_with_them() {
        let passing = [agent("z"), changed("z"), words("z", 1).collect()];
        assert!(passing.iter().all(|term| term.as_str() < FIRST_LASTING));
        assert!([role(""), status(""), tool("")].iter().all(|term| term.as_str() > FIRST_LASTING));
    }
}
