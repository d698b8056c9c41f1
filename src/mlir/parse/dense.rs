//! Numbers, and tensors of them.

use bytes::Bytes;

use super::Parser;
use super::scan::parse_integer;
use crate::error::Result;
use crate::ir::{Elements, TensorType};
use crate::mlir::elements::{extent, from_raw, from_shared, wrap_integer};
use crate::tensor::{DType, FloatFormat, Tensor};

pub fn hex_byte([high, low]: [u8; 2]) -> Option<u8> {
    Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8)
}

/// The bits of a literal in a real type; integers are extended to 64.
fn literal_bits(text: &str, dtype: DType) -> Option<u64> {
    let bits = dtype.bits();
    if !dtype.is_float() {
        // A signless integer may be written as either a signed or an unsigned one.
        let least = if dtype.is_unsigned() { 0 } else { -(1 << (bits - 1)) };
        let value = parse_integer(text).filter(|value| (least..1 << bits).contains(value))?;
        return Some(wrap_integer(value as i64, dtype) as u64);
    }
    if text.contains('x') {
        return parse_integer(text).filter(|value| (0..1 << bits).contains(value)).map(|value| value as u64);
    }
    let value: f64 = text.parse().ok()?;
    Some(match dtype {
        DType::F64 => value.to_bits(),
        // This type has no zero; MLIR reads one as the least value.
        DType::F8E8M0FNU if value == 0.0 => 0,
        DType::F32 => (value as f32).to_bits().into(),
        _ => FloatFormat::of(dtype).encode(value),
    })
}

impl Parser<'_> {
    /// One number or boolean of a real type, as its bits.
    pub fn scalar_bits(&mut self, dtype: DType) -> Result<u64> {
        if let (DType::Bool, word @ ("true" | "false")) = (dtype, self.peek_word()) {
            return self.word().map(|_| u64::from(word == "true"));
        }
        let text = self.peek_number()?;
        let bits = literal_bits(text, dtype).ok_or_else(|| error!(Invalid, "`{text:.40}` is not a valid {dtype}"))?;
        self.advance(text.len());
        Ok(bits)
    }

    pub fn hex_string(&mut self) -> Result<Bytes> {
        let start = self.pos;
        let digits = self.raw_string()?.strip_prefix("0x").map(|digits| digits.as_bytes().as_chunks());
        let mut bytes = Vec::new();
        if let Some((pairs, [])) = digits {
            bytes.reserve_exact(pairs.len());
            bytes.extend(pairs.iter().map_while(|&pair| hex_byte(pair)));
            if bytes.len() == pairs.len() {
                return Ok(bytes.into());
            }
        }
        Err(self.locate(error!(Invalid, "expected `0x` and pairs of hexadecimal digits"), start))
    }

    fn constant_type(&mut self) -> Result<TensorType> {
        self.expect(":")?;
        self.ty()?.tensor().cloned()
    }

    /// What follows `dense`. The type comes after the values, so they are read second.
    pub fn dense(&mut self) -> Result<Elements> {
        self.expect("<")?;
        let values = self.pos;
        self.advance(self.rest().find('>').unwrap_or(self.rest().len()));
        self.expect(">")?;
        let ty = self.constant_type()?;
        self.detour(values, |p| {
            let elements = p.dense_values(ty)?;
            p.expect(">").map(|()| elements)
        })
    }

    /// What follows `dense_resource`.
    pub fn dense_resource(&mut self) -> Result<Elements> {
        self.expect("<")?;
        let key = self.name()?;
        self.expect(">")?;
        let blob = self.resource(&key)?;
        let ty = self.constant_type()?;
        from_shared(ty, blob, &mut self.budget)
    }

    fn dense_values(&mut self, ty: TensorType) -> Result<Elements> {
        let (mut shape, count) = extent(&ty)?;
        let mut bytes = Vec::new();
        match self.peek() {
            b'"' => {
                let start = self.pos;
                return from_raw(ty, self.hex_string()?).map_err(|error| self.locate(error, start));
            }
            b'>' => ensure!(count == 0, "{ty} needs {count} values"),
            b'[' => self.rows(ty.dtype, &shape, &mut bytes)?,
            _ => {
                self.element(ty.dtype, &mut bytes)?;
                if count == 0 { bytes.clear() } else { shape.clear() }
            }
        }
        Ok(Elements { data: Tensor::new(ty.dtype, shape, bytes)?, ty })
    }

    fn rows(&mut self, dtype: DType, shape: &[usize], bytes: &mut Vec<u8>) -> Result<()> {
        let Some((&wanted, inner)) = shape.split_first() else { return self.element(dtype, bytes) };
        let start = self.pos;
        let found = self.list("[]", |p| p.rows(dtype, inner, bytes))?.len();
        if found != wanted {
            return Err(self.locate(error!(Invalid, "this list has {found} entries, but its type has {wanted}"), start));
        }
        Ok(())
    }

    fn element(&mut self, dtype: DType, bytes: &mut Vec<u8>) -> Result<()> {
        if !dtype.is_complex() {
            bytes.extend_from_slice(&self.scalar_bits(dtype)?.to_le_bytes()[..dtype.size()]);
            return Ok(());
        }
        for before in ["(", ","] {
            self.expect(before)?;
            self.element(dtype.real(), bytes)?;
        }
        self.expect(")")
    }
}
