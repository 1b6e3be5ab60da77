//! Everything that the command prints. Text from plugins reaches a terminal only with its control characters escaped,
//! and reaches a pipe as it is, with a final line feed.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal, Write};
use std::sync::OnceLock;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use cofferdam_internal_gate::{Compiling, Outcome};
use cofferdam_internal_grant::{Effects, Output};
use cofferdam_internal_policy::Status;
pub(crate) use cofferdam_internal_report::counted;
use cofferdam_internal_text::{shorten, visible};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

const MAX_DETAIL: usize = 160;

pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const BOLD: Style = Style::new().bold();

pub(crate) fn status_style(status: &str) -> Style {
    match status {
        "ok" => AnsiColor::Green,
        "pending" | "limit" | "conflict" => AnsiColor::Yellow,
        _ => AnsiColor::Red,
    }
    .on_default()
}

/// Prints a line that is ours, or that has been through [`visible`].
pub(crate) fn line(text: impl std::fmt::Display) {
    written(writeln!(anstream::stdout(), "{text}"));
}

/// Prints a title after an empty line, and below it texts that need not be fit for a terminal.
pub(crate) fn section(title: &str, texts: impl IntoIterator<Item = String>) {
    line(format!("\n{BOLD}{}{BOLD:#}", flat(title)));
    texts.into_iter().for_each(|text| visible(&text).lines().for_each(|text| line(format!("  {text}"))));
}

pub(crate) fn json(value: &Value) {
    written(writeln!(io::stdout(), "{}", visible(&value.to_string())));
}

/// Prints an object with the `status`, `reason` and `message` that a failure would have too.
pub(crate) fn ended(mut object: Value, Outcome { status, reason, message, .. }: &Outcome) -> Status {
    (object["status"], object["reason"], object["message"]) = (json!(status), json!(reason), json!(message));
    json(&object);
    *status
}

/// Prints an object with the `status`, `reason` and `message` of a success.
pub(crate) fn succeeded(object: Value) {
    ended(object, &Outcome::default());
}

/// Prints a success as `object` or as `text`.
pub(crate) fn say(as_json: bool, object: Value, text: String) {
    if as_json { succeeded(object) } else { line(text) }
}

/// Prints a line on stderr, above any spinner.
pub(crate) fn aside(text: String) {
    bars().suspend(|| _ = writeln!(anstream::stderr(), "{text}"));
}

pub(crate) fn note(text: &str) {
    _ = writeln!(anstream::stderr(), "{DIM}{}{DIM:#}", visible(text));
}

pub(crate) fn warn(text: &str) {
    labelled("warning", AnsiColor::Yellow.on_default(), text);
}

fn labelled(label: &str, style: Style, text: &str) {
    let style = style.bold();
    bars().suspend(|| _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", visible(text)));
}

/// A reader that has seen enough, such as `head`, ends the command quietly.
fn written(result: io::Result<()>) {
    if let Err(error) = result {
        if error.kind() == io::ErrorKind::BrokenPipe {
            std::process::exit(0);
        }
        labelled("error", status_style("error"), &format!("the output could not be written: {error}"));
        std::process::exit(Status::Error.exit_code().into());
    }
}

/// Prints an outcome and returns its status.
pub(crate) fn report(outcome: &Outcome, as_json: bool) -> Status {
    let message = outcome.message_for_operator();
    if as_json {
        let mut printed = outcome.to_json();
        printed["message"] = json!(message);
        json(&printed);
        return outcome.status;
    }
    outcome.output.iter().for_each(output);
    match outcome.diff.as_deref() {
        Some("") => note("No file would change."),
        Some(text) if io::stdout().is_terminal() => _ = write!(anstream::stdout(), "{}", coloured_diff(&visible(text))),
        Some(text) if anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never => {
            written(write!(io::stdout(), "{}", coloured_diff(text)));
        }
        Some(text) => written(write!(io::stdout(), "{text}")),
        None => {}
    }
    if let Some(message) = &message {
        labelled(outcome.status.as_str(), status_style(outcome.status.as_str()), message);
    }
    if let (Status::Ok, None, Some(run)) = (outcome.status, &outcome.diff, &outcome.run) {
        undo_hint(run, &outcome.effects);
    }
    outcome.status
}

fn undo_hint(run: &str, effects: &Effects) {
    let paths: BTreeSet<&str> = effects.changes.iter().map(|change| change.path.as_str()).collect();
    offer_undo(run, paths.len());
}

/// Says how to take back the `paths` that a run has changed, if there are any.
pub(crate) fn offer_undo(run: &str, paths: usize) {
    if paths > 0 {
        note(&format!("Changed {}. To take it back: cofferdam undo {run}", counted(paths, "path")));
    }
}

/// Text that cannot start a line which looks like one of ours.
pub(crate) fn flat(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

/// The same, and short.
pub(crate) fn one_line(text: &str) -> String {
    flat(&shorten(text, MAX_DETAIL))
}

/// Arguments as `KEY=VALUE`, each cut short. Not yet fit for a terminal.
pub(crate) fn pairs(arguments: &Value) -> String {
    let pair = |(name, value): (&String, &Value)| format!("{name}={}", shorten(&value.to_string(), 60));
    arguments.as_object().into_iter().flatten().map(pair).collect::<Vec<_>>().join(" ")
}

/// Prints rows under the first, with the first column to the left and the others to the right.
pub(crate) fn table(rows: &[Vec<String>]) {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    for (index, row) in rows.iter().enumerate() {
        let cell = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column == 0 { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        let style = if index == 0 { BOLD } else { Style::new() };
        line(format!(
            "{style}{}{style:#}",
            row.iter().zip(&widths).enumerate().map(cell).collect::<Vec<_>>().join("  ")
        ));
    }
}

fn output(output: &Output) {
    let mut stdout = io::stdout().lock();
    let ending = |text: &str| if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    written(match output {
        Output::Text(text) if stdout.is_terminal() => {
            write!(stdout, "{}{}", visible(&text.replace("\r\n", "\n")), ending(text))
        }
        Output::Text(text) => write!(stdout, "{text}{}", ending(text)),
        Output::Json(Value::Null) => Ok(()),
        Output::Json(value) => writeln!(stdout, "{}", visible(&format!("{value:#}"))),
        Output::Content(content)
            if content.blocks.iter().all(|block| block.bytes.is_none()) || stdout.is_terminal() =>
        {
            drop(stdout);
            return self::output(&Output::Text(content.to_text()));
        }
        Output::Content(content) => writeln!(stdout, "{}", visible(&format!("{:#}", content.to_json()))),
        Output::Image { media_type, data } if stdout.is_terminal() => {
            writeln!(stdout, "[{media_type}, {} bytes; redirect the output to a file to save it]", data.len())
        }
        Output::Image { data, .. } => stdout.write_all(data).and_then(|()| stdout.flush()),
    });
}

fn coloured_diff(diff: &str) -> String {
    diff.split_terminator('\n').map(|line| format!("{}\n", coloured(line, line))).collect()
}

fn coloured(line: &str, start: &str) -> String {
    let style = match start.as_bytes() {
        [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => BOLD,
        [b'+', ..] => AnsiColor::Green.on_default(),
        [b'-', ..] => AnsiColor::Red.on_default(),
        [b'@', ..] => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    };
    format!("{style}{line}{style:#}")
}

/// An approval's prompt with its diff in colour.
pub(crate) fn coloured_prompt(prompt: &str) -> String {
    let mut in_diff = false;
    let colour = |line: &str| match line.strip_prefix("  ") {
        Some(indented) if in_diff => coloured(line, indented),
        Some(_) => line.into(),
        None => {
            in_diff = line.ends_with("commits this:");
            format!("{BOLD}{line}{BOLD:#}")
        }
    };
    prompt.lines().map(colour).collect::<Vec<_>>().join("\n")
}

fn bars() -> &'static MultiProgress {
    static BARS: OnceLock<MultiProgress> = OnceLock::new();
    BARS.get_or_init(MultiProgress::new)
}

/// Shows until it is dropped, if stderr is a terminal.
pub(crate) fn spinner(message: String) -> Option<ProgressBar> {
    if !io::stderr().is_terminal() {
        return None;
    }
    let style = ProgressStyle::with_template("{spinner} {msg} ({elapsed})").ok()?;
    let bar = bars()
        .add(ProgressBar::new_spinner().with_style(style).with_message(message).with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(Duration::from_millis(100));
    Some(bar)
}

/// Shows until it is dropped, if stderr is a terminal.
pub(crate) fn bar(done: usize, all: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} ({eta} left) {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar =
        ProgressBar::new(all as u64).with_style(style).with_position(done as u64).with_finish(ProgressFinish::AndClear);
    let bar = bars().add(bar);
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

pub(crate) fn compile_progress() -> Option<Compiling> {
    Some(Box::new(|plugin| Box::new(spinner(format!("Compiling {plugin}, once for this build")))))
}
