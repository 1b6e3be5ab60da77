//! What `cofferdam review` prints.

mod graph;
mod line_hash;
mod sarif;

use std::collections::BTreeSet;

use cofferdam_internal_review::{Egress, PluginSummary, Review, RoleSummary, Severity, Shift, Suggestion, TargetDraft};
pub use sarif::{Artifact, sarif};
use serde_json::Value;

use crate::document::{Block, Document, Tone, counted, flat};

/// The whole review, with what needs attention first.
pub fn whole(review: &Review) -> Document {
    let mut document = Document::new(format!("Review of {}", review.config));
    let tools = review.plugins.iter().map(|plugin| plugin.tools.len()).sum();
    let high = review.findings.iter().filter(|finding| finding.severity == Severity::High).count();
    let upstreams = review.plugins.iter().filter(|plugin| plugin.upstream.is_some()).count();
    let beside = if upstreams > 0 { format!(" and {}", counted(upstreams, "upstream")) } else { String::new() };
    let counts = [(review.plugins.len() - upstreams, "plugin"), (tools, "tool"), (review.findings.len(), "finding")]
        .map(|(count, noun)| counted(count, noun));
    document.add(Block::Paragraph(format!(
        "It has {}{beside} with {}, and {} ({high} high).",
        counts[0], counts[1], counts[2]
    )));
    document.add(Block::Section("Changes since it was accepted".into()));
    add_changes(&mut document, review);
    add_findings(&mut document, review);
    add_egress(&mut document, &review.egress);
    document.add(Block::Section("Roles".into()));
    review.roles.iter().for_each(|role| add_role(&mut document, role));
    document.add(Block::Section("Plugins".into()));
    review.plugins.iter().for_each(|plugin| add_plugin(&mut document, plugin));
    document
}

/// The review of one file that is not installed, with what it asks for first.
pub fn file(name: &str, review: &Review) -> Document {
    let mut document = Document::new(format!("Review of {name}"));
    document.add(Block::Paragraph(format!("It would hold only what {} grants under its name.", review.config)));
    document.add(Block::Section("Plugin".into()));
    review.plugins.iter().for_each(|plugin| add_plugin(&mut document, plugin));
    add_findings(&mut document, review);
    if review.changes.is_some() {
        document.add(Block::Section("Changes since it was accepted".into()));
        add_changes(&mut document, review);
    }
    document
}

/// Only the difference from the lock.
pub fn changes(review: &Review) -> Document {
    let mut document = Document::new("Changes since cofferdam.lock was written");
    add_changes(&mut document, review);
    document
}

fn add_findings(document: &mut Document, review: &Review) {
    document.add(Block::Section("Findings".into()));
    document.blocks.extend(review.findings.is_empty().then(|| Block::Paragraph("None.".into())));
    for finding in &review.findings {
        let (tone, label) =
            [(Tone::Bad, "high"), (Tone::Doubtful, "medium"), (Tone::Plain, "low")][finding.severity as usize];
        let place = finding.line.map(|line| format!(", {}:{line}", review.config)).unwrap_or_default();
        let advice = Some(format!("{}. ({}{place})", finding.fix, finding.rule));
        document.add(Block::Notice { tone, label: label.into(), text: finding.message.clone(), advice });
    }
}

fn add_egress(document: &mut Document, ways: &[Egress]) {
    document.add(Block::Section("What can send data out".into()));
    if ways.is_empty() {
        return document.add(Block::Paragraph("Nothing but the results that callers get.".into()));
    }
    let row = |way: &Egress| {
        let notes = [
            way.via.as_ref().map(|proxy| format!("by way of the proxy {proxy}")),
            way.trusted.then(|| "private data too, with no approval".into()),
        ];
        let place = [way.to.clone()].into_iter().chain(notes.into_iter().flatten());
        vec![vec![format!("{} {}", way.kind, way.from)], place.collect(), vec![way.carries()]]
    };
    document.add(Block::Records { headings: vec!["From", "To", "With"], rows: ways.iter().map(row).collect() });
}

fn add_changes(document: &mut Document, review: &Review) {
    match review.changes.as_deref() {
        None => document.add(Block::Paragraph(
            "There is no cofferdam.lock, so any plugin runs. `cofferdam accept` writes it.".into(),
        )),
        Some([]) => document.add(Block::Paragraph("None.".into())),
        Some(_) => {}
    }
    for change in review.changes.iter().flatten() {
        let (tone, label) = match change.shift {
            Shift::Code => (Tone::Bad, "code"),
            Shift::Description => (Tone::Doubtful, "description"),
            Shift::Widens => (Tone::Bad, "wider"),
            Shift::Narrows => (Tone::Good, "narrower"),
        };
        document.add(Block::Notice { tone, label: label.into(), text: change.to_string(), advice: None });
        document.blocks.extend(change.diff.clone().map(Block::Diff));
    }
}

fn words<T: ToString>(items: impl IntoIterator<Item = T>) -> Vec<String> {
    items.into_iter().map(|item| item.to_string()).collect()
}

fn joined(items: Vec<String>) -> Vec<String> {
    Some(items.join(", ")).filter(|all| !all.is_empty()).into_iter().collect()
}

fn add_role(document: &mut Document, role: &RoleSummary) {
    document.add(Block::Subsection(role.name.clone().unwrap_or("Any caller, since there are no roles".into())));
    let mut facts = vec![
        ("Calls", joined(words(role.tools.iter().map(|tool| &tool.name)))),
        ("Reads", words(&role.read)),
        ("Changes", words(&role.change)),
        ("Reaches", words(&role.reach)),
        ("Needs approval", role.approval.clone()),
    ];
    let optional = [
        ("Denied", role.denied.clone()),
        ("Agents", joined(role.agents.clone())),
        ("Prompts go to", words(&role.engines)),
        ("Delegates to", joined(words(&role.specialists))),
    ];
    facts.extend(optional.into_iter().filter(|(_, values)| !values.is_empty()));
    document.add(Block::Facts(facts));
    document.blocks.extend((!role.tools.is_empty()).then(|| Block::Figure(graph::of(role))));
}

/// `wasi:io` for `wasi:io/poll@0.2.6` and the like.
fn packages(imports: &[String]) -> Vec<String> {
    words(imports.iter().filter_map(|import| import.split(['/', '@']).next()).collect::<BTreeSet<_>>())
}

fn add_plugin(document: &mut Document, plugin: &PluginSummary) {
    let place = if plugin.upstream.is_some() { "upstream" } else { plugin.file.as_deref().unwrap_or("bundled") };
    document.add(Block::Subsection(format!("{} ({place})", plugin.name)));
    let mut facts = match &plugin.upstream {
        None => vec![("Digest", vec![plugin.digest.clone()]), ("Imports", joined(packages(&plugin.imports)))],
        Some(upstream) => {
            let all = [
                ("Is", vec![upstream.is.clone()]),
                ("Digest", words(&upstream.installed)),
                ("Reads as its code", upstream.code.clone()),
                ("Read-only", joined(upstream.read_only.clone())),
                ("Private results", joined(upstream.private.clone())),
                ("Trusted results", joined(upstream.trusted.clone())),
                ("Weaker than a plugin", words(&upstream.weaker)),
            ];
            all.into_iter().filter(|(_, values)| !values.is_empty()).collect()
        }
    };
    facts.push(("Granted", plugin.granted.clone()));
    facts.splice(..0, (!plugin.description.is_empty()).then(|| ("Says", vec![plugin.description.clone()])));
    facts.extend(plugin.reason.clone().map(|reason| ("Accepted for", vec![reason])));
    document.add(Block::Facts(facts));
    let rows = plugin.tools.iter().map(|tool| {
        vec![vec![tool.name.clone()], vec![tool.description.clone()], tool.asks.clone(), words(&tool.effective)]
    });
    document.add(Block::Records { headings: vec!["Tool", "Says", "Asks to", "Holds"], rows: rows.collect() });
    if !plugin.calls.is_empty() {
        let rows = plugin.calls.iter().map(|(tool, holds)| vec![vec![format!("may call {tool}")], words(holds)]);
        document.add(Block::Records { headings: vec!["Through `calls`", "Holds"], rows: rows.collect() });
    }
}

/// TOML that can take the place of the same keys in the config.
pub fn suggestions(suggestions: &[Suggestion]) -> String {
    let mut lines = vec![
        "# The smallest `read`, `write` and `http` that cover the calls in the ledger. Keep all other keys.".to_owned(),
    ];
    for Suggestion { plugin, calls, incomplete, read, write, http, ungranted, read_only, .. } in suggestions {
        if let Some(read_only) = read_only {
            lines.extend(
                (!read_only.is_empty()).then(|| format!("\n[upstreams.{plugin}]\n{}", proposed_read_only(read_only))),
            );
            continue;
        }
        let caution = if *incomplete { "; some are pruned, erased or not listed in full" } else { "" };
        lines.push(format!("\n[plugins.{plugin}]  # from {}{caution}", counted(*calls as usize, "call")));
        for (key, items) in [("read", read), ("write", write), ("http", http)] {
            // A JSON string is a TOML string too, unless it holds a character that only TOML would escape.
            let quoted = items.iter().map(|item| Value::from(item.as_str()).to_string().replace('\x7f', "\\u007f"));
            lines.push(format!(
                "{key} = [{}]",
                cofferdam_internal_text::visible(&quoted.collect::<Vec<_>>().join(", "))
            ));
        }
        lines.extend(ungranted.iter().map(|used| format!("# Used, but not granted by the config: {}", flat(used))));
    }
    let mut drafts = suggestions.iter().flat_map(|suggestion| &suggestion.targets).peekable();
    if drafts.peek().is_some() {
        lines.push(
            "\n# Drafts from the schemas of the tools that have no entry. Check each before you add it: once it is"
                .into(),
        );
        lines.push("# there, a call needs no approval if the task, `known` or `from` vouches for its targets.".into());
    }
    lines.extend(drafts.map(draft));
    lines.join("\n")
}

/// A line for an upstream's table, below a warning that the server has chosen what is in it.
pub fn proposed_read_only(tools: &[String]) -> String {
    format!(
        "# The server says that these change nothing. Keep only those that you know do not.\nread_only = {}",
        names(tools)
    )
}

fn draft(TargetDraft { tool, arguments, links, unchecked, usable }: &TargetDraft) -> String {
    let mut lines = vec!["[[targets]]".to_owned(), format!("tools = {}", names(std::slice::from_ref(tool)))];
    lines.push(format!("arguments = {}", names(arguments)));
    if !links.is_empty() {
        lines.push(format!("links = {}", names(links)));
    }
    if *usable {
        lines.push("# known = []  # values that are always fine".into());
        lines.push("# from = {}   # by tool, the fields of its results that no stranger can write".into());
    } else {
        lines.insert(
            0,
            format!("No argument of {tool} looks like a target. As it stands, this would only free it from approval."),
        );
        lines.iter_mut().for_each(|line| line.insert_str(0, "# "));
    }
    if !unchecked.is_empty() {
        lines.push(format!("# Not checked: {}", names(unchecked)));
    }
    format!("\n{}", lines.join("\n"))
}

/// A TOML array in plain ASCII, since a plugin's author has chosen the names.
fn names(names: &[String]) -> String {
    let escaped = |symbol: char| match symbol {
        ' '..='~' if !matches!(symbol, '"' | '\\') => symbol.to_string(),
        _ => format!("\\U{:08X}", u32::from(symbol)),
    };
    let quoted = names.iter().map(|name| format!("\"{}\"", String::from_iter(name.chars().map(escaped))));
    format!("[{}]", Vec::from_iter(quoted).join(", "))
}
