//! What a person sees.

use std::io::Write;
use std::process::Stdio;

use super::*;
use crate::harness::text;

#[test]
fn a_pipe_gives_the_task_and_gets_only_the_answer_with_verdicts_and_cost_on_stderr() {
    let (workspace, model) = scripted(&[read("docs/a.txt"), read("elsewhere"), write("out/x"), done()], FILES);
    let mut run = workspace.command(&["run", "--run", "r"]).stdin(Stdio::piped()).spawn().unwrap();
    run.stdin.take().unwrap().write_all(b"Piped.").unwrap();
    let output = run.wait_with_output().unwrap();
    assert_eq!((text(&output.stdout).as_str(), &model.asked()[0].users[0]), ("All done.\n", &"Piped.".into()));
    for line in [
        "ok  files_read path=\"docs/a.txt\"",
        "denied  files_read",
        "Run r: 4 steps, 400 tokens in (160 cached), 40 out, cost unknown.",
        "cofferdam undo r",
    ] {
        assert!(text(&output.stderr).contains(line), "no `{line}` in {}", text(&output.stderr));
    }
    assert!(workspace.stdout(&["log", "r"]).contains("model  100 tokens in, 10 out, 0 calls: \"All done.\""));
}

#[test]
fn a_terminal_shows_the_answer_once_with_its_escapes_made_visible_and_asks_for_approval() {
    let (workspace, _model) =
        scripted(&[write("out/x"), Say::text("Wrote \x1b[2Jit.")], &format!("{FILES}[roles.r]\nask = ['*']"));
    let (code, screen) = workspace.on_terminal(&["run", "Write.", "--role", "r"], "Approve? [y/N]", "y\n");
    assert_eq!(
        (code, screen.matches("Wrote \\u001b[2Jit.").count(), workspace.read("out/x").as_str()),
        (0, 1, "new"),
        "{screen}"
    );
}

#[test]
fn with_no_task_a_terminal_gets_a_chat() {
    let model = Model::new(|asked| Say::text(&format!("You said {}", asked.users.join(" and "))));
    let (code, screen) =
        workspace(&model, "openai", "").on_terminal(&["run"], "> ", "one\r\r\x1b[200~two\nlines\x1b[201~\r\x04");
    assert!(code == 0 && screen.contains("You said one and two\r\nlines") && screen.contains("2 steps"), "{screen}");
}
