//! `cofferdam plugin new`.

use crate::args::Common;
use crate::commands::Result;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) async fn run(_: &Common, _: Args) -> Result {
    todo!()
}
