//! Tools and outcomes in MCP's terms.

use base64::prelude::{BASE64_STANDARD, Engine};
use cofferdam_internal_gate::{Gate, Listing, Outcome, Request, Run, Stopped, ToolInfo, portable_schema};
use cofferdam_internal_grant::{Block, Output};
use cofferdam_internal_policy::{Reason, Status};
use rmcp::ErrorData;
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ContentBlock, Implementation, ListToolsResult, MetaObject,
    ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use serde_json::{Value, json};

use crate::changes::LISTING_PATIENCE;
use crate::page_size::{self, LeftOut};
use crate::redact::drop_commands;

pub(super) fn info(capabilities: ServerCapabilities) -> ServerConfig {
    ServerConfig::new(capabilities).with_server_info(Implementation::new("cofferdam", env!("CARGO_PKG_VERSION")))
}

pub(super) fn request(CallToolRequestParams { name, arguments, .. }: CallToolRequestParams) -> Request {
    Request { tool: name.into(), arguments: arguments.unwrap_or_default().into(), ..Request::default() }
}

/// The run's tools that are ready soon enough, with the schemas that hold over MCP.
pub(super) async fn offered(gate: &Gate, run: &Run) -> Result<Listing, Stopped> {
    let mut listing = gate.ready_tools(run, LISTING_PATIENCE).await?;
    gate.keep_usable(run, &mut listing.tools);
    for tool in &mut listing.tools {
        page_size::show_defaults(tool);
        // A client refuses a result that breaks the listed schema, and a mark can replace a number or a key.
        if gate.redacts_results(run, &tool.name) {
            tool.output_schema = None;
        }
    }
    Ok(listing)
}

/// For the client's model. It waits for no compile.
pub(super) fn instructions(gate: &Gate, run: &Run) -> Option<String> {
    let mut tools = gate.known_tools(run);
    gate.keep_usable(run, &mut tools);
    gate.describe_paths(run, &tools)
}

pub(super) fn listing(tools: Vec<ToolInfo>) -> ListToolsResult {
    ListToolsResult::with_all_items(tools.into_iter().map(tool).collect())
}

pub(super) fn tool(info: ToolInfo) -> Tool {
    // The sandbox holds a plugin to what it asks for, and the operator says what an upstream's tool does.
    let only_adds = info.is_bundled && info.name == "files_mkdir";
    let hints = ToolAnnotations::new()
        .read_only(!info.may_change)
        .destructive(info.may_change && !only_adds)
        .open_world(info.may_send);
    let tool = Tool::new(info.name, info.description, portable_schema(&info.input_schema)).with_annotations(hints);
    match info.output_schema.as_deref() {
        // Revisions before 2026 allow only objects as structured content.
        Some(Value::Object(schema)) if schema.get("type").is_some_and(|kind| kind == "object") => {
            tool.with_raw_output_schema(schema.clone().into())
        }
        _ => tool,
    }
}

pub(super) fn result(mut outcome: Outcome, left_out: &LeftOut) -> Result<CallToolResult, ErrorData> {
    left_out.correct(&mut outcome);
    let Outcome { status, output, cut, reason, mut message, run, approval, .. } = outcome;
    // Accepting a plugin is for a person to do.
    if reason == Some(Reason::Lock) {
        message.iter_mut().for_each(drop_commands);
    }
    if reason == Some(Reason::UnknownTool) {
        return Err(ErrorData::invalid_params(message.unwrap_or_default(), None));
    }
    let mut content =
        Vec::from_iter(message.map(|message| ContentBlock::text(format!("{}: {message}", status.as_str()))));
    let mut structured = None;
    match output {
        None => {}
        Some(Output::Text(text)) => content.push(ContentBlock::text(text)),
        Some(Output::Image { media_type, data }) => {
            content.push(ContentBlock::image(BASE64_STANDARD.encode(data), media_type))
        }
        Some(Output::Json(value)) => {
            content.push(ContentBlock::text(value.to_string()));
            structured = Some(value).filter(Value::is_object);
        }
        Some(Output::Content(whole)) => {
            // A mark in the place of personal data can make a block one that MCP has no form for.
            let convert = |block: &Block| {
                serde_json::from_value(block.to_json()).unwrap_or_else(|_| ContentBlock::text(block.fields.to_string()))
            };
            content.extend(whole.blocks.iter().map(convert));
            structured = whole.structured.filter(Value::is_object);
        }
    }
    let mut result =
        if status == Status::Ok { CallToolResult::success(content) } else { CallToolResult::error(content) };
    result.structured_content = structured;
    let mut meta = MetaObject::new();
    let mut outcome = json!({ "status": status, "reason": reason, "run": run, "approval": approval });
    if let Some(cut) = cut {
        outcome["cut"] = json!(cut);
    }
    meta.insert("cofferdam/outcome".into(), outcome);
    result.meta = Some(meta);
    Ok(result)
}
