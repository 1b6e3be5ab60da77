//! The OAuth tokens of one upstream: where they are kept, and how they are refreshed.
//!
//! They are in the user's own state, which no tool can reach, under a name that depends on the workspace, the upstream and
//! its URL. So a config that names another URL gets no token.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cofferdam_internal_grant::{Grant, Scrubber, Zone};
use cofferdam_internal_http::{Clients, check_transport};
use cofferdam_internal_stage::{FileMode, replace_file};
use parking_lot::Mutex;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, CredentialRefreshGuard, CredentialStore, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRequest, StoredCredentials,
};
use url::{Host, Url};

use super::transport::zone_of;
use crate::call::{Failure, Setup};
use crate::error::UpstreamError;
use crate::known::file_name;

/// A token is refreshed this long before it expires, or at half of a shorter life.
const MARGIN: Duration = Duration::from_secs(30);
const REQUEST_TIME: Duration = Duration::from_secs(30);
const MAX_REPLY: usize = 1 << 20;
/// A reply may still hold a token that has just been replaced.
const TOKENS_MASKED: usize = 8;

pub(super) struct Tokens {
    url: Url,
    store: Store,
    http: Arc<Http>,
    current: tokio::sync::Mutex<Option<Token>>,
    /// The latest tokens that this process has held, and what takes them out of a reply.
    masked: Mutex<(Vec<String>, Arc<Scrubber>)>,
}

#[derive(Clone)]
struct Token {
    value: String,
    /// When to refresh it.
    until: Option<SystemTime>,
}

impl Token {
    fn of(stored: &StoredCredentials) -> Option<Self> {
        let reply = serde_json::to_value(stored.token_response.as_ref()?).ok()?;
        let until = stored.token_received_at.zip(reply["expires_in"].as_u64()).and_then(|(received, life)| {
            let life = Duration::from_secs(life);
            SystemTime::UNIX_EPOCH
                .checked_add(Duration::from_secs(received).saturating_add(life - MARGIN.min(life / 2)))
        });
        Some(Self { value: reply["access_token"].as_str()?.into(), until })
    }

    fn is_fresh(&self) -> bool {
        self.until.is_none_or(|until| SystemTime::now() < until)
    }
}

impl Tokens {
    pub(super) fn new(Setup { state, home, name, endpoint, grant, clients, .. }: &Setup, url: &Url) -> Self {
        Self {
            url: url.clone(),
            store: Store(state.join("logins").join(file_name(home, name, endpoint))),
            http: Arc::new(Http { grant: grant.clone(), clients: clients.clone() }),
            current: Default::default(),
            masked: Mutex::default(),
        }
    }

    /// Has not looked for the authorization server yet.
    pub(super) async fn manager(&self) -> Result<AuthorizationManager, AuthError> {
        let mut manager = AuthorizationManager::new_with_oauth_http_client(self.url.clone(), self.http.clone()).await?;
        manager.set_credential_store(self.store.clone());
        Ok(manager)
    }

    /// The token to send, unless there is no login.
    pub(super) async fn current(&self) -> Result<Option<String>, AuthError> {
        self.get(None).await
    }

    /// A token in the place of one that the server has refused.
    pub(super) async fn replace(&self, refused: &str) -> Result<Option<String>, AuthError> {
        self.get(Some(refused)).await
    }

    async fn get(&self, refused: Option<&str>) -> Result<Option<String>, AuthError> {
        let is_usable = |token: &Token| token.is_fresh() && Some(token.value.as_str()) != refused;
        let mut current = self.current.lock().await;
        if !current.as_ref().is_some_and(is_usable) {
            // Another process may have logged in or refreshed meanwhile.
            *current = self.store.load().await?.as_ref().and_then(Token::of);
            if current.as_ref().is_some_and(|token| !is_usable(token)) {
                *current = None;
                *current = self.refresh().await?;
            }
            current.iter().for_each(|token| self.mask(&token.value));
        }
        Ok(current.as_ref().map(|token| token.value.clone()))
    }

    /// `None` if only a new login helps.
    async fn refresh(&self) -> Result<Option<Token>, AuthError> {
        let mut manager = self.manager().await?;
        if !manager.initialize_from_store().await? {
            return Ok(None);
        }
        match manager.refresh_token().await {
            Ok(_) => Ok(self.store.load().await?.as_ref().and_then(Token::of)),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn mask(&self, token: &str) {
        let (tokens, scrubber) = &mut *self.masked.lock();
        tokens.insert(0, token.into());
        tokens.truncate(TOKENS_MASKED);
        *scrubber = Scrubber::new(tokens.iter().map(|token| ("login", token.as_str()))).unwrap_or_default().into();
    }

    pub(super) fn scrubber(&self) -> Arc<Scrubber> {
        self.masked.lock().1.clone()
    }

    pub(super) fn scrub_failure(&self, mut failure: Failure) -> Failure {
        if let Failure::Tool(text) | Failure::Broken(UpstreamError::Protocol(text) | UpstreamError::Unreachable(text)) =
            &mut failure
        {
            self.scrubber().string(text);
        }
        failure
    }
}

#[derive(Clone)]
struct Store(PathBuf);

impl Store {
    fn unusable(&self, error: impl std::fmt::Display) -> AuthError {
        AuthError::InternalError(format!("{} cannot be used: {error}", self.0.display()))
    }
}

#[async_trait::async_trait]
impl CredentialStore for Store {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        match std::fs::read(&self.0) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            read => Ok(serde_json::from_slice(&read.map_err(|error| self.unusable(error))?).ok()),
        }
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(self.0.with_file_name(""));
        let saved = made.and_then(|()| replace_file(&self.0, &serde_json::to_vec(&credentials)?, FileMode::Private));
        saved.map_err(|error| self.unusable(error))
    }

    async fn clear(&self) -> Result<(), AuthError> {
        std::fs::remove_file(&self.0).map_err(|error| self.unusable(error))
    }

    /// A refresh token may be good for one use, so two processes must not spend it at once.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let path = self.0.with_extension("lock");
        let lock = move || File::create(path).and_then(|file| file.lock().map(|()| file));
        let locked = tokio::task::spawn_blocking(lock).await.map_err(|error| self.unusable(error))?;
        Ok(Some(CredentialRefreshGuard::new(locked.map_err(|error| self.unusable(error))?)))
    }
}

/// Sends the requests of OAuth. The server names their URLs, so they may lead no deeper than its own URL may.
struct Http {
    grant: Arc<Grant>,
    clients: Clients,
}

/// Whether a URL that a server has named may be requested. A name is checked when it is resolved.
fn is_within(url: &Url, allowed: Zone) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => Zone::of(address.into()) <= allowed,
        Some(Host::Ipv6(address)) => Zone::of(address.into()) <= allowed,
        Some(Host::Domain(_)) => true,
        None => false,
    }
}

impl OAuthHttpClient for Http {
    fn execute(&self, OAuthHttpRequest { request, .. }: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let (mut request, zone) = (reqwest::Request::try_from(request)?, zone_of(&self.grant));
            check_transport(&[], request.url(), false)?;
            if !is_within(request.url(), zone) {
                return Err(format!("{} is not a public address", request.url().authority()).into());
            }
            *request.timeout_mut() = Some(REQUEST_TIME);
            let client = self.clients.get(zone, self.grant.network.proxy.as_ref()).map_err(ToString::to_string)?;
            let mut reply = client.execute(request).await?;
            let mut whole = http::Response::new(Vec::new());
            (*whole.status_mut(), *whole.headers_mut()) = (reply.status(), reply.headers().clone());
            while let Some(chunk) = reply.chunk().await? {
                whole.body_mut().extend_from_slice(&chunk);
                if whole.body().len() > MAX_REPLY {
                    return Err("its reply is larger than 1 MiB".into());
                }
            }
            Ok(whole)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_send_a_login_deeper_into_the_network_than_it_lies_itself() {
        let allows = |url: &str, zone| is_within(&url.parse().unwrap(), zone);
        assert!(allows("https://login.example.com/token", Zone::Public));
        assert!(!allows("https://10.0.0.1/token", Zone::Public));
        assert!(allows("https://10.0.0.1/token", Zone::Private));
        assert!(!allows("https://169.254.169.254/token", Zone::Private));
    }
}
