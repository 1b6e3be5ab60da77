//! What a call is to other calls, and what a parent asks its caller for.

use cofferdam_internal_stage::{LentStage, Stage};
use tokio::sync::{mpsc, oneshot};

use crate::tape::Tape;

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
    /// A digest of the versions of the real files that it has opened.
    pub opened: u64,
}

/// How a child has ended, if not with `ok`.
pub struct ChildFailure {
    /// As in JSON.
    pub status: String,
    /// A stable code.
    pub reason: String,
    /// The cause and the fix.
    pub message: String,
}
