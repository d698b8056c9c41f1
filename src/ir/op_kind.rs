//! The op table: each op's name, arity, attributes, syntax and VHLO versions.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::op_attrs::*;
use super::op_spec::Syntax::{ComplexParts, Functional, Pairwise, Predicated, ResultOnly, Same, TupleParts};
use super::op_spec::element::{ANY, BOOL, COMPLEX, FLOAT, INEXACT, INTEGER, PER_AXIS, QUANTIZED, SIGNED};
use super::op_spec::{FIRST, OpSpec, approximate, binary, check, fixed, plain, ternary, unary, variadic};

macro_rules! ops {
    ($($(#[$doc:meta])* $variant:ident $name:literal $spec:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum OpKind {
            $($(#[$doc])* $variant,)*
        }

        impl OpKind {
            pub const ALL: &[OpKind] = &[$(Self::$variant,)*];

            /// The name with its dialect.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub const fn spec(self) -> &'static OpSpec {
                const SPECS: &[OpSpec] = &[$($spec,)*];
                &SPECS[self as usize]
            }
        }
    };
}

impl OpKind {
    /// The op that a file may hold under this name.
    pub fn named(name: &str) -> Option<OpKind> {
        static BY_NAME: LazyLock<FxHashMap<&str, OpKind>> = LazyLock::new(|| {
            let in_files = OpKind::ALL.iter().filter(|kind| !matches!(kind, OpKind::Assert | OpKind::Foreign));
            in_files.map(|&kind| (kind.name(), kind)).collect()
        });
        BY_NAME.get(name).copied()
    }

    /// The name without its dialect.
    pub fn mnemonic(self) -> &'static str {
        self.name().split_once('.').map_or("", |(_, mnemonic)| mnemonic)
    }

    /// Whether a portable artifact can hold the op.
    pub fn is_portable(self) -> bool {
        self == OpKind::Call || self.name().starts_with("stablehlo.")
    }
}

ops! {
    Abs "stablehlo.abs" unary(SIGNED | INEXACT);
    Add "stablehlo.add" binary(ANY | PER_AXIS);
    AfterAll "stablehlo.after_all" variadic(0).syntax(Same);
    AllGather "stablehlo.all_gather" variadic(1).any_results()
        .attrs(&[int("all_gather_dim"), GROUPS, CHANNEL, CHANNEL_TYPE, GLOBAL_IDS]).versions(&[FIRST, (1, 5)]);
    AllReduce "stablehlo.all_reduce" variadic(1).any_results().regions(1)
        .attrs(&[GROUPS, CHANNEL, CHANNEL_TYPE, GLOBAL_IDS]).versions(&[FIRST, (1, 5)]);
    AllToAll "stablehlo.all_to_all" variadic(1).any_results().attrs(ALL_TO_ALL).versions(&[FIRST, (1, 5)]);
    And "stablehlo.and" binary(BOOL | INTEGER);
    AsyncDone "stablehlo.async_done" fixed(1).versions(&[(1, 15)]);
    AsyncStart "stablehlo.async_start" variadic(0).regions(1).versions(&[(1, 15)]);
    Atan2 "stablehlo.atan2" binary(INEXACT);
    BatchNormGrad "stablehlo.batch_norm_grad" fixed(5).results(3).attrs(BATCH_NORM);
    BatchNormInference "stablehlo.batch_norm_inference" fixed(5).attrs(BATCH_NORM);
    BatchNormTraining "stablehlo.batch_norm_training" fixed(3).results(3).attrs(BATCH_NORM);
    BitcastConvert "stablehlo.bitcast_convert" plain(1);
    Broadcast "stablehlo.broadcast" plain(1).attrs(&[ints("broadcast_sizes").keyword("sizes")]);
    BroadcastInDim "stablehlo.broadcast_in_dim" plain(1).attrs(&[ints("broadcast_dimensions").keyword("dims")]);
    Case "stablehlo.case" fixed(1).any_results().any_regions();
    Cbrt "stablehlo.cbrt" approximate(&[FIRST, (1, 10)]);
    Ceil "stablehlo.ceil" unary(FLOAT | QUANTIZED);
    Cholesky "stablehlo.cholesky" fixed(1).syntax(Same).attrs(&[flag("lower").keyword("lower")]);
    Clamp "stablehlo.clamp" fixed(3).syntax(Same);
    CollectiveBroadcast "stablehlo.collective_broadcast" variadic(1).any_results()
        .attrs(&[GROUPS, CHANNEL, CHANNEL_TYPE, DYNAMIC_ROOT.since(2)]).versions(&[(0, 16), (1, 20)]);
    CollectivePermute "stablehlo.collective_permute" fixed(1)
        .attrs(&[attr("source_target_pairs", Kind::Table), CHANNEL, CHANNEL_TYPE]);
    CollectiveReduce "stablehlo.collective_reduce" variadic(1).any_results().regions(1)
        .attrs(&[GROUPS, CHANNEL, CHANNEL_TYPE, GLOBAL_IDS, DYNAMIC_ROOT]).versions(&[(1, 19)]);
    Compare "stablehlo.compare" binary(ANY).syntax(Functional).attrs(COMPARE);
    Complex "stablehlo.complex" binary(FLOAT).syntax(ComplexParts);
    Composite "stablehlo.composite" variadic(0).syntax(Functional).any_results().any_regions()
        .attrs(COMPOSITE).versions(&[(0, 19), (1, 14)]);
    Concatenate "stablehlo.concatenate" variadic(1).syntax(Functional).attrs(&[int("dimension").keyword("dim")]);
    Constant "stablehlo.constant" fixed(0).syntax(ResultOnly).attrs(&[VALUE]);
    Convert "stablehlo.convert" unary(ANY);
    Convolution "stablehlo.convolution" plain(2).attrs(CONVOLUTION);
    Cosine "stablehlo.cosine" approximate(&[FIRST, (1, 10)]);
    CountLeadingZeros "stablehlo.count_leading_zeros" unary(INTEGER);
    CreateToken "stablehlo.create_token" fixed(0).syntax(ResultOnly);
    CrossReplicaSum "stablehlo.cross-replica-sum" fixed(1).attrs(&[GROUPS]);
    CustomCall "stablehlo.custom_call" variadic(0).syntax(Functional).any_results()
        .attrs(CUSTOM_CALL).versions(&[FIRST, (1, 18)]);
    Divide "stablehlo.divide" binary(INTEGER | INEXACT);
    Dot "stablehlo.dot" plain(2).attrs(&[PRECISION.keyword("precision")]);
    DotGeneral "stablehlo.dot_general" variadic(2).syntax(Functional)
        .attrs(DOT_GENERAL).versions(&[FIRST, (1, 6), (1, 26)]);
    DynamicBroadcastInDim "stablehlo.dynamic_broadcast_in_dim" plain(2).attrs(DYNAMIC_BROADCAST);
    DynamicConv "stablehlo.dynamic_conv" fixed(3).attrs(CONVOLUTION.split_at(1).1).versions(&[FIRST, (0, 20)]);
    DynamicGather "stablehlo.dynamic_gather" fixed(3).attrs(GATHER.split_at(1).1).versions(&[FIRST, (1, 1)]);
    DynamicIota "stablehlo.dynamic_iota" plain(1).attrs(&[int("iota_dimension").keyword("dim")]);
    DynamicPad "stablehlo.dynamic_pad" plain(5);
    DynamicReshape "stablehlo.dynamic_reshape" plain(2);
    DynamicSlice "stablehlo.dynamic_slice" variadic(1).syntax(Functional)
        .attrs(&[ints("slice_sizes").keyword("sizes")]);
    DynamicUpdateSlice "stablehlo.dynamic_update_slice" variadic(2).syntax(Functional);
    Einsum "stablehlo.einsum" plain(2).attrs(&[string("einsum_config").keyword("config")]);
    Exp2 "stablehlo.exp2" unary(INEXACT).attrs(&[ACCURACY.since(1)]).versions(&[(1, 23)]);
    Exponential "stablehlo.exponential" approximate(&[FIRST, (1, 9)]);
    ExponentialMinusOne "stablehlo.exponential_minus_one" approximate(&[FIRST, (1, 10)]);
    Fft "stablehlo.fft" plain(1)
        .attrs(&[choice("fft_type", "fft_type").keyword("type"), ints("fft_length").keyword("length")]);
    Floor "stablehlo.floor" unary(FLOAT | QUANTIZED);
    Fma "stablehlo.fma" ternary(FLOAT | QUANTIZED).versions(&[(1, 24)]);
    Gather "stablehlo.gather" fixed(2).attrs(GATHER).versions(&[FIRST, (1, 1)]);
    GetDimensionSize "stablehlo.get_dimension_size" plain(1).attrs(&[int("dimension").keyword("dim")]);
    GetTupleElement "stablehlo.get_tuple_element" plain(1).attrs(&[int32("index")]);
    If "stablehlo.if" fixed(1).any_results().regions(2);
    Imag "stablehlo.imag" unary(FLOAT | COMPLEX);
    Infeed "stablehlo.infeed" fixed(1).any_results()
        .attrs(&[string("infeed_config").or(Absent::Empty), array("layout")]);
    Iota "stablehlo.iota" fixed(0).syntax(ResultOnly).attrs(&[int("iota_dimension").keyword("dim")]);
    IsFinite "stablehlo.is_finite" unary(FLOAT | QUANTIZED).syntax(Functional);
    Log "stablehlo.log" approximate(&[FIRST, (1, 10)]);
    Log2 "stablehlo.log2" unary(INEXACT).attrs(&[ACCURACY.since(1)]).versions(&[(1, 23)]);
    LogPlusOne "stablehlo.log_plus_one" approximate(&[FIRST, (1, 10)]);
    Logistic "stablehlo.logistic" approximate(&[FIRST, (1, 10)]);
    Map "stablehlo.map" variadic(1).regions(1).attrs(&[ints("dimensions")]);
    Maximum "stablehlo.maximum" binary(ANY);
    Minimum "stablehlo.minimum" binary(ANY);
    Multiply "stablehlo.multiply" binary(ANY);
    Negate "stablehlo.negate" unary(INTEGER | INEXACT);
    Not "stablehlo.not" unary(BOOL | INTEGER);
    OptimizationBarrier "stablehlo.optimization_barrier" variadic(0).any_results().syntax(Pairwise);
    Or "stablehlo.or" binary(BOOL | INTEGER);
    Outfeed "stablehlo.outfeed" variadic(1).attrs(&[string("outfeed_config").or(Absent::Empty)]);
    Pad "stablehlo.pad" plain(2).attrs(PAD);
    PartitionId "stablehlo.partition_id" fixed(0).syntax(ResultOnly);
    Popcnt "stablehlo.popcnt" unary(INTEGER);
    Power "stablehlo.power" binary(INTEGER | INEXACT);
    Real "stablehlo.real" unary(FLOAT | COMPLEX);
    RealDynamicSlice "stablehlo.real_dynamic_slice" plain(4);
    Recv "stablehlo.recv" fixed(1).any_results().attrs(TRANSFER).versions(&[FIRST, (1, 12)]);
    Reduce "stablehlo.reduce" variadic(2).syntax(Functional).any_results().regions(1).attrs(&[ints("dimensions")]);
    ReducePrecision "stablehlo.reduce_precision" unary(FLOAT | QUANTIZED)
        .attrs(&[int32("exponent_bits"), int32("mantissa_bits")]);
    ReduceScatter "stablehlo.reduce_scatter" fixed(1).regions(1)
        .attrs(&[int("scatter_dimension"), GROUPS, CHANNEL, CHANNEL_TYPE, GLOBAL_IDS]);
    ReduceWindow "stablehlo.reduce_window" variadic(2).any_results().regions(1).attrs(REDUCE_WINDOW);
    Remainder "stablehlo.remainder" binary(INTEGER | INEXACT);
    ReplicaId "stablehlo.replica_id" fixed(0).syntax(ResultOnly);
    Reshape "stablehlo.reshape" plain(1);
    Reverse "stablehlo.reverse" fixed(1).syntax(Same).attrs(&[ints("dimensions").keyword("dims")]);
    Rng "stablehlo.rng" plain(3).attrs(&[choice("rng_distribution", "rng_distribution").keyword("distribution")]);
    RngBitGenerator "stablehlo.rng_bit_generator" plain(1).results(2)
        .attrs(&[choice("rng_algorithm", "rng_algorithm").keyword("algorithm")]);
    RoundNearestAfz "stablehlo.round_nearest_afz" unary(FLOAT | QUANTIZED);
    RoundNearestEven "stablehlo.round_nearest_even" unary(FLOAT | QUANTIZED);
    Rsqrt "stablehlo.rsqrt" approximate(&[FIRST, (1, 10)]);
    Scatter "stablehlo.scatter" variadic(3).any_results().regions(1).attrs(SCATTER).versions(&[FIRST, (1, 1)]);
    Select "stablehlo.select" fixed(3).syntax(Predicated);
    SelectAndScatter "stablehlo.select_and_scatter" fixed(3).regions(2)
        .attrs(&[ints("window_dimensions"), ones("window_strides"), PADDING]);
    Send "stablehlo.send" variadic(1).attrs(TRANSFER).versions(&[FIRST, (1, 12)]);
    SetDimensionSize "stablehlo.set_dimension_size" plain(2).attrs(&[int("dimension").keyword("dim")]);
    ShiftLeft "stablehlo.shift_left" binary(INTEGER);
    ShiftRightArithmetic "stablehlo.shift_right_arithmetic" binary(INTEGER);
    ShiftRightLogical "stablehlo.shift_right_logical" binary(INTEGER);
    Sign "stablehlo.sign" unary(SIGNED | INEXACT);
    Sine "stablehlo.sine" approximate(&[FIRST, (1, 10)]);
    Slice "stablehlo.slice" plain(1).attrs(&[ints("start_indices"), ints("limit_indices"), ints("strides")]);
    Sort "stablehlo.sort" variadic(1).any_results().regions(1)
        .attrs(&[int("dimension").or(Absent::Int(-1)), flag("is_stable")]);
    Sqrt "stablehlo.sqrt" approximate(&[FIRST, (1, 10)]);
    Subtract "stablehlo.subtract" binary(INTEGER | INEXACT);
    Tan "stablehlo.tan" approximate(&[(1, 4), (1, 10)]);
    Tanh "stablehlo.tanh" approximate(&[FIRST, (1, 10)]);
    TorchIndexSelect "stablehlo.torch_index_select" fixed(2).attrs(&[int("dim"), int("batch_dims")]);
    Transpose "stablehlo.transpose" plain(1).attrs(&[ints("permutation").keyword("dims")]);
    TriangularSolve "stablehlo.triangular_solve" fixed(2).attrs(TRIANGULAR_SOLVE);
    Tuple "stablehlo.tuple" variadic(0).syntax(TupleParts);
    UnaryEinsum "stablehlo.unary_einsum" plain(1).attrs(&[string("einsum_config").keyword("config")]);
    UniformDequantize "stablehlo.uniform_dequantize" unary(QUANTIZED | PER_AXIS);
    UniformQuantize "stablehlo.uniform_quantize" unary(FLOAT | QUANTIZED | PER_AXIS);
    While "stablehlo.while" variadic(0).syntax(Pairwise).any_results().regions(2);
    Xor "stablehlo.xor" binary(BOOL | INTEGER);
    Call "func.call" variadic(0).syntax(Functional).any_results().attrs(&[attr("callee", Kind::Symbol)]);
    ChloAsinAcosKernel "chlo._asin_acos_kernel" unary(COMPLEX);
    ChloAcos "chlo.acos" unary(FLOAT | COMPLEX);
    ChloAcosh "chlo.acosh" unary(FLOAT | COMPLEX);
    ChloAsin "chlo.asin" unary(FLOAT | COMPLEX);
    ChloAsinh "chlo.asinh" unary(FLOAT | COMPLEX);
    ChloAtan "chlo.atan" unary(FLOAT | COMPLEX);
    ChloAtanh "chlo.atanh" unary(FLOAT | COMPLEX);
    ChloBesselI1e "chlo.bessel_i1e" unary(FLOAT | COMPLEX);
    ChloBroadcastAdd "chlo.broadcast_add" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastAnd "chlo.broadcast_and" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastAtan2 "chlo.broadcast_atan2" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastCompare "chlo.broadcast_compare" plain(2).attrs(BROADCAST_COMPARE);
    ChloBroadcastComplex "chlo.broadcast_complex" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastDivide "chlo.broadcast_divide" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastMaximum "chlo.broadcast_maximum" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastMinimum "chlo.broadcast_minimum" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastMultiply "chlo.broadcast_multiply" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastNextAfter "chlo.broadcast_next_after" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastOr "chlo.broadcast_or" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastPolygamma "chlo.broadcast_polygamma" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastPower "chlo.broadcast_power" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastRemainder "chlo.broadcast_remainder" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastSelect "chlo.broadcast_select" plain(3);
    ChloBroadcastShiftLeft "chlo.broadcast_shift_left" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastShiftRightArithmetic "chlo.broadcast_shift_right_arithmetic" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastShiftRightLogical "chlo.broadcast_shift_right_logical" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastSubtract "chlo.broadcast_subtract" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastXor "chlo.broadcast_xor" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloBroadcastZeta "chlo.broadcast_zeta" plain(2).attrs(&[BROADCAST_DIMENSIONS]);
    ChloConj "chlo.conj" unary(FLOAT | COMPLEX);
    ChloConstant "chlo.constant" fixed(0).syntax(ResultOnly).attrs(&[VALUE]);
    ChloConstantLike "chlo.constant_like" fixed(1).attrs(&[attr("value", Kind::Any)]);
    ChloCosh "chlo.cosh" unary(FLOAT | COMPLEX);
    ChloDigamma "chlo.digamma" unary(FLOAT);
    ChloErf "chlo.erf" unary(FLOAT);
    ChloErfInv "chlo.erf_inv" unary(FLOAT);
    ChloErfc "chlo.erfc" unary(FLOAT);
    ChloIsInf "chlo.is_inf" unary(FLOAT);
    ChloIsNegInf "chlo.is_neg_inf" unary(FLOAT);
    ChloIsPosInf "chlo.is_pos_inf" unary(FLOAT);
    ChloLgamma "chlo.lgamma" unary(FLOAT);
    ChloMulhi "chlo.mulhi" binary(INTEGER);
    ChloNextAfter "chlo.next_after" binary(FLOAT);
    ChloPolygamma "chlo.polygamma" binary(FLOAT);
    ChloRaggedDot "chlo.ragged_dot" fixed(3).attrs(RAGGED_DOT);
    ChloScan "chlo.scan" variadic(0).syntax(Functional).any_results().regions(1).attrs(SCAN);
    ChloSinh "chlo.sinh" unary(FLOAT | COMPLEX);
    ChloSquare "chlo.square" unary(FLOAT | COMPLEX);
    ChloTan "chlo.tan" unary(FLOAT | COMPLEX);
    ChloTopK "chlo.top_k" plain(1).results(2)
        .attrs(&[int("k").keyword("k"), flag("is_stable").or(Absent::Unset).keyword("is_stable")]);
    ChloZeta "chlo.zeta" binary(FLOAT);
    CheckExpectEq "check.expect_eq" check(2);
    CheckExpectEqConst "check.expect_eq_const" check(1).attrs(&[VALUE]);
    CheckExpectAlmostEq "check.expect_almost_eq" check(2).attrs(&[TOLERANCE]);
    CheckExpectAlmostEqConst "check.expect_almost_eq_const" check(1).attrs(&[VALUE, TOLERANCE]);
    CheckExpectClose "check.expect_close" check(2).attrs(EXPECT_CLOSE);
    CheckExpectSerializedEq "check.expect_serialized_eq" check(1)
        .attrs(&[string("probe_id").keyword("probe_id"), int("iteration").or(Absent::Int(0)).keyword("iter")]);
    RunParallel "interpreter.run_parallel" variadic(0).any_results()
        .attrs(&[attr("programs", Kind::Array), array("infeed")]);
    /// One of TensorFlow's checks on values: fails with `message` unless its scalar operand is true.
    /// It exists only in IR that is run, and is never written.
    Assert "tfinspect.assert" variadic(1).results(0);
    /// Any other op; [`super::Op::name`] has its name.
    Foreign "" variadic(0).any_results().any_regions();
}
