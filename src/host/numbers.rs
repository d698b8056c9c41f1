//! Numbers from text.

use super::call::{Kernel, kernel};
use super::text::stripped;
use crate::error::Result;
use crate::tensor::{DType, StringList, Tensor, quoted};

pub const KERNELS: &[Kernel] = &[kernel("StringToNumber", |call| {
    let mut numbers = Parsed::new(call.result_type(0)?);
    call.for_each(|text| numbers.push(text))?;
    Ok(vec![numbers.into_tensor(call.shape(0)?)?])
})];

/// Values of one type, read from text. For strings, the text is the value.
pub struct Parsed {
    dtype: DType,
    numbers: Vec<u8>,
    strings: StringList,
}

impl Parsed {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, numbers: vec![], strings: StringList::default() }
    }

    pub fn push(&mut self, text: &[u8]) -> Result<()> {
        let dtype = self.dtype;
        if dtype == DType::String {
            return self.strings.push(text);
        }
        let bits = str::from_utf8(stripped(text)).ok().and_then(|text| match dtype {
            DType::F32 => {
                text.parse().ok().or_else(|| Some(hexadecimal(text)? as f32)).map(|x: f32| x.to_bits().into())
            }
            DType::F64 => text.parse().ok().or_else(|| hexadecimal(text)).map(f64::to_bits),
            _ if dtype.is_integer() => {
                let (least, greatest) = dtype.int_range();
                let is_signed_in_vain = dtype.is_unsigned() && text.starts_with('-');
                let value = text.parse::<i128>().ok().filter(|value| (least..=greatest).contains(value));
                value.filter(|_| !is_signed_in_vain).map(|value| value as u64)
            }
            _ => None,
        });
        let bits: u64 = bits.ok_or_else(|| error!(Invalid, "{} is not a valid {dtype}", quoted(text)))?;
        self.numbers.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        Ok(())
    }

    /// Adds the one element of `value`.
    pub fn push_value(&mut self, value: &Tensor) -> Result<()> {
        ensure!(value.len() == 1 && value.dtype() == self.dtype, "a default is not one {}", self.dtype);
        if self.dtype == DType::String {
            return self.strings.push(value.string_list()?.get(0));
        }
        self.numbers.extend_from_slice(value.as_bytes());
        Ok(())
    }

    pub fn into_tensor(self, shape: &[usize]) -> Result<Tensor> {
        if self.dtype == DType::String {
            self.strings.into_tensor(shape)
        } else {
            Tensor::new(self.dtype, shape, self.numbers)
        }
    }
}

/// C's form, as in `-0x1.8p3`.
fn hexadecimal(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let (sign, unsigned) =
        text.strip_prefix('-').map_or((1.0, text.strip_prefix('+').unwrap_or(&text)), |rest| (-1.0, rest));
    let digits = unsigned.strip_prefix("0x")?;
    let (mantissa, exponent) = digits.split_once('p').unwrap_or((digits, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = format!("{whole}{fraction}");
    let value = u128::from_str_radix(&digits, 16).ok().filter(|_| !digits.starts_with('+'))?;
    let scale = exponent.parse::<i32>().ok()?.saturating_sub(i32::try_from(4 * fraction.len()).ok()?);
    Some(sign * libm::scalbn(value as f64, scale))
}
