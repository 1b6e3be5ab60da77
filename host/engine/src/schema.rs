//! Fits the schema of an answer to what providers can enforce, which is a part of JSON Schema.

use serde_json::{Value, json};

use crate::json::{Fields, list, text};

/// OpenAI's description of a format. It refuses a strict request outright unless the schema is of a narrow form.
pub(crate) fn format(schema: &Value) -> Value {
    json!({ "name": "answer", "schema": schema, "strict": schema["type"] == "object" && is_strict(schema) })
}

fn is_strict(schema: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return false };
    let is_closed = || {
        let is_required = |name: &String| list(&schema["required"]).iter().any(|required| required == name);
        schema["additionalProperties"] == false
            && schema["properties"].as_object().is_some_and(|properties| properties.keys().all(is_required))
    };
    let is_supported = |(keyword, value): (&String, &Value)| match keyword.as_str() {
        "type" | "enum" | "const" | "required" | "additionalProperties" | "title" | "description" => true,
        "properties" | "$defs" => value.as_object().is_some_and(|schemas| schemas.values().all(is_strict)),
        "anyOf" => list(value).iter().all(is_strict),
        "items" => is_strict(value),
        "$ref" => keywords.len() == 1,
        _ => false,
    };
    ["type", "anyOf", "$ref"].iter().any(|keyword| keywords.contains_key(*keyword))
        && (!allows(schema, "object") || is_closed())
        && (!allows(schema, "array") || keywords.contains_key("items"))
        && keywords.iter().all(is_supported)
}

/// The schema as Anthropic takes it: objects are closed, and rules that it cannot enforce are described instead.
/// `None` if the schema allows values of any type, or objects with any keys, which that form cannot say.
pub(crate) fn closed(schema: &Value) -> Option<Value> {
    let (mut kept, mut described) = (Fields::new(), Fields::new());
    for (keyword, value) in schema.as_object()? {
        let value = match keyword.as_str() {
            "type" | "enum" | "const" | "required" | "title" | "description" | "$ref" => value.clone(),
            "properties" | "$defs" | "definitions" => {
                let schemas = value.as_object()?.iter().map(|(name, schema)| Some((name.clone(), closed(schema)?)));
                Value::Object(schemas.collect::<Option<_>>()?)
            }
            "anyOf" | "oneOf" | "allOf" => list(value).iter().map(closed).collect::<Option<_>>()?,
            "items" => closed(value)?,
            "additionalProperties" if value.is_object() => return None,
            "additionalProperties" | "$schema" | "$id" => continue,
            _ => {
                described.insert(keyword.clone(), value.clone());
                continue;
            }
        };
        kept.insert(if keyword == "oneOf" { "anyOf".into() } else { keyword.clone() }, value);
    }
    if allows(schema, "object") {
        let properties = schema["properties"].as_object()?;
        if !list(&schema["required"]).iter().all(|name| properties.contains_key(text(name))) {
            return None;
        }
        kept.insert("additionalProperties".into(), false.into());
    }
    if !described.is_empty() {
        let description = format!("{} {}", text(&schema["description"]), Value::Object(described));
        kept.insert("description".into(), description.trim_start().into());
    }
    let is_typed =
        ["type", "enum", "const", "anyOf", "allOf", "$ref"].iter().any(|keyword| kept.contains_key(*keyword));
    is_typed.then(|| kept.into())
}

/// A system prompt that asks in words for what a provider cannot be made to enforce.
pub(crate) fn in_words(system: &str, schema: &Value) -> String {
    format!("{system}\n\nGive your final answer as JSON alone, fitting this JSON Schema: {schema}").trim_start().into()
}

fn allows(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || list(&schema["type"]).iter().any(|own| own == kind)
}
