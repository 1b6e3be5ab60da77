//! Runs one script until it has nothing left to do.

use std::cell::RefCell;
use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::{Context, Ctx, Function, Object, Persistent, Promise, Runtime, Value};

use crate::modules;

/// The promises that have been rejected with nothing to catch that, each with its reason.
type Rejections = Rc<RefCell<Vec<[Persistent<Value<'static>>; 2]>>>;

/// The value of the script, or its exception in words.
pub(crate) fn run(code: &str) -> Result<serde_json::Value, String> {
    let runtime = Runtime::new().map_err(|error| error.to_string())?;
    let (rejections, context) = (Rejections::default(), Context::full(&runtime).map_err(|error| error.to_string())?);
    modules::install_loader(&runtime);
    let noted = rejections.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, is_handled| {
        let [promise, reason] = [promise, reason].map(|value| Persistent::save(&ctx, value));
        if is_handled {
            noted.borrow_mut().retain(|[other, _]| *other != promise)
        } else {
            noted.borrow_mut().push([promise, reason])
        }
    })));
    let ended = context.with(|ctx| finish(&ctx, code, &rejections).map_err(|error| describe(&ctx, &error, code)));
    // The instance ends with the call, so freeing each object would only take time.
    std::mem::forget((context, runtime, rejections));
    serde_json::from_str(&ended?).map_err(|error| format!("the value of the script cannot be given as JSON: {error}"))
}

fn evaluate<'js>(ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Promise<'js>> {
    let mut options = EvalOptions::default();
    (options.strict, options.promise, options.filename) = (false, true, Some("script".into()));
    ctx.eval_with_options(code, options)
}

/// A script has no `import` and no `return` of its own, so one that does not compile is tried with those rewritten.
fn start<'js>(ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Promise<'js>> {
    let rewrite = |how, code: &str| modules::function(ctx, "syntax", how)?.call::<_, String>((code,));
    let ends_in_brace = code.trim_end().trim_end_matches(';').ends_with('}');
    let code = if ends_in_brace { rewrite("withObjectAtEnd", code)? } else { code.into() };
    evaluate(ctx, &code).or_else(|_| {
        ctx.catch();
        let code = rewrite("withoutImports", &code)?;
        evaluate(ctx, &code).or_else(|_| {
            let error = ctx.catch();
            let message = error.as_object().and_then(|error| error.get::<_, String>("message").ok());
            match message.is_some_and(|message| message.starts_with("return not in a function")) {
                true => evaluate(ctx, &rewrite("asFunctionCall", &code)?),
                false => Err(ctx.throw(error)),
            }
        })
    })
}

fn finish(ctx: &Ctx<'_>, code: &str, rejections: &Rejections) -> rquickjs::Result<String> {
    modules::define_globals(ctx)?;
    let whole = start(ctx, code)?;
    let value = loop {
        if let Err(failed) = ctx.drain_jobs() {
            return Err(ctx.throw(failed.into_value(ctx)?));
        }
        let value =
            whole.result::<Object<'_>>().transpose()?.map(|ended| ended.get::<_, Value<'_>>("value")).transpose()?;
        let value = match value.as_ref().and_then(Value::as_promise) {
            Some(promise) => promise.result().transpose()?,
            None => value,
        };
        if let Some([_, reason]) = rejections.borrow().first() {
            return Err(ctx.throw(reason.clone().restore(ctx)?));
        }
        let has_run_timer = modules::is_loaded("timers") && modules::function(ctx, "timers", "runNext")?.call(())?;
        if !has_run_timer {
            break value.ok_or_else(|| {
                rquickjs::Exception::throw_message(ctx, "the script awaits something that nothing will do")
            })?;
        }
    };
    // The commonest values need no module.
    match value {
        _ if value.is_undefined() || value.is_null() => Ok("null".into()),
        _ if let Some(number) = value.as_int() => Ok(number.to_string()),
        _ => modules::function(ctx, "values", "asJson")?.call((value,)),
    }
}

fn describe(ctx: &Ctx<'_>, error: &rquickjs::Error, code: &str) -> String {
    let thrown = Some(ctx.catch()).filter(|_| error.is_exception());
    let worded = |thrown| {
        modules::function(ctx, "syntax", "describe")
            .and_then(|describe: Function<'_>| describe.call((thrown, code)))
            .ok()
    };
    thrown.and_then(worded).unwrap_or_else(|| error.to_string())
}
