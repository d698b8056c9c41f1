//! Removes the sizes that depend on values, by giving each such axis room for its upper bound.
//!
//! A tensor is stored with spare places after its real ones, and its real size becomes a scalar. What the spare places
//! hold has no meaning: an op that would see them masks them first. The function's results must end up with sizes that
//! follow from the shapes of its arguments.

mod branches;
mod compute;
mod indexing;
mod layout;
mod loops;
mod padded;
mod ranges;

use rustc_hash::FxHashMap;

use super::simplify::simplified;
use crate::error::{Error, Result};
use crate::ir::builder::{Builder, Expr};
use crate::ir::views::{AlongAxis, Conventions};
use crate::ir::{Bounds, Dim, Function, Loc, Op, OpKind, Region, Type, Uses, Value};
use padded::Padded;

/// A function in which no size depends on values.
pub struct Bounded {
    pub function: Function,
    /// Whether a condition on such a size was left out, or a result's size was taken from its declaration.
    pub has_dropped_checks: bool,
}

/// Rewrites `function`, whose arguments have the symbolic `types`. `None` if no size of it depends on values.
///
/// `declared` has, for each of the first results, the sizes that the model promises; others are unknown.
pub fn bound_sizes(b: Builder, function: &Function, types: &[Type], declared: &[Vec<Dim>]) -> Result<Option<Bounded>> {
    let args = super::arguments(&b, types);
    let mut pass = Pass::new(&b, function);
    let args: Vec<Padded> = b.exprs(&args).into_iter().map(Padded::whole).collect();
    let results = pass.region(&function.body, args)?;
    if !pass.has_padded {
        return Ok(None);
    }
    let mut stored = vec![];
    for (position, result) in results.into_iter().enumerate() {
        let promised = declared.get(position).filter(|sizes| sizes.len() == result.sizes.len());
        pass.has_dropped_checks |= result.is_padded();
        let result = result.conformed(promised.map_or(&[], Vec::as_slice));
        if result.is_padded() {
            let cause = pass.causes.get(&function.body.results[position]).cloned().unwrap_or_default();
            bail!(Unsupported, "an output's size depends on values{}", at_node(&cause));
        }
        stored.push(result.stored.value);
    }
    let has_dropped_checks = pass.has_dropped_checks;
    let mut function = b.finish(&function.name, &stored)?;
    super::remove_dead_code(&mut function);
    Ok(Some(Bounded { function, has_dropped_checks }))
}

fn at_node(loc: &Loc) -> String {
    match loc {
        Loc::Name(node) => format!(", from the node `{node}` on"),
        Loc::File(_, line, _) => format!(", from line {line} on"),
        Loc::Unknown | Loc::Site(_) => String::new(),
    }
}

fn no_bound() -> Error {
    error!(Unsupported, "a size depends on values and has no known bound")
}

struct Pass<'b> {
    b: &'b Builder,
    source: &'b Function,
    uses: Uses<'b>,
    /// What each value of the source has become.
    values: FxHashMap<Value, Padded<'b>>,
    /// For a padded value of the source, the op at which its size began to depend on values.
    causes: FxHashMap<Value, Loc>,
    /// For a tensor of integers of the source, the bounds of its elements.
    ranges: FxHashMap<Value, Bounds>,
    has_padded: bool,
    has_dropped_checks: bool,
    /// Whether the error on its way out already says where it arose.
    has_placed_error: bool,
}

impl<'b> Pass<'b> {
    fn new(b: &'b Builder, source: &'b Function) -> Self {
        Self {
            b,
            source,
            uses: Uses::of(source),
            values: FxHashMap::default(),
            causes: FxHashMap::default(),
            ranges: FxHashMap::default(),
            has_padded: false,
            has_dropped_checks: false,
            has_placed_error: false,
        }
    }

    fn get(&self, values: &[Value]) -> Vec<Padded<'b>> {
        values.iter().map(|value| self.values[value].clone()).collect()
    }

    fn region(&mut self, region: &'b Region, args: Vec<Padded<'b>>) -> Result<Vec<Padded<'b>>> {
        self.values.extend(region.args.iter().copied().zip(args));
        for op in &region.ops {
            let outer = self.b.locate(op.loc.clone());
            let results = self.op(op);
            self.b.locate(outer);
            let results = self.b.status().and(results).map_err(|error| self.placed(error, op))?;
            self.define(op, results);
        }
        Ok(self.get(&region.results))
    }

    fn placed(&mut self, error: Error, op: &Op) -> Error {
        if std::mem::replace(&mut self.has_placed_error, true) {
            return error;
        }
        Error::new(error.kind(), format!("{}{}", error.message(), at_node(&op.loc)))
    }

    fn define(&mut self, op: &Op, results: Vec<Padded<'b>>) {
        let cause = op.operands.iter().find_map(|operand| self.causes.get(operand)).unwrap_or(&op.loc).clone();
        for (&value, result) in op.results.iter().zip(results) {
            let declared = self.source.ty(value).as_tensor().map_or(&[][..], |ty| &ty.shape);
            let result = self.with_range(op, value, result.conformed(declared));
            if result.is_padded() {
                self.has_padded = true;
                self.causes.insert(value, cause.clone());
            }
            self.values.insert(value, result);
        }
    }

    fn op(&mut self, op: &'b Op) -> Result<Vec<Padded<'b>>> {
        let operands = self.get(&op.operands);
        let declared: Vec<Type> = op.results.iter().map(|&result| self.source.ty(result).clone()).collect();
        match op.kind {
            OpKind::If | OpKind::Case => return self.branch(op, operands[0].stored),
            OpKind::While => return self.while_loop(op, operands),
            _ => {}
        }
        let is_assertion = op.call_target() == Some("shape_assertion") && !operands.is_empty() && op.results.is_empty();
        if is_assertion || op.condition().is_some() {
            if !operands[0].stored.follows_from_sizes() {
                self.has_dropped_checks = true;
                return Ok(operands);
            }
            if let Some(message) = op.condition() {
                self.b.require(operands[0].stored, message);
                return Ok(operands);
            }
        }
        let takes_data_as_sizes = size_operands(op).iter().any(|&at| !operands[at].stored.follows_from_sizes());
        if !takes_data_as_sizes && !operands.iter().any(Padded::is_padded) {
            return self.unchanged(op, &operands, &declared);
        }
        self.has_padded = true;
        self.rewritten(op, &operands, &declared)
    }

    fn unchanged(&mut self, op: &'b Op, operands: &[Padded<'b>], declared: &[Type]) -> Result<Vec<Padded<'b>>> {
        let operands: Vec<Expr> = operands.iter().map(|operand| operand.stored).collect();
        let results = match op.kind {
            OpKind::CustomCall | OpKind::Composite => {
                self.b.exprs(&self.b.emit_unchecked(self.rebuilt(op, &operands)?, declared.to_vec())?)
            }
            _ if let Some(result) = simplified(self.b, op, &operands, declared)? => vec![result],
            _ => self.b.exprs(&self.b.emit(self.rebuilt(op, &operands)?, declared)?),
        };
        Ok(results.into_iter().map(Padded::whole).collect())
    }

    fn rewritten(&mut self, op: &'b Op, operands: &[Padded<'b>], declared: &[Type]) -> Result<Vec<Padded<'b>>> {
        use OpKind::*;
        let one = match op.kind {
            Reduce => return self.reduce(op, operands),
            ReduceWindow => return self.reduce_window(op, operands),
            Sort => return self.sort(op, operands),
            Scatter => return self.scatter(op, operands),
            OptimizationBarrier => return Ok(operands.to_vec()),
            GetDimensionSize => {
                let axis = AlongAxis::of(op).axis;
                Padded::whole(self.b.size(&operands[0].sizes[axis], crate::tensor::DType::I32))
            }
            DotGeneral => self.dot(op, operands, declared[0].tensor()?)?,
            Convolution => self.convolution(op, operands, declared[0].tensor()?)?,
            Gather | DynamicGather => indexing::gather(op, operands)?,
            BitcastConvert | Fft | Cholesky | TriangularSolve => self.batched(op, operands, declared[0].tensor()?)?,
            _ if op.is_elementwise() => self.elementwise(op, operands, declared[0].tensor()?)?,
            _ if let [Type::Tensor(ty)] = declared
                && let Some(result) = layout::rearranged(op, operands, ty)? =>
            {
                result
            }
            _ => return Err(cannot_pad(op)),
        };
        Ok(vec![one])
    }

    /// `op` on other operands, with its scalar regions copied.
    fn rebuilt(&mut self, op: &'b Op, operands: &[Expr<'b>]) -> Result<Op> {
        let mut rebuilt = Op::new(op.kind, crate::ir::builder::values(operands), op.attrs.clone());
        for region in &op.regions {
            let types: Vec<Type> = region.args.iter().map(|&arg| self.source.ty(arg).clone()).collect();
            let args = self.b.exprs(&self.b.enter(&types, true));
            let results = self.region(region, args.into_iter().map(Padded::whole).collect());
            let open = self.b.leave();
            rebuilt.regions.push(open.close(results?.iter().map(|result| result.stored.value).collect()));
        }
        Ok(rebuilt)
    }
}

fn cannot_pad(op: &Op) -> Error {
    error!(Unsupported, "{} takes a size that depends on values", op.call_target().unwrap_or(op.name()))
}

/// The positions of the operands that decide the sizes of the op's results.
fn size_operands(op: &Op) -> Vec<usize> {
    use OpKind::*;
    match op.kind {
        DynamicIota => vec![0],
        DynamicReshape | DynamicBroadcastInDim | SetDimensionSize => vec![1],
        DynamicGather | DynamicConv | Rng => vec![2],
        RealDynamicSlice => vec![1, 2, 3],
        DynamicPad => vec![2, 3, 4],
        CustomCall => Conventions::of(op).shape_operands().unwrap_or_default(),
        _ => vec![],
    }
}
