//! The `${…}` with which clients refer to folders, variables and what they ask their user for.

use std::path::Path;

use super::secrecy::is_setting;

/// A text whose folders have been filled in, and in which each variable is written `${NAME}`.
pub(super) struct Template {
    pub(super) text: String,
    pub(super) variables: Vec<String>,
}

/// `text` as the name of a variable.
pub(super) fn variable_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    Vec::from_iter(words).join("_").to_ascii_uppercase()
}

impl Template {
    pub(super) fn read(mut rest: &str, folder: &Path) -> Self {
        let (mut text, mut variables) = (String::new(), Vec::new());
        while let Some((before, (reference, after))) =
            rest.split_once("${").and_then(|(before, open)| Some((before, open.split_once('}')?)))
        {
            text += before;
            let reference = reference.strip_prefix("env:").unwrap_or(reference);
            match (reference, reference.split_once(":-")) {
                ("workspaceFolder" | "workspaceRoot", _) => text += &folder.to_string_lossy(),
                ("workspaceFolderBasename", _) => text += &folder.file_name().unwrap_or_default().to_string_lossy(),
                ("userHome" | "HOME", _) => text += &std::env::home_dir().unwrap_or_default().to_string_lossy(),
                ("pathSeparator" | "/", _) => text += "/",
                (_, Some((name, default))) if !default.is_empty() && is_setting(name, default) => text += default,
                (_, default) => {
                    let name = default.map_or(reference, |(name, _)| name);
                    let name = name.split_once(':').map_or_else(|| name.into(), |(_, input)| variable_name(input));
                    text += &format!("${{{name}}}");
                    variables.push(name);
                }
            }
            rest = after;
        }
        Self { text: text + rest, variables }
    }

    /// The one variable of the text, and what stands before and after it.
    pub(super) fn around_variable(&self) -> Option<(&str, &str, &str)> {
        let [name] = &self.variables[..] else { return None };
        let (before, after) = self.text.split_once(&format!("${{{name}}}"))?;
        Some((before, name, after))
    }
}
