//! Sizes and durations, which are always written with a unit.

use std::time::Duration;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// Longer than this is surely a slip, and could overflow a date.
const MAX_TIME: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

/// A duration in a TOML file.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Time(pub Duration);

/// A number of bytes in a TOML file.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Size(pub u64);

/// A duration above zero, with its unit.
pub fn parse_duration(text: &str) -> Option<Duration> {
    // `M` would be months, which nobody means by "10M".
    humantime::parse_duration(&text.to_lowercase()).ok().filter(|time| !time.is_zero() && *time < MAX_TIME)
}

struct WithUnit<T> {
    example: &'static str,
    parse: fn(&str) -> Option<T>,
}

impl<T> Visitor<'_> for WithUnit<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.example)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        (self.parse)(text.trim()).ok_or_else(|| E::custom(format_args!("`{text}` is not {}", self.example)))
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(WithUnit {
            example: "a duration above zero and under 100 years, such as \"500ms\", \"10s\" or \"7d\"",
            parse: |text| parse_duration(text).map(Self),
        })
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(WithUnit {
            example: "a size with a unit, such as \"512KiB\" or \"64MiB\"",
            parse: |text| {
                text.parse::<bytesize::ByteSize>()
                    .ok()
                    .filter(|_| text.ends_with(char::is_alphabetic))
                    .map(|size| Self(size.0))
            },
        })
    }
}
