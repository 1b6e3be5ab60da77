//! Turns `[plugins.NAME]` into a grant.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_internal_grant::{
    Access, Capability, Files, Grant, LabelledSources, Limits, MarkedFiles, Network, PathGrant, Protected, Resources,
    STATE, Scope, Secret, Tool, UrlRule, host_path, resolved,
};
use cofferdam_internal_policy::Role;
use cofferdam_internal_text::did_you_mean;

use super::file::{self, Text};
use super::secrets::MissingSecret;
use super::{Config, proxy};
use crate::source::{ConfigError, Source};
use crate::workspace::{WorkspaceError, private_dir};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Grants from the command line, added to those of the config.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OneOff {
    /// The plugin that gets them, or `None` for the bundled ones.
    pub plugin: Option<String>,
    /// What relative paths start from.
    pub base: PathBuf,
    /// Paths to read.
    pub read: Vec<String>,
    /// Paths to read and write.
    pub write: Vec<String>,
    /// URL rules.
    pub http: Vec<String>,
}

impl OneOff {
    pub(super) fn resolve(&self) -> Result<(Vec<PathGrant>, Vec<UrlRule>), ConfigError> {
        fn flagged<E: std::fmt::Display>(flag: &str) -> impl Fn(E) -> ConfigError {
            move |why| ConfigError::plain(format!("--{flag}: {why}"))
        }
        let read = self.read.iter().map(|path| PathGrant::new(&self.base, path, false).map_err(flagged("read")));
        let write = self.write.iter().map(|path| PathGrant::new(&self.base, path, true).map_err(flagged("write")));
        let rules = self.http.iter().map(|rule| UrlRule::parse(rule).map_err(flagged("http")));
        Ok((read.chain(write).collect::<Result<_, _>>()?, rules.collect::<Result<_, _>>()?))
    }

    /// These grants and those of `earlier`.
    #[must_use]
    pub fn beside(mut self, earlier: Self) -> Self {
        // Paths that were relative to another directory keep their names in the guest.
        let rebased = |path: String| match earlier.base == self.base {
            true => path,
            false => {
                let (host, guest) = path.split_once("::").unwrap_or((&path, &path));
                format!("{}::{guest}", host_path(&earlier.base, host).display())
            }
        };
        let paths = [earlier.read.clone(), earlier.write.clone()].map(|paths| paths.into_iter().map(rebased).collect());
        let [read, write]: [Vec<String>; 2] = paths;
        for (all, more) in [(&mut self.read, read), (&mut self.write, write), (&mut self.http, earlier.http)] {
            all.extend(more.into_iter().filter(|grant| !all.contains(grant)).collect::<Vec<_>>());
        }
        self
    }

    /// One line for each grant, with absolute paths.
    pub fn describe(&self) -> Vec<String> {
        let paths = [("read", &self.read), ("write", &self.write)]
            .into_iter()
            .flat_map(|(access, paths)| paths.iter().map(move |path| (access, path)));
        let paths = paths.map(|(access, path)| format!("{access} {}", host_path(&self.base, path).display()));
        paths.chain(self.http.iter().map(|rule| format!("http {rule}"))).collect()
    }

    /// Checks that each grant can be given.
    ///
    /// # Errors
    /// The first that cannot.
    pub fn check(&self) -> Result<(), ConfigError> {
        self.resolve().map(drop)
    }
}

/// Checks all of an entry that does not depend on the machine.
pub(super) fn check(source: &Source, entry: &file::Plugin) -> Result<(), ConfigError> {
    let is_digest = |hex: &str| hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit());
    source.each(&entry.digest, |text| {
        text.strip_prefix("sha256:")
            .filter(|hex| is_digest(hex))
            .map(drop)
            .ok_or("a digest is `sha256:` and 64 hex digits")
    })?;
    if let Some(rule) = entry.http.first().filter(|_| !entry.calls.is_empty()) {
        let why = "a plugin with `calls` has no `http` of its own; grant this to the plugin `http`, and add \"http_*\" to `calls`";
        return Err(source.error(rule, why));
    }
    limits(source, &entry.limits)?;
    entry.proxy.iter().try_for_each(|given| proxy::check(source, given, entry.private_network))?;
    network(source, entry, |_| Ok("unknown")).map(drop)
}

fn limits(source: &Source, given: &file::Limits) -> Result<Limits, ConfigError> {
    if let Some(memory) = given.memory.as_ref().filter(|memory| memory.get_ref().0 > Limits::MAX_MEMORY) {
        return Err(source.error(memory, "a call can be given at most 4GiB of memory"));
    }
    let default = Limits::default();
    Ok(Limits {
        time: given.time.map_or(default.time, |time| time.0),
        memory: given.memory.as_ref().map_or(default.memory, |size| size.get_ref().0),
        output: given.output.map_or(default.output, |size| size.0),
        disk: given.disk.map_or(default.disk, |size| size.0),
        transfer: given.transfer.map_or(default.transfer, |size| size.0),
        handles: given.handles.map_or(default.handles, Into::into),
        requests: given.requests.unwrap_or(default.requests),
        calls: given.calls.unwrap_or(default.calls),
    })
}

fn network<'a>(
    source: &Source,
    entry: &file::Plugin,
    value_of: impl Fn(&str) -> Result<&'a str, MissingSecret>,
) -> Result<Network, ConfigError> {
    let secret = |(name, secret): (&Text, &file::Secret)| {
        let template = secret.value.as_deref().unwrap_or("{}");
        let value = value_of(name.get_ref()).map_err(|why| source.error(name, why))?;
        let carrier = secret.carrier().map_err(|why| source.error(name, why))?;
        Secret::new(name.get_ref(), &secret.host, carrier, template, value).map_err(|why| source.error(name, why))
    };
    Ok(Network {
        rules: source.each(&entry.http, UrlRule::parse)?,
        trusted: source.each(&entry.trusted, UrlRule::any_method)?,
        private_network: entry.private_network,
        secrets: entry.secrets.iter().map(secret).collect::<Result<_, _>>()?,
        ..Network::default()
    })
}

/// A label describes the data and not the reader, so the labels of all entries hold for every plugin.
pub(super) fn labels<'a>(
    source: &Source,
    base: &Path,
    entries: impl Iterator<Item = &'a file::Plugin>,
    is_under_review: bool,
) -> Result<LabelledSources, ConfigError> {
    let add = |resources: &mut Resources, label: &Text| {
        let text = label.get_ref();
        if text.contains("://") {
            resources.urls.push(UrlRule::any_method(text).map_err(|why| source.error(label, why))?);
            return Ok(());
        }
        let missing = |error| {
            format!("`{text}` cannot be labelled: {error}; name a path that exists, or a host as \"https://HOST\"")
        };
        let path = host_path(base, text);
        let found = path
            .canonicalize()
            .or_else(|error| if is_under_review { resolved(&path).ok_or(error) } else { Err(error) });
        resources.paths.push(found.map_err(|error| source.error(label, missing(error)))?);
        Ok(())
    };
    let mut labels = LabelledSources { marked: MarkedFiles::new(base), ..LabelledSources::default() };
    for entry in entries {
        entry.private.iter().try_for_each(|label| add(&mut labels.private, label))?;
        entry.untrusted.iter().try_for_each(|label| add(&mut labels.untrusted, label))?;
    }
    Ok(labels)
}

/// What the config gives one plugin.
pub struct PluginGrant {
    /// The grant itself.
    pub grant: Grant,
    /// A text that changes whenever the grant does. Stored approvals are bound to it.
    pub terms: String,
    /// What is wrong with each granted path that does not exist.
    pub missing: Vec<ConfigError>,
}

impl Config {
    /// Resolves the grant of one plugin.
    ///
    /// # Errors
    /// None of its paths exists, or one of its secrets has no value.
    pub fn grant(
        &self,
        plugin: &str,
        one_off: Option<&OneOff>,
        protected: &Arc<Protected>,
    ) -> Result<PluginGrant, ConfigError> {
        let (source, base, none) = (&self.source, &self.workspace.base, file::Plugin::default());
        let entry = self.plugins.get(plugin).unwrap_or(&none);
        let (mut paths, rules) = one_off.map(OneOff::resolve).transpose()?.unwrap_or_default();
        let find = if self.is_under_review { PathGrant::assumed } else { PathGrant::new };
        let mut missing = Vec::new();
        let readable = entry.read.iter().map(|path| (path, false));
        for (path, writable) in readable.chain(entry.write.iter().map(|path| (path, true))) {
            paths.push(find(base, path.get_ref(), writable).or_else(|why| {
                let error = source.error(path, why);
                missing.push(error.clone());
                PathGrant::missing(base, path.get_ref()).ok_or(error)
            })?);
        }
        if let Some(first) = missing.first()
            && missing.len() == paths.len()
        {
            return Err(first.clone());
        }
        if entry.state {
            paths.push(PathGrant::state(self.state_of(plugin).map_err(ConfigError::plain)?));
        }
        let files = match paths.as_slice() {
            // Deny rules hold for the files of a local server's program too.
            [] if !entry.is_upstream => Files::default(),
            paths => Files::new(base, paths, self.denials.of(plugin).rules.clone(), protected.clone())
                .map_err(ConfigError::plain)?,
        };
        let mut network =
            network(
                source,
                entry,
                |name| if self.is_under_review { Ok("unknown") } else { self.secrets.get(plugin, name) },
            )?;
        network.rules.extend(rules.into_iter().filter(|_| entry.calls.is_empty()));
        if !self.is_under_review {
            network.proxy = entry.proxy.as_ref().map(|given| proxy::read(source, given)).transpose()?;
        }
        network.scrubber = self.policy.secrets.clone();
        let hosts: Vec<_> = paths.iter().map(|path| path.host().to_string_lossy()).collect();
        let mut terms = json!([entry, one_off, hosts]).to_string() + &self.bounds_from_elsewhere(plugin, entry);
        terms.extend(self.upstreams.get(plugin).map(|upstream| json!([upstream, entry.secret_env]).to_string()));
        let (env, limits, labels) = (entry.env.clone(), limits(source, &entry.limits)?, self.labels.clone());
        Ok(PluginGrant { grant: Grant { files, network, env, limits, labels }, terms, missing })
    }

    /// The plugin's `/state` on the host, which need not exist.
    ///
    /// # Errors
    /// The workspace has no state directory.
    pub fn state_path(&self, plugin: &str) -> Result<PathBuf, WorkspaceError> {
        let state = self.workspace.state_dir()?;
        Ok(resolved(&state).unwrap_or(state).join("plugin-state").join(plugin))
    }

    /// Creates that directory, unless the config is only under review.
    fn state_of(&self, plugin: &str) -> Result<PathBuf, WorkspaceError> {
        let path = self.state_path(plugin)?;
        if !self.is_under_review {
            private_dir(&self.workspace.state_dir()?)?;
            std::fs::create_dir_all(&path).map_err(|cause| WorkspaceError::Directory { path: path.clone(), cause })?;
        }
        Ok(path)
    }

    /// What other tables take from a plugin's grant, as a text that is empty where they take nothing.
    fn bounds_from_elsewhere(&self, plugin: &str, entry: &file::Plugin) -> String {
        let deny = self.denials.of(plugin);
        let names: Vec<_> =
            deny.rules.shared_names().map(|(host, name)| [host.to_string_lossy(), name.to_string_lossy()]).collect();
        // An inherited narrowing leaves the URL rules alone, which one of its own with the same paths does not.
        let inherits =
            |role: &&Arc<Role>| role.narrowings.get(plugin).is_some_and(|narrowing| narrowing.is_for_paths_only);
        let roles: Vec<&String> = self.policy.roles.values().filter(inherits).map(|role| &role.name).collect();
        if deny.patterns.iter().eq(entry.deny.iter().map(Text::get_ref)) && names.is_empty() && roles.is_empty() {
            return String::new();
        }
        json!([deny.patterns, names, roles]).to_string()
    }

    /// Applies `bind`: each tool that it names holds only the files and URLs in the arguments that it lists. With `state`,
    /// every tool holds that besides.
    ///
    /// # Errors
    /// It names a function or an argument that the plugin lacks.
    pub fn bind(&self, name: &str, tools: &mut [Tool], is_native: bool) -> Result<(), ConfigError> {
        for (function, binding) in self.plugins.get(name).iter().flat_map(|entry| &entry.bind) {
            if is_native {
                return Err(self
                    .source
                    .error(function, format!("`{name}` binds its arguments in its own manifest; remove `bind`")));
            }
            let known: Vec<String> = tools.iter().map(Tool::function).collect();
            let Some(tool) = tools.iter_mut().find(|tool| tool.function() == function.get_ref().replace('-', "_"))
            else {
                let hint = did_you_mean(function.get_ref(), known.iter().map(String::as_str));
                return Err(self.source.error(function, format!("`{name}` has no function `{function}`{hint}")));
            };
            let mut asks = Vec::new();
            for (names, access) in
                [(&binding.read, Access::Read), (&binding.write, Access::Write), (&binding.http, Access::Http)]
            {
                asks.extend(self.source.each(names, |name| tool.bound(access, name))?.into_iter().flatten());
            }
            tool.asks.retain(|ask| matches!(ask, Capability::Env(_)));
            tool.asks.extend(asks);
        }
        if self.plugins.get(name).is_some_and(|entry| entry.state) {
            let state = Capability::Write(Scope::Fixed(STATE.into()));
            tools.iter_mut().filter(|tool| !tool.asks.contains(&state)).for_each(|tool| tool.asks.push(state.clone()));
        }
        Ok(())
    }
}
