//! A component with a WIT world of its own, which knows nothing of Cofferdam.

use exports::example::typed::{documents, values};

wit_bindgen::generate!();

struct Typed;

impl Guest for Typed {
    fn echo(text: String) -> String {
        text
    }
}

impl values::GuestCounter for Typed {
    fn new() -> Self {
        Self
    }
}

impl values::Guest for Typed {
    type Counter = Self;

    fn round_trip(value: values::Everything) -> values::Everything {
        value
    }

    fn repeat(text: String, count: u32, separator: Option<String>) -> String {
        vec![text; count as usize].join(&separator.unwrap_or_default())
    }

    fn divide(a: i32, b: i32) -> Result<i32, String> {
        a.checked_div(b).ok_or("cannot divide by zero".into())
    }
}

impl documents::Guest for Typed {
    fn read_file(path: String) -> Result<String, String> {
        std::fs::read_to_string(path).map_err(|error| error.to_string())
    }

    fn read_other(_path: String, other: String) -> Result<String, String> {
        Self::read_file(other)
    }

    fn copy_file(source: String, target: String) -> Result<(), String> {
        std::fs::copy(source, target).map(drop).map_err(|error| error.to_string())
    }

    fn variable(name: String) -> Option<String> {
        std::env::var(name).ok()
    }
}

#[cfg(target_family = "wasm")]
export!(Typed);
