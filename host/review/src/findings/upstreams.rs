//! Upstreams that are held less firmly than they could be, or whose tools are not known.

use cofferdam_internal_gate::catalog::LoadedUpstream;
use cofferdam_internal_grant::Confinement;

use super::{Search, Severity, UNLISTED};

impl Search<'_> {
    pub(super) fn upstream(&mut self, name: &str, upstream: &LoadedUpstream) {
        let fix =
            "Remove `confine`, and grant it what it needs; `cofferdam doctor` says whether this machine can confine it";
        match upstream.entry.endpoint.confinement() {
            Some(Confinement::None) => {
                let message = format!(
                    "{name} is not confined: it has all the rights of its user, and no grant, deny rule or undo holds for it"
                );
                self.add("upstream-not-confined", Severity::High, name, None, [message, fix.into()]);
            }
            Some(Confinement::Landlock) => {
                let message = format!(
                    "{name} is confined by Landlock alone: its writes are direct, so they have no diff and no undo"
                );
                self.add("upstream-weakly-confined", Severity::Medium, name, None, [message, fix.into()]);
            }
            Some(Confinement::Namespaces) | None => {}
        }
        if let Some(why) = &upstream.unlisted {
            let shown = if upstream.tools.is_empty() { "are not known" } else { "are shown as the lock has them" };
            let texts = [
                format!("the tools of {name} {shown}: {why}"),
                "Review it where it is trusted, installed and within reach".into(),
            ];
            self.add(
                UNLISTED,
                if upstream.tools.is_empty() { Severity::Medium } else { Severity::Low },
                name,
                None,
                texts,
            );
        }
    }
}
