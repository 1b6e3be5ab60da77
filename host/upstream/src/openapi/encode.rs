//! How OpenAPI writes a value in a query, a header or a form.

use serde_json::Value;

/// A scalar as text, and anything else as JSON.
fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The style `simple`, of paths and headers.
pub(super) fn simple(value: &Value) -> String {
    joined(value, ",")
}

fn joined(value: &Value, separator: &str) -> String {
    match value {
        Value::Array(items) => Vec::from_iter(items.iter().map(text)).join(separator),
        Value::Object(fields) => {
            Vec::from_iter(fields.iter().flat_map(|(key, field)| [key.clone(), text(field)])).join(separator)
        }
        scalar => text(scalar),
    }
}

/// How one parameter of a query or one field of a form is written.
#[derive(Clone, Copy)]
pub(super) enum Style {
    /// A list repeats the name. An object is written as for `Brackets`.
    Repeated,
    /// An object's keys are parameters of their own.
    Spread,
    /// One value, with this between its items.
    Joined(&'static str),
    /// `name[key][0]=value`, at any depth.
    Brackets,
    /// One value in JSON.
    Json,
}

impl Style {
    /// `described` is a parameter, or the encoding of a field.
    pub(super) fn of(described: &Value) -> Self {
        let explodes = described["explode"].as_bool();
        match described["style"].as_str() {
            _ if described.get("content").is_some() || described["contentType"] == "application/json" => Self::Json,
            Some("deepObject") => Self::Brackets,
            Some("spaceDelimited") if explodes != Some(true) => Self::Joined(" "),
            Some("pipeDelimited") if explodes != Some(true) => Self::Joined("|"),
            _ if explodes == Some(false) => Self::Joined(","),
            _ if described.get("in").is_some() => Self::Spread,
            _ => Self::Repeated,
        }
    }

    /// Adds the names and the texts for `value`. `null` has none.
    pub(super) fn write(self, name: &str, value: &Value, pairs: &mut Vec<(String, String)>) {
        match (self, value) {
            (_, Value::Null) => {}
            (Self::Json, _) => pairs.push((name.into(), value.to_string())),
            (Self::Joined(separator), _) => pairs.push((name.into(), joined(value, separator))),
            (Self::Repeated | Self::Spread, Value::Array(items)) if !items.iter().any(Value::is_object) => {
                pairs.extend(items.iter().map(|item| (name.into(), text(item))));
            }
            (Self::Spread, Value::Object(fields)) => {
                fields.iter().for_each(|(key, field)| Self::Repeated.write(key, field, pairs))
            }
            (_, Value::Object(fields)) => {
                fields.iter().for_each(|(key, field)| Self::Brackets.write(&format!("{name}[{key}]"), field, pairs))
            }
            (_, Value::Array(items)) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(place, item)| Self::Brackets.write(&format!("{name}[{place}]"), item, pairs));
            }
            (_, scalar) => pairs.push((name.into(), text(scalar))),
        }
    }
}

/// A `multipart/form-data` body and its media type. The fields in `files` are sent as files that have their names.
pub(super) fn multipart(pairs: &[(String, String)], is_file: impl Fn(&str) -> bool) -> (String, Vec<u8>) {
    // No caller can guess it, and so none can end a part early.
    let boundary = uuid::Uuid::new_v4().simple().to_string();
    let mut body = String::new();
    for (name, value) in pairs {
        let quoted = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        let file = if is_file(name) { format!("; filename=\"{quoted}\"") } else { String::new() };
        body += &format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{quoted}\"{file}\r\n\r\n{value}\r\n");
    }
    (format!("multipart/form-data; boundary={boundary}"), format!("{body}--{boundary}--\r\n").into())
}
