//! Line-by-line output that stays small enough for a model, and says when it is not the whole answer.

use std::{fmt::Write, ops::ControlFlow};

const MAX_BYTES: usize = 256 * 1024;

pub(crate) struct Report {
    text: String,
    results: u32,
    max_results: u32,
    cut: bool,
}

/// A point that a report can go back to.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    bytes: usize,
    results: u32,
}

impl Report {
    pub(crate) fn new(max_results: u32) -> Self {
        Self { text: String::new(), results: 0, max_results, cut: false }
    }

    /// Adds a line that counts towards `max_results`. Breaks when there is no room for it.
    pub(crate) fn result(&mut self, line: &str) -> ControlFlow<()> {
        self.cut |= self.is_full();
        self.line(line)?;
        self.results += 1;
        ControlFlow::Continue(())
    }

    /// Adds a line that does not count. Breaks when there is no room for it.
    pub(crate) fn line(&mut self, line: &str) -> ControlFlow<()> {
        self.cut |= self.text.len() + line.len() >= MAX_BYTES;
        if self.cut {
            return ControlFlow::Break(());
        }
        self.text.push_str(line);
        self.text.push('\n');
        ControlFlow::Continue(())
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark { bytes: self.text.len(), results: self.results }
    }

    pub(crate) fn rewind(&mut self, mark: Mark) {
        self.text.truncate(mark.bytes);
        self.results = mark.results;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.results == 0
    }

    pub(crate) fn is_full(&self) -> bool {
        self.results == self.max_results
    }

    /// The lines and then the notes, each in brackets. `narrow` says how to ask for less.
    pub(crate) fn finish(mut self, narrow: &str, notes: impl IntoIterator<Item = String>) -> String {
        let results = count(self.results.into(), "result");
        let cut = self.cut.then(|| match self.is_full() {
            true => format!("Cut after {results}; there are more. Raise max_results, or {narrow}."),
            false => format!("Cut after {results}, at {} KiB. To see the rest, {narrow}.", MAX_BYTES / 1024),
        });
        for note in cut.into_iter().chain(notes) {
            _ = writeln!(self.text, "[{note}]");
        }
        self.text
    }
}

/// A number with its noun: `1 line`, `2 lines`.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
