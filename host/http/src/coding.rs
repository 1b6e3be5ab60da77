//! `Content-Encoding`: what a reply's header means, and undoing gzip and deflate a step at a time.

use std::io::{self, Write};

use bytes::{Buf, Bytes};
use flate2::write::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, HeaderName, header};

/// Codings that change the bytes of a body.
const REAL: [&str; 13] = [
    "gzip",
    "x-gzip",
    "deflate",
    "br",
    "zstd",
    "compress",
    "x-compress",
    "dcb",
    "dcz",
    "aes128gcm",
    "bzip2",
    "xz",
    "lz4",
];
/// What servers write for a body that is sent as it is, apart from the names of character sets.
const PLAIN: [&str; 7] = ["identity", "none", "binary", "7bit", "8bit", "text", "aws-chunked"];

/// The items of a header that is a list, in lower case and without their parameters.
pub fn listed(headers: &HeaderMap, name: HeaderName) -> Vec<String> {
    let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
    let all = Vec::from_iter(values).join(",").to_lowercase();
    let items = all.split(',').map(|item| item.split(';').next().unwrap_or_default().trim());
    items.filter(|item| !item.is_empty()).map(Into::into).collect()
}

/// The codings that a reply names, without the words that are known to change nothing.
pub fn applied(headers: &HeaderMap) -> Vec<String> {
    let is_plain = |word: &str| PLAIN.contains(&word) || encoding_rs::Encoding::for_label(word.as_bytes()).is_some();
    listed(headers, header::CONTENT_ENCODING).into_iter().filter(|word| !is_plain(word)).collect()
}

/// Whether a coding changes the bytes of a body.
pub fn is_real(coding: &str) -> bool {
    REAL.contains(&coding)
}

/// Undoes gzip or deflate.
pub struct Decoder {
    is_gzip: bool,
    /// Chosen by the first byte, so an empty body has none.
    format: Option<Format>,
}

enum Format {
    Gzip(MultiGzDecoder<Vec<u8>>),
    Zlib(ZlibDecoder<Vec<u8>>),
    /// Some servers send `deflate` without the zlib wrapper that it should have.
    Raw(DeflateDecoder<Vec<u8>>),
}

impl Decoder {
    /// `None` unless it can undo all of `codings`.
    pub fn new(codings: &[String]) -> Option<Self> {
        let [coding] = codings else { return None };
        let is_gzip = coding == "gzip" || coding == "x-gzip";
        (is_gzip || coding == "deflate").then_some(Self { is_gzip, format: None })
    }

    /// Decodes and removes the start of `input`. One step gives some tens of KiB at most, however far the input expands.
    pub fn step(&mut self, input: &mut Bytes) -> io::Result<Vec<u8>> {
        let Some(first) = input.first() else { return Ok(Vec::new()) };
        // A zlib stream starts with the method 8 and a window size of at most 7.
        let format = self.format.get_or_insert_with(|| match (self.is_gzip, first & 0x8f == 8) {
            (true, _) => Format::Gzip(MultiGzDecoder::new(Vec::new())),
            (false, true) => Format::Zlib(ZlibDecoder::new(Vec::new())),
            (false, false) => Format::Raw(DeflateDecoder::new(Vec::new())),
        });
        let writer: &mut dyn Write = match format {
            Format::Gzip(decoder) => decoder,
            Format::Zlib(decoder) => decoder,
            Format::Raw(decoder) => decoder,
        };
        match writer.write(input)? {
            0 => return Err(io::Error::other("there is data after the end of the compressed stream")),
            taken => input.advance(taken),
        }
        writer.flush()?;
        Ok(self.take_output())
    }

    /// The last bytes. Fails if the stream is not whole.
    pub fn finish(&mut self) -> io::Result<Vec<u8>> {
        match &mut self.format {
            Some(Format::Gzip(decoder)) => decoder.try_finish()?,
            Some(Format::Zlib(decoder)) => decoder.try_finish()?,
            Some(Format::Raw(decoder)) => decoder.try_finish()?,
            None => {}
        }
        Ok(self.take_output())
    }

    fn take_output(&mut self) -> Vec<u8> {
        match &mut self.format {
            Some(Format::Gzip(decoder)) => std::mem::take(decoder.get_mut()),
            Some(Format::Zlib(decoder)) => std::mem::take(decoder.get_mut()),
            Some(Format::Raw(decoder)) => std::mem::take(decoder.get_mut()),
            None => Vec::new(),
        }
    }
}
