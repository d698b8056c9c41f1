//! The sparse files of tar archives, whose runs of zeros are left out.

use std::collections::VecDeque;
use std::io::{self, Read};

use crate::error::Result;

const BLOCK_BYTES: usize = 512;

/// How bsdtar, and GNU tar in its POSIX format, describe a sparse file.
pub struct PaxSparse {
    pub name: String,
    pub size: u64,
}

impl PaxSparse {
    /// `None` for any other entry.
    pub fn of(entry: &mut tar::Entry<'_, impl Read>) -> Result<Option<Self>> {
        let extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
        let fields: Vec<_> = extensions
            .filter_map(|field| Some((field.key().ok()?.strip_prefix("GNU.sparse.")?, field.value_bytes())))
            .collect();
        let field = |name| fields.iter().find(|(key, _)| *key == name).map(|(_, value)| String::from_utf8_lossy(value));
        match (field("major").as_deref(), field("name"), field("realsize").and_then(|size| size.parse().ok())) {
            _ if fields.is_empty() => Ok(None),
            (Some("1"), Some(name), Some(size)) => Ok(Some(Self { name: name.into_owned(), size })),
            _ => Err(error!(Unsupported, "the archive has a sparse file in a form from before 2007")
                .hint("unpack it, and give the folder")),
        }
    }

    /// The whole file, or `None` if `stored` is damaged.
    ///
    /// That starts with lines of decimal numbers: how many pieces there are, then the offset and the length of each.
    pub fn content<'a>(&self, stored: &'a [u8]) -> Option<impl Read + 'a> {
        let mut lines = stored.split(|&byte| byte == b'\n');
        let mut map_bytes = 0;
        let mut number = || {
            let line = lines.next()?;
            map_bytes += line.len() + 1;
            str::from_utf8(line).ok()?.parse::<u64>().ok()
        };
        let map: Vec<(u64, u64)> = (0..number()?).map(|_| number().zip(number())).collect::<Option<_>>()?;
        let mut data = stored.get(map_bytes.next_multiple_of(BLOCK_BYTES)..)?;
        let mut pieces = VecDeque::new();
        let mut end = 0;
        for (offset, length) in map.into_iter().chain([(self.size, 0)]) {
            let hole = io::repeat(0).take(offset.checked_sub(end)?);
            pieces.push_back(hole.chain(data.split_off(..usize::try_from(length).ok()?)?));
            end = offset.checked_add(length)?;
        }
        Some(Concatenation(pieces))
    }
}

struct Concatenation<R>(VecDeque<R>);

impl<R: Read> Read for Concatenation<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(piece) = self.0.front_mut() {
            match piece.read(buffer)? {
                0 if !buffer.is_empty() => drop(self.0.pop_front()),
                count => return Ok(count),
            }
        }
        Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(map: &str, size: u64) -> Option<Vec<u8>> {
        let stored = format!("{map:\0<BLOCK_BYTES$}abc");
        let mut whole = vec![];
        PaxSparse { name: String::new(), size }.content(stored.as_bytes())?.read_to_end(&mut whole).unwrap();
        Some(whole)
    }

    #[test]
    fn the_holes_before_between_and_after_the_pieces_are_zeros() {
        assert_eq!(content("2\n1\n2\n5\n1\n", 8).unwrap(), b"\0ab\0\0c\0\0");
    }

    #[test]
    fn pieces_must_be_in_order_and_inside_both_the_file_and_the_entry() {
        for map in ["2\n5\n1\n1\n2\n", "1\n7\n2\n", "1\n0\n4\n", "99999999999\n0\n1\n"] {
            assert_eq!(content(map, 8), None, "{map}");
        }
    }
}
