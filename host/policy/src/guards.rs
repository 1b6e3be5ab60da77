//! The part of a policy that concerns one role and one tool, and the order of its checks.

use std::sync::Arc;

use cofferdam_internal_grant::{Cause, Narrowing, Output, Scrubber};
use serde_json::Value;

use crate::approval::{ApprovalCause, ApprovalCode};
use crate::budget::Charge;
use crate::call::{Approved, Call, Mode, Powers, Returned, Writes};
use crate::credentials::Credentials;
use crate::facts::{NeededFacts, RunFacts};
use crate::flow::{Consent, Exposure, is_tool_approved};
use crate::personal::{self, PersonalKind, Screens, Side};
use crate::reason::{Reason, Status};
use crate::redactor::Redactor;
use crate::request::check_lasting_effect;
use crate::role::Role;
use crate::rule::{self, Rule, Then};
use crate::stop::Stop;
use crate::targets::{self, Doubts, NewVouchers, ResultSource, TargetEntry, Targets};

/// All that the policy says about the calls of one tool in one role. No pattern is matched again for a call.
pub struct Guards {
    /// The caller's role, or why it may not call this tool.
    pub(crate) role: Result<Option<Arc<Role>>, Stop>,
    /// Present if the role lists the tool under `ask`.
    pub(crate) ask: Option<ApprovalCause>,
    pub(crate) narrowing: Option<Arc<Narrowing>>,
    pub(crate) rules: Vec<Arc<Rule>>,
    pub(crate) charge: Option<Arc<Charge>>,
    pub(crate) secrets: Arc<Scrubber>,
    /// The entries that name the tool.
    pub(crate) targets: Vec<Arc<TargetEntry>>,
    /// The parts of its results that vouch for later calls.
    pub(crate) vouching: Vec<ResultSource>,
    /// Whether the results of any tool vouch, so that a run has to know which files it has written.
    pub(crate) lists_writes: bool,
    pub(crate) screens: Arc<Screens>,
}

/// The verdict on a call that nothing refuses.
#[derive(Debug)]
pub struct Admission<'g> {
    /// Why a person has to approve it.
    pub asks: Vec<ApprovalCause>,
    /// Its targets that nothing vouches for. A person has to approve those too.
    pub doubts: Option<Doubts>,
    /// What could hold its requests. These are no cause to wait, but join the prompt of a call that does.
    pub foreseen: Vec<ApprovalCause>,
    /// Whether a person has approved its tool for the rest of the run.
    pub is_tool_approved: bool,
    /// What its requests and its changes are judged by.
    pub exposure: Exposure,
    /// What it must be counted against before it runs.
    pub charge: Option<&'g Arc<Charge>>,
}

impl Guards {
    /// Judges the caller, and says why its role needs approval for this tool. This comes before the tool is looked for,
    /// so that a caller cannot have a plugin loaded that it may not call.
    ///
    /// # Errors
    /// The caller has no usable role, or one that does not allow the tool.
    pub fn check_role(&self) -> Result<Option<ApprovalCause>, Stop> {
        match &self.role {
            Ok(_) => Ok(self.ask.clone()),
            Err(stop) => Err(stop.clone()),
        }
    }

    /// Takes secrets out of the arguments, so that a caller who has learnt one cannot hand it to a plugin, and applies
    /// the guards on personal data.
    ///
    /// # Errors
    /// They hold personal data that is blocked.
    pub fn screen_arguments(&self, arguments: &mut Value) -> Result<Option<ApprovalCause>, Stop> {
        self.secrets.json(arguments);
        Ok(held_data(self.screens.apply_to_arguments(arguments)?, Side::Arguments))
    }

    /// Judges a call before it runs. `facts` needs the parts that [`Self::needed_facts`] names.
    ///
    /// # Errors
    /// The first check that refuses it.
    pub fn admit(&self, call: &Call<'_>, powers: Powers, facts: &RunFacts) -> Result<Admission<'_>, Stop> {
        // An approved call was checked for loops, and was charged, when it was asked for.
        let is_new = call.approved == Approved::No;
        let mut asks = Vec::from_iter(self.check_role()?);
        asks.extend(rule::judge(&self.rules, call, facts)?);
        if is_new {
            self.check_loops(call, facts)?;
        }
        if powers.writes != Writes::None {
            self.check_secret_marks(call)?;
        }
        let writes_real_files = powers.upstream.is_some_and(|tool| tool.writes_real_files);
        if powers.writes == Writes::Direct || (writes_real_files && call.dry_run) {
            let is_beyond_trial = matches!(call.mode, Mode::Trial(_)) && writes_real_files;
            let checked =
                if is_beyond_trial { Err(Cause::Trial) } else { check_lasting_effect(call.dry_run, call.mode) };
            checked.map_err(|cause| {
                Stop::denied(
                    Reason::from(&cause),
                    format!("{} was not run, since its changes are not staged", call.tool),
                )
            })?;
        }
        let targets = targets::judge_targets(&self.targets, call, &facts.vouchers);
        let exposure = Exposure::new(call, powers, &self.targets, &targets, facts);
        asks.extend(exposure.before_running(call, powers, facts));
        Ok(Admission {
            asks,
            doubts: match targets {
                Targets::InDoubt(doubts) if exposure.has_read_untrusted() => Some(doubts),
                _ => None,
            },
            foreseen: exposure.foresee(call, powers, &facts.vouchers),
            is_tool_approved: self.needed_facts(powers).vouchers && is_tool_approved(call, &facts.vouchers),
            exposure,
            charge: if is_new { self.charge.as_ref() } else { None },
        })
    }

    /// Applies the guards on personal data to what a call has returned.
    ///
    /// # Errors
    /// It holds personal data that is blocked.
    pub fn screen_output(&self, output: &mut Output) -> Result<Option<ApprovalCause>, Stop> {
        Ok(held_data(self.screens.apply_to_output(output)?, Side::Result))
    }

    /// What the run remembers of a person's `consent` to `call`. `facts` needs its vouchers, here and below.
    pub fn vouchers_of_approval(&self, call: &Call<'_>, consent: Consent<'_>, facts: &RunFacts) -> NewVouchers {
        consent.vouchers(call, targets::approved_targets(&self.targets, call, &facts.vouchers), &facts.vouchers)
    }

    /// Whether [`Self::vouchers_of_result`] could find any.
    pub fn may_vouch(&self, returned: &Returned<'_>) -> bool {
        !returned.effects.requests.is_empty() || (returned.output.is_some() && !self.vouching.is_empty())
    }

    /// What the run remembers of a call that has ended. `facts` needs its labels too.
    pub fn vouchers_of_result(&self, returned: &Returned<'_>, facts: &RunFacts) -> NewVouchers {
        targets::of_result(&self.vouching, returned, &facts.vouchers, facts.has_unlisted_writes)
    }

    /// Whether a run remembers which files it writes. Otherwise it only remembers that it has written some.
    pub fn lists_writes(&self) -> bool {
        self.lists_writes
    }

    /// What the run remembers before it writes the files with these names.
    pub fn vouchers_of_writes<'a>(&self, names: impl Iterator<Item = &'a str>, facts: &RunFacts) -> NewVouchers {
        targets::of_written_files(names, &facts.vouchers)
    }

    fn check_loops(&self, call: &Call<'_>, facts: &RunFacts) -> Result<(), Stop> {
        let Some(Role { name, loops: Some(loops), .. }) = self.role() else { return Ok(()) };
        match loops.detect(&facts.traces, &call.fingerprint(), call.now, &format!("roles.{name}")) {
            Some(message) => Err(Stop::new(Status::Limit, Reason::Loop, message)),
            None => Ok(()),
        }
    }

    /// A caller that writes back what it has read would replace a secret with its mark.
    fn check_secret_marks(&self, call: &Call<'_>) -> Result<(), Stop> {
        if self.secrets.is_empty() {
            return Ok(());
        }
        let Some(mark) = self.secrets.mark_in(&call.arguments.to_string()) else { return Ok(()) };
        let message = format!(
            "the arguments hold a secret or its mark, {mark}, which a call that can write is never given; change only the text around it"
        );
        Err(Stop::denied(Reason::Secret, message))
    }

    fn role(&self) -> Option<&Role> {
        self.role.as_ref().ok()?.as_deref()
    }

    /// The facts that [`Self::admit`] can depend on, for a call with these powers.
    pub fn needed_facts(&self, powers: Powers) -> NeededFacts {
        let (looks_back, can_act) = (self.looks_back(), powers.sends || powers.writes != Writes::None);
        let is_checked = can_act || !self.targets.is_empty();
        NeededFacts {
            counts: looks_back,
            labels: looks_back || is_checked,
            vouchers: is_checked || self.ask.is_some(),
            traces: self.watches_loops(),
        }
    }

    /// Whether a rule's verdict can depend on the calls before.
    pub fn looks_back(&self) -> bool {
        self.rules.iter().any(|rule| rule.looks_back)
    }

    /// Whether a call that can neither write nor send could need approval.
    pub fn may_ask_about_reads(&self) -> bool {
        self.ask.is_some()
            || !self.targets.is_empty()
            || self.screens.may_hold()
            || self.rules.iter().any(|rule| rule.then == Then::Ask)
    }

    /// Whether a verdict can take long, as it does if a rule iterates over an argument or an entry searches one.
    pub fn may_be_slow(&self) -> bool {
        self.targets.iter().any(|entry| !entry.links.is_empty()) || self.rules.iter().any(|rule| rule.may_be_slow)
    }

    /// Whether calls must leave a trace for loop detection.
    pub fn watches_loops(&self) -> bool {
        self.role().is_some_and(|role| role.loops.is_some())
    }

    /// Masks the records and messages of a call in a run whose arguments have held `credentials`.
    pub fn redactor(&self, credentials: Credentials) -> Redactor {
        Redactor::new(self.secrets.clone(), self.screens.clone(), credentials)
    }

    /// What the role leaves of the plugin's grant. `None` is all of it.
    pub fn narrowing(&self) -> Option<&Arc<Narrowing>> {
        self.narrowing.as_ref()
    }
}

fn held_data(kinds: Vec<PersonalKind>, side: Side) -> Option<ApprovalCause> {
    if kinds.is_empty() {
        return None;
    }
    let text = format!("there is {}", personal::describe(&kinds, side));
    Some(ApprovalCause { code: ApprovalCode::PersonalData { side, kinds }, text })
}

/// The cause for asking about each call that `role` lists under `ask`.
pub(crate) fn listed_under_ask(role: &Role) -> ApprovalCause {
    ApprovalCause { code: ApprovalCode::Role, text: format!("the role `{}` lists it under `ask`", role.name) }
}
