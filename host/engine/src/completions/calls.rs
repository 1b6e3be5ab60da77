//! Puts calls together from their fragments.
//!
//! Neither `index` nor `id` can be trusted alone: some servers give every call index 0, some give each fragment a new
//! id, and some give no id or the same one twice. What marks a new call is a name, where the call before has ended.

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::draft::{RawCall, check_room};
use crate::error::EngineError;
use crate::json::{argument_text, other_fields, text};

#[derive(Default)]
pub(super) struct Calls(Vec<Open>);

struct Open {
    index: Option<u64>,
    call: RawCall,
    /// Whether its server has shown that it names the tool on later fragments too.
    repeats_name: bool,
}

impl Calls {
    pub(super) fn add(&mut self, fragment: &Value) -> Result<(), EngineError> {
        let (index, piece) = (fragment["index"].as_u64(), read(fragment));
        match self.owner(index, &piece).and_then(|position| self.0.get_mut(position)) {
            Some(open) => open.extend(piece),
            None if piece.id.is_empty() && piece.name.is_empty() && piece.arguments.is_empty() => {}
            None => self.0.push(Open { index, call: piece, repeats_name: false }),
        }
        check_room(self.0.len())
    }

    pub(super) fn finish(self) -> impl Iterator<Item = RawCall> {
        self.0.into_iter().map(|open| open.call)
    }

    /// The call that `piece` continues, if it does not begin one.
    fn owner(&self, index: Option<u64>, piece: &RawCall) -> Option<usize> {
        let is_in_place = |open: &Open| index.is_none() || open.index == index;
        let by_id =
            self.0.iter().rposition(|open| is_in_place(open) && !piece.id.is_empty() && open.call.id == piece.id);
        match by_id.or_else(|| self.0.iter().rposition(is_in_place)) {
            Some(position) => self.0.get(position).filter(|open| !open.ends_before(piece)).map(|_| position),
            None if piece.name.is_empty() && !piece.arguments.is_empty() => self.0.len().checked_sub(1),
            None => None,
        }
    }
}

impl Open {
    fn ends_before(&self, piece: &RawCall) -> bool {
        let call = &self.call;
        if piece.name.is_empty() || call.name.is_empty() {
            return false;
        }
        let has_new_id = !piece.id.is_empty() && piece.id != call.id;
        let reads_as_a_start = piece.arguments.is_empty() || !call.arguments.is_empty() && is_whole(&piece.arguments);
        let may_open =
            piece.arguments.trim_start().starts_with('{') || piece.arguments.is_empty() && !self.repeats_name;
        piece.name != call.name
            || may_open && is_whole(&call.arguments)
            || has_new_id && !self.repeats_name && reads_as_a_start
    }

    fn extend(&mut self, piece: RawCall) {
        let call = &mut self.call;
        if call.id.is_empty() {
            call.id = piece.id;
        }
        if call.name.is_empty() {
            call.name = piece.name;
        } else if !piece.name.is_empty() {
            self.repeats_name = true;
        }
        call.arguments.push_str(&piece.arguments);
        call.fields.extend(piece.fields);
    }
}

/// One fragment, or one whole call.
pub(super) fn read(fragment: &Value) -> RawCall {
    RawCall {
        id: text(&fragment["id"]).into(),
        name: text(&fragment["function"]["name"]).into(),
        arguments: argument_text(&fragment["function"]["arguments"]),
        fields: other_fields(fragment, &["index", "id", "type", "function"]),
    }
}

fn is_whole(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}
