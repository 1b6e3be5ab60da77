//! What a tool returns.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{Error, Result, schema};

/// A JSON output. The tool's output schema is that of `T`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

/// An image output.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Such as `image/png`.
    pub media_type: String,
    /// The bytes of the image file.
    pub data: Vec<u8>,
}

impl Image {
    /// Wraps the bytes of an image file. Model APIs commonly take PNG, JPEG, GIF and WebP.
    pub fn new(media_type: impl Into<String>, data: impl Into<Vec<u8>>) -> Self {
        Self { media_type: media_type.into(), data: data.into() }
    }
}

/// The output of a tool that chooses its kind at run time. Such a tool has no output schema.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// Text.
    Text(String),
    /// One JSON value.
    Json(Value),
    /// An image.
    Image(Image),
}

/// The return type of a tool.
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    note = "return `String`, `&'static str`, `Json<T>`, `Image`, `Output`, or a `Result` of one of these"
)]
pub trait Returned {
    /// The output schema, as JSON text.
    fn schema() -> Option<String> {
        None
    }

    /// The output, or the tool's error.
    fn into_output(self) -> Result<Output>;
}

impl Returned for Output {
    fn into_output(self) -> Result<Output> {
        Ok(self)
    }
}

impl Returned for String {
    fn into_output(self) -> Result<Output> {
        Ok(Output::Text(self))
    }
}

impl Returned for &str {
    fn into_output(self) -> Result<Output> {
        Ok(Output::Text(self.to_owned()))
    }
}

impl Returned for Image {
    fn into_output(self) -> Result<Output> {
        Ok(Output::Image(self))
    }
}

impl<T: Serialize + JsonSchema> Returned for Json<T> {
    fn schema() -> Option<String> {
        Some(schema::output_schema::<T>())
    }

    fn into_output(self) -> Result<Output> {
        let value = serde_json::to_value(self.0).map_err(|error| format!("the output is not JSON: {error}"))?;
        Ok(Output::Json(value))
    }
}

impl<T: Returned, E: Into<Error>> Returned for Result<T, E> {
    fn schema() -> Option<String> {
        T::schema()
    }

    fn into_output(self) -> Result<Output> {
        self.map_err(Into::into)?.into_output()
    }
}
