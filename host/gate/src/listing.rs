//! The tools that a caller is offered, and what is wrong with the plugins.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cofferdam_internal_config::Source;
use cofferdam_internal_grant::{Level, Roots};
use cofferdam_internal_policy::{Role, Stop, plugin_of};
use cofferdam_internal_store::Stopped;
use cofferdam_internal_text::shorten;
use serde_json::{Value, json};

use crate::catalog::{Listing, ToolInfo};
use crate::gate::Gate;
use crate::run::Run;

impl Gate {
    /// Compiles what is not in the cache, and lists the tools that the run's role may call.
    ///
    /// # Errors
    /// The caller has no usable role, a restriction matches nothing, or `--locked` refuses every call.
    pub async fn tools(&self, run: &Run) -> Result<Listing, Stopped> {
        self.check_lock().await?;
        self.list_for(run).await
    }

    async fn list_for(&self, run: &Run) -> Result<Listing, Stopped> {
        self.catalog.check_all_restrictions().await?;
        let role = self.config().policy.role(run.role())?;
        let mut listing = self.catalog.list().await;
        self.fit_to_role(role, &mut listing.tools);
        Ok(listing)
    }

    /// [`Self::tools`], less the plugins that have not been compiled within `patience`. It does not wait for the check
    /// of `--locked`, which needs them all. A client keeps its tools, and its calls are told why they are refused.
    ///
    /// # Errors
    /// The caller has no usable role, or a restriction matches nothing.
    pub async fn ready_tools(&self, run: &Run, patience: Duration) -> Result<Listing, Stopped> {
        if let Ok(whole) = tokio::time::timeout(patience, self.list_for(run)).await {
            return whole;
        }
        let mut listing = self.catalog.list_ready();
        if listing.compiling.is_empty() {
            return self.list_for(run).await;
        }
        self.catalog.check_restrictions().await?;
        let role = self.config().policy.role(run.role())?;
        self.fit_to_role(role, &mut listing.tools);
        Ok(listing)
    }

    /// The tools of the run's role that are known with no compile, whether or not the config lets any call through.
    pub fn known_tools(&self, run: &Run) -> Vec<ToolInfo> {
        let Ok(role) = self.config().policy.role(run.role()) else { return Vec::new() };
        let mut tools = self.catalog.list_ready().tools;
        self.fit_to_role(role, &mut tools);
        tools
    }

    fn fit_to_role(&self, role: Option<&Role>, tools: &mut Vec<ToolInfo>) {
        tools.retain(|tool| role.is_none_or(|role| role.lists(&tool.name)));
        for tool in tools.iter_mut().filter(|tool| self.catalog.is_interpreter(&tool.name)) {
            tool.description += &self.reach_of_scripts(role.map(|role| role.name.as_str()), plugin_of(&tool.name));
        }
    }

    /// Tells a model which paths its scripts hold, and how they find tools.
    fn reach_of_scripts(&self, role: Option<&str>, plugin: &str) -> String {
        let granted = self.catalog.granted(plugin);
        let roots =
            granted.map(|granted| Roots::new(&granted.grant, self.narrowing(role, plugin)).named()).unwrap_or_default();
        let mut text = String::new();
        for (wanted, verb) in [(Level::Read, "read"), (Level::Write, "read and write")] {
            let paths = Vec::from_iter(
                roots.iter().filter(|(_, level)| **level == wanted).map(|(path, _)| format!("`{path}`")),
            );
            text.extend((!paths.is_empty()).then(|| format!(" It can {verb} {}.", shorten(&paths.join(", "), 500))));
        }
        text.extend(roots.is_empty().then_some(" It holds no file."));
        let calls = Vec::from_iter(self.config().calls_of(plugin).iter().map(|pattern| pattern.text()));
        let example = if plugin == "js" { "await tools.NAME({argument: value})" } else { "tools.NAME(argument=value)" };
        text.extend((!calls.is_empty()).then(|| format!(
            " It can call the tools {}: `{example}` gives a tool's output or raises `ToolError`, and `tools.search(\"words\")` gives the names, descriptions and schemas of those that match.",
            shorten(&calls.join(", "), 500)
        )));
        text
    }

    /// The tools that `plugin` may call in this run, and that have all of `words` in their name or description.
    pub(crate) async fn search(&self, run: &Run, plugin: &str, words: &str) -> Value {
        let Ok(role) = self.config().policy.role(run.role()) else { return json!([]) };
        let words = words.to_lowercase();
        let may_call = |tool: &str| self.config().may_call(plugin, tool) && role.is_none_or(|role| role.sees(tool));
        let found = self.catalog.list().await.tools.into_iter().filter(|tool| {
            let text = format!("{} {}", tool.name, tool.description).to_lowercase();
            may_call(&tool.name) && words.split_whitespace().all(|word| text.contains(word))
        });
        let described = found.map(|tool| {
            json!({ "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema, "outputSchema": tool.output_schema })
        });
        described.collect()
    }

    /// Promises that [`Self::check_restrictions`] and [`Self::problems`] are called for this gate and each that is
    /// reopened from it. A call then waits for no compile that has no bearing on it, and for no pruning.
    pub fn expect_background_loads(&self) {
        self.catalog.runtime.loads_in_background.store(true, Relaxed);
        self.store.keep_events_for(self.config().ledger_retention);
    }

    /// Whether a check so far has found a restriction that matches nothing, or a change that `--locked` refuses.
    pub fn refuses_every_call(&self) -> bool {
        self.catalog.has_misspelling() || self.has_failed_lock_check()
    }

    /// Completes once the kill switch would refuse a call of `tool`.
    pub async fn tool_killed(&self, run: &Run, tool: &str) {
        self.store.killed(&run.identity, tool).await;
    }

    /// Whether the plugin of `tool` is ready to be called.
    pub fn has_loaded(&self, tool: &str) -> bool {
        self.catalog.has_loaded(tool)
    }

    /// The checks of the config that need its plugins. Every call makes them too.
    ///
    /// # Errors
    /// A restriction matches no tool or plugin, or `--locked` refuses every call.
    pub async fn check_restrictions(&self) -> Result<(), Stopped> {
        self.check_lock().await?;
        Ok(self.catalog.check_all_restrictions().await?)
    }

    /// Whether the run's role is one that can call.
    ///
    /// # Errors
    /// The config has no such role, or has roles and the run has none.
    pub fn check_role(&self, run: &Run) -> Result<(), Stopped> {
        Ok(self.config().policy.role(run.role()).map(drop)?)
    }

    /// Tells which plugins do not load, and which entries of the config have no effect.
    pub async fn problems(&self) -> Vec<String> {
        self.catalog.list().await.problems
    }

    /// One tool, for reading its arguments. Nothing is loaded for a caller whose call would be refused before that.
    pub async fn tool(&self, run: &Run, name: &str) -> Option<&ToolInfo> {
        if !self.catalog.has_loaded(name) {
            self.store.check_switch(&run.identity, name).ok()?;
        }
        self.config().policy.guards(run.role(), name).check_role().ok()?;
        self.describe(name).await.ok()
    }

    /// One tool, whoever may call it.
    ///
    /// # Errors
    /// Why there is no such tool.
    pub async fn describe(&self, tool: &str) -> Result<&ToolInfo, Stop> {
        let (plugin, index) = self.catalog.look_up(tool).await?;
        Ok(&plugin.tools[index].info)
    }

    /// Whether `tool` has been listed or loaded, and so is no name that a caller has made up.
    pub fn has_seen(&self, tool: &str) -> bool {
        self.catalog.has_seen(tool)
    }

    /// Config entries and files that have no effect, as far as a call of `tool` has shown them.
    pub fn warnings(&self, tool: &str) -> Vec<String> {
        self.catalog.warnings(tool)
    }

    /// Whether the lock, if there is one, lets the code with this digest run as `plugin`, with this sidecar.
    pub fn is_accepted(&self, plugin: &str, digest: &str, sidecar: Option<&Source>) -> bool {
        self.catalog.accepted.objection(plugin, || digest.into(), sidecar.map(Source::digest).as_deref()).is_none()
    }
}
