//! The `Xla*` ops, most of which are one StableHLO op.

use super::common::*;
use super::control::call_on_tensors;
use super::convolution::{Axes, Convolution};
use crate::ir::builder::{Direction, Padding, Window, values};
use crate::ir::{Attr, Attrs, Op, OpKind, Region, TensorType, Type};
use crate::tf::proto;

pub const RULES: &[Rule] = &[
    one("XlaSharding XlaSetBound", |n| Ok(n.input(0))),
    many("XlaOptimizationBarrier", |n| emit(n, OpKind::OptimizationBarrier, &n.inputs_from(0), Attrs::new(), vec![])),
    one("XlaReplicaId", |n| Ok(n.b.int(DType::I32, 0))).limits("one replica"),
    many("XlaBroadcastHelper", |n| {
        let ([lhs, rhs], axes) = (n.inputs(), n.const_axes(2, n.input(0).rank().max(n.input(1).rank()))?);
        let rank = if axes.is_empty() { 0 } else { lhs.rank().max(rhs.rank()) };
        let raised = |x: Expr<'_>| {
            let (x, size) =
                (n.b.expr(x.value), |axis| axes.iter().position(|&own| own == axis).map_or(Dim::ONE, |own| x.dim(own)));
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
        Ok(n.b.op(OpKind::DynamicSlice, &operands, Attrs::new().with("slice_sizes", n.const_ints(2)?), None))
    }),
    one("XlaDynamicUpdateSlice", |n| Ok(n.input(0).update_slice(n.input(1), &n.input(2).to_dims()?))),
    one("XlaGather", |n| {
        let d: proto::IndexingAxes = proto::decode(n.bytes("dimension_numbers")?)?;
        let names = [
            "offset_dims",
            "collapsed_slice_dims",
            "start_index_map",
            "operand_batching_dims",
            "start_indices_batching_dims",
        ];
        Ok(n.input(0).gather_with(n.input(1), indexing_attrs(d, names), &n.sizes(2)?))
    }),
    many("XlaScatter", |n| {
        let d: proto::IndexingAxes = proto::decode(n.bytes("dimension_numbers")?)?;
        let names = [
            "update_window_dims",
            "inserted_window_dims",
            "scatter_dims_to_operand_dims",
            "input_batching_dims",
            "scatter_indices_batching_dims",
        ];
        emit(
            n,
            OpKind::Scatter,
            &n.inputs::<3>(),
            indexing_attrs(d, names),
            vec![region(n, "update_computation", &[n.input(0); 2])?],
        )
    }),
    one("XlaPad", |n| {
        let (low, high, interior) = (n.input(2).to_dims()?, n.input(3).to_dims()?, n.sizes(4)?);
        let padding =
            low.into_iter().zip(high).zip(interior).map(|((low, high), interior)| Padding { low, high, interior });
        Ok(n.input(0).pad(n.input(1), &padding.collect::<Vec<_>>()))
    }),
    many("XlaReduce XlaVariadicReduce XlaVariadicReduceV2", |n| {
        let inputs = n.inputs_from(0);
        let attrs = Attrs::new().with("dimensions", n.ints("dimensions_to_reduce")?.to_vec());
        emit(n, OpKind::Reduce, &inputs, attrs, vec![region(n, "reducer", &inputs)?])
    }),
    many("XlaReduceWindow", |n| {
        let names = ["window_dimensions", "window_strides", "base_dilations", "window_dilations"];
        emit(
            n,
            OpKind::ReduceWindow,
            &n.inputs::<2>(),
            window_attrs(n, 2, &names)?,
            vec![region(n, "computation", &n.inputs::<2>())?],
        )
    }),
    many("XlaSelectAndScatter", |n| {
        let regions = vec![region(n, "select", &[n.input(0); 2])?, region(n, "scatter", &[n.input(0); 2])?];
        emit(
            n,
            OpKind::SelectAndScatter,
            &[0, 4, 5].map(|position| n.input(position)),
            window_attrs(n, 1, &["window_dimensions", "window_strides"])?,
            regions,
        )
    }),
    one("XlaReducePrecision", |n| {
        let bits = |name| n.int(name).map(|bits| Attr::Int(bits, DType::I32));
        let attrs =
            Attrs::new().with("exponent_bits", bits("exponent_bits")?).with("mantissa_bits", bits("mantissa_bits")?);
        Ok(n.b.op(OpKind::ReducePrecision, &[n.input(0)], attrs, None))
    }),
    many("XlaSort XlaKeyValueSort", |n| {
        Ok(n.b.sort(&n.inputs_from(0), n.input(0).axis(-1)?, |args| args[0].compare_total(Direction::Lt, args[1])))
    }),
    many("XlaVariadicSort", |n| {
        let inputs = &n.inputs_from(0)[..n.items.len() - 1];
        let attrs = Attrs::new().with("dimension", n.const_int(inputs.len())?).with("is_stable", n.bool("is_stable")?);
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
            1 => "PHILOX",
            2 => "THREE_FRY",
            3 => "DEFAULT",
            other => bail!(Unsupported, "`algorithm` is {other}"),
        };
        let types = [
            n.input(1).ty(),
            TensorType::new(n.dtype("dtype")?, n.const_ints(2)?.into_iter().map(Dim::Static).collect::<Vec<_>>()),
        ];
        let op = Op::new(
            OpKind::RngBitGenerator,
            [n.input(1).value],
            Attrs::new().with("rng_algorithm", Attr::Enum("rng_algorithm", algorithm)),
        );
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
    Ok(n.b.scalar_region(&dtypes, |args| {
        call_on_tensors(n, function, args).unwrap_or_else(|error| vec![n.b.fail(error)])
    }))
}

pub fn positions(axes: &[i64]) -> Vec<usize> {
    axes.iter().map(|&axis| axis as usize).collect()
}

fn indexing_attrs(d: proto::IndexingAxes, names: [&'static str; 5]) -> Attrs {
    let lists = [d.window, d.dropped, d.index_map, d.operand_batch, d.index_batch];
    let given =
        names.into_iter().zip(lists).enumerate().filter(|(position, (_, list))| *position < 3 || !list.is_empty());
    given.fold(Attrs::new().with("index_vector_dim", d.index_vector), |attrs, (_, (name, list))| attrs.with(name, list))
}

fn edges(n: Site, position: usize) -> Result<Vec<Padding>> {
    Ok(Padding::pairs(&n.dims(position)?))
}

/// The lists `names` from the inputs at `first`, and the padding from the input after them.
fn window_attrs(n: Site, first: usize, names: &[&'static str]) -> Result<Attrs> {
    let padding = Window::padding_attr(&edges(n, first + names.len())?)
        .ok_or_else(|| error!(Unsupported, "`padding` must be a constant"))?;
    names.iter().zip(first..).try_fold(Attrs::new().with("padding", padding), |attrs, (&name, position)| {
        Ok(attrs.with(name, n.const_ints(position)?))
    })
}

/// The two sides of a product, in one type, and the result's type.
fn factors(n: Site) -> Result<([Expr; 2], DType)> {
    let (dtype, [lhs, rhs]) = (n.dtype(if n.op.ends_with("V2") { "preferred_element_type" } else { "T" })?, n.inputs());
    Ok((if lhs.dtype() == rhs.dtype() { [lhs, rhs] } else { [lhs.convert(dtype), rhs.convert(dtype)] }, dtype))
}

fn convolution(n: Site) -> Result<Expr> {
    let d: proto::ConvolutionAxes = proto::decode(n.bytes("dimension_numbers")?)?;
    let mut padding = edges(n, 3)?;
    padding.iter_mut().zip(n.const_ints(4)?).for_each(|(edges, gap)| edges.interior = Dim::Static(gap) - 1);
    let convolution = Convolution {
        input: Axes::new(d.input_batch, d.input_feature, &d.input_spatial),
        kernel: Axes::new(d.kernel_output_feature, d.kernel_input_feature, &d.kernel_spatial),
        output: Axes::new(d.output_batch, d.output_feature, &d.output_spatial),
        strides: n.const_ints(2)?,
        padding,
        kernel_dilations: n.const_ints(5)?,
        feature_groups: n.const_int(6)?,
        batch_groups: if n.has("batch_group_count") { n.int("batch_group_count")? } else { 1 },
    };
    let ([lhs, rhs], dtype) = factors(n)?;
    Ok(convolution.apply(lhs, rhs, TensorType::new(dtype, vec![Dim::Unknown; lhs.rank()])))
}
