//! Turns a schema of a description into a JSON Schema that stands alone.

use serde_json::{Map, Value, json};

use super::document::Document;

/// A few references can stand for a huge schema. Beyond these bounds a part takes any value, and the API checks it.
const MAX_PARTS: usize = 2_000;
const MAX_DEPTH: usize = 12;
/// The keywords that are kept as they are. Examples, extensions and hints for other tools would only cost a model tokens.
const PLAIN: [&str; 19] = [
    "type",
    "description",
    "enum",
    "const",
    "default",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "minProperties",
    "maxProperties",
];

pub(super) struct Converter<'a> {
    document: &'a Document,
    /// The references that lead to the part at hand.
    open: Vec<&'a str>,
    parts: usize,
}

impl<'a> Converter<'a> {
    pub(super) fn new(document: &'a Document) -> Self {
        Self { document, open: Vec::new(), parts: 0 }
    }

    pub(super) fn convert(&mut self, schema: &'a Value) -> Result<Value, String> {
        self.at_depth(schema, 0)
    }

    fn at_depth(&mut self, schema: &'a Value, depth: usize) -> Result<Value, String> {
        self.parts += 1;
        let Some(fields) = schema.as_object().filter(|_| depth < MAX_DEPTH && self.parts < MAX_PARTS) else {
            return Ok(if schema.is_boolean() { schema.clone() } else { json!({}) });
        };
        let mut converted = match schema["$ref"].as_str() {
            Some(reference) if !self.open.contains(&reference) => {
                self.open.push(reference);
                let target = self.at_depth(self.document.target(reference)?, depth + 1);
                self.open.pop();
                if let Value::Object(target) = target? { target } else { Map::new() }
            }
            _ => Map::new(),
        };
        for (keyword, value) in fields {
            let value = match (keyword.as_str(), value) {
                ("items" | "additionalProperties", part) if !part.is_array() => self.at_depth(part, depth + 1)?,
                ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(parts)) if !parts.is_empty() => {
                    parts.iter().map(|part| self.at_depth(part, depth + 1)).collect::<Result<_, _>>()?
                }
                ("properties", Value::Object(properties)) => {
                    let sent = Vec::from_iter(properties.iter().filter(|(_, property)| !self.is_read_only(property)));
                    let each = sent
                        .into_iter()
                        .map(|(name, property)| Ok((name.clone(), self.at_depth(property, depth + 1)?)));
                    each.collect::<Result<Map<_, _>, String>>()?.into()
                }
                ("required", Value::Array(names)) => {
                    let is_sent = |name: &&str| !self.is_read_only(&schema["properties"][*name]);
                    std::collections::BTreeSet::from_iter(names.iter().filter_map(Value::as_str).filter(is_sent))
                        .into_iter()
                        .collect()
                }
                (keyword, value) if PLAIN.contains(&keyword) => value.clone(),
                _ => continue,
            };
            // Real descriptions have choices that overlap, so that a valid value fits more than one.
            let is_choice = keyword == "oneOf" && !fields.contains_key("anyOf");
            converted.insert(if is_choice { "anyOf".into() } else { keyword.clone() }, value);
        }
        modernise(&mut converted, schema["nullable"] == true);
        Ok(converted.into())
    }

    /// Such a property is in replies, and is not sent.
    fn is_read_only(&self, property: &Value) -> bool {
        property["readOnly"] == true || self.document.resolve(property).is_ok_and(|target| target["readOnly"] == true)
    }
}

/// Rewrites what OpenAPI 3.0 spells otherwise than JSON Schema does.
fn modernise(schema: &mut Map<String, Value>, is_nullable: bool) {
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(exclusive).is_some_and(Value::is_boolean)
            && schema.shift_remove(exclusive) == Some(true.into())
            && let Some(bound) = schema.shift_remove(bound)
        {
            schema.insert(exclusive.into(), bound);
        }
    }
    for (keyword, value) in schema.iter_mut().filter(|_| is_nullable) {
        match (keyword.as_str(), value) {
            ("type", kind) if kind.is_string() => *kind = json!([kind, "null"]),
            ("enum", Value::Array(values)) if !values.contains(&Value::Null) => values.push(Value::Null),
            ("anyOf", Value::Array(choices)) => choices.push(json!({ "type": "null" })),
            _ => {}
        }
    }
}

/// The properties and the required names of a schema that says no more of an object than those, by itself or by `allOf`.
pub(super) fn plain_object(schema: &Value) -> Option<(Map<String, Value>, Vec<Value>)> {
    let is_object = schema.get("type").is_none_or(|kind| kind == "object" || kind[0] == "object");
    let is_open = schema.get("additionalProperties").is_some_and(|more| *more != false);
    if !is_object || is_open || schema.get("anyOf").is_some() || schema.get("oneOf").is_some() {
        return None;
    }
    let mut properties = schema["properties"].as_object().cloned().unwrap_or_default();
    let mut required = schema["required"].as_array().cloned().unwrap_or_default();
    for part in schema["allOf"].as_array().into_iter().flatten() {
        let (more, more_required) = plain_object(part)?;
        properties.extend(more);
        required.extend(more_required);
    }
    Some((properties, required))
}
