//! The plugins `python` and `js`, which `interpreters/build` makes. `LICENSES.md` lists what they hold.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.

/// One plugin. None of it is read until a config names it.
pub struct Interpreter {
    /// The name of the plugin.
    pub name: &'static str,
    /// The component, compressed with Zstandard.
    pub packed: &'static [u8],
    /// The SHA-256 of the component itself, in hex.
    pub digest: &'static str,
    /// What it describes, as the host's cache has that.
    pub outline: &'static str,
}

macro_rules! built {
    ($name:literal) => {
        Interpreter {
            name: $name,
            packed: include_bytes!(concat!("../built/", $name, ".wasm.zst")),
            digest: include_str!(concat!("../built/", $name, ".sha256")),
            outline: include_str!(concat!("../built/", $name, ".json")),
        }
    };
}

/// Both of them.
pub static INTERPRETERS: [Interpreter; 2] = [built!("js"), built!("python")];
