//! The operator's own requests, for `add` and `push`. No plugin's grant applies to them.

use std::error::Error;
use std::time::Duration;

pub(super) use cofferdam_internal_agent::engine::is_loopback;
use cofferdam_internal_gate::{Outcome, Status};
use reqwest::{Client, RequestBuilder, Response, redirect};
use url::Url;

use crate::commands::{Failure, Result, failure, usage};
use crate::terminal;

const CONNECT_TIME: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;

#[derive(clap::Args)]
pub(super) struct Patience {
    /// Give up on a transfer that takes longer than this
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = crate::args::duration)]
    timeout: Duration,
}

impl Patience {
    /// Shows `doing` while the transfer runs, and ends it at the time limit.
    pub(super) async fn wait_for<T>(&self, doing: String, transfer: impl Future<Output = Result<T>>) -> Result<T> {
        let _progress = terminal::spinner(terminal::flat(&doing));
        let late = format!("the transfer took longer than {:?}; raise --timeout if it is only slow", self.timeout);
        tokio::time::timeout(self.timeout, transfer).await.unwrap_or_else(|_| Err(limit("time", late)))
    }
}

pub(super) fn limit(reason: &str, message: String) -> Failure {
    Box::new(Outcome::new(Status::Limit, reason, message)).into()
}

/// A URL without the parts that can hold a credential.
pub(super) fn public(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Whether a request may go to `next`, having been sent there by way of `earlier`. Content that is `pinned` by a digest
/// cannot be swapped on the way, so it may come in the clear.
pub(super) fn check_hop(earlier: &[Url], next: &Url, pinned: bool) -> std::result::Result<(), String> {
    let shown = public(next);
    let has_login = !next.username().is_empty() || next.password().is_some();
    match next.scheme() {
        _ if earlier.len() > MAX_REDIRECTS => Err(format!("there were more than {MAX_REDIRECTS} redirects")),
        "https" => Ok(()),
        "http" if earlier.iter().any(|url| url.scheme() == "https") => {
            Err(format!("the server leads from https down to {shown}, which is not followed"))
        }
        "http" if is_loopback(next) => Ok(()),
        "http" if has_login => Err(format!("{shown} is plain http, which would expose the password; use https")),
        "http" if pinned => Ok(()),
        "http" => Err(format!("{shown} is plain http, so anyone on the way could change what it carries; use https")),
        other => Err(format!("`{other}` URLs are not supported; use https")),
    }
}

/// A client for requests that begin at `start`.
pub(super) fn client(start: &Url, pinned: bool) -> Result<Client> {
    cofferdam_internal_agent::engine::install_tls();
    let redirects = redirect::Policy::custom(move |hop| match check_hop(hop.previous(), hop.url(), pinned) {
        Ok(()) => hop.follow(),
        Err(why) => hop.error(why),
    });
    let builder = Client::builder()
        .user_agent(concat!("cofferdam/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIME)
        .referer(false)
        .redirect(redirects);
    // Loopback is trusted with plain http only because it never leaves the machine.
    let builder = if is_loopback(start) { builder.no_proxy() } else { builder };
    builder.build().map_err(broken)
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(broken)
}

fn broken(error: reqwest::Error) -> Failure {
    let place = error.url().map(|url| format!(" to {}", public(url))).unwrap_or_default();
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
    failure("network", format!("the request{place} failed: {}", cause.unwrap_or(&error)))
}

/// The whole body, unless it is longer than `max`, whatever length the server announces.
pub(super) async fn body(mut response: Response, max: u64) -> Result<Vec<u8>> {
    let too_large = limit("size", format!("{} is larger than {} MiB", public(response.url()), max >> 20));
    if response.content_length().is_some_and(|length| length > max) {
        return Err(too_large);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        if (body.len() + chunk.len()) as u64 > max {
            return Err(too_large);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

pub(super) async fn get(url: &Url, pinned: bool, max: u64) -> Result<Vec<u8>> {
    let hint = if check_hop(&[], url, true).is_ok() { ", or give --digest" } else { "" };
    check_hop(&[], url, pinned).map_err(|why| usage(why + hint))?;
    let response = send(client(url, pinned)?.get(url.clone())).await?;
    if !response.status().is_success() {
        return Err(failure("network", format!("{} answered {}", public(response.url()), response.status())));
    }
    body(response, max).await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(chain: &[&str], pinned: bool) -> bool {
        let chain: Vec<Url> = chain.iter().map(|url| url.parse().unwrap()).collect();
        let (next, earlier) = chain.split_last().unwrap();
        check_hop(earlier, next, pinned).is_ok()
    }

    #[test]
    fn plain_http_needs_loopback_or_a_digest() {
        for url in ["http://localhost:1/a", "http://127.0.0.2/a", "http://[::1]/a", "https://a.example/a"] {
            assert!(allows(&[url], false), "{url}");
        }
        for url in ["http://a.example/a", "http://localhost.example/a", "http://127.0.0.1.example/a"] {
            assert!(!allows(&[url], false) && allows(&[url], true), "{url}");
            assert!(!allows(&["http://localhost/", url], false), "{url}");
        }
    }

    #[test]
    fn a_digest_excuses_neither_a_downgrade_nor_a_password_in_the_clear() {
        assert!(!allows(&["https://a.example/", "http://a.example/"], true));
        assert!(!allows(&["http://localhost/", "https://a.example/", "http://localhost/"], true));
        assert!(!allows(&["http://me:secret@a.example/"], true));
    }
}
