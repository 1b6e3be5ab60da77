//! JSON Schemas from WIT types.

use serde_json::{Map, Value, json};
use wasmtime::component::Type;

/// Types can share parts, so a small component could otherwise describe an enormous schema.
const MAX_TYPES: usize = 5000;

pub(super) fn object(properties: Value, required: Vec<&str>) -> Map<String, Value> {
    let fields = [
        ("type", "object".into()),
        ("properties", properties),
        ("required", required.into()),
        ("additionalProperties", false.into()),
    ];
    fields.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// The input and output schemas of a function, unless one of its types has no JSON form.
pub(super) fn of_function(
    params: &[(String, Type)],
    result: Option<&Type>,
) -> Option<(Map<String, Value>, Option<Value>)> {
    let mut schemas = Schemas { budget: MAX_TYPES, is_output: false };
    let input = schemas.record(params.iter().map(|(name, ty)| (name.as_str(), ty.clone())))?;
    schemas.is_output = true;
    let output = match result {
        Some(Type::Result(result)) => {
            schemas.or_null(result.err())?;
            result.ok()
        }
        result => result.cloned(),
    };
    match output {
        None | Some(Type::String) => Some((input, None)),
        Some(ty) => Some((input, Some(schemas.of(&ty)?))),
    }
}

struct Schemas {
    budget: usize,
    is_output: bool,
}

impl Schemas {
    fn of(&mut self, ty: &Type) -> Option<Value> {
        self.budget = self.budget.checked_sub(1)?;
        let integer = |minimum: i64, maximum: u64| json!({ "type": "integer", "minimum": minimum, "maximum": maximum });
        Some(match ty {
            Type::Bool => json!({ "type": "boolean" }),
            Type::U8 => integer(0, u8::MAX.into()),
            Type::U16 => integer(0, u16::MAX.into()),
            Type::U32 => integer(0, u32::MAX.into()),
            Type::U64 => integer(0, u64::MAX),
            Type::S8 => integer(i8::MIN.into(), i8::MAX as u64),
            Type::S16 => integer(i16::MIN.into(), i16::MAX as u64),
            Type::S32 => integer(i32::MIN.into(), i32::MAX as u64),
            Type::S64 => integer(i64::MIN, i64::MAX as u64),
            Type::Float32 | Type::Float64 if self.is_output => {
                json!({ "anyOf": [{ "type": "number" }, { "enum": ["NaN", "inf", "-inf"] }] })
            }
            Type::Float32 | Type::Float64 => json!({ "type": "number" }),
            Type::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Type::String => json!({ "type": "string" }),
            Type::List(list) => json!({ "type": "array", "items": self.of(&list.ty())? }),
            Type::Record(record) => self.record(record.fields().map(|field| (field.name, field.ty)))?.into(),
            Type::Tuple(tuple) => {
                let items: Vec<Value> = tuple.types().map(|ty| self.of(&ty)).collect::<Option<_>>()?;
                json!({ "type": "array", "minItems": items.len(), "maxItems": items.len(), "prefixItems": items })
            }
            Type::Enum(cases) => json!({ "type": "string", "enum": cases.names().collect::<Vec<_>>() }),
            Type::Flags(flags) => {
                let name = json!({ "type": "string", "enum": flags.names().collect::<Vec<_>>() });
                json!({ "type": "array", "items": name, "uniqueItems": true })
            }
            Type::Option(option) => json!({ "anyOf": [self.of(&option.ty())?, { "type": "null" }] }),
            Type::Variant(variant) => {
                let cases = variant.cases().map(|case| self.case(case.name, case.ty));
                json!({ "oneOf": cases.collect::<Option<Vec<_>>>()? })
            }
            Type::Result(result) => {
                let ok = object(json!({ "ok": self.or_null(result.ok())? }), vec!["ok"]);
                json!({ "oneOf": [ok, object(json!({ "err": self.or_null(result.err())? }), vec!["err"])] })
            }
            _ => return None,
        })
    }

    fn or_null(&mut self, ty: Option<Type>) -> Option<Value> {
        ty.map_or(Some(json!({ "type": "null" })), |ty| self.of(&ty))
    }

    fn case(&mut self, name: &str, payload: Option<Type>) -> Option<Map<String, Value>> {
        let required = if matches!(payload, None | Some(Type::Option(_))) { vec!["tag"] } else { vec!["tag", "val"] };
        Some(object(json!({ "tag": { "type": "string", "const": name }, "val": self.or_null(payload)? }), required))
    }

    fn record<'a>(&mut self, fields: impl Iterator<Item = (&'a str, Type)>) -> Option<Map<String, Value>> {
        let (mut properties, mut required) = (Map::new(), Vec::new());
        for (name, ty) in fields {
            properties.insert(name.into(), self.of(&ty)?);
            if !matches!(ty, Type::Option(_)) {
                required.push(name);
            }
        }
        Some(object(properties.into(), required))
    }
}
