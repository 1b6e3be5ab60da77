//! `cofferdam plugin new`.

mod name;
mod template;

use std::path::Path;
use std::{fs, io};

use cofferdam_internal_gate::Status;
use serde_json::json;

use super::build::{Language, Project, example};
use crate::args::Common;
use crate::commands::{Result, failure, usage};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The plugin's name, such as word-count, which its directory takes too
    name: String,
    /// The language to write it in
    #[arg(long, value_enum, default_value_t = Language::Rust)]
    lang: Language,
}

pub(super) async fn run(common: &Common, Args { name, lang }: Args) -> Result {
    let unfit = |why: &str| usage(format!("`{name}` cannot name a plugin: {why}"));
    name::check(&name, lang).map_err(|why| unfit(&why))?;
    let dir = Path::new(&name);
    if dir.symlink_metadata().is_ok() {
        return Err(usage(format!("{name} exists already, and was left as it is")));
    }
    let gate = common.gate(None)?;
    if gate.has_plugin(&name) {
        return Err(unfit("a plugin has that name already, bundled or in a plugin directory; pick another"));
    }
    if std::path::absolute(dir).is_ok_and(|dir| gate.config().plugin_dirs().any(|plugins| plugins == dir)) {
        return Err(unfit("that is the plugin directory; pick another"));
    }
    let files = template::files(lang, &name);
    create(dir, &files).map_err(|error| failure("storage", format!("{name} could not be written: {error}")))?;

    let next = [
        example::command(common, &format!("plugin build {name}")),
        example::command(common, &format!("call {name}_top_words text={}", example::quoted(example::TEXT))),
    ];
    let missing = Project { dir: dir.into(), language: lang }.toolchain().err().and_then(|why| why.message.clone());
    if common.json {
        let files: Vec<_> = files.iter().map(|(path, _)| path).collect();
        terminal::succeeded(json!({ "plugin": name, "dir": name, "files": files, "next": next, "missing": missing }));
    } else {
        terminal::line(format!("Created {name}/, with its tools in {name}/{}. Next:\n", lang.source()));
        next.iter().for_each(|command| terminal::line(format!("  {}", terminal::flat(command))));
        missing.iter().for_each(|missing| terminal::warn(missing));
    }
    Ok(Status::Ok)
}

/// Makes the whole project or none of it. Creating `dir` is what claims it, so nothing of the user's is ever removed.
fn create(dir: &Path, files: &[(&str, String)]) -> io::Result<()> {
    fs::create_dir(dir)?;
    let write = |(path, text): &(&str, String)| {
        let path = dir.join(path);
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        fs::write(path, text)
    };
    files.iter().try_for_each(write).inspect_err(|_| _ = fs::remove_dir_all(dir))
}
