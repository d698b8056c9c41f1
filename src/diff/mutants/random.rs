//! Seeded choices, and values that are near a given one.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::tensor::{DType, Tensor, quoted};

/// The cases of string attributes, which a changed letter would only make invalid.
const KEYWORDS: [&str; 5] =
    ["SAME VALID", "NHWC NCHW", "REFLECT SYMMETRIC", "bilinear nearest", "MIN_COMBINED MIN_FIRST SCALED"];

/// A method that changes something says how, or gives `None` if there is nothing to change.
pub struct Random {
    seed: u64,
    draws: u64,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { seed, draws: 0 }
    }

    pub fn below(&mut self, count: usize) -> Option<usize> {
        self.draws += 1;
        (xxh3_64_with_seed(&self.draws.to_le_bytes(), self.seed) as usize).checked_rem(count)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == Some(0)
    }

    pub fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items = Vec::from_iter(items);
        Some(items.swap_remove(self.below(items.len())?))
    }

    pub fn shuffled<'a, T>(&mut self, items: &'a [T]) -> Vec<&'a T> {
        let mut left = Vec::from_iter(items);
        std::iter::from_fn(|| Some(left.swap_remove(self.below(left.len())?))).collect()
    }

    pub fn two_below(&mut self, count: usize) -> Option<(usize, usize)> {
        let first = self.below(count)?;
        Some((first, (first + 1 + self.below(count - 1)?) % count))
    }

    pub fn swap<T>(&mut self, items: &mut [T]) -> Option<String> {
        let (first, second) = self.two_below(items.len())?;
        items.swap(first, second);
        Some(format!("{first} and {second} swapped"))
    }

    /// Swaps two items, removes one or repeats one.
    pub fn rearrange<T: Clone>(&mut self, items: &mut Vec<T>) -> Option<String> {
        let at = self.below(items.len())?;
        if items.len() > 1 && self.one_in(2) {
            self.swap(items)
        } else if self.one_in(2) {
            items.remove(at);
            Some(format!("{at} removed"))
        } else {
            items.insert(at, items[at].clone());
            Some(format!("{at} repeated"))
        }
    }

    /// Never much larger, since it may be a size.
    pub fn near_int(&mut self, old: i64) -> Option<i64> {
        self.pick([old.wrapping_add(1), old.wrapping_sub(1), old.wrapping_neg(), 0]).filter(|&new| new != old)
    }

    pub fn near_float(&mut self, old: f64) -> Option<f64> {
        self.pick([-old, old + 0.5, old * (1.0 + f64::from(f32::EPSILON))]).filter(|new| new.to_bits() != old.to_bits())
    }

    pub fn near_text(&mut self, old: &[u8]) -> Option<Vec<u8>> {
        let cases = KEYWORDS.iter().map(|cases| cases.split(' ').map(|case| case.as_bytes().to_vec()));
        if let Some(cases) = cases.into_iter().find(|cases| cases.clone().any(|case| case == old)) {
            return self.pick(cases.filter(|case| case != old));
        }
        let mut new = old.to_vec();
        // The last byte is often a port or a counter.
        let at = if self.one_in(2) { old.len().checked_sub(1) } else { self.below(old.len()) };
        match at {
            Some(at) if !self.one_in(4) => new[at] ^= 1,
            _ => new.push(b'1'),
        }
        Some(new)
    }

    /// Changes one element, or swaps two.
    pub fn change_tensor(&mut self, tensor: &mut Tensor) -> Option<String> {
        let dtype = tensor.dtype();
        let mut elements: Vec<Vec<u8>> = match tensor.to_strings() {
            Ok(strings) => strings.into_iter().map(Vec::from).collect(),
            Err(_) => tensor.as_bytes().chunks(dtype.size()).map(Vec::from).collect(),
        };
        // Zeros are few, and only their sign tells a comparison of values from one of bits.
        let zero = elements.iter().position(|element| element.iter().all(|&byte| byte == 0));
        let at = zero.filter(|_| self.one_in(2)).or(self.below(elements.len()))?;
        let change = if elements.len() > 1 && self.one_in(4) {
            format!("elements {}", self.swap(&mut elements)?)
        } else if dtype == DType::String {
            elements[at] = self.near_text(&elements[at])?;
            format!("element {at} → {}", quoted(&elements[at]))
        } else {
            let old = tensor.element(at);
            let new = match dtype.real().is_float() {
                true => Tensor::from_floats(dtype, [], &[self.near_float(old.to_complex()[0].re)?]),
                false => Tensor::from_ints(dtype, [], &[self.near_int(old.to_ints()[0])?]),
            };
            elements[at] = new.as_bytes().to_vec();
            let [old, new] = [old, new].map(|value| format!("{} {:02x?}", value.show(0), value.as_bytes()));
            format!("element {at}: {old} → {new}")
        };
        *tensor = match dtype {
            DType::String => Tensor::from_strings(tensor.shape(), elements).ok()?,
            _ => Tensor::new(dtype, tensor.shape(), elements.concat()).ok()?,
        };
        Some(change)
    }
}
