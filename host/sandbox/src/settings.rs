//! `wasi:config/store`, which components written for other hosts read in place of the environment. It holds the same
//! values as the environment, so it needs no grant of its own.

use wasmtime::StoreContextMut;
use wasmtime::component::{ComponentType, Linker, Lower};
use wasmtime_wasi::cli::WasiCliView;
use wasmtime_wasi::p2::bindings::cli::environment::Host;

use crate::guest::Guest;

/// Drafts have no compatible versions, so each is linked by name.
const INTERFACES: [&str; 2] = ["wasi:config/store@0.2.0-draft", "wasi:config/store@0.2.0-rc.1"];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the interface has this error type, and our store never fails")]
enum Error {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    for interface in INTERFACES {
        let mut store = linker.instance(interface)?;
        store.func_wrap("get", |mut guest: StoreContextMut<'_, Guest>, (key,): (String,)| {
            let all = guest.data_mut().cli().get_environment()?;
            Ok((Ok::<_, Error>(all.into_iter().find(|(name, _)| *name == key).map(|(_, value)| value)),))
        })?;
        store.func_wrap("get-all", |mut guest: StoreContextMut<'_, Guest>, (): ()| {
            Ok((Ok::<_, Error>(guest.data_mut().cli().get_environment()?),))
        })?;
    }
    Ok(())
}
