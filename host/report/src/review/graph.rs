//! Roles, the tools that they may call, and what those tools hold, in three columns.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_internal_gate::review::RoleSummary;
use cofferdam_internal_gate::shorten;
use maud::{Markup, html};

use crate::document::flat;

const ROW: f64 = 28.0;
const TOP: f64 = 56.0;
/// The left edge and the width of each column.
const COLUMNS: [(f64, f64); 3] = [(1.0, 150.0), (290.0, 220.0), (700.0, 339.0)];
const LEGEND: [(&str, &str); 5] = [
    ("plain", "── may call"),
    ("doubtful", "╌╌ after approval"),
    ("accent", "── reads"),
    ("bad", "── writes"),
    ("good", "── sends"),
];

/// For each node, those of the next column that it leads to, each with the class of that edge.
type Column = BTreeMap<String, BTreeSet<(String, &'static str)>>;

pub(super) fn of(roles: &[RoleSummary]) -> Markup {
    let mut columns: [Column; 3] = Default::default();
    for role in roles {
        let calls = columns[0].entry(role.name.clone().unwrap_or("any caller".into())).or_default();
        calls.extend(
            role.tools
                .iter()
                .map(|tool| (tool.name.clone(), if tool.needs_approval { "doubtful asks" } else { "plain" })),
        );
        for tool in &role.tools {
            let held = tool.effective.iter().filter(|held| held.file_name.is_none()).map(|held| match held.access {
                "read" => (held.resource.clone(), "accent"),
                "write" => (held.resource.clone(), "bad"),
                "http" => (held.resource.clone(), "good"),
                _ => (format!("${}", held.resource), "accent"),
            });
            columns[2].extend(held.clone().map(|(resource, _)| (resource, BTreeSet::new())));
            columns[1].entry(tool.name.clone()).or_default().extend(held);
        }
    }
    let height = columns.iter().map(BTreeMap::len).max().unwrap_or(0) as f64 * ROW;
    let middles: Vec<BTreeMap<&String, f64>> = (columns.iter())
        .map(|column| {
            column
                .keys()
                .zip(0..)
                .map(|(name, row)| (name, TOP + height * (f64::from(row) + 0.5) / column.len() as f64))
                .collect()
        })
        .collect();
    html! {
        svg viewBox=(format!("0 0 1040 {}", TOP + height)) role="img" aria-label="Roles, their tools, and what the tools can touch" {
            @for ((class, label), place) in LEGEND.iter().zip(0..) { text.tint.(class) x=(place * 130) y="14" { (label) } }
            @for ((left, _), title) in COLUMNS.iter().zip(["Role", "Tool", "Resource"]) { text x=(left) y="46" font-weight="600" { (title) } }
            @for (index, column) in columns.iter().enumerate() {
                @let (left, width) = COLUMNS[index];
                @for (name, edges) in column {
                    @let middle = middles[index][name];
                    g {
                        title { (flat(name)) }
                        @for (target, class) in edges {
                            path.edge.(class) d=(curve((left + width, middle), (COLUMNS[index + 1].0, middles[index + 1][target]))) {}
                        }
                        rect.node x=(left) y=(middle - 11.0) width=(width) height="22" rx="5" {}
                        text x=(left + 8.0) y=(middle + 4.0) { (shorten(&flat(name), (width / 7.0) as usize)) }
                    }
                }
            }
        }
    }
}

fn curve((x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> String {
    let half = f64::midpoint(x1, x2);
    format!("M{x1},{y1:.1} C{half},{y1:.1} {half},{y2:.1} {x2},{y2:.1}")
}
