//! How payloads are stored. A large value at the top of a payload is compressed, and kept once however many events hold it.
//!
//! The table `blobs` has such values by their SHA-256, and `event_blobs` says which events hold them. In the payload's
//! own text, [`MARK`] and that digest in hex take the value's place. The chain covers the whole text.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use serde::Serialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::chain::{Hash, payload_hash};
use super::{Connection, LedgerError, params};

const MIN_BLOB_BYTES: usize = 8 << 10;
/// No JSON text has this character unescaped.
pub(super) const MARK: char = '\u{1}';
const DIGEST_LENGTH: usize = 64;

/// A payload that is ready to be stored.
pub struct Payload {
    pub(super) salt: [u8; 16],
    /// Of the salt and the whole text.
    pub(super) hash: Hash,
    /// With a mark in the place of each blob.
    pub(super) text: String,
    blobs: Vec<Blob>,
}

struct Blob {
    digest: Hash,
    text: String,
    /// Absent until the ledger is known to lack it.
    compressed: Option<Vec<u8>>,
}

impl Payload {
    pub(super) fn new(payload: &impl Serialize) -> Result<Self, LedgerError> {
        let (salt, whole) = (uuid::Uuid::new_v4().into_bytes(), serde_json::to_string(payload)?);
        let hash = payload_hash(&salt, whole.as_bytes());
        if whole.len() < MIN_BLOB_BYTES {
            return Ok(Self { salt, hash, text: whole, blobs: Vec::new() });
        }
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&whole).unwrap_or_default();
        let mut large =
            Vec::from_iter(fields.values().map(|value| value.get()).filter(|value| value.len() >= MIN_BLOB_BYTES));
        large.sort_by_key(|value| value.as_ptr());
        let (mut text, mut blobs, mut copied) = (String::new(), Vec::new(), 0);
        for value in large {
            // Each value is a slice of the whole text.
            let (start, digest) = (value.as_ptr().addr() - whole.as_ptr().addr(), Hash::from(Sha256::digest(value)));
            text += &format!("{}{MARK}{}", &whole[copied..start], hex::encode(digest));
            copied = start + value.len();
            blobs.push(Blob { digest, text: value.into(), compressed: None });
        }
        Ok(Self { salt, hash, text: text + &whole[copied..], blobs })
    }

    pub(super) fn has_blobs(&self) -> bool {
        !self.blobs.is_empty()
    }

    /// Compresses the blobs that the ledger lacks, so that the writer's turn is not spent on that.
    pub(super) fn compress_unless(
        &mut self,
        is_stored: impl Fn(&Hash) -> Result<bool, LedgerError>,
    ) -> Result<(), LedgerError> {
        for blob in &mut self.blobs {
            if !is_stored(&blob.digest)? {
                blob.compressed = Some(compress(&blob.text)?);
            }
        }
        Ok(())
    }

    /// Stores the blobs of event `seq`, and returns how many bytes that has added.
    pub(super) fn store_blobs(&self, connection: &Connection, seq: i64) -> Result<usize, LedgerError> {
        let mut added = 0;
        for Blob { digest, text, compressed } in &self.blobs {
            if !connection.has_blob(digest)? {
                let bytes = compressed.clone().map_or_else(|| compress(text), Ok)?;
                connection.execute("INSERT INTO blobs VALUES (?1, ?2)", params![digest, bytes])?;
                added += bytes.len();
            }
            connection
                .execute("INSERT INTO event_blobs VALUES (?1, ?2) ON CONFLICT DO NOTHING", params![seq, digest])?;
        }
        Ok(added)
    }
}

fn compress(text: &str) -> std::io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes())?;
    encoder.finish()
}

/// Puts stored payloads together again. It keeps the last blob, since events that follow each other often share one.
#[derive(Default)]
pub(super) struct PayloadReader {
    last: Option<(Vec<u8>, String)>,
}

impl PayloadReader {
    pub(super) fn needs_blobs(stored: &str) -> bool {
        stored.contains(MARK)
    }

    /// `None` if a blob is gone or damaged.
    pub(super) fn whole(&mut self, connection: &Connection, stored: &str) -> Result<Option<String>, LedgerError> {
        let mut pieces = stored.split(MARK);
        let mut whole = String::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            let Some((Ok(digest), rest)) =
                piece.split_at_checked(DIGEST_LENGTH).map(|(digest, rest)| (hex::decode(digest), rest))
            else {
                return Ok(None);
            };
            if self.last.as_ref().is_none_or(|(last, _)| *last != digest) {
                let bytes =
                    connection.value::<Vec<u8>>("SELECT bytes FROM blobs WHERE digest = ?1", params![digest])?;
                let mut text = String::new();
                if bytes.is_none_or(|bytes| DeflateDecoder::new(&bytes[..]).read_to_string(&mut text).is_err()) {
                    return Ok(None);
                }
                self.last = Some((digest, text));
            }
            whole.extend(self.last.iter().map(|(_, text)| text.as_str()).chain([rest]));
        }
        Ok(Some(whole))
    }
}

impl Connection {
    pub(super) fn has_blob(&self, digest: &Hash) -> Result<bool, LedgerError> {
        Ok(self.row("SELECT 1 FROM blobs WHERE digest = ?1", params![digest])?.is_some())
    }

    /// Lets go of the blobs of the events that the query `seqs` selects, and removes those that no other event holds.
    pub(super) fn release_blobs(&self, seqs: &str) -> Result<(), LedgerError> {
        let held = format!("SELECT DISTINCT digest FROM event_blobs WHERE seq IN ({seqs})");
        let digests = self.rows(&held, &[])?;
        self.execute(&format!("DELETE FROM event_blobs WHERE seq IN ({seqs})"), &[])?;
        for row in digests {
            let sql =
                "DELETE FROM blobs WHERE digest = ?1 AND NOT EXISTS (SELECT 1 FROM event_blobs WHERE digest = ?1)";
            self.execute(sql, params![row.get::<Vec<u8>>(0)?])?;
        }
        Ok(())
    }
}
