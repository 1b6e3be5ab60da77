//! A reply on its way to the guest: counted while it streams, and without secrets.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, header};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use wasmtime_wasi_http::{Error, WasiBody};

use super::client::describe;
use super::send::Shared;
use crate::effects::Cause;
use crate::secret::Scrubber;

struct Body {
    shared: Arc<Shared>,
    /// `None` once it has ended.
    reply: Option<reqwest::Response>,
    patience: Option<Duration>,
    scrubber: Option<Arc<Scrubber>>,
    held: Vec<u8>,
}

pub(super) fn wrap(
    shared: Arc<Shared>,
    mut reply: reqwest::Response,
    method: &Method,
    patience: Option<Duration>,
) -> Result<http::Response<WasiBody>, Cause> {
    let network = &shared.grant.network;
    let scrubber = (!network.secrets.is_empty()).then(|| network.scrubber.clone());
    let (status, mut headers) = (reply.status(), std::mem::take(reply.headers_mut()));
    if let Some(scrubber) = &scrubber {
        if headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| coding != "identity") {
            return Err(Cause::BadRequest("the reply is compressed, so secrets could not be removed from it".into()));
        }
        headers = scrub(&headers, scrubber);
        if method != Method::HEAD {
            headers.remove(header::CONTENT_LENGTH);
        }
    }
    let body = Body { shared, reply: Some(reply), patience, scrubber, held: Vec::new() };
    let frames = futures::stream::try_unfold(body, |mut body| async move {
        Ok(body.next().await?.map(|bytes| (Frame::data(bytes), body)))
    });
    let mut reply = http::Response::new(StreamBody::new(futures::StreamExt::fuse(frames)).boxed_unsync());
    (*reply.status_mut(), *reply.headers_mut()) = (status, headers);
    Ok(reply)
}

fn scrub(headers: &HeaderMap, scrubber: &Scrubber) -> HeaderMap {
    let plain = headers.iter().filter(|(name, _)| scrubber.text(name.as_str()) == name.as_str());
    let scrubbed = |value: &HeaderValue| HeaderValue::from_bytes(&scrubber.bytes(value.as_bytes())).ok();
    plain.filter_map(|(name, value)| Some((name.clone(), scrubbed(value)?))).collect()
}

impl Body {
    /// The next bytes, never empty, or `None` at the end.
    async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        while let Some(reply) = &mut self.reply {
            let chunk = match self.patience {
                Some(wait) => {
                    tokio::time::timeout(wait, reply.chunk()).await.map_err(|_| Error::ConnectionReadTimeout)?
                }
                None => reply.chunk().await,
            };
            let chunk = chunk.map_err(|error| Error::InternalError(Some(describe(&error.without_url()))))?;
            self.shared.transfer(chunk.as_ref().map_or(0, Bytes::len))?;
            if chunk.is_none() {
                self.reply = None;
            }
            let bytes = match (&self.scrubber, chunk) {
                (None, chunk) => chunk.unwrap_or_default(),
                (Some(scrubber), None) => scrubber.bytes(&self.held).into_owned().into(),
                (Some(scrubber), Some(chunk)) => {
                    self.held.extend_from_slice(&chunk);
                    scrubber.drain(&mut self.held).into()
                }
            };
            if !bytes.is_empty() {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}
