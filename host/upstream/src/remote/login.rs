//! Logging in to a remote server: OAuth with PKCE, and a redirect to a port on loopback.

use std::net::Ipv4Addr;
use std::time::Duration;

use cofferdam_internal_http::check_transport;
use cofferdam_internal_text::describe;
use futures::stream::{FuturesUnordered, StreamExt};
use rmcp::transport::auth::{AuthorizationRequest, AuthorizationSession};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use url::Url;

use super::tokens::Tokens;
use crate::call::Setup;
use crate::error::UpstreamError;

const PATH: &str = "/callback";
const PATIENCE: Duration = Duration::from_secs(600);
const MAX_REQUEST: u64 = 64 << 10;

/// What a server may need that it cannot be asked for.
#[derive(Default)]
pub struct LoginOptions {
    /// A client that has been registered by hand. With none, the server is asked to register one.
    pub client_id: Option<String>,
    /// The scopes to ask for. With none, those that the server names.
    pub scopes: Vec<String>,
    /// The port of the redirect, or 0 for any.
    pub port: u16,
}

/// A login that waits for a person.
pub struct Login {
    session: AuthorizationSession,
    listener: TcpListener,
    url: Url,
}

fn failed(error: impl std::error::Error + 'static) -> UpstreamError {
    UpstreamError::Login(describe(&error))
}

/// The target of a request, once its head has been read. A browser also opens connections on which it sends nothing.
async fn read_request(stream: TcpStream) -> Option<(String, TcpStream)> {
    let (mut reader, mut head) = (BufReader::new(stream.take(MAX_REQUEST)), String::new());
    while reader.read_line(&mut head).await.ok()? > 2 {}
    Some((head.split(' ').nth(1)?.into(), reader.into_inner().into_inner()))
}

impl Login {
    /// Finds the authorization server of the upstream at `url`, and registers with it.
    ///
    /// # Errors
    /// It has none, or refuses this client.
    pub async fn begin(setup: &Setup, url: &Url, options: LoginOptions) -> Result<Self, UpstreamError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await.map_err(failed)?;
        let mut manager = Tokens::new(setup, url).manager().await.map_err(failed)?;
        let found = manager.resolve_metadata().await.map_err(failed)?;
        if !found.source.is_discovered() {
            return Err(UpstreamError::Login(
                "it names no authorization server; if it takes a token, give it that under `secrets`".into(),
            ));
        }
        manager.set_metadata(found.metadata);
        let redirect = format!("http://{}{PATH}", listener.local_addr().map_err(failed)?);
        let mut request = AuthorizationRequest::new(redirect).with_client_name("Cofferdam").with_scopes(options.scopes);
        request.client_id = options.client_id;
        let session = AuthorizationSession::new(manager, request).await.map_err(|(_, error)| {
            UpstreamError::Login(format!(
                "{error}. If it registers no clients, register one by hand, and pass --client-id and --port"
            ))
        })?;
        // A browser is about to be given this, and would start other programs for other schemes.
        let url = Url::parse(session.get_authorization_url()).map_err(failed)?;
        check_transport(&[], &url, false).map_err(failed)?;
        Ok(Self { session, listener, url })
    }

    /// What the person has to open.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Waits for the browser to come back, and keeps the tokens.
    ///
    /// # Errors
    /// The person or the server has refused, or nobody has answered in ten minutes.
    pub async fn finish(self) -> Result<(), UpstreamError> {
        let late = |_| UpstreamError::Login("nobody has finished it within 10 minutes".into());
        let (url, mut stream) = tokio::time::timeout(PATIENCE, self.callback()).await.map_err(late)?;
        let result = match url.query_pairs().find(|(name, _)| name == "error") {
            Some((_, error)) => Err(UpstreamError::Login(format!("the server says `{error}`"))),
            None => self.session.handle_callback_url(url.as_str()).await.map(drop).map_err(failed),
        };
        let text = if result.is_ok() {
            "Cofferdam is logged in. You can close this page."
        } else {
            "The login failed. The terminal says why."
        };
        let reply = format!(
            "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{text}",
            text.len()
        );
        _ = stream.write_all(reply.as_bytes()).await;
        result
    }

    /// The first request that has the state of this login. Any page or program on this machine can send others.
    async fn callback(&self) -> (Url, TcpStream) {
        let state =
            |url: &Url| url.query_pairs().find(|(name, _)| name == "state").map(|(_, state)| state.into_owned());
        let mut open = FuturesUnordered::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = self.listener.accept() => open.push(read_request(stream)),
                Some(read) = open.next() => {
                    if let Some((target, stream)) = read
                        && let Ok(url) = Url::parse(&format!("http://localhost{target}"))
                        && url.path() == PATH
                        && state(&url) == state(&self.url)
                    {
                        return (url, stream);
                    }
                }
            }
        }
    }
}
