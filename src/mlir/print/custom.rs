//! The readable forms of StableHLO's ops.

use std::io::{self, Write};

use super::Printer;
use super::attrs::{conv_layouts, name, quoted};
use crate::ir::op_spec::Syntax;
use crate::ir::{Attr, Attrs, Commas, Op, OpKind, Type};
use crate::mlir::groups::{CONV_WINDOW, REDUCERS};

impl Printer<'_> {
    /// Whether the readable form can say all that the op does; an invalid op may need the generic one.
    pub fn has_readable_form(&self, op: &Op) -> bool {
        let spec = op.kind.spec();
        let is_formed = spec.check_form(op).is_ok() && spec.results.is_none_or(|count| count == op.results.len());
        if !op.kind.is_portable() || spec.syntax == Syntax::Generic || !is_formed {
            return false;
        }
        let length = |name| op.attrs.ints(name).map(|list| list.len());
        let operands = self.types_of(&op.operands).0;
        match op.kind {
            OpKind::Constant => self.types[op.results[0].index()].as_tensor() == op.attrs.dense("value").map(|v| &v.ty),
            OpKind::Composite => op.regions.is_empty(),
            OpKind::CustomCall => op.call_target().is_some(),
            OpKind::Slice => ["limit_indices", "strides"].iter().all(|name| length(name) == length("start_indices")),
            OpKind::ReducePrecision => {
                ["exponent_bits", "mantissa_bits"].iter().all(|bits| op.attrs.int(bits) >= Some(0))
            }
            OpKind::OptimizationBarrier => operands == self.types_of(&op.results).0,
            OpKind::Reduce => op.operands.len().is_multiple_of(2) && op.regions[0].args.len() == op.operands.len(),
            OpKind::While => {
                let lists = [&op.results, &op.regions[0].args, &op.regions[1].args];
                lists.iter().all(|values| self.types_of(values).0 == operands)
            }
            OpKind::Convolution => {
                let are_pairs = |ty: &crate::ir::TensorType| ty.rank() == 2 && ty.shape[1].is(2);
                let is_padded =
                    op.attrs.dense("padding").is_none_or(|p| are_pairs(&p.ty) && length("padding").is_some());
                is_padded && conv_layouts(&op.attrs).is_some()
            }
            _ => true,
        }
    }

    pub fn custom(&mut self, op: &Op, mut attrs: Attrs, depth: usize) -> io::Result<()> {
        let style = self.style;
        let operands = self.values(&op.operands);
        write!(self.out, "{}", op.name())?;
        match op.kind {
            OpKind::Reduce => return self.reduce(op, attrs, depth),
            OpKind::While => return self.while_loop(op, &attrs, depth),
            OpKind::Constant => {
                let value = attrs.remove("value").unwrap_or(Attr::Unit);
                return write!(self.out, "{} {}", style.optional_dict(" ", &attrs), style.attr(&value));
            }
            OpKind::OptimizationBarrier => {
                write!(self.out, "{}", style.optional_dict(" ", &attrs))?;
                return match op.operands.len() {
                    0 => write!(self.out, "()"),
                    _ => write!(self.out, " {operands} : {}", self.types_of(&op.operands)),
                };
            }
            OpKind::Call | OpKind::CustomCall => {
                let target = attrs.remove(op.kind.spec().attrs[0].name).unwrap_or(Attr::Unit);
                write!(self.out, " @{}({operands})", name(target.as_str().unwrap_or_default()))?;
            }
            OpKind::Convolution => write!(self.out, "({operands}) {}", self.convolution(op, &mut attrs))?,
            _ => {
                if let (OpKind::Composite, Some(Attr::Str(name))) = (op.kind, op.attrs.get("name")) {
                    attrs.remove("name");
                    write!(self.out, " {}", quoted(name))?;
                }
                let parts = self.operands_and_clauses(op, &mut attrs);
                if !parts.is_empty() {
                    write!(self.out, " {}", Commas(&parts))?;
                }
            }
        }
        write!(self.out, "{} : ", style.optional_dict(" ", &attrs))?;
        self.signature(op)
    }

    /// The parts between commas, whose attributes leave `attrs`.
    fn operands_and_clauses(&self, op: &Op, attrs: &mut Attrs) -> Vec<String> {
        let mut take = |name: &str| attrs.remove(name).map(|value| self.style.bare(&value).to_string());
        let list = |name| op.attrs.ints(name).unwrap_or_default();
        let mut parts: Vec<_> = self.values(&op.operands).0.iter().map(ToString::to_string).collect();
        match op.kind {
            OpKind::Compare => {
                parts.splice(..0, take("comparison_direction"));
                parts.extend(take("compare_type"));
            }
            OpKind::GetTupleElement => parts[0] += &format!("[{}]", take("index").unwrap_or_default()),
            OpKind::ReducePrecision => {
                let [exponent, mantissa] =
                    ["exponent_bits", "mantissa_bits"].map(|name| take(name).unwrap_or_default());
                parts.push(format!("format = e{exponent}m{mantissa}"));
            }
            OpKind::Slice => {
                let [starts, limits, strides] = ["start_indices", "limit_indices", "strides"].map(|name| {
                    take(name);
                    list(name)
                });
                let ranges = (0..starts.len()).map(|axis| match strides[axis] {
                    1 => format!("{}:{}", starts[axis], limits[axis]),
                    stride => format!("{}:{}:{stride}", starts[axis], limits[axis]),
                });
                parts[0] += &format!(" [{}]", Commas(ranges));
            }
            OpKind::DotGeneral => {
                take("dot_dimension_numbers");
                if op.is_scaled_or_sparse_dot() {
                    let further = parts.split_off(2);
                    parts.push(format!("[{}]", Commas(further)));
                }
                let lhs = list("lhs_batching_dimensions");
                let rhs = list("rhs_batching_dimensions");
                if !lhs.is_empty() || !rhs.is_empty() {
                    parts.push(format!("batching_dims = {lhs:?} x {rhs:?}"));
                }
                let lhs = list("lhs_contracting_dimensions");
                let rhs = list("rhs_contracting_dimensions");
                parts.push(format!("contracting_dims = {lhs:?} x {rhs:?}"));
            }
            _ => {}
        }
        for spec in op.kind.spec().attrs {
            if let Some(keyword) = spec.keyword
                && let Some(value) = take(spec.name)
            {
                parts.push(format!("{keyword} = {value}"));
            }
        }
        if op.kind == OpKind::DotGeneral {
            parts.extend(take("algorithm").map(|algorithm| format!("algorithm = {algorithm}")));
        }
        parts
    }

    fn signature(&mut self, op: &Op) -> io::Result<()> {
        let operands = self.types_of(&op.operands).0;
        let results = self.types_of(&op.results).0;
        let [result] = results[..] else { return self.function_type(op) };
        let all_are = |types: &[&Type], wanted: &Type| types.iter().all(|ty| *ty == wanted);
        let is_short = match (op.kind.spec().syntax, result) {
            (Syntax::Predicated, _) if all_are(&operands[1..], result) => {
                return write!(self.out, "{}, {result}", operands[0]);
            }
            (Syntax::Same | Syntax::ResultOnly, _) => all_are(&operands, result),
            (Syntax::TupleParts, Type::Tuple(items)) => items.iter().eq(operands),
            (Syntax::ComplexParts, Type::Tensor(whole)) => {
                whole.dtype.is_complex() && all_are(&operands, &whole.with_dtype(whole.dtype.real()).into())
            }
            _ => false,
        };
        if is_short { write!(self.out, "{result}") } else { self.function_type(op) }
    }

    fn convolution(&self, op: &Op, attrs: &mut Attrs) -> String {
        attrs.remove("dimension_numbers");
        let window = CONV_WINDOW.iter().filter_map(|(keyword, name)| match attrs.remove(name)? {
            Attr::Dense(_) => Some(format!("{keyword} = {:?}", op.attrs.ints(name)?.as_chunks::<2>().0)),
            list => Some(format!("{keyword} = {}", self.style.bare(&list))),
        });
        let window = window.collect::<Vec<_>>().join(", ");
        format!("dim_numbers = {}, window = {{{window}}}", conv_layouts(&op.attrs).unwrap_or_default())
    }

    /// The op that a reduction's body only applies to its two arguments.
    fn applied(&self, op: &Op) -> Option<OpKind> {
        let body = &op.regions[0];
        let ([inner], [input, _]) = (&body.ops[..], &op.operands[..]) else { return None };
        let scalar = Type::from(self.types[input.index()].as_tensor()?.with_shape([]));
        let is_plain = inner.operands == body.args && inner.results == body.results && inner.results.len() == 1;
        let is_scalar = body.args.iter().chain(&body.results).all(|value| self.types[value.index()] == scalar);
        let is_bare = inner.attrs.is_empty() && inner.regions.is_empty();
        (is_plain && is_scalar && is_bare && REDUCERS.contains(&inner.kind)).then_some(inner.kind)
    }

    fn reduce(&mut self, op: &Op, mut attrs: Attrs, depth: usize) -> io::Result<()> {
        let names = self.values(&op.operands).0;
        let count = op.operands.len() / 2;
        let applied = self.applied(op);
        let pairs = (0..count).map(|index| format!("({} init: {})", names[index], names[count + index]));
        write!(self.out, "{}", Commas(pairs))?;
        if let Some(kind) = applied {
            write!(self.out, " applies {}", kind.name())?;
        }
        let axes = attrs.remove("dimensions").unwrap_or(Attr::Unit);
        write!(
            self.out,
            " across dimensions = {}{} : ",
            self.style.bare(&axes),
            self.style.optional_dict(" ", &attrs)
        )?;
        self.function_type(op)?;
        if applied.is_some() {
            return Ok(());
        }
        let body = &op.regions[0];
        self.name_args(&body.args);
        writeln!(self.out)?;
        self.indent(depth)?;
        write!(self.out, " reducer")?;
        for index in 0..count {
            write!(self.out, "({}) ", self.typed(&[body.args[index], body.args[count + index]]))?;
        }
        writeln!(self.out, "{{")?;
        self.body(body, "stablehlo.return", depth)
    }

    fn while_loop(&mut self, op: &Op, attrs: &Attrs, depth: usize) -> io::Result<()> {
        let cond = &op.regions[0];
        let body = &op.regions[1];
        self.name_args(&cond.args);
        for (shared, arg) in cond.args.iter().zip(&body.args) {
            self.names[arg.index()] = self.names[shared.index()];
        }
        let carried = self.values(&cond.args).0.into_iter().zip(self.values(&op.operands).0);
        write!(self.out, "({})", Commas(carried.map(|(arg, initial)| format!("{arg} = {initial}"))))?;
        if !op.operands.is_empty() {
            write!(self.out, " : {}", self.types_of(&op.operands))?;
        }
        writeln!(self.out, "{}", self.style.optional_dict(" attributes ", attrs))?;
        self.indent(depth)?;
        writeln!(self.out, "cond {{")?;
        self.body(cond, "stablehlo.return", depth)?;
        writeln!(self.out, " do {{")?;
        self.body(body, "stablehlo.return", depth)
    }
}
