//! What a call returns.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::content::{Block, Content};

/// What a tool returned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Output {
    /// Plain text.
    Text(String),
    /// One JSON value.
    Json(Value),
    /// A picture.
    Image {
        /// Such as `image/png`.
        media_type: String,
        /// The encoded picture.
        data: Vec<u8>,
    },
    /// What an upstream has returned, where none of the above holds all of it.
    Content(Content),
}

impl Output {
    /// The bytes that count against the `output` limit. A result that is given in two forms counts once.
    pub fn size(&self) -> usize {
        let of_json = |value: &Value| value.to_string().len();
        match self {
            Self::Text(text) => text.len(),
            Self::Json(value) => of_json(value),
            Self::Image { data, .. } => data.len(),
            Self::Content(Content { blocks, structured }) => {
                let of_block = |block: &Block| of_json(&block.fields) + block.bytes.as_ref().map_or(0, Vec::len);
                blocks.iter().map(of_block).sum::<usize>().max(structured.as_ref().map_or(0, of_json))
            }
        }
    }
}

/// Why an output is not whole.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cut {
    /// The argument that sets the limit which was reached. Absent for a bound that no argument sets.
    pub argument: Option<String>,
    /// Whether the caller gave that argument. The host decides this, and not the guest.
    pub requested: bool,
    /// What is left out, in the guest's words.
    pub message: String,
}
