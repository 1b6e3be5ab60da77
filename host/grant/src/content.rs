//! A result of several parts, as an MCP server can give.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Content blocks, with the structured form of the same result if there is one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Content {
    /// In order.
    pub blocks: Vec<Block>,
    /// What an output schema describes.
    pub structured: Option<Value>,
}

/// One content block of MCP. Its bytes are kept apart, so that guards do not take Base64 for text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// All of it but those bytes.
    pub fields: Value,
    /// The image, the sound or the binary resource.
    pub bytes: Option<Vec<u8>>,
}

fn place_of_bytes(block: &mut Value) -> Option<&mut Value> {
    let pointer = if block["type"] == "resource" { "/resource/blob" } else { "/data" };
    block.pointer_mut(pointer)
}

impl Block {
    /// From its form in MCP.
    pub fn new(mut fields: Value) -> Self {
        let decode = |place: &mut Value| {
            let bytes = BASE64_STANDARD.decode(place.as_str()?).ok()?;
            place.take();
            Some(bytes)
        };
        Self { bytes: place_of_bytes(&mut fields).and_then(decode), fields }
    }

    /// Its form in MCP.
    pub fn to_json(&self) -> Value {
        let mut block = self.fields.clone();
        if let Some((place, bytes)) = place_of_bytes(&mut block).zip(self.bytes.as_ref()) {
            *place = BASE64_STANDARD.encode(bytes).into();
        }
        block
    }

    /// The text of a text block.
    pub fn text(&self) -> Option<&str> {
        self.fields["text"].as_str().filter(|_| self.fields["type"] == "text")
    }
}

impl Content {
    /// The structured form, if the blocks are only text and so say the same.
    fn as_structured(&self) -> Option<&Value> {
        self.structured.as_ref().filter(|_| self.blocks.iter().all(|block| block.text().is_some()))
    }

    /// The structured form if that stands for all of it, and else an object with `content` as MCP has it.
    pub fn to_json(&self) -> Value {
        self.as_structured().cloned().unwrap_or_else(|| {
            let mut whole = json!({ "content": Value::from_iter(self.blocks.iter().map(Block::to_json)) });
            self.structured.iter().for_each(|structured| whole["structuredContent"] = structured.clone());
            whole
        })
    }

    /// The texts that an MCP client gets and that [`Self::to_json`] lacks.
    pub fn texts_left_out(&self) -> Vec<&str> {
        let Some(structured) = self.as_structured() else { return Vec::new() };
        let is_field =
            |text: &&str| structured.as_object().is_some_and(|fields| fields.values().any(|field| field == text));
        self.blocks.iter().filter_map(Block::text).filter(|text| !is_field(text)).collect()
    }

    /// For a reader that takes only text. Bytes are named, and left out.
    pub fn to_text(&self) -> String {
        let describe = |block: &Block| match (block.text(), &block.bytes) {
            (Some(text), _) => text.into(),
            (None, Some(bytes)) => format!("[{} bytes that are not text: {}]", bytes.len(), block.fields),
            (None, None) => block.fields.to_string(),
        };
        Vec::from_iter(self.blocks.iter().map(describe)).join("\n")
    }

    /// Every part that is JSON.
    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.blocks.iter_mut().map(|block| &mut block.fields).chain(&mut self.structured)
    }
}
