//! Finds the entries of some trees that a program may not see, and follows the trees so that they are walked only once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::disk::{self, Kind};
use cofferdam_internal_grant::path::is_within;
use cofferdam_internal_stage::Staged;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

use crate::message::Tree;

/// The filesystems that only this machine changes, so that inotify hears of every change: ext4, XFS, Btrfs, tmpfs,
/// overlayfs, ZFS, F2FS and bcachefs.
const LOCAL_FILESYSTEMS: [u32; 8] =
    [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0x2fc1_2fc1, 0xf2f5_2010, 0xca45_1a4e];

/// Whether the entry at a path, which is a directory or not, may be seen.
pub(crate) type Shows<'a> = &'a dyn Fn(&Path, bool) -> bool;

pub(crate) struct Survey {
    tops: Vec<PathBuf>,
    /// Absent if the trees cannot be followed, so that each update has to walk them.
    events: Option<OwnedFd>,
    /// The directories that are followed, by their watch.
    directories: HashMap<i32, PathBuf>,
    /// Nothing below one of these is listed as well.
    pub(crate) hidden: BTreeSet<PathBuf>,
}

/// What has happened to the trees since the last update.
#[derive(Default)]
pub(crate) struct News {
    /// The paths that are known to have changed.
    pub(crate) touched: HashSet<PathBuf>,
    /// Whether others may have.
    pub(crate) is_incomplete: bool,
    /// Whether a directory has been moved, so that a descriptor of it may now lead out of the trees.
    pub(crate) has_moved_directory: bool,
}

impl Survey {
    /// Walks `tops`, and keeps no watch on them.
    pub(crate) fn once(tops: Vec<PathBuf>, shows: Shows<'_>) -> Self {
        Self::walked(tops, None, shows)
    }

    pub(crate) fn following(tops: Vec<PathBuf>, shows: Shows<'_>) -> Self {
        let is_local =
            |top: &PathBuf| rustix::fs::statfs(top).is_ok_and(|fs| LOCAL_FILESYSTEMS.contains(&(fs.f_type as u32)));
        let can_follow = !tops.is_empty() && tops.iter().all(is_local);
        let events = can_follow.then(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()).flatten();
        Self::walked(tops, events, shows)
    }

    fn walked(tops: Vec<PathBuf>, events: Option<OwnedFd>, shows: Shows<'_>) -> Self {
        let mut survey = Self { tops, events, directories: HashMap::new(), hidden: BTreeSet::new() };
        survey.walk_again(shows);
        survey
    }

    /// For when `shows` has changed its mind.
    pub(crate) fn walk_again(&mut self, shows: Shows<'_>) {
        self.hidden.clear();
        self.walk(self.tops.iter().filter(|top| top.is_dir()).cloned().collect(), shows);
    }

    fn walk(&mut self, mut pending: Vec<PathBuf>, shows: Shows<'_>) {
        while let Some(dir) = pending.pop() {
            // The watch comes first, so that no entry can appear unnoticed after the listing.
            self.watch(&dir);
            // A directory that cannot be listed may still be searched, and what it holds is unknown.
            let Ok(entries) = disk::list(&dir) else {
                self.hidden.extend(dir.exists().then_some(dir));
                continue;
            };
            for (name, kind) in entries {
                self.judge(dir.join(name), kind, shows, &mut pending);
            }
        }
    }

    fn judge(&mut self, path: PathBuf, kind: Kind, shows: Shows<'_>, pending: &mut Vec<PathBuf>) {
        if kind == Kind::Other || !shows(&path, kind == Kind::Directory) {
            self.hidden.insert(path);
        } else if kind == Kind::Directory {
            pending.push(path);
        }
    }

    fn watch(&mut self, dir: &Path) {
        let Some(events) = &self.events else { return };
        let of_entries =
            WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MODIFY | WatchFlags::ATTRIB;
        let of_itself = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        match inotify::add_watch(events, dir, of_entries | of_itself) {
            Ok(watch) => _ = self.directories.insert(watch, dir.into()),
            // Such a directory is gone or about to be hidden, and its parent reports when that changes.
            Err(rustix::io::Errno::NOENT | rustix::io::Errno::ACCESS) if !self.tops.iter().any(|top| top == dir) => {}
            Err(_) => self.events = None,
        }
    }

    pub(crate) fn has_news(&self) -> bool {
        self.events.as_ref().map_or(!self.tops.is_empty(), |events| rustix::io::ioctl_fionread(events) != Ok(0))
    }

    fn read_events(&mut self) -> News {
        let mut news = News::default();
        let Some(events) = &self.events else { return News { is_incomplete: !self.tops.is_empty(), ..news } };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(events, &mut buffer);
        while let Ok(event) = reader.next() {
            let (kind, dir) = (event.events(), self.directories.get(&event.wd()));
            let is_top_gone = kind.contains(ReadFlags::DELETE_SELF) && dir.is_some_and(|dir| self.tops.contains(dir));
            if is_top_gone || kind.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::MOVE_SELF) {
                (news.is_incomplete, news.has_moved_directory) = (true, true);
            } else if kind.contains(ReadFlags::IGNORED) {
                self.directories.remove(&event.wd());
            } else if let (Some(dir), Some(name)) = (dir, event.file_name()) {
                news.touched.insert(dir.join(OsStr::from_bytes(name.to_bytes())));
            }
        }
        news
    }

    /// Brings `hidden` up to date. With no change, that takes one system call.
    pub(crate) fn update(&mut self, shows: Shows<'_>) -> News {
        let news = self.read_events();
        if news.is_incomplete {
            self.walk_again(shows);
            return news;
        }
        let mut pending = Vec::new();
        for path in BTreeSet::from_iter(&news.touched) {
            let below = self.hidden.range(path.clone()..).take_while(|hidden| is_within(hidden, path));
            Vec::from_iter(below.cloned()).iter().for_each(|hidden| _ = self.hidden.remove(hidden));
            let is_covered = pending.last().is_some_and(|dir: &PathBuf| is_within(path, dir))
                || path.ancestors().any(|above| self.hidden.contains(above));
            match disk::stat(path) {
                _ if is_covered => {}
                Ok(Some(meta)) => self.judge(path.clone(), meta.kind, shows, &mut pending),
                Ok(None) => {}
                Err(_) => _ = self.hidden.insert(path.clone()),
            }
        }
        self.walk(pending, shows);
        news
    }

    /// Each top, with what is hidden in it.
    pub(crate) fn trees(&self) -> Vec<Tree> {
        let tree = |top: &PathBuf| {
            let below = self.hidden.range(top.clone()..).map_while(|hidden| hidden.strip_prefix(top).ok());
            Tree { path: top.clone(), hidden: below.map(|rest| rest.as_os_str().into()).collect(), staged: Vec::new() }
        };
        self.tops.iter().map(tree).collect()
    }

    /// The same, with as much of `staged` as may be seen.
    pub(crate) fn trees_with(&self, staged: &[(PathBuf, Staged)], shows: Shows<'_>) -> Vec<Tree> {
        let (mut trees, mut closed) = (self.trees(), None::<&Path>);
        for (path, entry) in staged {
            let is_dir = matches!(entry, Staged::Directory);
            let is_hidden = path.ancestors().any(|above| self.hidden.contains(above));
            let tree = trees.iter_mut().find(|tree| is_within(path, &tree.path) && *path != tree.path);
            let Some(tree) = tree.filter(|_| !is_hidden && !closed.is_some_and(|above| is_within(path, above))) else {
                continue;
            };
            let is_shown = matches!(entry, Staged::Gone) || shows(path, is_dir);
            if !(is_shown && is_dir) {
                closed = Some(path);
            }
            let rest = path.strip_prefix(&tree.path).unwrap_or(path);
            tree.staged.push((rest.into(), if is_shown { entry.clone() } else { Staged::Gone }));
        }
        trees
    }
}
