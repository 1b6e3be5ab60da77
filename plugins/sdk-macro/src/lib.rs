//! The `#[tool]` attribute. This crate is internal: `cofferdam-sdk` re-exports the attribute and documents it.

mod argument;
mod capability;
mod expand;

use proc_macro::TokenStream;

#[expect(missing_docs, reason = "rustdoc would append this text to that of the re-export")]
#[proc_macro_attribute]
pub fn tool(attribute: TokenStream, item: TokenStream) -> TokenStream {
    expand::tool(attribute.into(), item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
