//! Credentials that the host adds to requests and removes from everything that comes back.

use std::borrow::Cow;
use std::fmt;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderName, HeaderValue};
use serde_json::Value;
use url::{Host, Url};

/// A header for one host.
#[derive(Clone)]
pub struct Secret {
    name: String,
    host: Host,
    port: Option<u16>,
    pub(crate) header: HeaderName,
    pub(crate) value: HeaderValue,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Secret {
    /// A secret for `host`, which may carry a port. The header's value is `template` with `value` for its `{}`.
    ///
    /// # Errors
    /// One of the parts cannot be used. The message never holds the value.
    pub fn new(name: &str, host: &str, header: &str, template: &str, value: &str) -> Result<Self, String> {
        let bad_host = || format!("`{host}` is not a host; write one exact name, such as `api.example.com:8443`");
        let url = Url::parse(&format!("secret://{host}")).map_err(|_| bad_host())?;
        if host.contains(['*', '/', '@', '?', '#']) {
            return Err(bad_host());
        }
        let parsed = Host::parse(url.host_str().unwrap_or_default()).map_err(|_| bad_host())?;
        let header = HeaderName::try_from(header).map_err(|_| format!("`{header}` is not a header name"))?;
        if wasmtime_wasi_http::DEFAULT_FORBIDDEN_HEADERS.contains(&header) {
            return Err(format!("the `{header}` header belongs to the connection and cannot carry a secret"));
        }
        if !template.contains("{}") {
            return Err("`value` needs `{}` where the secret goes, as in \"Bearer {}\"".into());
        }
        let mut value = HeaderValue::try_from(template.replace("{}", value))
            .map_err(|_| format!("the value of {name} holds a line break or another character that a header cannot"))?;
        value.set_sensitive(true);
        Ok(Self { name: name.into(), host: parsed, port: url.port(), header, value })
    }

    /// Whether the secret goes with a request for `url`: over HTTPS, or straight to this machine.
    pub(crate) fn is_for(&self, url: &Url, direct: bool) -> bool {
        let is_loopback = match self.host {
            Host::Domain(ref name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        url.host().is_some_and(|host| host == self.host)
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
            && (url.scheme() == "https" || (is_loopback && direct))
    }
}

/// Replaces each copy of a secret's value with `[secret:NAME]`. It knows the value as it is, JSON-escaped,
/// percent-encoded and as a whole in Base64, and no other encoding.
#[derive(Default)]
pub struct Scrubber {
    finder: Option<AhoCorasick>,
    /// One for each pattern.
    marks: Vec<String>,
}

impl Scrubber {
    /// A scrubber for pairs of name and value.
    ///
    /// # Errors
    /// The values are too large to search for.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, String> {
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
        let finder = (!patterns.is_empty())
            .then(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&patterns));
        Ok(Self { finder: finder.transpose().map_err(|error| error.to_string())?, marks })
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

    /// Skips what could be the end of a secret, in bytes whose start was cut off.
    pub(crate) fn after_cut<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let Some(finder) = &self.finder else { return bytes };
        &bytes[whole_through(finder, bytes, finder.max_pattern_len().min(bytes.len()))..]
    }

    /// Scrubs and removes the start of `held`, a stream so far. What could be the start of a secret stays behind.
    pub(crate) fn drain(&self, held: &mut Vec<u8>) -> Vec<u8> {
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

    #[test]
    fn a_secret_goes_only_to_its_host_and_never_in_the_clear() {
        let goes =
            |host, url| Secret::new("T", host, "X-Key", "{}", "v").unwrap().is_for(&Url::parse(url).unwrap(), true);
        assert!(goes("API.example.com", "https://api.example.com/a"));
        assert!(goes("example.com:443", "https://example.com/"));
        assert!(goes("127.0.0.1:81", "http://127.0.0.1:81/"));
        assert!(!goes("127.0.0.1:81", "http://127.0.0.1:82/"));
        assert!(!goes("api.example.com", "http://api.example.com/"));
        assert!(!goes("example.com", "https://api.example.com/"));
        assert!(Secret::new("T", "*.example.com", "X-Key", "{}", "v").is_err());
    }
}
