//! Rewrites a pattern of RE2, which TensorFlow uses, for the `regex` crate.
//!
//! They agree on what matches first. They differ in that RE2's Perl classes and word boundaries are ASCII, and in which
//! characters are special: RE2 has no operators inside a class, and takes a brace that starts no repetition as itself.

use crate::error::Result;

pub fn translate(pattern: &str) -> Result<String> {
    let mut rest = pattern;
    let mut out = String::new();
    while let Some(character) = next(&mut rest) {
        match character {
            '\\' if eat(&mut rest, "Q") => {
                let verbatim;
                (verbatim, rest) = rest.split_once("\\E").unwrap_or((rest, ""));
                out.extend(verbatim.chars().map(literal));
            }
            '\\' if eat(&mut rest, "b") => out += r"(?-u:\b)",
            '\\' if eat(&mut rest, "B") => out += r"(?-u:\B)",
            '\\' if eat(&mut rest, "C") => out += "(?s-u:.)",
            '\\' if eat(&mut rest, "A") => out += r"\A",
            '\\' if eat(&mut rest, "z") => out += r"\z",
            '\\' => out += &named_class(&mut rest).map_or_else(|| escape(&mut rest).map(literal), Ok)?,
            '[' => out += &class(&mut rest)?,
            '{' if let Some(counts) = repetition(&mut rest) => out += &format!("{{{counts}}}"),
            '{' | '}' => out += &literal(character),
            _ => out.push(character),
        }
    }
    Ok(out)
}

fn next(rest: &mut &str) -> Option<char> {
    let character = rest.chars().next()?;
    *rest = &rest[character.len_utf8()..];
    Some(character)
}

fn eat(rest: &mut &str, start: &str) -> bool {
    rest.strip_prefix(start).map(|after| *rest = after).is_some()
}

/// Takes what comes before `end`, and `end`.
fn until<'a>(rest: &mut &'a str, end: &str) -> Option<&'a str> {
    let inside;
    (inside, *rest) = rest.split_once(end)?;
    Some(inside)
}

fn literal(character: char) -> String {
    format!("\\x{{{:x}}}", u32::from(character))
}

/// `n`, `n,` or `n,m`, after an opening brace.
fn repetition<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (counts, after) = rest.split_at(rest.find(|character: char| !matches!(character, '0'..='9' | ','))?);
    let is_number = |digits: &str| digits.parse::<u32>().is_ok_and(|number| number.to_string() == digits);
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    *rest = after.strip_prefix('}').filter(|_| is_number(least) && (most.is_empty() || is_number(most)))?;
    Some(counts)
}

/// A Perl or Unicode class, after a backslash.
fn named_class(rest: &mut &str) -> Option<String> {
    let mut after = *rest;
    let letter = next(&mut after)?;
    let mut is_negated = letter.is_ascii_uppercase();
    let members = match letter.to_ascii_lowercase() {
        'd' => "0-9".to_owned(),
        's' => r"\t\n\f\r ".to_owned(),
        'w' => "0-9A-Za-z_".to_owned(),
        'p' => {
            let name = if eat(&mut after, "{") { until(&mut after, "}")?.to_owned() } else { next(&mut after)?.into() };
            is_negated ^= name.starts_with('^');
            match name.trim_start_matches('^') {
                // For RE2, "other" leaves out what is not assigned.
                "C" => r"\p{Cc}\p{Cf}\p{Co}".to_owned(),
                name => format!("\\p{{{name}}}"),
            }
        }
        _ => return None,
    };
    *rest = after;
    Some(format!("[{}{members}]", if is_negated { "^" } else { "" }))
}

/// The character that an escape stands for, after its backslash.
fn escape(rest: &mut &str) -> Result<char> {
    let octal_digits = rest.bytes().take(3).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
    let code = |digits: Option<&str>, radix| char::from_u32(u32::from_str_radix(digits?, radix).ok()?);
    let mut take = |count| {
        let digits;
        (digits, *rest) = rest.split_at_checked(count)?;
        Some(digits)
    };
    // One digit other than 0 would be a back reference.
    if octal_digits > 1 {
        return code(take(octal_digits), 8).ok_or_else(|| error!(Invalid, "an escape is wrong"));
    }
    let character = match next(rest) {
        Some('0') => Some('\0'),
        Some('x') if eat(rest, "{") => code(until(rest, "}"), 16),
        Some('x') => code(rest.get(..2), 16).inspect(|_| *rest = &rest[2..]),
        Some('a') => Some('\x07'),
        Some('f') => Some('\x0c'),
        Some('n') => Some('\n'),
        Some('r') => Some('\r'),
        Some('t') => Some('\t'),
        Some('v') => Some('\x0b'),
        other => other.filter(|character| character.is_ascii() && !character.is_ascii_alphanumeric()),
    };
    character.ok_or_else(|| error!(Invalid, "it has an escape that RE2 does not know"))
}

/// A class, after its opening bracket.
fn class(rest: &mut &str) -> Result<String> {
    let mut out = String::from(if eat(rest, "^") { "[^" } else { "[" });
    let member = |rest: &mut &str| match next(rest) {
        Some('\\') => escape(rest).map(literal),
        Some(character) => Ok(literal(character)),
        None => bail!(Invalid, "a class has no closing bracket"),
    };
    let start = out.len();
    // A bracket that comes first is a member.
    while out.len() == start || !eat(rest, "]") {
        let mut after = *rest;
        if eat(&mut after, "[:")
            && let Some(name) = until(&mut after, ":]")
        {
            out += &format!("[:{name}:]");
            *rest = after;
        } else if let Some(mut after) = rest.strip_prefix('\\')
            && let Some(named) = named_class(&mut after)
        {
            out += &named;
            *rest = after;
        } else {
            out += &member(rest)?;
            if !rest.starts_with("-]") && eat(rest, "-") {
                out += &format!("-{}", member(rest)?);
            }
        }
    }
    Ok(out + "]")
}
