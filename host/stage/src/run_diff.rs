//! What a run changed, as a unified diff of its kept contents.

use std::path::PathBuf;

use cofferdam_internal_grant::Scrubber;

use crate::diff::{Diff, MAX_TEXT, Side};
use crate::finder::Finder;
use crate::history::{History, is_like, stretches};
use crate::plan::Step;
use crate::state::State;

impl History {
    /// What its commits did at and below the paths `within`, or everywhere if that is empty.
    pub fn diff(&self, within: &[PathBuf], secrets: &Scrubber) -> String {
        let (finder, mut diff) = (Finder::new(self), Diff::new(secrets));
        self.steps_within(within).values().for_each(|steps| diff.add_steps(&finder, steps));
        diff.text
    }
}

impl Diff<'_> {
    /// Adds the steps of one path. A file that someone else wrote between two of them is shown in two parts, so that the
    /// diff holds only the run's own edits.
    pub(crate) fn add_steps<'a>(&mut self, finder: &Finder<'a>, steps: &[&'a Step]) {
        stretches(steps).into_iter().for_each(|(first, last)| self.add_stretch(finder, first, last));
    }

    /// Adds the change from what `first` found to what `last` left.
    pub(crate) fn add_stretch<'a>(&mut self, finder: &Finder<'a>, first: &'a Step, last: &'a Step) {
        let side = |step: &'a Step, state| match state {
            &State::Directory { .. } => Side::Directory,
            State::Link { .. } => Side::Link,
            State::File { size, .. } if *size > MAX_TEXT || self.is_full() => Side::File(*size, None),
            State::File { size, .. } => Side::File(*size, finder.open(&step.path, state)),
        };
        let (old, new) = (first.before.as_ref(), last.after.as_ref());
        if !is_like(new, old) {
            let (old, new) = (old.map(|old| side(first, old)), new.map(|new| side(last, new)));
            self.add(&last.name, old, new);
        }
    }
}
