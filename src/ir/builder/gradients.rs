//! Attaching a gradient of their own to values. Unless the builder records gradients, nothing here has any effect.

use super::{Builder, Expr, values};
use crate::error::{ErrorKind, Result};
use crate::ir::{Intent, OwnGradient, Type};

impl Builder {
    /// This builder, for a function that is going to be differentiated.
    pub fn recording_gradients(self) -> Self {
        self.records_gradients.set(true);
        self
    }

    pub fn records_gradients(&self) -> bool {
        self.records_gradients.get()
    }

    /// `outputs`, whose gradient reaches `sources` alone. `rule` turns their cotangents into a gradient for each source.
    ///
    /// If `rule` fails, so does a differentiation that needs it, and no other.
    pub fn with_gradient<'b>(
        &'b self,
        intent: Intent,
        outputs: &[Expr<'b>],
        sources: &[Expr<'b>],
        rule: impl FnOnce(&[Expr<'b>]) -> Result<Vec<Expr<'b>>>,
    ) -> Vec<Expr<'b>> {
        let is_constant = |x: &Expr| x.facts().constant.is_some();
        if !self.records_gradients() || self.spend().is_err() || outputs.iter().chain(sources).all(is_constant) {
            return outputs.to_vec();
        }
        let types: Vec<Type> = outputs.iter().map(|output| self.ty(output.value)).collect();
        // A gradient may call the function that it is the gradient of.
        self.records_gradients.set(false);
        let gradients = rule(&self.exprs(&self.enter(&types, false)));
        let region = self.leave();
        self.records_gradients.set(true);

        let region = match self.status().and(gradients) {
            Err(error) if error.kind() == ErrorKind::Limit => return vec![self.fail(error); outputs.len()],
            gradients => gradients.map(|gradients| region.close(values(&gradients))),
        };
        let rule = region.as_ref().map_err(|error| error.message());
        let marker = OwnGradient { intent, outputs: &values(outputs), sources: &values(sources), rule };
        match self.emit_unchecked(marker.to_op(), types) {
            Ok(marked) => self.exprs(&marked),
            Err(error) => vec![self.fail(error); outputs.len()],
        }
    }
}

impl<'b> Expr<'b> {
    /// This function of `source`, with `rule` from its cotangent to the gradient.
    pub fn with_gradient(self, intent: Intent, source: Self, rule: impl FnOnce(Self) -> Self) -> Self {
        if !self.dtype().is_inexact() {
            return self;
        }
        self.b.with_gradient(intent, &[self], &[source], |cotangents| Ok(vec![rule(cotangents[0])]))[0]
    }

    /// The same values, whose gradient also reaches `source` through `rule`.
    pub fn with_further_gradient(self, intent: Intent, source: Self, rule: impl FnOnce(Self) -> Self) -> Self {
        self.b
            .with_gradient(intent, &[self], &[self, source], |cotangents| Ok(vec![cotangents[0], rule(cotangents[0])]))
            [0]
    }

    /// The same values, through which no gradient passes.
    pub fn without_gradient(self, intent: Intent) -> Self {
        if !self.dtype().is_inexact() {
            return self;
        }
        self.b.with_gradient(intent, &[self], &[], |_| Ok(vec![]))[0]
    }
}
