//! SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use cofferdam_internal_gate::fingerprint;
use cofferdam_internal_gate::review::{Review, Shift};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::document::flat;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The findings, and the changes that need a review. `config` is the path that they point at.
pub fn sarif(review: &Review, config: &str) -> Value {
    let result = |rule: &str, level: &str, subject: &str, text: String, line: Option<usize>| {
        let file = json!({ "uri": utf8_percent_encode(config, ESCAPED).to_string() });
        // Brackets would be a link there.
        let text = flat(&text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
        json!({
            "ruleId": rule,
            "level": level,
            "partialFingerprints": { "cofferdam/v1": fingerprint(json!([rule, subject, text])) },
            "message": { "text": text },
            "locations": [{ "physicalLocation": { "artifactLocation": file, "region": { "startLine": line.unwrap_or(1) } } }],
        })
    };
    let findings = review.findings.iter().map(|finding| {
        let level = ["error", "warning", "note"][finding.severity as usize];
        result(finding.rule, level, &finding.subject, format!("{}. {}.", finding.message, finding.fix), finding.line)
    });
    let changes = review.changes.iter().flatten().filter(|change| change.shift != Shift::Narrows).map(|change| {
        let text = format!("{}. If that is intended, run `cofferdam accept`.", super::sentence(change));
        result("not-accepted", "error", &change.subjects.join(" "), text, None)
    });
    let results: Vec<Value> = findings.chain(changes).collect();
    let ids: BTreeSet<&str> = results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    let rules: Vec<Value> =
        ids.iter().map(|id| json!({ "id": id, "shortDescription": { "text": id.replace('-', " ") } })).collect();
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{ "tool": { "driver": { "name": "Cofferdam", "version": env!("CARGO_PKG_VERSION"), "rules": rules } }, "results": results }],
    })
}
