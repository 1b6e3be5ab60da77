//! A real model. See "Tested" in docs/engines.md.

use super::*;

#[test]
#[ignore = "needs a llama.cpp server on loopback, with its port in COFFERDAM_LIVE_PORT"]
fn a_real_model_fills_a_schema_and_picks_a_branch() {
    let port: u16 = std::env::var("COFFERDAM_LIVE_PORT").unwrap().parse().unwrap();
    let workspace = Workspace::new(&format!(
        "[engine]\nmodel = 'llama-cpp/chat'\nbase_url = 'http://127.0.0.1:{port}/v1'\ntemperature = 0\nmax_output_tokens = 60"
    ));
    let flow = format!(
        "[steps.facts]\nllm = 'Give the invoice number in this message as JSON: ${{input.text}}'\n\
         schema = {{ type = 'object', properties.number.type = 'integer', required = ['number'], additionalProperties = false }}\n\
         [steps.pick]\nroute = '${{input.text}}'\nfallback = 'other'\n\
         branches = {{ billing = 'about an invoice or a payment', weather = 'about the weather' }}\n{}",
        ["billing", "weather", "other"].map(|name| echo(name, "taken", "needs = ['pick']")).concat()
    );
    let reply = run(&workspace, &flow, &["text=When is invoice 4711 due for payment?"]);
    println!("{}", reply.0);
    assert_eq!(reply.ok(), json!({ "facts": { "number": 4711 }, "billing": "taken" }));
}
