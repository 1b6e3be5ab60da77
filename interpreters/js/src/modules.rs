//! The modules that stand behind the globals of a script.

use std::cell::RefCell;

use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::Declared;
use rquickjs::object::{Accessor, Property};
use rquickjs::{Ctx, Exception, Function, Module, Object, Result, Runtime, Value};

use crate::native::Native;

const SOURCES: [(&str, &str); 13] = [
    ("buffer", include_str!("../modules/buffer.js")),
    ("console", include_str!("../modules/console.js")),
    ("descriptors", include_str!("../modules/descriptors.js")),
    ("encoding", include_str!("../modules/encoding.js")),
    ("fs", include_str!("../../../host/package/runtime/js/fs.js")),
    ("locale", include_str!("../modules/locale.js")),
    ("node", include_str!("../modules/node.js")),
    ("syntax", include_str!("../modules/syntax.js")),
    ("timers", include_str!("../modules/timers.js")),
    ("tools", include_str!("../modules/tools.js")),
    ("url", include_str!("../modules/url.js")),
    ("values", include_str!("../modules/values.js")),
    ("wasi-files", include_str!("../../../host/package/runtime/js/wasi-files.js")),
];
/// By module, the exports that are globals.
const GLOBALS: [(&str, &[&str]); 7] = [
    ("buffer", &["Buffer"]),
    ("console", &["console"]),
    ("encoding", &["TextEncoder", "TextDecoder"]),
    ("node", &["fs", "require", "fetch", "crypto"]),
    ("timers", &["setTimeout", "setInterval", "setImmediate", "clearTimeout", "clearInterval", "clearImmediate"]),
    ("tools", &["tools", "ToolError"]),
    ("url", &["URL", "URLSearchParams"]),
];
/// QuickJS has these, and ignores the locale in them.
const OF_LOCALE: [(&str, &[&str]); 4] = [
    ("BigInt", &["toLocaleString"]),
    ("Date", &["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]),
    ("Number", &["toLocaleString"]),
    ("String", &["localeCompare"]),
];

thread_local! {
    static LOADED: RefCell<Vec<&'static str>> = const { RefCell::new(Vec::new()) };
}

struct BuiltIn;

impl Resolver for BuiltIn {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let bare = name.trim_start_matches("node:").trim_start_matches("./").trim_end_matches(".js");
        match bare {
            _ if name.starts_with("wasi:filesystem/") => Ok("descriptors".into()),
            "fs" | "buffer" | "url" => Ok(bare.into()),
            _ if base != "script" => Ok(bare.into()),
            _ => Err(Exception::throw_message(
                ctx,
                &format!("there is no module '{name}' to import; `require` has fs, path, url and buffer"),
            )),
        }
    }
}

impl Loader for BuiltIn {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js, Declared>> {
        if name == "native" {
            return Module::declare_def::<Native, _>(ctx.clone(), name);
        }
        let (name, source) =
            SOURCES.into_iter().find(|(known, _)| *known == name).ok_or_else(|| rquickjs::Error::new_loading(name))?;
        LOADED.with_borrow_mut(|loaded| loaded.push(name));
        Module::declare(ctx.clone(), name, source)
    }
}

pub(crate) fn install_loader(runtime: &Runtime) {
    runtime.set_loader(BuiltIn, BuiltIn);
}

pub(crate) fn is_loaded(module: &str) -> bool {
    LOADED.with_borrow(|loaded| loaded.contains(&module))
}

/// No module awaits, so each is ready once it has been evaluated, and no job of the script runs meanwhile.
fn export<'js>(ctx: &Ctx<'js>, module: &str, name: &str) -> Result<Value<'js>> {
    let source = format!("export {{ {name} }} from '{module}'");
    let (module, evaluated) = Module::declare(ctx.clone(), format!("{module}.{name}"), source)?.eval()?;
    evaluated.result::<()>().transpose()?;
    module.namespace()?.get(name)
}

/// A function that a module exports. It is looked up only once.
pub(crate) fn function<'js>(ctx: &Ctx<'js>, module: &str, name: &str) -> Result<Function<'js>> {
    let (globals, key) = (ctx.globals(), format!("{module}.{name}"));
    if !globals.contains_key(&key)? {
        globals.prop(&key, Property::from(export(ctx, module, name)?))?;
    }
    globals.get(key)
}

/// Gives `owner` a property that loads `module` when it is first read, and that a script can replace like any other.
fn define_lazily<'js>(owner: &Object<'js>, module: &'static str, name: &'static str) -> Result<()> {
    let settle =
        move |owner: &Object<'js>, value: Value<'js>| owner.prop(name, Property::from(value).configurable().writable());
    let (read, written) = (owner.clone(), owner.clone());
    let get =
        move |ctx: Ctx<'js>| export(&ctx, module, name).and_then(|value| settle(&read, value.clone()).map(|()| value));
    owner.prop(name, Accessor::new(get, move |value: Value<'js>| settle(&written, value)).configurable())
}

pub(crate) fn define_globals(ctx: &Ctx<'_>) -> Result<()> {
    let globals = ctx.globals();
    for (module, names) in GLOBALS {
        names.iter().try_for_each(|name| define_lazily(&globals, module, name))?;
    }
    for (class, names) in OF_LOCALE {
        let prototype = globals.get::<_, Object<'_>>(class)?.get("prototype")?;
        names.iter().try_for_each(|name| define_lazily(&prototype, "locale", name))?;
    }
    Ok(())
}
