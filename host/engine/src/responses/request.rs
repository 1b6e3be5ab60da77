//! The body of a request.

use serde::Serialize;
use serde_json::{Value, json};

use crate::chat::{Prompt, ToolSpec};
use crate::history::{Entry, Part, entries, is_plain};
use crate::json::{Fields, with_fields, with_tools};
use crate::schema;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Fields, strict: bool },
}

pub(crate) fn write(mut body: Value, prompt: Prompt<'_>, origin: &str) -> serde_json::Result<String> {
    // Reasoning then travels in the history, as the `encrypted_content` that comes by default.
    body["store"] = false.into();
    if !prompt.system.trim().is_empty() {
        body["instructions"] = prompt.system.into();
    }
    if let Some(schema) = prompt.schema {
        body["text"]["format"] = schema::format(schema);
        body["text"]["format"]["type"] = "json_schema".into();
    }
    let mut input = Vec::new();
    for entry in entries(prompt.messages, origin, is_plain) {
        match entry {
            Entry::User(text) => input.push(json!({ "role": "user", "content": text })),
            Entry::Model(parts) => input.extend(parts.into_iter().map(item)),
            Entry::Results(results) => {
                input.extend(results.iter().map(
                    |result| json!({ "type": "function_call_output", "call_id": result.id, "output": result.text }),
                ))
            }
        }
    }
    body["input"] = input.into();
    // Tools are strict unless told otherwise, which makes every optional argument a required one.
    let tools = prompt.tools.iter().map(|ToolSpec { name, description, input_schema }| Tool::Function {
        name,
        description,
        parameters: input_schema,
        strict: false,
    });
    with_tools(body, tools.collect())
}

fn item(part: Part<'_>) -> Value {
    match part {
        Part::Kept(item) => item.into(),
        Part::Text(text, fields) => {
            let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
            with_fields(json!({ "type": "message", "role": "assistant", "content": content }), fields)
        }
        Part::Call { id, name, arguments, fields } => {
            let arguments = arguments.to_string();
            with_fields(json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments }), fields)
        }
    }
}
