//! The three shapes of a plugin: how each is recognised, described and called.

mod command;
mod exports;
#[cfg(test)]
mod fuzz;
mod native;
mod preview1;
mod schema;
mod values;

pub(crate) use preview1::{as_component, link};
use serde_json::Value;
use wasmtime::Store;
use wasmtime::component::{Component, InstancePre, Val};

use crate::call::{Failure, Output};
use crate::docs::{Docs, Section};
use crate::guest::{Guest, Start};
use crate::limits::Limits;
use crate::manifest::{Ask, Manifest, Scope, Tool};
use crate::plugin::LoadError;

/// What a guest may hand the host at once besides its result, such as one write.
const HOSTCALL_SLACK: u64 = 16 << 20;
/// Each value in a list of a WIT result takes about this many times its JSON in the host's memory.
const VALUE_OVERHEAD: u64 = 24;

pub(crate) enum Shape {
    Native(native::Native),
    Exports(Vec<exports::Function>),
    Command(command::Command),
}

/// A call's arguments, in the form that its shape takes.
pub(crate) enum Input<'a> {
    Native { native: &'a native::Native, name: &'a str, arguments: String, limit: u64 },
    Export { function: &'a exports::Function, params: Vec<Val>, limit: u64 },
    Command(&'a command::Command),
}

/// How a guest came back.
pub(crate) enum Returned {
    Output(Output),
    Failed(Failure),
    /// A command ended with this code.
    Exit(i32),
}

impl Shape {
    /// The shape of a component, its tools as far as its types tell them, and the exports that were left out.
    pub(crate) fn of(pre: &InstancePre<Guest>, docs: &Section) -> Result<(Self, Manifest, Vec<String>), LoadError> {
        let component = pre.component();
        let docs = Docs::new(docs, component);
        let description = docs.of_plugin();
        let manifest = |tools| Manifest { description, tools };
        if let Some(native) = native::Native::find(pre)? {
            return Ok((Self::Native(native), manifest(Vec::new()), Vec::new()));
        }
        let asks = asks_of_imports(component);
        let (functions, tools, skipped) = exports::find(component, &asks, &docs);
        match command::Command::find(component) {
            // Some toolchains add `wasi:cli/run` to every component, so functions of its own come first.
            Some(command) if tools.is_empty() => {
                Ok((Self::Command(command), manifest(vec![command::tool(asks)]), skipped))
            }
            _ => Ok((Self::Exports(functions), manifest(tools), skipped)),
        }
    }

    pub(crate) fn prepare<'a>(
        &'a self,
        tool: &'a Tool,
        index: usize,
        arguments: &Value,
        limits: &Limits,
    ) -> Result<(Start, Input<'a>), String> {
        let limit = limits.output;
        let (start, input, result_bytes) = match self {
            Self::Native(native) => (
                Start::default(),
                Input::Native { native, name: &tool.name, arguments: arguments.to_string(), limit },
                limit,
            ),
            Self::Exports(functions) => {
                let (function, bytes) = (&functions[index], limit.saturating_mul(VALUE_OVERHEAD));
                (Start::default(), Input::Export { function, params: function.params(arguments)?, limit }, bytes)
            }
            Self::Command(command) => (command::start(arguments)?, Input::Command(command), 0),
        };
        let hostcall_bytes = result_bytes.saturating_add(HOSTCALL_SLACK).try_into().unwrap_or(usize::MAX);
        Ok((Start { hostcall_bytes, ..start }, input))
    }

    pub(crate) async fn describe(
        &self,
        pre: &InstancePre<Guest>,
        store: &mut Store<Guest>,
    ) -> wasmtime::Result<Result<Manifest, String>> {
        let Self::Native(native) = self else { wasmtime::bail!("only a native plugin describes itself") };
        let instance = pre.instantiate_async(&mut *store).await?;
        native.describe(store, &instance).await
    }
}

impl Input<'_> {
    pub(crate) async fn run(self, pre: &InstancePre<Guest>, store: &mut Store<Guest>) -> wasmtime::Result<Returned> {
        let instance = pre.instantiate_async(&mut *store).await?;
        match self {
            Self::Native { native, name, arguments, limit } => {
                native.call(store, &instance, name, &arguments, limit).await
            }
            Self::Export { function, params, limit } => function.call(store, &instance, &params, limit).await,
            Self::Command(command) => command.run(store, &instance).await,
        }
    }
}

/// A component with no manifest asks for whatever it imports.
fn asks_of_imports(component: &Component) -> Vec<Ask> {
    let ty = component.component_type();
    let imports = |start: &str| ty.imports(component.engine()).any(|(name, _)| name.starts_with(start));
    let asks = [
        (imports("wasi:filesystem/"), Ask::Read(Scope::Granted)),
        (imports("wasi:filesystem/"), Ask::Write(Scope::Granted)),
        (imports("wasi:http/outgoing-handler"), Ask::Http { methods: Vec::new(), urls: Scope::Granted }),
        (imports("wasi:cli/environment") || imports("wasi:config/"), Ask::Env(None)),
    ];
    asks.into_iter().filter_map(|(imported, ask)| imported.then_some(ask)).collect()
}
