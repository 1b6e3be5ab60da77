//! What the callers of one lock may do beyond those of another.

use std::collections::BTreeSet;

use super::Excess;
use super::grants::uncovered;
use crate::guard::{PersonalAction, PersonalKind, Then};
use crate::review::lock::{GuardTerms, Lock, RoleTerms};

/// A caller as one lock has it: its role's name, and that role unless there are none.
type Caller<'a> = (Option<&'a str>, Option<&'a RoleTerms>);

/// `None` if the lock refuses whoever names `role`. With no roles, anyone can do what a role could.
fn caller<'a>(lock: &'a Lock, role: Option<&'a str>) -> Option<Caller<'a>> {
    let name = role.or(lock.policy.default_role.as_deref());
    if lock.roles.is_empty() { Some((None, None)) } else { Some((name, Some(lock.roles.get(name?)?))) }
}

fn is_for(scope: Option<&BTreeSet<String>>, name: Option<&str>) -> bool {
    scope.is_none_or(|scope| name.is_some_and(|name| scope.contains(name)))
}

impl<'a> Excess<'a> {
    pub(super) fn of_policy(&mut self) {
        let (old, new) = (self.old, self.new);
        for name in new.roles.keys() {
            self.of_caller(&format!("role {name}"), caller(old, Some(name)), caller(new, Some(name)));
        }
        if new.roles.is_empty() || new.policy.default_role != old.policy.default_role {
            self.of_caller("a caller with no role", caller(old, None), caller(new, None));
        }
        for agent in &new.agents {
            let (subject, before) =
                (format!("agent {}", agent.name), old.agents.iter().find(|other| other.name == agent.name));
            match (before.and_then(|before| before.role.as_deref()), agent.role.as_deref()) {
                (Some(_), None) => self.add(&subject, "take the role that its caller picks"),
                (Some(was), Some(is)) if was != is => {
                    self.of_caller(&subject, caller(old, Some(was)), caller(new, Some(is)))
                }
                _ => {}
            }
            let is_new = |file: &&String| !before.is_some_and(|before| before.context.contains(file));
            agent
                .context
                .iter()
                .filter(is_new)
                .for_each(|file| self.add(&subject, format!("show {file} to its model")));
        }
        let (old, new) = (&old.policy, &new.policy);
        for (label, before, after) in
            [("private", &old.private, &new.private), ("untrusted", &old.untrusted, &new.untrusted)]
        {
            let is_covered = |name: &&String| {
                !name.contains("://") && after.iter().any(|other| self.host(name).starts_with(self.host(other)))
            };
            let lost: Vec<_> = uncovered(before, after).filter(|name| !is_covered(name)).collect();
            lost.into_iter().for_each(|name| self.add("any run", format!("use {name} without the label `{label}`")));
        }
        if new.approval_expiry.0 > old.approval_expiry.0 {
            self.add("any run", format!("have a call approved up to {} later", new.approval_expiry));
        }
        if new.undo_retention.0 < old.undo_retention.0 {
            self.add("any run", format!("be past undoing after {}", new.undo_retention));
        }
    }

    fn of_caller(&mut self, subject: &str, old: Option<Caller<'a>>, new: Option<Caller<'a>>) {
        let Some(new) = new else { return };
        let (mut unseen, mut found) = (Vec::new(), Vec::<(String, &str)>::new());
        for (tool, _) in self.new.tools() {
            let Some(holds) = self.new.holds(new.1, tool) else { continue };
            let Some((old, held)) = old.and_then(|old| Some((old, self.old.holds(old.1, tool)?))) else {
                unseen.push(tool.as_str());
                continue;
            };
            // What the plugin's grant has gained is said once, of the tool.
            let gained = self
                .beyond(self.old.holds(None, tool).unwrap_or_default(), self.new.holds(None, tool).unwrap_or_default());
            let beyond = &self.beyond(held, holds) - &gained;
            found.extend(beyond.into_iter().chain(self.lost_checks(old, new, tool)).map(|what| (what, tool.as_str())));
        }
        if !unseen.is_empty() {
            self.add(subject, format!("call {}", unseen.join(", ")));
        }
        found.sort();
        for group in found.chunk_by(|a, b| a.0 == b.0) {
            let tools: Vec<&str> = group.iter().map(|(_, tool)| *tool).collect();
            let tools = if tools.len() > 6 { format!("{} tools", tools.len()) } else { tools.join(", ") };
            self.add(subject, format!("{}, with {tools}", group[0].0));
        }
    }

    /// The checks that a call of `tool` met, and no longer does.
    fn lost_checks(&self, (old_name, old): Caller<'_>, (new_name, new): Caller<'_>, tool: &str) -> Vec<String> {
        let (none, mut lost) = (RoleTerms::default(), Vec::new());
        let (old, new) = (old.unwrap_or(&none), new.unwrap_or(&none));
        lost.extend((old.ask.contains(tool) && !new.ask.contains(tool)).then(|| "act without approval".into()));
        for budget in old.max_calls.iter().filter(|budget| budget.tools.contains(tool)) {
            let mut shared = budget.tools.iter().filter(|tool| new.allow.contains(*tool) || new.ask.contains(*tool));
            let shared: BTreeSet<_> = shared.by_ref().cloned().chain([tool.into()]).collect();
            if !new.max_calls.iter().any(|other| other.calls <= budget.calls && other.tools.is_superset(&shared)) {
                lost.push(format!("make more than {} calls in a run", budget.calls));
            }
        }
        lost.extend(
            old.rate
                .filter(|rate| !new.rate.is_some_and(|now| now.is_within(*rate)))
                .map(|_| "call faster than its rate".into()),
        );
        lost.extend(
            old.loops
                .filter(|loops| !new.loops.is_some_and(|now| now.is_within(*loops)))
                .map(|_| "loop for longer".into()),
        );

        let (before, after) = (&self.old.policy, &self.new.policy);
        for rule in before.rules.iter().filter(|rule| is_for(rule.tools.as_ref(), Some(tool))) {
            let stands = after.rules.iter().any(|other| {
                other.when == rule.when
                    && is_for(other.tools.as_ref(), Some(tool))
                    && (other.then == rule.then || other.then == Then::Deny)
            });
            // The same words can say something else of another role.
            if !stands || (old_name != new_name && rule.when.contains("role")) {
                lost.push(format!(
                    "do without the rule that {} when `{}`",
                    if rule.then == Then::Deny { "denies" } else { "asks" },
                    rule.when
                ));
            }
        }
        let actions = |guards: &[GuardTerms], role, side: usize, kind| -> Vec<PersonalAction> {
            let applies = |guard: &&GuardTerms| {
                guard.kinds.contains(&kind)
                    && is_for(guard.tools.as_ref(), Some(tool))
                    && is_for(guard.roles.as_ref(), role)
            };
            guards.iter().filter(applies).filter_map(|guard| [guard.arguments, guard.results][side]).collect()
        };
        for (side, name) in ["arguments", "results"].into_iter().enumerate() {
            let is_weaker = |kind: &PersonalKind| {
                let now = actions(&after.personal_data, new_name, side, *kind);
                let was = actions(&before.personal_data, old_name, side, *kind);
                // Redacting comes before holding, and leaves nothing to hold.
                let bypassed = now.contains(&PersonalAction::Redact) && was == [PersonalAction::Hold];
                !now.contains(&PersonalAction::Block) && (bypassed || was.iter().any(|action| !now.contains(action)))
            };
            let kinds: Vec<&str> = PersonalKind::ALL.into_iter().filter(is_weaker).map(PersonalKind::name).collect();
            lost.extend((!kinds.is_empty()).then(|| format!("do without its guard on {} in {name}", kinds.join(", "))));
        }
        lost
    }
}
