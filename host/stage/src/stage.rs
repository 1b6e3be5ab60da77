//! A call's private changes: a map from host path to file, directory or tombstone. It checks no authority.

mod finish;
mod savepoint;

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::SystemTime;

use cofferdam_internal_grant::disk::{self, Identity, Kind, Meta};
use cofferdam_internal_grant::path::{append, is_within};
use rustix::io::Errno;

use self::savepoint::Savepoint;
pub use self::savepoint::{LentStage, Staged, StagedChange};
use crate::journal::Journal;
use crate::open_file::OpenFile;
use crate::quota::Quota;
use crate::stage_dir::StageDir;
use crate::times::Times;

/// What a new file or directory costs, besides its contents.
const ENTRY_COST: u64 = 4096;
const TOMBSTONE_COST: u64 = 256;
/// A call moves this many real entries at no cost. Each takes memory, so any further one costs two tombstones.
pub const MAX_FREE_MOVES: usize = 250_000;
/// Bounds the memory of a guest that looks for ever more names that are not there.
const MAX_SEEN_ABSENT: usize = 4096;
/// The device of entries that exist only in the stage.
const STAGE_DEVICE: u64 = u64::MAX;
/// Keeps the inode numbers of a call's two stages apart, or a guest would take two files for one.
const FIRST_DETACHED_SERIAL: u64 = 1 << 31;

#[derive(Clone)]
struct Entry {
    /// The real entry when the call first saw it.
    before: Option<Meta>,
    now: Node,
}

#[derive(Clone)]
enum Node {
    Gone,
    File(StagedFile),
    /// A real file under a new name. It is copied only if the call goes on to write it.
    Moved {
        origin: PathBuf,
        meta: Meta,
    },
    Directory {
        meta: Meta,
        /// Made or moved here by this call, so nothing real lies below it.
        fresh: bool,
        timed: bool,
        /// The real directory that was moved here.
        origin: Option<PathBuf>,
        /// What the quota gets back when it goes.
        cost: u64,
    },
}

#[derive(Clone)]
struct StagedFile {
    blob: PathBuf,
    /// Whether a call that is no child has opened it for writing.
    is_parents: bool,
    /// Tells whether it is older than a savepoint.
    serial: u64,
    identity: Identity,
    /// The real file that it is a copy of.
    original: Option<(PathBuf, Meta)>,
    open: Weak<OpenFile>,
    /// Whether the guest set its times, which makes it a change even with the same contents.
    timed: bool,
}

/// The real tree with the writes of one call laid over it. Paths are absolute, with no symbolic link above them.
pub struct Stage {
    journal: Arc<Journal>,
    dir: StageDir,
    entries: BTreeMap<PathBuf, Entry>,
    /// Real entries at first sight. A file that changes between a read and a later write is a conflict too.
    seen: HashMap<PathBuf, Option<Meta>>,
    seen_absent: usize,
    /// Real files that are open for reading.
    readers: HashMap<PathBuf, Weak<OpenFile>>,
    quota: Arc<Quota>,
    serial: u64,
    /// How many real entries the call has moved.
    moves: usize,
    /// The permission bits that the call has chosen for staged entries.
    modes: HashMap<PathBuf, u32>,
    /// Present while a child call has the stage.
    savepoint: Option<Box<Savepoint>>,
    /// The paths that a child call has changed last, each with the name that it is shown by.
    of_children: HashMap<PathBuf, String>,
}

impl Stage {
    /// An empty stage. It touches the disk only once it is written to.
    pub fn new(journal: Arc<Journal>, quota: impl Into<Arc<Quota>>) -> Self {
        let (dir, entries, seen, readers, modes, savepoint, of_children) = Default::default();
        Self {
            journal,
            dir,
            entries,
            seen,
            seen_absent: 0,
            readers,
            quota: quota.into(),
            serial: 0,
            moves: 0,
            modes,
            savepoint,
            of_children,
        }
    }

    /// A stage that is never finished. It starts as the empty directory `root`, below which nothing real shows.
    pub fn detached(journal: Arc<Journal>, quota: Arc<Quota>, root: &Path) -> Self {
        let mut stage = Self { serial: FIRST_DETACHED_SERIAL, ..Self::new(journal, quota) };
        let meta = Meta::directory((STAGE_DEVICE, stage.next_serial()), Times::now());
        let now = Node::Directory { meta, fresh: true, timed: false, origin: None, cost: 0 };
        stage.entries.insert(root.into(), Entry { before: None, now });
        stage
    }

    /// Its quota, which a detached stage of the same call shares.
    pub fn quota(&self) -> Arc<Quota> {
        self.quota.clone()
    }

    /// Whether the file at `path` is in the stage.
    pub fn is_staged(&self, path: &Path) -> bool {
        matches!(self.entries.get(path), Some(Entry { now: Node::File(_) | Node::Moved { .. }, .. }))
    }

    /// Whether the call has made a file at `path`, where there was nothing.
    pub fn is_new_file(&self, path: &Path) -> bool {
        matches!(self.entries.get(path), Some(Entry { before: None, now: Node::File(_) | Node::Moved { .. } }))
            && self.is_holders_own(path)
    }

    /// Whether the call has made the directory at `path`, so that nothing real lies below it.
    pub fn is_fresh_directory(&self, path: &Path) -> bool {
        matches!(self.entries.get(path), Some(Entry { now: Node::Directory { fresh: true, .. }, .. }))
    }

    /// Whether the real tree still shows below `path`.
    fn is_transparent(&self, path: &Path) -> bool {
        let mut staged = path.ancestors().filter_map(|above| self.entries.get(above));
        self.entries.is_empty() || staged.all(|entry| matches!(entry.now, Node::Directory { fresh: false, .. }))
    }

    /// The entry at `path` in the merged tree.
    ///
    /// # Errors
    /// The disk refuses.
    pub fn lookup(&mut self, path: &Path) -> io::Result<Option<Meta>> {
        match self.entries.get(path).map(|entry| &entry.now) {
            Some(Node::Gone) => Ok(None),
            Some(Node::Directory { meta, .. } | Node::Moved { meta, .. }) => Ok(Some(*meta)),
            Some(Node::File(staged)) => {
                let meta = cap_std::fs::Metadata::from_just_metadata(staged.blob.metadata()?);
                Ok(Some(Meta { identity: staged.identity, ..meta.into() }))
            }
            None if !self.is_transparent(path) => Ok(None),
            None => {
                let meta = disk::stat(path)?;
                if !self.seen.contains_key(path) && (meta.is_some() || self.seen_absent < MAX_SEEN_ABSENT) {
                    self.seen_absent += usize::from(meta.is_none());
                    self.seen.insert(path.into(), meta);
                }
                Ok(meta)
            }
        }
    }

    fn below<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Entry)> {
        let after = self.entries.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
        after.take_while(move |(below, _)| is_within(below, path))
    }

    /// Every entry of a directory in the merged tree.
    ///
    /// # Errors
    /// The disk refuses.
    pub fn list(&self, path: &Path) -> io::Result<Vec<(OsString, Kind)>> {
        let mut names = if self.is_transparent(path) { disk::list(path)? } else { Vec::new() };
        names.retain(|(name, _)| !self.entries.contains_key(&path.join(name)));
        let children = self.below(path).filter(|(below, _)| below.parent() == Some(path));
        names.extend(children.filter_map(|(child, entry)| Some((child.file_name()?.into(), entry.now.kind()?))));
        Ok(names)
    }

    /// The staged files and directories below `path`, relative to it.
    pub fn descendants(&self, path: &Path) -> Vec<(PathBuf, Kind)> {
        let live = self.below(path).filter_map(|(below, entry)| Some((below, entry.now.kind()?)));
        live.filter_map(|(below, kind)| Some((below.strip_prefix(path).ok()?.into(), kind))).collect()
    }

    /// Opens a regular file of the merged tree.
    ///
    /// # Errors
    /// There is no such file, or the disk refuses.
    pub fn open(&mut self, path: &Path) -> io::Result<Arc<OpenFile>> {
        if let Some(Entry { now: Node::File(staged), .. }) = self.entries.get_mut(path) {
            if let Some(open) = staged.open.upgrade() {
                return Ok(open);
            }
            let file = File::options().read(true).write(true).open(&staged.blob)?;
            let open = OpenFile::new(file.try_clone()?, staged.identity);
            let size = file.metadata()?.len();
            open.move_to_stage(file, size, &self.quota);
            staged.open = Arc::downgrade(&open);
            return Ok(open);
        }
        if let Some(open) = self.readers.get(path).and_then(Weak::upgrade) {
            return Ok(open);
        }
        let open = OpenFile::open_real(self.origin(path))?;
        self.readers.insert(path.into(), Arc::downgrade(&open));
        Ok(open)
    }

    /// Where the real file is that the call sees at `path`.
    fn origin<'a>(&'a self, path: &'a Path) -> &'a Path {
        match self.entries.get(path) {
            Some(Entry { now: Node::Moved { origin, .. }, .. }) => origin,
            _ => path,
        }
    }

    /// Brings the file at `path` into the stage, with or without its contents, or creates it.
    ///
    /// # Errors
    /// The quota is spent, or the disk refuses.
    pub fn stage_file(&mut self, path: &Path, keep_contents: bool) -> io::Result<()> {
        if let Some(Entry { now: Node::File(staged), .. }) = self.entries.get_mut(path) {
            staged.is_parents |= self.savepoint.is_none();
            if self.savepoint.as_ref().is_some_and(|savepoint| savepoint.is_after(staged)) {
                let old = staged.clone();
                return self.copy_for_child(path, old, keep_contents);
            }
            self.remember(path);
            return Ok(());
        }
        let (original, origin) = (self.lookup(path)?, self.origin(path).to_owned());
        let source = if keep_contents { original } else { None };
        let size = source.map_or(0, |meta| meta.size);
        self.quota.charge(ENTRY_COST.saturating_add(size))?;
        let serial = self.next_serial();
        let (blob, mut file) = self.quota.stored(self.dir.create(&self.journal.stages, serial))?;
        if let Some(meta) = source {
            let mut real = disk::open(&origin)?.take(size);
            self.quota.stored(io::copy(&mut real, &mut file).and_then(|_| file.set_len(size)))?;
            file.set_modified(SystemTime::UNIX_EPOCH + meta.modified)?;
        }
        let open = match self.readers.remove(path) {
            Some(reader) if original.is_some() => reader,
            _ => Weak::new(),
        };
        if let Some(reader) = open.upgrade() {
            reader.move_to_stage(file, size, &self.quota);
        }
        let identity = original.map_or((STAGE_DEVICE, serial), |meta| meta.identity);
        self.put(
            path,
            Node::File(StagedFile {
                blob,
                is_parents: self.savepoint.is_none(),
                serial,
                identity,
                original: original.map(|meta| (origin, meta)),
                open,
                timed: false,
            }),
        )
    }

    /// Makes a directory at the vacant `path`.
    ///
    /// # Errors
    /// The quota is spent, or the disk refuses.
    pub fn create_directory(&mut self, path: &Path) -> io::Result<()> {
        self.quota.charge(ENTRY_COST)?;
        let meta = Meta::directory((STAGE_DEVICE, self.next_serial()), Times::now());
        self.put(path, Node::Directory { meta, fresh: true, timed: false, origin: None, cost: ENTRY_COST })
    }

    /// Removes the file, link or empty directory at `path`.
    ///
    /// # Errors
    /// The quota is spent, or the disk refuses.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        self.put(path, Node::Gone)
    }

    /// Whether the directories that hold the two paths are on one filesystem, so that a commit can rename between them.
    ///
    /// # Errors
    /// The disk refuses.
    pub fn is_on_one_device(&self, one: &Path, other: &Path) -> io::Result<bool> {
        let device = |path: &Path| {
            let real = path.ancestors().skip(1).find(|above| self.is_transparent(above)).unwrap_or(path);
            disk::stat(real).map(|meta| meta.map(|meta| meta.identity.0))
        };
        Ok(one.parent() == other.parent() || device(one)? == device(other)?)
    }

    /// Moves a file or a directory over whatever is at `to`. `below` has every entry below it in the merged tree,
    /// relative to it and parents first, and none of them is a link. Files are copied only to another filesystem.
    ///
    /// # Errors
    /// The quota is spent, or the disk refuses.
    pub fn rename(&mut self, from: &Path, to: &Path, below: &[(PathBuf, Kind)]) -> io::Result<()> {
        let names = || [Path::new("")].into_iter().chain(below.iter().map(|(rest, _)| rest.as_path()));
        let copies = !self.is_on_one_device(from, to)?;
        let mut found = Vec::with_capacity(below.len() + 1);
        for source in names().map(|rest| append(from, rest)) {
            let meta = self.lookup(&source)?.filter(|meta| matches!(meta.kind, Kind::File | Kind::Directory));
            let meta = meta.ok_or(Errno::NOENT)?;
            if copies && meta.kind == Kind::File {
                self.stage_file(&source, true)?;
            }
            found.push((source, meta));
        }
        let move_all = || {
            // A directory goes last, since nothing real shows below it once it has gone.
            let taken = found.into_iter().rev().map(|(source, meta)| self.take(source, meta));
            let taken = taken.collect::<io::Result<Vec<_>>>()?;
            for (target, (node, reader)) in names().map(|rest| append(to, rest)).zip(taken.into_iter().rev()) {
                self.put(&target, node)?;
                self.readers.extend(reader.map(|reader| (target, reader)));
            }
            Ok(())
        };
        // Half of a move must not be committed.
        let moved = move_all();
        self.quota.stored(moved)
    }

    /// Leaves nothing at `path`, where `meta` is. Returns the node for its new place, and the file if it is open.
    fn take(&mut self, path: PathBuf, meta: Meta) -> io::Result<(Node, Option<Weak<OpenFile>>)> {
        let reader = self.readers.remove(&path);
        if self.entries.contains_key(&path) {
            let node = match self.replace(&path, Node::Gone)? {
                Node::Directory { meta, fresh: false, timed, cost, .. } => {
                    Node::Directory { meta, fresh: true, timed, origin: Some(path), cost }
                }
                node => node,
            };
            return Ok((node, reader));
        }
        self.remember(&path);
        self.moves += 1;
        if self.moves > MAX_FREE_MOVES {
            self.quota.charge(2 * TOMBSTONE_COST)?;
        }
        // What the call first saw here may have been nothing, which the commit then reports as a conflict.
        let seen = if self.savepoint.is_some() { self.seen.get(&path).copied() } else { self.seen.remove(&path) };
        let before = seen.unwrap_or(Some(meta));
        self.entries.insert(path.clone(), Entry { before, now: Node::Gone });
        let node = match meta.kind {
            Kind::Directory => Node::Directory { meta, fresh: true, timed: false, origin: Some(path), cost: 0 },
            _ => Node::Moved { origin: path, meta },
        };
        Ok((node, reader))
    }

    /// Sets the times of a file or directory, which makes it a change.
    ///
    /// # Errors
    /// The quota is spent, or the disk refuses.
    pub fn set_times(&mut self, path: &Path, times: Times) -> io::Result<()> {
        let meta = self.lookup(path)?.ok_or(Errno::NOENT)?;
        if meta.kind == Kind::Directory {
            self.remember(path);
            let meta = Meta {
                accessed: times.accessed.unwrap_or(meta.accessed),
                modified: times.modified.unwrap_or(meta.modified),
                ..meta
            };
            if let Some(Entry { now: Node::Directory { meta: staged, timed, .. }, .. }) = self.entries.get_mut(path) {
                (*staged, *timed) = (meta, true);
                return Ok(());
            }
            self.quota.charge(ENTRY_COST)?;
            return self.put(path, Node::Directory { meta, fresh: false, timed: true, origin: None, cost: ENTRY_COST });
        }
        self.stage_file(path, true)?;
        self.open(path)?.set_times(times.try_into()?)?;
        if let Some(Entry { now: Node::File(staged), .. }) = self.entries.get_mut(path) {
            staged.timed = true;
        }
        Ok(())
    }

    /// Gives the file or the new directory that is staged at `path` these permission bits. They do not follow a move.
    pub fn set_mode(&mut self, path: &Path, mode: u32) {
        self.modes.insert(path.into(), mode);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Sets the node at `path` and discards the one that was there.
    fn put(&mut self, path: &Path, node: Node) -> io::Result<()> {
        match self.replace(path, node)? {
            Node::Gone | Node::Moved { .. } => {}
            Node::Directory { cost, .. } => self.quota.refund(cost),
            Node::File(staged) => match &mut self.savepoint {
                Some(savepoint) if savepoint.is_after(&staged) => savepoint.replaced.push(staged),
                _ => self.discard(&staged)?,
            },
        }
        Ok(())
    }

    fn discard(&self, staged: &StagedFile) -> io::Result<()> {
        self.quota.refund(ENTRY_COST);
        match staged.open.upgrade() {
            Some(open) => open.orphan(),
            None => self.quota.refund(staged.blob.metadata()?.len()),
        }
        std::fs::remove_file(&staged.blob)
    }

    fn replace(&mut self, path: &Path, now: Node) -> io::Result<Node> {
        self.remember(path);
        self.readers.remove(path);
        let Entry { before, now: old } = match self.entries.remove(path) {
            Some(entry) => entry,
            None if !self.is_transparent(path) => Entry { before: None, now: Node::Gone },
            None => {
                let before = self.seen.get(path).copied().map_or_else(|| disk::stat(path), Ok)?;
                if matches!(now, Node::Gone) {
                    self.quota.charge(TOMBSTONE_COST)?;
                }
                Entry { before, now: Node::Gone }
            }
        };
        if before.is_some() || !matches!(now, Node::Gone) {
            self.entries.insert(path.into(), Entry { before, now });
        }
        Ok(old)
    }
}

impl Node {
    fn kind(&self) -> Option<Kind> {
        match self {
            Self::Gone => None,
            Self::File(_) | Self::Moved { .. } => Some(Kind::File),
            Self::Directory { .. } => Some(Kind::Directory),
        }
    }
}
