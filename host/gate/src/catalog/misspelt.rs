//! Finds a restriction that matches nothing. A misspelt one would otherwise let through the very call that it is for.

use std::sync::atomic::Ordering::Relaxed;

use cofferdam_internal_config::ConfigError;
use cofferdam_internal_policy::{Stop, ToolPattern, plugin_of};
use cofferdam_internal_text::did_you_mean;
use tokio::sync::OnceCell;

use super::{Catalog, Entry, ToolInfo};

/// The restrictions whose check waits for plugins to compile. Any other passes if it could match a tool of theirs.
///
/// The tools of an upstream count only for its own calls, since one that is slow or has changed must stop no other.
#[derive(Clone, Copy)]
enum Waits<'a> {
    All,
    /// Those that could be for a tool of this plugin.
    For(&'a str),
    None,
}

impl Waits<'_> {
    /// `None` stands for a rule that is for all tools.
    fn covers(self, patterns: Option<&[ToolPattern]>) -> bool {
        match self {
            Self::All => true,
            Self::For(plugin) => patterns.is_none_or(|all| all.iter().any(|pattern| could_be_for(pattern, plugin))),
            Self::None => false,
        }
    }
}

impl Catalog {
    /// Refuses the config if it has such a restriction. Only the plugins that a restriction could be for are listed.
    pub(crate) async fn check_all_restrictions(&self) -> Result<(), Stop> {
        self.check_once(&self.misspelling, Waits::All).await
    }

    /// The same check, which in a server waits for no compile. [`Self::check_restrictions_of`] then has to follow.
    pub(crate) async fn check_restrictions(&self) -> Result<(), Stop> {
        if self.is_checking_in_background() {
            self.check_once(&self.early_misspelling, Waits::None).await
        } else {
            self.check_all_restrictions().await
        }
    }

    /// Checks to the end each restriction that could be meant for a tool of `plugin`.
    pub(super) async fn check_restrictions_of(&self, plugin: &str) -> Result<(), Stop> {
        match self.entries.get(plugin) {
            Some(entry) if self.is_checking_in_background() || self.is_upstream(plugin) => {
                self.check_once(&entry.misspelling, Waits::For(plugin)).await
            }
            _ => self.check_restrictions().await,
        }
    }

    pub(crate) fn has_misspelling(&self) -> bool {
        matches!(self.misspelling.get().or(self.early_misspelling.get()), Some(Some(_)))
    }

    fn is_checking_in_background(&self) -> bool {
        !self.misspelling.initialized() && self.runtime.loads_in_background.load(Relaxed)
    }

    async fn check_once(&self, found: &OnceCell<Option<ConfigError>>, waits: Waits<'_>) -> Result<(), Stop> {
        match found.get_or_init(|| Box::pin(self.find_misspelling(waits))).await {
            Some(error) => Err(error.clone().into()),
            None => Ok(()),
        }
    }

    async fn find_misspelling(&self, waits: Waits<'_>) -> Option<ConfigError> {
        if let Some(name) = self.config.restricted_plugins().find(|name| !self.has_plugin(name.get_ref())) {
            let hint = did_you_mean(name.get_ref(), self.entries.keys().map(String::as_str));
            let message = format!(
                "there is no plugin `{name}`, so this restricts nothing; correct the name, add the plugin, or remove the entry{hint}"
            );
            return Some(self.config.source.error(name, message));
        }
        for pattern in &self.config.names.restrictions {
            if let Some(hint) = self.hint_if_unmatched(pattern.get_ref(), waits).await {
                let text = pattern.get_ref().text();
                let message = format!("`{text}` matches no tool, so it restricts nothing; correct or remove it{hint}");
                return Some(self.config.source.error(pattern, message));
            }
        }
        for (rule, name) in &self.config.names.tested_arguments {
            if let Some(hint) =
                self.misspelt_argument(self.config.policy.rules[*rule].tools.as_deref(), name.get_ref(), waits).await
            {
                let message =
                    format!("no tool of this rule has an argument `{name}`, so the rule never finds it{hint}");
                return Some(self.config.source.error(name, message));
            }
        }
        for (entry, names) in self.config.policy.targets.iter().zip(&self.config.names.target_arguments) {
            let Some(declared) = self.declared_arguments(Some(&entry.tools), None, waits).await else { continue };
            let is_named = |argument: &str| names.iter().any(|name| name.get_ref().eq_ignore_ascii_case(argument));
            let (named, others): (Vec<&str>, Vec<&str>) = declared.iter().partition(|argument| is_named(argument));
            // An entry may name an argument that only some versions of a tool have, so a name alone proves no slip.
            let finds_nothing = named.is_empty() && !others.is_empty();
            for name in
                names.iter().filter(|name| !named.iter().any(|found| found.eq_ignore_ascii_case(name.get_ref())))
            {
                let hint = did_you_mean(name.get_ref(), others.iter().copied());
                if finds_nothing || !hint.is_empty() {
                    let hint = if hint.is_empty() { format!("; they have `{}`", others.join("`, `")) } else { hint };
                    let message = format!("no tool of this entry has an argument `{name}`, so it checks nothing{hint}");
                    return Some(self.config.source.error(name, message));
                }
            }
        }
        None
    }

    /// What was meant, if none of `tools` declares the argument and one declares nearly that. A tool may take arguments
    /// that it does not declare, so another name is no proof of a slip.
    async fn misspelt_argument(
        &self,
        tools: Option<&[ToolPattern]>,
        argument: &str,
        waits: Waits<'_>,
    ) -> Option<String> {
        let declared = self.declared_arguments(tools, Some(argument), waits).await?;
        if declared.contains(&argument) {
            return None;
        }
        Some(did_you_mean(argument, declared)).filter(|hint| !hint.is_empty())
    }

    /// The arguments of `tools`, as far as the first plugin that has `enough`. `None` if a plugin cannot be listed.
    async fn declared_arguments(
        &self,
        tools: Option<&[ToolPattern]>,
        enough: Option<&str>,
        waits: Waits<'_>,
    ) -> Option<Vec<&str>> {
        if tools.into_iter().flatten().any(|pattern| self.could_be_for_disabled(pattern)) {
            return None;
        }
        let mut declared = Vec::new();
        for (name, entry) in self.bundled_first() {
            if tools.is_some_and(|patterns| !patterns.iter().any(|pattern| could_be_for(pattern, name))) {
                continue;
            }
            let listing = self.tools_of(name, entry, waits, tools).await?;
            let meant = listing
                .iter()
                .filter(|tool| tools.is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(&tool.name))));
            let properties = meant.filter_map(|tool| tool.input_schema.get("properties")?.as_object());
            declared.extend(properties.flat_map(|properties| properties.keys().map(String::as_str)));
            if enough.is_some_and(|argument| declared.contains(&argument)) {
                break;
            }
        }
        Some(declared)
    }

    /// The tools of a disabled plugin are unknown, and to disable one must not break the restrictions on it.
    pub(super) fn could_be_for_disabled(&self, pattern: &ToolPattern) -> bool {
        self.disabled.keys().any(|name| could_be_for(pattern, name))
    }

    /// Bundled plugins are the quickest to list.
    fn bundled_first(&self) -> Vec<(&String, &Entry)> {
        let mut entries: Vec<_> = self.entries.iter().collect();
        entries.sort_by_key(|(_, entry)| entry.origins.iter().any(|origin| origin.file().is_some()));
        entries
    }

    /// `None` if the plugin does not load, or has yet to and a restriction with these `patterns` does not wait for it.
    async fn tools_of<'a>(
        &self,
        name: &str,
        entry: &'a Entry,
        waits: Waits<'_>,
        patterns: Option<&[ToolPattern]>,
    ) -> Option<&'a [ToolInfo]> {
        if self.is_upstream(name) {
            let is_own = matches!(waits, Waits::For(plugin) if plugin == name);
            // A restriction may be for a tool that the lock withholds.
            let loaded = if is_own { self.get(name, entry).await.as_ref().ok() } else { None };
            loaded?.upstream().filter(|upstream| upstream.withheld.is_empty())?;
        }
        if waits.covers(patterns) && self.ready_part(name, entry).is_none() {
            self.get(name, entry).await;
        }
        let listing = self.ready_part(name, entry)?;
        if matches!(entry.loaded.get(), Some(Err(_))) { None } else { Some(&listing.tools) }
    }

    /// `None` if `pattern` matches a tool, or could match one of a plugin that does not load. The hint may be empty.
    async fn hint_if_unmatched(&self, pattern: &ToolPattern, waits: Waits<'_>) -> Option<String> {
        if self.could_be_for_disabled(pattern) {
            return None;
        }
        let text = pattern.text();
        let mut candidates = self.bundled_first();
        candidates.retain(|(name, _)| could_be_for(pattern, name));
        if candidates.is_empty() {
            let plugin = did_you_mean(plugin_of(text), self.entries.keys().map(String::as_str));
            return Some(plugin.replacen("mean", "mean the plugin", 1));
        }
        // Such as `files_*`, which matches whatever tools the plugin has.
        let takes_all_of =
            |name: &str| text.strip_suffix('*').is_some_and(|start| format!("{name}_").starts_with(start));
        if candidates.iter().any(|(name, _)| takes_all_of(name)) {
            return None;
        }
        let mut names = Vec::new();
        for (name, entry) in candidates {
            match self.tools_of(name, entry, waits, Some(std::slice::from_ref(pattern))).await {
                Some(tools) if !tools.iter().any(|tool| pattern.matches(&tool.name)) => {
                    names.extend(tools.iter().map(|tool| tool.name.as_str()));
                }
                _ => return None,
            }
        }
        Some(did_you_mean(text, names))
    }
}

/// Whether the start of `pattern` fits the tools of `plugin`.
fn could_be_for(pattern: &ToolPattern, plugin: &str) -> bool {
    let (text, prefix) = (pattern.text(), format!("{plugin}_"));
    text.starts_with(&prefix) || text.split_once('*').is_some_and(|(start, _)| prefix.starts_with(start))
}
