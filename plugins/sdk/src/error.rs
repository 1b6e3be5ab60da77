//! How a tool fails.

use std::fmt;

/// The result of a tool.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure that is shown to the tool's caller, so it should name the cause and the fix.
///
/// Strings and all standard errors convert into it, by `?` or `.into()`. It displays an error's whole source chain.
///
/// ```
/// # use cofferdam_sdk::Result;
/// fn port(text: &str) -> Result<u16> {
///     match text.parse()? {
///         0 => Err("port 0 is reserved; choose another".into()),
///         port => Ok(port),
///     }
/// }
/// # assert_eq!(port("0").unwrap_err().to_string(), "port 0 is reserved; choose another");
/// ```
// It cannot implement `std::error::Error` itself: the conversion below would overlap with `From<T> for T`.
pub struct Error(String);

impl<E: Into<Box<dyn std::error::Error>>> From<E> for Error {
    fn from(error: E) -> Self {
        let error = error.into();
        let mut message = error.to_string();
        for source in std::iter::successors(error.source(), |error| error.source()) {
            let source = source.to_string();
            // Many errors print their source as well as returning it.
            if !message.ends_with(&source) {
                message = format!("{message}: {source}");
            }
        }
        Self(message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
