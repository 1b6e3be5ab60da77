//! The path of an operation, and the rule that no argument may turn it into another's.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// All but the characters that mean nothing anywhere in a URL.
pub(super) const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// No server takes a longer URL.
const MAX_VALUE: usize = 8_000;

enum Piece {
    Text(String),
    /// With whether its value may hold slashes, as a file's path does.
    Parameter(String, bool),
}

pub(super) struct Template {
    text: String,
    pieces: Vec<Piece>,
}

impl Template {
    pub(super) fn new(path: &str, has_segments: impl Fn(&str) -> bool) -> Self {
        // Some descriptions tell operations on one path apart by a fragment or a query.
        let (text, mut pieces) = (path.split(['#', '?']).next().unwrap_or_default(), Vec::new());
        let mut rest = text;
        while let Some((before, (name, after))) =
            rest.split_once('{').and_then(|(before, open)| Some((before, open.split_once('}')?)))
        {
            pieces.extend([Piece::Text(before.into()), Piece::Parameter(name.into(), has_segments(name))]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Self { text: text.into(), pieces }
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &str> {
        self.pieces
            .iter()
            .filter_map(|piece| if let Piece::Parameter(name, _) = piece { Some(name.as_str()) } else { None })
    }

    /// The path of a URL rule that takes all that [`Self::fill`] can give. Any value may hold an encoded slash.
    pub(super) fn pattern(&self) -> String {
        let fixed = self.text.split('/').take_while(|segment| !segment.contains('{'));
        let start = Vec::from_iter(fixed).join("/").replace(' ', "%20");
        if self.parameters().next().is_some() { start + "/**" } else { start }
    }

    /// How many of its characters are fixed. A server gives a path to the operation that has the most.
    fn fixed(&self) -> usize {
        self.pieces.iter().map(|piece| if let Piece::Text(text) = piece { text.len() } else { 0 }).sum()
    }

    /// Whether a server that ignores letter case could take the decoded `path` for this one.
    fn matches(&self, path: &str) -> bool {
        let path = path.as_bytes();
        // For each place in the path, whether the pieces so far can end there.
        let mut ends = Vec::from_iter((0..=path.len()).map(|place| place == 0));
        for piece in &self.pieces {
            let mut next = vec![false; ends.len()];
            for end in 0..ends.len() {
                next[end] = match piece {
                    Piece::Text(text) => end
                        .checked_sub(text.len())
                        .is_some_and(|start| ends[start] && path[start..end].eq_ignore_ascii_case(text.as_bytes())),
                    Piece::Parameter(_, has_segments) => {
                        end > 0 && (*has_segments || path[end - 1] != b'/') && (ends[end - 1] || next[end - 1])
                    }
                };
            }
            if !next.contains(&true) {
                return false;
            }
            ends = next;
        }
        ends[path.len()]
    }

    /// The path for these values. `rivals` are the paths of all operations with the same method.
    pub(super) fn fill(&self, value_of: impl Fn(&str) -> String, rivals: &[&Self]) -> Result<String, String> {
        let mut path = String::new();
        for piece in &self.pieces {
            let (name, has_segments) = match piece {
                Piece::Text(text) => {
                    path += text;
                    continue;
                }
                Piece::Parameter(name, has_segments) => (name, *has_segments),
            };
            let value = value_of(name);
            let misleads = |segment: &str| matches!(segment.split(';').next().map(str::trim), Some("" | "." | ".."));
            // Some servers and proxies decode a path twice.
            let decoded = percent_decode_str(&value).decode_utf8_lossy();
            if value.len() > MAX_VALUE || decoded.split(['/', '\\']).any(misleads) || decoded.contains(char::is_control)
            {
                return Err(format!(
                    "`{name}` is part of a path, so it cannot be empty or very long, or hold `.`, `..` or nothing between slashes"
                ));
            }
            let segments =
                Vec::from_iter(value.split('/').map(|segment| utf8_percent_encode(segment, RESERVED).to_string()));
            path += &segments.join(if has_segments { "/" } else { "%2F" });
        }
        if self.parameters().next().is_some() {
            self.check_is_own(&path, rivals)?;
        }
        Ok(path)
    }

    /// Servers differ in whether they decode a path before they route it, and in what they cut off its segments.
    fn check_is_own(&self, path: &str, rivals: &[&Self]) -> Result<(), String> {
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let twice = percent_decode_str(&decoded).decode_utf8_lossy();
        let cut = Vec::from_iter(
            twice
                .split(['?', '#'])
                .next()
                .unwrap_or_default()
                .split('/')
                .filter_map(|segment| segment.split(';').next()),
        )
        .join("/");
        for reading in [path, &decoded, &twice, &cut] {
            let is_ours = self.matches(reading);
            let takes = |rival: &&&Self| (!is_ours || rival.fixed() > self.fixed()) && rival.matches(reading);
            if let Some(rival) = rivals.iter().find(takes) {
                return Err(format!(
                    "with these arguments the path would be that of another operation, {}",
                    rival.text
                ));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(path: &str, value: &str) -> Result<String, String> {
        let template = |path: &str| Template::new(path, |name| name == "file");
        let all = [
            "/orders/{id}",
            "/orders/export",
            "/orders/{id}/notes",
            "/orders/{id}:cancel",
            "/files/{file}",
            "/files/{file}/history",
        ]
        .map(template);
        template(path).fill(|_| value.into(), &all.each_ref())
    }

    #[test]
    fn a_value_stays_within_its_segment() {
        assert_eq!(filled("/orders/{id}", "a b?c#d&e").unwrap(), "/orders/a%20b%3Fc%23d%26e");
        assert_eq!(filled("/orders/{id}", "group/project").unwrap(), "/orders/group%2Fproject");
        assert_eq!(filled("/files/{file}", "docs/.hidden/a..b").unwrap(), "/files/docs/.hidden/a..b");
        assert_eq!(filled("/orders/{id}/notes", "export").unwrap(), "/orders/export/notes");
    }

    #[test]
    fn no_value_leads_to_another_operation() {
        for value in [
            "", ".", "..", "../admin", "%2e%2e", "..;x", "a\\..\\b", "/", "export", "EXPORT", "export;x", "export?",
            "%65xport", "1/notes", "1:cancel",
        ] {
            assert!(filled("/orders/{id}", value).is_err(), "{value}");
        }
        for value in ["a/../../b", "/a", "a//b", "a/history"] {
            assert!(filled("/files/{file}", value).is_err(), "{value}");
        }
    }
}
