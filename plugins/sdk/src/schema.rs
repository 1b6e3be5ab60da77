//! JSON Schemas from Rust types. A model reads them on every turn, so they hold only what helps it or the validator.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::description;

/// The schema of a tool's arguments, as JSON text.
pub fn input_schema<T: JsonSchema>() -> String {
    let mut schema = settings().for_deserialize().into_generator().into_root_schema_for::<T>();
    // Some model APIs refuse an object schema that has no `properties`.
    schema.ensure_object().entry("properties").or_insert_with(|| Map::new().into());
    text(schema)
}

pub(crate) fn output_schema<T: JsonSchema>() -> String {
    text(settings().for_serialize().into_generator().into_root_schema_for::<T>())
}

/// Makes a default that cannot be serialised a compile error. Schemars would leave it out of the schema in silence,
/// and the host reads it there to bind a capability.
pub fn shown_in_schema<T: Serialize>(default: T) -> T {
    default
}

fn settings() -> SchemaSettings {
    let mut settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(tidy));
    settings.meta_schema = None;
    settings.inline_subschemas = true;
    settings
}

fn text(mut schema: Schema) -> String {
    schema.ensure_object().shift_remove("title");
    schema.to_value().to_string()
}

fn tidy(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = description::from_doc_comment(text);
    }
    // Validators ignore or refuse the formats that schemars gives to numbers; bounds say the same in standard words.
    let bounds: Option<(i64, u64)> = match schema.get("format").and_then(Value::as_str) {
        Some("int32") => Some((i32::MIN.into(), i32::MAX as u64)),
        Some("int64") => Some((i64::MIN, i64::MAX as u64)),
        Some("int") => Some((isize::MIN as i64, isize::MAX as u64)),
        Some("uint32") => Some((0, u32::MAX.into())),
        Some("uint64") => Some((0, u64::MAX)),
        Some("uint") => Some((0, usize::MAX as u64)),
        // Schemars bounds the narrow integers itself.
        Some("int8" | "int16" | "int128" | "uint8" | "uint16" | "uint128" | "float" | "double") => None,
        _ => return,
    };
    schema.shift_remove("format");
    if let Some((minimum, maximum)) = bounds {
        schema.entry("minimum").or_insert(minimum.into());
        schema.entry("maximum").or_insert(maximum.into());
    }
}
