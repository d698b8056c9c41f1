"""The ops of `tf.strings`, and ordinary ops on strings."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from ..draw import INDICES, INTEGERS, SPECIAL, Draw, call
from .drawing import array_of, fed, hosted, row_splits, sparse_matrix, values_of, word, words

ATOMS = r"a b . \d \w \s \W \S \b \B ^ $ [a-c] [^a] [^\w] [\d\s] []a] [a-] [[:alpha:]] [^[:space:]] \pL \p{Greek} \PL é"
RARER_ATOMS = r"\. \- \Qa.\E \x41 \x{65e5} \101 \z \A a{ {,2} [a&&b] [a[b] \< \p{^Lu} [\W\d] σ \n \t"
NUMERALS = ["0", "7", "-3", "+4", "007", " 12 ", "\t5\n", "-0", "2147483647", "2147483648", "4294967296", str(2**63)]
FRACTIONS = ["1.5", ".5", "5.", "-1e3", "1E-40", "1e39", "inf", "-INF", "Infinity", "NaN", "0x1F", "-0x1.8p1", "1_0"]


@hosted("StringStrip StringLower StringUpper StringLength")
def per_string(d: Draw, op: str) -> Any:
    name, values = ("unit", ["BYTE", "UTF8_CHAR"]) if op == "StringLength" else ("encoding", ["", "utf-8"])
    options = {} if op == "StringStrip" else {name: d.pick(values)}
    return call(op, words(d, d.shape(0, 2), broken=d.flag()), **options)


@hosted("Substr")
def substrings(d: Draw, op: str) -> Any:
    shape, dtype = d.shape(0, 2), d.pick(INDICES)
    strings = fed(d, array_of(shape, lambda: word(d) + "aé日".encode()))
    own_shape: list[int] = d.pick([[], shape, shape[-1:]])
    position, length = (d.indices(own_shape, high, dtype, low) for low, high in [(-4, 5), (-1, 6)])
    return call(op, strings, position, length, unit=d.pick(["BYTE", "UTF8_CHAR"]))


@hosted("StringToNumber")
def from_text(d: Draw, op: str) -> Any:
    dtype = d.pick(["float32", "float64", "int32", "int64", "uint32", "uint64"])
    choices = NUMERALS + (FRACTIONS if "float" in dtype or d.flag(0.1) else [])
    return call(op, fed(d, array_of([d.int(1, 3)], lambda: d.pick(choices))), out_type=dtype)


def _printable(d: Draw, dtype: str, shape: Any) -> Any:
    if dtype == "string":
        return words(d, shape, broken=True)
    if "float" not in dtype:
        return d.tensor(dtype, shape, -100, 100)
    values = d.numbers.normal(size=shape) * 10.0 ** d.numbers.integers(-7, 9, shape)
    values = np.where(d.numbers.random(shape) < 0.3, d.numbers.choice([*SPECIAL, 100.0, 1e6, 0.125], shape), values)
    with np.errstate(over="ignore"):
        return d.feed(values.astype(dtype))


@hosted("AsString")
def to_text(d: Draw, op: str) -> Any:
    dtype = d.pick(["float16", "float32", "float32", "float64", "complex64", "bool", "string", d.pick(INTEGERS)])
    options = {"width": d.pick([-1, 0, 3, 12]), "fill": d.pick(["", "", *" +-0#"])}
    if "float" in dtype or "complex" in dtype:
        options |= {"precision": d.pick([-1, 0, 1, 3, 17]), d.pick(["scientific", "shortest"]): d.flag(0.7)}
    return call(op, _printable(d, dtype, [d.int(1, 8)]), **options)


@hosted("StringFormat")
def formatting(d: Draw, op: str) -> Any:
    dtypes = [d.pick(["float32", "float64", "float16", "int32", "uint8", "bool", "string"]) for _ in range(d.int(1, 2))]
    tensors = [_printable(d, dtype, d.shape(0, 3)) for dtype in dtypes]
    return call(op, tensors, template="é {} " * len(tensors), placeholder="{}", summarize=d.pick([-1, 1, 2, 3]))


@hosted("StringToHashBucket StringToHashBucketFast StringToHashBucketStrong Fingerprint")
def hashing(d: Draw, op: str) -> Any:
    strings = words(d, d.shape(1, 3, empty=False), d.pick([3, 30, 200]), broken=True)
    if op == "Fingerprint":
        return call(op, d.pick([strings, d.any(least_rank=1)[0]]), "farmhash64")
    key = {"key": d.ints(2, -(2**62), 2**62)} if "Strong" in op else {}
    return call(op, strings, num_buckets=d.pick([7, 1000, 2**63 - 1]), **key)


@hosted("StringJoin Add ReduceJoin UnsortedSegmentJoin")
def joining(d: Draw, op: str) -> Any:
    shape, separator = d.shape(1, 3), d.pick(["", ", "])
    strings = words(d, shape, 2)
    if op == "StringJoin":
        return call(op, [words(d, d.pick([[], shape]), 2), strings, words(d, [], 2)], separator=separator)
    if op == "ReduceJoin":
        axes = d.random.sample(range(len(shape)), d.int(0, len(shape)))
        return call(op, strings, np.array(axes, np.int32), keep_dims=d.flag(), separator=separator)
    if op == "UnsortedSegmentJoin":
        return call(op, strings, d.indices(shape[: d.int(1, len(shape))], 3), d.pick([3, 5]), separator=separator)
    return call(op, strings, words(d, d.broadcastable(shape), 2))


@hosted("StringSplit StringSplitV2")
def splitting(d: Draw, op: str) -> Any:
    options = {"maxsplit": d.pick([-1, 0, 1, 2])} if op.endswith("V2") else {"skip_empty": d.flag()}
    return call(op, words(d, d.shape(1, 1), 12), fed(d, d.pick(["", " ", "a", ", ", "aa", "é"])), **options)


@hosted("StringNGrams")
def ngrams(d: Draw, op: str) -> Any:
    splits = row_splits(d, d.int(1, 4), 4).astype(d.pick(INDICES))
    widths = d.ints(d.int(1, 3), 1, 5)
    pads = {"left_pad": "<", "right_pad": d.pick(["", ">"]), "pad_width": d.int(-1, 2)}
    options = {"separator": d.pick(["", " "]), "ngram_widths": widths, "preserve_short_sequences": d.flag()}
    return call(op, words(d, [splits[-1]], 2), d.feed(splits), **options, **pads)


def _pattern(d: Draw, depth: int = 0) -> str:
    def piece() -> str:
        atom = d.pick((ATOMS if d.flag(0.8) else RARER_ATOMS).split())
        if depth < 2 and d.flag(0.25):
            atom = f"({d.pick(['', '', '?:', '?i:', '?s:', '?m:'])}{_pattern(d, depth + 1)})"
        return atom + d.pick(["", "", "", "*", "+", "?", "*?", "{2}", "{1,2}"])

    return "|".join("".join(piece() for _ in range(d.int(1, 2))) for _ in range(d.int(1, 2)))


@hosted("RegexFullMatch StaticRegexFullMatch RegexReplace StaticRegexReplace")
def matching(d: Draw, op: str) -> Any:
    strings, pattern = words(d, [12], 3 if "Match" in op else 8), _pattern(d)
    arguments: dict[str, Any] = {"pattern": pattern}
    if "Replace" in op:
        arguments |= {"rewrite": d.pick(["", "#", r"<\0>", r"\1\\"]), "replace_global": d.flag(0.8)}
    return getattr(tf.raw_ops, op)(input=strings, **arguments)


@hosted("UnicodeDecode UnicodeDecodeWithOffsets UnicodeTranscode")
def decoding_text(d: Draw, op: str) -> Any:
    """Plain UTF-16 and UTF-32 are left out: TensorFlow carries the byte order from one string to the next."""
    encoding = d.pick(["UTF-8"] * 4 + "UTF-16-BE UTF-16-LE UTF-32-BE ISO-8859-1 US-ASCII cp1251".split())

    def encoded() -> bytes:
        if encoding in ("UTF-8", "ISO-8859-1", "US-ASCII"):
            return word(d, broken=d.flag())
        return word(d).decode().encode(encoding, "ignore") if d.flag(0.9) else b""

    options = {"errors": d.pick(["replace", "replace", "ignore", "strict"]), "replacement_char": d.pick([63, 65533])}
    options |= {"input_encoding": encoding, "replace_control_characters": d.flag(0.3)}
    if op == "UnicodeTranscode":
        options["output_encoding"] = d.pick(["UTF-8", "UTF-16-BE", "UTF-32-BE"])
    return call(op, fed(d, array_of(d.shape(0, 2), encoded)), **options)


@hosted("UnicodeEncode")
def encoding_text(d: Draw, op: str) -> Any:
    splits = row_splits(d, d.int(1, 4))
    codes = [
        d.pick([0, 65, 233, 0x65E5, 0x1F642] * 3 + [0xD800, 0xFDD0, 0xFFFE, 0x110000, -1]) for _ in range(splits[-1])
    ]
    options = {"errors": d.pick(["replace", "ignore", "strict"]), "replacement_char": d.pick([63, 65533])}
    form = d.pick(["UTF-8", "UTF-16-BE", "UTF-32-BE"])
    return call(op, d.feed(np.array(codes, np.int32)), d.feed(splits), output_encoding=form, **options)


@hosted("UnicodeScript")
def scripts(d: Draw, op: str) -> Any:
    blocks = [(-1, 0x52F), (0, 0xFFFF), (0x10000, 0x1FFFF), (0x20000, 0x33FFF), (0x10FFFF, 0x110001)]
    return call(op, d.feed(np.array([d.int(*d.pick(blocks)) for _ in range(40)], np.int32)))


@hosted("Unique DenseToSparseSetOperation ListDiff")
def telling_strings_apart(d: Draw, op: str) -> Any:
    if op == "DenseToSparseSetOperation":
        how = d.pick(["a-b", "b-a", "intersection", "union"])
        return call(op, values_of(d, "string", [2, 4]), *sparse_matrix(d, "string", 2), set_operation=how)
    lists = [values_of(d, "string", [d.int(0, 8)]) for _ in range(2 if op == "ListDiff" else 1)]
    return call(op, *lists)
