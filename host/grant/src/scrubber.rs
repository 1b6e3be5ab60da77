//! Removes secrets from everything that comes back from a call.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::output::Output;

/// Replaces each copy of a secret's value with `[secret:NAME]`. It knows the value as it is, JSON-escaped,
/// percent-encoded and as a whole in Base64, and no other encoding.
#[derive(Default)]
pub struct Scrubber {
    finder: Option<AhoCorasick>,
    /// One for each pattern.
    marks: Vec<String>,
}

/// The secrets are too large to search for.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ScrubberError(aho_corasick::BuildError);

impl Scrubber {
    /// A scrubber for pairs of name and value.
    ///
    /// # Errors
    /// The values are too large to search for.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, ScrubberError> {
        let (mut patterns, mut marks) = (Vec::new(), Vec::new());
        for (name, value) in secrets.into_iter().filter(|(_, value)| !value.is_empty()) {
            let quoted = Value::from(value).to_string();
            let escaped = &quoted[1..quoted.len() - 1];
            let plain = [value.into(), escaped.into(), escaped.replace('/', "\\/"), BASE64_STANDARD.encode(value)];
            for form in plain.into_iter().chain(percent_encodings(value)) {
                if !patterns.contains(&form) {
                    patterns.push(form);
                    marks.push(format!("[secret:{name}]"));
                }
            }
        }
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&patterns);
        Ok(Self { finder: Some(finder.map_err(ScrubberError)?), marks })
    }

    /// Whether there is no secret to look for.
    pub fn is_empty(&self) -> bool {
        self.finder.is_none()
    }

    /// The mark of a secret that stands somewhere in `text`.
    pub fn mark_in(&self, text: &str) -> Option<&str> {
        self.marks.iter().map(String::as_str).find(|mark| text.contains(mark))
    }

    /// `text` without secrets.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match &self.finder {
            Some(finder) if finder.is_match(text) => finder.replace_all(text, &self.marks).into(),
            _ => text.into(),
        }
    }

    /// `bytes` without secrets.
    pub fn bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match &self.finder {
            Some(finder) if finder.is_match(bytes) => finder.replace_all_bytes(bytes, &self.marks).into(),
            _ => bytes.into(),
        }
    }

    /// Removes secrets from `text` in place.
    pub fn string(&self, text: &mut String) {
        if let Cow::Owned(clean) = self.text(text) {
            *text = clean;
        }
    }

    /// Removes secrets from the strings, keys and numbers of `value`.
    pub fn json(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => self.string(text),
            Value::Number(number) => {
                if let Cow::Owned(clean) = self.text(&number.to_string()) {
                    *value = clean.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => {
                for (mut key, mut field) in std::mem::take(fields) {
                    self.string(&mut key);
                    self.json(&mut field);
                    fields.insert(key, field);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Removes secrets from every part of `output`.
    pub fn output(&self, output: &mut Output) {
        match output {
            _ if self.is_empty() => {}
            Output::Text(text) => self.string(text),
            Output::Json(value) => self.json(value),
            Output::Image { media_type, data } => {
                self.string(media_type);
                *data = self.bytes(data).into_owned();
            }
            Output::Content(content) => {
                content.values_mut().for_each(|value| self.json(value));
                let parts = content.blocks.iter_mut().flat_map(|block| &mut block.bytes);
                parts.for_each(|bytes| *bytes = self.bytes(bytes).into_owned());
            }
        }
    }

    /// Skips what could be the end of a secret, in bytes whose start was cut off.
    pub fn after_cut<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let Some(finder) = &self.finder else { return bytes };
        &bytes[whole_through(finder, bytes, finder.max_pattern_len().min(bytes.len()))..]
    }

    /// Scrubs and removes the start of `held`, a stream so far. What could be the start of a secret stays behind.
    pub fn drain(&self, held: &mut Vec<u8>) -> Vec<u8> {
        let Some(finder) = &self.finder else { return std::mem::take(held) };
        let rest = held.split_off(whole_through(finder, held, held.len().saturating_sub(finder.max_pattern_len() - 1)));
        self.bytes(&std::mem::replace(held, rest)).into_owned()
    }
}

/// Encoders differ in which marks they leave alone, in the case of their digits, and in how they write a space.
fn percent_encodings(value: &str) -> impl Iterator<Item = String> {
    let styles = ["", "-._", "-._~", "-._~/", "-._*", "-._~!*'()"]
        .into_iter()
        .flat_map(|kept| [(kept, "+", true), (kept, "%20", true), (kept, "%20", false)]);
    styles.map(|(kept, space, upper)| {
        let encode = |byte: u8| match byte {
            b' ' => space.into(),
            _ if byte.is_ascii_alphanumeric() || kept.as_bytes().contains(&byte) => char::from(byte).into(),
            _ if upper => format!("%{byte:02X}"),
            _ => format!("%{byte:02x}"),
        };
        value.bytes().map(encode).collect()
    })
}

/// `position`, moved to the end of any secret that it falls inside.
fn whole_through(finder: &AhoCorasick, bytes: &[u8], position: usize) -> usize {
    let started = finder.find_iter(bytes).take_while(|found| found.start() < position);
    started.fold(position, |position, found| position.max(found.end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_split_across_chunks_is_removed_wherever_the_cut_falls() {
        let scrubber = Scrubber::new([("A", "tok/12"), ("B", "tok/1234")]).unwrap();
        let text = br#"x tok/1234 "tok\/12" tok%2F12 tok/1 tok/12"#;
        for size in 1..text.len() {
            let (mut held, mut out) = (Vec::new(), Vec::new());
            for chunk in text.chunks(size) {
                held.extend(chunk);
                out.extend(scrubber.drain(&mut held));
            }
            out.extend(scrubber.bytes(&held).iter());
            assert_eq!(String::from_utf8(out).unwrap(), r#"x [secret:B] "[secret:A]" [secret:A] tok/1 [secret:A]"#);
        }
    }

    #[test]
    fn the_usual_percent_encodings_are_removed() {
        let scrubber = Scrubber::new([("A", "a/b+c~d=")]).unwrap();
        for form in ["a/b%2Bc~d%3D", "a%2Fb%2Bc~d%3D", "a%2fb%2bc~d%3d", "a%2Fb%2Bc%7Ed%3D"] {
            assert_eq!(scrubber.text(form), "[secret:A]");
        }
    }
}
