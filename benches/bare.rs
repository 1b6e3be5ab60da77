//! Wasmtime with the sandbox's pool and async calls, stock WASI, and no limit, check or record.

use std::path::{Path, PathBuf};

use wasmtime::component::{Component, ComponentExportIndex, InstancePre, Linker, ResourceTable};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Store};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxView, WasiView};

struct Guest {
    wasi: WasiCtx,
    table: ResourceTable,
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

pub struct Bare {
    pre: InstancePre<Guest>,
    echo: ComponentExportIndex,
    read: ComponentExportIndex,
    docs: PathBuf,
}

impl Bare {
    pub fn new(wasm: &[u8], docs: &Path) -> Self {
        let mut pool = PoolingAllocationConfig::new();
        pool.linear_memory_keep_resident(1 << 20).table_keep_resident(1 << 20).pagemap_scan(Enabled::Auto);
        let engine = Engine::new(Config::new().allocation_strategy(pool).concurrency_support(false)).unwrap();
        let (component, mut linker) = (Component::new(&engine, wasm).unwrap(), Linker::new(&engine));
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).unwrap();
        let documents = component.get_export_index(None, "example:typed/documents");
        Self {
            pre: linker.instantiate_pre(&component).unwrap(),
            echo: component.get_export_index(None, "echo").unwrap(),
            read: component.get_export_index(documents.as_ref(), "read-file").unwrap(),
            docs: docs.into(),
        }
    }

    pub async fn echo(&self, text: &str) -> String {
        let mut store =
            Store::new(self.pre.engine(), Guest { wasi: WasiCtx::builder().build(), table: ResourceTable::new() });
        let instance = self.pre.instantiate_async(&mut store).await.unwrap();
        let echo = instance.get_typed_func::<(&str,), (String,)>(&mut store, self.echo).unwrap();
        echo.call_async(&mut store, (text,)).await.unwrap().0
    }

    pub async fn read(&self, path: &str) -> String {
        let mut wasi = WasiCtx::builder();
        wasi.allow_blocking_current_thread(true).preopened_dir(&self.docs, "docs", FsPerms::ReadOnly).unwrap();
        let mut store = Store::new(self.pre.engine(), Guest { wasi: wasi.build(), table: ResourceTable::new() });
        let instance = self.pre.instantiate_async(&mut store).await.unwrap();
        let read = instance.get_typed_func::<(&str,), (Result<String, String>,)>(&mut store, self.read).unwrap();
        read.call_async(&mut store, (path,)).await.unwrap().0.unwrap()
    }
}
