//! Notes the version of each real file that a call opens.

use std::hash::Hash;
use std::path::Path;

use cofferdam_internal_grant::{FileVersion, Found, Stamp};
use cofferdam_internal_stage::{MAX_CHUNK, OpenFile};

use super::view::{Place, View};

/// The most files that one call notes as read, and the most as scanned.
const MAX_NOTED: usize = 1000;
/// The most beyond those, of which only the ones that its output names are kept.
const MAX_CANDIDATES: usize = 250_000;

impl View {
    /// Notes the version of `real`, which the call has opened as `file` with its contents intact.
    pub(super) fn note_opened(&mut self, real: &Path, file: &OpenFile) {
        let is_again =
            self.stage.as_ref().is_some_and(|stage| stage.is_staged(real) || self.opened.in_hand.contains(real));
        self.note_in_hand(real);
        if is_again {
            return;
        }
        let Ok(meta) = file.meta() else { return };
        if self.tape.is_some() {
            (real, meta.size, meta.modified).hash(&mut self.versions);
        }
        let is_named = self.reach.is_named_to_read(real);
        let is_asked_for = is_named || !self.reach.is_bound();
        let noted = if is_asked_for { &mut self.opened.read } else { &mut self.opened.scanned };
        if noted.len() >= MAX_NOTED {
            if self.opened.candidates.len() < MAX_CANDIDATES {
                self.opened.candidates.push((real.into(), Stamp::of_meta(&meta)));
            }
            return;
        }
        // By its contents, a file that is saved or checked out again with no change is still the same version. That
        // costs a second read, so it is done only for a small file that an argument names.
        let stamp = if is_named && meta.size < MAX_CHUNK as u64 {
            file.read(0, meta.size as usize).map(|contents| Stamp::of_contents(&contents))
        } else {
            Ok(Stamp::of_meta(&meta))
        };
        noted.extend(stamp.map(|stamp| FileVersion::new(real, stamp)));
    }

    pub(super) fn note_in_hand(&mut self, real: &Path) {
        if self.stage.is_some() {
            self.opened.in_hand.insert(real.into());
        }
    }

    /// Notes that a file which an argument names is missing, so that a later write does not replace one made since.
    pub(super) fn note_if_absent(&mut self, place: &Place) {
        if let Some((_, real)) = &place.host
            && !matches!(place.found, Found::Entry(_))
            && self.reach.is_named_to_read(real)
            && self.opened.scanned.len() < MAX_NOTED
        {
            self.opened.scanned.push(FileVersion::new(real, Stamp::GONE));
        }
    }
}
