//! The call's private `/tmp`: a second stage, which is made at its first use and dropped with the call.

use std::io;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::disk::Kind;
use cofferdam_internal_grant::path::{append, is_within};
use cofferdam_internal_grant::{Found, TMP};
use cofferdam_internal_stage::Stage;
use rustix::io::Errno;

use super::view::{Place, View, quota, virtual_directory};

/// Where it stands among host paths. No real path holds a NUL, so no grant leads here and no system call takes it.
pub(super) const ROOT: &str = "/\0";

/// Whether the host path `real` is in the private `/tmp`.
pub(super) fn is_private(real: &Path) -> bool {
    is_within(real, Path::new(ROOT))
}

impl View {
    /// The host path of `guest`, and what is there, if it is in the private `/tmp`.
    pub(super) fn locate_private(&mut self, guest: &Path) -> Option<Place> {
        if !self.reach.is_left_to_tmp(guest) {
            return None;
        }
        let (reach, recorder, stage, journal) =
            (&self.reach, &self.recorder, self.stage.as_ref().filter(|_| !self.is_child), &self.journal);
        let tmp = self.tmp.get_or_insert_with(|| {
            let journal = journal.clone().filter(|_| reach.has_private_tmp())?;
            let quota = stage.map_or_else(|| quota(reach, recorder).into(), Stage::quota);
            Some(Box::new(Stage::detached(journal, quota, Path::new(ROOT))))
        });
        let real = append(Path::new(ROOT), guest.strip_prefix(TMP).ok()?);
        let found = find(tmp.as_deref_mut()?, &real);
        let found = found.unwrap_or_else(|error| Found::Blocked(Errno::from_io_error(&error).unwrap_or(Errno::IO)));
        // Where it also leads to a grant, a tool that lists the granted paths has to know it for such a directory.
        let leads_to_grant = guest == Path::new(TMP) && self.visible_mounts(guest).next().is_some();
        let found = if leads_to_grant { virtual_directory(guest.into()).found } else { found };
        Some(Place { guest: PathBuf::from(guest), host: Some((real.clone(), real)), found })
    }

    /// The stage that the host path `real` is written in.
    pub(super) fn stage_of(&mut self, real: &Path) -> Option<&mut Stage> {
        if is_private(real) { self.tmp.as_mut()?.as_deref_mut() } else { self.stage.as_mut() }
    }
}

/// No link can be made, so this needs no walk.
fn find(tmp: &mut Stage, real: &Path) -> io::Result<Found> {
    for (height, path) in real.ancestors().enumerate() {
        let Some(meta) = tmp.lookup(path)? else { continue };
        return Ok(match height {
            0 => Found::Entry(meta),
            _ if meta.kind != Kind::Directory => Found::Blocked(Errno::NOTDIR),
            1 => Found::Vacant,
            _ => Found::Blocked(Errno::NOENT),
        });
    }
    Ok(Found::Blocked(Errno::NOENT))
}
