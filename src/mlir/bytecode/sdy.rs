//! Shardy's annotations, which JAX leaves in its artifacts. They are kept as text.

use super::cursor::Cursor;
use super::decode::Decoder;
use crate::error::Result;
use crate::ir::{Attr, Commas};
use crate::mlir::print::Style;

const MANUAL_AXES: u64 = 0;
const MESH_AXIS: u64 = 1;
const MESH: u64 = 2;
const SUB_AXIS: u64 = 3;
const AXIS_REF: u64 = 4;
const DIMENSION: u64 = 5;
const SHARDING: u64 = 6;
const PER_VALUE: u64 = 7;
const DIMENSION_FACTORS: u64 = 8;
const TENSOR_FACTORS: u64 = 9;
const RULE: u64 = 10;
const UNREDUCED_SHARDING: u64 = 15;
const UNREDUCED_PER_VALUE: u64 = 16;

/// An op's properties in their order; `?` marks one that may be absent.
pub fn property_names(op: &str) -> Option<&'static [&'static str]> {
    Some(match op {
        "mesh" => &["mesh", "sym_name"],
        "sharding_constraint" | "reshard" => &["sharding"],
        "sharding_group" => &["group_id"],
        "manual_computation" => &["in_shardings", "manual_axes", "out_shardings"],
        "named_computation" => &["?in_shardings", "name", "?out_shardings"],
        _ => return None,
    })
}

/// Wraps what has a text only inside another attribute, so that it is well formed even if a file uses it alone.
const PIECE: &str = "#sdy.piece<";

/// An attribute's text as a part of another.
fn part(attr: &Attr) -> String {
    let text = Style::default().attr(attr).to_string();
    if let Some(inner) = text.strip_prefix(PIECE).and_then(|rest| rest.strip_suffix('>')) {
        return inner.to_owned();
    }
    match (text.strip_prefix("#sdy.sharding"), text.strip_prefix("#sdy.")) {
        (Some(inner), _) | (_, Some(inner)) => inner.to_owned(),
        _ => text,
    }
}

/// A sharding rule's factors are called `i` to `z`, then `z_1` and on.
fn factor(index: i64) -> String {
    match index {
        0..18 => char::from(b'i' + index as u8).into(),
        _ => format!("z_{}", index.saturating_sub(17)),
    }
}

impl Decoder<'_> {
    /// `None` for an attribute whose encoding is not known.
    pub fn sdy_attr(&mut self, c: &mut Cursor) -> Result<Option<Attr>> {
        let code = c.varint()?;
        let text = match code {
            MANUAL_AXES => format!("#sdy<manual_axes{{{}}}>", self.parts(c)?),
            MESH_AXIS => format!("{}={}", part(&self.string(c)?), c.signed()?),
            MESH => match (self.parts(c)?, self.ints(c)?) {
                (axes, ids) if ids.is_empty() => format!("#sdy.mesh<[{axes}]>"),
                (axes, ids) => format!("#sdy.mesh<[{axes}], device_ids={ids:?}>"),
            },
            SUB_AXIS => format!(":({}){}", c.signed()?, c.signed()?),
            AXIS_REF => part(&self.string(c)?) + &self.optional_attr(c)?.as_ref().map(part).unwrap_or_default(),
            DIMENSION => {
                let mut axes = self.parts(c)?;
                let is_closed = c.byte()? != 0;
                let (priority, has_priority) = c.flagged()?;
                if !is_closed {
                    axes.0.push("?".to_owned());
                }
                if has_priority { format!("{{{axes}}}p{priority}") } else { format!("{{{axes}}}") }
            }
            SHARDING | UNREDUCED_SHARDING => {
                let mut text = format!("#sdy.sharding<{}, [{}]", part(&self.attr(c)?), self.parts(c)?);
                for role in &["replicated", "unreduced"][..if code == SHARDING { 1 } else { 2 }] {
                    let axes = self.parts(c)?;
                    if !axes.0.is_empty() {
                        text += &format!(", {role}={{{axes}}}");
                    }
                }
                text + ">"
            }
            PER_VALUE | UNREDUCED_PER_VALUE => format!("#sdy.sharding_per_value<[{}]>", self.parts(c)?),
            DIMENSION_FACTORS => self.ints(c)?.into_iter().map(factor).collect(),
            TENSOR_FACTORS => format!("[{}]", self.parts(c)?),
            RULE => self.rule(c)?,
            _ => return Ok(None),
        };
        let is_piece = matches!(code, MESH_AXIS | SUB_AXIS | AXIS_REF | DIMENSION | DIMENSION_FACTORS | TENSOR_FACTORS);
        Ok(Some(Attr::Opaque(if is_piece { format!("{PIECE}{text}>") } else { text }.into())))
    }

    fn rule(&mut self, c: &mut Cursor) -> Result<String> {
        let sizes = self.ints(c)?;
        let mut text = format!("#sdy.op_sharding_rule<({})->({})", self.parts(c)?, self.parts(c)?);
        if !sizes.is_empty() {
            let sizes = (0..).zip(&sizes).map(|(index, size)| format!("{}={size}", factor(index)));
            text += &format!(" {{{}}}", Commas(sizes));
        }
        for role in ["reduction", "need_replication", "permutation", "blocked_propagation"] {
            let factors = self.ints(c)?;
            if !factors.is_empty() {
                text += &format!(" {role}={{{}}}", Commas(factors.into_iter().map(factor)));
            }
        }
        Ok(text + if c.byte()? == 0 { ">" } else { ", custom>" })
    }

    fn parts(&mut self, c: &mut Cursor) -> Result<Commas<Vec<String>>> {
        let parts = c.list(|c| {
            let text = part(&self.attr(c)?);
            self.budget.spend(text.len() / 16).map(|()| text)
        });
        parts.map(Commas)
    }
}
