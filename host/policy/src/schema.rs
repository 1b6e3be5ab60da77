//! Checks values against a tool's JSON Schemas.

use std::sync::OnceLock;

use cofferdam_internal_grant::Output;
use cofferdam_internal_text::{did_you_mean, shorten};
use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::reason::{Reason, Status};
use crate::stop::Stop;

const MAX_FAULTS: usize = 3;
const MAX_ARGUMENT_BYTES: usize = 16 << 20;
const MAX_ARGUMENT_DEPTH: usize = 64;
const MAX_ARGUMENT_VALUES: usize = 250_000;

/// Compiled by its first use, so that listing tools compiles nothing. No `$ref` is ever fetched.
pub struct Schema {
    schema: Value,
    /// Whether its tool checks values too, so that a part which is written in another dialect can be left to it.
    is_foreign: bool,
    validator: OnceLock<Result<Validator, BadSchema>>,
}

/// What is wrong with a schema itself.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSchema(String);

/// JSON text that would take far more memory as values than it does as text.
#[derive(Debug, thiserror::Error)]
#[error("the arguments hold more than {MAX_ARGUMENT_VALUES} values; pass a file instead")]
pub struct TooManyValues;

impl Schema {
    /// A schema whose faults show at its first use.
    pub fn new(schema: Value) -> Self {
        Self { schema, is_foreign: false, validator: OnceLock::new() }
    }

    /// An upstream's schema. If it is not valid, it is used without its patterns and unknown types.
    pub fn foreign(schema: Value) -> Self {
        Self { is_foreign: true, ..Self::new(schema) }
    }

    /// A schema that is known to be valid.
    ///
    /// # Errors
    /// What is wrong with it.
    pub fn checked(schema: Value) -> Result<Self, BadSchema> {
        let schema = Self::new(schema);
        schema.validator()?;
        Ok(schema)
    }

    /// As it was given.
    pub fn json(&self) -> &Value {
        &self.schema
    }

    /// Judges the arguments of a call of `tool`.
    ///
    /// # Errors
    /// They do not fit, or the schema is not valid.
    pub fn check_arguments(&self, tool: &str, arguments: &Value) -> Result<(), Stop> {
        match self.mismatch(arguments).map_err(|error| bad_schema(tool, &error))? {
            Some(why) => Err(Stop::invalid(Reason::Arguments, format!("bad arguments for {tool}: {why}"))),
            None => Ok(()),
        }
    }

    /// Judges what `tool` has returned.
    ///
    /// # Errors
    /// It does not fit, or the schema is not valid.
    pub fn check_output(&self, tool: &str, output: Option<&Output>) -> Result<(), Stop> {
        let mismatch = match output {
            Some(Output::Json(value)) => self.mismatch(value),
            Some(Output::Text(text)) => self.mismatch(&text.as_str().into()),
            Some(Output::Content(content)) => self.mismatch(content.structured.as_ref().unwrap_or(&Value::Null)),
            Some(Output::Image { .. }) | None => self.mismatch(&Value::Null),
        };
        let Some(why) = mismatch.map_err(|error| bad_schema(tool, &error))? else { return Ok(()) };
        let message = format!("{tool} returned what its own output schema forbids: {why}");
        Err(Stop::new(Status::Error, Reason::OutputSchema, message))
    }

    /// The ways in which `value` does not fit, or what is wrong with the schema.
    pub fn faults(&self, value: &Value) -> Option<String> {
        self.mismatch(value).unwrap_or_else(|error| Some(error.to_string()))
    }

    fn validator(&self) -> Result<&Validator, BadSchema> {
        let compile = || {
            let compiled = jsonschema::validator_for(&self.schema).or_else(|error| {
                if self.is_foreign { jsonschema::validator_for(&without_dialect(&self.schema)) } else { Err(error) }
            });
            compiled.map_err(|error| BadSchema(shorten(&error.to_string(), 300).into()))
        };
        self.validator.get_or_init(compile).as_ref().map_err(Clone::clone)
    }

    /// Names each faulty field. Values are left out, since they can be long or private.
    fn mismatch(&self, value: &Value) -> Result<Option<String>, BadSchema> {
        let validator = self.validator()?;
        if validator.is_valid(value) {
            return Ok(None);
        }
        // Collecting every error of a huge value takes memory, so only a small one gets more than its first.
        let faults: Vec<String> = match measure(value, MAX_ARGUMENT_DEPTH) {
            Some(..=65_536) => {
                validator.iter_errors(value).take(MAX_FAULTS).map(|error| self.describe(&error)).collect()
            }
            _ => validator.validate(value).err().iter().map(|error| self.describe(error)).collect(),
        };
        Ok(Some(faults.join("; ")))
    }

    fn describe(&self, error: &ValidationError<'_>) -> String {
        let path = error.instance_path().to_string().trim_start_matches('/').replace('/', ".");
        match error.kind() {
            // For an optional value, the branch that is not `null` has the useful complaint.
            ValidationErrorKind::AnyOf { context } if context.len() == 2 && !context[0].is_empty() => {
                self.describe(&context[0][0])
            }
            ValidationErrorKind::AdditionalProperties { unexpected } if path.is_empty() => {
                let known: Vec<&str> = self.schema["properties"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| name.as_str())
                    .collect();
                let name = shorten(unexpected.first().map_or("", String::as_str), 64);
                if known.is_empty() {
                    return format!("`{name}` is not taken, nor is anything else");
                }
                format!("`{name}` is not one of ({}){}", known.join(", "), did_you_mean(&name, known.iter().copied()))
            }
            _ => {
                let subject = if path.is_empty() { "the value".into() } else { format!("`{}`", shorten(&path, 100)) };
                let text = error.masked_with(subject.as_str()).to_string();
                let text =
                    if path.is_empty() || text.contains(&subject) { text } else { format!("in {subject}, {text}") };
                shorten(&text, 400).into()
            }
        }
    }
}

/// `schema` without what descriptions often have from Ruby, Python or Swagger 2.
fn without_dialect(schema: &Value) -> Value {
    let is_dialect = |keyword: &str, value: &Value| match (keyword, value.as_str()) {
        ("type", Some(name)) => name.parse::<jsonschema::JsonType>().is_err(),
        (keyword, text) => keyword == "pattern" && text.is_some(),
    };
    match schema {
        Value::Array(parts) => parts.iter().map(without_dialect).collect(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(keyword, value)| !is_dialect(keyword, value));
            let is_data = |keyword: &str| ["enum", "const"].contains(&keyword);
            kept.map(|(keyword, value)| {
                (keyword, if is_data(keyword) { value.clone() } else { without_dialect(value) })
            })
            .collect()
        }
        other => other.clone(),
    }
}

fn bad_schema(tool: &str, error: &BadSchema) -> Stop {
    Stop::invalid(Reason::Plugin, format!("a schema of {tool} is not valid, which its author has to mend: {error}"))
}

/// Counts the values in JSON text by its commas and brackets, before it is parsed.
///
/// # Errors
/// It holds too many.
pub fn check_json_size(text: &[u8]) -> Result<(), TooManyValues> {
    if text.len() <= MAX_ARGUMENT_VALUES {
        return Ok(());
    }
    let (mut values, mut in_string, mut bytes) = (0, false, text.iter());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    if values <= MAX_ARGUMENT_VALUES { Ok(()) } else { Err(TooManyValues) }
}

/// Gives about the size of `arguments` in bytes.
///
/// # Errors
/// They are no object, or are too large or too deep to look at any further.
pub fn check_bounds(arguments: &Value) -> Result<usize, Stop> {
    let why = match measure(arguments, MAX_ARGUMENT_DEPTH) {
        None => format!("the arguments are nested deeper than {MAX_ARGUMENT_DEPTH} levels"),
        Some(bytes) if bytes > MAX_ARGUMENT_BYTES => "the arguments are larger than 16 MiB; pass a file instead".into(),
        Some(_) if !arguments.is_object() => "the arguments must be a JSON object".into(),
        Some(bytes) => return Ok(bytes),
    };
    Err(Stop::invalid(Reason::Arguments, why))
}

/// About the size of `value` as JSON, unless it is deeper than `depth`.
fn measure(value: &Value, depth: usize) -> Option<usize> {
    match value {
        Value::String(text) => Some(text.len() + 2),
        Value::Array(items) => items.iter().map(|item| Some(measure(item, depth.checked_sub(1)?)? + 1)).sum(),
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| Some(key.len() + 4 + measure(field, depth.checked_sub(1)?)?)).sum()
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => Some(2),
    }
}
