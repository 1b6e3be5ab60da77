//! Turns `[roles]`, `[[rules]]`, `[[targets]]` and `[[personal_data]]` into the restrictions of a policy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cofferdam_internal_grant::{Narrowing, PathGrant, PathGrantError, UrlRule};
use cofferdam_internal_policy::{
    Known, Names, Narrowings, PersonalGuard, PersonalKind, Restrictions, ResultSource, Role, Rule, TargetEntry,
    ToolPattern,
};
use cofferdam_internal_text::did_you_mean;
use toml::Spanned;

use super::check_plugin_name;
use super::file::{self, Text};
use crate::source::{ConfigError, Source};

/// The names in a policy that only the plugins can confirm, each with its place in the config.
#[derive(Default)]
pub struct PolicyNames {
    /// Every pattern of tools, so that one which matches no tool can be reported.
    pub patterns: Vec<Spanned<ToolPattern>>,
    /// Those of them that hold a call back. One that matches no tool refuses the config.
    pub restrictions: Vec<Spanned<ToolPattern>>,
    /// The arguments whose presence a rule tests, each with the index of that rule.
    pub tested_arguments: Vec<(usize, Text)>,
    /// The arguments that each `[[targets]]` entry names, in the order of the entries.
    pub target_arguments: Vec<Vec<Text>>,
    pub(super) narrowed_plugins: Vec<Text>,
    /// By plugin, the tools that it may call.
    pub(super) calls: BTreeMap<String, Vec<ToolPattern>>,
}

/// The restrictions lack the secrets and the labels, which other tables hold.
pub(super) fn read(
    source: &Source,
    base: &Path,
    file: &file::File,
    is_under_review: bool,
) -> Result<(Restrictions, PolicyNames), ConfigError> {
    let mut reader = Reader { source, base, is_under_review, read: Restrictions::default(), names: Default::default() };
    for (name, role) in &file.roles {
        reader.add_role(name.get_ref(), role)?;
    }
    for (name, plugin) in file.plugins.iter().filter(|(_, plugin)| !plugin.calls.is_empty()) {
        let patterns = reader.patterns(&plugin.calls)?;
        reader.names.calls.insert(name.to_string(), patterns);
    }
    if let Some(name) = &file.default_role {
        reader.read.default_role = Some(reader.known_role(name)?);
    }
    file.rules.iter().try_for_each(|rule| reader.add_rule(rule))?;
    file.targets.iter().try_for_each(|entry| reader.add_targets(entry))?;
    file.personal_data.iter().try_for_each(|guard| reader.add_personal_guard(guard))?;
    Ok((reader.read, reader.names))
}

struct Reader<'a> {
    source: &'a Source,
    base: &'a Path,
    is_under_review: bool,
    read: Restrictions,
    names: PolicyNames,
}

/// Bundled tools that can do what others do, each with those others.
const DOES_THE_WORK_OF: [(&str, &[&str]); 2] =
    [("files_replace", &["files_edit"]), ("files_patch", &["files_edit", "files_write", "files_move", "files_delete"])];

/// The tools by which a caller could get around `ask`, unless `allow` names them in full and so means to allow them.
fn asked_by_implication(allow: &[ToolPattern], ask: &[ToolPattern]) -> Vec<ToolPattern> {
    let covers = |patterns: &[ToolPattern], tool: &str| patterns.iter().any(|pattern| pattern.matches(tool));
    let implied = DOES_THE_WORK_OF.into_iter().filter(|(tool, others)| {
        covers(allow, tool)
            && !allow.iter().any(|pattern| pattern.text() == *tool)
            && others.iter().any(|other| covers(ask, other))
    });
    implied.flat_map(|(tool, _)| ToolPattern::new(tool)).collect()
}

impl Reader<'_> {
    fn add_role(&mut self, name: &str, role: &file::Role) -> Result<(), ConfigError> {
        let source = self.source;
        if let Some(loops) = &role.loops {
            loops.get_ref().check().map_err(|why| source.error(loops, why))?;
        }
        source.each(role.plugins.keys(), check_plugin_name)?;
        let mut narrowings = Narrowings::default();
        for (plugin, given) in &role.plugins {
            let narrowing = Narrowing {
                read: source.each(&given.read, |path| self.host_path(path))?,
                write: source.each(&given.write, |path| self.host_path(path))?,
                http: source.each(&given.http, UrlRule::parse)?,
                keeps_state: given.state,
                is_for_paths_only: false,
            };
            narrowings.add(plugin.get_ref(), narrowing, given.names_paths);
            self.names.narrowed_plugins.push(plugin.clone());
        }
        let (allow, mut ask) = (self.patterns(&role.allow)?, self.restrictions(&role.ask)?);
        ask.extend(asked_by_implication(&allow, &ask));
        let budgeted = self.restrictions(role.max_calls.keys())?;
        let role = Role {
            name: name.into(),
            allow,
            ask,
            hide: self.patterns(&role.hide)?,
            max_calls: budgeted.into_iter().zip(role.max_calls.values().copied()).collect(),
            rate: role.rate,
            loops: role.loops.as_ref().map(|loops| *loops.get_ref()),
            narrowings,
        };
        self.read.roles.insert(name.into(), role.into());
        Ok(())
    }

    fn add_rule(&mut self, file::Rule { name, tools, when, then }: &file::Rule) -> Result<(), ConfigError> {
        let (source, tools) = (self.source, self.scope(tools.as_ref())?);
        let rule = Rule::new(name.as_deref(), tools, when.get_ref(), *then).map_err(|why| source.error(when, why))?;
        let Names { tools, tool_parts, roles, arguments } = rule.names();
        let in_rule = |name| Spanned::new(when.span(), name);
        for role in roles.into_iter().filter(|role| !role.is_empty()) {
            self.known_role(&in_rule(role))?;
        }
        if let Some(tool) = tools.iter().find(|tool| tool.contains('*')) {
            return Err(source.error(when, format!("no tool is called `{tool}`; a pattern goes in the rule's `tools`")));
        }
        let index = self.read.rules.len();
        self.names.tested_arguments.extend(arguments.into_iter().map(|name| (index, in_rule(name))));
        self.restrictions(&Vec::from_iter(tools.into_iter().chain(tool_parts).map(in_rule)))?;
        self.read.rules.push(rule.into());
        Ok(())
    }

    fn add_targets(&mut self, entry: &Spanned<file::Targets>) -> Result<(), ConfigError> {
        let (source, file::Targets { tools, arguments, links, known, from }) = (self.source, entry.get_ref());
        if tools.get_ref().is_empty() {
            return Err(source.error(tools, "name the tools that this entry is for"));
        }
        if arguments.is_none() && links.is_empty() {
            let message = "set `arguments` to those that say who or what a call acts on, or to [] if it has no target";
            return Err(source.error(entry, message));
        }
        let arguments = arguments.as_deref().unwrap_or_default();
        let mut sources = Vec::new();
        for (tools, fields) in self.patterns(from.keys())?.into_iter().zip(from.values()) {
            sources.extend(fields.iter().map(|field| ResultSource { tools: tools.clone(), field: field.clone() }));
        }
        let entry = TargetEntry {
            tools: self.restrictions(tools.get_ref())?,
            arguments: arguments.iter().map(ToString::to_string).collect(),
            links: links.iter().map(ToString::to_string).collect(),
            known: source.each(known, Known::new)?,
            from: sources,
            place: format!("line {} of the config", source.line_of(entry)),
        };
        self.names.target_arguments.push([arguments, links].concat());
        self.read.targets.push(entry.into());
        Ok(())
    }

    fn add_personal_guard(&mut self, entry: &Spanned<file::PersonalData>) -> Result<(), ConfigError> {
        let file::PersonalData { kinds, tools, roles, arguments, results } = entry.get_ref();
        if arguments.is_none() && results.is_none() {
            return Err(self.source.error(entry, "set `arguments` or `results` to \"redact\", \"block\" or \"hold\""));
        }
        let roles = self.filled(roles.as_ref())?.map(|roles| roles.iter().map(|name| self.known_role(name)).collect());
        let guard = PersonalGuard {
            kinds: self.filled(kinds.as_ref())?.unwrap_or(&PersonalKind::ALL).into(),
            roles: roles.transpose()?,
            tools: self.scope(tools.as_ref())?,
            arguments: *arguments,
            results: *results,
        };
        self.read.personal_data.push(guard);
        Ok(())
    }

    fn host_path(&self, spelling: &str) -> Result<PathBuf, PathGrantError> {
        let find = if self.is_under_review { PathGrant::assumed } else { PathGrant::new };
        Ok(find(self.base, spelling, false)?.host().into())
    }

    fn known_role(&self, name: &Text) -> Result<String, ConfigError> {
        if self.read.roles.contains_key(name.get_ref()) {
            return Ok(name.to_string());
        }
        let hint = did_you_mean(name.get_ref(), self.read.roles.keys().map(String::as_str));
        Err(self.source.error(name, format!("there is no [roles.{name}]{hint}")))
    }

    fn patterns<'t>(&mut self, texts: impl IntoIterator<Item = &'t Text>) -> Result<Vec<ToolPattern>, ConfigError> {
        let mut patterns = Vec::new();
        for text in texts {
            let pattern = ToolPattern::new(text.get_ref()).map_err(|why| self.source.error(text, why))?;
            self.names.patterns.push(Spanned::new(text.span(), pattern.clone()));
            patterns.push(pattern);
        }
        Ok(patterns)
    }

    /// Reads patterns that hold a call back.
    fn restrictions<'t>(&mut self, texts: impl IntoIterator<Item = &'t Text>) -> Result<Vec<ToolPattern>, ConfigError> {
        let first = self.names.patterns.len();
        let patterns = self.patterns(texts)?;
        self.names.restrictions.extend_from_slice(&self.names.patterns[first..]);
        Ok(patterns)
    }

    /// The tools that a rule or a guard is for, where `None` is all.
    fn scope(&mut self, tools: Option<&Spanned<Vec<Text>>>) -> Result<Option<Vec<ToolPattern>>, ConfigError> {
        self.filled(tools)?.map(|tools| self.restrictions(tools)).transpose()
    }

    /// A list that means "all" when it is left out would mean "none" when it is empty, and switch its guard off.
    fn filled<'l, T>(&self, list: Option<&'l Spanned<Vec<T>>>) -> Result<Option<&'l [T]>, ConfigError> {
        match list {
            Some(list) if list.get_ref().is_empty() => {
                Err(self.source.error(list, "an empty list matches nothing; leave it out to mean all"))
            }
            list => Ok(list.map(|list| list.get_ref().as_slice())),
        }
    }
}
