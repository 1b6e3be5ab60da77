//! The requests that both tools send.

use cofferdam_sdk::{
    Result,
    http::{HeaderValue, Method, Request, header},
};
use url::Url;

const USER_AGENT: &str = concat!("Cofferdam/", env!("CARGO_PKG_VERSION"));

/// Parses as the host does, so that the URL that is sent is the one that the call holds.
pub(crate) fn parse_url(text: &str) -> Result<Url> {
    Ok(Url::parse(text).map_err(|error| format!("`{text}` is not a URL ({error}); write it like https://host/path"))?)
}

pub(crate) fn request(method: Method, url: &Url, body: String) -> Result<Request<String>> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err(format!("cannot request {url}: only https:// and http:// URLs work").into());
    }
    let mut request = Request::new(body);
    *request.method_mut() = method;
    *request.uri_mut() =
        url[..url::Position::AfterQuery].parse().map_err(|error| format!("cannot request {url}: {error}"))?;
    request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
    // Without this a server may compress, and nothing here decompresses.
    request.headers_mut().insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(url: &str) -> Result<String> {
        Ok(request(Method::GET, &parse_url(url)?, String::new())?.uri().to_string())
    }

    #[test]
    fn a_url_is_sent_encoded_and_without_its_fragment() {
        assert_eq!(
            sent("https://Bücher.test/a b/é?q=ü#top").unwrap(),
            "https://xn--bcher-kva.test/a%20b/%C3%A9?q=%C3%BC"
        );
    }

    #[test]
    fn what_is_not_a_web_url_is_refused_with_the_right_form() {
        for url in ["a.test/page", "ftp://a.test/", "a.test:8080/x"] {
            assert!(sent(url).unwrap_err().to_string().contains("https://"), "{url}");
        }
    }
}
