//! A server's tools and results in the host's terms.

use std::sync::Arc;

use cofferdam_internal_grant::{Block, Content, Output};
use rmcp::model::{CallToolResult, Tool};
use serde_json::Value;

use crate::call::Failure;
use crate::definition::Definition;

pub(super) fn definition(tool: Tool) -> Definition {
    let mut input_schema = Arc::unwrap_or_clone(tool.input_schema);
    // Arguments are always an object, and some servers leave that unsaid.
    input_schema.insert("type".into(), "object".into());
    Definition {
        name: tool.name.into(),
        description: tool.description.map(Into::into).or(tool.title).unwrap_or_default(),
        input_schema,
        output_schema: tool.output_schema.map(|schema| Arc::unwrap_or_clone(schema).into()),
        hints_read_only: tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true)),
        request: None,
    }
}

/// The plainest output that holds all of a result.
pub(super) fn output(result: CallToolResult) -> Result<Output, Failure> {
    let blocks = result.content.iter().flat_map(serde_json::to_value).map(Block::new).collect();
    let mut content = Content { blocks, structured: result.structured_content };
    if result.is_error == Some(true) {
        let structured = content.structured.as_ref().filter(|_| content.blocks.is_empty());
        return Err(Failure::Tool(structured.map_or_else(|| content.to_text(), Value::to_string)));
    }
    let repeats = |block: &Block, value: &Value| {
        block.text().and_then(|text| serde_json::from_str(text).ok()).as_ref() == Some(value)
    };
    Ok(match (&mut content.blocks[..], &mut content.structured) {
        ([], None) => Output::Text(String::new()),
        ([], Some(value)) => Output::Json(value.take()),
        ([only], Some(value)) if repeats(only, value) => Output::Json(value.take()),
        ([only], None) if only.text().is_some() => Output::Text(only.text().unwrap_or_default().into()),
        ([Block { fields, bytes: Some(data) }], None) if fields["type"] == "image" => Output::Image {
            media_type: fields["mimeType"].as_str().unwrap_or_default().into(),
            data: std::mem::take(data),
        },
        _ => Output::Content(content),
    })
}
