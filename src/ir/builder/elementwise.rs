//! Element-wise ops, which broadcast as NumPy does.

use super::symbolic::{are_sizes, may_have_wrapped};
use super::{Builder, Expr, Origin};
use crate::ir::views::{Comparison, Direction, Order};
use crate::ir::{Attrs, Dim, OpKind};
use crate::tensor::DType;

/// The other side of a binary op. A number or a size takes the first side's element type.
pub trait Operand<'b> {
    fn into_expr(self, b: &'b Builder, dtype: DType) -> Expr<'b>;
}

macro_rules! operands {
    ($($type:ty => |$this:ident, $b:pat_param, $dtype:pat_param| $body:expr;)*) => {$(
        impl<'b> Operand<'b> for $type {
            fn into_expr($this, $b: &'b Builder, $dtype: DType) -> Expr<'b> {
                $body
            }
        }
    )*};
}

operands! {
    Expr<'b> => |self, _, _| self;
    f64 => |self, b, dtype| b.scalar(dtype, self);
    i64 => |self, b, dtype| b.int(dtype, self);
    i32 => |self, b, dtype| b.int(dtype, self.into());
    &Dim => |self, b, dtype| b.size(self, dtype);
    Dim => |self, b, dtype| b.size(&self, dtype);
}

macro_rules! unary {
    ($($method:ident $kind:ident),*) => {$(
        pub fn $method(self) -> Self {
            self.unary(OpKind::$kind)
        }
    )*};
}

macro_rules! binary {
    ($via:ident $enum:ident: $($method:ident $kind:ident),*) => {$(
        pub fn $method(self, other: impl Operand<'b>) -> Self {
            self.$via($enum::$kind, self.like(other))
        }
    )*};
}

impl Builder {
    /// Broadcasts all of `operands` to their common shape.
    pub fn broadcast_together<'b, const N: usize>(&'b self, operands: [Expr<'b>; N]) -> [Expr<'b>; N] {
        match operands.iter().try_fold(vec![], |shape, operand| self.broadcast_shapes(&shape, &operand.shape())) {
            Ok(shape) => operands.map(|operand| operand.broadcast_to(&shape)),
            Err(error) => [self.fail(error); N],
        }
    }
}

impl<'b> Expr<'b> {
    /// A number or size as a scalar of this tensor's element type.
    pub fn like(self, operand: impl Operand<'b>) -> Self {
        operand.into_expr(self.b, self.dtype())
    }

    /// A tensor of this type and shape that holds `value`.
    pub fn full_like(self, value: impl Operand<'b>) -> Self {
        self.like(value).broadcast_to(&self.shape())
    }

    pub fn unary(self, kind: OpKind) -> Self {
        self.b.op(kind, &[self], Attrs::new(), None)
    }

    pub fn binary(self, kind: OpKind, other: Self) -> Self {
        let [lhs, rhs] = self.b.broadcast_together([self, other]);
        let is = |operand: Self, value: f64| {
            // Adding a float zero would turn -0 into +0, and a complex product mixes infinities in.
            let exact = operand.dtype().is_integer() || (value == 1.0 && operand.dtype().is_float());
            exact && lhs.ty() == rhs.ty() && operand.as_splat().is_some_and(|known| known.to_floats() == [value])
        };
        match kind {
            OpKind::Add | OpKind::Subtract if is(rhs, 0.0) => lhs,
            OpKind::Multiply | OpKind::Divide if is(rhs, 1.0) => lhs,
            OpKind::Add if is(lhs, 0.0) => rhs,
            OpKind::Multiply if is(lhs, 1.0) => rhs,
            _ => self.b.op(kind, &[lhs, rhs], Attrs::new(), None),
        }
    }

    unary!(abs Abs, ceil Ceil, cos Cosine, exp Exponential, expm1 ExponentialMinusOne, floor Floor, imag Imag,
        is_finite IsFinite, log Log, log1p LogPlusOne, logistic Logistic, real Real, round_away RoundNearestAfz,
        round_even RoundNearestEven, rsqrt Rsqrt, sign Sign, sin Sine, sqrt Sqrt, tanh Tanh);
    binary!(binary OpKind: atan2 Atan2, complex Complex, max Maximum, min Minimum, pow Power, shift_left ShiftLeft,
        shift_right_logical ShiftRightLogical);
    binary!(compare Direction: eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

    pub fn compare(self, direction: Direction, other: Self) -> Self {
        self.compare_as(direction, other, Order::Natural)
    }

    /// Compares floats in IEEE 754's total order, in which NaNs and signed zeros have a place.
    pub fn compare_total(self, direction: Direction, other: Self) -> Self {
        self.compare_as(direction, other, if self.dtype().is_float() { Order::Total } else { Order::Natural })
    }

    fn compare_as(self, direction: Direction, other: Self, order: Order) -> Self {
        let attrs = Comparison { direction, order }.attrs();
        self.b.op(OpKind::Compare, &self.b.broadcast_together([self, other]), attrs, None)
    }

    /// `on_true` where this boolean tensor is true, else `on_false`.
    pub fn select(self, on_true: Self, on_false: impl Operand<'b>) -> Self {
        let [choice, on_true, on_false] = self.b.broadcast_together([self, on_true, on_true.like(on_false)]);
        match choice.as_splat().filter(|known| known.dtype() == DType::Bool && on_true.dtype() == on_false.dtype()) {
            Some(known) if known.to_ints() == [0] => on_false,
            Some(_) => on_true,
            None => self.b.op(OpKind::Select, &[choice, on_true, on_false], Attrs::new(), None),
        }
    }

    /// This tensor, with `value` wherever `condition` holds.
    pub fn replace_where(self, condition: Self, value: impl Operand<'b>) -> Self {
        condition.select(self.like(value), self)
    }

    pub fn clamp(self, low: impl Operand<'b>, high: impl Operand<'b>) -> Self {
        let low = self.like(low);
        let high = self.like(high);
        let scalars = low.rank() == 0 && high.rank() == 0;
        let operands = if scalars { [low, self, high] } else { self.b.broadcast_together([low, self, high]) };
        self.b.op(OpKind::Clamp, &operands, Attrs::new(), None)
    }

    pub fn convert(self, dtype: DType) -> Self {
        if self.dtype() == dtype {
            return self;
        }
        let converted = self.b.op(OpKind::Convert, &[self], Attrs::new(), Some(self.ty().with_dtype(dtype)));
        let is_whole = self.dtype().is_integer() && matches!(dtype, DType::F32 | DType::F64);
        if is_whole { converted.with_origin(Origin::Whole(self.value)) } else { converted }
    }

    /// Reads the bits as `dtype`. A narrower type adds a last axis; a wider one consumes it.
    pub fn bitcast(self, dtype: DType) -> Self {
        let mut ty = self.ty().with_dtype(dtype);
        match self.dtype().bits() / dtype.bits() {
            _ if self.dtype() == dtype => return self,
            0 => ty.shape.truncate(ty.rank().saturating_sub(1)),
            1 => {}
            parts => ty.shape.push(Dim::Static(parts.into())),
        }
        self.b.op(OpKind::BitcastConvert, &[self], Attrs::new(), Some(ty))
    }

    pub fn square(self) -> Self {
        self * self
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn conj(self) -> Self {
        if self.dtype().is_complex() { self.real().complex(-self.imag()) } else { self }
    }

    /// Integer division that rounds down.
    pub fn floor_div(self, divisor: impl Operand<'b>) -> Self {
        let divisor = self.like(divisor);
        self.on_sizes(divisor, |a, b| a.floor_div(b)).unwrap_or_else(|| self.floor_div_by_truncating(divisor))
    }

    /// The remainder with the divisor's sign.
    pub fn floor_mod(self, divisor: impl Operand<'b>) -> Self {
        let divisor = self.like(divisor);
        self.on_sizes(divisor, |a, b| a.floor_mod(b)).unwrap_or_else(|| self.floor_mod_by_truncating(divisor))
    }

    /// Applies `rule` to two tensors of sizes, which keeps the result in normal form.
    fn on_sizes(self, other: Self, rule: fn(&Dim, &Dim) -> Dim) -> Option<Self> {
        let [lhs, rhs] = self.b.broadcast_together([self, other]);
        let a = lhs.tracked_elements()?;
        let b = rhs.tracked_elements()?;
        let is_whole = |dim: &Dim| !may_have_wrapped(dim, lhs.dtype());
        let sound = are_sizes(&a)
            && are_sizes(&b)
            && a.iter().chain(&b).all(is_whole)
            && b.iter().all(|dim| dim.range().0 >= 0);
        let results: Vec<Dim> = a.iter().zip(&b).map(|(a, b)| rule(a, b)).collect();
        (sound && lhs.dtype() == rhs.dtype() && !results.iter().any(Dim::is_unknown)).then(|| match &results[..] {
            [one] => self.b.size(one, lhs.dtype()).reshape(&lhs.shape()),
            _ => self.b.sizes(&results, lhs.dtype()).reshape(&lhs.shape()),
        })
    }

    /// Where a truncating division's `remainder` shows that it rounded up.
    fn rounded_up(remainder: Self, divisor: Self) -> Self {
        match divisor.as_splat() {
            Some(known) if known.to_floats()[0] > 0.0 => remainder.lt(0),
            _ => (remainder.lt(0) & divisor.gt(0)) | (remainder.gt(0) & divisor.lt(0)),
        }
    }

    pub(super) fn floor_div_by_truncating(self, divisor: Self) -> Self {
        let quotient = self / divisor;
        if self.dtype().is_unsigned() {
            quotient
        } else {
            Self::rounded_up(self % divisor, divisor).select(quotient - 1, quotient)
        }
    }

    pub(super) fn floor_mod_by_truncating(self, divisor: Self) -> Self {
        let remainder = self % divisor;
        if self.dtype().is_unsigned() {
            remainder
        } else {
            Self::rounded_up(remainder, divisor).select(remainder + divisor, remainder)
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $kind:ident),*) => {$(
        impl<'b, T: Operand<'b>> std::ops::$trait<T> for Expr<'b> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary(OpKind::$kind, self.like(other))
            }
        }

        impl<'b> std::ops::$trait<Expr<'b>> for f64 {
            type Output = Expr<'b>;
            fn $method(self, other: Expr<'b>) -> Expr<'b> {
                other.like(self).binary(OpKind::$kind, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder,
    BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl std::ops::Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(OpKind::Negate)
    }
}

impl std::ops::Not for Expr<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.unary(OpKind::Not)
    }
}
