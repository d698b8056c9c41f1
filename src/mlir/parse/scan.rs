//! Tokens, and the places of errors.

use std::sync::Arc;

use super::Parser;
use crate::error::{Error, Result};

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.')
}

impl<'a> Parser<'a> {
    pub fn rest(&self) -> &'a str {
        &self.text[self.pos..]
    }

    /// The next byte, or 0 at the end.
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.pos + ahead).copied().unwrap_or(0)
    }

    /// Takes `length` bytes, then skips spaces and comments.
    pub fn advance(&mut self, length: usize) -> &'a str {
        let token = &self.rest()[..length];
        self.pos += length;
        loop {
            match self.peek() {
                b' ' | b'\t' | b'\n' | b'\r' => self.pos += 1,
                b'/' if self.peek_at(1) == b'/' => self.pos += self.rest().find('\n').unwrap_or(self.rest().len()),
                _ => return token,
            }
        }
    }

    /// How far the bytes from `from` on pass `test`.
    pub fn span(&self, from: usize, test: impl Fn(u8) -> bool) -> usize {
        from + self.rest().as_bytes().iter().skip(from).take_while(|&&byte| test(byte)).count()
    }

    pub fn locate(&self, error: Error, pos: usize) -> Error {
        error.in_text(self.text, pos)
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        let word = self.peek_word();
        match self.rest().chars().next() {
            None => bail!(Invalid, "expected {what}, but the text ends"),
            Some(_) if !word.is_empty() => bail!(Invalid, "expected {what}, found `{word:.40}`"),
            Some(found) => bail!(Invalid, "expected {what}, found `{}`", found.escape_debug()),
        }
    }

    pub fn eat(&mut self, punctuation: &str) -> bool {
        self.rest().starts_with(punctuation) && !self.advance(punctuation.len()).is_empty()
    }

    pub fn expect(&mut self, punctuation: &str) -> Result<()> {
        if self.eat(punctuation) { Ok(()) } else { self.expected(&format!("`{punctuation}`")) }
    }

    /// The identifier that comes next; empty if there is none.
    pub fn peek_word(&self) -> &'a str {
        let starts = self.peek().is_ascii_alphabetic() || self.peek() == b'_';
        if starts { &self.rest()[..self.span(0, is_word_byte)] } else { "" }
    }

    pub fn word(&mut self) -> Result<&'a str> {
        match self.peek_word().len() {
            0 => self.expected("a name"),
            length => Ok(self.advance(length)),
        }
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    /// A name with its leading `%`, `#`, `!` or `^`.
    pub fn sigil_name(&mut self, sigil: u8) -> Result<&'a str> {
        let length = self.span(1, |byte| is_word_byte(byte) || byte == b'-');
        if self.peek() != sigil || length == 1 {
            return self.expected(&format!("a name that starts with `{}`", char::from(sigil)));
        }
        Ok(self.advance(length))
    }

    /// The length of the quoted string that comes next, with its quotes.
    fn string_length(&self) -> Result<usize> {
        let mut length = 1;
        loop {
            let quote = self.rest()[length..].find('"').ok_or_else(|| error!(Invalid, "this string does not end"))?;
            length += quote + 1;
            if self.rest()[..length - 1].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 0 {
                return Ok(length);
            }
        }
    }

    /// A string's text between its quotes, with escapes as written.
    pub fn raw_string(&mut self) -> Result<&'a str> {
        if self.peek() != b'"' {
            return self.expected("a string");
        }
        let quoted = self.advance(self.string_length()?);
        Ok(&quoted[1..quoted.len() - 1])
    }

    pub fn string(&mut self) -> Result<Vec<u8>> {
        let start = self.pos;
        let mut raw = self.raw_string()?.as_bytes();
        let mut bytes = Vec::new();
        while let Some(&first) = raw.first() {
            let (byte, length) = match *raw {
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', escaped @ (b'\\' | b'"'), ..] => (escaped, 2),
                [b'\\', high, low, ..] if let Some(byte) = super::dense::hex_byte([high, low]) => (byte, 3),
                [b'\\', ..] => return Err(self.locate(error!(Invalid, "this string has an unknown escape"), start)),
                _ => (first, 1),
            };
            bytes.push(byte);
            raw = &raw[length..];
        }
        Ok(bytes)
    }

    /// An identifier, or a string that stands for one.
    pub fn name(&mut self) -> Result<String> {
        if self.peek() == b'"' { Ok(String::from_utf8_lossy(&self.string()?).into()) } else { Ok(self.word()?.into()) }
    }

    pub fn symbol(&mut self) -> Result<Arc<str>> {
        self.expect("@")?;
        Ok(self.name()?.into())
    }

    /// The text of the number that comes next, without taking it.
    pub fn peek_number(&self) -> Result<&'a str> {
        let sign = usize::from(matches!(self.peek(), b'-' | b'+'));
        if !self.peek_at(sign).is_ascii_digit() {
            return self.expected("a number");
        }
        if self.rest()[sign..].starts_with("0x") {
            return Ok(&self.rest()[..self.span(sign + 2, |byte| byte.is_ascii_hexdigit())]);
        }
        let mut length = self.span(sign, |byte| byte.is_ascii_digit());
        if self.peek_at(length) == b'.' {
            length = self.span(length + 1, |byte| byte.is_ascii_digit());
        }
        let digits = length + 1 + usize::from(matches!(self.peek_at(length + 1), b'-' | b'+'));
        if matches!(self.peek_at(length), b'e' | b'E') && self.peek_at(digits).is_ascii_digit() {
            length = self.span(digits, |byte| byte.is_ascii_digit());
        }
        Ok(&self.rest()[..length])
    }

    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let text = self.peek_number()?;
        let value = parse_integer(text).and_then(|value| T::try_from(value).ok());
        let value = value.ok_or_else(|| error!(Invalid, "`{text:.40}` is not an integer in the range allowed here"))?;
        self.advance(text.len());
        Ok(value)
    }

    /// Items between commas, up to and including `close`.
    pub fn list_until<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(",") && !self.rest().starts_with(close) {
                return self.expected(&format!("`,` or `{close}`"));
            }
        }
        Ok(items)
    }

    /// Items between commas, within a pair of brackets such as `"[]"`.
    pub fn list<T>(&mut self, brackets: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect(&brackets[..1])?;
        self.list_until(&brackets[1..], item)
    }

    /// Takes text up to the bracket that closes the one that comes next, and gives all of it.
    pub fn bracketed(&mut self) -> Result<&'a str> {
        if !matches!(self.peek(), b'<' | b'(' | b'[' | b'{') {
            return self.expected("a bracket");
        }
        let start = self.pos;
        let mut depth = 0usize;
        loop {
            let mut length = 1;
            match self.peek() {
                b'<' | b'(' | b'[' | b'{' => depth += 1,
                b'>' | b')' | b']' | b'}' => depth -= 1,
                b'-' if self.peek_at(1) == b'>' => length = 2,
                b'"' => length = self.string_length()?,
                _ => match self.rest().chars().next() {
                    Some(other) => length = other.len_utf8(),
                    None => return Err(self.locate(error!(Invalid, "this bracket is never closed"), start)),
                },
            }
            self.pos += length;
            if depth == 0 {
                let text = &self.text[start..self.pos];
                self.advance(0);
                return Ok(text);
            }
        }
    }

    /// `name` with the `<..>` that follows it, if one does.
    pub fn with_parameters(&mut self, name: &str) -> Result<Arc<str>> {
        let parameters = if self.peek() == b'<' { self.bracketed()? } else { "" };
        self.budget.spend(parameters.len() / 16)?;
        Ok(format!("{name}{parameters}").into())
    }

    /// The line of the next token. Calls must come in the order of the text.
    pub fn line(&mut self) -> u32 {
        let (mark, line) = self.line_mark;
        let passed = self.text.get(mark..self.pos).map_or(0, |passed| passed.matches('\n').count());
        self.line_mark = (self.pos, line.saturating_add(passed as u32));
        self.line_mark.1
    }
}

pub fn parse_integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| i128::from_str_radix(hex, 16));
    magnitude.ok().map(|magnitude: i128| sign * magnitude)
}
