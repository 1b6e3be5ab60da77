//! The tree that one call sees: resolving, opening and listing. Changes are in `edit`.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cofferdam_internal_grant::disk::{self, Kind, Meta};
use cofferdam_internal_grant::path::{MAX_PATH, join};
use cofferdam_internal_grant::{Access, Cause, Found, Location, Reach, Refusal, Want};
use cofferdam_internal_stage::{Journal, OpenFile, Opened, Quota, Stage};
use rustix::io::Errno;

use super::tmp::is_private;
use crate::kin::Kin;
use crate::recorder::Recorder;
use crate::tape::Tape;

const MAX_NAME: usize = 255;
/// The device of directories that only lead to mounts.
const VIRTUAL_DEVICE: u64 = u64::MAX - 1;

pub(crate) struct View {
    pub(crate) reach: Reach,
    /// Absent when the call can neither write nor see what another has written.
    pub(crate) stage: Option<Stage>,
    /// Whether that is the stage of its parent.
    pub(super) is_child: bool,
    /// Absent until the guest reaches for `/tmp`, and then the private one, if the call has that.
    pub(super) tmp: Option<Option<Box<Stage>>>,
    pub(super) journal: Option<Arc<Journal>>,
    pub(super) recorder: Recorder,
    /// Bytes in the listings that the guest holds open.
    pub(super) listed: u64,
    /// For a call with bound paths, how many names that are not UTF-8 each listed directory has left out.
    pub(super) not_utf8: BTreeMap<PathBuf, usize>,
    pub(crate) opened: Opened,
    /// Present for a parent, which may have to run again.
    pub(super) tape: Option<Tape>,
    /// For a parent: has taken in the version of each real file that it has opened.
    pub(crate) versions: DefaultHasher,
}

/// A path as a guest gives it: relative to one of its directories.
#[derive(Clone, Copy)]
pub(crate) struct At<'a>(pub(crate) &'a Path, pub(crate) &'a str);

/// A path that the call may look at.
pub(super) struct Place {
    pub(super) guest: PathBuf,
    /// As spelled and after links. Absent for a virtual directory.
    pub(super) host: Option<(PathBuf, PathBuf)>,
    pub(super) found: Found,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Open {
    pub(crate) read: bool,
    pub(crate) write: bool,
    pub(crate) create: bool,
    pub(crate) exclusive: bool,
    pub(crate) truncate: bool,
    pub(crate) directory: bool,
    pub(crate) follow: bool,
}

impl Open {
    fn only_reads(self) -> bool {
        !(self.write || self.create || self.truncate)
    }
}

/// What a guest's descriptor stands for. A directory is only a name, which each use resolves and checks again.
pub(crate) struct Handle {
    pub(crate) guest: PathBuf,
    pub(crate) file: Option<Arc<OpenFile>>,
    pub(crate) read: bool,
    pub(crate) write: bool,
}

impl Handle {
    pub(crate) fn directory(guest: PathBuf) -> Self {
        Self { guest, file: None, read: true, write: false }
    }
}

impl View {
    pub(crate) fn new(reach: Reach, journal: Option<&Arc<Journal>>, recorder: Recorder) -> Self {
        let stage = match journal {
            Some(journal) if reach.can_write() => Some(Stage::new(journal.clone(), quota(&reach, &recorder))),
            _ => None,
        };
        let (journal, not_utf8, opened) = (journal.cloned(), BTreeMap::new(), Opened::default());
        Self {
            reach,
            stage,
            is_child: false,
            tmp: None,
            journal,
            recorder,
            listed: 0,
            not_utf8,
            opened,
            tape: None,
            versions: DefaultHasher::new(),
        }
    }

    /// A parent has a stage even if it cannot write, since its children may.
    pub(crate) fn share_stage(&mut self, kin: &Kin) {
        match (kin, &self.journal) {
            (Kin::Child(lent), _) => (self.stage, self.is_child) = (lent.swap(None), true),
            (Kin::Parent(_, tape), Some(journal)) => {
                self.tape = Some(tape.clone());
                self.stage.get_or_insert_with(|| Stage::new(journal.clone(), quota(&self.reach, &self.recorder)));
            }
            _ => {}
        }
    }

    pub(super) fn refuse(&self, access: Access, guest: &Path, cause: Cause) -> io::Error {
        if access == Access::Read && self.reach.is_sought(guest) {
            return Errno::NOENT.into();
        }
        let target = if guest.as_os_str().is_empty() { ".".into() } else { guest.to_string_lossy() };
        self.recorder.refuse(Refusal::new(access, target, cause));
        Errno::ACCESS.into()
    }

    /// The guest path that `at` means. `..` removes the name before it, which must be a directory.
    fn guest_path(&mut self, At(base, path): At<'_>, access: Access) -> io::Result<PathBuf> {
        if path.is_empty() {
            return Err(Errno::NOENT.into());
        }
        if base.as_os_str().len() + path.len() > MAX_PATH || path.split('/').any(|name| name.len() > MAX_NAME) {
            return Err(Errno::NAMETOOLONG.into());
        }
        if path.contains('\0') {
            return Err(Errno::INVAL.into());
        }
        let mut guest = base.to_path_buf();
        for (index, part) in Path::new(path).iter().enumerate() {
            if part == ".." && index > 0 && guest.file_name().is_some() {
                let above = self.locate(guest.clone(), true, access)?;
                require_directory(above.found.entry()?)?;
            }
            match part.as_encoded_bytes() {
                b"/" | b"." | b".." => guest = join(&guest, part),
                _ => guest.push(part),
            }
        }
        Ok(guest)
    }

    /// Resolves a path that the call may at least look at. A refusal is recorded as one of `access`.
    pub(super) fn resolve(&mut self, at: At<'_>, follow: bool, access: Access) -> io::Result<Place> {
        let guest = self.guest_path(at, access)?;
        if self.reach.is_misread(&guest) {
            return Err(self.refuse(access, &Path::new("/").join(guest), Cause::NotGranted));
        }
        let names_directory = at.1.ends_with('/') || at.1.ends_with("/.");
        let place = self.locate(guest, follow || (names_directory && access == Access::Read), access)?;
        self.note_if_absent(&place);
        if let (true, Found::Entry(meta)) = (names_directory, place.found) {
            require_directory(meta)?;
        }
        Ok(place)
    }

    fn locate(&mut self, guest: PathBuf, follow: bool, access: Access) -> io::Result<Place> {
        if let Some(place) = self.locate_private(&guest) {
            return Ok(place);
        }
        let files = self.reach.files();
        let spelled = match files.locate(&guest) {
            Location::Host(spelled) => spelled,
            Location::Virtual => return Ok(virtual_directory(guest)),
            Location::Nowhere => return Err(self.refuse(access, &guest, Cause::NotGranted)),
        };
        let (real, found) = match &mut self.stage {
            Some(stage) => files.walk(&spelled, follow, |path| stage.lookup(path)),
            None => files.walk(&spelled, follow, disk::stat),
        };
        let place = Place { guest, host: Some((spelled, real)), found };
        let visible = self.check(&place, Want::Look, access == Access::Write);
        if !(visible.is_ok() && place.found.is_dir()) && self.visible_mounts(&place.guest).next().is_some() {
            return Ok(virtual_directory(place.guest));
        }
        match visible {
            Ok(()) => Ok(place),
            Err(cause) => Err(self.refuse(access, &place.guest, cause)),
        }
    }

    /// Checks a place under both of its names. With `creating`, a vacant sibling of a held file passes as scratch.
    pub(super) fn check(&self, place: &Place, want: Want, creating: bool) -> Result<(), Cause> {
        let Some((spelled, real)) = &place.host else { return Err(Cause::NotGranted) };
        if is_private(real) {
            return Ok(());
        }
        let is_dir = || want == Want::MakeDirectory || place.found.is_dir();
        let mut verdict = self.reach.check(spelled, want, &is_dir);
        if verdict.is_ok() && spelled != real {
            verdict =
                self.reach.check(real, want, &is_dir).map_err(|cause| self.reach.through_link(spelled, real, cause));
        }
        let is_scratch = |stage: &Stage| {
            (stage.is_new_file(real) || (creating && matches!(place.found, Found::Vacant)))
                && self.reach.allows_scratch(real)
        };
        verdict.or_else(|cause| if self.stage.as_ref().is_some_and(is_scratch) { Ok(()) } else { Err(cause) })
    }

    /// The real path of a place, if the call holds it for `want`.
    pub(super) fn require<'p>(&self, place: &'p Place, want: Want, creating: bool) -> io::Result<&'p Path> {
        let access = if matches!(want, Want::Look | Want::Read) { Access::Read } else { Access::Write };
        self.check(place, want, creating).map_err(|cause| self.refuse(access, &place.guest, cause))?;
        let (_, real) = place.host.as_ref().ok_or(Errno::ACCESS)?;
        // A commit renames, so it needs the right to write the directory even where the file can be written.
        if access == Access::Write
            && !place.found.is_dir()
            && !is_private(real)
            && let Some(directory) = real.parent()
            && let Err(error) = disk::check_writable(directory)
            && error.kind() == io::ErrorKind::PermissionDenied
        {
            return Err(error);
        }
        Ok(real)
    }

    /// Records a read of `real`, which the guest reached as `spelled`, with the labels of both.
    pub(super) fn note_read(&self, spelled: &Path, real: &Path) {
        if is_private(real) {
            return;
        }
        let (name, labelled) = (|| self.reach.files().display(real), &self.reach.grant().labels);
        self.recorder.read(name);
        self.recorder.label(name, labelled.of_path(real) | labelled.of_path(spelled));
    }

    pub(crate) fn stat(&mut self, at: At<'_>, follow: bool) -> io::Result<Meta> {
        self.resolve(at, follow, Access::Read)?.found.entry()
    }

    /// A file that a parent makes has new times in each run, which an archive of it would hold.
    pub(super) fn with_repeatable_times(&self, meta: Meta) -> Meta {
        let Some(tape) = &self.tape else { return meta };
        let [accessed, modified, changed] =
            [meta.accessed, meta.modified, meta.changed].map(|time| tape.file_time(time));
        Meta { accessed, modified, changed, ..meta }
    }

    pub(crate) fn read_link(&mut self, at: At<'_>) -> io::Result<String> {
        let place = self.resolve(at, false, Access::Read)?;
        match (&place.host, place.found.entry()?.kind) {
            (Some((_, real)), Kind::Link) => {
                disk::read_link(real)?.into_os_string().into_string().map_err(|_| Errno::ILSEQ.into())
            }
            _ => Err(Errno::INVAL.into()),
        }
    }

    pub(crate) fn open(&mut self, at: At<'_>, how: Open) -> io::Result<Handle> {
        if let Some(handle) = self.open_plain_file(at, how) {
            return Ok(handle);
        }
        if how.directory && (how.create || how.truncate) {
            return Err(Errno::INVAL.into());
        }
        let access = if how.only_reads() { Access::Read } else { Access::Write };
        let place = self.resolve(at, how.follow && !(how.create && how.exclusive), access)?;
        let existing = place.found.entry_or_vacant();
        match existing.as_ref().ok().and_then(|meta| Some(meta.as_ref()?.kind)) {
            Some(_) if how.create && how.exclusive => return Err(Errno::EXIST.into()),
            Some(Kind::Directory) if how.only_reads() => return Ok(Handle::directory(place.guest)),
            Some(Kind::Directory) => return Err(Errno::ISDIR.into()),
            Some(_) if how.directory => return Err(Errno::NOTDIR.into()),
            Some(Kind::Link) => return Err(Errno::LOOP.into()),
            Some(Kind::Other) => return Err(Errno::NOTSUP.into()),
            Some(Kind::File) | None => {}
        }
        let writes = how.write || how.truncate || (how.create && !matches!(existing, Ok(Some(_))));
        let real = self.require(&place, if writes { Want::Write } else { Want::Read }, how.create)?;
        let exists = existing?.is_some();
        if !exists && (!how.create || at.1.ends_with('/')) {
            return Err(if how.create { Errno::ISDIR } else { Errno::NOENT }.into());
        }
        let file = match self.stage_of(real) {
            Some(stage) if writes => super::edit::open_staged(stage, real, exists, how.truncate)?,
            Some(stage) => stage.open(real)?,
            None if writes => return Err(Errno::ROFS.into()),
            None => OpenFile::open_real(real)?,
        };
        if let (true, Some((spelled, _))) = (exists && how.read && !how.truncate, &place.host) {
            self.note_read(spelled, real);
        }
        if exists && !how.truncate && !is_private(real) {
            self.note_opened(real, &file);
        }
        Ok(Handle { guest: place.guest, file: Some(file), read: how.read, write: how.write })
    }

    /// The common case in two system calls: a call that cannot write reads a file with no link on the way to it.
    fn open_plain_file(&mut self, At(base, path): At<'_>, how: Open) -> Option<Handle> {
        if self.stage.is_some()
            || !how.only_reads()
            || how.directory
            || path.ends_with(['/', '.'])
            || path.contains("..")
        {
            return None;
        }
        let guest = Some(join(base, path)).filter(|guest| !self.reach.is_misread(guest))?;
        let Location::Host(host) = self.reach.files().locate(&guest) else { return None };
        self.reach.check(&host, Want::Read, &|| false).ok()?;
        let file = OpenFile::open_real(&host).ok()?;
        self.note_read(&host, &host);
        self.note_opened(&host, &file);
        Some(Handle { guest, file: Some(file), read: true, write: false })
    }

    /// The mounts below `guest` that the call can see, each as the name that leads to it.
    pub(super) fn visible_mounts<'a>(&'a self, guest: &'a Path) -> impl Iterator<Item = (String, Kind)> {
        let files = self.reach.files();
        files.mounts_below(guest).filter_map(move |mount| {
            let is_file = files.root_of(&mount.host)?.is_file;
            self.reach.check(&mount.host, Want::Look, &|| !is_file).ok()?;
            let rest = mount.guest.strip_prefix(guest).ok()?;
            let kind = if is_file && rest.iter().count() == 1 { Kind::File } else { Kind::Directory };
            Some((rest.iter().next()?.to_str()?.to_owned(), kind))
        })
    }

    /// The entries that the call may see, by name. Names that are not UTF-8 cannot be given to a guest, so they are counted.
    pub(crate) fn list(&mut self, guest: &Path) -> io::Result<Vec<(String, Kind)>> {
        let place = self.locate(guest.into(), true, Access::Read)?;
        require_directory(place.found.entry()?)?;
        let mut entries: Vec<_> = self.visible_mounts(guest).collect();
        if let Some((spelled, real)) = &place.host {
            let all = self.stage_of(real).map_or_else(|| disk::list(real), |stage| stage.list(real))?;
            let mut not_utf8 = 0;
            for (name, kind) in all {
                let shows = |dir: &Path| self.reach.check(&dir.join(&name), Want::Look, &|| kind == Kind::Directory);
                if is_private(real) || (shows(real).is_ok() && (spelled == real || shows(spelled).is_ok())) {
                    match name.into_string() {
                        Ok(name) => entries.push((name, kind)),
                        Err(_) => not_utf8 += 1,
                    }
                }
            }
            if not_utf8 > 0 && self.reach.is_bound() {
                self.not_utf8.insert(real.clone(), not_utf8);
            }
            self.note_read(spelled, real);
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
        Ok(entries)
    }
}

/// The `disk` limit of a call. To pass it fails the call, whatever the guest makes of the error.
pub(super) fn quota(reach: &Reach, recorder: &Recorder) -> Quota {
    let recorder = recorder.clone();
    Quota::new(reach.grant().limits.disk, move |error| recorder.fail(error))
}

pub(super) fn virtual_directory(guest: PathBuf) -> Place {
    let mut hasher = DefaultHasher::new();
    guest.hash(&mut hasher);
    let found = Found::Entry(Meta::directory((VIRTUAL_DEVICE, hasher.finish()), Duration::ZERO));
    Place { guest, host: None, found }
}

pub(super) fn require_directory(meta: Meta) -> io::Result<()> {
    if meta.kind == Kind::Directory { Ok(()) } else { Err(Errno::NOTDIR.into()) }
}
