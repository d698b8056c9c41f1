//! Strings as raw, base64 or compressed bytes.

use std::io::Read;

use base64::Engine;
use base64::alphabet::URL_SAFE;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use flate2::read::{MultiGzDecoder, ZlibDecoder};

use super::call::{Call, Kernel, Outputs, kernel};
use crate::error::Result;
use crate::tensor::{DType, StringList, Tensor, checked_size, quoted, with_room};

pub const KERNELS: &[Kernel] = &[
    kernel("DecodeRaw", |call| {
        let length = call.strings(0)?.iter().next().map_or(0, <[u8]>::len);
        call.for_each(|string| {
            ensure!(string.len() == length, "it has {} bytes, and the first string {length}", string.len());
            Ok(())
        })?;
        decode_raw(call, length)
    }),
    kernel("DecodePaddedRaw", |call| match call.one_integer(1)? {
        length @ 1.. => decode_raw(call, length as usize),
        length => bail!(Invalid, "`fixed_length` is {length}"),
    }),
    kernel("EncodeBase64", |call| {
        let engine = GeneralPurpose::new(&URL_SAFE, GeneralPurposeConfig::new().with_encode_padding(call.flag("pad")?));
        call.rewrite_each(|string, out| out.write(engine.encode(string).as_bytes()))
    }),
    kernel("DecodeBase64", |call| {
        let lenient = GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true);
        let engine = GeneralPurpose::new(&URL_SAFE, lenient.with_decode_padding_mode(DecodePaddingMode::Indifferent));
        call.rewrite_each(|string, out| match engine.decode(string) {
            Ok(decoded) => out.write(&decoded),
            Err(_) => Err(error!(Invalid, "{} is not web-safe base64", quoted(string)).hint("write + as - and / as _")),
        })
    }),
    kernel("DecodeCompressed", decompress),
];

/// Reads each string, cut or padded with zeros to `length` bytes, as a row of numbers.
fn decode_raw(call: &Call, length: usize) -> Outputs {
    let dtype = call.result_type(0)?;
    ensure!(dtype != DType::String, "the result is no string");
    ensure!(length.is_multiple_of(dtype.size()), "{length} bytes are no whole number of {dtype} values");
    let shape = [call.shape(0)?, &[length / dtype.size()]].concat();
    let mut bytes = with_room(checked_size(dtype, &shape)?)?;
    for (row, string) in call.strings(0)?.iter().enumerate() {
        bytes.extend_from_slice(&string[..string.len().min(length)]);
        bytes.resize((row + 1) * length, 0);
    }
    let tensor = Tensor::from_stored(dtype, shape, bytes)?;
    Ok(vec![if call.flag("little_endian")? { tensor } else { tensor.byte_swapped() }])
}

fn decompress(call: &Call) -> Outputs {
    let kind = call.text("compression_type")?;
    call.rewrite_each(|string, out| match kind {
        "" => out.write(string),
        "ZLIB" => copy(ZlibDecoder::new(string), out),
        "GZIP" => copy(MultiGzDecoder::new(string), out),
        "ZSTD" => copy(zstd::Decoder::with_buffer(string)?, out),
        _ => bail!(Unsupported, "`compression_type` is \"{kind}\""),
    })
}

/// In pieces, so that the limit on strings stops a stream that expands without end.
fn copy(mut stream: impl Read, out: &mut StringList) -> Result<()> {
    let mut piece = [0; 1 << 14];
    loop {
        match stream.read(&mut piece).map_err(|cause| error!(Invalid, "the compressed data are damaged ({cause})"))? {
            0 => return Ok(()),
            length => out.write(&piece[..length])?,
        }
    }
}
