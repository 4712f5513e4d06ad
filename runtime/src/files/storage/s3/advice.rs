//! Says why a request failed, and what to do.
//!
//! A server's answer is never quoted whole: that to a wrong signature repeats the request, with its token.

use std::error::Error as _;

use object_store::Error;

use super::settings::Settings;

pub fn explained(error: &Error, settings: &Settings) -> String {
    let text = error.to_string();
    let after = |mark: &str| {
        let (_, rest) = text.split_once(mark)?;
        rest.split(|letter: char| !letter.is_ascii_alphanumeric()).next()
    };
    let (status, code) = (after("status code: "), after("<Code>"));
    let server = settings.endpoint.as_ref().map_or_else(|| "S3".to_owned(), |url| url.origin().ascii_serialization());
    let keys = if settings.uses_role() { "the machine's role" } else { "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY" };
    let bucket = &settings.bucket;
    match (status, code) {
        (_, Some("NoSuchBucket")) => format!("there is no bucket `{bucket}` at {server}"),
        (_, Some("InvalidAccessKeyId")) => format!("{server} does not know the key in AWS_ACCESS_KEY_ID"),
        (_, Some("SignatureDoesNotMatch")) => "AWS_SECRET_ACCESS_KEY does not belong to AWS_ACCESS_KEY_ID".into(),
        (_, Some("ExpiredToken" | "InvalidToken")) => "AWS_SESSION_TOKEN has expired, or is wrong".into(),
        (_, Some("RequestTimeTooSkewed")) => format!("this machine's clock is too far from that of {server}"),
        _ if code == Some("AuthorizationHeaderMalformed") || text.contains("redirect without LOCATION") => {
            format!("the bucket `{bucket}` is in another region; set AWS_REGION")
        }
        (Some("401" | "403"), _) => {
            format!("{server} denies access; check {keys}, the name of the bucket `{bucket}`, and the rights on it")
        }
        // The answer to HEAD has no text.
        (Some("400"), None) => format!("{server} refuses the request; check {keys}, AWS_SESSION_TOKEN and AWS_REGION"),
        (Some("412"), _) | (_, Some("NoSuchKey" | "ConditionalRequestConflict")) => {
            "the object was replaced or deleted after the run had begun to read it; run the flow again".into()
        }
        (_, Some(answer)) | (Some(answer), None) => format!("{server} answers with the error {answer}"),
        (None, None) => {
            let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
            let cause = cause.map_or_else(|| text.clone(), ToString::to_string);
            let advice = if settings.uses_role() { "; AWS_ACCESS_KEY_ID is not set, so a role was tried" } else { "" };
            format!("the connection to {server} failed: {cause}{advice}")
        }
    }
}
