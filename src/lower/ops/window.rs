//! The attributes by which TensorFlow describes a sliding window.

use super::common::*;
use crate::ir::axes::resolve_axis;
use crate::ir::builder::{Geometry, Padding, PaddingMode, Sliding, Window};

#[derive(Clone, Copy)]
pub enum Channels {
    First,
    Last,
}

impl Channels {
    /// The spellings of `data_format` for the ops that take only images.
    pub const OF_IMAGES: &[(&str, Self)] = &[("NHWC", Self::Last), ("NCHW", Self::First)];

    const OF_ANY_RANK: &[(&str, Self)] = &[
        ("NHWC", Self::Last),
        ("NDHWC", Self::Last),
        ("CHANNELS_LAST", Self::Last),
        ("NCHW", Self::First),
        ("NCDHW", Self::First),
        ("CHANNELS_FIRST", Self::First),
    ];

    /// As the node's `data_format` has it, if it has one.
    pub fn of(n: Site, spellings: &[(&str, Self)]) -> Result<Self> {
        if n.has("data_format") { n.choice("data_format", spellings) } else { Ok(Self::Last) }
    }

    /// Negative from the end.
    pub fn axis(self) -> i64 {
        match self {
            Self::First => 1,
            Self::Last => -1,
        }
    }
}

pub fn channel_axis(n: Site, rank: usize) -> Result<usize> {
    ensure!(rank >= 2, "the input has rank {rank}");
    resolve_axis(Channels::of(n, Channels::OF_ANY_RANK)?.axis(), rank)
}

/// A list attribute with an entry for each axis; all ones if it is absent or empty.
pub fn per_axis(n: Site, name: &str, rank: usize) -> Result<Vec<i64>> {
    let given = if n.has(name) { n.ints(name)? } else { &[] };
    Ok(if given.is_empty() { vec![1; rank] } else { given.to_vec() })
}

pub fn padding_mode(n: Site, rank: usize) -> Result<PaddingMode> {
    // A `Pad` that was fused into a 3-D convolution leaves its amounts here, and `padding` at `VALID`.
    let fused = if n.has("padding_list") { n.ints("padding_list")? } else { &[] };
    let amounts = match n.string("padding")? {
        "VALID" if fused.is_empty() => return Ok(PaddingMode::Valid),
        "VALID" => fused,
        other if !fused.is_empty() => bail!(Unsupported, "`padding_list` is set, and `padding` is \"{other}\""),
        "SAME" => return Ok(PaddingMode::Same),
        "EXPLICIT" if n.has("explicit_padding") => n.ints("explicit_padding")?,
        "EXPLICIT" => n.ints("explicit_paddings")?,
        other => bail!(Unsupported, "`padding` is \"{other}\""),
    };
    ensure!(amounts.len() == 2 * rank, "the explicit padding needs {} entries", 2 * rank);
    let (pairs, _) = amounts.as_chunks();
    Ok(PaddingMode::Explicit(pairs.iter().map(|&[before, after]| Padding::edges(before, after)).collect()))
}

/// Slides a window over `shape`, padded as the node's `padding` says.
pub fn slide(n: Site, shape: &[Dim], sizes: Vec<i64>, strides: Vec<i64>, dilations: Vec<i64>) -> Result<Geometry> {
    let geometry = Geometry::new(shape, Sliding { sizes, strides, dilations, padding: padding_mode(n, shape.len())? })?;
    refuse_shifted_windows(n, &geometry)?;
    Ok(geometry)
}

/// A pooling window, from the attributes or, in the `V2` ops, from the last two inputs.
pub fn pool_geometry(n: Site, shape: &[Dim]) -> Result<Geometry> {
    // The lists already follow the format, which only has to be a known one.
    channel_axis(n, shape.len())?;
    let [sizes, strides] = match n.op.ends_with("V2") {
        true => [n.const_ints(n.items.len() - 2)?, n.const_ints(n.items.len() - 1)?],
        false => [n.ints("ksize")?.to_vec(), n.ints("strides")?.to_vec()],
    };
    slide(n, shape, sizes, strides, vec![1; shape.len()])
}

/// TensorFlow's 3-D kernels centre the windows, which moves them once two elements lie past the last.
pub fn refuse_shifted_windows(n: Site, geometry: &Geometry) -> Result<()> {
    const RANK_OF_VOLUMES: usize = 5;
    if geometry.input.len() != RANK_OF_VOLUMES || n.string("padding")? != "SAME" {
        return Ok(());
    }
    let Window { sizes, strides, dilations, .. } = &geometry.window;
    for (axis, size) in geometry.input.iter().enumerate() {
        let reach = (sizes[axis] - 1) * dilations[axis];
        let past_last = (size - 1).floor_mod(strides[axis]) - reach;
        if past_last.range().1 > 1 {
            bail!(
                Unsupported,
                "`SAME` with a stride well past a 3-D window, which TensorFlow's CPU kernels then shift"
            );
        }
    }
    Ok(())
}
