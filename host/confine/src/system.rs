//! The system's program files, which every confined program can read.
//!
//! `/usr` and `/etc` are not shown whole. Containers keep projects in `/usr/src`, and `/etc` holds keys and passwords.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The directories of an installation that hold code and its data.
pub(crate) const PARTS_OF_PREFIX: [&str; 8] = ["bin", "sbin", "lib", "lib32", "lib64", "libexec", "share", "include"];
const SETTINGS: [&str; 16] = [
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "fonts",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "os-release",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "timezone",
];
/// Debian keeps part of these runtimes in `/etc`, under names that end in a version.
const RUNTIMES: [&str; 2] = ["python3", "java-"];
pub(crate) const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
pub(crate) const PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// Those that this machine has. Some are symbolic links.
pub(crate) static PATHS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let code =
        ["/", "/usr", "/usr/local"].into_iter().flat_map(|top| PARTS_OF_PREFIX.map(|part| Path::new(top).join(part)));
    let settings = SETTINGS.iter().map(|name| Path::new("/etc").join(name));
    let runtimes = std::fs::read_dir("/etc").into_iter().flatten().flatten().filter_map(|entry| {
        RUNTIMES.iter().any(|start| entry.file_name().to_string_lossy().starts_with(start)).then(|| entry.path())
    });
    code.chain(settings).chain(runtimes).chain(["/nix/store".into()]).filter(|path| path.exists()).collect()
});

/// Whether `path`, which has no link in it, is one of them or lies in one.
pub(crate) fn holds(path: &Path) -> bool {
    PATHS.iter().any(|system| path.starts_with(system))
}

/// The directories of the system's `npm`. Some libraries have it install more code wherever they find it, and fail if that
/// does, though they would have done without.
pub(crate) fn npm() -> BTreeSet<PathBuf> {
    let programs =
        PATH.iter().flat_map(|dir| Path::new(dir).join("npm").canonicalize()).filter(|program| holds(program));
    programs
        .filter_map(|program| program.ancestors().skip(1).find(|dir| dir.ends_with("npm")).map(Into::into))
        .collect()
}
