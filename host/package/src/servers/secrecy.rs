//! Tells the values that may be written into the config from those that could be a secret. In doubt, a value is one.

use std::path::Path;

use url::Url;

/// These mark a name wherever they stand in it.
const IN_NAMES: [&str; 12] = [
    "mnemonic",
    "token",
    "secret",
    "passw",
    "passphrase",
    "credential",
    "cookie",
    "apikey",
    "bearer",
    "webhook",
    "signature",
    "authoriz",
];
/// These mark a name only as one of its words, so that `PATH` and `AUTHOR` are not marked.
const WORDS: [&str; 14] =
    ["key", "keys", "auth", "cred", "creds", "seed", "pw", "pwd", "pat", "pin", "dsn", "sig", "session", "jwt"];
/// No word of a language is longer, and no key that a service issues is shorter.
const LONGEST_WORD: usize = 16;
/// More may be a passphrase.
const MOST_WORDS: usize = 3;

/// Whether a variable, a header, an option or a parameter is named like one that holds a secret.
pub(super) fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = Vec::from_iter(name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()));
    let is_of_place = words.last().is_some_and(|last| ["file", "path", "dir", "type", "mode"].contains(last));
    !is_of_place
        && (IN_NAMES.iter().any(|part| words.concat().contains(part))
            || words
                .iter()
                .any(|word| WORDS.contains(word) || ["key", "pass", "pwd"].iter().any(|end| word.ends_with(end))))
}

/// Whether a text has a run of letters and digits that nobody would have made up as a name.
pub(super) fn holds_key(text: &str) -> bool {
    let is_random = |run: &str| {
        let kind = |c: &u8| if c.is_ascii_digit() { 0 } else { 1 + u8::from(c.is_ascii_uppercase()) };
        let kinds = Vec::from_iter(run.as_bytes().iter().filter(|c| c.is_ascii_alphanumeric()).map(kind));
        let turns = kinds.windows(2).filter(|pair| pair[0] != pair[1]).count();
        let is_one_long_word = run.split(['-', '_']).any(|word| {
            word.len() >= 2 * LONGEST_WORD
                || (word.len() >= LONGEST_WORD && word.contains(|c: char| c.is_ascii_digit()))
        });
        is_one_long_word || (run.len() >= LONGEST_WORD && turns >= 6)
    };
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(is_random)
}

/// Whether an argument of a command could hold a secret, by its text alone.
pub(super) fn could_be_secret(word: &str) -> bool {
    let is_login = |url: Url| url.password().is_some() || (url.scheme().contains("http") && !url.username().is_empty());
    let has_named_secret = word.split_inclusive(['=', ':']).any(|part| {
        part.ends_with(['=', ':']) && names_secret(part.rsplit(['/', ',', ';', '&', '?']).next().unwrap_or_default())
    });
    // A repository is pinned by a commit, which looks like a key.
    let unpinned =
        word.rsplit_once('@').filter(|_| word.starts_with("git+")).map_or(word, |(repository, _)| repository);
    // Connection strings are often no URLs: they have several hosts, no scheme, or a password that is not escaped.
    let after_scheme = unpinned.split_once("://").map_or(unpinned, |(_, rest)| rest);
    let has_password = after_scheme.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'));
    let has_symbols =
        !word.contains(['/', ' ']) && word.contains(['!', '&', '#', '%']) && word.contains(char::is_alphabetic);
    let is_suspect = has_password || has_symbols || has_named_secret || holds_key(unpinned);
    !Path::new(word).exists() && (is_suspect || Url::parse(word).is_ok_and(is_login))
}

/// Whether a variable or a header is plainly a setting: a switch, a number, a few words, a path or a bare URL.
pub(super) fn is_setting(name: &str, value: &str) -> bool {
    let is_word = |piece: &str| piece.len() <= LONGEST_WORD && piece.chars().all(|c| c.is_ascii_alphabetic());
    let is_number = |piece: &str| piece.len() <= 6 && piece.trim_start_matches('v').chars().all(|c| c.is_ascii_digit());
    let is_tag = |piece: &str| piece.len() <= 3 && piece.chars().all(|c| c.is_ascii_alphanumeric());
    let is_plain = |piece: &str| is_word(piece) || is_number(piece) || is_tag(piece);
    let is_pair = value.rsplit_once(':').is_some_and(|(_, last)| !is_number(last));
    let is_words = !is_pair
        && value.split(' ').count() <= MOST_WORDS
        && value.split(['-', '_', '/', '.', ',', ':', ' ']).all(is_plain);
    let is_count = name.to_ascii_lowercase().ends_with("tokens") && is_number(value);
    let is_place =
        value.starts_with(['/', '~']) || Url::parse(value).is_ok_and(|url| url.has_host() && url.query().is_none());
    let is_file = value.starts_with('/') && Path::new(value).is_file();
    is_file
        || is_count
        || ["", "true", "false"].contains(&value)
        || (!names_secret(name) && !could_be_secret(value) && (is_words || is_place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_value_under_a_plain_name_is_a_setting() {
        for (name, value) in [
            ("LOG_LEVEL", "debug"),
            ("AWS_REGION", "us-east-1"),
            ("TZ", "Europe/Paris"),
            ("GIT_AUTHOR_NAME", "Release Bot"),
            ("MEMORY_FILE_PATH", "/srv/memory2.json"),
            ("API_URL", "https://api.example.com/v2"),
            ("USE_AUTH", "false"),
            ("MODEL", "gpt-4o"),
            ("MAX_TOKENS", "10000"),
            ("SERVER", "localhost:8080"),
            ("X-MCP-Toolsets", "repos,issues"),
        ] {
            assert!(is_setting(name, value), "{name}");
        }
        for (name, value) in [
            ("DB_PASSWORD", "swordfish"),
            ("X-Api-Key", "abc"),
            ("GITHUB_PAT", "plain"),
            ("MYSQL_PW", "swordfish"),
            ("PGPASS", "swordfish"),
            ("ACCESS", "admin:swordfish"),
            ("SMTP_APP_CODE", "abcd efgh ijkl mnop"),
            ("apiKey", "plain"),
            ("LOGIN", "hunter2"),
            ("ACCOUNT", "ghp_0123456789abcdefghij"),
            ("DATABASE", "postgres://app:plain@db.example.com/app"),
            ("TARGET", "https://hooks.example.com/services/T0/B1/Xq3Zr8Lm2Vb7Nc1Kd9Hs4Wt6"),
            ("FEED", "https://example.com/feed?id=7"),
            ("ID", "123e4567-e89b-12d3-a456-426614174000"),
            ("EXTRA", "{\"Authorization\": \"Bearer plain\"}"),
        ] {
            assert!(!is_setting(name, value), "{name}");
        }
    }

    #[test]
    fn packages_and_paths_are_not_taken_for_secrets() {
        for word in [
            "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
            "awslabs.aws-documentation-mcp-server@latest",
            "git+https://example.com/acme/keycloak-tools@0123456789abcdef0123456789abcdef01234567",
            "/home/me/Documents/QuarterlyReports",
            "postgresql://localhost/app",
        ] {
            assert!(!could_be_secret(word), "{word}");
        }
        for word in [
            "Server=db;Password=plain",
            "mongodb://admin:plain@h1:27017,h2:27017/db",
            "postgresql://app:pla#in@localhost/app",
            "root:plain@tcp(localhost:3306)/db",
            "Tr0ub4dor&3",
            "{\"apiKey\":\"plain\"}",
            "git+https://plain@example.com/a/b",
            "sk-Ab3dE6gH9jK2mN5p",
        ] {
            assert!(could_be_secret(word), "{word}");
        }
    }
}
