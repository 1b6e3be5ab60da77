//! Today's code and authority, in the form of a lock.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use cofferdam_internal_grant::{Capability, Deny, Effective, Narrowing, Resources, resolved};

use cofferdam_internal_config::Config;
use cofferdam_internal_config::lock::{
    CallBudget, GuardTerms, HarnessTerms, Hold, LimitTerms, Lock, PluginTerms, PolicyTerms, RoleTerms, RuleTerms,
    SchemaTerms, TargetTerms, ToolTerms, UpstreamTerms, shown,
};
use cofferdam_internal_gate::catalog::Loaded;
use cofferdam_internal_policy::{Role, TargetEntry, ToolPattern};
use cofferdam_internal_text::{Size, Time};

use crate::held::Places;

pub(super) fn of(holds: &Holds<'_>, plugins: &[&Loaded], harness: HarnessTerms) -> Lock {
    let config = holds.config;
    let tools = || plugins.iter().flat_map(|plugin| &plugin.tools).map(|tool| &tool.info.name);
    let matching = |patterns: &[ToolPattern]| -> BTreeSet<String> {
        tools().filter(|tool| patterns.iter().any(|pattern| pattern.matches(tool))).cloned().collect()
    };
    let labelled = |resources: &Resources| {
        let paths = resources.paths.iter().map(|path| config.portable(path));
        paths.chain(resources.urls.iter().map(ToString::to_string)).collect()
    };
    let policy = &config.policy;
    let rules = policy.rules.iter().map(|rule| RuleTerms {
        tools: rule.tools.as_deref().map(matching),
        when: rule.text.clone(),
        then: rule.then,
    });
    let guards = policy.personal_data.iter().map(|guard| GuardTerms {
        kinds: guard.kinds.clone(),
        tools: guard.tools.as_deref().map(matching),
        roles: guard.roles.as_ref().map(|roles| roles.iter().cloned().collect()),
        arguments: guard.arguments,
        results: guard.results,
    });
    let terms = PolicyTerms {
        default_role: policy.default_role.clone(),
        approval_expiry: Time(config.approval_expiry),
        undo_retention: Time(config.undo_retention),
        ledger_retention: config.ledger_retention.map(Time),
        private: labelled(&config.labels.private),
        untrusted: labelled(&config.labels.untrusted),
        rules: rules.collect(),
        personal_data: guards.collect(),
        targets: policy.targets.iter().map(|entry| targets(entry, matching)).collect(),
    };
    let mut lock = Lock::new(terms, harness);
    lock.plugins = plugins
        .iter()
        .map(|loaded| (loaded.name.clone(), plugin(holds, loaded, matching(config.calls_of(&loaded.name)))))
        .collect();
    for (name, role) in &policy.roles {
        let budget = |(pattern, calls): &(ToolPattern, u32)| CallBudget {
            tools: matching(std::slice::from_ref(pattern)),
            calls: *calls,
        };
        let ask = matching(&role.ask);
        let terms = RoleTerms {
            allow: &matching(&role.allow) - &ask,
            ask,
            rate: role.rate,
            loops: role.loops,
            max_calls: role.max_calls.iter().map(budget).collect(),
            narrowed: narrowed(holds, plugins, role),
        };
        lock.roles.insert(name.clone(), terms);
    }
    lock
}

fn targets(entry: &TargetEntry, matching: impl Fn(&[ToolPattern]) -> BTreeSet<String>) -> TargetTerms {
    let names = |names: &[String]| names.iter().map(|name| name.to_ascii_lowercase()).collect();
    let mut from = BTreeMap::<String, BTreeSet<String>>::new();
    for source in &entry.from {
        for tool in matching(std::slice::from_ref(&source.tools)) {
            from.entry(tool).or_default().insert(source.field.clone());
        }
    }
    TargetTerms {
        tools: matching(&entry.tools),
        arguments: names(&entry.arguments),
        links: names(&entry.links),
        known: entry.known.iter().map(|known| known.text().into()).collect(),
        from,
    }
}

fn narrowed(holds: &Holds<'_>, plugins: &[&Loaded], role: &Role) -> BTreeMap<String, Vec<Hold>> {
    let mut narrowed = BTreeMap::new();
    for (loaded, narrowing) in plugins.iter().filter_map(|loaded| Some((loaded, role.narrowings.get(&loaded.name)?))) {
        for (offered, tool) in
            loaded.tools.iter().zip(&loaded.manifest().tools).filter(|(offered, _)| role.sees(&offered.info.name))
        {
            let held = holds.of(loaded, Some(narrowing), &tool.asks);
            if !narrowing.is_for_paths_only || held != holds.of(loaded, None, &tool.asks) {
                narrowed.insert(offered.info.name.clone(), held);
            }
        }
    }
    narrowed
}

/// Works out what an ask holds, once for all the tools that share it.
pub(crate) struct Holds<'a> {
    config: &'a Config,
    known: RefCell<HashMap<HoldKey, Rc<Hold>>>,
}

/// A plugin, a role's narrowing by its address, and an ask.
type HoldKey = (String, Option<*const Narrowing>, String);

impl<'a> Holds<'a> {
    pub(super) fn new(config: &'a Config) -> Self {
        Self { config, known: RefCell::default() }
    }

    /// One for each of `asks` that holds anything.
    fn of(&self, loaded: &Loaded, narrowing: Option<&Arc<Narrowing>>, asks: &[Capability]) -> Vec<Hold> {
        let holds = asks.iter().filter_map(|ask| self.of_ask(loaded, narrowing, ask));
        let mut holds = Vec::from_iter(holds.map(Rc::unwrap_or_clone));
        holds.dedup();
        holds
    }

    /// `None` if it holds nothing.
    pub(super) fn of_ask(
        &self,
        loaded: &Loaded,
        narrowing: Option<&Arc<Narrowing>>,
        ask: &Capability,
    ) -> Option<Rc<Hold>> {
        let work_out = || {
            let Effective { argument, file_name, paths, state, requests, env } =
                Effective::of(&loaded.granted.grant, narrowing, ask);
            let paths = paths.into_iter().map(|(path, level)| (self.config.portable(&path), level)).collect();
            Rc::new(Hold { argument, file_name, paths, state, requests, env: env.into_iter().collect() })
        };
        let key = (loaded.name.clone(), narrowing.map(Arc::as_ptr), format!("{ask:?}"));
        let hold = self.known.borrow_mut().entry(key).or_insert_with(work_out).clone();
        (hold.state || !(hold.paths.is_empty() && hold.requests.is_empty() && hold.env.is_empty())).then_some(hold)
    }
}

fn plugin(holds: &Holds<'_>, loaded: &Loaded, calls: BTreeSet<String>) -> PluginTerms {
    let config = holds.config;
    let (grant, entry) = (&loaded.granted.grant, config.entry(&loaded.name));
    let upstream = loaded.upstream();
    let is_from_lock = upstream.is_some_and(|upstream| upstream.unlisted.is_some());
    let tools = loaded.tools.iter().zip(&loaded.manifest().tools).enumerate().map(|(index, (offered, tool))| {
        let terms = ToolTerms {
            description: if is_from_lock { tool.description.clone() } else { shown(&tool.description) },
            upstream: upstream.map(|upstream| upstream.tools[index].1.clone()),
            input_schema: SchemaTerms::of(&tool.input_schema.clone().into()),
            output_schema: tool.output_schema.as_ref().map(SchemaTerms::of),
            holds: holds.of(loaded, None, &tool.asks),
        };
        (offered.info.name.clone(), terms)
    });
    let secrets = entry.iter().flat_map(|entry| &entry.secrets).map(|(name, secret)| {
        let from = secret.file.as_ref().map(|file| format!(", from {file}")).unwrap_or_default();
        (
            name.to_string(),
            format!("to {} as {}: {}{from}", secret.host, secret.place(), secret.value.as_deref().unwrap_or("{}")),
        )
    });
    let alias = |(guest, host): (&Path, &Path)| (guest.to_string_lossy().into(), config.portable(host));
    let limits = &grant.limits;
    let mut terms = PluginTerms {
        reason: None,
        digest: format!("sha256:{}", loaded.digest()),
        sidecar: loaded.sidecar.clone(),
        deny_links: BTreeMap::new(),
        known_as: BTreeMap::new(),
        shared_names: BTreeMap::new(),
        description: shown(&loaded.manifest().description),
        deny: entry.iter().flat_map(|entry| &entry.deny).map(ToString::to_string).collect(),
        aliases: grant.files.aliases().map(alias).collect(),
        obeyed: config.obeyed(&grant.files).named().map(|path| config.portable(path)).collect(),
        private_network: grant.network.private_network,
        proxy: entry.and_then(|entry| entry.proxy.as_ref()).map(|proxy| proxy.get_ref().public()),
        trusted: grant.network.trusted.iter().map(ToString::to_string).collect(),
        secrets: secrets.collect(),
        upstream: upstream.map(|upstream| UpstreamTerms {
            is: shown(&upstream.entry.endpoint.to_string()),
            confine: upstream.entry.endpoint.confinement(),
            installed: upstream.installed.clone(),
            secret_env: entry.iter().flat_map(|entry| &entry.secret_env).map(ToString::to_string).collect(),
            trusted: upstream.entry.trusted,
        }),
        limits: LimitTerms {
            time: Time(limits.time),
            memory: Size(limits.memory),
            output: Size(limits.output),
            disk: Size(limits.disk),
            transfer: Size(limits.transfer),
            handles: limits.handles as u64,
            requests: limits.requests as u64,
            calls: (!calls.is_empty()).then_some(limits.calls as u64),
        },
        calls,
        tools: tools.collect(),
    };
    for (host, name) in grant.files.other_names() {
        terms.known_as.entry(config.portable(host)).or_default().insert(config.portable(name));
    }
    let (base, deny) = (&config.workspace.base, config.denials.of(&loaded.name));
    let (held, own_names) = (Places::held_by(base, &terms), HashSet::<_>::from_iter(grant.files.other_names()));
    if !held.is_empty() {
        terms.deny.clone_from(&deny.patterns);
    }
    for (host, name) in deny.rules.shared_names() {
        if held.overlap(host) && !own_names.contains(&(host, name)) {
            terms.shared_names.entry(config.portable(host)).or_default().insert(config.portable(name));
        }
    }
    for pattern in terms.deny.clone().into_iter().filter(|pattern| !pattern.starts_with('!')) {
        let anchors = Deny::anchors(base, &pattern);
        let targets = anchors.iter().filter_map(|anchor| resolved(anchor).filter(|target| target != anchor));
        let links: BTreeSet<String> =
            targets.filter(|target| held.overlap(target)).map(|target| config.portable(&target)).collect();
        terms.deny_links.extend((!links.is_empty()).then_some((pattern, links)));
    }
    terms
}
