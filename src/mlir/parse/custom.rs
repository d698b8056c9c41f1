//! The readable forms of ops.

use super::Parser;
use super::ops::empty_op;
use crate::error::{Error, Result};
use crate::ir::op_attrs::Kind;
use crate::ir::op_spec::Syntax;
use crate::ir::{Attr, Attrs, Commas, Op, OpKind, Region, Type};
use crate::mlir::groups::{ALGORITHM, CONV_WINDOW, DOT, REDUCERS};
use crate::tensor::{DType, Tensor};

/// The types of an op's operands and results.
pub type Signature = (Vec<Type>, Vec<Type>);

pub fn unknown_form(name: &str) -> Error {
    let error = error!(Unsupported, "the readable form of {name} is not known");
    error.hint("convert the module to StableHLO, or print it in MLIR's generic form")
}

impl Parser<'_> {
    /// What follows an op's name in its readable form.
    pub fn custom(&mut self, op: &mut Op) -> Result<Signature> {
        use OpKind as K;
        match op.kind {
            K::Foreign => return self.foreign(op),
            K::Constant | K::ChloConstant => return self.constant(op),
            K::Reduce => return self.reduce(op),
            K::While => return self.while_loop(op),
            K::ChloScan => return self.scan(op),
            _ if op.kind.spec().syntax == Syntax::Generic => return self.generic(op),
            K::OptimizationBarrier => {
                self.dict_into(&mut op.attrs)?;
                if self.eat("(") {
                    return self.expect(")").map(|()| Signature::default());
                }
            }
            K::Call => op.attrs.set("callee", Attr::Symbol(self.symbol()?)),
            K::CustomCall => op.attrs.set("call_target_name", &*self.symbol()?),
            K::Composite => op.attrs.set("name", Attr::Str(self.string()?.into())),
            _ => {}
        }
        if matches!(op.kind, K::Call | K::CustomCall | K::Convolution | K::ChloTopK) {
            self.expect("(")?;
            self.operands_and_clauses(op)?;
            self.expect(")")?;
        } else {
            self.operands_and_clauses(op)?;
        }
        match op.kind {
            K::Convolution => self.convolution_clauses(&mut op.attrs)?,
            K::Slice => self.ranges(&mut op.attrs)?,
            K::Composite => self.regions(op)?,
            K::GetTupleElement => {
                self.expect("[")?;
                op.attrs.set("index", self.number_of(DType::I32)?);
                self.expect("]")?;
            }
            K::DotGeneral if op.attrs.get("dot_dimension_numbers").is_none() => {
                return self.expected("contracting_dims");
            }
            _ => {}
        }
        self.dict_into(&mut op.attrs)?;
        if op.attrs.get("value").is_some() && op.kind.spec().syntax == Syntax::OperandsOnly {
            let types = op.operands.iter().map(|operand| self.types[operand.index()].tensor().cloned().map(Type::from));
            return Ok((types.collect::<Result<_>>()?, Vec::new()));
        }
        self.expect(":")?;
        self.dict_into(&mut op.attrs)?;
        self.signature(op.kind.spec().syntax, op.operands.len())
    }

    fn signature(&mut self, syntax: Syntax, operands: usize) -> Result<Signature> {
        if self.peek() == b'(' {
            return self.function_type();
        }
        let start = self.pos;
        let before = self.budget.items;
        let types = self.types()?;
        if self.eat("->") {
            return Ok((types, self.result_types()?));
        }
        if let (Syntax::Same | Syntax::OperandsOnly, [_]) = (syntax, &types[..]) {
            // The one type is copied for each operand.
            self.budget.spend((before - self.budget.items).saturating_mul(operands.saturating_sub(1)))?;
        }
        Ok(match (syntax, &types[..]) {
            (Syntax::Same, [only]) => (vec![only.clone(); operands], types),
            (Syntax::ResultOnly, [_]) => (Vec::new(), types),
            (Syntax::OperandsOnly, [only]) => (vec![only.clone(); operands], Vec::new()),
            (Syntax::OperandsOnly, _) => (types, Vec::new()),
            (Syntax::Pairwise, _) => (types.clone(), types),
            (Syntax::Predicated, [pred, data]) => (vec![pred.clone(), data.clone(), data.clone()], vec![data.clone()]),
            (Syntax::ComplexParts, [Type::Tensor(whole)]) if whole.dtype.is_complex() => {
                (vec![whole.with_dtype(whole.dtype.real()).into(); 2], types)
            }
            (Syntax::TupleParts, [Type::Tuple(items)]) => (items.clone(), types),
            _ => return Err(self.locate(error!(Invalid, "expected `(operand types) -> result types`"), start)),
        })
    }

    fn operands_and_clauses(&mut self, op: &mut Op) -> Result<()> {
        let mut is_first = true;
        while is_first || self.eat(",") {
            if self.peek() == b'%' {
                op.operands.push(self.operand()?);
            } else if op.kind == OpKind::DotGeneral && self.peek() == b'[' {
                op.operands.extend(self.list("[]", Self::operand)?);
            } else if !is_first || !matches!(self.peek_word(), "" | "loc") {
                self.clause(op)?;
            }
            is_first = false;
        }
        Ok(())
    }

    fn clause(&mut self, op: &mut Op) -> Result<()> {
        let keyword = self.peek_word();
        let spec = op.kind.spec();
        let (name, value) = match (op.kind, keyword) {
            (OpKind::Compare, _) if op.operands.is_empty() => {
                ("comparison_direction", self.enum_case("comparison_direction")?)
            }
            (OpKind::Compare, _) => ("compare_type", self.enum_case("comparison_type")?),
            (_, "dense" | "dense_resource") if spec.attr("value").is_some() => ("value", self.attr()?),
            (OpKind::DotGeneral, "algorithm") => ("algorithm", self.assigned(keyword)?.record(ALGORITHM)?),
            (OpKind::DotGeneral, "batching_dims" | "contracting_dims") => {
                let mut members = match op.attrs.remove("dot_dimension_numbers") {
                    Some(Attr::Record(_, members)) => members,
                    _ => Attrs::new(),
                };
                let role = keyword.trim_end_matches("_dims");
                members.set(format!("lhs_{role}_dimensions"), self.assigned(keyword)?.ints()?);
                self.expect("x")?;
                members.set(format!("rhs_{role}_dimensions"), self.ints()?);
                ("dot_dimension_numbers", Attr::Record(DOT, members))
            }
            (OpKind::ReducePrecision, "format") => {
                let format = self.assigned(keyword)?.peek_word();
                let bits = format.strip_prefix('e').and_then(|bits| bits.split_once('m'));
                let bits = bits.and_then(|(e, m)| e.parse::<i32>().ok().zip(m.parse::<i32>().ok()));
                let Some((exponent, mantissa)) = bits else { return self.expected("a format such as e8m7") };
                self.word()?;
                op.attrs.set("exponent_bits", Attr::Int(exponent.into(), DType::I32));
                ("mantissa_bits", Attr::Int(mantissa.into(), DType::I32))
            }
            _ => match spec.attrs.iter().find(|attr| attr.keyword == Some(keyword)) {
                Some(attr) => (attr.name, self.assigned(keyword)?.clause_value(attr.kind)?),
                None => return self.expected(&format!("an operand or a clause of {}", op.name())),
            },
        };
        op.attrs.set(name, value);
        Ok(())
    }

    /// Takes `keyword =`.
    pub fn assigned(&mut self, keyword: &str) -> Result<&mut Self> {
        self.expect_word(keyword)?;
        self.expect("=").map(|()| self)
    }

    fn clause_value(&mut self, kind: Kind) -> Result<Attr> {
        match kind {
            Kind::Ints if self.peek() == b'[' => self.ints().map(Attr::Ints),
            Kind::Int(dtype) | Kind::Float(dtype) => self.number_of(dtype),
            Kind::Enum(of) if self.peek() != b'#' => self.enum_case(of),
            Kind::Precisions => self.list("[]", |p| p.enum_case("precision")).map(Attr::Array),
            _ => self.attr(),
        }
    }

    /// `[start:limit:stride, ..]`
    fn ranges(&mut self, attrs: &mut Attrs) -> Result<()> {
        let ranges = self.list("[]", |p| {
            let start = p.integer()?;
            p.expect(":")?;
            Ok([start, p.integer()?, if p.eat(":") { p.integer()? } else { 1i64 }])
        })?;
        for (index, name) in ["start_indices", "limit_indices", "strides"].into_iter().enumerate() {
            attrs.set(name, ranges.iter().map(|range| range[index]).collect::<Vec<_>>());
        }
        Ok(())
    }

    fn convolution_clauses(&mut self, attrs: &mut Attrs) -> Result<()> {
        attrs.set("dimension_numbers", self.assigned("dim_numbers")?.conv_layouts()?);
        self.expect(",")?;
        let entries = self.assigned("window")?.list("{}", |p| {
            let is_next = |(keyword, name): &(&str, &str)| *keyword == p.peek_word() && attrs.get(name).is_none();
            let Some((keyword, name)) = CONV_WINDOW.into_iter().find(is_next) else {
                return p.expected("stride, pad, lhs_dilate, rhs_dilate or reverse, each once");
            };
            p.assigned(keyword)?;
            let value = match keyword {
                "reverse" => Attr::Bools(p.list("[]", |p| Ok(p.scalar_bits(DType::Bool)? != 0))?),
                "pad" => {
                    let pairs = p.list("[]", Self::ints)?;
                    ensure!(pairs.iter().all(|pair| pair.len() == 2), "pad must list pairs");
                    Tensor::from_ints(DType::I64, [pairs.len(), 2], &pairs.concat()).into()
                }
                _ => p.ints()?.into(),
            };
            attrs.set(name, value);
            Ok(())
        });
        entries.map(drop)
    }

    fn constant(&mut self, op: &mut Op) -> Result<Signature> {
        if self.peek() == b'(' {
            return self.generic(op);
        }
        self.dict_into(&mut op.attrs)?;
        let Attr::Dense(value) = self.attr()? else { bail!(Invalid, "a constant must be a dense tensor") };
        let ty = value.ty.clone().into();
        op.attrs.set("value", Attr::Dense(value));
        Ok((Vec::new(), vec![ty]))
    }

    fn reduce(&mut self, op: &mut Op) -> Result<Signature> {
        let mut initial = Vec::new();
        while self.eat("(") {
            op.operands.push(self.operand()?);
            self.expect_word("init").and_then(|()| self.expect(":"))?;
            initial.push(self.operand()?);
            self.expect(")")?;
            self.eat(",");
        }
        op.operands.extend(initial);
        let applied = if self.eat_word("applies") { Some(empty_op(self.word()?)?) } else { None };
        self.expect_word("across")?;
        op.attrs.set("dimensions", self.assigned("dimensions")?.ints()?);
        self.dict_into(&mut op.attrs)?;
        self.expect(":")?;
        let signature = self.function_type()?;
        let body = match applied {
            Some(mut inner) => {
                ensure!(REDUCERS.contains(&inner.kind), "reduce can apply only a commutative op, not {}", inner.name());
                let Some(Type::Tensor(input)) = signature.0.first() else { bail!(Invalid, "reduce needs an input") };
                let [lhs, rhs, result] = [(); 3].map(|()| self.new_value(input.with_shape([]).into()));
                inner.operands = vec![lhs, rhs];
                inner.results = vec![result];
                Region { args: vec![lhs, rhs], ops: vec![inner], results: vec![result] }
            }
            None => {
                self.expect_word("reducer")?;
                let mut firsts = Vec::new();
                let mut seconds = Vec::new();
                while self.eat("(") {
                    firsts.push(self.arg()?);
                    self.expect(",")?;
                    seconds.push(self.arg()?);
                    self.expect(")")?;
                }
                firsts.extend(seconds);
                self.region(firsts, false)?
            }
        };
        op.regions.push(body);
        Ok(signature)
    }

    fn while_loop(&mut self, op: &mut Op) -> Result<Signature> {
        let names = self.list("()", |p| {
            let name = p.sigil_name(b'%')?;
            p.expect("=")?;
            op.operands.push(p.operand()?);
            Ok(name)
        })?;
        let types = if self.eat(":") { self.types()? } else { Vec::new() };
        if self.eat_word("attributes") {
            self.dict_into(&mut op.attrs)?;
        }
        for keyword in ["cond", "do"] {
            self.expect_word(keyword)?;
            op.regions.push(self.region(names.iter().copied().zip(types.clone()).collect(), false)?);
        }
        Ok((types.clone(), types))
    }

    fn scan(&mut self, op: &mut Op) -> Result<Signature> {
        op.operands = self.list("()", Self::operand)?;
        self.expect_word("inits")?;
        let inputs = op.operands.len();
        let carries = self.list("()", Self::operand)?;
        op.operands.extend(&carries);
        op.attrs.set("operandSegmentSizes", &[inputs, carries.len()][..]);
        op.attrs.set("dimension", self.assigned("dimension")?.integer::<i64>()?);
        if self.eat_word("attributes") {
            self.dict_into(&mut op.attrs)?;
        }
        op.regions.push(self.region(Vec::new(), false)?);
        self.expect(":")?;
        let signature = self.function_type()?;
        let sizes = [signature.1.len().saturating_sub(carries.len()), carries.len()];
        op.attrs.set("resultSegmentSizes", Attr::Opaque(format!("array<i32: {}>", Commas(sizes)).into()));
        Ok(signature)
    }

    /// The readable forms of terminators, and of the other dialects' ops that exported modules hold.
    fn foreign(&mut self, op: &mut Op) -> Result<Signature> {
        let name = op.foreign_name.clone().unwrap_or_default();
        if let Some(mnemonic) = name.strip_prefix("sdy.").filter(|mnemonic| *mnemonic != "return") {
            let syntax = self.shardy_op(mnemonic, op)?;
            return self.foreign_signature(op, syntax);
        }
        if self.reads_tensorflow {
            return self.tensorflow_op(&name, op);
        }
        while self.peek() == b'%' {
            op.operands.push(self.operand()?);
            self.eat(",");
        }
        let syntax = match &*name {
            "return" | "func.return" | "stablehlo.return" | "sdy.return" | "interpreter.print" => Syntax::OperandsOnly,
            "interpreter.probe" => {
                op.attrs.set("probe_id", self.assigned("probe_id")?.attr()?);
                Syntax::Same
            }
            _ => return Err(unknown_form(&name)),
        };
        self.foreign_signature(op, syntax)
    }

    fn foreign_signature(&mut self, op: &mut Op, syntax: Syntax) -> Result<Signature> {
        self.dict_into(&mut op.attrs)?;
        if op.operands.is_empty() && syntax == Syntax::OperandsOnly {
            return Ok(Signature::default());
        }
        self.expect(":")?;
        match syntax {
            Syntax::OperandsOnly => Ok((self.types()?, Vec::new())),
            _ => self.signature(syntax, op.operands.len()),
        }
    }
}
