//! The fields of a form or of a page's address.

use std::str::FromStr;

use cofferdam_internal_gate::{MOMENT_FORMS, misused, parse_moment};
use jiff::Timestamp;
use url::form_urlencoded::{Serializer, parse};

use crate::server::Stopped;

#[derive(Clone, Default)]
pub(super) struct Fields(Vec<(String, String)>);

impl Fields {
    pub(super) fn parse(encoded: &[u8]) -> Self {
        Self(parse(encoded).into_owned().collect())
    }

    /// `None` if it was left empty.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).map(str::trim).find(|value| !value.is_empty())
    }

    /// Each value of that name, as it was sent.
    pub(super) fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Stopped> {
        let parsed = self.get(name).map(str::parse).transpose();
        parsed.map_err(|_| misused(format!("`{name}` in this address has to be a whole number")))
    }

    pub(super) fn moment(&self, name: &str) -> Result<Option<Timestamp>, Stopped> {
        let unreadable = |text| misused(format!("`{text}` is no time: {MOMENT_FORMS}"));
        self.get(name).map(|text| parse_moment(text).ok_or_else(|| unreadable(text))).transpose()
    }

    /// The same fields, with `name` set to `value` alone.
    pub(super) fn with(&self, name: &str, value: impl ToString) -> Self {
        let others = self.0.iter().filter(|(key, _)| key != name).cloned();
        Self(others.chain([(name.into(), value.to_string())]).collect())
    }

    pub(super) fn only(&self, names: &[&str]) -> Self {
        Self(self.0.iter().filter(|(key, _)| names.contains(&key.as_str())).cloned().collect())
    }

    /// The address of the page at `path` with these fields.
    pub(super) fn at(&self, path: &str) -> String {
        address(path, self.0.iter().map(|(name, value)| (name.as_str(), value)))
    }
}

/// The address of a page. Empty fields are left out.
pub(super) fn address<'a>(path: &str, fields: impl IntoIterator<Item = (&'a str, impl ToString)>) -> String {
    let fields =
        fields.into_iter().map(|(name, value)| (name, value.to_string())).filter(|(_, value)| !value.is_empty());
    match Serializer::new(String::new()).extend_pairs(fields).finish() {
        query if query.is_empty() => path.into(),
        query => format!("{path}?{query}"),
    }
}

/// The path of a page for one run or approval, whose id may come from a visitor.
fn below(section: &str, id: &str) -> String {
    format!("/console/{section}/{}", String::from_iter(url::form_urlencoded::byte_serialize(id.as_bytes())))
}

pub(super) fn of_run(run: &str) -> String {
    below("runs", run)
}

pub(super) fn of_approval(id: &str) -> String {
    below("approvals", id)
}

/// A run's page, at one of its events.
pub(super) fn of_event(run: &str, seq: i64) -> String {
    format!("{}?at={seq}#event-{seq}", of_run(run))
}

/// Whether a redirect to `address` stays in the console.
pub(super) fn is_in_console(address: &str) -> bool {
    let is_page = address == "/" || address.starts_with("/?") || address.starts_with("/console/");
    is_page && address.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') && !address.contains("//")
}
