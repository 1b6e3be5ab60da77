//! A real model. See "Tested" in docs/engines.md.

use super::*;

#[test]
#[ignore = "needs a llama.cpp server on loopback, with its port in COFFERDAM_LIVE_PORT"]
fn a_real_model_answers_by_calling_a_sandboxed_tool_on_each_protocol() {
    let port: u16 = std::env::var("COFFERDAM_LIVE_PORT").unwrap().parse().unwrap();
    for provider in PROVIDERS {
        let workspace = Workspace::new(&format!(
            "[engine]\nmodel = '{provider}/chat'\nbase_url = 'http://127.0.0.1:{port}/v1'\ntemperature = 0\nmax_output_tokens = 100\n\
             timeout = '20m'\n{FILES}[roles.reader]\nallow = ['files_read']\n[agents.default]\nrole = 'reader'\nlimits.steps = 4"
        ));
        workspace.write("docs/gate.txt", "The code of the gate is 7391.");
        let reply = workspace.run(&["run", "Read the file docs/gate.txt and tell me the code of the gate."]);
        println!("{provider}: {}", reply.0);
        assert!(reply.ok().as_str().unwrap().contains("7391"));
        assert_eq!(reply.0["effects"]["read"], json!(["docs/gate.txt"]));
    }
}
