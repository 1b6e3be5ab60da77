//! The examples at the end of each command's help.

use clap::{Command, CommandFactory};

use crate::args::Cli;

/// Each is shown under every command that it starts with.
const EXAMPLES: &str = r#"
init
trust
trust --revoke
tools
tools files_search
call files_search --read . pattern=TODO
call http_fetch --http https://example.com url=https://example.com
call files_write --write . --dry-run path=note.txt content=hello
call data_calc --args '{"expression": "0.1 + 0.2"}'
call mail_send --run r1 --task 'Write to bob@acme.example' --mandate 'mail_*' to=bob@acme.example
mcp --read ~/notes
mcp --locked --config /srv/agent/cofferdam.toml --role analyst
task add --run r1 'Write to bob@acme.example'
serve --locked --listen 127.0.0.1:8750
serve --locked --listen 0.0.0.0:8750 --tls-cert cert.pem --tls-key key.pem
tokens add reports --role analyst
tokens add on-call --operator
tokens list
tokens revoke reports
tokens reset reports
run --read . 'Which files mention the kill switch?'
run --resume RUN 'And which of them are tests?'
flow run flow.toml file=notes/a.txt
flow resume RUN --raise cost=2
flow check flow.toml
flow graph flow.toml
replay RUN --check
eval run suite.toml -k 10 --threshold 0.8 --junit report.xml
eval score results.csv
eval compare before.json after.json
eval analyze RUN --dry-run
guidelines list
guidelines show ID
guidelines generate RUN
guidelines accept ID
guidelines remove ID
stats --since 7d
review
review --check --format sarif
review --suggest
review ./word-count.wasm
accept
accept word-count --reason 'Reads only its argument'
plugin new word-count --lang python
plugin build word-count
plugin build word-count --watch
plugin test word-count
plugin add ./word-count.wasm
plugin add oci://registry.example.com/tools/word-count:1
plugin list
plugin remove word-count
plugin push word-count oci://registry.example.com/tools/word-count:1
plugin import policy.yaml --plugin word-count --dry-run
upstream import ~/.config/Claude/claude_desktop_config.json
upstream import ~/.codex/config.toml --dry-run
upstream install
upstream install git
upstream login mail
doctor
log -n 20
log --tool 'files_*' --status denied --since 2h
log --path notes/a.txt
runs -n 5
diff RUN
diff RUN src/main.rs
undo RUN --dry-run
undo RUN notes src/main.rs
undo RUN --since 42
undo RUN --skip-conflicts
approvals list
approvals approve ID
approvals approve ID --for-run host
approvals deny ID --reason 'wrong file'
labels list
labels clear out/summary.md
labels clear --run RUN
kill on --reason 'bad deploy' --scope plugin:files --for 30m
kill off
kill status
audit verify --head head.txt
audit head
audit erase RUN --reason 'customer request'
audit prune --before 365d --reason retention
audit migrate
completions bash
schema config
"#;

/// Parses the arguments again with the examples, which only help shows, so that no other start pays for them.
pub(crate) fn added_to(error: clap::Error) -> clap::Error {
    command().try_get_matches().err().unwrap_or(error)
}

fn command() -> Command {
    with_examples(Cli::command(), "")
}

fn with_examples(command: Command, path: &str) -> Command {
    command.mut_subcommands(|command| {
        let path = format!("{path}{} ", command.get_name());
        let own = EXAMPLES.lines().filter(|line| format!("{line} ").starts_with(&path));
        let help: String = own.map(|line| format!("\n  cofferdam {line}")).collect();
        with_examples(command.after_help(format!("Examples:{help}")), &path)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(command: &Command) {
        let help = command.get_after_help().unwrap().to_string();
        let examples = Vec::from_iter(help.lines().filter(|line| line.starts_with("  cofferdam ")));
        assert!(!examples.is_empty(), "`{command}` has no example");
        for example in examples {
            let parts = example.split('\'').enumerate();
            let words = parts
                .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() });
            Cli::command().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
        command.get_subcommands().for_each(check);
    }

    #[test]
    fn every_command_has_an_example_and_each_parses() {
        check(&command());
    }
}
