//! Checks and sends the requests of one call.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use cofferdam_internal_grant::{Access, Cause, Egress, Grant, Limit, Outgoing, Refusal, Request, Zone, normalise_url};
use cofferdam_internal_http::{Clients, OVERRIDES, Prohibited, coding, connect_within};
use cofferdam_internal_text::describe;
use http::{HeaderMap, HeaderValue, Method, header};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use url::Url;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpHooks};

use super::{failure, reply};
use crate::hooks::Hooks;
use crate::recorder::Recorder;

/// Bounds what the host buffers for each body that a guest has open.
const BODY_CHUNK: usize = 64 * 1024;

/// What the requests of one call share.
pub(super) struct Shared {
    pub(super) grant: Arc<Grant>,
    egress: Mutex<Egress>,
    recorder: Recorder,
    clients: Clients,
    hooks: Option<Hooks>,
    sent: AtomicUsize,
    transferred: AtomicU64,
}

pub(crate) struct Sender(Arc<Shared>);

type Io = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl Sender {
    pub(crate) fn new(
        grant: Arc<Grant>,
        egress: Egress,
        clients: Clients,
        recorder: Recorder,
        hooks: Option<Hooks>,
    ) -> Self {
        let (egress, sent, transferred) = (Mutex::new(egress), 0.into(), 0.into());
        Self(Arc::new(Shared { grant, egress, clients, recorder, hooks, sent, transferred }))
    }
}

impl WasiHttpHooks for Sender {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BODY_CHUNK
    }

    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        options: Option<RequestOptions>,
        _: Io,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Io), Error>> + Send> {
        let (shared, (head, body)) = (self.0.clone(), request.into_parts());
        // Checked before the guest runs on, so that the refusal is recorded even if it never looks at the reply.
        let admitted = shared.admit(&head);
        Box::new(async move {
            let reply = shared.send(admitted?, head, body, options.unwrap_or_default()).await?;
            Ok((reply, Box::new(async { Ok(()) }) as Io))
        })
    }
}

type Admitted = (Url, Zone);

impl Shared {
    fn refuse(&self, method: &Method, url: impl std::fmt::Display, cause: Cause) -> Error {
        let error = match cause {
            Cause::PrivateAddress(_) => Error::DestinationIpProhibited,
            _ => Error::HttpRequestDenied,
        };
        self.recorder.refuse(Refusal::new(Access::Http, format!("{method} {url}"), cause));
        error
    }

    /// Counts body bytes against the `transfer` limit.
    pub(super) fn transfer(&self, bytes: usize) -> Result<(), Error> {
        let limit = self.grant.limits.transfer;
        if self.transferred.fetch_add(bytes as u64, Relaxed) + bytes as u64 <= limit {
            return Ok(());
        }
        self.recorder.fail(Limit::Transfer(limit));
        Err(Error::HttpResponseBodySize(Some(limit)))
    }

    fn admit(&self, head: &http::request::Parts) -> Result<Admitted, Error> {
        let method = &head.method;
        let url = normalise_url(&head.uri.to_string())
            .map_err(|error| self.refuse(method, &head.uri, Cause::BadRequest(error.to_string())))?;
        let allowed =
            self.egress.lock().check(method.as_str(), &url).map_err(|cause| self.refuse(method, &url, cause))?;
        if let Some(name) = OVERRIDES.iter().find(|name| head.headers.contains_key(**name)) {
            let why = format!("the `{name}` header could turn it into another request");
            return Err(self.refuse(method, &url, Cause::BadRequest(why)));
        }
        if method == Method::CONNECT {
            return Err(self.refuse(method, &url, Cause::RawSocket));
        }
        let limit = self.grant.limits.requests;
        if self.sent.fetch_add(1, Relaxed) >= limit {
            self.recorder.fail(Limit::Requests(limit));
            return Err(Error::ConnectionLimitReached);
        }
        Ok((url, allowed))
    }

    async fn send(
        self: Arc<Self>,
        (url, allowed): Admitted,
        head: http::request::Parts,
        body: WasiBody,
        options: RequestOptions,
    ) -> Result<http::Response<WasiBody>, Error> {
        let method = head.method;
        // The whole body is here before the last checks, so nothing that the guest reads after them can be in it.
        let has_body =
            !matches!(method, Method::GET | Method::HEAD) || head.headers.contains_key(header::CONTENT_LENGTH);
        let body = if has_body { Some(self.collect(body).await?) } else { None };
        let Some(hooks) = &self.hooks else { return Err(self.refuse(&method, &url, Cause::NotGranted)) };
        self.ask_host(hooks, &method, &url, &head.headers, body.as_deref().unwrap_or_default())
            .map_err(|cause| self.refuse(&method, &url, cause))?;
        let mut request = self.with_secrets(method.clone(), url.clone(), head.headers);
        if let Some(body) = body {
            request.headers_mut().insert(header::CONTENT_LENGTH, body.len().into());
            *request.body_mut() = Some(body.into());
        }

        let record = Request::new(method.as_str(), url.as_str());
        self.recorder.lock().effects.requests.push(record.clone());
        let accepted = coding::listed(request.headers(), header::ACCEPT_ENCODING);
        let reply = match self.clients.mock() {
            Some(mock) => {
                let body = request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default();
                mock(method.as_str(), &url, body).ok_or(Error::ConnectionRefused)?.into()
            }
            None => (self.exchange(request, allowed, &options).await?)
                .map_err(|error| self.failed(error, &method, &url, &record))?,
        };
        self.note_reply(&record, &url, reply.status().as_u16());
        let reply = reply::wrap(self.clone(), reply, &method, &accepted, options.between_bytes_timeout)
            .map_err(|cause| self.refuse(&method, &url, cause))?;
        if reply.status().is_redirection()
            && let Some(location) = reply.headers().get(header::LOCATION)
        {
            self.egress.lock().redirected(&url, &String::from_utf8_lossy(location.as_bytes()));
        }
        Ok(reply)
    }

    /// Sends a request, and waits for the head of its reply.
    async fn exchange(
        &self,
        request: reqwest::Request,
        allowed: Zone,
        options: &RequestOptions,
    ) -> Result<reqwest::Result<reqwest::Response>, Error> {
        let client = self.clients.get(allowed, self.grant.network.proxy.as_ref());
        let client = client.map_err(|error| Error::InternalError(Some(describe(error))))?;
        let sent = connect_within(options.connect_timeout, async { client.execute(request).await });
        let Some(wait) = options.first_byte_timeout else { return Ok(sent.await) };
        let wait = wait.saturating_add(options.connect_timeout.unwrap_or_default());
        tokio::time::timeout(wait, sent).await.map_err(|_| Error::HttpResponseTimeout)
    }

    fn ask_host(
        &self,
        hooks: &Hooks,
        method: &Method,
        url: &Url,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<(), Cause> {
        let to = self.egress.lock().destination(url.clone());
        let redirected_from = self.egress.lock().redirected_from(url);
        let file_read = self.recorder.lock().effects.read.first().cloned();
        (hooks.before_send)(&Outgoing {
            method: method.as_str(),
            to: &to,
            headers: &Vec::from_iter(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()))),
            has_body: !body.is_empty(),
            file_read: file_read.as_deref(),
            redirected_from: redirected_from.as_ref(),
        })
    }

    async fn collect(&self, mut body: WasiBody) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            if let Ok(data) = frame?.into_data() {
                self.transfer(data.len())?;
                bytes.extend_from_slice(&data);
            }
        }
        Ok(bytes)
    }

    fn with_secrets(&self, method: Method, mut url: Url, mut headers: HeaderMap) -> reqwest::Request {
        let network = &self.grant.network;
        if network.scrubs(&url) {
            // A compressed or partial reply could carry a secret past the scrubber.
            headers.remove(header::RANGE);
            headers.remove(header::IF_RANGE);
            headers.remove(header::TE);
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        network.attach_secrets(&mut url, &mut headers);
        let mut request = reqwest::Request::new(method, url);
        *request.headers_mut() = headers;
        request
    }

    fn note_reply(&self, record: &Request, url: &Url, status: u16) {
        if let Some(request) = self.recorder.lock().effects.requests.iter_mut().find(|request| *request == record) {
            request.status = Some(status);
        }
        self.recorder.label(|| record.url.clone(), self.grant.labels_of_reply(url));
    }

    fn failed(&self, error: reqwest::Error, method: &Method, url: &Url, record: &Request) -> Error {
        if let Some(Prohibited(address)) = failure::causes(&error).next() {
            let mut recorded = self.recorder.lock();
            if let Some(index) = recorded.effects.requests.iter().rposition(|request| request == record) {
                recorded.effects.requests.remove(index);
            }
            drop(recorded);
            return self.refuse(method, url, Cause::PrivateAddress(address.to_string()));
        }
        failure::of_request(error, self.grant.network.proxy.is_some())
    }
}
