//! WIT values to and from JSON, in the forms that `schema` describes.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// The largest integer that a float is sure to hold exactly.
const MAX_EXACT: f64 = (1_u64 << 53) as f64;

pub(super) fn from_json(value: &Value, ty: &Type) -> Option<Val> {
    let payload =
        |value: &Value, ty: Option<Type>| ty.map_or(Some(None), |ty| Some(Some(from_json(value, &ty)?.into())));
    Some(match ty {
        Type::Bool => Val::Bool(value.as_bool()?),
        Type::U8 => Val::U8(integer(value)?),
        Type::U16 => Val::U16(integer(value)?),
        Type::U32 => Val::U32(integer(value)?),
        Type::U64 => Val::U64(integer(value)?),
        Type::S8 => Val::S8(integer(value)?),
        Type::S16 => Val::S16(integer(value)?),
        Type::S32 => Val::S32(integer(value)?),
        Type::S64 => Val::S64(integer(value)?),
        Type::Float32 => Val::Float32(Some(value.as_f64()? as f32).filter(|float| float.is_finite())?),
        Type::Float64 => Val::Float64(value.as_f64()?),
        Type::Char => Val::Char(value.as_str()?.parse().ok()?),
        Type::String => Val::String(value.as_str()?.into()),
        Type::List(list) => {
            let item_type = list.ty();
            Val::List(value.as_array()?.iter().map(|item| from_json(item, &item_type)).collect::<Option<_>>()?)
        }
        Type::Record(record) => {
            let fields =
                record.fields().map(|field| Some((field.name.into(), from_json(&value[field.name], &field.ty)?)));
            Val::Record(fields.collect::<Option<_>>()?)
        }
        Type::Tuple(tuple) => Val::Tuple(
            tuple.types().enumerate().map(|(index, ty)| from_json(&value[index], &ty)).collect::<Option<_>>()?,
        ),
        Type::Enum(_) => Val::Enum(value.as_str()?.into()),
        Type::Flags(_) => {
            Val::Flags(value.as_array()?.iter().map(|flag| Some(flag.as_str()?.into())).collect::<Option<_>>()?)
        }
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(payload(value, Some(option.ty()))?),
        Type::Variant(variant) => {
            let case = variant.cases().find(|case| value["tag"] == case.name)?;
            Val::Variant(case.name.into(), payload(&value["val"], case.ty)?)
        }
        Type::Result(result) => Val::Result(match value.get("ok") {
            Some(ok) => Ok(payload(ok, result.ok())?),
            None => Err(payload(value.get("err")?, result.err())?),
        }),
        _ => return None,
    })
}

/// JSON Schema counts `3.0` as an integer, so this does too, as far as a float is exact.
fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let whole =
        || value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() <= MAX_EXACT).map(|float| float as i128);
    value.as_number()?.as_i128().or_else(whole)?.try_into().ok()
}

pub(super) fn to_json(value: Val) -> Value {
    let payload = |value: Option<Box<Val>>| value.map_or(Value::Null, |value| to_json(*value));
    // JSON has no number for these, and `null` would pass for a missing value.
    let float = |float: f64| if float.is_finite() { float.into() } else { float.to_string().into() };
    match value {
        Val::Bool(value) => value.into(),
        Val::U8(value) => value.into(),
        Val::U16(value) => value.into(),
        Val::U32(value) => value.into(),
        Val::U64(value) => value.into(),
        Val::S8(value) => value.into(),
        Val::S16(value) => value.into(),
        Val::S32(value) => value.into(),
        Val::S64(value) => value.into(),
        // By way of its shortest decimal form, so that 0.1 does not become 0.10000000149.
        Val::Float32(value) => float(value.to_string().parse().unwrap_or(value.into())),
        Val::Float64(value) => float(value),
        Val::Char(value) => value.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => fields.into_iter().map(|(name, value)| (name, to_json(value))).collect(),
        Val::Flags(names) => names.into(),
        Val::Option(value) => payload(value),
        Val::Variant(tag, None) => json!({ "tag": tag }),
        Val::Variant(tag, value) => json!({ "tag": tag, "val": payload(value) }),
        Val::Result(Ok(value)) => json!({ "ok": payload(value) }),
        Val::Result(Err(value)) => json!({ "err": payload(value) }),
        // A function with any other type is not offered as a tool.
        _ => Value::Null,
    }
}
