//! Telling the formats that we read apart, from as few bytes as possible.

use prost::encoding::decode_varint;

use super::archive::Format;

pub(super) const BYTECODE_MAGIC: &[u8] = b"ML\xefR";

/// The last eight bytes of a checkpoint's index.
const TABLE_MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

/// The top-level message of a TensorFlow protobuf file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    SavedModel,
    MetaGraph,
    Graph,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Content {
    Protobuf { message: Message, is_text: bool },
    Module { is_text: bool },
    Exported,
    Snapshot,
    CheckpointIndex,
    Archive(Format),
    Unknown,
}

pub fn content(data: &[u8]) -> Content {
    let is_control = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    if data.starts_with(BYTECODE_MAGIC) {
        Content::Module { is_text: false }
    } else if super::exported::module_bytes(data).is_some() {
        Content::Exported
    } else if data.starts_with(b"PK\x03\x04") || data.starts_with(b"PK\x05\x06") {
        Content::Archive(Format::Zip)
    } else if data.get(257..262) == Some(b"ustar") {
        Content::Archive(Format::Tar)
    } else if data.ends_with(&TABLE_MAGIC) {
        Content::CheckpointIndex
    } else if let Some(message) = binary_message(data) {
        Content::Protobuf { message, is_text: false }
    } else if data.iter().take(256).any(is_control) {
        Content::Unknown
    } else {
        text_content(data)
    }
}

fn text_content(data: &[u8]) -> Content {
    const SNAPSHOT_KEY: &[u8] = b"tfinspect_snapshot";
    let mut lines = data.split(|byte| matches!(byte, b'\n' | b'\r')).map(<[u8]>::trim_ascii_start);
    // A line that starts with `#` is a comment in a text protobuf, and an alias in MLIR.
    let is_content = |line: &&[u8]| !line.is_empty() && !line.starts_with(b"#") && !line.starts_with(b"---");
    let first = lines.find(is_content).unwrap_or_default();
    let word = first.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next().unwrap_or_default();
    // Whatever the letter case, so that it is the format's own parser that objects, and says where.
    let message = match &*word.to_ascii_lowercase() {
        b"saved_model_schema_version" | b"meta_graphs" => Message::SavedModel,
        b"meta_info_def" | b"graph_def" | b"saver_def" | b"collection_def" | b"signature_def" => Message::MetaGraph,
        b"node" | b"library" | b"versions" => Message::Graph,
        b"module" | b"func" | b"builtin" | b"sdy" | b"vhlo" | b"stablehlo" => return Content::Module { is_text: true },
        _ if matches!(first, [b'/', b'/', ..] | [b'"' | b'!', ..] | [b'{', b'-', b'#', ..]) => {
            return Content::Module { is_text: true };
        }
        // A formatter may have sorted the keys.
        _ if data.windows(SNAPSHOT_KEY.len()).any(|window| window == SNAPSHOT_KEY) => return Content::Snapshot,
        _ if first.starts_with(b"%") => return Content::Module { is_text: true },
        _ => return Content::Unknown,
    };
    Content::Protobuf { message, is_text: true }
}

/// The numbers of a message's fields, each with its bytes unless it is an integer. A cut field ends the list.
pub fn fields(mut data: &[u8]) -> impl Iterator<Item = (u64, Option<&[u8]>)> {
    std::iter::from_fn(move || {
        let key = decode_varint(&mut data).ok()?;
        let value = decode_varint(&mut data).ok()?;
        match key & 7 {
            0 => Some((key >> 3, None)),
            2 => Some((key >> 3, data.split_off(..value.min(data.len() as u64) as usize))),
            _ => None,
        }
    })
}

fn field(data: &[u8], wanted: u64) -> Option<&[u8]> {
    fields(data).take(4).find(|&(number, _)| number == wanted)?.1
}

/// A node's second field is an op's name, where a `MetaInfoDef` has a nested message.
fn starts_with_node(graph: &[u8]) -> bool {
    let op = field(graph, 1).and_then(|node| field(node, 2));
    op.is_some_and(|op| !op.is_empty() && op.iter().all(u8::is_ascii_graphic))
}

fn binary_message(data: &[u8]) -> Option<Message> {
    match (fields(data).next()?, field(data, 2)) {
        ((1, None), Some(_)) => Some(Message::SavedModel),
        ((1, Some(_)), _) if starts_with_node(data) => Some(Message::Graph),
        ((1 | 2, Some(_)), Some(graph)) if starts_with_node(graph) => Some(Message::MetaGraph),
        ((2, Some(first)), _) if field(first, 2).is_some_and(starts_with_node) => Some(Message::SavedModel),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formats_are_told_apart() {
        let protobuf = |message, is_text| Content::Protobuf { message, is_text };
        let graph = b"\x0a\x09\x0a\x01x\x12\x04NoOp";
        assert_eq!(content(graph), protobuf(Message::Graph, false));
        assert_eq!(content(&[b"\x0a\x00\x12\x0b", &graph[..]].concat()), protobuf(Message::MetaGraph, false));
        assert_eq!(content(b"# a comment\r\n\r\nnode{ }"), protobuf(Message::Graph, true));
        assert_eq!(content(b"#loc = loc(unknown)\nmodule {}"), Content::Module { is_text: true });
        assert_eq!(content(b"%YAML 1.1\n---\nassets: []\ntfinspect_snapshot: 1"), Content::Snapshot);
        assert_eq!(content(b"hello"), Content::Unknown);
    }
}
