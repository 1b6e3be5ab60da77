//! The module `native`: what the modules in JavaScript cannot do themselves.

use std::io::Write;
use std::time::Duration;

use rquickjs::module::{Declarations, Exports, ModuleDef};
use rquickjs::prelude::Func;
use rquickjs::{Ctx, Exception, Result, TypedArray};
use serde_json::{Value, json};
use url::{Url, quirks};

use crate::files;

pub(crate) struct Native;

impl ModuleDef for Native {
    fn declare(declarations: &Declarations<'_>) -> Result<()> {
        let names = ["print", "sleep", "call", "search", "encode", "decode", "random", "parseUrl", "files"];
        names.into_iter().try_for_each(|name| declarations.declare(name).map(drop))
    }

    fn evaluate<'js>(ctx: &Ctx<'js>, exports: &Exports<'js>) -> Result<()> {
        exports.export("print", Func::from(print))?;
        exports.export(
            "sleep",
            Func::from(|milliseconds: f64| std::thread::sleep(Duration::from_micros((milliseconds * 1e3) as u64))),
        )?;
        exports.export("call", Func::from(call))?;
        exports.export("search", Func::from(|words: String| json!(cofferdam_sdk::search_tools(&words)).to_string()))?;
        exports.export("encode", Func::from(|ctx: Ctx<'js>, text: String| TypedArray::<u8>::new_copy(ctx, text)))?;
        exports.export("decode", Func::from(decode))?;
        let random = |ctx: Ctx<'js>, count: u32| {
            TypedArray::<u8>::new_copy(ctx, wasip2::random::random::get_random_bytes(count.into()))
        };
        exports.export("random", Func::from(random))?;
        exports.export("parseUrl", Func::from(parse_url))?;
        exports.export("files", files::functions(ctx)?).map(drop)
    }
}

fn print(is_error: bool, text: String) {
    _ = if is_error {
        std::io::stderr().write_all(text.as_bytes())
    } else {
        std::io::stdout().write_all(text.as_bytes())
    };
}

/// JSON with the `output`, or with the `status`, `reason` and `message` of a failure.
fn call(ctx: Ctx<'_>, tool: String, arguments: String) -> Result<String> {
    let arguments: Value =
        serde_json::from_str(&arguments).map_err(|error| Exception::throw_type(&ctx, &error.to_string()))?;
    Ok(match cofferdam_sdk::call(&tool, arguments) {
        Ok(output) => format!("{{\"output\":{output}}}"),
        Err(error) => json!({ "status": error.status, "reason": error.reason, "message": error.message }).to_string(),
    })
}

/// The name of the encoding, and the text. A byte order mark is kept.
fn decode<'js>(ctx: Ctx<'js>, bytes: TypedArray<'js, u8>, label: String, is_fatal: bool) -> Result<Vec<String>> {
    let unknown = || Exception::throw_range(&ctx, &format!("the encoding \"{label}\" is not supported"));
    let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(unknown)?;
    let bytes = files::bytes_of(&bytes);
    match encoding.decode_without_bom_handling(&bytes) {
        (_, true) if is_fatal => Err(Exception::throw_type(&ctx, &format!("the data is not valid {label}"))),
        (text, _) => Ok(vec![encoding.name().to_lowercase(), text.into()]),
    }
}

/// The parts of a URL as JSON, once `part` has been set to `value`. `None` if it is no URL.
fn parse_url(text: String, base: Option<String>, part: String, value: String) -> Option<String> {
    let base = base.map(|base| Url::parse(&base)).transpose().ok()?;
    let url = &mut Url::options().base_url(base.as_ref()).parse(&text).ok()?;
    // As the standard says, a value that does not fit its part is ignored.
    match part.as_str() {
        "href" => quirks::set_href(url, &value).ok()?,
        "protocol" => _ = quirks::set_protocol(url, &value),
        "username" => _ = quirks::set_username(url, &value),
        "password" => _ = quirks::set_password(url, &value),
        "host" => _ = quirks::set_host(url, &value),
        "hostname" => _ = quirks::set_hostname(url, &value),
        "port" => _ = quirks::set_port(url, &value),
        "pathname" => quirks::set_pathname(url, &value),
        "search" => quirks::set_search(url, &value),
        "hash" => quirks::set_hash(url, &value),
        _ => {}
    }
    let parts = json!({
        "href": quirks::href(url),
        "origin": quirks::origin(url),
        "protocol": quirks::protocol(url),
        "username": quirks::username(url),
        "password": quirks::password(url),
        "host": quirks::host(url),
        "hostname": quirks::hostname(url),
        "port": quirks::port(url),
        "pathname": quirks::pathname(url),
        "search": quirks::search(url),
        "hash": quirks::hash(url),
    });
    Some(parts.to_string())
}
