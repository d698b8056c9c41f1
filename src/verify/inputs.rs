//! A computation's inputs: read from feeds, or made from a seed.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::strings::Dice;
use crate::error::{Result, Term};
use crate::lower::Extent;
use crate::model::{Port, describe_shape};
use crate::tensor::files::{Role, Values, read_feeds};
use crate::tensor::{DType, Tensor, checked_size, with_room};

/// The sizes that seeded inputs give to dynamic dimensions.
#[derive(Clone, Copy)]
pub struct Sizes {
    /// Of each input's first dimension.
    pub batch: usize,
    pub other: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { batch: 2, other: 2 }
    }
}

impl Sizes {
    pub(super) fn shape_of(self, extents: &[Extent]) -> Vec<usize> {
        let size = |(axis, extent): (usize, &Extent)| match extent {
            Extent::Fixed(size) => *size as usize,
            _ if axis == 0 => self.batch,
            _ => self.other,
        };
        extents.iter().enumerate().map(size).collect()
    }
}

/// The value that the feeds give each input, if any.
pub fn read_inputs(feeds: &[Values], inputs: &[Port], signature: Option<&str>) -> Result<Vec<Option<Tensor>>> {
    let mut fed = vec![None; inputs.len()];
    let slots = inputs.iter().map(Port::slot).collect::<Result<Vec<_>>>()?;
    read_feeds(feeds, &slots, Role::Input { signature }, &mut fed)?;
    Ok(fed)
}

/// Gives each input that is not fed its default, if it has one.
pub fn with_defaults(inputs: &[Port], fed: Vec<Option<Tensor>>) -> Result<Vec<Option<Tensor>>> {
    inputs.iter().zip(fed).map(|(port, fed)| if fed.is_some() { Ok(fed) } else { port.default_value() }).collect()
}

/// Fills in the inputs that were not fed. Without a seed, a missing input is an error.
pub fn complete_inputs(
    inputs: &[Port],
    fed: &[Option<Tensor>],
    seed: Option<u64>,
    sizes: Sizes,
) -> Result<Vec<Tensor>> {
    // The first dimension is usually the batch, which seeded inputs have to share with fed ones.
    let fed_batch =
        inputs.iter().zip(fed).find_map(|(port, value)| value.as_ref()?.shape().first().filter(|_| port.is_batched()));
    let sizes = Sizes { batch: fed_batch.copied().unwrap_or(sizes.batch), ..sizes };
    let value = |(port, fed): (&Port, &Option<Tensor>)| match (fed, seed) {
        (Some(value), _) => Ok(value.clone()),
        (None, Some(seed)) => seeded(port, seed, sizes),
        (None, None) => {
            let shape = port.shape.as_deref().map_or("of any shape".into(), describe_shape);
            let error = error!(Usage, "the input `{}` ({} {shape}) has no value", port.key, port.type_name);
            Err(error.hint(wording![
                "give ",
                Term::Feed.set_to(format!("{}=FILE.npy", port.key)),
                ", an .npz of all inputs, or ",
                Term::Random
            ]))
        }
    };
    inputs.iter().zip(fed).map(value).collect()
}

/// Floats are uniform in [-1, 1). Integers are 0 or 1, which suits indices and masks alike. Strings are words.
fn seeded(port: &Port, seed: u64, sizes: Sizes) -> Result<Tensor> {
    /// Elements that are drawn at once, so that a large input needs little more memory than it takes.
    const BLOCK: u64 = 1 << 14;
    let dtype = port.element_type()?;
    let batch_of_strings = (dtype == DType::String).then(|| vec![Extent::Dynamic]);
    let Some(extents) = port.shape.as_ref().or(batch_of_strings.as_ref()) else {
        let error = error!(Usage, "the rank of the input `{}` is unknown", port.key);
        return Err(error.hint(wording!["give ", Term::Shape.set_to(format!("{}=SIZES", port.key)), " or a feed"]));
    };
    let shape = sizes.shape_of(extents);
    let bytes = checked_size(dtype, &shape)?;
    let count = (bytes / dtype.real().size()) as u64;
    let stream = xxh3_64_with_seed(port.key.as_bytes(), seed);
    if dtype == DType::String {
        let mut dice = Dice::new(stream);
        return Tensor::from_strings(shape, (0..count).map(|_| dice.word()));
    }
    let draw = |index: u64| {
        let unit = (xxh3_64_with_seed(&index.to_le_bytes(), stream) >> 40) as f64 / f64::from(1 << 24);
        if dtype.real().is_float() { 2.0 * unit - 1.0 } else { unit.round() }
    };
    let mut data: Vec<u8> = with_room(bytes)?;
    for start in (0..count).step_by(BLOCK as usize) {
        let values: Vec<f64> = (start..count.min(start + BLOCK)).map(draw).collect();
        data.extend_from_slice(Tensor::from_floats(dtype.real(), [values.len()], &values).as_bytes());
    }
    Tensor::new(dtype, shape, data)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ShapeSource;

    #[test]
    fn a_seed_decides_the_values() {
        let shape = Some(vec![Extent::Dynamic, Extent::Fixed(50)]);
        let ports = [Port {
            key: "x".into(),
            tensor: "x:0".into(),
            dtype: Some(DType::F32),
            type_name: "float32",
            shape,
            shape_source: ShapeSource::Declared,
            default: None,
        }];
        let made = |seed| {
            complete_inputs(&ports, &[None], seed, Sizes { batch: 3, other: 7 }).map(|mut values| values.remove(0))
        };
        let first = made(Some(1)).unwrap();
        assert_eq!(first.shape(), [3, 50]);
        assert!(first.to_floats().iter().all(|value| (-1.0..1.0).contains(value)));
        assert_eq!(first, made(Some(1)).unwrap());
        assert_ne!(first, made(Some(2)).unwrap());
        assert!(made(None).unwrap_err().to_string().contains("`x` (float32 [?, 50]) has no value"));
    }
}
