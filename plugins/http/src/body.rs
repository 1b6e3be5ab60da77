//! What the body of a reply is, and its text.

use cofferdam_sdk::{
    Result,
    http::{Response, header},
};
use encoding_rs::{Encoding, UTF_8};
use mime::Mime;

pub(crate) type Reply = Response<Vec<u8>>;

pub(crate) struct Text {
    pub(crate) text: String,
    /// Says so when bytes had to be replaced.
    pub(crate) note: Option<String>,
}

/// The `Content-Type`, in lower case and without parameters.
pub(crate) fn media_type(reply: &Reply) -> String {
    content_type(reply).map_or_else(|| "of no stated type".to_owned(), |mime| mime.essence_str().to_owned())
}

/// Decodes by the `charset` of the `Content-Type`, which is UTF-8 if it names no known one.
pub(crate) fn text(reply: &Reply) -> Result<Text> {
    let bytes = reply.body();
    if let Some(coding) = reply.headers().get(header::CONTENT_ENCODING)
        && !bytes.is_empty()
        && !coding.as_bytes().eq_ignore_ascii_case(b"identity")
    {
        return Err(format!("the body is compressed as {coding:?}, which this tool does not undo").into());
    }
    let mime = content_type(reply);
    let charset = mime.as_ref().and_then(|mime| mime.get_param(mime::CHARSET));
    let encoding = charset.and_then(|label| Encoding::for_label(label.as_str().as_bytes()));
    let (text, encoding, damaged) = encoding.unwrap_or(UTF_8).decode(bytes);

    let declared_text = charset.is_some() || mime.as_ref().is_some_and(|mime| mime.type_() == mime::TEXT);
    if !declared_text && (damaged || text.contains('\0')) {
        let (media_type, length) = (media_type(reply), bytes.len());
        return Err(
            format!("the body is binary ({media_type}, {length} bytes); look for a text or HTML form of it").into()
        );
    }
    let note = damaged.then(|| format!("Bytes that are not valid {} are shown as \u{fffd}.", encoding.name()));
    Ok(Text { text: text.into_owned(), note })
}

/// Splits after a number of characters, or at the end.
pub(crate) fn split_at_character(text: &str, characters: u32) -> (&str, &str) {
    text.split_at(text.char_indices().nth(characters as usize).map_or(text.len(), |(offset, _)| offset))
}

fn content_type(reply: &Reply) -> Option<Mime> {
    reply.headers().get(header::CONTENT_TYPE)?.to_str().ok()?.parse().ok()
}

#[cfg(test)]
pub(crate) fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Reply {
    let builder = headers.iter().fold(Response::builder(), |builder, (name, value)| builder.header(*name, *value));
    builder.status(status).body(body.into()).unwrap()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(content_type: &str, body: &[u8]) -> Result<Text> {
        text(&reply(200, &[("content-type", content_type)], body))
    }

    #[test]
    fn the_header_names_the_charset() {
        assert_eq!(decoded("Text/Plain; Charset=\"ISO-8859-1\"", b"caf\xe9").unwrap().text, "café");
        assert_eq!(decoded("application/json", "\"café\"".as_bytes()).unwrap().text, "\"café\"");
    }

    #[test]
    fn replaced_bytes_are_mentioned() {
        let Text { text, note } = decoded("text/plain", b"caf\xe9").unwrap();
        assert_eq!(text, "caf\u{fffd}");
        assert!(note.unwrap().contains("not valid UTF-8"));
    }

    #[test]
    fn binary_and_compressed_bodies_are_named() {
        let error = decoded("application/pdf", b"%PDF\xe2\xe3").err().unwrap();
        assert!(error.to_string().contains("application/pdf, 6 bytes"));
        let error = text(&reply(200, &[("content-encoding", "gzip")], "x")).err().unwrap();
        assert!(error.to_string().contains("gzip"));
    }
}
