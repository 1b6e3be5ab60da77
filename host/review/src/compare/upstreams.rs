//! What the upstreams of one lock are allowed beyond those of another, besides their grants.

use cofferdam_internal_config::lock::UpstreamTerms;
use cofferdam_internal_grant::Confinement;

use super::{Excess, Gain};

/// How `new` is another server than `old`, if it is.
pub(super) fn other_code(old: &UpstreamTerms, new: &UpstreamTerms) -> Option<String> {
    if old.is != new.is {
        return Some(format!("is now {}, and not {}", new.is, old.is));
    }
    let [was, is] = [old, new].map(|terms| terms.installed.as_deref().unwrap_or("none"));
    (was != is).then(|| format!("has other code: {is}, and not {was}"))
}

impl Excess<'_> {
    pub(super) fn of_upstreams(&mut self) {
        let (old, new) = (self.old, self.new);
        for (name, plugin) in &new.plugins {
            let before = old.plugins.get(name);
            let Some((was, is)) = before.and_then(|before| before.upstream.as_ref()).zip(plugin.upstream.as_ref())
            else {
                continue;
            };
            match is.confine.filter(|_| is.confine > was.confine) {
                Some(Confinement::Landlock) => {
                    self.add(name, Gain::ability("write real files directly, under Landlock alone"))
                }
                Some(Confinement::None) => {
                    self.add(name, Gain::ability("do all that its user can, since it is not confined"))
                }
                Some(Confinement::Namespaces) | None => {}
            }
            if is.trusted && !was.trusted {
                self.add(name, Gain::ability("be sent private data"));
            }
            is.secret_env
                .difference(&was.secret_env)
                .for_each(|secret| self.add(name, Gain::ability(format!("read the secret {secret}"))));
            for (tool, terms) in &plugin.tools {
                let accepted = before.and_then(|before| before.tools.get(tool)?.upstream.as_ref());
                let Some((was, is)) = accepted.zip(terms.upstream.as_ref()) else { continue };
                let gains = [
                    (is.name != was.name, Gain::ability(format!("stand for the upstream's tool `{}`", is.name))),
                    (
                        is.read_only && !was.read_only,
                        Gain::new("is now taken to change nothing", "is no longer taken to change nothing"),
                    ),
                    (was.private && !is.private, Gain::without("private results")),
                    (was.untrusted && !is.untrusted, Gain::without("untrusted results")),
                ];
                gains.into_iter().filter(|(is_gained, _)| *is_gained).for_each(|(_, gain)| self.add(tool, gain));
            }
        }
    }
}
