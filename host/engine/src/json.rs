//! Lenient reading of JSON. Servers that share a protocol differ on what is absent, null or empty.

use serde::Serialize;
use serde_json::{Map, Value};

pub(crate) type Fields = Map<String, Value>;

pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The fields of an object that are neither null nor `known`.
pub(crate) fn other_fields(value: &Value, known: &[&str]) -> Fields {
    let fields = value.as_object().into_iter().flatten();
    let others = fields.filter(|(name, value)| !value.is_null() && !known.contains(&name.as_str()));
    others.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// `object`, and each of `fields` that it lacks.
pub(crate) fn with_fields(mut object: Value, fields: Fields) -> Value {
    if let Value::Object(own) = &mut object {
        for (name, value) in fields {
            own.entry(name).or_insert(value);
        }
    }
    object
}

/// A request's text. Its tools are no part of `fields`, since to copy their schemas would take longer than all the rest.
pub(crate) fn with_tools(fields: Value, tools: Vec<impl Serialize>) -> serde_json::Result<String> {
    #[derive(Serialize)]
    struct Body<Tool> {
        #[serde(flatten)]
        fields: Value,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tools: Vec<Tool>,
    }
    serde_json::to_string(&Body { fields, tools })
}

/// Adds a piece to a field that is streamed as text.
pub(crate) fn append(fields: &mut Fields, name: &str, piece: &str) {
    match fields.get_mut(name) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => _ = fields.insert(name.into(), piece.into()),
    }
}

/// A call's arguments as JSON text, whether they came as that or as a value.
pub(crate) fn argument_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
