//! `wasi:filesystem` on a [`View`].
//!
//! This implements wasmtime-wasi's generated traits with our own descriptors. Its resource types only label the handles:
//! the table holds a [`Handle`] or a [`Cursor`] under the same index.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cofferdam_internal_grant::disk::{self, Kind, Meta};
use cofferdam_internal_stage::{OpenFile, Times};
use wasmtime::component::{HasData, Linker, Resource, ResourceTable};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, Datetime, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::listing::Listing;
use super::streams::{Reader, Writer};
use super::view::{At, Handle, Open, View};

pub(crate) struct Filesystem<'a> {
    pub(crate) view: &'a mut View,
    pub(crate) table: &'a mut ResourceTable,
}

struct HasFilesystem;

impl HasData for HasFilesystem {
    type Data<'a> = Filesystem<'a>;
}

pub(crate) fn link<T: Send>(linker: &mut Linker<T>, get: fn(&mut T) -> Filesystem<'_>) -> wasmtime::Result<()> {
    types::add_to_linker::<T, HasFilesystem>(linker, get)?;
    preopens::add_to_linker::<T, HasFilesystem>(linker, get)
}

/// A listing, and the index of its next entry.
struct Cursor(Listing, usize);

type Fd = Resource<Descriptor>;

fn relabel<From: 'static, To: 'static>(resource: &Resource<From>) -> Resource<To> {
    Resource::new_own(resource.rep())
}

fn handle<'t>(table: &'t ResourceTable, fd: &Fd) -> FsResult<&'t Handle> {
    Ok(table.get(&relabel(fd))?)
}

fn at<'a>(table: &'a ResourceTable, fd: &Fd, path: &'a str) -> FsResult<At<'a>> {
    match handle(table, fd)? {
        Handle { guest, file: None, .. } => Ok(At(guest, path)),
        _ => Err(ErrorCode::NotDirectory.into()),
    }
}

impl Filesystem<'_> {
    fn file(&self, fd: &Fd, write: bool) -> FsResult<&Arc<OpenFile>> {
        match handle(self.table, fd)? {
            Handle { file: Some(file), write: true, .. } if write => Ok(file),
            Handle { file: Some(file), read: true, .. } if !write => Ok(file),
            Handle { file: None, .. } if !write => Err(ErrorCode::IsDirectory.into()),
            _ => Err(ErrorCode::BadDescriptor.into()),
        }
    }

    fn meta(&mut self, fd: &Fd) -> FsResult<Meta> {
        Ok(match handle(self.table, fd)? {
            Handle { file: Some(file), .. } => file.meta()?,
            Handle { guest, .. } => self.view.stat(At(guest, "."), true)?,
        })
    }

    fn writer(&mut self, fd: &Fd, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let stream: DynOutputStream = Box::new(Writer { file: self.file(fd, true)?.clone(), offset });
        Ok(self.table.push(stream)?)
    }
}

impl preopens::Host for Filesystem<'_> {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Fd, String)>> {
        Ok(vec![(relabel(&self.table.push(Handle::directory(PathBuf::new()))?), "/".into())])
    }
}

impl types::Host for Filesystem<'_> {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        Ok(self.table.get(&error)?.downcast_ref::<io::Error>().map(ErrorCode::from))
    }
}

impl types::HostDescriptor for Filesystem<'_> {
    async fn open_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
        open: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let write = flags.contains(DescriptorFlags::WRITE);
        let how = Open {
            read: flags.contains(DescriptorFlags::READ) || !write,
            write,
            create: open.contains(OpenFlags::CREATE),
            exclusive: open.contains(OpenFlags::EXCLUSIVE),
            truncate: open.contains(OpenFlags::TRUNCATE),
            directory: open.contains(OpenFlags::DIRECTORY),
            follow: follows(how),
        };
        let opened = self.view.open(at(self.table, &fd, &path)?, how)?;
        Ok(relabel(&self.table.push(opened)?))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        self.table.delete::<Handle>(relabel(&fd))?;
        Ok(())
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let stream: DynInputStream = Box::new(Reader { file: self.file(&fd, false)?.clone(), offset });
        Ok(self.table.push(stream)?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        self.writer(&fd, None)
    }

    async fn read(&mut self, fd: Fd, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let bytes = self.file(&fd, false)?.read(offset, length.try_into().unwrap_or(usize::MAX))?;
        let at_end = bytes.is_empty() && length > 0;
        Ok((bytes, at_end))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.file(&fd, true)?.write(Some(offset), &bytes)?;
        Ok(bytes.len() as u64)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        Ok(self.file(&fd, true)?.set_size(size)?)
    }

    async fn advise(&mut self, fd: Fd, _offset: u64, _length: u64, _advice: Advice) -> FsResult<()> {
        handle(self.table, &fd).map(drop)
    }

    // Nothing staged outlives a crash, and the commit syncs what it writes.
    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        handle(self.table, &fd).map(drop)
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        handle(self.table, &fd).map(drop)
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        let handle = handle(self.table, &fd)?;
        let flags = [
            (handle.read, DescriptorFlags::READ),
            (handle.write, DescriptorFlags::WRITE),
            (handle.file.is_none(), DescriptorFlags::MUTATE_DIRECTORY),
        ];
        Ok(flags.into_iter().filter(|(set, _)| *set).fold(DescriptorFlags::empty(), |all, (_, flag)| all | flag))
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        Ok(descriptor_type(if handle(self.table, &fd)?.file.is_some() { Kind::File } else { Kind::Directory }))
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        let meta = self.meta(&fd)?;
        Ok(descriptor_stat(self.view.with_repeatable_times(meta)))
    }

    async fn stat_at(&mut self, fd: Fd, how: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let meta = self.view.stat(at(self.table, &fd, &path)?, follows(how))?;
        Ok(descriptor_stat(self.view.with_repeatable_times(meta)))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        match &handle(self.table, &fd)?.file {
            Some(file) => Ok(hash(file.identity())),
            None => Ok(hash(self.meta(&fd)?.identity)),
        }
    }

    async fn metadata_hash_at(&mut self, fd: Fd, how: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        Ok(hash(self.view.stat(at(self.table, &fd, &path)?, follows(how))?.identity))
    }

    async fn is_same_object(&mut self, one: Fd, other: Fd) -> wasmtime::Result<bool> {
        Ok(matches!((self.meta(&one), self.meta(&other)), (Ok(one), Ok(other)) if one.identity == other.identity))
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let entries = self.view.list(at(self.table, &fd, ".")?.0)?;
        let listing = self.view.open_listing(entries).map_err(FsError::trap)?;
        Ok(relabel(&self.table.push(Cursor(listing, 0))?))
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        Ok(self.view.read_link(at(self.table, &fd, &path)?)?)
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.view.create_directory(at(self.table, &fd, &path)?)?)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.view.remove(at(self.table, &fd, &path)?, true)?)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        Ok(self.view.remove(at(self.table, &fd, &path)?, false)?)
    }

    async fn rename_at(&mut self, fd: Fd, from: String, to_fd: Fd, to: String) -> FsResult<()> {
        match self.view.rename(at(self.table, &fd, &from)?, at(self.table, &to_fd, &to)?) {
            // wasmtime-wasi's own conversion has no case for this error.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => Err(ErrorCode::CrossDevice.into()),
            renamed => Ok(renamed?),
        }
    }

    async fn set_times(&mut self, fd: Fd, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        Ok(self.view.set_times_of(handle(self.table, &fd)?, times(accessed, modified)?)?)
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        how: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        Ok(self.view.set_times(at(self.table, &fd, &path)?, follows(how), times(accessed, modified)?)?)
    }

    async fn link_at(&mut self, _fd: Fd, _how: PathFlags, _from: String, to_fd: Fd, to: String) -> FsResult<()> {
        Err(self.view.refuse_link(at(self.table, &to_fd, &to)?).into())
    }

    async fn symlink_at(&mut self, fd: Fd, _target: String, path: String) -> FsResult<()> {
        Err(self.view.refuse_link(at(self.table, &fd, &path)?).into())
    }
}

impl types::HostDirectoryEntryStream for Filesystem<'_> {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let Cursor(listing, next) = self.table.get_mut(&relabel(&stream))?;
        let Some((name, kind)) = listing.entries.get_mut(*next) else { return Ok(None) };
        *next += 1;
        Ok(Some(DirectoryEntry { type_: descriptor_type(*kind), name: std::mem::take(name) }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        self.view.close_listing(self.table.delete::<Cursor>(relabel(&stream))?.0);
        Ok(())
    }
}

fn follows(flags: PathFlags) -> bool {
    flags.contains(PathFlags::SYMLINK_FOLLOW)
}

fn descriptor_type(kind: Kind) -> DescriptorType {
    match kind {
        Kind::File => DescriptorType::RegularFile,
        Kind::Directory => DescriptorType::Directory,
        Kind::Link => DescriptorType::SymbolicLink,
        Kind::Other => DescriptorType::Unknown,
    }
}

fn descriptor_stat(meta: Meta) -> DescriptorStat {
    let time = |time: Duration| Some(Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() });
    DescriptorStat {
        type_: descriptor_type(meta.kind),
        link_count: meta.links,
        size: meta.size,
        data_access_timestamp: time(meta.accessed),
        data_modification_timestamp: time(meta.modified),
        status_change_timestamp: time(meta.changed),
    }
}

/// The inode number that a guest sees. It sees no device, so that is mixed in.
pub(crate) fn inode((device, inode): disk::Identity) -> u64 {
    inode ^ device.rotate_left(40)
}

/// Guests take the lower half as the inode number.
fn hash(identity: disk::Identity) -> MetadataHashValue {
    MetadataHashValue { lower: inode(identity), upper: identity.0 }
}

fn times(accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<Times> {
    let time = |time| match time {
        NewTimestamp::NoChange => Ok(None),
        NewTimestamp::Now => Ok(Some(Times::now())),
        NewTimestamp::Timestamp(at) if at.nanoseconds < 1_000_000_000 => {
            Ok(Some(Duration::new(at.seconds, at.nanoseconds)))
        }
        NewTimestamp::Timestamp(_) => Err(ErrorCode::Invalid),
    };
    Ok(Times { accessed: time(accessed)?, modified: time(modified)? })
}
