//! Rules over method, scheme, host, port and path.

use std::borrow::Cow;
use std::fmt;

use globset::{GlobBuilder, GlobMatcher};
use url::{Host, Url};

use super::request_url::{decode, encoded_slash};

pub(crate) const METHODS: [&str; 14] = [
    "GET",
    "HEAD",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "OPTIONS",
    "QUERY",
    "PROPFIND",
    "PROPPATCH",
    "MKCOL",
    "COPY",
    "MOVE",
    "REPORT",
];
const EXAMPLE: &str = "as in \"GET https://api.example.com/v1/**\"";

/// What is wrong with a rule, and how to write it.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum UrlRuleError {
    #[error("the URL needs a scheme, {EXAMPLE}")]
    NoScheme,
    #[error("the scheme must be `https` or `http`, {EXAMPLE}")]
    Scheme,
    #[error("a URL cannot hold a space; write it as %20")]
    Space,
    #[error("a rule cannot match a query or a fragment; end it before the `?` or `#`")]
    Query,
    #[error("`{port}` is not a port or `*`")]
    Port { port: String },
    #[error("`{method}` is not a method; write one or several, or `*`, before the URL, {EXAMPLE}")]
    Method { method: String },
    #[error("`{host}` is not a host; write a name, an address, `*.example.com` or `*`")]
    Host { host: String },
    #[error("`{host}` is not a host; an address takes no wildcard")]
    WildcardAddress { host: String },
    #[error("a rule's path cannot hold `.` or `..`")]
    DotSegment,
    #[error("a rule's path cannot hold an encoded slash; write `/`, or `**` to take both spellings")]
    EncodedSlash,
    #[error("a rule's path must be UTF-8 once it is decoded; write `*` for other bytes")]
    NotUtf8,
    #[error("`**` must stand alone between slashes; use `*` within a segment")]
    DoubleStar,
    #[error(transparent)]
    Glob(globset::Error),
}

/// `[METHODS] SCHEME://HOST[:PORT][/PATH]`.
#[derive(Clone, Debug)]
pub struct UrlRule {
    pub(super) text: String,
    /// Empty for every method.
    pub(super) methods: Vec<String>,
    pub(super) scheme: String,
    pub(super) host: HostPattern,
    /// `None` for every port.
    pub(super) port: Option<u16>,
    /// `None` for every path.
    pub(super) path: Option<GlobMatcher>,
}

#[derive(Clone, Debug)]
pub(super) enum HostPattern {
    Any,
    /// Holds the leading dot.
    Below(String),
    Exact(Host),
}

impl UrlRule {
    /// Parses a rule. With no methods it allows GET and HEAD, and with no path it allows every path.
    ///
    /// # Errors
    /// What is wrong, and how to write it.
    pub fn parse(text: &str) -> Result<Self, UrlRuleError> {
        let (methods, pattern) = split_methods(text)?;
        Ok(Self { text: text.trim().into(), methods, ..Self::any_method(pattern)? })
    }

    /// Parses a URL pattern alone.
    ///
    /// # Errors
    /// What is wrong, and how to write it.
    pub fn any_method(pattern: &str) -> Result<Self, UrlRuleError> {
        let (scheme, rest) = pattern.split_once("://").ok_or(UrlRuleError::NoScheme)?;
        let scheme = scheme.to_lowercase();
        let default_port = match scheme.as_str() {
            "https" => 443,
            "http" => 80,
            _ => return Err(UrlRuleError::Scheme),
        };
        if rest.contains(char::is_whitespace) {
            return Err(UrlRuleError::Space);
        }
        if rest.contains(['?', '#']) {
            return Err(UrlRuleError::Query);
        }
        let (authority, path) = rest.find('/').map_or((rest, "/**"), |slash| rest.split_at(slash));
        let (host, port) = match authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            None => (authority, Some(default_port)),
            Some((host, "*")) => (host, None),
            Some((host, port)) => (host, Some(port.parse().map_err(|_| UrlRuleError::Port { port: port.into() })?)),
        };
        let (text, host, path) = (pattern.into(), host_pattern(host)?, path_pattern(path)?);
        Ok(Self { text, methods: Vec::new(), scheme, host, port, path })
    }

    /// Whether it allows this request.
    pub fn matches(&self, method: &str, url: &Url) -> bool {
        allows_method(&self.methods, method) && self.matches_url(url)
    }

    pub(crate) fn allows_method(&self, method: &str) -> bool {
        allows_method(&self.methods, method)
    }

    /// Whether it matches `url`, however a server reads an encoded slash in its path.
    pub(crate) fn matches_url(&self, url: &Url) -> bool {
        readings(url).all(|path| self.matches_as(url, &path))
    }

    /// Whether it matches `url` for at least one way to read an encoded slash.
    pub(crate) fn may_match_url(&self, url: &Url) -> bool {
        readings(url).any(|path| self.matches_as(url, &path))
    }

    /// Whether a server may take `url` for one that it matches. Common servers ignore letter case, empty segments,
    /// `;parameters` and a closing slash in a path, and a closing dot in a host name.
    pub fn matches_any_spelling(&self, url: &Url) -> bool {
        if self.may_match_url(url) {
            return true;
        }
        let host = url.domain().and_then(|name| name.strip_suffix('.'));
        let mut plain = url.clone();
        if (host.is_some() && plain.set_host(host).is_err()) || !self.matches_origin(&plain) {
            return false;
        }
        let Some(glob) = &self.path else { return true };
        let Ok(glob) = path_glob(glob.glob().glob()).case_insensitive(true).build() else { return true };
        let glob = glob.compile_matcher();
        readings(url).any(|path| {
            let segments = path.split('/').filter_map(|segment| segment.split(';').next());
            let path: String =
                segments.filter(|segment| !segment.is_empty()).flat_map(|segment| ["/", segment]).collect();
            glob.is_match(format!("{path}/")) || glob.is_match(path)
        })
    }

    /// Whether it is for the scheme, host and port of `url`, whatever the path.
    pub fn matches_origin(&self, url: &Url) -> bool {
        let host_matches = match (&self.host, url.host()) {
            (HostPattern::Any, Some(_)) => true,
            (HostPattern::Below(suffix), Some(Host::Domain(name))) => {
                name.len() > suffix.len() && name.ends_with(suffix)
            }
            (HostPattern::Exact(exact), Some(host)) => host == *exact,
            _ => false,
        };
        url.scheme() == self.scheme
            && host_matches
            && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }

    fn matches_as(&self, url: &Url, path: &str) -> bool {
        let path_matches = |glob: &GlobMatcher| {
            glob.is_match(path) || (self.text.ends_with("/**") && glob.is_match(format!("{path}/")))
        };
        self.matches_origin(url) && self.path.as_ref().is_none_or(path_matches)
    }

    /// Whether it allows one of `methods`, where none stands for all.
    pub fn shares_a_method(&self, methods: &[String]) -> bool {
        methods.is_empty() || methods.iter().any(|method| allows_method(&self.methods, method))
    }

    /// Its scheme, host and port, unless a wildcard stands for the host or the port.
    pub fn origin(&self) -> Option<Url> {
        let (HostPattern::Exact(host), Some(port)) = (&self.host, self.port) else { return None };
        Url::parse(&format!("{}://{host}:{port}", self.scheme)).ok()
    }

    /// If it is for HTTPS and depends on the method or the path, which a tunnel hides, the rule for its whole host.
    pub fn whole_tunnel(&self) -> Option<String> {
        let authority = self.text.split_once("://")?.1.split('/').next()?;
        let looks_inside = self.scheme == "https" && (!self.methods.is_empty() || self.path.is_some());
        looks_inside.then(|| format!("* https://{authority}"))
    }

    /// Whether the rule spells out an address or `localhost`.
    pub fn is_literal(&self) -> bool {
        match &self.host {
            HostPattern::Exact(Host::Domain(name)) => name == "localhost",
            HostPattern::Exact(_) => true,
            HostPattern::Any | HostPattern::Below(_) => false,
        }
    }
}

impl fmt::Display for UrlRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Splits `[METHODS] URL`. The methods are empty for `*`, and GET and HEAD where none is written.
///
/// # Errors
/// A word before the URL is not a method.
pub fn split_methods(text: &str) -> Result<(Vec<String>, &str), UrlRuleError> {
    let (methods, url) = text.trim().rsplit_once(char::is_whitespace).unwrap_or(("GET,HEAD", text.trim()));
    let methods: Vec<String> =
        methods.split([',', ' ', '\t']).filter(|m| !m.is_empty()).map(str::to_uppercase).collect();
    match methods.iter().find(|method| !METHODS.contains(&method.as_str())) {
        None if !methods.is_empty() => Ok((methods, url)),
        _ if methods == ["*"] => Ok((Vec::new(), url)),
        unknown => Err(UrlRuleError::Method { method: unknown.map_or(",", String::as_str).into() }),
    }
}

pub(crate) fn allows_method(methods: &[String], method: &str) -> bool {
    methods.is_empty() || methods.iter().any(|allowed| allowed == method)
}

fn host_pattern(host: &str) -> Result<HostPattern, UrlRuleError> {
    let parse = |name: &str| match Host::parse(name) {
        Ok(host) if !name.contains('*') => Ok(host),
        _ => Err(UrlRuleError::Host { host: host.into() }),
    };
    match host.strip_prefix("*.") {
        _ if host == "*" => Ok(HostPattern::Any),
        Some(name) => match parse(name)? {
            Host::Domain(name) => Ok(HostPattern::Below(format!(".{name}"))),
            _ => Err(UrlRuleError::WildcardAddress { host: host.into() }),
        },
        None => parse(host).map(HostPattern::Exact),
    }
}

fn path_pattern(path: &str) -> Result<Option<GlobMatcher>, UrlRuleError> {
    if path == "/**" {
        return Ok(None);
    }
    let segment = |segment: &str| match segment {
        "." | ".." => Err(UrlRuleError::DotSegment),
        // The matcher would take it for a real slash, and whoever reads the rule for part of one segment.
        _ if decode(segment).contains('/') => Err(UrlRuleError::EncodedSlash),
        // All bytes that are not UTF-8 decode to this one character, so a rule for one would match the others.
        _ if decode(segment).contains(char::REPLACEMENT_CHARACTER) => Err(UrlRuleError::NotUtf8),
        // A server may drop an empty segment, so a lone `*` needs at least one character.
        "*" => Ok("?*".to_owned()),
        "**" => Ok(segment.to_owned()),
        _ if segment.contains("**") => Err(UrlRuleError::DoubleStar),
        _ => Ok(segment.split('*').map(|text| globset::escape(&decode(text))).collect::<Vec<_>>().join("*")),
    };
    let glob = path.split('/').map(segment).collect::<Result<Vec<_>, _>>()?.join("/");
    Ok(Some(path_glob(&glob).build().map_err(UrlRuleError::Glob)?.compile_matcher()))
}

fn path_glob(glob: &str) -> GlobBuilder<'_> {
    let mut builder = GlobBuilder::new(glob);
    builder.literal_separator(true).backslash_escape(false);
    builder
}

/// The decoded path, in both ways that servers read an encoded slash: as a separator, and as part of a segment. In the
/// second, the slash becomes a character that no rule can hold, so only a wildcard matches it.
fn readings(url: &Url) -> impl Iterator<Item = Cow<'_, str>> {
    let kept = |_| decode(&url.path().replace("%2F", "\u{fffd}").replace("%2f", "\u{fffd}")).into_owned().into();
    [decode(url.path())].into_iter().chain(encoded_slash(url).map(kept))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::normalise_url;

    fn allows(rule: &str, request: &str) -> bool {
        let (method, url) = request.split_once(' ').unwrap();
        normalise_url(url).is_ok_and(|url| UrlRule::parse(rule).unwrap().matches(method, &url))
    }

    #[test]
    fn a_rule_matches_method_scheme_host_port_and_normalised_path() {
        let table = [
            ("https://host", "GET https://HOST:443/any/thing?q", true),
            ("https://host", "POST https://host/", false),
            ("https://host", "GET http://host:8080/", false),
            ("https://host", "GET https://host:8443/", false),
            ("https://host", "GET https://host.evil.test/", false),
            ("https://host", "GET https://host@evil.test/", false),
            ("https://host", "GET https://user@host/", false),
            ("get, post https://host:*", "POST https://host:1/", true),
            ("* https://*.a.test", "DELETE https://x.y.a.test/", true),
            ("* https://*.a.test", "GET https://a.test/", false),
            ("* https://*.a.test", "GET https://xa.test/", false),
            ("http://[::1]:81", "GET http://[0:0::1]:81/", true),
            ("https://h/repos/**", "GET https://h/repos", true),
            ("https://h/repos/**", "GET https://h/repos/a/b", true),
            ("https://h/repos/**", "GET https://h/reposx", false),
            ("https://h/repos/**", "GET https://h/repos/../admin", false),
            ("https://h/repos/**", "GET https://h/repos/%2e%2E/admin", false),
            ("https://h/repos/**", "GET https://h/repos/..;/admin", false),
            ("https://h/repos/**", "GET https://h/repos/..%2fadmin", false),
            ("https://h/repos/**", "GET https://h/repos/a%5Cb", false),
            ("https://h/repos/**", "GET https://h/repos/a%2Fb", true),
            ("https://h/repos/**", "GET https://h/repos/a%2F.%2Fb", false),
            ("https://h/repos/**", "GET https://h/repos%2Fa", false),
            ("https://h/repos/*", "GET https://h/repos/a%2fb", false),
            ("https://h/repos/a/b", "GET https://h/repos/a%2Fb", false),
            ("https://h/a/**/issues", "GET https://h/a/b%2Fc/issues", true),
            ("https://h/a/*/issues", "GET https://h/a/b/issues", true),
            ("https://h/a/*/issues", "GET https://h/a/b/c/issues", false),
            ("https://h/a/*/issues", "GET https://h/a//issues", false),
            ("https://h/caf%C3%A9/[x]/*.json", "GET https://h/café/[x]/a.json", true),
        ];
        for (rule, request, expected) in table {
            assert_eq!(allows(rule, request), expected, "{rule} against {request}");
        }
    }

    #[test]
    fn a_pattern_covers_each_spelling_that_a_server_may_take_for_its_urls() {
        let table = [
            ("https://h/hr/**", "https://h//hr/pay", true),
            ("https://h/hr/**", "https://h/HR/pay", true),
            ("https://h/hr/**", "https://h/hr;x=1/pay", true),
            ("https://h/hr/**", "https://h./hr", true),
            ("https://h/hr/pay", "https://h/hr/pay/", true),
            ("https://h/hr/", "https://h/hr", true),
            ("https://h", "https://h./any", true),
            ("https://h/hr/**", "https://h/hrs/pay", false),
            ("https://h/hr/*", "https://h/hr/a/b", false),
            ("https://h/hr/**", "https://other./hr/pay", false),
        ];
        for (pattern, url, expected) in table {
            let covered = UrlRule::any_method(pattern).unwrap().matches_any_spelling(&normalise_url(url).unwrap());
            assert_eq!(covered, expected, "{pattern} against {url}");
        }
    }

    #[test]
    fn a_rule_that_could_not_match_as_meant_is_an_error() {
        let rules = [
            "example.com",
            "GTE https://a",
            "ftp://a",
            "https://a*.b",
            "https://a/x?y=1",
            "https://a:x",
            "https://a/b**",
            "https://a/%FF",
            "https://a/%EF%BF%BD",
        ];
        for rule in
            rules.into_iter().chain(["https://u@a", "https://", "https://a/../b", "https://a/b%2Fc", "https://a/*%2f"])
        {
            assert!(UrlRule::parse(rule).is_err(), "{rule}");
        }
    }
}
