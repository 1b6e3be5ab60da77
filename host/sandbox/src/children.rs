//! `cofferdam:calls/children`, by which a guest calls other tools. The sandbox only hands each call to its own caller.

use std::hash::Hasher;

use cofferdam_internal_grant::Limit;
use tokio::sync::oneshot;
use wasmtime::component::{HasSelf, Linker};

use self::bindings::cofferdam::calls::children as wit;
use crate::guest::Guest;
use crate::kin::{ChildCall, ChildFailure, ChildRequest, Kin, Wish};

mod bindings {
    wasmtime::component::bindgen!({ path: "wit/calls", world: "caller", imports: { default: async | trappable } });
}

impl Guest {
    async fn ask<T>(&mut self, wish: impl FnOnce(oneshot::Sender<T>) -> Wish) -> wasmtime::Result<T> {
        let Kin::Parent(requests, _) = &self.kin else { wasmtime::bail!("it is no parent") };
        let ((loading, loaded), (reply, replied)) = (oneshot::channel(), oneshot::channel());
        _ = requests.try_send(ChildRequest { loading, wish: wish(reply) });
        _ = self.clock.stopped_for(loaded).await;
        Ok(replied.await?)
    }
}

impl wit::Host for Guest {
    async fn call(&mut self, tool: String, arguments: String) -> wasmtime::Result<Result<String, wit::Failure>> {
        let refusal = match self.kin {
            Kin::Alone => {
                Some("this plugin may call no tool. To allow it, list the tool under `calls` in the plugin's entry")
            }
            Kin::Child(_) => Some("a call that another call has made cannot itself call"),
            Kin::Parent(..) => None,
        };
        if let Some(message) = refusal {
            return Ok(Err(wit::Failure {
                status: "denied".into(),
                reason: "not_granted".into(),
                message: message.into(),
            }));
        }
        let limit = self.view.reach.grant().limits.calls;
        self.children += 1;
        if self.children > limit {
            return Err(Limit::Calls(limit).into());
        }
        let read = match &*self.recorder.lock() {
            record if record.failure.is_some() => wasmtime::bail!("it has failed, and calls nothing more"),
            record => {
                [record.effects.read.first().cloned(), record.effects.private.clone(), record.effects.untrusted.clone()]
            }
        };
        let Some(stage) = self.view.stage.take() else { wasmtime::bail!("it has no stage") };
        let call = ChildCall { tool, arguments, stage, read, opened: self.view.versions.finish() };
        let (stage, result) = self.ask(|reply| Wish::Call(call.into(), reply)).await?;
        self.view.stage = Some(stage);
        Ok(result.map_err(|ChildFailure { status, reason, message }| wit::Failure { status, reason, message }))
    }

    async fn search(&mut self, words: String) -> wasmtime::Result<String> {
        if matches!(self.kin, Kin::Parent(..)) {
            self.ask(|reply| Wish::Search(words, reply)).await
        } else {
            Ok("[]".into())
        }
    }
}

pub(crate) fn link(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wit::add_to_linker::<Guest, HasSelf<Guest>>(linker, |guest| guest)
}
