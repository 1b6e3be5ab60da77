//! Every verdict on a call, as a pure function of the policy, the facts of its run, and the call.
//!
//! It is internal to Cofferdam and has no stable API: hosts depend on the `cofferdam` crate.
//!
//! Nothing here reads a clock, a file, a database or the environment; `clippy.toml` forbids it. Whoever asks resolves
//! paths first and passes in the time. A verdict is a [`Stop`], an [`ApprovalCause`] or a [`Charge`].
//!
//! | When | Module | Decides |
//! |---|---|---|
//! | Throughout | `switch` | Whether the kill switch stops the call |
//! | Before it runs | `guards` | The order of the checks below, for one role and one tool |
//! | | `role`, `narrowing` | Which tools a caller may use, and how much of each grant |
//! | | `schema`, `personal` | What its arguments may hold, and later its result |
//! | | `rule`, `loops`, `budget` | The operator's rules, repeats, and how many calls it may make |
//! | | `targets` | Whether anything vouches for who or what it acts on |
//! | | `flow` | Whether what its run has read holds it back |
//! | | `approval` | Whether it waits for a person, and at which point |
//! | While it runs | `request`, `flow` | Whether a request may leave, and whether it needs a person |
//! | After it has run | `changes` | Whether its changes may be committed |
//! | For the record | `redactor`, `credentials` | What is taken out of messages and the ledger |
//!
//! `call`, `facts`, `pattern`, `reason` and `stop` hold the plain values that these work on.

mod approval;
mod budget;
mod call;
mod changes;
mod credentials;
mod facts;
mod flow;
mod guards;
mod loops;
mod narrowing;
mod pattern;
mod personal;
mod policy;
mod reason;
mod redactor;
mod request;
mod role;
mod rule;
mod schema;
mod stop;
mod switch;
mod targets;
#[cfg(test)]
mod tests;

pub use approval::{ApprovalCause, ApprovalCode, Asks, check_room_to_wait, how_to_decide, stale_approval, waiting};
pub use budget::{Charge, Rate, Spender};
pub use call::{Approved, Call, Declared, Identity, Mode, Powers, Reads, Returned, TrialRules, Writes, fingerprint};
pub use changes::{MarkedText, Obeyed, Shown, check_unseen_edits, note_on_hard_links};
pub use credentials::Credentials;
pub use facts::{Footprint, MAX_TRACES, NOT_A_HOST, NeededFacts, RunFacts, Versions};
pub use flow::{Consent, Exposure, source_of_upstream};
pub use guards::{Admission, Guards};
pub use loops::{BadThresholds, Loops, Trace};
pub use narrowing::Narrowings;
pub use pattern::{BadPattern, ToolPattern, plugin_of};
pub use personal::{PersonalAction, PersonalGuard, PersonalKind, Screens, Side};
pub use policy::{Policy, Restrictions};
pub use reason::{Reason, Status};
pub use redactor::Redactor;
pub use request::{check_request, only_reads};
pub use role::Role;
pub use rule::{BadExpression, Inequality, Names, Rule, Then, Unordered, compile_cel, interpreter, to_cel};
pub use schema::{BadSchema, Schema, TooManyValues, check_bounds, check_json_size};
pub use stop::Stop;
pub use switch::{BadScope, Switch, SwitchScope, check_switches, how_to_switch_off};
pub use targets::{
    BadKnown, Doubts, Known, MAX_HASHES, NewVouchers, ResultSource, Scope, Shelf, Sighting, TargetEntry, Vouchers,
    matches_wildcards, shows_value,
};
