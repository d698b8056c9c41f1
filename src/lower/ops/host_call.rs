//! Emitting a call to a kernel of `host/`.

use super::common::*;
use super::extensions::node_attrs;
use crate::host;
use crate::ir::builder::values;
use crate::ir::{Attr, Attrs, Op, TensorType, Type};
use crate::lower::context::InputValues;
use crate::tensor::Tensor;
use crate::tf::{Edge, Node, Shape};

pub struct HostCall<'a> {
    n: Site<'a>,
    kernel: &'a str,
    settings: Attrs,
}

pub fn host<'a>(n: Site<'a>, kernel: &'a str) -> HostCall<'a> {
    HostCall { n, kernel, settings: Attrs::new() }
}

/// A call to the kernel of the node's own name, with these of its attributes as settings.
pub fn own_kernel<'a>(n: Site<'a>, attributes: &[&str]) -> HostCall<'a> {
    host(n, &n.node.op).following(attributes)
}

/// A vector of as many elements as the kernel makes.
pub fn any_length(dtype: DType) -> TensorType {
    TensorType::new(dtype, [Dim::Unknown])
}

/// The indices and the dense shape of a sparse tensor of this rank.
pub fn sparse_position_types(rank: usize) -> [TensorType; 2] {
    [TensorType::new(DType::I64, [Dim::Unknown, Dim::Static(rank as i64)]), TensorType::fixed(DType::I64, &[rank])]
}

impl<'a> HostCall<'a> {
    pub fn following(mut self, attributes: &[&str]) -> Self {
        self.n.follows(attributes);
        for (name, value) in node_attrs(&self.n).iter().filter(|(name, _)| attributes.contains(name)) {
            self.settings.set(name.to_owned(), value.clone());
        }
        self
    }

    pub fn with(self, name: &'static str, value: impl Into<Attr>) -> Self {
        Self { settings: self.settings.with(name, value), ..self }
    }

    pub fn with_settings(self, settings: Attrs) -> Self {
        Self { settings, ..self }
    }

    /// An element for each of the first operand's.
    pub fn map(self, operands: &[Expr<'a>], dtype: DType) -> Result<Expr<'a>> {
        self.one(operands, TensorType::new(dtype, operands[0].shape()))
    }

    pub fn one(self, operands: &[Expr<'a>], result: TensorType) -> Result<Expr<'a>> {
        self.all(operands, [result]).map(|[only]| only)
    }

    pub fn all<const N: usize>(self, operands: &[Expr<'a>], results: [TensorType; N]) -> Result<[Expr<'a>; N]> {
        self.many(operands, &results)?.try_into().map_err(|_| error!(Internal, "a host call lacks a result"))
    }

    /// The kernel decides each size of `results` that is unknown. Constants give constants, however large.
    pub fn many(self, operands: &[Expr<'a>], results: &[TensorType]) -> Result<Vec<Expr<'a>>> {
        let b = self.n.b;
        let declared: Vec<Type> = results.iter().map(|ty| Type::from(ty.clone()).without_symbols()).collect();
        let fit = |known: &Vec<Tensor>| {
            known.len() == results.len() && results.iter().zip(known).all(|(ty, own)| ty.admits(own))
        };
        // A call that fails is left to fail when it runs, which in a branch may be never.
        let computed = match self.computed_now(operands, results).and_then(Result::ok).filter(fit) {
            Some(known) => known.into_iter().map(|value| b.constant(value)).collect(),
            None => b.exprs(&b.emit_unchecked(Op::host_call(self.kernel, values(operands), self.settings), declared)?),
        };
        // A reshape says which sizes are known ones, in a form that a later replay of the function keeps.
        let with_known_sizes = |(result, ty): (Expr<'a>, &TensorType)| {
            let size =
                |(own, known): (Dim, &Dim)| if known.is_unknown() || own.is_static() { own } else { known.clone() };
            result.reshape(&result.shape().into_iter().zip(&ty.shape).map(size).collect::<Vec<_>>())
        };
        Ok(computed.into_iter().zip(results).map(with_known_sizes).collect())
    }

    /// The results, with ids for their strings, if all the operands are constants.
    pub fn computed_now(&self, operands: &[Expr<'a>], results: &[TensorType]) -> Option<Result<Vec<Tensor>>> {
        let known: Vec<Tensor> = operands.iter().map(|operand| operand.as_constant()).collect::<Option<_>>()?;
        let op = Op::host_call(self.kernel, vec![], self.settings.clone());
        Some(host::run(&op, known, results, &mut self.n.context.strings.borrow_mut()))
    }

    /// One result whose rank the operands' values decide. The graph may say what it is. If it does not, the model is
    /// imported anew for each call, with its inputs as constants; where that cannot be, the shape is taken to be `usual`.
    pub fn of_any_rank(self, operands: &[Expr<'a>], dtype: DType, usual: Option<Vec<Dim>>) -> Result<Expr<'a>> {
        let n = self.n;
        match self.computed_now(operands, &[TensorType::new(dtype, [])]) {
            Some(Ok(known)) => return Ok(n.b.constant(known[0].clone())),
            Some(Err(error)) if !n.b.is_in_region() => return Err(error),
            _ => {}
        }
        let stated = stated_shape(n, 0);
        let can_have_values = matches!(n.context.input_values.get(), InputValues::Available | InputValues::Wanted);
        let waits_for_values = stated.is_none() && can_have_values && !n.b.is_in_region();
        if waits_for_values {
            n.context.input_values.set(InputValues::Wanted);
        }
        let shape = stated.or(usual).filter(|_| !waits_for_values).ok_or_else(|| {
            error!(Usage, "the rank of `{}` depends on the data", n.name()).hint("apply tf.ensure_shape to the result")
        })?;
        self.one(operands, TensorType::new(dtype, shape))
    }
}

/// The shape that the graph states for one of the node's outputs, on the node or on an op that takes the output.
pub fn stated_shape(n: Site, port: usize) -> Option<Vec<Dim>> {
    let recorded = |node: &Node, port: usize| -> Shape { node.shapes("_output_shapes").ok()?.get(port)?.clone() };
    let by_user = || {
        n.context.charge_for_scanning(n.activation.graph);
        let own = Edge::Node { node: n.index, port };
        let mut users = n.activation.graph.nodes.iter().filter(|user| user.inputs.first() == Some(&own));
        users.find_map(|user| match &*user.op {
            "EnsureShape" => user.shape("shape").ok()?,
            "Identity" => recorded(user, 0),
            _ => None,
        })
    };
    let shape = recorded(n.node, port).or_else(by_user)?;
    Some(shape.into_iter().map(|size| size.map_or(Dim::Unknown, Dim::Static)).collect())
}

/// The outputs of a sparse tensor that a kernel made, whose first sizes are known to be `leading`.
pub fn sparse_outputs<'a>([indices, values, shape]: [Expr<'a>; 3], leading: &[Dim]) -> Result<[Expr<'a>; 3]> {
    let rest = shape.to_dims()?.into_iter().skip(leading.len()).map(|size| size.greater(0));
    let sizes: Vec<Dim> = leading.iter().cloned().chain(rest).collect();
    Ok([indices, values.reshape(&[indices.dim(0)]), shape.b.sizes(&sizes, DType::I64)])
}

/// Something to sort by in place of `x`, whose ids say nothing of order if it holds strings.
pub fn sortable<'a>(n: Site<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
    if x.dtype() == DType::String { host(n, "StringRanks").map(&[x], DType::I32) } else { Ok(x) }
}

/// A string attribute as a scalar.
pub fn string_attribute<'a>(n: Site<'a>, name: &str) -> Result<Expr<'a>> {
    string_constant(n, n.bytes(name)?)
}

pub fn string_constant<'a>(n: Site<'a>, string: &[u8]) -> Result<Expr<'a>> {
    Ok(n.b.expr(n.context.constant(Tensor::from_strings([], [string])?)?))
}
