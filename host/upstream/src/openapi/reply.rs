//! The reply of an API as the output of a tool.

use bytes::Bytes;
use cofferdam_internal_grant::{Block, Content, Output};
use cofferdam_internal_http::coding::{self, Decoder};
use cofferdam_internal_text::describe;
use http::header::{CONTENT_TYPE, LINK, LOCATION, RETRY_AFTER};
use serde_json::{Value, json};

use super::operation::is_json;
use crate::call::Failure;
use crate::error::UpstreamError;
use crate::outbound::Outbound;

/// A compressed body is always decoded, since a secret in it could not be found otherwise.
async fn body(reply: &mut reqwest::Response, outbound: &Outbound) -> Result<Vec<u8>, Failure> {
    let broken = |why: String| Failure::from(UpstreamError::Unreachable(why));
    let codings = coding::applied(reply.headers());
    let (mut decoder, mut bytes) = (Decoder::new(&codings), Vec::new());
    if decoder.is_none() && codings.iter().any(|coding| coding::is_real(coding)) {
        return Err(broken("its reply is compressed in a way that the host cannot undo".into()));
    }
    while let Some(mut chunk) = reply.chunk().await.map_err(|error| broken(describe(&error.without_url())))? {
        while !chunk.is_empty() {
            let (before, part) = match &mut decoder {
                Some(decoder) => {
                    (chunk.len(), Bytes::from(decoder.step(&mut chunk).map_err(|error| broken(error.to_string()))?))
                }
                None => (chunk.len(), std::mem::take(&mut chunk)),
            };
            outbound.transfer(part.len().max(before - chunk.len()))?;
            bytes.extend_from_slice(&part);
        }
    }
    bytes.extend(
        decoder
            .map(|mut decoder| decoder.finish())
            .transpose()
            .map_err(|error| broken(error.to_string()))?
            .unwrap_or_default(),
    );
    Ok(bytes)
}

/// The text of a body, in the character set that its type names or else in UTF-8.
fn text(media_type: &str, bytes: &[u8]) -> Option<String> {
    let named = media_type.split(';').find_map(|part| {
        encoding_rs::Encoding::for_label(part.trim().strip_prefix("charset=")?.trim_matches('"').as_bytes())
    });
    let (text, _, has_errors) = named.unwrap_or(encoding_rs::UTF_8).decode(bytes);
    (!has_errors && !text.contains('\0')).then(|| text.into())
}

/// JSON, unless it has an integer that would lose digits as a value. An id must come back as it was sent.
fn exact_json(text: &str) -> Option<Value> {
    fn is_exact(value: &Value) -> bool {
        match value {
            Value::Number(number) => {
                !number.is_f64() || number.as_f64().is_some_and(|float| float.abs() < i64::MAX as f64)
            }
            Value::Array(items) => items.iter().all(is_exact),
            Value::Object(fields) => fields.values().all(is_exact),
            _ => true,
        }
    }
    serde_json::from_str(text).ok().filter(is_exact)
}

pub(super) async fn output(mut reply: reqwest::Response, outbound: &Outbound) -> Result<Output, Failure> {
    let bytes = body(&mut reply, outbound).await?;
    let header = |name| reply.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let media_type = header(CONTENT_TYPE).unwrap_or_default().to_ascii_lowercase();
    let (status, text) = (reply.status(), text(&media_type, &bytes));
    if !status.is_success() {
        let hints = [LOCATION, RETRY_AFTER]
            .map(|name| header(name.clone()).map(|value| format!("\n{name}: {value}")).unwrap_or_default());
        return Err(Failure::Tool(
            format!("HTTP {status}{}\n{}", hints.concat(), text.unwrap_or_default()).trim_end().into(),
        ));
    }
    let output = match text {
        _ if bytes.is_empty() => Output::Text(format!("HTTP {status}")),
        Some(text) => {
            is_json(&media_type).then(|| exact_json(&text)).flatten().map_or(Output::Text(text), Output::Json)
        }
        None if media_type.starts_with("image/") => Output::Image { media_type, data: bytes },
        None => {
            let fields = json!({ "type": "resource", "resource": { "uri": "reply:body", "mimeType": media_type, "blob": null } });
            Output::Content(Content { blocks: vec![Block { fields, bytes: Some(bytes) }], structured: None })
        }
    };
    if header(LINK).is_some_and(|links| links.contains("rel=\"next\"") || links.contains("rel=next")) {
        outbound.record.lock().has_next_page = true;
    }
    Ok(output)
}
