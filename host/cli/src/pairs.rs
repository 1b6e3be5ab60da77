//! `KEY=VALUE` arguments, typed by a tool's schema. What does not fit stays a string, for the gate to refuse by name.

use serde_json::{Map, Value};

/// Bounds `$ref` cycles and wide unions.
const MAX_SCHEMAS: usize = 64;

pub(crate) fn parse(pairs: &[String], schema: &Value) -> Result<Value, String> {
    let mut arguments = Map::new();
    for pair in pairs {
        let (key, text) = pair.split_once('=').ok_or_else(|| format!("`{pair}` is not KEY=VALUE"))?;
        let choices = choices(schema, &schema["properties"][key]);
        let list = choices.iter().find(|choice| allows(choice, "array"));
        let value = match (typed(text, &choices), list) {
            (Value::String(_), Some(list)) if !choices.iter().any(|choice| allows(choice, "string")) => {
                vec![typed(text, &self::choices(schema, &list["items"]))].into()
            }
            (value, _) => value,
        };
        let into_items = |value| match value {
            Value::Array(items) => items,
            value => vec![value],
        };
        let value = match arguments.remove(key) {
            None => value,
            Some(earlier) if list.is_some() || schema.is_null() => {
                into_items(earlier).into_iter().chain(into_items(value)).collect()
            }
            Some(_) => return Err(format!("`{key}` is given twice, and is not an array")),
        };
        arguments.insert(key.into(), value);
    }
    Ok(arguments.into())
}

/// `schema` and what it refers to or is a union of.
fn choices<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let mut found = vec![schema];
    for index in 0..MAX_SCHEMAS {
        let Some(&schema) = found.get(index) else { break };
        found.extend(schema["$ref"].as_str().and_then(|target| root.pointer(target.strip_prefix('#')?)));
        found.extend(["anyOf", "oneOf", "allOf"].iter().filter_map(|union| schema[union].as_array()).flatten());
    }
    found
}

fn allows(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|other| other == kind))
}

fn typed(text: &str, choices: &[&Value]) -> Value {
    let allowed = |kind| choices.iter().any(|choice| allows(choice, kind));
    let is_untyped = choices.iter().all(|choice| choice.get("type").is_none());
    if allowed("boolean")
        && !allowed("string")
        && let Ok(flag) = text.to_lowercase().parse::<bool>()
    {
        return flag.into();
    }
    match serde_json::from_str(text) {
        Ok(value @ Value::Array(_)) if allowed("array") => value,
        Ok(value @ Value::Object(_)) if allowed("object") => value,
        Ok(Value::String(_)) | Err(_) => text.into(),
        Ok(_) if allowed("string") => text.into(),
        Ok(value @ Value::Number(_)) if allowed("integer") || allowed("number") => value,
        Ok(Value::Null) if allowed("null") => Value::Null,
        Ok(value) if is_untyped => value,
        Ok(_) => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parsed(pairs: &str) -> Result<Value, String> {
        let schema = json!({
            "$defs": { "count": { "type": "integer" } },
            "properties": {
                "text": { "type": ["string", "null"] },
                "count": { "anyOf": [{ "$ref": "#/$defs/count" }, { "type": "null" }] },
                "flag": { "type": "boolean" },
                "words": { "type": "array", "items": { "type": "string" } },
                "sizes": { "type": "array", "items": { "type": "number" } },
                "point": { "type": "object" },
            },
        });
        parse(&pairs.split(' ').map(Into::into).collect::<Vec<_>>(), &schema)
    }

    #[test]
    fn a_value_takes_the_type_of_its_schema() {
        let expected = json!({ "text": "007", "count": u64::MAX, "flag": true, "point": { "x": 1 } });
        assert_eq!(parsed(r#"text=007 count=18446744073709551615 flag=True point={"x":1}"#), Ok(expected));
        assert_eq!(parsed("text=[1]=2 count=many"), Ok(json!({ "text": "[1]=2", "count": "many" })));
    }

    #[test]
    fn an_array_is_json_or_a_repeated_key() {
        assert_eq!(
            parsed(r#"words=1 words=["a","b"] sizes=2.5"#),
            Ok(json!({ "words": ["1", "a", "b"], "sizes": [2.5] }))
        );
        assert!(parsed("text=a text=b").is_err());
        assert!(parsed("text").is_err());
    }
}
