//! Opening a workspace to look at it, and accepting what was seen.

use std::path::PathBuf;

use cofferdam_internal_config::lock::{HarnessTerms, LOCK_FILE, Lock};
use cofferdam_internal_config::{CONFIG_FILE, Config, ConfigError, Workspace};
use cofferdam_internal_gate::catalog::UnfitPlugin;
use cofferdam_internal_gate::{Contact, Ledger, LedgerError, OpenError, Options, Rehearsal};
use cofferdam_internal_policy::{Reason, Stop, plugin_of};
use cofferdam_internal_text::did_you_mean;
use serde::Serialize;

use crate::accept::{self, AcceptError};
use crate::compare::{self, Change, Shift};
use crate::egress::{self, Egress};
use crate::findings::{self, Finding};
use crate::suggest::{self, Suggestion};
use crate::summary::{self, PluginSummary, RoleSummary};
use crate::terms;
use crate::today::{self, Today};

/// A workspace, opened to be looked at. Its state is not touched, the lock refuses no plugin, and neither secrets nor
/// paths have to be there, so that it can be reviewed on another machine.
pub struct Reviewer(Rehearsal);

/// The whole picture.
#[derive(Debug, Serialize)]
pub struct Review {
    /// The config's file name.
    pub config: String,
    /// Those that load.
    pub plugins: Vec<PluginSummary>,
    /// With no roles in the config, one that has no name.
    pub roles: Vec<RoleSummary>,
    /// All that can send data out.
    pub egress: Vec<Egress>,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// Against the lock, if there is one.
    pub changes: Option<Vec<Change>>,
    #[serde(skip)]
    lock: Lock,
    #[serde(skip)]
    accepted: Option<Lock>,
}

impl Reviewer {
    /// Reads the workspace's config.
    ///
    /// # Errors
    /// It cannot be used.
    pub fn open(workspace: Workspace, options: Options) -> Result<Self, OpenError> {
        Rehearsal::under(Config::read(workspace, true)?, options).map(Self)
    }

    /// Looks at `file` as the plugin `name`, in place of any that is installed. Nothing is written.
    ///
    /// # Errors
    /// No plugin file can have that name.
    pub fn substitute(&mut self, name: &str, file: PathBuf) -> Result<(), UnfitPlugin> {
        self.0.substitute(name, file)
    }

    /// Lets it start or reach the servers that `contact` names, to learn their tools. This is for a trusted workspace alone.
    pub fn contact_upstreams(&mut self, contact: Contact) {
        self.0.contact_upstreams(contact);
    }

    /// The config.
    pub fn config(&self) -> &Config {
        self.0.gate().config()
    }

    /// Loads every plugin. None of their code runs, but for reading a native manifest with no capability.
    ///
    /// # Errors
    /// There is a lock that cannot be read.
    pub async fn review(&self, harness: HarnessTerms) -> Result<Review, ConfigError> {
        let (catalog, config) = (self.0.gate().catalog(), self.config());
        let accepted = Lock::read(&config.workspace.base)?;
        let (problems, all) = (catalog.list().await.problems, catalog.all().await);
        let Today { plugins, unusable, closed, holds, lock } = Today::of(self.0.gate(), &all, harness);
        let changes = accepted.as_ref().map(|accepted| today::changes(self.0.gate(), accepted, &lock, &unusable));
        let name = config.workspace.config.as_ref().and_then(|path| path.file_name());
        Ok(Review {
            config: name.map_or(CONFIG_FILE.into(), |name| name.to_string_lossy().into()),
            plugins: plugins.iter().map(|plugin| summary::plugin(config, &lock, accepted.as_ref(), plugin)).collect(),
            roles: summary::roles(config, &lock),
            egress: egress::all(config, &lock),
            findings: findings::all(config, &holds, &lock, &plugins, &unusable, &problems, &closed),
            changes,
            lock,
            accepted,
        })
    }

    /// The smallest grants that cover what the calls in `ledger` did, and drafts of entries for the tools that lack one.
    ///
    /// # Errors
    /// The ledger cannot be read.
    pub async fn suggest(&self, ledger: &Ledger) -> Result<Vec<Suggestion>, LedgerError> {
        let mut suggestions = suggest::from_ledger(self.0.gate(), ledger)?;
        let all = self.0.gate().catalog().all().await;
        let plugins = Vec::from_iter(all.iter().filter_map(|(_, loaded)| loaded.as_ref().ok()));
        let lock = terms::of(&terms::Holds::new(self.config()), &plugins, HarnessTerms::default());
        suggest::add_drafts(self.config(), &mut suggestions, &lock, &plugins);
        Ok(suggestions)
    }
}

impl Review {
    /// Whether `review --check` would pass, had `accepted` been accepted in the directory `base`.
    pub fn is_within(&self, accepted: &Self, base: &std::path::Path) -> bool {
        compare::changes(base, &accepted.lock, &self.lock, &[]).iter().all(|change| change.shift == Shift::Narrows)
    }

    /// Why `review --check` fails, if it does.
    pub fn objection(&self) -> Option<String> {
        let Some(changes) = &self.changes else {
            return Some(format!(
                "there is no {LOCK_FILE} to check against; review the workspace, and run `cofferdam accept`"
            ));
        };
        match changes.iter().filter(|change| change.shift != Shift::Narrows).count() {
            0 => None,
            1 => Some("1 change needs a review; if it is intended, run `cofferdam accept`".into()),
            count => Some(format!("{count} changes need a review; if they are intended, run `cofferdam accept`")),
        }
    }

    /// Only what concerns `plugin`, with the changes if an earlier version of it is in the lock.
    ///
    /// # Errors
    /// Why it does not load.
    pub fn of_plugin(mut self, plugin: &str) -> Result<Self, Stop> {
        self.plugins.retain(|summary| summary.name == plugin);
        self.findings.retain(|finding| finding.rule != findings::NO_EFFECT && plugin_of(&finding.subject) == plugin);
        if let Some(finding) = self.findings.iter().find(|finding| finding.rule == findings::UNUSABLE) {
            return Err(Stop::invalid(Reason::Plugin, finding.message.clone()));
        }
        self.roles.clear();
        self.egress.retain(|way| way.kind == "plugin" && way.from == plugin);
        if !self.accepted.as_ref().is_some_and(|accepted| accepted.plugins.contains_key(plugin)) {
            self.changes = None;
        }
        Ok(self)
    }

    /// Writes the lock for the whole workspace, or for the plugins that are `named`. Afterwards `changes` are those that
    /// this has accepted. Returns how many are left that need a review.
    ///
    /// # Errors
    /// A plugin does not load, so that its authority is unknown, or those that are named cannot be accepted alone, or the
    /// file cannot be written.
    pub fn accept(&mut self, config: &Config, named: &[String], reason: Option<&str>) -> Result<usize, AcceptError> {
        let (base, accepted) = (&config.workspace.base, self.accepted.as_ref());
        let mut unusable = self.findings.iter().filter(|finding| finding.rule == findings::UNUSABLE);
        if let Some(finding) = unusable.find(|finding| named.is_empty() || named.contains(&finding.subject)) {
            return Err(AcceptError::UnusablePlugin(finding.message.clone()));
        }
        // An upstream that has not been asked keeps the tools in the lock, which are its own only if it is the same one.
        let is_same = |name: &str| {
            accepted.and_then(|lock| lock.plugins.get(name)).map(|terms| &terms.digest)
                == self.lock.plugins.get(name).map(|terms| &terms.digest)
        };
        let mut unlisted =
            self.findings.iter().filter(|finding| finding.rule == findings::UNLISTED && !is_same(&finding.subject));
        if let Some(finding) = unlisted.find(|finding| named.is_empty() || named.contains(&finding.subject)) {
            return Err(AcceptError::UnusablePlugin(finding.message.clone()));
        }
        let mut lock = if named.is_empty() {
            self.lock.clone()
        } else {
            let accepted = accepted.ok_or(AcceptError::NoLock)?;
            let known = || self.lock.plugins.keys().chain(accepted.plugins.keys()).map(String::as_str);
            if let Some(name) = named.iter().find(|name| !known().any(|known| known == name.as_str())) {
                return Err(AcceptError::UnknownPlugin { name: name.clone(), hint: did_you_mean(name, known()) });
            }
            let lock = accept::only(base, accepted, &self.lock, named)?;
            self.changes = Some(compare::changes(base, accepted, &lock, &[]));
            lock
        };
        let left = compare::changes(base, &lock, &self.lock, &[]);
        let bundled = self.plugins.iter().filter(|plugin| plugin.file.is_none() && plugin.upstream.is_none());
        accept::abridge_bundled(&mut lock, bundled.map(|plugin| plugin.name.as_str()));
        accept::note_reason(&mut lock, accepted, named, reason);
        lock.write(base)?;
        let unusable = self.findings.iter().filter(|finding| finding.rule == findings::UNUSABLE).count();
        Ok(unusable + left.iter().filter(|change| change.shift != Shift::Narrows).count())
    }
}
