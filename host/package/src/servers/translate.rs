//! Turns one server of a client into an `[upstreams.NAME]`.

use std::path::Path;
use std::time::Duration;

use cofferdam_internal_grant::host_path;
use cofferdam_internal_upstream::Package;
use toml_edit::{Array, InlineTable, Key, Value};
use url::{Position, Url};

use super::client::{Server, text_of};
use super::secrecy::{could_be_secret, holds_key, is_setting, names_secret};
use super::template::{Template, variable_name};

/// These reach a daemon through a socket, which no confined program can.
const CONTAINER_TOOLS: [&str; 3] = ["docker", "podman", "nerdctl"];
/// These fetch a package at each start, and `upstream install` does not stand in for them.
const OTHER_RUNNERS: [&str; 6] = ["bunx", "pnpx", "pnpm", "yarn", "pipx", "uv"];
/// A confined server has its own, and the client's would name places that it cannot see.
const OWN_VARIABLES: [&str; 3] = ["PATH", "HOME", "TMPDIR"];

/// The entry for a server, and what the operator still has to do for it.
#[derive(Default)]
pub(super) struct Draft {
    name: String,
    /// Each is a key and its value, or a comment.
    lines: Vec<String>,
    pub(super) needs: Vec<String>,
    /// The variables of the host that it reads.
    pub(super) variables: Vec<String>,
}

pub(super) struct Translator<'a> {
    pub(super) base: &'a Path,
    pub(super) folder: &'a Path,
}

fn list(items: &[String]) -> Array {
    items.iter().collect()
}

fn program_name(command: &str) -> &str {
    command.rsplit(['/', '\\']).next().unwrap_or_default().trim_end_matches(".exe")
}

impl Draft {
    pub(super) fn table(&self) -> String {
        format!("[upstreams.{}]\n{}\n", Key::new(&self.name), self.lines.join("\n"))
    }

    fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.lines.push(format!("{key} = {}", value.into()));
    }

    fn read_variable(&mut self, name: &str, holding: &str) {
        if !self.variables.iter().any(|known| known == name) {
            self.variables.push(name.into());
            self.needs.push(format!("Set the variable {name} where cofferdam starts, to {holding}."));
        }
    }

    /// A variable for a value that stood in the client's file. No other program uses its name, so a file that calls a
    /// stranger's server "github" does not get it the user's GITHUB_TOKEN.
    fn new_variable(&mut self, part: &str, holding: &str) -> String {
        let name = variable_name(&format!("mcp {} {part}", self.name));
        self.read_variable(&name, holding);
        name
    }

    fn read_references(&mut self, template: &Template) {
        template.variables.iter().for_each(|name| self.read_variable(name, "what the client took for it"));
    }

    /// Has the host put a secret in the `carrier` called `name`.
    fn add_secret(&mut self, url: &Url, carrier: &str, name: &str, value: &Template) {
        let is_scheme = |word: &str| ["bearer", "basic", "token", ""].contains(&word.trim().to_lowercase().as_str());
        let (variable, form) = match (value.around_variable(), value.text.split_once(' ')) {
            (Some((before, variable, "")), _)
                if is_scheme(before) && !self.variables.iter().any(|known| known == variable) =>
            {
                self.read_references(value);
                (variable.into(), format!("{before}{{}}"))
            }
            (_, Some((scheme, _))) if is_scheme(scheme) => (
                self.new_variable("token", &format!("what follows `{scheme}` in the {carrier} {name}")),
                format!("{scheme} {{}}"),
            ),
            _ => (self.new_variable(name, &format!("the value of the {carrier} {name}")), "{}".into()),
        };
        let secret = [("host", &url[Position::BeforeHost..Position::AfterPort]), (carrier, name), ("value", &form)];
        self.set(&format!("secrets.{}", Key::new(variable)), InlineTable::from_iter(secret));
    }
}

impl Translator<'_> {
    /// The error says why the server is left out.
    pub(super) fn translate(&self, name: &str, mut server: Server) -> Result<Draft, String> {
        let mut draft = Draft { name: name.into(), ..Draft::default() };
        if server.disabled || server.enabled == Some(false) {
            draft.set("enabled", false);
        }
        look_through_bridge(&mut server, self.folder);
        match (&server.command, &server.url) {
            _ if server.transport.eq_ignore_ascii_case("sse") => {
                return Err("it uses SSE, which streamable HTTP has replaced; add the server's URL for that by hand, which often ends in /mcp".into());
            }
            (Some(command), None) => self.local(&mut draft, command, &server)?,
            (None, Some(url)) => self.remote(&mut draft, url, &server)?,
            _ => return Err("it has to have either a `command` or a `url`".into()),
        }
        if let Some(seconds) = server.tool_timeout_sec.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()) {
            draft.set("limits.time", format!("{}ms", seconds.as_millis()));
        }
        match &server.enabled_tools {
            Some(tools) => {
                draft.set("tools", Array::from_iter(tools.iter().filter(|tool| !server.disabled_tools.contains(tool))))
            }
            None if server.disabled_tools.is_empty() => {}
            // The config has no list of tools to leave out, and the entry must offer no more than the client did.
            None => {
                draft.set("tools", Array::new());
                draft.needs.push(format!(
                    "Name the tools to offer in `tools`. The client had all but {}.",
                    server.disabled_tools.join(", ")
                ));
            }
        }
        if !server.others.is_empty() {
            let keys = Vec::from_iter(server.others.keys().map(String::as_str));
            draft.needs.push(format!("Not carried over: {}.", keys.join(", ")));
        }
        Ok(draft)
    }

    fn local(&self, draft: &mut Draft, program: &str, server: &Server) -> Result<(), String> {
        let program = Template::read(program, self.folder).text;
        // Some clients take a whole command line here.
        let is_line = program.contains(' ') && !Path::new(&program).exists() && !program.starts_with('/');
        let words: Vec<String> =
            if is_line { program.split_whitespace().map(Into::into).collect() } else { vec![program] };
        let words = Vec::from_iter(words.into_iter().chain(server.args.iter().map(text_of)));
        // A file from Windows starts `npx` through its shell.
        let words = match &words[..] {
            [shell, option, rest @ ..] if program_name(shell) == "cmd" && option.eq_ignore_ascii_case("/c") => rest,
            all => all,
        };
        let (first, arguments) = words.split_first().ok_or("its `command` is empty")?;
        match program_name(first) {
            "cofferdam" => return Err("it is Cofferdam itself".into()),
            _ if first.contains(['=', '$']) => return Err("its `command` is no plain program; add it by hand".into()),
            tool if CONTAINER_TOOLS.contains(&tool) => draft.needs.push(format!(
                "A confined program cannot reach `{tool}`. Use the server's own package or URL, or set `confine = false` and rely on the container."
            )),
            tool if OTHER_RUNNERS.contains(&tool) => draft.needs.push(format!(
                "`{tool}` fetches packages as it starts, which a confined program cannot. Use `npx` or `uvx`, or name the installed program."
            )),
            _ => {}
        }
        let mut command = vec![first.clone()];
        for (place, word) in arguments.iter().enumerate() {
            let option = words
                .get(place)
                .filter(|before| before.starts_with('-') && !before.contains('=') && !word.starts_with('-'));
            // To `npx` itself, `-p` names a package. To a server it is a port, a path or a password.
            let is_of_server = arguments[..place].iter().any(|before| !before.starts_with('-'));
            let is_password = |option: &str| option == "-p" && is_of_server && word.parse::<u16>().is_err();
            let option = option.map(|option| if is_password(option) { "--password" } else { option });
            command.push(self.argument(draft, word, option, place + 1));
        }
        draft.set("command", list(&command));
        self.environment(draft, server);
        let own_arguments = match Package::of(self.base, &command) {
            Ok(package) => package.map_or_else(|| command[1..].to_vec(), |package| package.arguments),
            Err(error) => return Err(error.to_string()),
        };
        let paths = own_arguments.iter().map(|word| word.rsplit('=').next().unwrap_or_default().to_owned());
        let is_path = |word: &String| word.starts_with(['/', '~', '.']) || host_path(self.base, word).is_dir();
        let is_script =
            |word: &String| [".js", ".mjs", ".cjs", ".ts", ".py", ".jar"].iter().any(|ending| word.ends_with(ending));
        let paths = Vec::from_iter(paths.filter(|word| !word.is_empty() && is_path(word) && !is_script(word)));
        if paths.is_empty() {
            draft.needs.push(
                "It sees no file and reaches no host. Grant what it needs with `read`, `write` and `http`.".into(),
            );
        } else {
            draft.lines.push(format!(
                "# read = {}",
                Array::from_iter(paths.iter().map(|path| path.replace(['\n', '\r'], " ")))
            ));
            draft.needs.push(format!(
                "Its arguments name {}, which it cannot see yet. Grant that with `read` or `write`.",
                paths.join(", ")
            ));
        }
        if let Some(cwd) = &server.cwd {
            draft.needs.push(format!(
                "It starts in the config's directory, and not in {cwd}. Make its relative paths absolute."
            ));
        }
        Ok(())
    }

    /// One word of a command, with a variable in the place of any secret. `option` is the one that it may be the value of.
    fn argument(&self, draft: &mut Draft, word: &str, option: Option<&str>, place: usize) -> String {
        // A confined server has another home.
        let word = word.strip_prefix("~/").map_or_else(|| word.into(), |rest| format!("${{HOME}}/{rest}"));
        let template = Template::read(&word, self.folder);
        let is_key = |key: &str| key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let pair = template
            .text
            .split_once('=')
            .filter(|(key, value)| key.starts_with('-') || !value.contains(' '))
            .filter(|(key, value)| is_key(key) && key.len() < 64 && !value.trim_matches('=').is_empty());
        let (key, value) = pair.map_or((option, template.text.as_str()), |(key, value)| (Some(key), value));
        let is_reference = template.variables.iter().any(|name| value == format!("${{{name}}}"));
        let is_secret = could_be_secret(value) || (key.is_some_and(names_secret) && !Path::new(value).exists());
        if is_reference || !is_secret {
            draft.read_references(&template);
            return template.text;
        }
        let variable = match key.filter(|key| key.len() > 2) {
            Some(key) => draft.new_variable(&format!("{key} {place}"), &format!("the value of its argument {key}")),
            None => draft.new_variable(&format!("argument {place}"), &format!("its argument number {place}")),
        };
        pair.map_or_else(|| format!("${{{variable}}}"), |(key, _)| format!("{key}=${{{variable}}}"))
    }

    fn environment(&self, draft: &mut Draft, server: &Server) {
        let mut settings = InlineTable::new();
        for (name, value) in
            server.env.iter().filter(|(name, value)| !OWN_VARIABLES.contains(&name.as_str()) && !value.is_null())
        {
            let value = Template::read(&text_of(value), self.folder);
            match value.around_variable() {
                Some(("", source, "")) => draft.read_variable(name, &format!("what the client took for {source}")),
                _ if value.variables.is_empty() && is_setting(name, &value.text) => {
                    _ = settings.insert(name, value.text.into())
                }
                _ => draft.read_variable(name, "its value in the client's file"),
            }
        }
        server.env_vars.iter().for_each(|name| draft.read_variable(name, "what the client passed on"));
        if !settings.is_empty() {
            draft.set("env", settings);
        }
        if !draft.variables.is_empty() {
            draft.set("secret_env", list(&draft.variables));
        }
        if let Some(file) = &server.env_file {
            draft
                .needs
                .push(format!("Name the variables of {file} in `secret_env`, and set them where cofferdam starts."));
        }
    }

    fn remote(&self, draft: &mut Draft, url: &str, server: &Server) -> Result<(), String> {
        let mut url = Url::parse(Template::read(url, self.folder).text.trim())
            .map_err(|_| "its `url` is no URL, or depends on a variable; add it by hand")?;
        let (address, path) = (&url[..Position::BeforePath], url.path());
        if address.contains("${") || path.contains("$%7B") {
            return Err("its `url` depends on a variable; add it by hand".into());
        }
        if !url.username().is_empty() || url.password().is_some() || holds_key(path) {
            return Err("its `url` seems to hold a key, which would be written to the config and the ledger. If the server takes the key in a header, add it by hand, with `secrets`".into());
        }
        let (plain, secret): (Vec<_>, Vec<_>) =
            url.query_pairs().into_owned().partition(|(name, value)| is_setting(name, value));
        url.set_query(None);
        if !plain.is_empty() {
            url.query_pairs_mut().extend_pairs(plain);
        }
        draft.set("url", url.as_str());
        let reference = |before: &str, name: &str| format!("{before}${{{name}}}");
        let headers = server.headers.iter().map(|(name, value)| (name.as_str(), text_of(value)));
        let from_variables =
            server.env_http_headers.iter().map(|(name, variable)| (name.as_str(), reference("", &text_of(variable))));
        let bearer =
            server.bearer_token_env_var.iter().map(|variable| ("Authorization", reference("Bearer ", variable)));
        let mut settings = InlineTable::new();
        for (name, value) in headers.chain(from_variables).chain(bearer) {
            match Template::read(&value, self.folder) {
                value if value.variables.is_empty() && !names_secret(name) && is_setting(name, &value.text) => {
                    _ = settings.insert(name, value.text.into())
                }
                value => draft.add_secret(&url, "header", name, &value),
            }
        }
        secret
            .iter()
            .for_each(|(name, value)| draft.add_secret(&url, "query", name, &Template::read(value, self.folder)));
        if !settings.is_empty() {
            draft.set("headers", settings);
        }
        Ok(())
    }
}

/// `mcp-remote` is how clients that have only stdio reach a URL. The URL itself needs no bridge here.
fn look_through_bridge(server: &mut Server, folder: &Path) {
    let words = Vec::from_iter(server.args.iter().map(text_of));
    let is_bridge = |word: &String| word.split('@').next() == Some("mcp-remote");
    let Some(url) = words.iter().skip_while(|word| !is_bridge(word)).find(|word| word.starts_with("http")) else {
        return;
    };
    for header in words.windows(2).filter(|pair| pair[0] == "--header").filter_map(|pair| pair[1].split_once(':')) {
        let (name, mut value) = (header.0.trim(), Template::read(header.1.trim(), folder).text);
        for (variable, given) in &server.env {
            value = value.replace(&format!("${{{variable}}}"), &text_of(given));
        }
        server.headers.insert(name.into(), value.into());
    }
    (server.command, server.url) = (None, Some(url.clone()));
}
