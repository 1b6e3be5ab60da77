//! Grants that no tool asks for, asks that no grant meets, and paths and exports that are of no use.

use std::collections::{BTreeMap, BTreeSet};

use cofferdam_internal_grant::{Capability, Level, Scope, UrlRule};

use super::{Search, Severity};
use crate::held::{Levels, Sent};
use cofferdam_internal_config::{Place, PluginEntry};
use cofferdam_internal_gate::catalog::Loaded;

impl Search<'_> {
    pub(super) fn grants_not_asked(&mut self, plugin: &str, entry: &PluginEntry) {
        let (base, holds) = (&self.config.workspace.base, Self::holds_of(self.lock, plugin));
        let (levels, mut idle) = (Levels::of_each(base, holds.clone()), Vec::new());
        for (granted, wanted) in
            entry.read.iter().map(|path| (path, Level::Read)).chain(entry.write.iter().map(|path| (path, Level::Write)))
        {
            let root = self.config.granted_host(granted.get_ref());
            match levels.iter().map(|levels| levels.within(&root)).max() {
                Some(Level::Read) if wanted == Level::Write => {
                    idle.push((Some(granted), format!("to write {granted}"), "Move it to `read`"))
                }
                Some(Level::None) | None => idle.push((Some(granted), format!("for {granted}"), "Remove it")),
                Some(_) => {}
            }
            if !root.exists() {
                let texts = [
                    format!("the granted path `{granted}` does not exist here, and {plugin} does not load without it"),
                    "Create it, or remove the grant".into(),
                ];
                self.add("granted-path-missing", Severity::Low, plugin, Some(granted), texts);
            }
        }
        let sent = Sent::of(holds.clone());
        for text in &entry.http {
            let Ok(rule) = UrlRule::parse(text.get_ref()) else { continue };
            if !sent.overlapping(&rule).any(|requests| rule.shares_a_method(&requests.methods)) {
                idle.push((Some(text), format!("for {text}"), "Remove it"));
            }
        }
        let unsent = entry.secrets.iter().filter(|(_, secret)| sent.carrying(&secret.hosts()).is_empty());
        idle.extend(unsent.map(|(name, secret)| {
            (
                Some(name),
                format!("for a request to {} that the grant allows, so the secret {name} is idle", secret.host),
                "Remove it",
            )
        }));
        let unseen = entry.env.keys().filter(|name| !holds.clone().any(|hold| hold.env.contains_key(*name)));
        idle.extend(unseen.map(|name| (None, format!("for the variable {name}"), "Remove it")));
        for (at, what, fix) in idle {
            let texts =
                [format!("no tool of {plugin} asks {what}"), format!("{fix}, since a later version could use it")];
            self.add("grant-not-asked", Severity::Low, plugin, at, texts);
        }
    }

    pub(super) fn missing_paths(&mut self) {
        for Place { text, .. } in self.config.required.iter().filter(|place| place.target.is_none()) {
            let texts = [
                format!("the labelled or narrowed path `{text}` does not exist here, and no call is made without it"),
                "Create it, or remove it from the config".into(),
            ];
            self.add("granted-path-missing", Severity::Low, "config", Some(text), texts);
        }
    }

    pub(super) fn exports_left_out(&mut self, loaded: &Loaded) {
        for message in loaded.skipped() {
            let fix = "It cannot be called. If it is needed, have its author export a function of plain values instead";
            self.add("export-left-out", Severity::Low, &loaded.name, None, [message, fix.into()]);
        }
    }

    pub(super) fn asks_not_granted(&mut self, loaded: &Loaded) {
        let is_unused = loaded.file.is_none() && self.config.entry(&loaded.name).is_none();
        if is_unused {
            return;
        }
        let mut unmet = BTreeMap::<String, BTreeSet<&str>>::new();
        for (offered, tool) in loaded.tools.iter().zip(&loaded.manifest().tools) {
            let is_met = |ask: &Capability| {
                self.holds.of_ask(loaded, None, ask).is_some_and(|hold| {
                    !matches!(ask, Capability::Write(_)) || hold.paths.values().any(|level| *level == Level::Write)
                })
            };
            // These two are asked for in case there is any.
            let is_needed = |ask: &&Capability| {
                !matches!(ask, Capability::Env(None))
                    && !matches!(ask, Capability::Read(Scope::Fixed(path)) if path.starts_with("**/"))
            };
            for ask in tool.asks.iter().filter(is_needed).filter(|ask| !is_met(ask)) {
                unmet.entry(ask.to_string()).or_default().insert(&offered.info.name);
            }
        }
        if !unmet.is_empty() {
            let each = unmet
                .iter()
                .map(|(ask, tools)| format!("to {ask} ({})", tools.iter().copied().collect::<Vec<_>>().join(", ")));
            let message =
                format!("{} asks for what it is not granted: {}", loaded.name, each.collect::<Vec<_>>().join("; "));
            let fix = format!(
                "Grant it under [{}.{}] if those tools are needed; until then they are refused it",
                self.config.table_of(&loaded.name),
                loaded.name
            );
            self.add("ask-not-granted", Severity::Low, &loaded.name, None, [message, fix]);
        }
    }
}
