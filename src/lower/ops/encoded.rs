//! Data inside strings: CSV, raw and compressed bytes, base64, images and sound.

use super::common::*;
use super::host_call::{host, own_kernel, stated_shape};
use crate::ir::TensorType;
use crate::tensor::Tensor;

const JPEG: &str = "within a few levels of TensorFlow's decoder, but subsampled colors may be tens off with a `ratio` \
    or at a crop's edge; `fancy_upscaling` is on, and a truncated file is refused";
const ANY_RANK: &str =
    "in a loop or a split, a still image unless the graph states the shape; no JPEG XL, no animated WebP";

pub const RULES: &[Rule] = &[
    many("DecodeCSV", |n| {
        let operands = n.inputs_from(0);
        let column = |default: &Expr| TensorType::new(default.dtype(), n.input(0).shape());
        let columns: Vec<TensorType> = operands.iter().skip(1).map(column).collect();
        own_kernel(n, &["field_delim", "use_quote_delim", "na_value", "select_cols"]).many(&operands, &columns)
    }),
    one("DecodeRaw DecodePaddedRaw", decode_raw),
    one("DecodeCompressed", |n| own_kernel(n, &["compression_type"]).map(&[n.input(0)], DType::String)),
    one("EncodeBase64", |n| own_kernel(n, &["pad"]).map(&[n.input(0)], DType::String)),
    one("DecodeBase64", |n| own_kernel(n, &[]).map(&[n.input(0)], DType::String)),
    one("ReadFile", |n| {
        let content = n.context.model.read_asset(&known_path(n, 0)?)?.data;
        Ok(n.b.expr(n.context.constant(Tensor::from_strings([], [content])?)?))
    })
    .limits("only an asset of the model"),
    one("DecodeJpeg DecodeAndCropJpeg", decode_image).limits(JPEG),
    one("DecodePng DecodeGif DecodeBmp", decode_image),
    one("DecodeWebP", decode_image).limits("no animation"),
    one("DecodeImage", decode_image).limits(ANY_RANK),
    one("ExtractJpegShape", |n| {
        own_kernel(n, &[]).one(&[n.input(0)], TensorType::fixed(n.dtype("output_type")?, &[3]))
    }),
    many("DecodeWav", |n| {
        let size = |name| n.int(name).map(|size| if size < 0 { Dim::Unknown } else { Dim::Static(size) });
        let audio = TensorType::new(DType::F32, [size("desired_samples")?, size("desired_channels")?]);
        let call = own_kernel(n, &["desired_samples", "desired_channels"]);
        call.many(&[n.input(0)], &[audio, TensorType::new(DType::I32, [])])
    }),
];

/// An input that names a file.
pub fn known_path(n: Site, position: usize) -> Result<Vec<u8>> {
    let known = n.items.get(position).and_then(|item| n.context.known_value(item)).filter(|path| path.len() == 1);
    let path =
        known.ok_or_else(|| error!(Unsupported, "its path is not that of an asset, and no other file is read"))?;
    Ok(path.string_list()?.get(0).to_vec())
}

fn decode_raw(n: Site) -> Result<Expr> {
    let dtype = n.dtype("out_type")?;
    let width = if n.items.len() > 1 { n.size(1)?.floor_div(dtype.size() as i64) } else { Dim::Unknown };
    let shape = [n.input(0).shape(), vec![width]].concat();
    own_kernel(n, &["little_endian"]).one(&n.inputs_from(0), TensorType::new(dtype, shape))
}

fn decode_image(n: Site) -> Result<Expr> {
    // Each of the ops has some of these attributes, and behaves as if the others had their defaults.
    let channels = if n.has("channels") { n.int("channels")? } else { 3 };
    let dtype = if n.has("dtype") { n.dtype("dtype")? } else { DType::U8 };
    let expands = !n.has("expand_animations") || n.bool("expand_animations")?;
    let ratio = if n.has("ratio") { n.int("ratio")? } else { 1 };
    if n.has("fancy_upscaling") && !n.bool("fancy_upscaling")? {
        bail!(Unsupported, "`fancy_upscaling` is off");
    }
    let call = host(n, "DecodeImage").with("op", &*n.op).with("channels", channels).with("ratio", ratio);
    let call = call.with("expand_animations", expands);
    let still = vec![Dim::Unknown, Dim::Unknown, if channels > 0 { channels.into() } else { Dim::Unknown }];
    let shape = match &*n.op {
        "DecodeImage" if expands => return call.of_any_rank(&n.inputs_from(0), dtype, Some(still)),
        "DecodeGif" | "DecodeWebP" => [vec![Dim::Unknown], still].concat(),
        _ => still,
    };
    // A stated size makes the ops that follow static, and so fast.
    let stated = stated_shape(n, 0).filter(|stated| stated.len() == shape.len());
    let known = stated.and_then(|stated| stated.iter().zip(&shape).map(|(a, b)| a.meet(b)).collect());
    call.one(&n.inputs_from(0), TensorType::new(dtype, known.unwrap_or(shape)))
}
