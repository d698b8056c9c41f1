"""CSV, raw and compressed bytes, base64, images and sound."""

from __future__ import annotations

import base64
import gzip
import io
import struct
import wave
import zlib
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image, PngImagePlugin

from ..draw import Draw, call
from .drawing import array_of, fed, hosted, word, words

# How far a JPEG's samples may be from those of TensorFlow's decoder, which rounds in ways of its own.
JPEG_LEVELS = 5
FIELDS = {
    "int32": ["1", "-20", " 3", '"4"'],
    "int64": ["9007199254740993", "0"],
    "float32": ["1.5", "-2e3", "nan", "7"],
    "float64": ["0.1", "inf"],
    "string": ["a", "é b", '"x,y"', '"say ""hi"""', '""', '"a\nb"'],
}
ODD_FIELDS = ["", "NA", 'a"b', '"open', "x", "1\r"]


@hosted("DecodeCSV")
def comma_separated(d: Draw, op: str) -> Any:
    dtypes = [d.pick(list(FIELDS)) for _ in range(d.int(1, 4))]
    delimiter = d.pick(",,;\t")
    selected = sorted(d.random.sample(range(len(dtypes)), d.int(1, len(dtypes)))) if d.flag(0.3) else []

    def line() -> str:
        return delimiter.join(
            d.pick(ODD_FIELDS[: d.pick([2, 6])] if d.flag(0.15) else FIELDS[dtype]) for dtype in dtypes
        )

    def default(dtype: str) -> Any:
        return tf.constant(["?" if dtype == "string" else 9] * d.flag(0.8), dtype)

    defaults = [default(dtypes[column]) for column in selected or range(len(dtypes))]
    options = {"field_delim": delimiter, "use_quote_delim": d.flag(0.8), "na_value": d.pick(["", "NA"])}
    return call(op, fed(d, array_of(d.pick([[], [2], [2, 1]]), line)), defaults, select_cols=selected, **options)


@hosted("DecodeRaw DecodePaddedRaw")
def raw_bytes(d: Draw, op: str) -> Any:
    dtype = d.pick("uint8 int8 int16 uint16 int32 int64 float16 float32 float64".split())
    length = np.dtype(dtype).itemsize * d.int(1, 3)
    is_padded = "Padded" in op
    strings = fed(d, array_of(d.shape(0, 2), lambda: d.random.randbytes(d.int(0, 30) if is_padded else length)))
    return call(op, strings, *[length] * is_padded, out_type=dtype, little_endian=d.flag())


@hosted("EncodeBase64 DecodeBase64 DecodeCompressed")
def wrapped_bytes(d: Draw, op: str) -> Any:
    if op == "EncodeBase64":
        return call(op, words(d, d.shape(0, 2), broken=True), pad=d.flag())
    if op == "DecodeBase64":
        texts = [base64.urlsafe_b64encode(word(d, broken=True)).rstrip(d.pick([b"", b"="])) for _ in range(3)]
        return call(op, fed(d, [text[: -1 if d.flag(0.05) else None] for text in texts]))
    kind = d.pick(["", "ZLIB", "GZIP"])
    compress = {"": bytes, "ZLIB": zlib.compress, "GZIP": lambda data: gzip.compress(data, mtime=0)}[kind]
    return call(op, fed(d, array_of([2], lambda: compress(word(d, 40)))), compression_type=kind)  # type: ignore[operator]


def _picture(d: Draw, mode: str, height: int, width: int) -> Any:
    noise = Image.fromarray(d.numbers.integers(0, 256, (height, width, 4), np.uint8))
    return noise.convert("RGB").quantize(d.pick([2, 16, 200])) if mode == "P" else noise.convert(mode)


def _saved(picture: Any, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def _deep_png(d: Draw, height: int, width: int) -> bytes:
    """Pillow writes 16 bits only in gray."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    color_type, channels = d.pick([(0, 1), (4, 2), (2, 3), (6, 4)])
    rows = b"".join(b"\0" + d.random.randbytes(2 * channels * width) for _ in range(height))
    header = struct.pack(">IIBBBBB", width, height, 16, color_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def _lossless_file(d: Draw, kind: str) -> bytes:
    height, width = d.int(1, 6), d.int(1, 9)
    if kind == "GIF":
        first, *others = [_picture(d, "P", height, width) for _ in range(d.pick([1, 1, 3]))]
        clear = {"transparency": 1} if d.flag() else {}
        return _saved(first, kind, save_all=True, append_images=others, interlace=d.flag(), **clear)
    if kind == "BMP":
        return _saved(_picture(d, d.pick(["L", "RGB", "RGBA", "P"]), height, width), kind)
    if kind == "WEBP":
        return _saved(_picture(d, d.pick(["RGB", "RGBA"]), 3 * height, 3 * width), kind, lossless=d.flag())
    if d.flag(0.2):
        return _deep_png(d, height, width)
    mode = d.pick(["1", "L", "LA", "RGB", "RGB", "RGBA", "P", "P"])
    picture, chunks = _picture(d, mode, height, width), PngImagePlugin.PngInfo()
    if d.flag(0.3):
        chunks.add(*d.pick([(b"gAMA", struct.pack(">I", d.pick([45455, 100000, 60000]))), (b"sRGB", b"\0")]))
    clear = {"transparency": picture.getpixel((0, 0))} if mode in ("L", "RGB", "P") and d.flag(0.3) else {}
    return _saved(picture, kind, pnginfo=chunks, **clear)


@hosted("DecodePng DecodeGif DecodeBmp DecodeWebP DecodeImage")
def lossless_images(d: Draw, op: str) -> Any:
    kinds = ["PNG", "PNG", "GIF", "BMP", "WEBP"]
    kind = d.pick(kinds) if op == "DecodeImage" else op.removeprefix("Decode").upper()
    options: dict[str, Any] = {} if op == "DecodeGif" else {"channels": d.pick([0, 0, 1, 3, 3, 4])}
    if op == "DecodePng":
        options["dtype"] = d.pick([tf.uint8, tf.uint16])
    if op == "DecodeImage":
        options |= {"dtype": d.pick([tf.uint8, tf.uint8, tf.uint16, tf.float32]), "expand_animations": d.flag()}
    return call(op, fed(d, _lossless_file(d, kind)), **options)


@hosted("DecodeJpeg DecodeAndCropJpeg ExtractJpegShape")
def jpeg_images(d: Draw, op: str) -> Any:
    """Gives the shape, and whether every sample is near TensorFlow's own."""
    height, width = d.int(17, 60), d.int(17, 60)
    smooth = _picture(d, "RGB", 2, 2).resize((width, height), Image.Resampling.BILINEAR)
    picture = smooth.convert(d.pick(["RGB", "RGB", "RGB", "L", "CMYK"]))
    ratio = 1 if "Crop" in op else d.pick([1, 1, 1, 2, 4, 8])
    # The limit that docs/ops.md states: there TensorFlow fills in subsampled colors in another way.
    subsampling = 0 if "Crop" in op or ratio > 1 else d.int(0, 2)
    file = _saved(picture, "JPEG", quality=d.int(75, 95), subsampling=subsampling, progressive=d.flag())
    if op == "ExtractJpegShape":
        return call(op, fed(d, file), output_type=d.pick([tf.int32, tf.int64]))
    window = [[d.int(0, 8), d.int(0, 8), d.int(1, 12), d.int(1, 12)]] if "Crop" in op else []
    options: dict[str, Any] = {"channels": d.pick([0, 1, 3]), "ratio": ratio}
    options["dct_method"] = d.pick(["", "INTEGER_ACCURATE"])
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        expected = session.run(call(op, file, *window, **options))
    decoded = tf.cast(call(op, fed(d, file), *window, **options), tf.int32)
    return tf.shape(decoded), tf.reduce_max(tf.abs(decoded - expected.astype(np.int32))) <= JPEG_LEVELS


@hosted("DecodeWav")
def sound(d: Draw, op: str) -> Any:
    file, channels = io.BytesIO(), d.int(1, 3)
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, d.pick([8000, 44100]), 0, "NONE", ""))
        writer.writeframes(d.random.randbytes(2 * channels * d.int(0, 9)))
    return call(op, fed(d, file.getvalue()), desired_channels=d.pick([-1, 1, 4]), desired_samples=d.pick([-1, 3, 12]))
