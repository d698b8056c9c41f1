//! Between symbolic sizes and the integer tensors that hold them at run time.

use std::rc::Rc;

use super::symbolic::{MOST_TRACKED, is_tracked};
use super::{Builder, Expr, State};
use crate::error::Result;
use crate::ir::views::AlongAxis;
use crate::ir::{Atom, Bounds, Dim, Op, OpKind, Symbol, Type, Value};
use crate::limits::MAX_DIM_EXPRESSION;
use crate::tensor::DType;

/// Where a symbol's value can be read at run time.
#[derive(Clone, Copy)]
pub enum Source {
    /// A value and one of its axes.
    Size(Value, usize),
    /// A value and a row-major index into it.
    Element(Value, usize),
    /// A scalar that was computed from other sizes.
    Computed(Value),
}

/// What a builder knew of the sizes in its function, which the finished function no longer says.
pub struct KnownSizes {
    /// Of each value, with symbols.
    pub types: Vec<Type>,
    /// Of each value that is a small tensor of integers, if they were followed.
    pub elements: Vec<Option<Rc<[Dim]>>>,
    /// Of each symbol.
    pub sources: Vec<Source>,
    /// Of each symbol: whether it is read from data, and does not follow from sizes.
    pub is_data: Vec<bool>,
}

impl State {
    pub(super) fn new_symbol(&mut self, source: Source) -> Dim {
        self.symbols.push(source);
        Symbol { id: self.symbols.len() as u32 - 1, is_size: !matches!(source, Source::Element(..)) }.into()
    }

    /// Whether the op computes integers from sizes and constants alone, as upstream shape refinement can.
    pub(super) fn gives_sizes(&self, op: &Op, types: &[Type]) -> bool {
        let is_known = |operand: &Value| {
            let facts = &self.facts[operand.index()];
            facts.is_from_sizes || facts.constant.is_some()
        };
        if !matches!(types, [Type::Tensor(ty)] if is_tracked(ty)) {
            return false;
        }
        match (op.kind, op.operands.first().map(|operand| &self.types[operand.index()])) {
            (OpKind::GetDimensionSize, Some(Type::Tensor(ty))) => {
                let size = &ty.shape[AlongAxis::of(op).axis];
                !size.mentions(&|symbol| self.is_data(symbol))
            }
            _ => op.regions.is_empty() && op.is_deterministic() && op.operands.iter().all(is_known),
        }
    }

    fn is_data(&self, symbol: Symbol) -> bool {
        matches!(self.symbols[symbol.id as usize], Source::Element(value, _) if !self.facts[value.index()].is_from_sizes)
    }
}

impl Builder {
    pub fn known_sizes(&self) -> KnownSizes {
        let state = self.state.borrow();
        let is_data = |id| state.is_data(Symbol { id, is_size: false });
        KnownSizes {
            types: state.types.clone(),
            elements: state.facts.iter().map(|facts| facts.elements.clone()).collect(),
            sources: state.symbols.clone(),
            is_data: (0..state.symbols.len() as u32).map(is_data).collect(),
        }
    }

    /// Whether the current region can compute `dim`.
    pub fn can_compute(&self, dim: &Dim) -> bool {
        self.can_compute_at(self.depth(), dim)
    }

    /// Whether `dim` is known outside all but the first `depth` open regions.
    pub fn can_compute_at(&self, depth: usize, dim: &Dim) -> bool {
        let state = self.state.borrow();
        let is_hidden = |symbol: Symbol| {
            let (Source::Size(value, _) | Source::Element(value, _) | Source::Computed(value)) =
                state.symbols[symbol.id as usize];
            !state.scopes.iter().take(depth + 1).any(|scope| scope.id == state.facts[value.index()].scope)
        };
        !dim.is_unknown() && !dim.mentions(&is_hidden)
    }

    /// Whether the symbol is read from data. One that is no size may also stand for arithmetic on sizes that was not followed.
    pub fn is_data(&self, symbol: Symbol) -> bool {
        self.state.borrow().is_data(symbol)
    }

    /// `dim` as a scalar tensor.
    pub fn size(&self, dim: &Dim, dtype: DType) -> Expr<'_> {
        match (dim, dim.as_atom()) {
            (Dim::Static(value), _) => self.int(dtype, *value),
            (_, Some(Atom::Symbol(symbol))) => self.read_symbol(*symbol).convert(dtype),
            _ => self.size_i64(dim).convert(dtype),
        }
    }

    /// `dims` as a vector.
    pub fn sizes(&self, dims: &[Dim], dtype: DType) -> Expr<'_> {
        match dims.iter().map(Dim::as_static).collect::<Option<Vec<i64>>>() {
            Some(ints) => self.ints(dtype, &ints),
            None => self.stack(&dims.iter().map(|dim| self.size(dim, dtype)).collect::<Vec<_>>(), 0),
        }
    }

    fn read_symbol(&self, symbol: Symbol) -> Expr<'_> {
        let source = self.state.borrow().symbols[symbol.id as usize];
        match source {
            Source::Size(value, axis) => {
                self.op(OpKind::GetDimensionSize, &[self.expr(value)], AlongAxis { axis }.attrs(), None)
            }
            Source::Computed(value) => self.expr(value),
            Source::Element(value, _) if self.expr(value).rank() == 0 => self.expr(value),
            Source::Element(value, index) => self.expr(value).flatten().at(0, index as i64),
        }
    }

    /// Uses only the integer ops that upstream shape refinement can fold.
    fn size_i64(&self, dim: &Dim) -> Expr<'_> {
        if let Some(&value) = self.state.borrow().reusable_scopes().find_map(|scope| scope.sizes.get(dim)) {
            return self.expr(value);
        }
        if !self.can_compute(dim) {
            return self
                .fail(error!(Unsupported, "a size is too complex, or is needed outside the region that has it"));
        }
        let mut sum: Option<Expr> = None;
        for (atoms, coefficient) in dim.terms().into_iter().rev() {
            let factor = if sum.is_some() { coefficient.wrapping_abs() } else { coefficient };
            let term = match atoms.iter().map(|atom| self.atom(atom)).reduce(|product, atom| product * atom) {
                Some(product) if factor == 1 => product,
                Some(product) => product * factor,
                None => self.int(DType::I64, factor),
            };
            sum = Some(sum.map_or(term, |sum| if coefficient < 0 { sum - term } else { sum + term }));
        }
        let size = sum.unwrap_or_else(|| self.int(DType::I64, 0));
        let mut state = self.state.borrow_mut();
        if state.error.is_none() && state.facts[size.value.index()].constant.is_none() {
            state.facts[size.value.index()].elements = Some([dim.clone()].into());
            let depth = state.scopes.len() - 1;
            state.scopes[depth].sizes.insert(dim.clone(), size.value);
        }
        size
    }

    fn atom(&self, atom: &Atom) -> Expr<'_> {
        let of = |dim: &Dim| self.size(dim, DType::I64);
        // An empty tensor can make a divisor 0, and upstream cannot fold a division by that.
        let divisor = |dim: &Dim| if dim.range().0 == 0 { of(dim).max(1) } else { of(dim) };
        let is_natural = |a: &Dim, b: &Dim| a.range().0 >= 0 && b.range().0 >= 0;
        match atom {
            Atom::Symbol(symbol) => self.read_symbol(*symbol).convert(DType::I64),
            Atom::FloorDiv(a, b) if is_natural(a, b) => of(a) / divisor(b),
            Atom::FloorMod(a, b) if is_natural(a, b) => of(a) % divisor(b),
            Atom::FloorDiv(a, b) => of(a).floor_div_by_truncating(divisor(b)),
            Atom::FloorMod(a, b) => of(a).floor_mod_by_truncating(divisor(b)),
            Atom::Min(a, b) => of(a).min(of(b)),
            Atom::Max(a, b) => of(a).max(of(b)),
            Atom::IfZero(test, a, b) => of(test).eq(0).select(of(a), of(b)),
            Atom::IfNegative(test, a, b) => of(test).lt(0).select(of(a), of(b)),
        }
    }

    /// The size that NumPy broadcasting gives. Either of two unrelated sizes may turn out to be 1.
    pub fn broadcast_size(&self, a: &Dim, b: &Dim) -> Option<Dim> {
        match (a, b) {
            (Dim::Static(1), other) | (other, Dim::Static(1)) => return Some(other.clone()),
            _ if a == b || a.is_static() || b.is_static() => return a.meet(b),
            _ => {}
        }
        let parts_of = |dim: &Dim| self.state.borrow().broadcast_parts.get(dim).cloned().unwrap_or(vec![dim.clone()]);
        let mut parts = [parts_of(a), parts_of(b)].concat();
        parts.sort();
        parts.dedup();
        let unless_one = |rest: Dim, part: Dim| (&part - 1).if_zero(rest, &part);
        let size = parts.iter().cloned().reduce(unless_one)?;
        if !size.is_unknown() {
            self.state.borrow_mut().broadcast_parts.insert(size.clone(), parts);
        } else if self.can_compute(a) && self.can_compute(b) {
            // Too many sizes for one expression, as when a model adds up hundreds of inputs.
            return Some(unless_one(self.abbreviated(a), self.abbreviated(b)));
        }
        Some(size)
    }

    /// One symbol for all of `size`.
    fn abbreviated(&self, size: &Dim) -> Dim {
        let value = self.size(size, DType::I64).value;
        let mut state = self.state.borrow_mut();
        let known = state.abbreviations.get(&value).cloned();
        let symbol = known.unwrap_or_else(|| state.new_symbol(Source::Computed(value)));
        state.abbreviations.insert(value, symbol.clone());
        symbol
    }

    /// `size`, or a symbol for it if it depends on values and is so long that a few more steps would pass the limit.
    pub fn shortened(&self, size: &Dim) -> Dim {
        const LONG: usize = MAX_DIM_EXPRESSION / 20;
        if size.weight() < LONG || !size.depends_on_values() || !self.can_compute(size) {
            return size.clone();
        }
        let value = self.size(size, DType::I64).value;
        let mut state = self.state.borrow_mut();
        let known = state.abbreviations.get(&value).cloned();
        let symbol = known.unwrap_or_else(|| state.new_symbol(Source::Element(value, 0)));
        state.abbreviations.insert(value, symbol.clone());
        let Bounds { low, high } = size.bounds(&|symbol| !symbol.is_size);
        let at_least = low.map_or(symbol.clone(), |low| symbol.greater(low));
        high.map_or(at_least.clone(), |high| at_least.lesser(high))
    }

    pub fn broadcast_shapes(&self, a: &[Dim], b: &[Dim]) -> Result<Vec<Dim>> {
        let (long, short) = if a.len() < b.len() { (b, a) } else { (a, b) };
        let mut shape = long.to_vec();
        for (size, other) in shape.iter_mut().rev().zip(short.iter().rev()) {
            *size = self
                .broadcast_size(size, other)
                .ok_or_else(|| error!(Invalid, "shapes {a:?} and {b:?} do not broadcast"))?;
        }
        Ok(shape)
    }
}

impl Expr<'_> {
    /// Whether these are integers or booleans that follow from the shapes alone.
    pub fn follows_from_sizes(self) -> bool {
        let is_data = |element: &Dim| element.mentions(&|symbol| self.b.is_data(symbol));
        self.tracked_elements().is_some_and(|elements| !elements.iter().any(is_data))
    }

    /// The elements of a small `int32`, `int64` or `bool` tensor; an unknown one gets a symbol.
    pub fn tracked_elements(self) -> Option<Vec<Dim>> {
        let ty = self.b.ty(self.value).as_tensor().filter(|ty| is_tracked(ty))?.clone();
        if let Some(known) = self.as_constant() {
            return Some(known.to_ints().into_iter().map(Dim::Static).collect());
        }
        let count = Dim::product(&ty.shape).as_static()? as usize;
        let mut elements = self.facts().elements.map_or(vec![Dim::Unknown; count], |known| known.to_vec());
        let mut state = self.b.state.borrow_mut();
        for (index, element) in elements.iter_mut().enumerate().filter(|(_, element)| element.is_unknown()) {
            *element = state.new_symbol(Source::Element(self.value, index));
        }
        state.facts[self.value.index()].elements = Some(elements.as_slice().into());
        Some(elements)
    }

    /// The elements of an integer tensor that serves as a shape, or as other sizes.
    pub fn to_dims(self) -> Result<Vec<Dim>> {
        ensure!(self.dtype().is_integer(), "expected integers, found {}", self.ty());
        if let Some(known) = self.as_constant() {
            return Ok(known.to_ints().into_iter().map(Dim::Static).collect());
        }
        self.tracked_elements().or_else(|| self.convert(DType::I64).tracked_elements()).ok_or_else(|| {
            error!(
                Unsupported,
                "a list of sizes must have a fixed length of at most {MOST_TRACKED}, but is {}",
                self.ty()
            )
        })
    }

    /// The one element of an integer tensor.
    pub fn to_dim(self) -> Result<Dim> {
        let [dim] =
            self.to_dims()?.try_into().map_err(|_| error!(Invalid, "expected one integer, found {}", self.ty()))?;
        Ok(dim)
    }
}
