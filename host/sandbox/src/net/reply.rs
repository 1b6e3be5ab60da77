//! A reply on its way to the guest: decoded and counted while it streams, and without secrets.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use cofferdam_internal_grant::{Cause, Scrubber};
use cofferdam_internal_http::coding::{self, Decoder};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Version, header};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use wasmtime_wasi_http::{Error, WasiBody};

use super::failure;
use super::send::Shared;

struct Body {
    shared: Arc<Shared>,
    /// `None` once it has ended.
    reply: Option<reqwest::Response>,
    /// Whether it has no length and no chunks, so that only the close of the connection ends it.
    ends_at_close: bool,
    /// What the guest is told once it has had every byte.
    ending: Option<Error>,
    read_timeout: Option<Duration>,
    decoder: Option<Decoder>,
    undecoded: Bytes,
    received: usize,
    decoded: usize,
    scrubber: Option<Arc<Scrubber>>,
    held: Vec<u8>,
}

/// `accepted` is the request's `Accept-Encoding`.
pub(super) fn wrap(
    shared: Arc<Shared>,
    mut reply: reqwest::Response,
    method: &Method,
    accepted: &[String],
    read_timeout: Option<Duration>,
) -> Result<http::Response<WasiBody>, Cause> {
    let network = &shared.grant.network;
    let scrubber = network.scrubs(reply.url()).then(|| network.scrubber.clone());
    let (status, mut headers) = (reply.status(), std::mem::take(reply.headers_mut()));
    let ends_at_close = reply.version() <= Version::HTTP_11
        && !headers.contains_key(header::CONTENT_LENGTH)
        && !headers.contains_key(header::TRANSFER_ENCODING);
    let has_body = method != Method::HEAD && !matches!(status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED);
    let decoder = if has_body { decoder(status, &mut headers, accepted, scrubber.is_some())? } else { None };
    if let Some(scrubber) = &scrubber {
        headers = scrub(&headers, scrubber);
    }
    if method != Method::HEAD && (scrubber.is_some() || decoder.is_some()) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let body = Body {
        shared,
        reply: Some(reply),
        ends_at_close,
        ending: None,
        read_timeout,
        decoder,
        undecoded: Bytes::new(),
        received: 0,
        decoded: 0,
        scrubber,
        held: Vec::new(),
    };
    let frames = futures::stream::try_unfold(body, |mut body| async move {
        Ok(body.next().await?.map(|bytes| (Frame::data(bytes), body)))
    });
    let mut reply = http::Response::new(StreamBody::new(futures::StreamExt::fuse(frames)).boxed_unsync());
    (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
    Ok(reply)
}

/// What undoes a coding that the request did not ask for. `Content-Encoding` stays only if the guest gets a coded body.
fn decoder(
    status: StatusCode,
    headers: &mut HeaderMap,
    accepted: &[String],
    is_scrubbed: bool,
) -> Result<Option<Decoder>, Cause> {
    let codings = coding::applied(headers);
    let is_asked_for = codings.iter().any(|coding| accepted.iter().any(|item| item == coding || item == "*"));
    // A range of a compressed body cannot be decoded without the rest.
    let decoder = if is_asked_for || status == StatusCode::PARTIAL_CONTENT { None } else { Decoder::new(&codings) };
    if is_scrubbed && decoder.is_none() && !codings.is_empty() {
        let why = "the reply is compressed in a way that the host cannot undo, so secrets could not be removed from it";
        return Err(Cause::BadRequest(why.into()));
    }
    if decoder.is_some() || !(is_asked_for || codings.iter().any(|coding| coding::is_real(coding))) {
        headers.remove(header::CONTENT_ENCODING);
    }
    Ok(decoder)
}

fn scrub(headers: &HeaderMap, scrubber: &Scrubber) -> HeaderMap {
    let plain = headers.iter().filter(|(name, _)| scrubber.text(name.as_str()) == name.as_str());
    let scrubbed = |value: &HeaderValue| HeaderValue::from_bytes(&scrubber.bytes(value.as_bytes())).ok();
    plain.filter_map(|(name, value)| Some((name.clone(), scrubbed(value)?))).collect()
}

impl Body {
    /// The next bytes, never empty, or `None` at the end.
    async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        while self.reply.is_some() {
            let mut bytes = self.next_decoded().await?;
            if let Some(scrubber) = &self.scrubber {
                self.held.extend_from_slice(&bytes);
                bytes = match self.reply {
                    Some(_) => scrubber.drain(&mut self.held).into(),
                    None => scrubber.bytes(&self.held).into_owned().into(),
                };
            }
            if !bytes.is_empty() {
                return Ok(Some(bytes));
            }
        }
        self.ending.take().map_or(Ok(None), Err)
    }

    /// Counts the larger of what was received and what that decodes to, since either can grow without the other.
    async fn next_decoded(&mut self) -> Result<Bytes, Error> {
        let counted = self.received.max(self.decoded);
        if self.undecoded.is_empty() {
            self.undecoded = self.receive().await?;
            self.received += self.undecoded.len();
        }
        let damaged = |_| Error::HttpResponseContentCoding(Some("the compressed body is damaged or cut short".into()));
        let bytes: Bytes = match &mut self.decoder {
            None => std::mem::take(&mut self.undecoded),
            Some(decoder) if self.reply.is_some() => decoder.step(&mut self.undecoded).map_err(damaged)?.into(),
            // The guest is about to hear that the body may be cut.
            Some(decoder) if self.ending.is_some() => decoder.finish().unwrap_or_default().into(),
            Some(decoder) => decoder.finish().map_err(damaged)?.into(),
        };
        self.decoded += bytes.len();
        self.shared.transfer(self.received.max(self.decoded) - counted)?;
        Ok(bytes)
    }

    /// The next bytes from the server. At the end there are none, and the reply is dropped.
    async fn receive(&mut self) -> Result<Bytes, Error> {
        let Some(reply) = &mut self.reply else { return Ok(Bytes::new()) };
        let chunk = match self.read_timeout {
            Some(wait) => tokio::time::timeout(wait, reply.chunk()).await.map_err(|_| Error::ConnectionReadTimeout)?,
            None => reply.chunk().await,
        };
        match chunk.map_err(|error| failure::of_body(error, self.ends_at_close)) {
            Ok(Some(chunk)) => return Ok(chunk),
            Ok(None) => {}
            Err(error @ Error::ConnectionTerminated) => self.ending = Some(error),
            Err(error) => return Err(error),
        }
        self.reply = None;
        Ok(Bytes::new())
    }
}
