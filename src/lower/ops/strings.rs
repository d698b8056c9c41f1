//! The ops of `tf.strings`.

use super::common::*;
use super::host_call::{any_length, host, own_kernel, sparse_outputs, sparse_position_types, string_attribute};
use crate::ir::axes::other_axes;
use crate::ir::{Attr, TensorType};

const RE2: &str = "a pattern matches only valid UTF-8";
const ENCODINGS: &str = "UTF-8, UTF-16, UTF-32, ASCII, Latin-1, and the web's other encodings as browsers read them; \
    each string has its own byte order mark";

pub const RULES: &[Rule] = &[
    one("StringStrip", |n| each(n, &[], DType::String)),
    one("StringLower StringUpper", |n| each(n, &["encoding"], DType::String)),
    one("StringLength", |n| each(n, &["unit"], DType::I32)),
    one("Substr", |n| own_kernel(n, &["unit"]).map(&n.b.broadcast_together(n.inputs::<3>()), DType::String)),
    one("StringToNumber", |n| each(n, &[], n.dtype("out_type")?)),
    one("AsString", |n| each(n, &["precision", "scientific", "shortest", "width", "fill"], DType::String))
        .limits("no variants"),
    one("StringFormat", |n| {
        own_kernel(n, &["template", "placeholder", "summarize"])
            .one(&n.inputs_from(0), TensorType::new(DType::String, []))
    })
    .limits("no complex numbers"),
    one("StringToHashBucket StringToHashBucketFast", |n| each(n, &["num_buckets"], DType::I64)),
    one("StringToHashBucketStrong", |n| each(n, &["num_buckets", "key"], DType::I64)),
    one("Fingerprint", |n| {
        let [data, method] = n.inputs();
        let rows = data.reshape(&[data.dim(0), Dim::product(data.shape().iter().skip(1))]);
        own_kernel(n, &[]).one(&[rows, method], TensorType::new(DType::U8, [data.dim(0), 8.into()]))
    }),
    one("Add AddV2", |n| join_rows(n, n.b.stack(&n.b.broadcast_together(n.inputs::<2>()), 0), &[0], "".into()))
        .only_for_strings()
        .limits("of strings"),
    one("StringJoin", join),
    one("ReduceJoin", reduce_join).limits("the axes are constant"),
    one("UnsortedSegmentJoin", join_segments),
    many("StringSplit", |n| split(n, "skip_empty")),
    many("StringSplitV2", |n| split(n, "maxsplit")),
    many("StringNGrams", |n| {
        let [words, splits] = n.inputs();
        let settings = ["separator", "ngram_widths", "left_pad", "right_pad", "pad_width", "preserve_short_sequences"];
        own_kernel(n, &settings).many(&[words, splits], &[any_length(DType::String), splits.ty()])
    }),
    one("RegexFullMatch", |n| each(n, &[], DType::Bool)).limits(RE2),
    one("RegexReplace", |n| each(n, &["replace_global"], DType::String)).limits(RE2),
    one("StaticRegexFullMatch", |n| {
        host(n, "RegexFullMatch").map(&[n.input(0), string_attribute(n, "pattern")?], DType::Bool)
    })
    .limits(RE2),
    one("StaticRegexReplace", |n| {
        let operands = [n.input(0), string_attribute(n, "pattern")?, string_attribute(n, "rewrite")?];
        host(n, "RegexReplace").following(&["replace_global"]).map(&operands, DType::String)
    })
    .limits(RE2),
    many("UnicodeDecode UnicodeDecodeWithOffsets", decode).limits(ENCODINGS),
    one("UnicodeTranscode", |n| each(n, &[&DECODING[..], &["output_encoding"]].concat(), DType::String))
        .limits(ENCODINGS),
    one("UnicodeEncode", |n| {
        let rows = TensorType::new(DType::String, [(n.input(1).dim(0) - 1).greater(0)]);
        own_kernel(n, &["errors", "output_encoding", "replacement_char"]).one(&n.inputs::<2>(), rows)
    }),
    one("UnicodeScript", |n| each(n, &[], DType::I32)),
];

const DECODING: [&str; 4] = ["input_encoding", "errors", "replacement_char", "replace_control_characters"];

/// An element for each of the first input's.
fn each<'a>(n: Site<'a>, attributes: &[&str], dtype: DType) -> Result<Expr<'a>> {
    own_kernel(n, attributes).map(&[&[n.input(0)], &n.inputs_from(1)[..]].concat(), dtype)
}

/// Joins along `axes`, of which the last varies fastest.
fn join_rows<'a>(n: Site<'a>, strings: Expr<'a>, axes: &[usize], separator: Attr) -> Result<Expr<'a>> {
    let kept = other_axes(strings.rank(), &[axes]);
    let rows = strings.transpose(&[&kept, axes].concat()).merge_axes(kept.len()..strings.rank());
    let shape: Vec<Dim> = rows.shape().into_iter().take(kept.len()).collect();
    host(n, "JoinRows").with("separator", separator).one(&[rows], TensorType::new(DType::String, shape))
}

fn separator(n: Site) -> Result<Attr> {
    Ok(Attr::Str(n.bytes("separator")?.clone()))
}

/// Only scalars are broadcast.
fn join(n: Site) -> Result<Expr> {
    let mut parts = n.inputs_from(0);
    let shape = parts.iter().find(|part| part.rank() > 0).map_or(vec![], |part| part.shape());
    for part in &mut parts {
        if part.rank() > 0 {
            n.require_shape(&part.shape(), &shape, "the inputs differ in shape")?;
        }
        *part = if part.rank() > 0 { part.reshape(&shape) } else { part.broadcast_to(&shape) };
    }
    join_rows(n, n.b.stack(&parts, shape.len()), &[shape.len()], separator(n)?)
}

fn reduce_join(n: Site) -> Result<Expr> {
    let strings = n.input(0);
    let mut axes = n.const_axes(1, strings.rank())?;
    // The first axis that is listed is joined first, and so varies fastest.
    axes.reverse();
    let joined = join_rows(n, strings, &axes, separator(n)?)?;
    let size = |(axis, size)| if axes.contains(&axis) { Dim::ONE } else { size };
    let with_ones: Vec<Dim> = strings.shape().into_iter().enumerate().map(size).collect();
    Ok(if n.bool("keep_dims")? { joined.reshape(&with_ones) } else { joined })
}

fn join_segments(n: Site) -> Result<Expr> {
    let [strings, ids, count] = n.inputs();
    let shape = strings.shape();
    let (leading, row) = shape.split_at(ids.rank().min(shape.len()));
    n.require_shape(leading, &ids.shape(), "the strings do not fit the segment ids")?;
    let operands = [strings.reshape(&[ids.count(), Dim::product(row)]), ids.flatten(), count];
    let result = TensorType::new(DType::String, [n.size(2)?, Dim::product(row)]);
    let joined = host(n, "JoinSegments").following(&["separator"]).one(&operands, result)?;
    Ok(joined.reshape(&[&[joined.dim(0)], row].concat()))
}

fn split<'a>(n: Site<'a>, attribute: &str) -> Result<Vec<Expr<'a>>> {
    let [indices, shape] = sparse_position_types(2);
    let parts = own_kernel(n, &[attribute]).all(&n.inputs::<2>(), [indices, any_length(DType::String), shape])?;
    Ok(sparse_outputs(parts, &n.input(0).dims::<1>()?)?.to_vec())
}

fn decode(n: Site) -> Result<Vec<Expr>> {
    let splits = TensorType::new(n.dtype("Tsplits")?, [n.input(0).count() + 1]);
    let results = [splits, any_length(DType::I32), any_length(DType::I64)];
    let [splits, codes, starts] = host(n, "UnicodeDecode").following(&DECODING).all(&[n.input(0)], results)?;
    Ok(if n.op.ends_with("Offsets") {
        vec![splits, codes, starts.reshape(&codes.shape())]
    } else {
        vec![splits, codes]
    })
}
