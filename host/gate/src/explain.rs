//! Puts what the sandbox reports into words, with the config line that would allow it.

use std::path::Path;
use std::sync::Arc;

use cofferdam_internal_config::lock::Accepted;
use cofferdam_internal_grant::{Access, Cause, Deny, Effects, Grant, Limit, Narrowing, NearMiss, Refusal, Roots};
use cofferdam_internal_policy::{Reason, Status, Stop};
use cofferdam_internal_sandbox::Failure;
use cofferdam_internal_text::shorten;

use cofferdam_internal_upstream::{self as upstream, UpstreamError};
use serde_json::Value;

const MAX_MESSAGE: usize = 4000;
const MAX_LAST_WORDS: usize = 2000;

pub(crate) struct Explainer<'a> {
    pub(crate) grant: &'a Arc<Grant>,
    pub(crate) narrowing: Option<&'a Arc<Narrowing>>,
    /// A message for each granted path that does not exist.
    pub(crate) missing: &'a [String],
    pub(crate) plugin: &'a str,
    /// `plugins` or `upstreams`.
    pub(crate) table: &'static str,
    pub(crate) role: Option<&'a str>,
}

impl Explainer<'_> {
    pub(crate) fn refusal(&self, refusal: &Refusal) -> Stop {
        let fix = self.fix(refusal).map(|fix| format!(". {fix}")).unwrap_or_default();
        Stop::new(Status::Denied, Reason::from(&refusal.cause), format!("{refusal}{fix}{}", self.missing_paths()))
    }

    /// A missing path may be why a call has failed.
    fn missing_paths(&self) -> String {
        self.missing.iter().map(|missing| format!("\nNote: {missing}")).collect()
    }

    fn fix(&self, Refusal { access, target, cause }: &Refusal) -> Option<String> {
        let (table, plugin) = (self.table, self.plugin);
        // A JSON string is a TOML string too.
        let list = |key: &str, item: &str| format!("{key} = [{}]", Value::from(item));
        let add = |line: String| format!("To allow it, add under [{table}.{plugin}]: {line}");
        let rule = target.split(['?', '#']).next().unwrap_or(target);
        let origin = || {
            rule.rsplit(' ')
                .next()
                .and_then(|url| url::Url::parse(url).ok())
                .map(|url| url.origin().ascii_serialization())
        };
        let grant = match access {
            Access::Read => list("read", target),
            Access::Write => list("write", directory_of(target)),
            Access::Http if rule.starts_with("CONNECT ") => list("http", &format!("* {}", origin()?)),
            Access::Http | Access::Socket => list("http", rule),
        };
        Some(match cause {
            Cause::NotGranted | Cause::ReadOnly if *access != Access::Http => {
                self.path_fix(*access, target, cause, format!("{} (a granted path must exist)", add(grant)))
            }
            Cause::NotGranted => add(grant),
            Cause::Protected if target.split('/').any(|name| name == "plugins") => {
                "If plugins/ holds no plugins of Cofferdam's, name another directory in `plugin_dirs`".into()
            }
            Cause::Narrowed if *access == Access::Http => {
                format!("To allow it, add under [roles.{}.plugins.{plugin}]: {grant}", self.role?)
            }
            Cause::Narrowed if self.grant.files.takes_for_state(target) => {
                format!("To allow it, add under [roles.{}.plugins.{plugin}]: state = true", self.role?)
            }
            Cause::Narrowed => format!(
                "The paths under [roles.{role}.plugins] also bound each plugin that has no entry there. To allow it, add under [roles.{role}.plugins.{plugin}]: {grant}",
                role = self.role?
            ),
            Cause::LinkLeadsOut => format!("To allow it, grant the link's target under [{table}.{plugin}]"),
            Cause::DenyRule(rule) => format!(
                "{}. To allow it for this {}, add under [{table}.{plugin}], last in the list: {}",
                deny_rule_place(self.grant.files.deny(), rule),
                table.trim_end_matches('s'),
                exception_for(target, rule)
            ),
            Cause::PrivateAddress(_) => {
                format!(
                    "To allow it, name the address in a rule, or add under [{table}.{plugin}]: private_network = true"
                )
            }
            Cause::PrivateData(_) => add(list("trusted", &origin()?)),
            _ => return None,
        })
    }

    /// A caller that has only misspelt a granted path is told the right one, and not how to get a `wider` grant.
    fn path_fix(&self, access: Access, target: &str, cause: &Cause, wider: String) -> String {
        let roots = Roots::new(self.grant, self.narrowing);
        let mut fix = String::new();
        if self.grant.files.takes_for_relative(target) && *cause == Cause::NotGranted {
            let relative = Some(target.trim_start_matches(['/', '~'])).filter(|rest| !rest.is_empty()).unwrap_or(".");
            fix =
                format!("An absolute path is one on the host. To mean the path in the workspace, write `{relative}`. ");
        } else if *cause == Cause::NotGranted
            && let Some(NearMiss { path, is_whole }) = roots.near_miss(access, target)
        {
            if is_whole {
                return format!("Paths start with the name of a grant, so write `{path}`");
            }
            fix = format!("Did you mean `{path}`? ");
        }
        let granted = Vec::from_iter(roots.named().into_keys()).join(", ");
        if !granted.is_empty() {
            fix += &format!("The grant has {}. ", shorten(&granted, 300));
        }
        fix + &wider
    }

    pub(crate) fn failure(&self, failure: Failure, effects: &Effects) -> Stop {
        let (reason, said) = match failure {
            Failure::Tool(message) => (Reason::ToolError, shorten(&message, MAX_MESSAGE).into()),
            Failure::Exit(code) => (Reason::ExitCode, format!("the command exited with code {code}")),
            Failure::Crash(why) => {
                let printed = last_words(&effects.stdout) + &last_words(&effects.stderr);
                (Reason::Crash, format!("the plugin crashed: {}{printed}", shorten(&why, 300)))
            }
            Failure::Arguments(why) => return Stop::new(Status::Invalid, Reason::Arguments, why),
            Failure::Limit(limit) => return self.limit(limit),
            Failure::Refused(refusal) => return self.refusal(&refusal),
            Failure::Stopped => return Stop::cancelled(),
            Failure::Storage(why) => {
                let message = format!(
                    "the call's changes could not be staged: {why}. Nothing was changed; check the free space of the state directory"
                );
                return Stop::new(Status::Error, Reason::Storage, message);
            }
        };
        match effects.refused.iter().rfind(|refusal| !is_traceback_lookup(refusal, effects)) {
            Some(refusal) => {
                let denied = self.refusal(refusal);
                Stop { message: format!("{}\nThe tool then failed: {said}", denied.message), ..denied }
            }
            None => Stop::new(Status::Error, reason, said + &self.missing_paths()),
        }
    }

    /// A script that has coped with a refusal, and then raised something else, has not been denied.
    pub(crate) fn failure_of_script(&self, failure: Failure, effects: &Effects) -> Stop {
        let is_refusal =
            matches!(&failure, Failure::Tool(text) if text.contains("PermissionError") || text.contains("EACCES"));
        let refused = if is_refusal { effects.refused.clone() } else { Vec::new() };
        self.failure(failure, &Effects { refused, ..Effects::default() })
    }

    pub(crate) fn upstream_failure(&self, failure: upstream::Failure, effects: &Effects) -> Stop {
        let as_of_plugin = match failure {
            upstream::Failure::Tool(message)
                if message.contains("EROFS") || message.contains("Read-only file system") =>
            {
                Failure::Tool(format!(
                    "{message}\nA confined server writes only where `write` under [upstreams.{}] lets it. If it keeps data beside its code, name a granted path in its own setting for that",
                    self.plugin
                ))
            }
            upstream::Failure::Tool(message) => Failure::Tool(message),
            upstream::Failure::Arguments(why) => Failure::Arguments(why),
            upstream::Failure::Limit(limit) => Failure::Limit(limit),
            upstream::Failure::Refused(refusal) => Failure::Refused(refusal),
            upstream::Failure::Storage(why) => Failure::Storage(why),
            upstream::Failure::Stopped => Failure::Stopped,
            other => {
                let stop = failure_of_upstream(self.plugin, other);
                return if stop.status == Status::Invalid { Stop { status: Status::Error, ..stop } } else { stop };
            }
        };
        self.failure(as_of_plugin, effects)
    }

    fn limit(&self, limit: Limit) -> Stop {
        let (table, plugin, name) = (self.table, self.plugin, limit.name());
        let fix = if limit == Limit::Stack {
            String::new()
        } else {
            format!(". To raise it, set limits.{name} under [{table}.{plugin}]")
        };
        Stop::new(Status::Limit, limit.into(), format!("the call passed {limit}{fix}"))
    }
}

/// A failure of the upstream `name` as a whole.
pub(crate) fn failure_of_upstream(name: &str, failure: upstream::Failure) -> Stop {
    let not_accepted = |why: &str| {
        Stop::denied(
            Reason::Lock,
            Accepted::advice(&format!("the upstream `{name}` may not be used, since {why} accepted in")),
        )
    };
    let (reason, why) = match failure {
        upstream::Failure::OtherDefinition => return not_accepted("this tool is no longer the one that was"),
        upstream::Failure::OtherCode => return not_accepted("its files are not those"),
        upstream::Failure::Conflict(why) => return Stop::new(Status::Conflict, Reason::Conflict, why),
        upstream::Failure::Stopped => return Stop::cancelled(),
        upstream::Failure::Broken(error @ UpstreamError::Unauthorized(_)) => (Reason::Login, error.to_string()),
        upstream::Failure::Broken(error @ UpstreamError::Ended(_)) => (Reason::Crash, error.to_string()),
        upstream::Failure::Broken(error) => (Reason::Upstream, error.to_string()),
        upstream::Failure::Limit(limit) => (Reason::Upstream, format!("it has passed {limit}")),
        upstream::Failure::Refused(refusal) => (Reason::Upstream, refusal.to_string()),
        upstream::Failure::Tool(why) | upstream::Failure::Arguments(why) | upstream::Failure::Storage(why) => {
            (Reason::Upstream, why)
        }
    };
    Stop::invalid(reason, format!("the upstream `{name}` cannot be used: {}", shorten(&why, 2 * MAX_MESSAGE)))
}

/// By its spelling alone, since looking at the disk would tell the caller what exists outside the grant.
fn directory_of(target: &str) -> &str {
    match Path::new(target).parent().and_then(Path::to_str) {
        Some("") => ".",
        Some("/" | "~") | None => target,
        Some(parent) => parent,
    }
}

pub(crate) fn deny_rule_place(deny: &Deny, rule: &str) -> String {
    match deny.places(rule).collect::<Vec<_>>().as_slice() {
        [] => "That rule is a default".into(),
        places => format!("That rule stands {}, and holds for every plugin", shorten(&places.join(" and "), 300)),
    }
}

/// The line that lifts `rule`. One for names is lifted for one name, so that `.env.example` does not open `.env`.
pub(crate) fn exception_for(target: &str, rule: &str) -> String {
    let glob = globset::GlobBuilder::new(rule).case_insensitive(true).build().map(|glob| glob.compile_matcher());
    let name = target.rsplit('/').find(|name| glob.as_ref().is_ok_and(|glob| glob.is_match(name)));
    let lifted = name.map_or(rule.into(), |name| globset::escape(&name.replace('\\', "\\\\")));
    format!("deny = [{}]", Value::from(format!("!{lifted}")))
}

/// To print a traceback, Python looks for its sources in the directories that componentize-py had when it built the
/// component, and under names such as `<string>`. That follows a failure, and does not cause it.
fn is_traceback_lookup(refusal: &Refusal, effects: &Effects) -> bool {
    let top = refusal.target.split('/').next().unwrap_or_default();
    let is_build_directory = ["python", "world", "bundled"].contains(&top) || top.parse::<u8>().is_ok();
    let is_source = is_build_directory || (top.starts_with('<') && top.ends_with('>'));
    refusal.access == Access::Read && is_source && effects.stderr.contains("Traceback (most recent call last)")
}

/// Cuts the streams of a script that has failed down to their ends, and returns those as lines for its message.
pub(crate) fn take_last_prints(effects: &mut Effects) -> String {
    let streams = [("stdout", &mut effects.stdout), ("stderr", &mut effects.stderr)];
    let printed = streams.into_iter().filter(|(_, stream)| !stream.trim().is_empty()).map(|(name, stream)| {
        *stream = last_words(stream).split_off(1);
        format!("\nIt had printed to {name}:\n{stream}")
    });
    printed.collect()
}

/// The end of a stream, where a panic or an exception is reported, or the last thing that an author printed.
fn last_words(stream: &str) -> String {
    match stream.trim() {
        "" => String::new(),
        text => format!("\n{}", &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_LAST_WORDS))..]),
    }
}
