//! The bit patterns of every float type. A narrow value is rounded from `f64` exactly once.

use super::DType;

/// How a format spends its all-ones exponent and its negative zero.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    Ieee,
    /// No infinity; only the all-ones magnitude is NaN.
    AllOnesNan,
    /// No infinity; the pattern of negative zero is NaN.
    NegativeZeroNan,
    FiniteOnly,
}

/// The layout of a float type.
#[derive(Clone, Copy)]
pub struct FloatFormat {
    pub exponent_bits: u32,
    pub mantissa_bits: u32,
    bias: i32,
    specials: Specials,
    is_signed: bool,
}

impl FloatFormat {
    /// The format of a float type, or of a complex type's parts. Other types count as `f64`.
    pub fn of(dtype: DType) -> Self {
        use Specials::*;
        let (exponent_bits, mantissa_bits, bias, specials) = match dtype.real() {
            DType::F4E2M1FN => (2, 1, 1, FiniteOnly),
            DType::F6E2M3FN => (2, 3, 1, FiniteOnly),
            DType::F6E3M2FN => (3, 2, 3, FiniteOnly),
            DType::F8E3M4 => (3, 4, 3, Ieee),
            DType::F8E4M3 => (4, 3, 7, Ieee),
            DType::F8E4M3FN => (4, 3, 7, AllOnesNan),
            DType::F8E4M3FNUZ => (4, 3, 8, NegativeZeroNan),
            DType::F8E4M3B11FNUZ => (4, 3, 11, NegativeZeroNan),
            DType::F8E5M2 => (5, 2, 15, Ieee),
            DType::F8E5M2FNUZ => (5, 2, 16, NegativeZeroNan),
            DType::F8E5M3FNU => (5, 3, 15, AllOnesNan),
            DType::F8E8M0FNU => (8, 0, 127, AllOnesNan),
            DType::BF16 => (8, 7, 127, Ieee),
            DType::F16 => (5, 10, 15, Ieee),
            DType::TF32 => (8, 10, 127, Ieee),
            DType::F32 => (8, 23, 127, Ieee),
            _ => (11, 52, 1023, Ieee),
        };
        let is_signed = !matches!(dtype, DType::F8E5M3FNU | DType::F8E8M0FNU);
        Self { exponent_bits, mantissa_bits, bias, specials, is_signed }
    }

    /// `f8E8M0FNU` is a bare exponent: no sign, no zero and no subnormals.
    fn is_exponent_only(self) -> bool {
        self.mantissa_bits == 0
    }

    fn sign_bit(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    fn largest_magnitude(self) -> u64 {
        match self.specials {
            Specials::Ieee => self.sign_bit() - (1 << self.mantissa_bits) - 1,
            Specials::AllOnesNan => self.sign_bit() - 2,
            Specials::NegativeZeroNan | Specials::FiniteOnly => self.sign_bit() - 1,
        }
    }

    pub fn has_infinity(self) -> bool {
        self.specials == Specials::Ieee
    }

    /// The greatest finite value.
    pub fn max(self) -> f64 {
        self.decode(self.largest_magnitude())
    }

    /// The least positive normal value.
    pub fn min_normal(self) -> f64 {
        libm::scalbn(1.0, i32::from(!self.is_exponent_only()) - self.bias)
    }

    /// The gap between 1 and the next value.
    pub fn epsilon(self) -> f64 {
        libm::scalbn(1.0, -(self.mantissa_bits as i32))
    }

    pub fn decode(self, bits: u64) -> f64 {
        let magnitude = bits & (self.sign_bit() - 1);
        let negative = bits & self.sign_bit() != 0 && self.is_signed;
        let exponent = (magnitude >> self.mantissa_bits) as i32;
        let mantissa = bits & ((1 << self.mantissa_bits) - 1);
        let value = if magnitude > self.largest_magnitude() {
            if self.has_infinity() && mantissa == 0 { f64::INFINITY } else { f64::NAN }
        } else if self.specials == Specials::NegativeZeroNan && negative && magnitude == 0 {
            f64::NAN
        } else if exponent == 0 && !self.is_exponent_only() {
            libm::scalbn(mantissa as f64, 1 - self.bias - self.mantissa_bits as i32)
        } else {
            let significand = mantissa | 1 << self.mantissa_bits;
            libm::scalbn(significand as f64, exponent - self.bias - self.mantissa_bits as i32)
        };
        if negative { -value } else { value }
    }

    /// Rounds to nearest, ties to even. Overflow gives infinity, else NaN, else the largest value.
    pub fn encode(self, value: f64) -> u64 {
        let sign = if value.is_sign_negative() && self.is_signed { self.sign_bit() } else { 0 };
        let nan = match self.specials {
            Specials::Ieee => sign | (self.largest_magnitude() + 1) | 1 << (self.mantissa_bits - 1),
            Specials::AllOnesNan => sign | (self.sign_bit() - 1),
            Specials::NegativeZeroNan => self.sign_bit(),
            Specials::FiniteOnly => self.sign_bit(),
        };
        if value.is_nan() || (!self.is_signed && value < 0.0) || (self.is_exponent_only() && value == 0.0) {
            return nan;
        }
        let magnitude = if value.is_infinite() { u64::MAX } else { self.round_magnitude(value.abs()) };
        match self.specials {
            Specials::NegativeZeroNan if magnitude == 0 => 0,
            _ if magnitude <= self.largest_magnitude() => sign | magnitude,
            Specials::Ieee => sign | (self.largest_magnitude() + 1),
            Specials::FiniteOnly => sign | self.largest_magnitude(),
            _ => nan,
        }
    }

    fn round_magnitude(self, value: f64) -> u64 {
        let least_exponent = i32::from(!self.is_exponent_only()) - self.bias;
        let exponent = ((value.to_bits() >> 52) as i32 - 1023).max(least_exponent);
        let steps = libm::scalbn(value, self.mantissa_bits as i32 - exponent).round_ties_even() as u64;
        // The hidden bit of `steps` lands in the exponent field, which also carries a round-up over.
        let magnitude = (((exponent - least_exponent) as u64) << self.mantissa_bits) + steps;
        magnitude.saturating_sub(u64::from(self.is_exponent_only()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_narrow_pattern_survives_decoding_and_encoding() {
        for &dtype in DType::ALL.iter().filter(|dtype| dtype.is_float() && dtype.bits() <= 16) {
            let format = FloatFormat::of(dtype);
            for bits in 0..1u64 << dtype.bits() {
                let value = format.decode(bits);
                assert!(value.is_nan() || format.encode(value) == bits, "{dtype} {bits:#x}");
            }
        }
    }

    #[test]
    fn largest_values_are_those_of_the_format_definitions() {
        let wanted = [
            (DType::F4E2M1FN, 6.0),
            (DType::F6E3M2FN, 28.0),
            (DType::F8E4M3FN, 448.0),
            (DType::F8E4M3FNUZ, 240.0),
            (DType::F8E5M2, 57344.0),
            (DType::F8E5M3FNU, 114688.0),
            (DType::F16, 65504.0),
            (DType::F32, f64::from(f32::MAX)),
            (DType::F64, f64::MAX),
        ];
        for (dtype, max) in wanted {
            assert_eq!(FloatFormat::of(dtype).max(), max, "{dtype}");
        }
    }

    #[test]
    fn rounding_happens_once() {
        // Just above the tie between 1 and 1 + 2^-10; going through f32 would round it down.
        let value = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(FloatFormat::of(DType::F16).encode(value), 0x3c01);
    }
}
