//! Loops whose values keep their shapes.

use super::{Builder, Expr, values};
use crate::ir::{Dim, Type};
use crate::tensor::DType;

/// What a loop carries from one iteration to the next: an array, a vector, or a struct from [`loop_state!`].
pub trait LoopState<'b> {
    fn into_exprs(self) -> Vec<Expr<'b>>;

    /// `exprs` is as long as [`LoopState::into_exprs`] made it.
    fn from_exprs(exprs: &[Expr<'b>]) -> Self;
}

impl<'b, const N: usize> LoopState<'b> for [Expr<'b>; N] {
    fn into_exprs(self) -> Vec<Expr<'b>> {
        self.into()
    }

    fn from_exprs(exprs: &[Expr<'b>]) -> Self {
        std::array::from_fn(|slot| exprs[slot])
    }
}

impl<'b> LoopState<'b> for Vec<Expr<'b>> {
    fn into_exprs(self) -> Vec<Expr<'b>> {
        self
    }

    fn from_exprs(exprs: &[Expr<'b>]) -> Self {
        exprs.to_vec()
    }
}

/// `loop_state! { struct Search { low, high } }` defines a struct of tensors that a loop can carry.
macro_rules! loop_state {
    ($(#[$about:meta])* struct $name:ident { $($(#[$field_about:meta])* $field:ident),+ $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Copy)]
        struct $name<'b> {
            $($(#[$field_about])* $field: $crate::ir::builder::Expr<'b>),+
        }

        impl<'b> $crate::ir::builder::LoopState<'b> for $name<'b> {
            fn into_exprs(self) -> Vec<$crate::ir::builder::Expr<'b>> {
                vec![$(self.$field),+]
            }

            fn from_exprs(exprs: &[$crate::ir::builder::Expr<'b>]) -> Self {
                let [$($field),+] = std::array::from_fn(|slot| exprs[slot]);
                Self { $($field),+ }
            }
        }
    };
}
pub(crate) use loop_state;

impl Builder {
    /// Runs `body` for as long as `cond` holds.
    pub fn while_loop<'b, State: LoopState<'b>>(
        &'b self,
        start: State,
        cond: impl FnOnce(State) -> Expr<'b>,
        body: impl FnOnce(State) -> State,
    ) -> State {
        let inits = start.into_exprs();
        let types: Vec<Type> = inits.iter().map(|init| init.ty().into()).collect();
        let enter = || State::from_exprs(&self.exprs(&self.enter(&types, false)));
        let proceed = cond(enter());
        let cond = self.leave().close(vec![proceed.value]);
        let next = body(enter()).into_exprs();
        State::from_exprs(&match self.close_loop(&values(&inits), types, cond, self.leave(), &values(&next)) {
            Ok(results) => self.exprs(&results),
            Err(error) => vec![self.fail(error); inits.len()],
        })
    }

    /// Runs `body` for each index below `count`.
    pub fn repeat<'b, State: LoopState<'b>>(
        &'b self,
        count: &Dim,
        start: State,
        body: impl FnOnce(&Dim, State) -> State,
    ) -> State {
        if count.is(0) {
            return start;
        }
        let step = |Counted { counter, state }: Counted<'b, State>| {
            let index = counter.to_dim().unwrap_or(Dim::ZERO);
            Counted { counter: counter + 1, state: body(&index, state) }
        };
        let start = Counted { counter: self.int(DType::I64, 0), state: start };
        self.while_loop(start, |counted| counted.counter.lt(count), step).state
    }
}

struct Counted<'b, State> {
    counter: Expr<'b>,
    state: State,
}

impl<'b, State: LoopState<'b>> LoopState<'b> for Counted<'b, State> {
    fn into_exprs(self) -> Vec<Expr<'b>> {
        [vec![self.counter], self.state.into_exprs()].concat()
    }

    fn from_exprs(exprs: &[Expr<'b>]) -> Self {
        Self { counter: exprs[0], state: State::from_exprs(&exprs[1..]) }
    }
}
