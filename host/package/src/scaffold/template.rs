//! The files of a new project.
//!
//! A package cannot hold a second `Cargo.toml`, so those end in `.in`. `templates/vendor` is made of links to the SDK's
//! real source, which `cargo package` follows.

use crate::build::Language;

/// Stands for the plugin's name. It is a name itself, so that linters can read the templates.
const PLACEHOLDER: &str = "plugin-name";

/// Each file's path in the project, and its text.
macro_rules! files {
    ($dir:literal: $($path:literal),+) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/", $dir, $path)))),+]
    };
}

type Files = &'static [(&'static str, &'static str)];

const RUST: Files = files!("rust/": "Cargo.toml.in", "src/lib.rs", "tests.toml", "gitignore");
const PYTHON: Files =
    files!("python/": "app.py", "world.wit", "sidecar.toml", "tests.toml", "requirements.txt", "gitignore");
const JS: Files = files!("js/": "app.js", "world.wit", "sidecar.toml", "tests.toml", "package.json", "gitignore");
const TS: Files =
    files!("ts/": "app.ts", "world.wit", "sidecar.toml", "tests.toml", "package.json", "tsconfig.json", "gitignore");
const SDK: Files = files!("":
    "vendor/Cargo.lock.in",
    "vendor/Cargo.toml.in",
    "vendor/LICENSE-MIT",
    "vendor/sdk/Cargo.toml.in",
    "vendor/sdk/src/bindings.rs",
    "vendor/sdk/src/calls.rs",
    "vendor/sdk/src/component.rs",
    "vendor/sdk/src/cut.rs",
    "vendor/sdk/src/description.rs",
    "vendor/sdk/src/error.rs",
    "vendor/sdk/src/http.rs",
    "vendor/sdk/src/lib.rs",
    "vendor/sdk/src/output.rs",
    "vendor/sdk/src/registry.rs",
    "vendor/sdk/src/schema.rs",
    "vendor/sdk/wit/calls/calls.wit",
    "vendor/sdk/wit/outcome/outcome.wit",
    "vendor/sdk/wit/plugin.wit",
    "vendor/sdk-macro/Cargo.toml.in",
    "vendor/sdk-macro/src/argument.rs",
    "vendor/sdk-macro/src/capability.rs",
    "vendor/sdk-macro/src/expand.rs",
    "vendor/sdk-macro/src/lib.rs"
);

/// Paths within the project, and their contents.
pub(super) fn files(language: Language, name: &str) -> Vec<(&'static str, String)> {
    let (own, vendored): (Files, Files) = match language {
        Language::Rust => (RUST, SDK),
        Language::Python => (PYTHON, &[]),
        Language::Js => (JS, &[]),
        Language::Ts => (TS, &[]),
    };
    let own = own.iter().map(|(path, text)| (*path, text.replace(PLACEHOLDER, name)));
    let vendored = vendored.iter().map(|(path, text)| (*path, (*text).to_owned()));
    let place = |(path, text): (&'static str, String)| match path {
        "gitignore" => (".gitignore", text),
        // The first build keeps the versions that the SDK is tested with, and drops what only the bundled plugins use.
        "vendor/Cargo.lock.in" => ("Cargo.lock", text),
        "vendor/Cargo.toml.in" => ("vendor/Cargo.toml", sdk_workspace(&text)),
        _ => (path.trim_end_matches(".in"), text),
    };
    own.chain(vendored).map(place).collect()
}

/// The workspace that the SDK inherits from, without the bundled plugins and their profiles.
fn sdk_workspace(original: &str) -> String {
    let lines = original.lines().skip_while(|line| !line.starts_with("[workspace."));
    let inherited: Vec<&str> = lines.take_while(|line| !line.starts_with("[profile")).collect();
    format!(
        "# The SDK of Cofferdam {}, which is on no registry.\n\
         [workspace]\nresolver = \"3\"\nmembers = [\"sdk\", \"sdk-macro\"]\n\n{}",
        env!("CARGO_PKG_VERSION"),
        inherited.join("\n")
    )
}
