//! Doc comments in WIT, as descriptions.

use serde_json::{Value, json};

use super::with_stand_in;
use crate::harness::Workspace;

/// Parts of the `typed` guest's WIT, with comments.
const WIT: &str = "package example:typed;
interface values {
    /// A colour.
    enum colour {
        /// Like blood.
        red,
        dark-green,
    }
    variant shape {
        /// No size.
        dot,
    }
    record everything {
        /// The paint.
        colour: colour,
    }
    /// Divides.
    ///
    /// # Arguments
    ///
    /// * `a` - The dividend.
    divide: func(
        a: s32,
        /// The divisor,
        /// never zero.
        b: s32,
    );
    /// Repeats.
    repeat: func(text: string);
}
world tide {
    /// Says it back.\u{200b}
    export echo: func(text: string);
}";

fn tool(workspace: &Workspace, name: &str) -> Value {
    workspace.json(&["tools", name])[0].clone()
}

/// Installs a component with the one function `echo`, and `section` as its docs.
fn with_section(section: &[u8]) -> Workspace {
    let escaped: String = section.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let component = format!(
        r#"(component (core module $m (func (export "f") (param i32 i32))) (core instance $i (instantiate $m))
        (type $point' (record (field "x" u8) (field "y" u8))) (import "point" (type $point (eq $point')))
        (func (export "echo") (param "at" $point) (canon lift (core func $i "f")))
        (@custom "package-docs" "{escaped}"))"#
    );
    let workspace = Workspace::new("");
    workspace.write("plugins/tide.wasm", wat::parse_str(component).unwrap());
    workspace
}

fn section(version: u8, worlds: Value) -> Vec<u8> {
    [vec![version], json!({ "worlds": worlds }).to_string().into_bytes()].concat()
}

#[test]
fn doc_comments_describe_tools_arguments_and_types_and_a_sidecar_still_wins() {
    let workspace = with_stand_in(Workspace::new(""));
    workspace.write("tide/world.wit", WIT);
    assert!(workspace.stdout(&["plugin", "build", "tide"]).contains("tide_echo  Says it back.\\u200b\n"));

    let argument = |tool: &Value, name: &str| tool["inputSchema"]["properties"][name].clone();
    let divide = tool(&workspace, "tide_divide");
    assert_eq!(divide["description"], "Divides.");
    assert_eq!(argument(&divide, "a")["description"], "The dividend.");
    assert_eq!(argument(&divide, "b")["description"], "The divisor, never zero.");
    assert_eq!(argument(&tool(&workspace, "tide_repeat"), "text").get("description"), None);

    let round_trip = tool(&workspace, "tide_round_trip");
    assert_eq!(round_trip["description"], "Calls `round-trip(value)`.");
    let fields = &argument(&round_trip, "value")["properties"];
    assert_eq!(fields["colour"]["description"], "The paint.\nA colour.\n- `red`: Like blood.");
    assert_eq!(fields["shapes"]["items"]["oneOf"][0]["description"], "No size.");

    workspace.write("plugins/tide.toml", "[tools.divide]\ndescription = 'Splits.'\narguments.a = 'Top.'");
    let divide = tool(&workspace, "tide_divide");
    assert_eq!((&divide["description"], &argument(&divide, "a")["description"]), (&json!("Splits."), &json!("Top.")));
    assert_eq!(argument(&divide, "b")["description"], "The divisor, never zero.");
}

#[test]
fn both_versions_of_the_section_are_read_for_the_world_that_fits() {
    let types = json!({ "point": { "items": { "x": "Across." } } });
    let other = json!({ "func_exports": { "echo": { "docs": "Wrong." }, "more": {} } });
    let new = json!({ "tide": { "func_exports": { "echo": { "docs": "Right." } }, "types": types }, "other": other });
    let old = json!({ "tide": { "funcs": { "echo": "Right." }, "types": types } });
    for section in [section(1, new), section(0, old)] {
        let echo = tool(&with_section(&section), "tide_echo");
        assert_eq!(echo["description"], "Right.");
        assert_eq!(echo["inputSchema"]["properties"]["at"]["properties"]["x"]["description"], "Across.");
    }
}

#[test]
fn a_broken_or_huge_section_is_ignored_and_a_long_comment_is_cut() {
    let saying = |version, docs: String| section(version, json!({ "tide": { "func_exports": { "echo": docs } } }));
    let description = |section: &[u8]| tool(&with_section(section), "tide_echo")["description"].clone();
    for section in [&b""[..], b"\x01{", b"\x01[7]", &saying(2, "Newer.".into()), &saying(1, "x".repeat(1 << 20))] {
        assert_eq!(description(section), "Calls `echo(at)`.");
    }
    assert_eq!(description(&saying(1, "€".repeat(9000))), "€".repeat(8192 / 3));
}
