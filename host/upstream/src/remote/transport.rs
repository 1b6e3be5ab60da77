//! rmcp's requests, sent through the client of the grant with the upstream's secrets.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cofferdam_internal_grant::{Grant, UrlRule, Zone};
use cofferdam_internal_text::describe;
use futures::stream::{BoxStream, StreamExt};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ClientRequest, JsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use sse_stream::{Error as SseError, Sse};
use url::Url;

use super::tokens::Tokens;
use crate::call::Setup;
use crate::error::UpstreamError;

/// What an event costs besides its data, so that a flood of empty ones counts too.
const EVENT_COST: usize = 64;

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct Checked {
    client: reqwest::Client,
    pub(super) state: Arc<State>,
}

pub(super) struct State {
    /// With any secret in its query.
    url: Arc<str>,
    headers: HeaderMap,
    /// Absent if a secret takes the place of a login.
    tokens: Option<Arc<Tokens>>,
    max_bytes: usize,
    /// Whether the server has given the session an id, which it can forget.
    pub(super) has_session: AtomicBool,
    /// Whether a reply has been cut off at the `transfer` limit.
    pub(super) has_flooded: AtomicBool,
}

/// The deepest zone into which the host of an upstream's URL may resolve.
pub(super) fn zone_of(grant: &Grant) -> Zone {
    let network = &grant.network;
    if network.private_network || network.rules.iter().any(UrlRule::is_literal) { Zone::Private } else { Zone::Public }
}

pub(super) fn is_unauthorized(error: &HttpError) -> bool {
    match error {
        StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_) => true,
        // rmcp gives the status of a refusal that has no challenge only in its message.
        StreamableHttpError::UnexpectedServerResponse(text) => text.starts_with("HTTP 401"),
        StreamableHttpError::Client(error) => error.status() == Some(StatusCode::UNAUTHORIZED),
        _ => false,
    }
}

/// The URL may hold a secret.
fn without_url(error: HttpError) -> HttpError {
    if let StreamableHttpError::Client(error) = error {
        StreamableHttpError::Client(error.without_url())
    } else {
        error
    }
}

impl Checked {
    pub(super) fn new(
        Setup { grant, clients, endpoint, .. }: &Setup,
        url: &Url,
        tokens: &Arc<Tokens>,
    ) -> Result<Self, UpstreamError> {
        let client = clients.get(zone_of(grant), grant.network.proxy.as_ref());
        let client = client.map_err(|error| UpstreamError::Unreachable(describe(error)))?.clone();
        let (mut url, mut headers) = (url.clone(), endpoint.headers());
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        grant.network.attach_secrets(&mut url, &mut headers);
        let state = State {
            url: url.as_str().into(),
            tokens: (!headers.contains_key(AUTHORIZATION)).then(|| tokens.clone()),
            headers,
            max_bytes: grant.limits.transfer as usize,
            has_session: false.into(),
            has_flooded: false.into(),
        };
        Ok(Self { client, state: state.into() })
    }

    pub(super) fn max_bytes(&self) -> usize {
        self.state.max_bytes
    }

    fn with_secrets(&self, mut headers: Headers) -> Headers {
        headers.extend(self.state.headers.iter().map(|(name, value)| (name.clone(), value.clone())));
        headers
    }

    async fn token(&self) -> Result<Option<String>, HttpError> {
        let Some(tokens) = &self.state.tokens else { return Ok(None) };
        Ok(tokens.current().await?)
    }

    /// Ends a stream once it has passed the `transfer` limit.
    fn bounded(&self, events: Events, is_reply: bool) -> Events {
        let (state, mut bytes) = (self.state.clone(), 0);
        let is_within = move |event: &Result<Sse, SseError>| {
            bytes += EVENT_COST + event.as_ref().map_or(0, |event| event.data.as_ref().map_or(0, String::len));
            // rmcp's error for one event that is too large has no type that can be matched.
            let is_over =
                bytes > state.max_bytes || event.as_ref().is_err_and(|error| error.to_string().contains("exceed"));
            state.has_flooded.fetch_or(is_over && is_reply, SeqCst);
            std::future::ready(!is_over)
        };
        events.take_while(is_within).boxed()
    }

    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) = (self.max_bytes(), self.max_bytes());
        let (url, headers) = (self.state.url.clone(), self.with_secrets(headers));
        match self.client.post_message_with_response_limits(url, message, session, token, headers, limits).await {
            Ok(StreamableHttpPostResponse::Sse(events, id)) => {
                Ok(StreamableHttpPostResponse::Sse(self.bounded(events, true), id))
            }
            other => other.map_err(without_url),
        }
    }
}

impl StreamableHttpClient for Checked {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        self.state.has_session.fetch_or(session.is_some(), SeqCst);
        let token = self.token().await?;
        // Whether a call may be made again is not for the transport to decide.
        let is_call = matches!(&message, JsonRpcMessage::Request(sent) if matches!(sent.request, ClientRequest::CallToolRequest(_)));
        let again = (token.is_some() && !is_call).then(|| (message.clone(), session.clone(), headers.clone()));
        let reply = self.post(message, session, token.clone(), headers).await;
        let is_refused = reply.as_ref().is_err_and(is_unauthorized);
        if let (true, Some(tokens), Some(refused)) = (is_refused, &self.state.tokens, token)
            && let (Some(token), Some((message, session, headers))) = (tokens.replace(&refused).await?, again)
        {
            return self.post(message, session, Some(token), headers).await;
        }
        reply
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        let (url, token) = (self.state.url.clone(), self.token().await?);
        self.client.delete_session(url, session, token, self.with_secrets(headers)).await.map_err(without_url)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let (url, token, headers) = (self.state.url.clone(), self.token().await?, self.with_secrets(headers));
        let events =
            self.client.get_stream_with_max_sse_event_size(url, session, last_event, token, headers, self.max_bytes());
        Ok(self.bounded(events.await.map_err(without_url)?, false))
    }
}
