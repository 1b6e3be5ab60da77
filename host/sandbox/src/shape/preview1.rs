//! Wraps a WASI preview 1 module as a component, so that it meets the same filesystem as every other guest.

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as PREVIEW1, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER as ADAPTER,
};
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ImportSection, MemorySection, MemoryType, Module, RawSection};
use wasmparser::{Parser, Payload};
use wasmtime::component::Linker;
use wasmtime_wasi::I32Exit;
use wit_component::{ComponentEncoder, StringEncoding};

use crate::guest::Guest;
use crate::plugin::LoadError;

/// The adapter reduces exit codes to 0 and 1, so `proc_exit` goes to this import of the component instead.
const EXIT: &str = "preview-one-exit";

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.root().func_wrap(EXIT, |_, (code,): (i32,)| Err::<(), _>(I32Exit(code).into()))
}

/// A component as it is, or a module wrapped in one.
pub(crate) fn as_component(wasm: &[u8]) -> Result<Cow<'_, [u8]>, LoadError> {
    if Parser::is_component(wasm) {
        return Ok(wasm.into());
    }
    if !Parser::is_core_wasm(wasm) {
        return Err(LoadError::NotWasm);
    }
    let mut module = fit_for_adapter(wasm)?;
    let mut wrap = || {
        let mut resolve = wit_parser::Resolve::new();
        let wit = format!("package cofferdam:command; world exit {{ import {EXIT}: func(code: s32); }}");
        let package = resolve.push_str("exit.wit", &wit)?;
        let world = resolve.select_world(&[package], None)?;
        wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
        ComponentEncoder::default().module(&module)?.adapter(PREVIEW1, ADAPTER)?.encode()
    };
    wrap().map(Cow::Owned).map_err(|error| LoadError::NotCommand(error.root_cause().to_string()))
}

fn fit_for_adapter(wasm: &[u8]) -> Result<Vec<u8>, LoadError> {
    fn invalid(error: impl ToString) -> LoadError {
        LoadError::Invalid(error.to_string())
    }
    let mut module = Module::new();
    for payload in Parser::new(0).parse_all(wasm) {
        let payload = payload.map_err(invalid)?;
        if let Payload::ImportSection(imports) = payload {
            let mut section = ImportSection::new();
            for import in imports.into_imports() {
                let import = import.map_err(invalid)?;
                let (from, name) = match (import.module, import.name) {
                    (PREVIEW1, "proc_exit") => ("$root", EXIT),
                    (from, name) if from == PREVIEW1 || from.starts_with("wasi:") => (from, name),
                    (from, name) => return Err(LoadError::Import(format!("`{name}` from `{from}`"))),
                };
                section.import(from, name, RoundtripReencoder.entity_type(import.ty).map_err(invalid)?);
            }
            module.section(&section);
        } else if let Payload::MemorySection(memories) = payload {
            // The adapter grows the memory to make room for itself. The memory limit still bounds it.
            let mut section = MemorySection::new();
            for memory in memories {
                let memory = RoundtripReencoder.memory_type(memory.map_err(invalid)?).map_err(invalid)?;
                section.memory(MemoryType { maximum: memory.maximum.filter(|_| memory.shared), ..memory });
            }
            module.section(&section);
        } else if let Some((id, range)) = payload.as_section() {
            module.section(&RawSection { id, data: wasm.get(range).ok_or_else(|| invalid("a section is cut short"))? });
        }
    }
    Ok(module.finish())
}
