//! A computation's inputs: read from feeds, or made from a seed.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::Result;
use crate::lower::Extent;
use crate::model::{Port, describe_shape};
use crate::tensor::files::{Role, read_feeds};
use crate::tensor::{DType, Tensor, checked_size};

/// The size that a seeded input gives a dynamic dimension.
pub const FIRST_DYNAMIC_SIZE: usize = 2;

/// The value that the `--feed` arguments give each input, if any.
pub fn read_inputs(feeds: &[String], inputs: &[Port], signature: Option<&str>) -> Result<Vec<Option<Tensor>>> {
    read_feeds(feeds, &inputs.iter().map(Port::slot).collect::<Result<Vec<_>>>()?, Role::Input { signature })
}

/// Fills in the inputs that were not fed. Without a seed, a missing input is an error.
pub fn complete_inputs(
    inputs: &[Port],
    fed: &[Option<Tensor>],
    seed: Option<u64>,
    dynamic_size: usize,
) -> Result<Vec<Tensor>> {
    // The first dimension is usually the batch, which seeded inputs have to share with fed ones.
    let is_batched = |port: &Port| matches!(port.shape.as_deref(), Some([Extent::Dynamic | Extent::Named(_), ..]));
    let fed_batch =
        inputs.iter().zip(fed).find_map(|(port, value)| value.as_ref()?.shape().first().filter(|_| is_batched(port)));
    let value = |(port, fed): (&Port, &Option<Tensor>)| match (fed, seed) {
        (Some(value), _) => Ok(value.clone()),
        (None, Some(seed)) => seeded(port, seed, fed_batch.copied().unwrap_or(dynamic_size), dynamic_size),
        (None, None) => {
            let shape = port.shape.as_deref().map_or("of any shape".into(), describe_shape);
            let error = error!(Usage, "the input `{}` ({} {shape}) has no value", port.key, port.type_name);
            Err(error.hint(format!("give --feed {}=FILE.npy, an .npz of all inputs, or --random", port.key)))
        }
    };
    inputs.iter().zip(fed).map(value).collect()
}

/// Floats are uniform in [-1, 1). Integers are 0 or 1, which suits indices and masks alike.
fn seeded(port: &Port, seed: u64, batch: usize, dynamic_size: usize) -> Result<Tensor> {
    let dtype = port.slot()?.dtype;
    let Some(extents) = &port.shape else {
        let error = error!(Usage, "the rank of the input `{}` is unknown", port.key);
        return Err(error.hint(format!("give --shape {}=SIZES or a feed", port.key)));
    };
    let size = |(axis, extent): (usize, &Extent)| match extent {
        Extent::Fixed(size) => *size as usize,
        _ if axis == 0 => batch,
        _ => dynamic_size,
    };
    let shape: Vec<usize> = extents.iter().enumerate().map(size).collect();
    let count = checked_size(dtype, &shape)? / dtype.real().size();
    let stream = xxh3_64_with_seed(port.key.as_bytes(), seed);
    let mut values = crate::tensor::with_room(checked_size(DType::F64, &[count])? / size_of::<f64>())?;
    values.extend((0..count as u64).map(|index| {
        let unit = (xxh3_64_with_seed(&index.to_le_bytes(), stream) >> 40) as f64 / f64::from(1 << 24);
        if dtype.real().is_float() { 2.0 * unit - 1.0 } else { unit.round() }
    }));
    Tensor::new(dtype, shape, Tensor::from_floats(dtype.real(), [count], &values).data().clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_decides_the_values() {
        let shape = Some(vec![Extent::Dynamic, Extent::Fixed(50)]);
        let (key, tensor, dtype) = ("x".into(), "x:0".into(), Some(DType::F32));
        let ports = [Port { key, tensor, dtype, type_name: "float32", shape, shape_is_binding: true }];
        let made = |seed| complete_inputs(&ports, &[None], seed, 3).map(|mut values| values.remove(0));
        let first = made(Some(1)).unwrap();
        assert_eq!(first.shape(), [3, 50]);
        assert!(first.to_floats().iter().all(|value| (-1.0..1.0).contains(value)));
        assert_eq!(first, made(Some(1)).unwrap());
        assert_ne!(first, made(Some(2)).unwrap());
        assert!(made(None).unwrap_err().to_string().contains("`x` (float32 [?, 50]) has no value"));
    }
}
