//! Names and numbers as the reports write them for people.

/// Writes control characters and direction overrides as JSON would, so that a name cannot steer a terminal.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe += &format!("\\u{:04x}", u32::from(character));
        } else {
            safe.push(character);
        }
    }
    safe
}

/// Text for an element or a quoted attribute of HTML or SVG.
pub(crate) fn markup(text: &str) -> String {
    let text = escaped(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// `25,636,712`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// `1 tensor`, `2 tensors`.
pub fn plural(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", count(number as u64), if number == 1 { "" } else { "s" })
}

/// `25.6M`.
pub fn metric(count: u64) -> String {
    scaled(count, 1000, &["", "k", "M", "G", "T", "P", "E"])
}

/// `97.8 MiB`.
pub fn bytes(count: u64) -> String {
    scaled(count, 1024, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"])
}

/// A count in the largest of the units that it reaches, each `step` times the one before.
fn scaled(count: u64, step: u64, units: &[&str]) -> String {
    match count.max(1).ilog(step) {
        0 => format!("{count}{}", units[0]),
        power => format!("{:.1}{}", count as f64 / step.pow(power) as f64, units[power as usize]),
    }
}

/// `MatMul ×2, Relu and 3 more`, naming at most `most` of these names and their counts.
pub fn list_tally(counts: &[(impl AsRef<str>, usize)], most: usize) -> String {
    let item = |(name, count): &(_, usize)| match (AsRef::<str>::as_ref(name), count) {
        (name, 1) => name.to_owned(),
        (name, count) => format!("{name} ×{count}"),
    };
    let listed = counts.iter().take(most).map(item).collect::<Vec<_>>().join(", ");
    match counts.iter().skip(most).map(|(_, count)| count).sum::<usize>() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_are_grouped() {
        assert_eq!([0, 999, 1000, 25_036_007].map(count), ["0", "999", "1,000", "25,036,007"]);
    }
}
