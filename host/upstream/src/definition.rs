//! What an upstream says of its tools, and the names that they get here.

use std::collections::HashMap;
use std::sync::Arc;

use cofferdam_internal_grant::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The longest name that every provider takes for a tool.
const MAX_NAME: usize = 64;
/// The hex digits that tell apart names which would otherwise be one.
const DIGEST_LENGTH: usize = 8;

/// One tool, in its upstream's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The upstream's own name for it.
    pub name: String,
    /// For a model.
    pub description: String,
    /// A JSON Schema of type `object`.
    pub input_schema: Map<String, Value>,
    /// A JSON Schema for its structured output.
    pub output_schema: Option<Value>,
    /// Whether a server says that it changes nothing. That is only ever shown to the operator.
    pub hints_read_only: bool,
    /// For an operation of an API, its method and a pattern for its URLs.
    pub request: Option<(String, String)>,
}

/// The tools of one upstream. No two have one name.
pub type Tools = Arc<[Definition]>;

impl Definition {
    /// Whether both tell a model the same.
    pub(crate) fn says_same_as(&self, other: &Self) -> bool {
        (&self.name, &self.description, &self.input_schema, &self.output_schema)
            == (&other.name, &other.description, &other.input_schema, &other.output_schema)
    }
}

/// For each tool, what follows `UPSTREAM_` in its full name.
///
/// A name that fits stays as it is. In any other, each run of foreign characters becomes `_`. If the result is too long
/// or is another's too, it ends in a digest of the whole name, so no name depends on the order of the tools.
pub fn fitted_names(upstream: &str, tools: &[Definition]) -> Vec<String> {
    let room = MAX_NAME.saturating_sub(upstream.len() + 1);
    let plain = Vec::from_iter(tools.iter().map(|tool| {
        let words = tool.name.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '-'));
        Vec::from_iter(words.filter(|word| !word.is_empty())).join("_")
    }));
    let mut uses = HashMap::<&str, usize>::new();
    plain.iter().for_each(|name| *uses.entry(name).or_default() += 1);
    let fit = |(tool, name): (&Definition, &String)| {
        if (1..=room).contains(&name.len()) && (*name == tool.name || uses[name.as_str()] == 1) {
            return name.clone();
        }
        let start = &name[..name.len().min(room.saturating_sub(DIGEST_LENGTH + 1))];
        format!("{start}_{}", &digest(tool.name.as_bytes())[..DIGEST_LENGTH])
    };
    tools.iter().zip(&plain).map(fit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitted(names: &[&str]) -> Vec<String> {
        let tools = names.iter().map(|name| Definition { name: name.to_string(), ..Definition::default() });
        fitted_names("shop", &Vec::from_iter(tools))
    }

    #[test]
    fn a_name_that_fits_stays_and_no_other_takes_it() {
        let names = fitted(&["list-orders", "orders/get", "orders_get", "orders.get", "GET /orders/{id}", "é"]);
        assert_eq!([&names[0], &names[2], &names[4]], ["list-orders", "orders_get", "GET_orders_id"]);
        assert_eq!(std::collections::HashSet::<_>::from_iter(&names).len(), names.len());
    }

    #[test]
    fn long_names_with_one_start_fit_and_differ() {
        let start = "x".repeat(80);
        let names = fitted(&[&format!("{start}a"), &format!("{start}b")]);
        assert_ne!(names[0], names[1]);
        assert!(names.iter().all(|name| cofferdam_internal_text::is_name(&format!("shop_{name}"))));
    }
}
