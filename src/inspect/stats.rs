//! Statistics and hashes of tensors, computed a block at a time so that no weight is ever copied whole.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::tensor::Tensor;

const BLOCK: usize = 4096;
const BINS: usize = 10;

/// A number that is written as `"NaN"`, `"Infinity"` or `"-Infinity"` when it is not finite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number(pub f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.is_finite() { serializer.serialize_f64(self.0) } else { serializer.collect_str(self) }
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Finite(f64),
            Named(String),
        }
        match Written::deserialize(deserializer)? {
            Written::Finite(value) => Ok(Self(value)),
            Written::Named(name) => name.parse().map(Self).map_err(serde::de::Error::custom),
        }
    }
}

/// Four significant digits.
impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rounded: f64 = format!("{:.3e}", self.0).parse().unwrap_or(self.0);
        match self.0 {
            value if value.is_nan() => f.write_str("NaN"),
            value if value.is_infinite() => f.write_str(if value < 0.0 { "-Infinity" } else { "Infinity" }),
            value if value.fract() == 0.0 && value.abs() < 1e9 => write!(f, "{value}"),
            value if (1e-3..1e6).contains(&value.abs()) => write!(f, "{rounded}"),
            _ => write!(f, "{rounded:e}"),
        }
    }
}

/// Statistics of a tensor's elements.
/// The range and moments are those of the finite elements, and absent if there are none.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// The least.
    pub min: Option<Number>,
    /// The greatest.
    pub max: Option<Number>,
    /// The mean.
    pub mean: Option<Number>,
    /// The population's standard deviation.
    pub std: Option<Number>,
    /// How many are zero.
    pub zeros: u64,
    /// How many are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
    /// Counts in ten equal bins from `min` to `max`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub histogram: Vec<u64>,
}

/// The 128-bit XXH3 hash of some bytes, in hexadecimal.
pub fn digest(data: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(data))
}

/// The elements in order, in flat blocks. A complex number is its two parts.
pub fn blocks(tensor: &Tensor) -> impl Iterator<Item = Tensor> {
    let dtype = tensor.dtype().real();
    tensor
        .as_bytes()
        .chunks(BLOCK * dtype.size())
        .filter_map(move |bytes| Tensor::new(dtype, [bytes.len() / dtype.size()], tensor.data().slice_ref(bytes)).ok())
}

pub fn stats(tensor: &Tensor) -> Stats {
    stats_in_bins(tensor, BINS)
}

pub fn stats_in_bins(tensor: &Tensor, bins: usize) -> Stats {
    let mut stats = Stats::default();
    let mut min = f64::INFINITY;
    let mut max = f64::NEG_INFINITY;
    let mut sum = 0.0;
    let mut count = 0.0;
    for value in blocks(tensor).flat_map(|block| block.to_floats()) {
        if value.is_finite() {
            min = min.min(value);
            max = max.max(value);
            sum += value;
            count += 1.0;
        }
        stats.zeros += u64::from(value == 0.0);
        stats.nans += u64::from(value.is_nan());
        stats.infinities += u64::from(value.is_infinite());
    }
    if count == 0.0 {
        return stats;
    }
    let mean = sum / count;
    let bins_per_unit = if max > min { bins as f64 / (max - min) } else { 0.0 };
    let mut squares = 0.0;
    let mut histogram = vec![0; bins];
    for value in blocks(tensor).flat_map(|block| block.to_floats()).filter(|value| value.is_finite()) {
        squares += (value - mean) * (value - mean);
        histogram[(((value - min) * bins_per_unit) as usize).min(bins - 1)] += 1;
    }
    let [min, max, mean, std] = [min, max, mean, (squares / count).sqrt()].map(|value| Some(Number(value)));
    Stats { min, max, mean, std, histogram, ..stats }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::DType;

    #[test]
    fn special_values_are_counted_and_left_out_of_the_moments() {
        let stats = stats(&Tensor::from_floats(DType::F16, [6], &[0.0, 0.0, 10.0, 10.0, f64::NAN, f64::INFINITY]));
        assert_eq!([stats.min, stats.max, stats.mean, stats.std], [0.0, 10.0, 5.0, 5.0].map(|x| Some(Number(x))));
        assert_eq!((stats.zeros, stats.nans, stats.infinities), (2, 1, 1));
        assert_eq!(stats.histogram, [2, 0, 0, 0, 0, 0, 0, 0, 0, 2]);
    }

    #[test]
    fn numbers_that_json_lacks_are_strings() {
        let text = serde_json::to_string(&[Number(f64::NEG_INFINITY), Number(0.5)]).unwrap();
        assert_eq!(text, r#"["-Infinity",0.5]"#);
        assert_eq!(serde_json::from_str::<Vec<Number>>(&text).unwrap(), [Number(f64::NEG_INFINITY), Number(0.5)]);
    }
}
