//! One operation: the arguments of its tool, and the request that they make.

use std::collections::{HashMap, HashSet};

use cofferdam_internal_grant::normalise_url;
use cofferdam_internal_http::OVERRIDES;
use cofferdam_internal_text::shorten;
use http::header::{ACCEPT, CONTENT_TYPE, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::utf8_percent_encode;
use serde_json::{Map, Value, json};
use url::{Position, Url};

use super::document::{Described, Document};
use super::encode::{self, Style};
use super::path::{RESERVED, Template};
use super::schema::{Converter, plain_object};
use crate::definition::Definition;

const MAX_DESCRIPTION: usize = 1_000;
/// The argument for a body whose fields cannot be arguments of their own.
const BODY: &str = "body";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data";
/// OpenAPI says to ignore the first three. The others belong to the connection.
const NOT_PARAMETERS: [&str; 8] = [
    "accept",
    "content-type",
    "authorization",
    "accept-encoding",
    "connection",
    "content-length",
    "host",
    "transfer-encoding",
];
/// Many frameworks obey this field of a query or a form in place of the method.
const METHOD_OVERRIDE: &str = "_method";

pub(super) struct Operation {
    pub(super) method: Method,
    pub(super) template: Template,
    parameters: Vec<Parameter>,
    body: Option<Body>,
    gives_json: bool,
}

struct Parameter {
    /// Its name among the tool's arguments, which differs from its own if two have that.
    argument: String,
    name: String,
    place: Place,
}

enum Place {
    Path,
    Query(Style),
    Header(HeaderName),
    Cookie,
}

struct Body {
    media_type: String,
    /// The arguments that are its fields. With `None`, the argument `body` is all of it.
    fields: Option<Vec<String>>,
    is_required: bool,
    styles: HashMap<String, Style>,
    /// The fields that are files.
    files: HashSet<String>,
}

/// The arguments of a tool.
#[derive(Default)]
struct Arguments {
    properties: Map<String, Value>,
    required: Vec<Value>,
}

impl Arguments {
    /// Returns the name that the argument has got.
    fn add(&mut self, name: &str, place: &str, mut schema: Value, described: &Value, is_required: bool) -> String {
        let name = if self.properties.contains_key(name) || (name == BODY && place != BODY) {
            format!("{name}_in_{place}")
        } else {
            name.into()
        };
        if let (Some(fields), Some(description)) = (schema.as_object_mut(), described["description"].as_str()) {
            fields.insert("description".into(), shorten(description, MAX_DESCRIPTION).into());
        }
        self.required.extend(is_required.then(|| name.as_str().into()));
        self.properties.insert(name.clone(), schema);
        name
    }
}

pub(super) fn is_json(media_type: &str) -> bool {
    let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    essence.ends_with("/json") || essence.ends_with("+json")
}

fn description(described: &Described<'_>, method: &Method) -> String {
    let texts = ["summary", "description"].map(|key| described.operation[key].as_str().unwrap_or_default().trim());
    let text = Vec::from_iter(texts.into_iter().filter(|text| !text.is_empty())).join("\n\n");
    let deprecated = if described.operation["deprecated"] == true { ", deprecated" } else { "" };
    format!("{}\n\n({method} {}{deprecated})", shorten(&text, MAX_DESCRIPTION), described.path).trim_start().into()
}

impl Operation {
    pub(super) fn new(
        document: &Document,
        described: &Described<'_>,
        secrets: &[String],
    ) -> Result<(Self, Definition), String> {
        let Described { path, item, operation, .. } = *described;
        let mut listed = Vec::<&Value>::new();
        for parameter in [item, operation].into_iter().filter_map(|owner| owner["parameters"].as_array()).flatten() {
            let parameter = document.resolve(parameter)?;
            listed.retain(|other| (&other["name"], &other["in"]) != (&parameter["name"], &parameter["in"]));
            listed.push(parameter);
        }
        let in_path = |name: &str| {
            listed.iter().copied().find(|parameter| parameter["in"] == "path" && parameter["name"] == name)
        };
        let template =
            Template::new(path, |name| in_path(name).is_some_and(|parameter| parameter["x-multi-segment"] == true));
        let (mut converter, mut arguments, mut parameters) =
            (Converter::new(document), Arguments::default(), Vec::<Parameter>::new());
        for name in template.parameters() {
            if parameters.iter().all(|parameter| parameter.name != name) {
                let parameter = in_path(name).unwrap_or(&Value::Null);
                let argument = arguments.add(name, "path", converter.convert(&parameter["schema"])?, parameter, true);
                parameters.push(Parameter { argument, name: name.into(), place: Place::Path });
            }
        }
        for parameter in &listed {
            let (name, location) =
                (parameter["name"].as_str().unwrap_or_default(), parameter["in"].as_str().unwrap_or_default());
            let is_free = |header: &HeaderName| !NOT_PARAMETERS.iter().chain(&OVERRIDES).any(|other| header == other);
            let place = match (location, HeaderName::try_from(name).ok().filter(is_free)) {
                _ if secrets.iter().any(|secret| secret.eq_ignore_ascii_case(name)) => continue,
                ("query", _) => Place::Query(Style::of(parameter)),
                ("header", Some(header)) => Place::Header(header),
                ("cookie", _) => Place::Cookie,
                _ => continue,
            };
            let typed =
                parameter["content"].as_object().and_then(|content| content.values().next()).unwrap_or(parameter);
            let argument = arguments.add(
                name,
                location,
                converter.convert(&typed["schema"])?,
                parameter,
                parameter["required"] == true,
            );
            parameters.push(Parameter { argument, name: name.into(), place });
        }
        let body = Body::new(document.resolve(&operation["requestBody"])?, &mut converter, &mut arguments)?;
        let method = Method::try_from(&*described.method.to_uppercase()).map_err(|error| error.to_string())?;
        let replies =
            operation["responses"].as_object().into_iter().flatten().filter(|(status, _)| status.starts_with('2'));
        let mut kinds = replies
            .flat_map(|(_, reply)| document.resolve(reply))
            .filter_map(|reply| reply["content"].as_object())
            .flatten();
        let schema = json!({ "type": "object", "properties": arguments.properties, "required": arguments.required, "additionalProperties": false });
        let tool = Definition {
            name: operation["operationId"].as_str().map_or_else(|| format!("{} {path}", described.method), Into::into),
            description: description(described, &method),
            input_schema: if let Value::Object(schema) = schema { schema } else { Map::new() },
            ..Definition::default()
        };
        Ok((
            Self { gives_json: kinds.any(|(kind, _)| kind == "application/json"), method, template, parameters, body },
            tool,
        ))
    }

    /// `rivals` are the paths of all operations with its method.
    pub(super) fn request(
        &self,
        base: &Url,
        arguments: &Value,
        rivals: &[&Template],
    ) -> Result<reqwest::Request, String> {
        let in_path = |name: &str| {
            self.parameters.iter().find(|parameter| matches!(parameter.place, Place::Path) && parameter.name == name)
        };
        let value_of = |name: &str| {
            in_path(name).map(|parameter| encode::simple(&arguments[&parameter.argument])).unwrap_or_default()
        };
        let path = self.template.fill(value_of, rivals)?;
        let mut url = normalise_url(&format!("{}{path}", base[..Position::AfterPath].trim_end_matches('/')))
            .map_err(|why| why.to_string())?;
        let (mut headers, mut query, mut cookies) = (HeaderMap::new(), Vec::new(), Vec::new());
        let encoded = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
        let header = |argument: &str, text: String| {
            HeaderValue::try_from(text)
                .map_err(|_| format!("`{argument}` goes in a header, so it cannot hold a line break"))
        };
        for Parameter { argument, name, place } in &self.parameters {
            match (place, &arguments[argument]) {
                (Place::Path, _) | (_, Value::Null) => {}
                (Place::Query(style), value) => style.write(name, value, &mut query),
                (Place::Header(name), value) => _ = headers.insert(name, header(argument, encode::simple(value))?),
                (Place::Cookie, value) => {
                    cookies.push(format!("{}={}", encoded(name), encoded(&encode::simple(value))))
                }
            }
        }
        check_no_override(&query)?;
        let pairs = base
            .query()
            .map(Into::into)
            .into_iter()
            .chain(query.iter().map(|(name, value)| format!("{}={}", encoded(name), encoded(value))));
        url.set_query(Some(&*Vec::from_iter(pairs).join("&")).filter(|query| !query.is_empty()));
        if !cookies.is_empty() {
            headers.insert(COOKIE, header("a cookie", cookies.join("; "))?);
        }
        headers.insert(
            ACCEPT,
            HeaderValue::from_static(if self.gives_json { "application/json, */*;q=0.5" } else { "*/*" }),
        );
        let mut request = reqwest::Request::new(self.method.clone(), url);
        if let Some((media_type, bytes)) = self.body.as_ref().map(|body| body.encode(arguments)).transpose()?.flatten()
        {
            headers.insert(CONTENT_TYPE, header(BODY, media_type)?);
            *request.body_mut() = Some(bytes.into());
        } else if !self.method.is_safe() && self.method != Method::DELETE {
            headers.insert(http::header::CONTENT_LENGTH, 0.into());
        }
        *request.headers_mut() = headers;
        Ok(request)
    }
}

fn check_no_override(pairs: &[(String, String)]) -> Result<(), String> {
    match pairs.iter().any(|(name, _)| name.eq_ignore_ascii_case(METHOD_OVERRIDE)) {
        true => Err(format!("`{METHOD_OVERRIDE}` could turn it into another operation")),
        false => Ok(()),
    }
}

impl Body {
    /// The fields of a plain object become arguments of their own, so that rules and targets can name them.
    fn new<'a>(
        described: &'a Value,
        converter: &mut Converter<'a>,
        arguments: &mut Arguments,
    ) -> Result<Option<Self>, String> {
        let rank = |kind: &str| {
            [is_json(kind), kind.starts_with(FORM), kind.starts_with(MULTIPART), true].iter().position(|fits| *fits)
        };
        let kinds = described["content"].as_object().into_iter().flatten();
        let Some((media_type, content)) = kinds.min_by_key(|(kind, _)| rank(kind)) else { return Ok(None) };
        let (schema, is_required) = (converter.convert(&content["schema"])?, described["required"] == true);
        let is_structured = rank(media_type) < Some(3) || (media_type == "*/*" && schema["type"] != "string");
        let files =
            schema["properties"].as_object().into_iter().flatten().filter(|(_, field)| field["format"] == "binary");
        let files = files.map(|(name, _)| name.clone()).collect();
        let is_free = |(fields, _): &(Map<String, Value>, _)| {
            !fields.is_empty() && fields.keys().all(|name| !arguments.properties.contains_key(name))
        };
        let fields = match plain_object(&schema).filter(is_free).filter(|_| is_structured) {
            Some((fields, required)) => {
                let names = Vec::from_iter(fields.keys().cloned());
                arguments.required.extend(
                    names.iter().map(|name| name.as_str().into()).filter(|name| is_required && required.contains(name)),
                );
                arguments.properties.extend(fields);
                Some(names)
            }
            None => {
                arguments.add(
                    BODY,
                    BODY,
                    if is_structured { schema } else { json!({ "type": "string" }) },
                    described,
                    is_required,
                );
                None
            }
        };
        let media_type = match media_type.contains('*') {
            true if is_structured => "application/json".into(),
            true => "application/octet-stream".into(),
            false => media_type.clone(),
        };
        let styles =
            content["encoding"].as_object().into_iter().flatten().map(|(name, how)| (name.clone(), Style::of(how)));
        Ok(Some(Self { media_type, fields, is_required, styles: styles.collect(), files }))
    }

    /// Its media type and its bytes, unless the call has no body.
    fn encode(&self, arguments: &Value) -> Result<Option<(String, Vec<u8>)>, String> {
        let value = match &self.fields {
            Some(names) => {
                let given =
                    Map::from_iter(names.iter().filter_map(|name| Some((name.clone(), arguments.get(name)?.clone()))));
                (self.is_required || !given.is_empty()).then_some(given.into())
            }
            None => arguments.get(BODY).cloned(),
        };
        let Some(value) = value else { return Ok(None) };
        if is_json(&self.media_type) {
            return Ok(Some((self.media_type.clone(), value.to_string().into())));
        }
        let (is_multipart, mut pairs) = (self.media_type.starts_with(MULTIPART), Vec::new());
        for (name, field) in value.as_object().into_iter().flatten() {
            let usual = if is_multipart && field.is_object() { Style::Json } else { Style::Repeated };
            self.styles.get(name).unwrap_or(&usual).write(name, field, &mut pairs);
        }
        check_no_override(&pairs)?;
        Ok(Some(match value {
            _ if is_multipart => encode::multipart(&pairs, |name| self.files.contains(name)),
            Value::String(text) if !self.media_type.starts_with(FORM) => (self.media_type.clone(), text.into()),
            _ => (
                self.media_type.clone(),
                url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().into(),
            ),
        }))
    }
}
