//! The calls of `wasi:filesystem` that `fs` needs. Each failure is thrown as the name that WASI has for it.

use std::fs::{self, File, FileType};
use std::io::{self, ErrorKind, Write};
use std::time::UNIX_EPOCH;

use rquickjs::prelude::Func;
use rquickjs::{Ctx, IntoJs, Object, Result, TypedArray};
use serde_json::json;

fn thrown<T>(ctx: &Ctx<'_>, result: io::Result<T>) -> Result<T> {
    let name = |error: &io::Error| match error.kind() {
        ErrorKind::AlreadyExists => "exist",
        ErrorKind::CrossesDevices => "cross-device",
        ErrorKind::DirectoryNotEmpty => "not-empty",
        ErrorKind::InvalidFilename => "name-too-long",
        ErrorKind::InvalidInput => "invalid",
        ErrorKind::IsADirectory => "is-directory",
        ErrorKind::NotADirectory => "not-directory",
        ErrorKind::NotFound => "no-entry",
        ErrorKind::PermissionDenied => "access",
        ErrorKind::ReadOnlyFilesystem => "read-only",
        ErrorKind::ResourceBusy => "busy",
        ErrorKind::StorageFull => "insufficient-space",
        _ => "io",
    };
    result.or_else(|error| Err(ctx.throw(name(&error).into_js(ctx)?)))
}

fn kind(kind: FileType) -> &'static str {
    match kind {
        _ if kind.is_dir() => "directory",
        _ if kind.is_symlink() => "symbolic-link",
        _ if kind.is_file() => "regular-file",
        _ => "unknown",
    }
}

#[expect(unsafe_code, reason = "rquickjs has no safe way to read an array as a whole")]
pub(crate) fn bytes_of(array: &TypedArray<'_, u8>) -> Vec<u8> {
    // SAFETY: No JavaScript runs before the bytes have been copied.
    unsafe { array.as_bytes() }.unwrap_or_default().to_vec()
}

fn status(path: &str, follows: bool) -> io::Result<String> {
    let meta = if follows { fs::metadata(path) } else { fs::symlink_metadata(path) }?;
    let time = meta.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    let time = json!({ "seconds": time.as_secs(), "nanoseconds": time.subsec_nanos() });
    Ok(json!({ "type": kind(meta.file_type()), "size": meta.len(), "dataModificationTimestamp": time }).to_string())
}

fn list(path: &str) -> io::Result<String> {
    let describe = |entry: fs::DirEntry| {
        Ok(json!({ "name": entry.file_name().to_string_lossy(), "type": kind(entry.file_type()?) }))
    };
    Ok(json!(fs::read_dir(path)?.map(|entry| entry.and_then(describe)).collect::<io::Result<Vec<_>>>()?).to_string())
}

fn read(path: &str) -> io::Result<Vec<u8>> {
    if fs::metadata(path)?.is_dir() { Err(ErrorKind::IsADirectory.into()) } else { fs::read(path) }
}

pub(crate) fn functions<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let all = Object::new(ctx.clone())?;
    all.set("status", Func::from(|ctx: Ctx<'js>, path: String, follows: bool| thrown(&ctx, status(&path, follows))))?;
    all.set("list", Func::from(|ctx: Ctx<'js>, path: String| thrown(&ctx, list(&path))))?;
    all.set(
        "read",
        Func::from(|ctx: Ctx<'js>, path: String| TypedArray::<u8>::new(ctx.clone(), thrown(&ctx, read(&path))?)),
    )?;
    let create = |ctx: Ctx<'js>, path: String, truncates: bool, is_new: bool| {
        thrown(
            &ctx,
            File::options().write(true).create(true).truncate(truncates).create_new(is_new).open(path).map(drop),
        )
    };
    all.set("create", Func::from(create))?;
    let append = |ctx: Ctx<'js>, path: String, bytes: TypedArray<'js, u8>| {
        thrown(&ctx, File::options().append(true).open(path).and_then(|mut file| file.write_all(&bytes_of(&bytes))))
    };
    all.set("append", Func::from(append))?;
    all.set("makeDirectory", Func::from(|ctx: Ctx<'js>, path: String| thrown(&ctx, fs::create_dir(path))))?;
    all.set("removeDirectory", Func::from(|ctx: Ctx<'js>, path: String| thrown(&ctx, fs::remove_dir(path))))?;
    all.set("remove", Func::from(|ctx: Ctx<'js>, path: String| thrown(&ctx, fs::remove_file(path))))?;
    all.set("rename", Func::from(|ctx: Ctx<'js>, from: String, to: String| thrown(&ctx, fs::rename(from, to))))?;
    Ok(all)
}
