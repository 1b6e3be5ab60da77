//! `[state]`: the servers in which replicas keep their state.

use std::fmt::Display;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use cofferdam_internal_text::Time;

use crate::source::{ConfigError, Source};

const LEASE: Duration = Duration::from_secs(10);
const LEASES: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_secs(30);

/// A URL in the config, or the environment variable that holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a URL in quotes, or { env = \"NAME\" }")]
pub enum Address {
    /// Written out.
    Url(String),
    /// Kept out of the config.
    Variable {
        /// The environment variable that holds the URL.
        env: String,
    },
}

/// Why an address gives no URL. No message repeats the URL.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadAddress<E> {
    #[error("{key} has no value; set the environment variable {env}")]
    Unset { key: &'static str, env: String },
    #[error("the URL of {key} cannot be used: {why}")]
    Unusable { key: &'static str, why: E },
}

impl Address {
    /// What `parse` makes of the URL.
    pub(crate) fn read<T, E>(
        &self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T, BadAddress<E>> {
        let url = match self {
            Self::Url(url) => url.clone(),
            Self::Variable { env } => std::env::var(env).map_err(|_| BadAddress::Unset { key, env: env.clone() })?,
        };
        parse(url.trim()).map_err(|why| BadAddress::Unusable { key, why })
    }

    /// Checks a URL that is written out. A variable need not be set where a config is only reviewed.
    pub(crate) fn check<T, E>(
        &self,
        key: &'static str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<(), BadAddress<E>> {
        if let Self::Url(_) = self { self.read(key, parse).map(drop) } else { Ok(()) }
    }

    /// The variable's name, or the scheme, the host and the port. Any other part of a URL may be a secret.
    pub(crate) fn public(&self) -> String {
        let origin =
            |url: url::Url| format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPort]);
        match self {
            Self::Url(text) => url::Url::parse(text.trim()).map_or("the address in the config".into(), origin),
            Self::Variable { env } => format!("${env}"),
        }
    }

    pub(crate) fn shows_password(&self) -> bool {
        let has_password =
            |text: &str| url::Url::parse(text).map_or(text.contains('@'), |url| url.password().is_some());
        matches!(self, Self::Url(text) if text.contains("pass") || has_password(text))
    }
}

/// The table `[state]`.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub struct Shared {
    /// For the ledger.
    #[schemars(with = "Address")]
    postgres: Spanned<Address>,
    /// For the kill switch and rates.
    #[schemars(with = "Address")]
    redis: Spanned<Address>,
    /// How long a replica may go unconfirmed, from "1s" to "30s".
    #[schemars(with = "Option<Time>", extend("default" = Time(LEASE)))]
    lease: Option<Spanned<Time>>,
}

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        (&self.postgres, &self.redis, self.lease()) == (&other.postgres, &other.redis, other.lease())
    }
}

impl Shared {
    /// Reads this one table, whatever else is wrong with the config.
    ///
    /// # Errors
    /// The text is no TOML, or this table has a fault.
    pub fn read(source: &Source) -> Result<Option<Self>, ConfigError> {
        #[derive(Deserialize)]
        struct File {
            state: Option<Shared>,
        }
        let shared = source.parse::<File>()?.state;
        shared.iter().try_for_each(|shared| shared.check(source)).map(|()| shared)
    }

    pub(crate) fn check(&self, source: &Source) -> Result<(), ConfigError> {
        match &self.lease {
            Some(lease) if !LEASES.contains(&self.lease()) => Err(source.error(lease, "a lease lasts from 1s to 30s")),
            _ => Ok(()),
        }
    }

    /// How long a replica's claims and its view of the kill switch last unless they are renewed.
    pub fn lease(&self) -> Duration {
        self.lease.as_ref().map_or(LEASE, |lease| lease.get_ref().0)
    }

    /// Checks the URLs that are written out, with the parsers of whoever connects to them.
    ///
    /// # Errors
    /// The first that does not parse, with its line in `source`.
    pub fn check_urls<P, R, E: Display>(
        &self,
        source: &Source,
        parse_postgres: impl Fn(&str) -> Result<P, E>,
        parse_redis: impl Fn(&str) -> Result<R, E>,
    ) -> Result<(), ConfigError> {
        let Self { postgres, redis, .. } = self;
        postgres.get_ref().check("state.postgres", parse_postgres).map_err(|why| source.error(postgres, why))?;
        redis.get_ref().check("state.redis", parse_redis).map_err(|why| source.error(redis, why))
    }

    /// What those parsers make of the URLs of PostgreSQL and Redis.
    ///
    /// # Errors
    /// A variable is not set, or a URL does not parse.
    pub fn read_urls<P, R, E: Display>(
        &self,
        parse_postgres: impl Fn(&str) -> Result<P, E>,
        parse_redis: impl Fn(&str) -> Result<R, E>,
    ) -> Result<(P, R), ConfigError> {
        let postgres = self.postgres.get_ref().read("state.postgres", parse_postgres).map_err(ConfigError::plain)?;
        Ok((postgres, self.redis.get_ref().read("state.redis", parse_redis).map_err(ConfigError::plain)?))
    }

    pub(crate) fn shows_password(&self) -> bool {
        self.postgres.get_ref().shows_password() || self.redis.get_ref().shows_password()
    }

    /// Where the ledger is, as a review may show it.
    pub fn public_postgres(&self) -> String {
        self.postgres.get_ref().public()
    }

    /// As a config with no other table.
    pub fn to_toml(&self) -> String {
        let [postgres, redis] = [&self.postgres, &self.redis].map(|address| match address.get_ref() {
            Address::Url(url) => toml::Value::from(url.as_str()).to_string(),
            Address::Variable { env } => format!("{{ env = {} }}", toml::Value::from(env.as_str())),
        });
        format!("[state]\npostgres = {postgres}\nredis = {redis}\nlease = \"{}\"\n", Time(self.lease()))
    }
}
