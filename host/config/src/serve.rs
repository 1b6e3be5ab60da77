//! `[serve]`: what `cofferdam serve` offers, and its bounds.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;
use url::{Host, Url};

use cofferdam_internal_text::{NAME_PATTERN, Size, Time, is_name};

use crate::shared::Address;
use crate::source::{ConfigError, Source};

const BODY: Size = Size(4 << 20);
const MAX_BODY: u64 = 64 << 20;
const MAX_WINDOW: Duration = Duration::from_secs(3600);

/// The table `[serve]`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub struct Serve {
    /// Names that it answers to, besides localhost and IP addresses.
    #[schemars(with = "Vec<String>")]
    hosts: Vec<Spanned<String>>,
    /// The address at which people open the console, for the links in alerts.
    #[schemars(with = "Option<String>")]
    url: Option<Spanned<String>>,
    /// The flows that callers may start: each name with its file.
    #[schemars(with = "BTreeMap<String, String>", extend("propertyNames" = { "pattern": NAME_PATTERN }))]
    pub flows: BTreeMap<Spanned<String>, String>,
    /// The largest request, at most "64MiB".
    #[schemars(with = "Option<Size>", extend("default" = BODY))]
    max_body: Option<Spanned<Size>>,
    /// Requests in flight.
    pub max_requests: NonZeroUsize,
    /// Requests in flight with one token.
    pub max_requests_per_token: NonZeroUsize,
    /// Agents and flows that one process drives at once.
    pub max_runs: NonZeroUsize,
    /// Those of them that one token may have started.
    pub max_runs_per_token: NonZeroUsize,
    /// How long a shutdown waits for work in flight.
    pub grace: Time,
    /// Where alerts go.
    #[schemars(with = "Option<Address>")]
    webhook: Option<Spanned<Address>>,
    /// The HTTP proxy through which alerts go. Its URL may hold a login.
    #[schemars(with = "Option<Address>")]
    webhook_proxy: Option<Spanned<Address>>,
    /// When the kill switch comes on by itself.
    #[schemars(with = "Option<AutoKill>")]
    auto_kill: Option<Spanned<AutoKill>>,
}

/// When the kill switch comes on by itself.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(inline)]
pub struct AutoKill {
    /// Whether errors switch it on.
    pub on_errors: bool,
    /// The share of calls that may fail.
    #[schemars(range(min = 0), extend("exclusiveMaximum" = 1))]
    pub error_rate: f64,
    /// How far back errors are counted, at most "1h".
    pub window: Time,
    /// With fewer calls in the window, errors do not count.
    pub min_calls: NonZeroU32,
    /// Whether cost switches it on.
    pub on_cost: bool,
    /// How many times its mean the cost of the last hour may be.
    #[schemars(range(min = 1))]
    pub cost_ratio: f64,
    /// With fewer earlier hours that had any cost, there is no mean.
    #[schemars(range(max = AutoKill::HISTORY_HOURS))]
    pub min_hours: NonZeroU32,
}

impl Default for Serve {
    fn default() -> Self {
        let count = |count| NonZeroUsize::new(count).unwrap_or(NonZeroUsize::MIN);
        Self {
            hosts: Vec::new(),
            url: None,
            flows: BTreeMap::new(),
            max_body: None,
            max_requests: count(512),
            max_requests_per_token: count(256),
            max_runs: count(32),
            max_runs_per_token: count(16),
            grace: Time(Duration::from_secs(10)),
            webhook: None,
            webhook_proxy: None,
            auto_kill: None,
        }
    }
}

impl Default for AutoKill {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            on_errors: true,
            error_rate: 0.3,
            window: Time(Duration::from_secs(300)),
            min_calls: count(50),
            on_cost: true,
            cost_ratio: 2.0,
            min_hours: count(24),
        }
    }
}

impl AutoKill {
    /// How many hours the mean cost looks back over.
    pub const HISTORY_HOURS: u32 = 30 * 24;

    fn fault(&self) -> Option<&'static str> {
        let faults = [
            (!(0.0..1.0).contains(&self.error_rate), "error_rate is a share from 0 to below 1, such as 0.3 for 30%"),
            (!(1.0..1e9).contains(&self.cost_ratio), "cost_ratio is a number from 1 up, such as 2"),
            (self.window.0 > MAX_WINDOW, "window is at most 1h"),
            (self.min_hours.get() > Self::HISTORY_HOURS, "min_hours is at most 720, the hours that the mean covers"),
        ];
        faults.into_iter().find_map(|(is_fault, message)| is_fault.then_some(message))
    }
}

#[derive(Debug, thiserror::Error)]
enum BadWebhook {
    #[error(transparent)]
    Syntax(#[from] url::ParseError),
    #[error("it must start with https:// or http://")]
    Scheme,
}

fn webhook_url(text: &str) -> Result<Url, BadWebhook> {
    let url = Url::parse(text)?;
    if matches!(url.scheme(), "http" | "https") { Ok(url) } else { Err(BadWebhook::Scheme) }
}

fn read_webhook(key: &'static str, address: Option<&Spanned<Address>>) -> Result<Option<Url>, ConfigError> {
    address.map(|address| address.get_ref().read(key, webhook_url)).transpose().map_err(ConfigError::plain)
}

impl Serve {
    pub(crate) fn check(&self, source: &Source) -> Result<(), ConfigError> {
        source.each(&self.hosts, |host| match Host::parse(host) {
            Ok(Host::Domain(name)) if !name.contains('*') && name.eq_ignore_ascii_case(host) => Ok(()),
            _ => Err("write a host name alone, such as \"tools.example.com\"; an IP address needs no entry"),
        })?;
        source.each(&self.url, |url| match webhook_url(url) {
            Ok(url) if url.as_str() == format!("{}/", url.origin().ascii_serialization()) => Ok(()),
            _ => Err("write a scheme and a host, with no path, such as \"https://tools.example.com:8443\""),
        })?;
        source.each(self.flows.keys(), |name| {
            is_name(name).then_some(()).ok_or("a flow's name has 1 to 64 letters, digits, `_` and `-`")
        })?;
        if let Some(size) = self.max_body.as_ref().filter(|size| size.get_ref().0 > MAX_BODY) {
            return Err(source.error(size, "max_body is at most 64MiB"));
        }
        if let Some(webhook) = &self.webhook {
            webhook.get_ref().check("serve.webhook", webhook_url).map_err(|why| source.error(webhook, why))?;
        }
        if let Some(proxy) = &self.webhook_proxy {
            // The line is named and not shown, since it may hold a login.
            let at_line =
                |why: &dyn Display| ConfigError::plain(format!("{}:{}: {why}", source.name(), source.line_of(proxy)));
            proxy.get_ref().check("serve.webhook_proxy", webhook_url).map_err(|why| at_line(&why))?;
            if self.webhook.is_none() {
                return Err(at_line(&"webhook_proxy has no effect without a webhook; add one, or remove it"));
            }
        }
        let fault = self.auto_kill.as_ref().and_then(|rules| Some(source.error(rules, rules.get_ref().fault()?)));
        fault.map_or(Ok(()), Err)
    }

    /// Whether `hosts` or `url` has this name.
    pub fn has_host(&self, name: &str) -> bool {
        let is_in_url =
            || self.url().is_some_and(|url| url.host_str().is_some_and(|host| host.eq_ignore_ascii_case(name)));
        self.hosts.iter().any(|host| host.get_ref().eq_ignore_ascii_case(name)) || is_in_url()
    }

    /// The first name under `hosts`.
    pub fn first_host(&self) -> Option<&str> {
        Some(self.hosts.first()?.get_ref())
    }

    /// The address at which people open the console.
    pub fn url(&self) -> Option<Url> {
        Url::parse(self.url.as_ref()?.get_ref()).ok()
    }

    /// Where alerts go, and the proxy on their way, as a review may show them.
    pub fn public_webhook(&self) -> Option<(String, Option<String>)> {
        Some((
            self.webhook.as_ref()?.get_ref().public(),
            self.webhook_proxy.as_ref().map(|proxy| proxy.get_ref().public()),
        ))
    }

    /// The largest request.
    pub fn max_body(&self) -> Size {
        self.max_body.as_ref().map_or(BODY, |size| *size.get_ref())
    }

    /// Where alerts go.
    ///
    /// # Errors
    /// Its variable is not set, or holds no URL.
    pub fn webhook(&self) -> Result<Option<Url>, ConfigError> {
        read_webhook("serve.webhook", self.webhook.as_ref())
    }

    /// The proxy through which alerts go, with its login if it has one.
    ///
    /// # Errors
    /// Its variable is not set, or holds no URL.
    pub fn webhook_proxy(&self) -> Result<Option<Url>, ConfigError> {
        read_webhook("serve.webhook_proxy", self.webhook_proxy.as_ref())
    }

    /// Whether the config itself holds the proxy's login.
    pub(crate) fn shows_login(&self) -> bool {
        matches!(self.webhook_proxy.as_ref().map(Spanned::get_ref), Some(Address::Url(url)) if url.contains('@'))
    }

    /// When the kill switch comes on by itself.
    pub fn auto_kill(&self) -> AutoKill {
        self.auto_kill.as_ref().map(|rules| *rules.get_ref()).unwrap_or_default()
    }
}
