//! `cofferdam:calls/children`, by which a guest calls other tools. The sandbox only hands each call to its own caller.

use cofferdam_internal_grant::Limit;
use cofferdam_internal_stage::{LentStage, Stage};
use tokio::sync::{mpsc, oneshot};
use wasmtime::component::{HasSelf, Linker};

use self::bindings::cofferdam::calls::children as wit;
pub use self::bindings::cofferdam::calls::children::Failure as ChildFailure;
use crate::guest::Guest;
use crate::tape::Tape;

mod bindings {
    wasmtime::component::bindgen!({ path: "wit/calls", world: "caller", imports: { default: async | trappable } });
}

/// What a call is to other calls.
#[derive(Clone, Default)]
pub enum Kin {
    /// It calls none, and none has called it.
    #[default]
    Alone,
    /// It may call others, which it asks for on this channel.
    Parent(mpsc::Sender<ChildRequest>, Tape),
    /// Another has called it, and it works in the stage of that.
    Child(LentStage),
}

/// What a parent asks for. It waits for the reply, and is ended if none comes.
pub struct ChildRequest {
    /// The parent's time stands still until this is dropped, so that it does not pay for a compile.
    pub loading: oneshot::Sender<()>,
    /// What it wants.
    pub wish: Wish,
}

/// A search or a call.
pub enum Wish {
    /// The tools with these words, as JSON.
    Search(String, oneshot::Sender<String>),
    /// A call, whose reply gives the stage back.
    Call(Box<ChildCall>, oneshot::Sender<(Stage, Result<String, ChildFailure>)>),
}

/// One call that a parent makes.
pub struct ChildCall {
    /// As the guest spelled it.
    pub tool: String,
    /// What the guest says is JSON.
    pub arguments: String,
    /// The parent's stage.
    pub stage: Stage,
    /// The first file, the first private source and the first untrusted one that the parent has read itself.
    pub read: [Option<String>; 3],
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
    async fn call(&mut self, tool: String, arguments: String) -> wasmtime::Result<Result<String, ChildFailure>> {
        let refusal = match self.kin {
            Kin::Alone => {
                Some("this plugin may call no tool. To allow it, list the tool under `calls` in the plugin's entry")
            }
            Kin::Child(_) => Some("a call that another call has made cannot itself call"),
            Kin::Parent(..) => None,
        };
        if let Some(message) = refusal {
            return Ok(Err(ChildFailure {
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
        let call = ChildCall { tool, arguments, stage, read };
        let (stage, result) = self.ask(|reply| Wish::Call(call.into(), reply)).await?;
        self.view.stage = Some(stage);
        Ok(result)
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
