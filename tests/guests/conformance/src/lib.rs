//! The tools that the MCP conformance suite looks for, once this is installed as `test` and as `json`. It has no SDK,
//! since the suite asks for particular keywords in their schemas.

use exports::cofferdam::plugin::tools::{Guest, Image, Manifest, Output, Tool};

wit_bindgen::generate!({ path: "../../../wit", world: "plugin" });

const NOTHING: &str = r#"{ "type": "object" }"#;
const MIRRORED: &str = r#"{
    "type": "object",
    "properties": { "region": { "type": "string", "x-mcp-header": "Region" } },
    "required": ["region"]
}"#;
const KEYWORDS: &str = r##"{
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": { "address": { "$anchor": "place", "type": "object", "properties": { "town": { "type": "string" } } } },
    "properties": { "by": { "enum": ["post", "hand"] }, "address": { "$ref": "#/$defs/address" } },
    "allOf": [{ "anyOf": [{ "required": ["by"] }, { "required": ["address"] }] }],
    "if": { "properties": { "by": { "const": "post" } } },
    "then": { "required": ["address"] },
    "else": { "required": ["by"] },
    "additionalProperties": false
}"##;

struct Fixture;

impl Guest for Fixture {
    fn describe() -> Manifest {
        let tool = |(name, schema): (&str, &str)| Tool {
            name: name.into(),
            description: "A fixture.".into(),
            input_schema: schema.into(),
            output_schema: None,
            capabilities: Vec::new(),
        };
        let plain = ["simple-text", "image-content", "error-handling", "logging-tool", "streaming-elicitation"]
            .map(|name| (name, NOTHING));
        let tools = plain.into_iter().chain([("custom-headers", MIRRORED), ("schema-2020-12-tool", KEYWORDS)]);
        Manifest { description: "Fixtures.".into(), tools: tools.map(tool).collect() }
    }

    fn call(name: String, _: String) -> Result<Output, String> {
        match name.as_str() {
            "error-handling" => Err("it fails on purpose".into()),
            "image-content" => Ok(Output::Image(Image { media_type: "image/png".into(), data: b"\x89PNG".into() })),
            _ => Ok(Output::Text("some text".into())),
        }
    }
}

export!(Fixture);
