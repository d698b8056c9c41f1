//! Lines of comma-separated values. TensorFlow rejects quoting that the `csv` crate would mend, so it is read here.

use std::borrow::Cow;

use super::call::{Call, Kernel, Outputs, kernel};
use super::numbers::Parsed;
use crate::error::Result;

pub const KERNELS: &[Kernel] = &[kernel("DecodeCSV", decode)];

struct Dialect {
    delimiter: u8,
    has_quotes: bool,
}

/// Takes the lines, and then a default for each column. An empty default is none.
fn decode(call: &Call) -> Outputs {
    let &[delimiter] = call.bytes("field_delim")? else { bail!(Invalid, "`field_delim` is not one byte") };
    let dialect = Dialect { delimiter, has_quotes: call.flag("use_quote_delim")? };
    let missing = call.bytes("na_value")?;
    let selected = call.ints("select_cols")?;
    let defaults = call.operands.get(1..).unwrap_or_default();
    let wanted_fields = selected.last().map_or(usize::MAX, |&last| (last as usize).saturating_add(1));
    let mut columns: Vec<Parsed> = defaults.iter().map(|default| Parsed::new(default.dtype())).collect();
    call.for_each(|line| {
        let mut fields = dialect.fields(line, wanted_fields)?;
        if !selected.is_empty() {
            fields = selected.iter().filter_map(|&column| fields.get(column as usize).cloned()).collect();
        }
        ensure!(fields.len() == columns.len(), "the line has {} fields, not {}", fields.len(), columns.len());
        for (position, ((field, column), default)) in fields.iter().zip(&mut columns).zip(defaults).enumerate() {
            let added = match (field.is_empty() || **field == *missing, default.is_empty()) {
                (false, _) => column.push(field),
                (true, false) => column.push_value(default),
                (true, true) => Err(error!(Invalid, "it is required, and missing")),
            };
            added.map_err(|error| error.context(format_args!("field {position}")))?;
        }
        Ok(())
    })?;
    columns.into_iter().map(|column| column.into_tensor(call.shape(0)?)).collect()
}

impl Dialect {
    /// The first `most` fields of a line. What follows them is not looked at.
    fn fields<'a>(&self, line: &'a [u8], most: usize) -> Result<Vec<Cow<'a, [u8]>>> {
        let mut fields = vec![];
        let mut rest = line;
        while let Some(&first) = rest.first().filter(|_| fields.len() < most) {
            let length = match first {
                b'\n' | b'\r' => 0,
                b'"' if self.has_quotes => self.quoted_field(rest, &mut fields)?,
                _ => self.plain_field(rest, &mut fields)?,
            };
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        if line.last() == Some(&self.delimiter) && fields.len() < most {
            fields.push(Cow::Borrowed(b""));
        }
        Ok(fields)
    }

    /// Adds the field at the start of `text`, and gives its length there.
    fn plain_field<'a>(&self, text: &'a [u8], fields: &mut Vec<Cow<'a, [u8]>>) -> Result<usize> {
        let field = text.split(|&byte| byte == self.delimiter).next().unwrap_or_default();
        let is_forbidden = |&byte: &u8| byte == b'\n' || byte == b'\r' || (byte == b'"' && self.has_quotes);
        ensure!(
            !field.iter().any(is_forbidden),
            "field {} has a quote or a line break, and is not quoted",
            fields.len()
        );
        fields.push(Cow::Borrowed(field));
        Ok(field.len())
    }

    fn quoted_field(&self, text: &[u8], fields: &mut Vec<Cow<[u8]>>) -> Result<usize> {
        let mut field = vec![];
        let mut at = 1;
        loop {
            match (text.get(at), text.get(at + 1)) {
                (Some(b'"'), next) if next.is_none_or(|&next| next == self.delimiter) => break,
                (Some(b'"'), Some(b'"')) => at += 1,
                (Some(b'"') | None, _) => bail!(Invalid, "field {} does not end with its closing quote", fields.len()),
                _ => {}
            }
            field.push(text[at]);
            at += 1;
        }
        fields.push(Cow::Owned(field));
        Ok(at + 1)
    }
}
