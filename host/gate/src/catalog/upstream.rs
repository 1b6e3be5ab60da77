//! From an `[upstreams.NAME]` to tools that can be offered.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_internal_config::Upstream as UpstreamEntry;
use cofferdam_internal_config::lock::{Accepted, PluginTerms, ToolTerms, UpstreamTool};
use cofferdam_internal_grant::{Capability, Confinement, Endpoint, Manifest, Scope, Tool};
use cofferdam_internal_policy::{Reason, Schema, Stop, only_reads};
use cofferdam_internal_text::{did_you_mean, shorten};
use cofferdam_internal_upstream::{Definition, Tools, Upstream, cached_tools, fitted_names};
use parking_lot::Mutex;
use serde_json::Value;

use super::load::{info, offer};
use super::{Catalog, Code, Entry, Granted, Loaded, LoadedUpstream, Origin};
use crate::explain::failure_of_upstream;

/// Which servers a review may start or reach to learn their tools. Any other is taken to have those in the lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contact {
    /// Those whose command or URL, and whose confinement, are in the lock.
    Accepted,
    /// Also any other that is remote or confined.
    Confined,
    /// All of them.
    All,
}

/// Where a catalog learns the tools of MCP servers.
pub(crate) enum Servers {
    /// It asks them, and can call them.
    Live,
    /// From the cache, or else from the lock.
    Remembered,
    /// A review has no secrets, so it has this other catalog ask them. With none, or if that fails, it goes by the lock.
    UnderReview(Option<(Contact, Result<Box<Catalog>, String>)>),
}

/// An upstream's tools, and where they come from.
#[derive(Default)]
struct Listed {
    tools: Tools,
    live: Option<Arc<Upstream>>,
    installed: Option<String>,
    /// Why they come from the lock.
    unlisted: Option<String>,
}

fn from_lock(accepted: Option<&PluginTerms>, why: String) -> Listed {
    let definition = |terms: &ToolTerms| {
        Some(Definition {
            name: terms.upstream.as_ref()?.name.clone(),
            description: terms.description.clone(),
            input_schema: serde_json::from_str(terms.input_schema.text()).ok()?,
            output_schema: terms.output_schema.as_ref().and_then(|schema| serde_json::from_str(schema.text()).ok()),
            ..Definition::default()
        })
    };
    Listed {
        tools: accepted.iter().flat_map(|terms| terms.tools.values()).filter_map(definition).collect(),
        installed: accepted.and_then(|terms| terms.upstream.as_ref()?.installed.clone()),
        unlisted: Some(why),
        live: None,
    }
}

impl Catalog {
    pub(super) async fn load_upstream(&self, name: &str, slot: &Entry, entry: &UpstreamEntry) -> Result<Loaded, Stop> {
        if slot.origins != [Origin::Upstream] {
            return Err(Stop::invalid(
                Reason::Config,
                format!("the upstream `{name}` has the name of a plugin; rename it"),
            ));
        }
        let granted = slot.granted.get_or_init(|| self.grant(name, None)).clone()?;
        if !self.config.is_under_review
            && let Some(why) = self.accepted.objection(name, || entry.endpoint.digest(), None)
        {
            return Err(Stop::denied(Reason::Lock, format!("the upstream `{name}` may not be used: {why}")));
        }
        let accepted = self.accepted.terms(name);
        let listed = match &self.servers {
            _ if matches!(entry.endpoint, Endpoint::OpenApi { .. }) => self.ask(name, entry, &granted, None).await?,
            Servers::Live => {
                let installed = accepted.and_then(|terms| terms.upstream.as_ref()?.installed.clone());
                Listed { installed: installed.clone(), ..self.ask(name, entry, &granted, installed).await? }
            }
            Servers::Remembered => {
                match cached_tools(&self.runtime.cache, &self.config.workspace.base, name, &entry.endpoint) {
                    Some(tools) => Listed { tools, ..Listed::default() },
                    None => from_lock(accepted, "it is not asked here".into()),
                }
            }
            Servers::UnderReview(asker) => {
                let asked = Box::pin(ask_for_review(asker.as_ref(), name, entry, accepted)).await;
                asked.unwrap_or_else(|why| from_lock(accepted, why))
            }
        };
        self.offer_upstream(name, entry, granted, listed)
    }

    async fn ask(
        &self,
        name: &str,
        entry: &UpstreamEntry,
        granted: &Granted,
        accepted: Option<String>,
    ) -> Result<Listed, Stop> {
        let unusable = |error| Stop::invalid(Reason::Config, format!("the upstream `{name}` cannot be used: {error}"));
        let upstream = self.connection(name, entry, granted, accepted).map_err(unusable)?;
        let tools = upstream.tools(self.runtime.loads_in_background.load(Relaxed)).await.map_err(|failure| {
            let mut stop = failure_of_upstream(name, failure);
            self.config.policy.secrets.string(&mut stop.message);
            stop
        })?;
        Ok(Listed { tools, live: Some(upstream), ..Listed::default() })
    }

    fn offer_upstream(
        &self,
        name: &str,
        entry: &UpstreamEntry,
        granted: Arc<Granted>,
        listed: Listed,
    ) -> Result<Loaded, Stop> {
        let Listed { tools: all, live, installed, unlisted } = listed;
        let fitted = fitted_names(name, &all);
        let mut problems =
            if unlisted.is_none() { self.idle_patterns_of(name, entry, &all, &fitted)? } else { Vec::new() };
        let accepted = self.accepted.terms(name).filter(|_| !self.config.is_under_review && unlisted.is_none());
        let (mut manifest, mut tools, mut declared, mut withheld) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (definition, function) in all.iter().zip(&fitted) {
            let (names, full_name) = ([definition.name.as_str(), function], format!("{name}_{function}"));
            if entry.tools.as_ref().is_some_and(|offered| !UpstreamEntry::matches(offered, names)) {
                continue;
            }
            let said = self.declare(name, entry, definition, names);
            let tool = self.as_tool(name, entry, definition, said.read_only);
            let is_accepted = |terms: &ToolTerms| {
                terms.upstream.as_ref().is_some_and(|accepted| accepted.name == definition.name)
                    && terms.says(&tool.description, &tool.input_schema.clone().into(), tool.output_schema.as_ref())
            };
            if accepted.is_some_and(|accepted| !accepted.tools.get(&full_name).is_some_and(is_accepted)) {
                withheld.push(full_name);
                continue;
            }
            let mut info =
                info(full_name, tool.clone(), false).map_err(|why| Stop::invalid(Reason::Config, why.to_string()))?;
            info.may_send |= entry.endpoint.confinement() == Some(Confinement::None);
            info.may_change = !said.read_only && (info.may_change || info.may_send);
            tools.push(offer(info, Schema::foreign));
            manifest.push(tool);
            declared.push((definition.clone(), said));
        }
        if !withheld.is_empty() {
            let start = format!(
                "{} cannot be used, since each is new or differs from what was accepted in",
                shorten(&withheld.join(", "), 300)
            );
            problems.push(Accepted::advice(&start));
        }
        let upstream = LoadedUpstream {
            digest: entry.endpoint.digest(),
            manifest: Manifest { description: String::new(), tools: manifest, is_command: false },
            entry: entry.clone(),
            tools: declared,
            must_match: accepted.is_some(),
            sights: Mutex::default(),
            installed,
            unlisted,
            withheld,
            problems,
            live,
        };
        Ok(Loaded {
            name: name.into(),
            file: None,
            code: Code::Upstream(upstream.into()),
            sidecar: None,
            granted,
            tools,
        })
    }

    /// What the operator says of one tool. Nothing that a server says of itself counts here.
    fn declare(&self, name: &str, entry: &UpstreamEntry, tool: &Definition, names: [&str; 2]) -> UpstreamTool {
        let hears_strangers = entry.endpoint.confinement() == Some(Confinement::None)
            || self.config.entry(name).is_some_and(|granted| !granted.http.is_empty());
        UpstreamTool {
            name: tool.name.clone(),
            read_only: match &entry.read_only {
                Some(patterns) => UpstreamEntry::matches(patterns, names),
                None => tool.request.as_ref().is_some_and(|(method, _)| only_reads(method)),
            },
            private: UpstreamEntry::matches(&entry.results.private, names),
            untrusted: hears_strangers && !entry.trusted && !UpstreamEntry::matches(&entry.results.trusted, names),
        }
    }

    /// The tool in a plugin's terms. One of a local server asks for all of the grant, since its process holds that.
    fn as_tool(&self, name: &str, entry: &UpstreamEntry, definition: &Definition, is_read_only: bool) -> Tool {
        let mut asks = Vec::new();
        if let Some((method, urls)) = &definition.request {
            asks.push(Capability::Http { methods: vec![method.clone()], urls: Scope::Fixed(urls.clone()) });
        } else if let Some(granted) = self.config.entry(name) {
            let discards_writes = is_read_only && entry.endpoint.confinement() == Some(Confinement::Namespaces);
            match (granted.read.is_empty(), granted.write.is_empty()) {
                (true, true) => {}
                (_, false) if !discards_writes => asks.push(Capability::Write(Scope::Granted)),
                _ => asks.push(Capability::Read(Scope::Granted)),
            }
            let methods = Vec::from_iter(entry.endpoint.url().map(|_| "POST".into()));
            asks.extend((!granted.http.is_empty()).then_some(Capability::Http { methods, urls: Scope::Granted }));
            asks.extend((!granted.env.is_empty()).then_some(Capability::Env(None)));
        }
        // A server may repeat in its list a secret that it was given.
        let (secrets, mut input_schema) = (&self.config.policy.secrets, Value::from(definition.input_schema.clone()));
        let mut output_schema = definition.output_schema.clone();
        [&mut input_schema].into_iter().chain(&mut output_schema).for_each(|schema| secrets.json(schema));
        Tool {
            name: definition.name.clone(),
            description: secrets.text(&definition.description).into(),
            input_schema: if let Value::Object(schema) = input_schema { schema } else { Default::default() },
            output_schema,
            asks,
            command_line: None,
        }
    }

    /// The patterns of the entry that match no tool. One for private results refuses the upstream, since a misspelt one
    /// would leave those without their label.
    fn idle_patterns_of(
        &self,
        name: &str,
        entry: &UpstreamEntry,
        tools: &[Definition],
        fitted: &[String],
    ) -> Result<Vec<String>, Stop> {
        let fault = |pattern: &toml::Spanned<String>| {
            let patterns = std::slice::from_ref(pattern);
            let is_idle = !tools
                .iter()
                .zip(fitted)
                .any(|(tool, function)| UpstreamEntry::matches(patterns, [&tool.name, function]));
            is_idle.then(|| {
                let hint = did_you_mean(pattern.get_ref(), fitted.iter().map(String::as_str));
                self.config.source.error(
                    pattern,
                    format!("`{pattern}` matches no tool of the upstream `{name}`, by that one's own names{hint}"),
                )
            })
        };
        if let Some(error) = entry.results.private.iter().find_map(fault) {
            return Err(error.into());
        }
        let others = entry.tools.iter().chain(&entry.read_only).flatten().chain(&entry.results.trusted);
        Ok(others.filter_map(fault).map(|error| error.to_string()).collect())
    }
}

async fn ask_for_review(
    asker: Option<&(Contact, Result<Box<Catalog>, String>)>,
    name: &str,
    entry: &UpstreamEntry,
    accepted: Option<&PluginTerms>,
) -> Result<Listed, String> {
    let (contact, catalog) = asker.ok_or("nothing is started or sent for a directory that is not trusted")?;
    let (digest, confinement) = (format!("sha256:{}", entry.endpoint.digest()), entry.endpoint.confinement());
    let is_accepted = accepted.is_some_and(|terms| {
        terms.digest == digest && terms.upstream.as_ref().is_some_and(|terms| terms.confine >= confinement)
    });
    match contact {
        Contact::Accepted if !is_accepted => {
            return Err("a check starts and reaches only what has been accepted".into());
        }
        Contact::Confined if !is_accepted && confinement == Some(Confinement::None) => {
            return Err("it is not confined, so only `cofferdam accept` starts it".into());
        }
        _ => {}
    }
    let catalog = catalog.as_ref().map_err(Clone::clone)?;
    let asked = async { catalog.ask(name, entry, &*catalog.grant(name, None)?, None).await };
    let Listed { tools, live, .. } = asked.await.map_err(|stop| stop.message)?;
    let installed = match live {
        Some(upstream) => upstream.installed_digest().await.map_err(|error| error.to_string())?,
        None => None,
    };
    Ok(Listed { tools, installed, ..Listed::default() })
}
