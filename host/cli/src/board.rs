//! Shows a flow as it goes, on stderr: a spinner for each step that runs, and a line for each that has ended.

use std::collections::HashMap;
use std::sync::Arc;

use cofferdam_internal_agent::Progress;
use cofferdam_internal_agent::flow::{FlowProgress, FlowWatcher};
use cofferdam_internal_gate::Status;
use indicatif::ProgressBar;
use parking_lot::Mutex;

use crate::terminal::{self, DIM, one_line, status_style};
use crate::transcript::verdict;

#[derive(Default)]
pub(crate) struct Board(Mutex<HashMap<String, ProgressBar>>);

impl Board {
    pub(crate) fn watcher(self: &Arc<Self>) -> FlowWatcher {
        let board = self.clone();
        Arc::new(move |progress| board.show(progress))
    }

    fn show(&self, progress: FlowProgress<'_>) {
        match progress {
            FlowProgress::Started(step, kind) => {
                self.0
                    .lock()
                    .extend(terminal::spinner(format!("{step} ({kind})")).map(|spinner| (step.into(), spinner)));
            }
            FlowProgress::Ended(step, kind, ended, time) => {
                self.0.lock().remove(step);
                let (state, style) = (ended.state(), if ended.is_skipped { DIM } else { status_style(ended.state()) });
                let lacks = (!ended.missing.is_empty()).then(|| format!("lacks {}", ended.missing.join("; ")));
                let remark = ended.message.clone().filter(|_| ended.status != Status::Pending).or(lacks);
                let remark = remark.map(|remark| format!(": {}", one_line(&remark))).unwrap_or_default();
                let time = if ended.is_skipped { String::new() } else { format!(", {time:.1?}") };
                terminal::aside(format!("{style}{state:>8}{style:#}  {step} {DIM}({kind}{time}){remark}{DIM:#}"));
            }
            FlowProgress::Within(step, progress) => within(step, &progress),
        }
    }
}

/// The calls and retries of an agent that is not the one that the person talks to.
pub(crate) fn within(owner: &str, progress: &Progress<'_>) {
    match progress {
        Progress::Specialist(name, progress) => within(&format!("{owner} › {name}"), progress),
        Progress::Call { tool, arguments, outcome } => {
            terminal::aside(verdict(&format!("{owner} › {tool}"), arguments, outcome))
        }
        Progress::Retry { why, wait } => {
            terminal::warn(&format!("{owner}: {}; trying again in {wait:.1?}", one_line(why)))
        }
        Progress::Thinking | Progress::Text(_) | Progress::Compacted => {}
    }
}
