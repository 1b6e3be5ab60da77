//! Reads a description, and finds its operations.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use cofferdam_internal_text::{read_text, shorten};
use percent_encoding::percent_decode_str;
use serde_json::Value;

const MAX_BYTES: u64 = 64 << 20;
const MAX_OPERATIONS: usize = 20_000;
/// A reference may lead to another.
const MAX_HOPS: usize = 32;
const METHODS: [&str; 7] = ["get", "put", "post", "delete", "options", "head", "patch"];

pub(super) struct Document(pub(super) Value);

/// One operation as the description has it.
pub(super) struct Described<'a> {
    pub(super) method: &'static str,
    pub(super) path: &'a str,
    /// The path's own entry, whose parameters hold for each of its operations.
    pub(super) item: &'a Value,
    pub(super) operation: &'a Value,
}

impl Document {
    pub(super) fn read(path: &Path) -> Result<Self, String> {
        let text = File::open(path).and_then(|file| read_text(file.take(MAX_BYTES))).map_err(|error| error.to_string());
        if path.metadata().is_ok_and(|meta| meta.len() > MAX_BYTES) {
            return Err("it is larger than 64 MiB".into());
        }
        Self::parse(&text?)
    }

    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let value: Value = if text.trim_start().starts_with('{') {
            serde_json::from_str(text).map_err(|error| format!("it is not valid JSON: {error}"))?
        } else {
            let yaml =
                yaml_serde::from_str(text).and_then(|mut yaml: yaml_serde::Value| yaml.apply_merge().map(|()| yaml));
            let yaml = yaml.map_err(|error| format!("it is not valid YAML: {error}"))?;
            serde_json::to_value(yaml).map_err(|error| format!("its YAML has no form in JSON: {error}"))?
        };
        // YAML reads `3.0` as a number.
        match value.get("openapi").map(Value::to_string) {
            Some(version) if ["3.0", "3.1"].iter().any(|known| version.trim_matches('"').starts_with(known)) => {
                Ok(Self(value))
            }
            Some(version) => Err(format!("it is OpenAPI {}, and only 3.0 and 3.1 are read", shorten(&version, 20))),
            None if value.get("swagger").is_some() => Err("it is Swagger 2; convert it to OpenAPI 3".into()),
            None => Err("it has no `openapi` at its top, so it is no OpenAPI description".into()),
        }
    }

    /// What a reference points at. Only this file is ever read.
    pub(super) fn target(&self, reference: &str) -> Result<&Value, String> {
        let shown = || shorten(reference, 200);
        let pointer = reference
            .strip_prefix('#')
            .ok_or_else(|| format!("it refers to `{}`, which is another file; bundle it into one", shown()))?;
        let found = self.0.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        found.ok_or_else(|| format!("it refers to `{}`, which is not there", shown()))
    }

    /// `value`, or what it refers to.
    pub(super) fn resolve<'a>(&'a self, mut value: &'a Value) -> Result<&'a Value, String> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = value["$ref"].as_str() else { return Ok(value) };
            value = self.target(reference)?;
        }
        Err("its references go round in a circle".into())
    }

    pub(super) fn operations(&self) -> Result<Vec<Described<'_>>, String> {
        let mut all = Vec::new();
        for (path, item) in self.0["paths"].as_object().into_iter().flatten().filter(|(path, _)| path.starts_with('/'))
        {
            let item = self.resolve(item)?;
            let found = METHODS.into_iter().filter(|method| item[method].is_object());
            all.extend(found.map(|method| Described { method, path, item, operation: &item[method] }));
        }
        match all.len() {
            0 => Err("it has no operation under `paths`".into()),
            1..=MAX_OPERATIONS => Ok(all),
            _ => Err(format!("it has more than {MAX_OPERATIONS} operations")),
        }
    }
}
