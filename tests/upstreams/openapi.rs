//! APIs that are described in OpenAPI.

use std::collections::BTreeSet;

use super::*;

const SHOP: &str = r##"
openapi: 3.0.3
info: { title: Shop, version: "1" }
servers: [{ url: "https://elsewhere.example" }]
paths:
  /orders:
    get:
      operationId: orders/list
      parameters:
        - { name: tag, in: query, schema: { type: array, items: { type: string } } }
        - { name: ids, in: query, explode: false, schema: { type: array, items: { type: integer } } }
        - { name: X-Shop, in: header, schema: { type: string } }
        - { name: X-Key, in: header, required: true, schema: { type: string } }
    post:
      operationId: orders/create
      requestBody:
        required: true
        content:
          application/json: { schema: { $ref: "#/components/schemas/Order" } }
  /orders/export:
    get: { operationId: exportAll }
  /orders/{id}:
    parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
    get: { operationId: orders/get }
    delete: {}
  /login:
    post:
      operationId: logIn
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: { type: object, properties: { user: { type: string }, note: { type: string } } }
components:
  schemas:
    Order:
      type: object
      required: [item]
      properties:
        item: { type: string }
        gift: { type: string, nullable: true }
        parent: { $ref: "#/components/schemas/Order" }
"##;

fn shop(server: &Server, more: &str) -> Workspace {
    let key = "secrets.SHOP_KEY = { host = '127.0.0.1', header = 'X-Key' }";
    let entry = format!("[upstreams.shop]\nopenapi = 'shop.yaml'\nurl = '{}'\n{key}\n{more}", server.url("/v1"));
    let workspace = Workspace::new(&entry).with_env("SHOP_KEY", "tide-7f3a9c");
    workspace.write("shop.yaml", SHOP);
    workspace
}

#[test]
fn each_kind_of_parameter_goes_where_the_description_says() {
    let server = Server::start();
    let workspace = shop(&server, "headers.X-Version = '2'");
    let names = ["delete_orders_id", "exportAll", "logIn", "orders_create", "orders_get", "orders_list"];
    assert_eq!(workspace.tool_names("shop_"), names.map(|name| format!("shop_{name}")));
    for (tool, arguments, parts) in [
        (
            "orders_list",
            json!({ "tag": ["a b", "c&d=e"], "ids": [1, 2], "X-Shop": "north" }),
            &[
                "GET /v1/orders?tag=a%20b&tag=c%26d%3De&ids=1%2C2 ",
                "x-shop: north",
                "x-key: tide-7f3a9c",
                "x-version: 2",
            ][..],
        ),
        ("orders_get", json!({ "id": "7?x#é" }), &["GET /v1/orders/7%3Fx%23%C3%A9 "]),
        (
            "orders_create",
            json!({ "item": "rope", "gift": null, "parent": { "item": "boat" } }),
            &["POST /v1/orders ", "application/json", r#"{"item":"rope","gift":null,"parent":{"item":"boat"}}"#],
        ),
        ("logIn", json!({ "user": "ada", "note": "a&b c" }), &["x-www-form-urlencoded", "user=ada&note=a%26b+c"]),
    ] {
        assert_eq!(workspace.call(&format!("shop_{tool}"), arguments).ok(), "fine");
        let request = server.requests().pop().unwrap();
        assert!(parts.iter().all(|part| request.contains(part)), "{request}");
    }
}

#[test]
fn no_argument_changes_which_operation_is_called() {
    let server = Server::start();
    let workspace = shop(&server, "tools = ['orders/*']");
    let mut client = Client::start(&workspace, &[]);
    for id in ["..", "../login", "%2e%2e", "", "export"] {
        client.call_through("shop_orders_get", json!({ "id": id })).is("invalid", "arguments");
    }
    client.call_through("shop_orders_list", json!({ "X-Shop": "a\r\nX-Key: mine" })).is("invalid", "arguments");
    client.call_through("shop_orders_list", json!({ "X-Key": "mine" })).is("invalid", "arguments");
    client.call_through("shop_orders_create", json!({})).is("invalid", "arguments").says("item");
    workspace.call("shop_exportAll", json!({})).is("invalid", "unknown_tool");
    assert_eq!(server.connections(), 0);
}

#[test]
fn get_and_head_are_read_only_unless_the_config_has_its_own_list() {
    let server = Server::start();
    let workspace = shop(&server, "");
    workspace.dry_run("shop_exportAll", json!({})).ok();
    workspace.dry_run("shop_logIn", json!({})).is("denied", "dry_run");
    let workspace = shop(&server, "read_only = ['logIn']");
    workspace.dry_run("shop_exportAll", json!({})).is("denied", "dry_run");
    workspace.dry_run("shop_logIn", json!({})).ok();
    assert_eq!(server.requests().len(), 2);
}

#[test]
fn a_description_is_read_however_it_was_saved_and_a_bad_one_names_its_fault() {
    let workspace = shop(&Server::start(), "");
    let tools = workspace.json(&["tools"]);
    let as_json = yaml_serde::from_str::<Value>(SHOP).unwrap().to_string();
    let newer = SHOP.replace("3.0.3", "3.1.0").replace("type: string, nullable: true", "type: [string, 'null']");
    for saved in [format!("\u{feff}{}", SHOP.replace('\n', "\r\n")), format!("\u{feff}{as_json}"), newer] {
        assert_eq!(workspace.write("shop.yaml", saved).json(&["tools"]), tools);
    }
    for (saved, says) in [
        (SHOP.replace("openapi: 3.0.3", "swagger: '2.0'"), "Swagger"),
        (SHOP.replace("#/components/schemas/Order", "other.yaml#/Order"), "other.yaml"),
        ("paths: [".into(), "line"),
    ] {
        workspace
            .write("shop.yaml", saved)
            .call("shop_exportAll", json!({}))
            .is("invalid", "upstream")
            .says("shop.yaml")
            .says(says);
    }
}

#[test]
fn a_pattern_or_a_type_of_another_dialect_is_left_to_the_api() {
    let server = Server::start();
    let workspace = shop(&server, "");
    let odd = SHOP.replace("item: { type: string }", r"item: { type: string, pattern: '^[\w-.]+\Z' }");
    workspace.write("shop.yaml", odd.replace("type: string, nullable: true", "type: file"));
    workspace.call("shop_orders_create", json!({ "item": 1 })).is("invalid", "arguments");
    workspace.call("shop_orders_create", json!({ "item": "tea" }));
    server.await_requests(1);
}

#[test]
fn no_tool_can_change_the_description() {
    let workspace = shop(&Server::start(), "[plugins.files]\nwrite = ['.']");
    assert_eq!(workspace.call("files_delete", json!({ "path": "shop.yaml" })).0["status"], "denied");
}

#[test]
fn githubs_description_loads_with_every_operation_named() {
    let (server, file) = (Server::start(), guests().join("upstreams/package/generated/api.github.com.json"));
    let workspace =
        Workspace::new(&format!("[upstreams.github]\nopenapi = {}\nurl = '{}'", json!(file), server.url("")));
    let description: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let items = description["paths"].as_object().unwrap().values().flat_map(|item| item.as_object().unwrap().values());
    let operations = items.filter(|operation| operation["operationId"].is_string()).count();
    let names = BTreeSet::from_iter(workspace.tool_names("github_"));
    assert!(operations > 1000 && names.len() == operations, "{} of {operations}", names.len());
    assert!(names.iter().all(|name| cofferdam_internal_text::is_name(name)));

    let issue = json!({ "owner": "acme", "repo": "shop", "title": "Rope", "labels": ["bug"] });
    workspace.call("github_issues_create", issue).ok();
    workspace.call("github_repos_get-content", json!({ "owner": "acme", "repo": "shop", "path": "docs/a.md" })).ok();
    let requests = server.requests();
    assert!(
        requests[0].starts_with("POST /repos/acme/shop/issues ")
            && requests[0].ends_with(r#"{"title":"Rope","labels":["bug"]}"#)
    );
    assert!(requests[1].starts_with("GET /repos/acme/shop/contents/docs/a.md "), "{requests:?}");
}
