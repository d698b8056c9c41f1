//! The protobuf text format, turned into the binary one so that there is a single reader.

use bytes::Bytes;
use prost::Message as _;
use prost_reflect::{DynamicMessage, MessageDescriptor};

use crate::error::Result;
use crate::limits::MAX_NESTING;
use crate::source::Message;

pub fn to_binary(text: &str, message: Message) -> Result<Bytes> {
    encoded(text, super::proto::descriptor(message)?)
}

/// Like [`to_binary`], for a message that is no whole file.
pub fn encoded(text: &str, descriptor: MessageDescriptor) -> Result<Bytes> {
    check_nesting(text)?;
    let name = descriptor.name().to_owned();
    match DynamicMessage::parse_text_format(descriptor, text) {
        Ok(message) => Ok(message.encode_to_vec().into()),
        Err(error) => {
            let offset = miette::Diagnostic::labels(&error).and_then(|mut labels| labels.next());
            let error = error!(Invalid, "not a valid text {name}: {error}");
            Err(error.in_text(text, offset.map_or(text.len(), |label| label.offset())))
        }
    }
}

/// The parser recurses without a limit, so depth is measured first.
fn check_nesting(text: &str) -> Result<()> {
    let mut depth = 0usize;
    let mut bytes = text.bytes().enumerate();
    while let Some((offset, byte)) = bytes.next() {
        match byte {
            b'{' | b'<' | b'[' => depth += 1,
            b'}' | b'>' | b']' => depth = depth.saturating_sub(1),
            b'#' => drop(bytes.find(|&(_, byte)| byte == b'\n')),
            b'"' | b'\'' => {
                while let Some((_, inner)) = bytes.next().filter(|&(_, inner)| inner != byte) {
                    if inner == b'\\' {
                        bytes.next();
                    }
                }
            }
            _ => {}
        }
        if depth > MAX_NESTING {
            return Err(error!(Limit, "messages nest deeper than the limit of {MAX_NESTING}").in_text(text, offset));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_give_the_line() {
        let error = to_binary("node {\n  nam: \"x\"\n}", Message::Graph).unwrap_err().to_string();
        assert!(error.starts_with("line 2, column 3") && error.contains("nam"), "{error}");
    }

    #[test]
    fn deep_nesting_is_refused() {
        let text = "node { attr { value { func ".repeat(1000);
        assert_eq!(to_binary(&text, Message::Graph).unwrap_err().kind(), crate::ErrorKind::Limit);
    }
}
