//! The list inside `#[tool(…)]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{
    Error, Ident, LitStr, Result, Token, bracketed,
    ext::IdentExt,
    meta::ParseNestedMeta,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
    token,
};

use crate::argument::Argument;

/// Gives one expression of the WIT type `capability` for each entry.
pub(crate) fn parse(list: TokenStream, arguments: &[Argument]) -> Result<Vec<TokenStream>> {
    let mut capabilities = Vec::new();
    let parser = syn::meta::parser(|entry| {
        let variant = if entry.path.is_ident("read") {
            let scope = optional_scope(&entry, arguments)?;
            quote!(Read(#scope))
        } else if entry.path.is_ident("write") {
            let scope = optional_scope(&entry, arguments)?;
            quote!(Write(#scope))
        } else if entry.path.is_ident("http") {
            let requests = requests(&entry, arguments)?;
            quote!(Http(#requests))
        } else if entry.path.is_ident("env") {
            let name: LitStr = entry
                .value()
                .and_then(|value| value.parse())
                .map_err(|_| Error::new_spanned(&entry.path, "name the environment variable: `env = \"NAME\"`"))?;
            quote!(Env(#name.into()))
        } else {
            return Err(entry.error("unknown capability: use `read`, `write`, `http` or `env`"));
        };
        capabilities.push(quote!(::cofferdam_sdk::__private::Capability::#variant));
        Ok(())
    });
    parser.parse2(list)?;
    Ok(capabilities)
}

fn requests(entry: &ParseNestedMeta, arguments: &[Argument]) -> Result<TokenStream> {
    let (mut methods, mut urls) = (None, None);
    if entry.input.peek(token::Paren) {
        entry.parse_nested_meta(|option| {
            if option.path.is_ident("methods") && methods.is_none() {
                methods = Some(method_list(option.value()?)?);
            } else if option.path.is_ident("url") && urls.is_none() {
                urls = Some(scope(option.value()?, arguments)?);
            } else {
                return Err(option.error("`http(…)` takes `methods = [\"GET\"]` and `url = …`, each at most once"));
            }
            Ok(())
        })?;
    } else {
        urls = Some(optional_scope(entry, arguments)?);
    }
    let (methods, urls) = (methods.unwrap_or_default(), urls.unwrap_or_else(granted));
    Ok(quote!(::cofferdam_sdk::__private::Requests { methods: ::std::vec![#(#methods.into()),*], urls: #urls }))
}

fn method_list(input: ParseStream) -> Result<Vec<LitStr>> {
    let list;
    let brackets = bracketed!(list in input);
    let methods = Punctuated::<LitStr, Token![,]>::parse_terminated(&list)?;
    if methods.is_empty() {
        return Err(Error::new(brackets.span.join(), "list a method, or leave `methods` out to ask for all of them"));
    }
    if let Some(method) = methods.iter().find(|method| method.value() != method.value().to_uppercase()) {
        return Err(Error::new_spanned(method, "write the method in upper case"));
    }
    Ok(methods.into_iter().collect())
}

fn optional_scope(entry: &ParseNestedMeta, arguments: &[Argument]) -> Result<TokenStream> {
    if entry.input.peek(Token![=]) { scope(entry.value()?, arguments) } else { Ok(granted()) }
}

fn granted() -> TokenStream {
    quote!(::cofferdam_sdk::__private::Scope::Granted)
}

fn scope(input: ParseStream, arguments: &[Argument]) -> Result<TokenStream> {
    if input.peek(LitStr) {
        let fixed: LitStr = input.parse()?;
        return Ok(quote!(::cofferdam_sdk::__private::Scope::Fixed(#fixed.into())));
    }
    let ident = Ident::parse_any(input)
        .map_err(|error| Error::new(error.span(), "expected the name of an argument, or a string literal"))?;
    let name = ident.unraw().to_string();
    if !arguments.iter().any(|argument| argument.name() == name) {
        let message = format!("this tool has no argument `{name}`: name one that it has, or quote a fixed path or URL");
        return Err(Error::new_spanned(ident, message));
    }
    Ok(quote!(::cofferdam_sdk::__private::Scope::Argument(#name.into())))
}
