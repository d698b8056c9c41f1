//! The `Xla*` ops, most of which are one StableHLO op.

use super::common::*;
use crate::ir::builder::{ConvAxes, Convolution, Direction, Padding, values};
use crate::ir::views::{
    AlongAxes, BitGenerator, FloatBits, GatherDims, PoolWindow, RngAlgorithm, ScatterDims, SliceSizes, Sorting,
};
use crate::ir::{Attrs, Op, OpKind, Region, TensorType, Type};
use crate::tf::proto;

pub const RULES: &[Rule] = &[
    one("XlaSharding XlaSetBound", |n| Ok(n.input(0))),
    many("XlaOptimizationBarrier", |n| emit(n, OpKind::OptimizationBarrier, &n.inputs_from(0), Attrs::new(), vec![])),
    one("XlaReplicaId", |n| Ok(n.b.int(DType::I32, 0))).limits("one replica"),
    many("XlaBroadcastHelper", |n| {
        let [lhs, rhs] = n.inputs();
        let axes = n.const_axes(2, n.input(0).rank().max(n.input(1).rank()))?;
        let rank = if axes.is_empty() { 0 } else { lhs.rank().max(rhs.rank()) };
        let raised = |x: Expr<'_>| {
            let x = n.b.expr(x.value);
            let size = |axis| axes.iter().position(|&own| own == axis).map_or(Dim::ONE, |own| x.dim(own));
            if x.rank() >= rank { x } else { x.reshape(&(0..rank).map(size).collect::<Vec<_>>()) }
        };
        Ok(vec![raised(lhs), raised(rhs)])
    }),
    one("XlaConv XlaConvV2", convolution),
    one("XlaDot XlaDotV2", |n| {
        let d: proto::DotAxes = proto::decode(n.bytes("dimension_numbers")?)?;
        let [lhs_batch, rhs_batch, lhs_inner, rhs_inner] =
            [d.lhs_batch, d.rhs_batch, d.lhs_contracting, d.rhs_contracting].map(|axes| positions(&axes));
        let ([lhs, rhs], dtype) = factors(n)?;
        Ok(lhs.dot_as(dtype, rhs, [&lhs_batch, &rhs_batch], [&lhs_inner, &rhs_inner]))
    }),
    one("XlaDynamicSlice", |n| {
        let starts = (0..n.input(0).rank()).map(|axis| n.input(1).at(0, axis as i64));
        let operands: Vec<Expr> = [n.input(0)].into_iter().chain(starts).collect();
        Ok(n.b.op(OpKind::DynamicSlice, &operands, SliceSizes { sizes: n.const_ints(2)? }.attrs(), None))
    }),
    one("XlaDynamicUpdateSlice", |n| Ok(n.input(0).update_slice(n.input(1), &n.input(2).to_dims()?))),
    one("XlaGather", |n| {
        let d: proto::IndexingAxes = proto::decode(n.bytes("dimension_numbers")?)?;
        let dims = GatherDims {
            offset_dims: positions(&d.window),
            collapsed_slice_dims: positions(&d.dropped),
            operand_batching_dims: positions(&d.operand_batch),
            indices_batching_dims: positions(&d.index_batch),
            start_index_map: positions(&d.index_map),
            index_vector_dim: d.index_vector as usize,
            ..GatherDims::default()
        };
        Ok(n.input(0).gather(n.input(1), &dims, &n.sizes(2)?))
    }),
    many("XlaScatter", |n| {
        let d: proto::IndexingAxes = proto::decode(n.bytes("dimension_numbers")?)?;
        let dims = ScatterDims {
            update_window_dims: positions(&d.window),
            inserted_window_dims: positions(&d.dropped),
            input_batching_dims: positions(&d.operand_batch),
            indices_batching_dims: positions(&d.index_batch),
            scatter_dims_to_operand_dims: positions(&d.index_map),
            index_vector_dim: d.index_vector as usize,
            ..ScatterDims::default()
        };
        emit(
            n,
            OpKind::Scatter,
            &n.inputs::<3>(),
            dims.attrs(),
            vec![region(n, "update_computation", &[n.input(0); 2])?],
        )
    }),
    one("XlaPad", |n| {
        let low = n.input(2).to_dims()?;
        let high = n.input(3).to_dims()?;
        let interior = n.sizes(4)?;
        let padding =
            low.into_iter().zip(high).zip(interior).map(|((low, high), interior)| Padding { low, high, interior });
        Ok(n.input(0).pad(n.input(1), &padding.collect::<Vec<_>>()))
    }),
    many("XlaReduce XlaVariadicReduce XlaVariadicReduceV2", |n| {
        let inputs = n.inputs_from(0);
        let attrs = AlongAxes { axes: positions(n.ints("dimensions_to_reduce")?) }.attrs();
        emit(n, OpKind::Reduce, &inputs, attrs, vec![region(n, "reducer", &inputs)?])
    }),
    many("XlaReduceWindow", |n| {
        let window = PoolWindow {
            padding: constant_edges(n, 6)?,
            sizes: n.const_ints(2)?,
            strides: n.const_ints(3)?,
            input_dilations: n.const_ints(4)?,
            window_dilations: n.const_ints(5)?,
        };
        emit(
            n,
            OpKind::ReduceWindow,
            &n.inputs::<2>(),
            window.attrs(),
            vec![region(n, "computation", &n.inputs::<2>())?],
        )
    }),
    many("XlaSelectAndScatter", |n| {
        let regions = vec![region(n, "select", &[n.input(0); 2])?, region(n, "scatter", &[n.input(0); 2])?];
        let window = PoolWindow {
            padding: constant_edges(n, 3)?,
            sizes: n.const_ints(1)?,
            strides: n.const_ints(2)?,
            ..PoolWindow::default()
        };
        emit(n, OpKind::SelectAndScatter, &[0, 4, 5].map(|position| n.input(position)), window.attrs(), regions)
    }),
    one("XlaReducePrecision", |n| {
        let attrs =
            FloatBits { exponent_bits: n.int("exponent_bits")?, mantissa_bits: n.int("mantissa_bits")? }.attrs();
        Ok(n.b.op(OpKind::ReducePrecision, &[n.input(0)], attrs, None))
    }),
    many("XlaSort XlaKeyValueSort", |n| {
        Ok(n.b.sort(&n.inputs_from(0), n.input(0).axis(-1)?, |pair| pair[0].compare_total(Direction::Lt, pair[1])))
    }),
    many("XlaVariadicSort", |n| {
        let inputs = &n.inputs_from(0)[..n.items.len() - 1];
        let attrs =
            Attrs::new().with(Sorting::AXIS, n.const_int(inputs.len())?).with(Sorting::IS_STABLE, n.bool("is_stable")?);
        emit(
            n,
            OpKind::Sort,
            inputs,
            attrs,
            vec![region(n, "comparator", &inputs.iter().flat_map(|&x| [x; 2]).collect::<Vec<_>>())?],
        )
    }),
    many("XlaRngBitGenerator", |n| {
        let algorithm = match n.const_int(0)? {
            1 => RngAlgorithm::Philox,
            2 => RngAlgorithm::ThreeFry,
            3 => RngAlgorithm::Default,
            other => bail!(Unsupported, "`algorithm` is {other}"),
        };
        let types = [
            n.input(1).ty(),
            TensorType::new(n.dtype("dtype")?, n.const_ints(2)?.into_iter().map(Dim::Static).collect::<Vec<_>>()),
        ];
        let op =
            Op::new(OpKind::RngBitGenerator, [n.input(1).value], BitGenerator { algorithm: Some(algorithm) }.attrs());
        Ok(n.b.many(op, &types.map(Type::from), 2))
    }),
];

fn emit<'a>(
    n: Site<'a>,
    kind: OpKind,
    operands: &[Expr<'a>],
    attrs: Attrs,
    regions: Vec<Region>,
) -> Result<Vec<Expr<'a>>> {
    Ok(n.b.exprs(&n.b.emit(Op { regions, ..Op::new(kind, values(operands), attrs) }, &[])?))
}

/// The function in the attribute `name`, over scalars of the types of `like`.
fn region<'a>(n: Site<'a>, name: &str, like: &[Expr<'a>]) -> Result<Region> {
    let function = n.func(name)?;
    let dtypes: Vec<DType> = like.iter().map(|x| x.dtype()).collect();
    Ok(n.b
        .scalar_region(&dtypes, |args| n.call_on_tensors(function, args).unwrap_or_else(|error| vec![n.b.fail(error)])))
}

fn positions(axes: &[i64]) -> Vec<usize> {
    axes.iter().map(|&axis| axis as usize).collect()
}

fn edges(n: Site, position: usize) -> Result<Vec<Padding>> {
    Ok(Padding::pairs(&n.dims(position)?))
}

fn constant_edges(n: Site, position: usize) -> Result<Vec<[i64; 2]>> {
    Padding::static_edges(&edges(n, position)?).ok_or_else(|| error!(Unsupported, "`padding` must be a constant"))
}

/// The two sides of a product, in one type, and the result's type.
fn factors(n: Site) -> Result<([Expr; 2], DType)> {
    let dtype = n.dtype(if n.op.ends_with("V2") { "preferred_element_type" } else { "T" })?;
    let [lhs, rhs] = n.inputs();
    Ok((if lhs.dtype() == rhs.dtype() { [lhs, rhs] } else { [lhs.convert(dtype), rhs.convert(dtype)] }, dtype))
}

fn convolution(n: Site) -> Result<Expr> {
    let d: proto::ConvolutionAxes = proto::decode(n.bytes("dimension_numbers")?)?;
    let mut padding = edges(n, 3)?;
    padding.iter_mut().zip(n.const_ints(4)?).for_each(|(edges, gap)| edges.interior = Dim::Static(gap) - 1);
    let convolution = Convolution {
        input: ConvAxes::new(d.input_batch, d.input_feature, &d.input_spatial),
        kernel: ConvAxes::new(d.kernel_output_feature, d.kernel_input_feature, &d.kernel_spatial),
        output: ConvAxes::new(d.output_batch, d.output_feature, &d.output_spatial),
        strides: n.const_ints(2)?,
        padding,
        kernel_dilations: n.const_ints(5)?,
        feature_groups: n.const_int(6)?,
        batch_groups: if n.has("batch_group_count") { n.int("batch_group_count")? } else { 1 },
    };
    let ([lhs, rhs], dtype) = factors(n)?;
    Ok(convolution.apply(lhs, rhs, TensorType::new(dtype, vec![Dim::Unknown; lhs.rank()])))
}
