"""Element-wise ops, reductions, linear algebra, transforms, random numbers and quantization."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .draw import ALL_FLOATS, ANY, COMPLEX, FLOATS, INDICES, INTEGERS, NUMBERS, REALS, SIGNED, Draw, call, recipe

UNARY = """Abs Neg Sign Square Reciprocal Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Tanh Sigmoid Floor Ceil Round Rint
IsFinite IsInf IsNan Acos Acosh Asin Asinh Atan Atanh Cosh Sinh Erf Erfc Relu Relu6 LeakyRelu Elu Selu Softplus
Softsign Invert PopulationCount ZerosLike OnesLike L2Loss"""
BINARY = """AddV2 Sub Mul RealDiv Div Mod TruncateMod TruncateDiv FloorDiv FloorMod Pow Maximum Minimum
SquaredDifference Atan2 DivNoNan MulNoNan Xdivy Xlogy Xlog1py NextAfter Equal NotEqual Less LessEqual Greater
GreaterEqual BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift"""
GRADIENTS = """SigmoidGrad TanhGrad SqrtGrad RsqrtGrad ReciprocalGrad ReluGrad Relu6Grad LeakyReluGrad EluGrad SeluGrad
SoftplusGrad SoftsignGrad ApproximateEqual"""


def unary(d: Draw) -> Any:
    name = d.pick(UNARY.split())
    # The kernel of Round gives 0 for every integer, which tf.round hides by not calling it.
    return call(
        name, d.tensor(d.pick(ALL_FLOATS if name == "Round" else NUMBERS + FLOATS * 2), d.shape(), special=True)
    )


def binary(d: Draw) -> Any:
    dtype, shape = d.pick(NUMBERS + FLOATS), d.shape()
    sides = [d.tensor(dtype, size, -9, 9, special=True) for size in (shape, d.broadcastable(shape))]
    return call(d.pick(BINARY.split()), *sides[:: d.pick([1, -1])])


@recipe
def elementwise(d: Draw) -> Any:
    return d.pick([unary, binary])(d)


recipe(unary)
recipe(binary)


@recipe
def gradient_op(d: Draw) -> Any:
    dtype, shape = d.pick(FLOATS + COMPLEX), d.shape()
    # Whether a complex division by zero gives infinities or NaNs is unspecified.
    low = 0.1 if dtype in COMPLEX else -3
    return call(d.pick(GRADIENTS.split()), d.tensor(dtype, shape, low), d.tensor(dtype, shape, -7, 7))


@recipe
def special_function(d: Draw) -> Any:
    dtype, shape = d.pick(FLOATS), d.shape()
    ranges: dict[str, Any] = {
        "Erfinv": [(-1.1, 1.1)],
        "Ndtri": [d.pick([(-0.1, 1.1), (0, 1e-20)])],
        "Lgamma": [(0.1, 30)],
        "Digamma": [(0.1, 30)],
        "Zeta": [(1.1, 6), (0.1, 9)],
        "Igamma": [(-1, 20), (-1, 30)],
        "Igammac": [(-1, 20), (-1, 30)],
        "Betainc": [(-1, 12), (-1, 12), (-0.1, 1.1)],
        **{f"Bessel{kind}": [(-20, 20)] for kind in ("I0", "I0e", "I1", "I1e")},
    }
    name = d.pick(list(ranges))
    return call(name, *(d.tensor(dtype, shape, *bounds) for bounds in ranges[name]))


@recipe
def complex_parts(d: Draw) -> Any:
    x = d.tensor(d.pick(COMPLEX), d.shape())
    return tf.math.real(x), tf.math.imag(x), tf.abs(x), tf.math.angle(x), tf.math.conj(x)


@recipe
def cast(d: Draw) -> Any:
    to = d.pick(ANY)
    x = d.tensor(d.pick(ANY), d.shape(), 0 if to[0] == "u" else -100, 100)
    return call("Cast", x, DstT=tf.as_dtype(to), Truncate=d.flag(0.2))


@recipe
def bitcast(d: Draw) -> Any:
    x = d.tensor(d.pick([*INTEGERS, "float32", "complex64"]), [*d.shape(0, 2), d.pick([2, 4])], 0, 99, static=True)
    return tf.bitcast(x, d.pick(INTEGERS))


@recipe
def choose(d: Draw) -> Any:
    dtype, shape = d.pick(REALS), d.shape()
    x, y, z = (d.tensor(dtype, shape) for _ in range(3))
    rows = d.tensor("bool", d.pick([shape, shape[:1], []]))
    broadcast = tf.where(d.tensor("bool", d.broadcastable(shape)), x, d.tensor(dtype, d.broadcastable(shape)))
    return call("Select", rows, x, y), broadcast, call("ClipByValue", x, y, tf.maximum(y, z)), tf.add_n([x, y, z])


@recipe
def reduction(d: Draw) -> Any:
    name = d.pick(["Sum", "Prod", "Max", "Min", "Mean", "All", "Any", "EuclideanNorm"])
    shape = d.shape(0, 3 if name == "Prod" else 4)
    x = d.tensor("bool" if name[0] == "A" else d.pick(NUMBERS), shape, -2, 2, special=name[0] == "M")
    axes = [axis - d.pick([0, len(shape)]) for axis in range(len(shape)) if d.flag()]
    return call(name, x, tf.constant(axes, d.pick(INDICES)), keep_dims=d.flag())


@recipe
def ranking(d: Draw) -> Any:
    x, shape = d.any(REALS, 1)
    name = d.pick(["ArgMax", "ArgMin", "TopKV2", "NthElement"])
    if name == "TopKV2":
        return call(name, x, d.maybe_fed(d.int(0, shape[-1])))
    if name == "NthElement":
        return call(name, x, d.maybe_fed(d.int(0, 3)), reverse=d.flag())
    return call(name, x, d.axis(len(shape)), output_type=tf.as_dtype(d.pick(INDICES)))


@recipe
def running(d: Draw) -> Any:
    name = d.pick(["Cumsum", "Cumprod", "CumulativeLogsumexp"])
    shape = [300, 2] if name == "Cumsum" and d.flag(0.2) else d.shape(1)
    x = d.tensor(d.pick(FLOATS + INDICES + COMPLEX), shape)
    return call(name, x, d.axis(len(shape)), exclusive=d.flag(), reverse=d.flag())


@recipe
def segments(d: Draw) -> Any:
    x, shape = d.any(FLOATS + INDICES, 1, 3)
    kind = d.pick(["Sum", "Prod", "Max", "Min"])
    ids = d.feed(np.sort(d.numbers.integers(0, 4, shape[0])).astype(d.pick(INDICES)))
    if d.flag():
        return call(f"UnsortedSegment{kind}", x, d.indices(shape[: d.int(1, len(shape))], 4, low=-1), d.maybe_fed(5))
    return call(f"Segment{kind}V2", x, ids, 5) if d.flag() else call(f"Segment{d.pick([kind, 'Mean'])}", x, ids)


@recipe
def sparse_segments(d: Draw) -> Any:
    shape, count, name = d.shape(1, 3, False), d.int(1, 6), "SparseSegment" + d.pick(["Sum", "Mean", "SqrtN"])
    x, ids = d.tensor(d.pick(FLOATS), shape), d.feed(np.sort(d.numbers.integers(0, shape[0], count)).astype("int32"))
    suffix, *rest = d.pick([("",), ("WithNumSegments", 6), ("Grad", 6)])
    return call(name + str(suffix), x, d.indices([count], shape[0]), ids, *rest)


@recipe
def counting(d: Draw) -> Any:
    shape, dtype = d.shape(1, 2), d.pick(FLOATS + INDICES)
    values, weights = d.indices(shape, 6, "int32"), d.tensor(dtype, d.pick([shape, [0]]))
    x = d.tensor(d.pick(FLOATS), shape)
    return (
        call("Bincount", values, d.maybe_fed(5), weights),
        call("DenseBincount", values, 4, weights, binary_output=d.flag()),
        call("HistogramFixedWidth", x, tf.constant([-2.03, 1.51], x.dtype), 5),
        call("Bucketize", x, boundaries=[-1.0, 0.0, 0.5, 2.0]),
    )


@recipe
def matrix_product(d: Draw) -> Any:
    dtype, batch, (m, k, n) = d.pick(ALL_FLOATS + INDICES + COMPLEX), d.shape(0, 2), d.ints(3, 0, 4)
    flip_a, flip_b = d.flag(), d.flag()
    a = d.tensor(dtype, d.broadcastable(batch) + ([k, m] if flip_a else [m, k]))
    b = d.tensor(dtype, d.broadcastable(batch) + ([n, k] if flip_b else [k, n]))
    if not batch and d.flag():
        return call("MatMul", a, b, transpose_a=flip_a, transpose_b=flip_b)
    return call("BatchMatMulV2", a, b, adj_x=flip_a, adj_y=flip_b)


@recipe
def einsum(d: Draw) -> Any:
    sizes, dtype, batch = dict(zip("abcd", d.ints(4, 1, 3))), d.pick(FLOATS + INDICES), d.ints(d.int(0, 2), 1, 3)
    terms = ["".join(d.pick("abcd") for _ in range(d.int(0, 3))) for _ in range(d.int(1, 2))]
    letters = sorted(set("".join(terms)))
    output = "".join(d.pick(letters) for _ in range(d.int(0, 3) if letters else 0))
    inputs = [d.tensor(dtype, d.broadcastable(batch) + [sizes[letter] for letter in term]) for term in terms]
    return call("Einsum", inputs, equation=",".join("..." + term for term in terms) + f"->{output}...")


@recipe
def diagonals(d: Draw) -> Any:
    shape, dtype = d.shape(2, 4, False), d.pick(FLOATS + INDICES)
    x, k = d.tensor(dtype, shape), sorted(d.ints(2, 1 - shape[-2], shape[-1] - 1))
    align, fill = d.pick(["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]), tf.constant(7, dtype)
    part = call("MatrixDiagPartV3", x, k, fill, align=align)
    rows, columns = d.pick([(-1, -1), (shape[-2], -1), (-1, shape[-1]), tuple(shape[-2:])])
    return (
        part,
        call("MatrixDiagV3", part, k, rows, columns, fill, align=align),
        call("MatrixSetDiagV3", x, part + 1, k, align=align),
        call("MatrixBandPart", x, d.maybe_fed(d.int(-1, shape[-2])), d.maybe_fed(d.int(-1, shape[-1]))),
        call("DiagPart", call("Diag", d.tensor(dtype, d.ints(2, 1, 3)))),
    )


@recipe
def factorisation(d: Draw) -> Any:
    dtype, batch, (n, m) = d.pick(FLOATS + COMPLEX), d.ints(d.int(0, 2), 1, 2), d.ints(2, 1, 4)
    wide = d.tensor(dtype, [*batch, n, m], static=True)
    square = d.tensor(dtype, [*batch, n, n], -1, 1) + tf.reverse(tf.eye(n, dtype=dtype) * 5, [0])
    definite = tf.matmul(square, square, adjoint_b=True)
    triangle = d.tensor(dtype, [*d.broadcastable(batch), n, n], 1, 2)
    bands = d.tensor(dtype, [*batch, 3, n], -1, 1) + tf.constant([[0], [4], [0]], dtype)

    def rebuilt_from_svd() -> Any:
        s, u, v = call("Svd", wide, full_matrices=d.flag())
        return s, tf.matmul(u[..., : min(n, m)] * s[..., None, :], v[..., : min(n, m)], adjoint_b=True)

    def rebuilt_from_eigenvectors() -> Any:
        e, v = call("SelfAdjointEigV2", square)
        return e, tf.matmul(v * e[..., None, :], v, adjoint_b=True)

    choices = [
        lambda: call("Cholesky", definite),
        lambda: call("MatrixInverse", square, adjoint=d.flag()),
        lambda: call("MatrixSolve", square, wide, adjoint=d.flag()),
        lambda: call("MatrixTriangularSolve", triangle, wide, lower=d.flag(), adjoint=d.flag()),
        lambda: (call("MatrixDeterminant", square), *call("LogMatrixDeterminant", square), *call("Lu", square)),
        lambda: call("Qr", wide, full_matrices=d.flag()),
        lambda: call("MatrixSolveLs", wide, square, tf.constant(0.5, tf.float64)),
        lambda: call("TridiagonalSolve", bands, wide),
        lambda: call("TridiagonalMatMul", *tf.split(bands, 3, -2), wide),
        rebuilt_from_svd,
        rebuilt_from_eigenvectors,
    ]
    return d.pick(choices)()


@recipe
def fourier(d: Draw) -> Any:
    rank, is_double = d.int(1, 3), d.flag()
    suffix, shape = ["", "2D", "3D"][rank - 1], d.ints(rank + d.int(0, 1), 2, 6)
    if d.flag():
        return call(d.pick(["FFT", "IFFT"]) + suffix, d.tensor(COMPLEX[is_double], shape, static=True))
    lengths, x = [d.int(1, size) for size in shape[-rank:]], d.tensor(FLOATS[1 + is_double], shape)
    spectrum = call(f"RFFT{suffix}", x, lengths, Tcomplex=tf.as_dtype(COMPLEX[is_double]))
    return spectrum, call(f"IRFFT{suffix}", spectrum * spectrum, lengths, Treal=x.dtype)


@recipe
def stateless_random(d: Draw) -> Any:
    shape, seed = d.maybe_fed(d.shape(0, 3)), d.feed(np.array(d.ints(2, -99, 2**30), d.pick(INDICES)), static=True)
    name = d.pick(["RandomUniform", "RandomNormal", "TruncatedNormal", "RandomUniformInt", "RandomUniformFullInt"])
    source = [seed] if d.flag() else [*call("StatelessRandomGetKeyCounter", seed), 1]
    full_name = f"Stateless{name}{'V2' * (len(source) > 1)}"
    if name == "RandomUniformInt":
        dtype = d.pick(INDICES)
        return call(full_name, shape, *source, tf.constant(d.int(-50, 0), dtype), tf.constant(d.int(1, 10**9), dtype))
    dtypes = [*INDICES, "uint32", "uint64"] if "Int" in name else ALL_FLOATS
    return call(full_name, shape, *source, dtype=tf.as_dtype(d.pick(dtypes)))


@recipe
def fake_quantize(d: Draw) -> Any:
    shape = d.shape(1, 4, False)
    x, gradient = d.tensor("float32", shape, static=True), d.tensor("float32", shape)
    grid = {"num_bits": d.int(2, 8), "narrow_range": d.flag()}
    kind = d.pick(["Args", "Vars", "VarsPerChannel"])
    extent = shape[-1:] if kind == "VarsPerChannel" else []
    low, high = d.tensor("float32", extent, -3, 0.5, static=True), d.tensor("float32", extent, 0.6, 3, static=True)
    ends, more = ([], {"min": d.real(-3, 0.5), "max": d.real(0.6, 3)}) if kind == "Args" else ([low, high], {})
    name = f"FakeQuantWithMinMax{kind}"
    return call(name, x, *ends, **grid, **more), call(f"{name}Gradient", gradient, x, *ends, **grid, **more)


@recipe
def quantize_by_range(d: Draw) -> Any:
    shape = d.shape(1, 3, False)
    axis = d.int(-1, len(shape) - 1)
    x, extent = d.tensor("float32", shape, static=True), [shape[axis]] * (axis >= 0)
    low, high = d.tensor("float32", extent, -3, 0.5, static=True), d.tensor("float32", extent, 0.6, 3, static=True)
    options: dict[str, Any] = {"axis": axis, "narrow_range": d.flag()}
    if d.flag(0.4):
        options |= {
            "signed_input": d.flag(),
            "range_given": d.flag(),
            "round_mode": d.pick(["HALF_TO_EVEN", "HALF_UP"]),
        }
        return call(d.pick(["QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4"]), x, low, high, num_bits=5, **options)
    kind, storage = d.pick([(tf.qint8, tf.int8), (tf.quint8, tf.uint8)])
    options["mode"] = d.pick(["MIN_COMBINED", "MIN_FIRST", "SCALED"])
    levels, low, high = call("QuantizeV2", x, low, high, T=kind, **options)
    return tf.bitcast(levels, storage), low, high, call("Dequantize", levels, low, high, **options)


def _limits(bits: int, *sides: str) -> dict[str, int]:
    ends = {"min": -(2 ** (bits - 1)), "max": 2 ** (bits - 1) - 1}
    return {f"{side}quantization_{end}_val": value for side in sides for end, value in ends.items()}


@recipe
def uniform_quantized(d: Draw) -> Any:
    def parameters(*extent: int) -> list[Any]:
        return [d.tensor("float32", extent, 0.02, 0.1, static=True), d.tensor("int32", extent, -9, 9, static=True)]

    def levels(*shape: int) -> Any:
        return tf.bitcast(d.tensor("int8", shape, -127, 127, static=True), tf.qint8)

    is_convolution, per_feature = d.flag(), d.flag()
    shapes = ([2, 2, 5, 4], [3, 2, 2, 3]) if is_convolution else ([2, 4], [4, 3])
    name = "UniformQuantized" + ("Convolution" if is_convolution else "Dot")
    options: dict[str, Any] = {"rhs_quantization_axis": int(not is_convolution) if per_feature else -1}
    if is_convolution:
        options |= {"padding": d.pick(["SAME", "VALID"]), "window_strides": d.ints(2, 1, 2)}
        options |= {"lhs_dilation": d.ints(2, 1, 2), "rhs_dilation": [d.int(1, 2), 1]}
    x, weights, scales = d.tensor("float32", shapes[0], static=True), levels(*shapes[1]), parameters(*[3] * per_feature)
    hybrid = call(f"{name}Hybrid", x, weights, *scales, Tout=tf.float32, **_limits(8, "rhs_"), **options)
    own, out = parameters(), parameters()
    q = call("UniformQuantize", x, *own, Tout=tf.qint8, **_limits(8, ""))
    options |= _limits(8, "lhs_", "rhs_") | _limits(32, "output_")
    sums = call(name, q, weights, *own, *scales, *out, Tout=tf.qint32, **options)
    twice = call("UniformQuantizedAdd", sums, sums, *out, *own, *parameters(), **_limits(32, "lhs_", "rhs_", "output_"))
    limits = _limits(32, "input_") | _limits(8, "output_")
    narrow = call("UniformRequantize", twice, *out, *own, Tout=tf.qint8, **limits)
    return (
        hybrid,
        tf.bitcast(twice, tf.int32),
        call("UniformDequantize", narrow, *own, Tout=tf.float32, **_limits(8, "")),
    )


@recipe
def integer_edges(d: Draw) -> Any:
    dtype, shape = d.pick(SIGNED), d.shape()
    x, y = (d.feed(d.numbers.integers(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, shape).astype(dtype)) for _ in "xy")
    return x * y, x + y, x // (y | 1), x % (y | 1), (x * 3) // 3, tf.cast(x, d.pick(INTEGERS)), x - y < 0
