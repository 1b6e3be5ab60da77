//! JUnit XML, with one case for each task, which fails unless all its trials pass.

use cofferdam_internal_agent::eval::{Report, TaskResult};
use maud::{PreEscaped, html};

use crate::document::flat;

/// XML has no way to write these two.
fn text(text: &str) -> String {
    flat(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// One suite for each report.
pub fn junit(reports: &[Report]) -> String {
    let has_failed = |result: &&TaskResult| result.tally.passed < result.tally.trials;
    let was_out = |result: &&TaskResult| result.outages > 0 && !has_failed(result);
    let xml = html! {
        (PreEscaped("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"))
        testsuites {
            @for report in reports {
                @let name = text(&format!("{}{}", report.suite, if report.guided { "" } else { " without guidelines" }));
                testsuite name=(name) tests=(report.results.len()) failures=(report.results.iter().filter(has_failed).count()) errors=(report.results.iter().filter(was_out).count()) {
                    @for result in &report.results {
                        testcase classname=(name) name=(text(&result.task)) {
                            @let why = text(&result.failures.join("; "));
                            @if has_failed(&result) { failure message=(format!("{} trials passed", super::passes(result.tally))) { (why) } }
                            @if was_out(&result) { error message="the engine gave no reply" { (why) } }
                        }
                    }
                }
            }
        }
    };
    xml.into_string()
}
