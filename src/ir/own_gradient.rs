//! The marker with which a lowering says how some values are to be differentiated.
//!
//! It exists only in a function that is about to be differentiated, and is never run or written.

use super::views::CustomTarget;
use super::{Attrs, Op, OpKind, Region, Value};

const TARGET: &str = "gradient.own";
const INTENT: &str = "intent";
const REFUSAL: &str = "refusal";

/// How a marker's gradient stands to the derivative of the values that it marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// It is the derivative, by a better formula or with a choice at the kinks.
    Exact,
    /// The model's author gave it, so it may be anything.
    Custom,
    /// TensorFlow departs from the derivative on purpose, as with `StopGradient`.
    Convention,
}

impl Intent {
    const ALL: [Self; 3] = [Self::Exact, Self::Custom, Self::Convention];
}

/// The marker's results are its `outputs`. Their gradient goes to `sources` alone.
pub struct OwnGradient<'a> {
    pub intent: Intent,
    pub outputs: &'a [Value],
    pub sources: &'a [Value],
    /// A region from the outputs' cotangents to the sources' gradients, or why there is none.
    pub rule: Result<&'a Region, &'a str>,
}

impl OwnGradient<'_> {
    pub fn to_op(&self) -> Op {
        let mut attrs = Attrs::new().with(CustomTarget::NAME, TARGET).with(INTENT, self.intent as i64);
        if let Err(refusal) = self.rule {
            attrs.set(REFUSAL, refusal);
        }
        let op = Op::new(OpKind::CustomCall, [self.outputs, self.sources].concat(), attrs);
        Op { regions: self.rule.into_iter().cloned().collect(), ..op }
    }
}

impl Op {
    /// `None` unless this is a marker.
    pub fn own_gradient(&self) -> Option<OwnGradient<'_>> {
        if self.call_target()? != TARGET {
            return None;
        }
        let (outputs, sources) = self.operands.split_at_checked(self.results.len())?;
        let intent = *Intent::ALL.get(self.attrs.int(INTENT)? as usize)?;
        // A file's custom calls have no regions, so none passes for a marker that has a rule.
        let rule = self.regions.first().ok_or(self.attrs.str(REFUSAL).unwrap_or_default());
        Some(OwnGradient { intent, outputs, sources, rule })
    }
}
