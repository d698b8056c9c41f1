//! What follows a product and becomes part of its layer: bias, batch norm, and an activation that clamps.

use super::constants::Constants;
use super::layers::Weights;
use crate::error::Result;
use crate::ir::axes::{inverse, pick};
use crate::ir::views::{BatchNorm, Permutation};
use crate::ir::{Op, OpKind, User, Value};
use crate::tensor::strided::Layout;

/// `clamp(product * gain + bias, low, high)`. The lists have a number for each channel.
#[derive(Clone)]
pub struct Tail {
    pub gain: Option<Vec<f64>>,
    pub bias: Option<Vec<f64>>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// The ops that this stands for.
    pub absorbed: Vec<Absorbed>,
    /// The reshapes and transposes between them, which stay.
    pub moves: Vec<Move>,
    /// The result of the last of them, or else the product.
    pub output: Value,
}

#[derive(Clone, Copy)]
pub struct Absorbed {
    pub result: Value,
    /// The operand that comes from the product.
    pub operand: Value,
}

#[derive(Clone)]
pub struct Move {
    pub result: Value,
    /// `None` for a reshape.
    pub permutation: Option<Vec<usize>>,
}

/// One op's part of a tail.
enum Step {
    Multiply(Vec<f64>),
    Add(Vec<f64>),
    AtLeast(f64),
    AtMost(f64),
}

/// The product as it is after some ops.
struct Position<'a> {
    constants: &'a Constants<'a>,
    value: Value,
    /// Where the channels now are.
    axes: Vec<usize>,
    channel_shape: Vec<usize>,
}

impl Tail {
    pub fn none(op: &Op) -> Self {
        Self { gain: None, bias: None, low: None, high: None, absorbed: vec![], moves: vec![], output: op.results[0] }
    }

    /// Follows the product for as long as one op uses it, so that nothing sees the values in between.
    pub fn after(op: &Op, weights: &Weights, constants: &Constants) -> Result<Self> {
        let axes = weights.channels.in_result.clone();
        // A gain goes into the scales. Learnt ones stay as they are, and a quantized type has them along one axis.
        let takes_gain = weights.learnt.is_none() && axes.len() <= 1;
        let mut position = Position { constants, value: op.results[0], axes, channel_shape: weights.channel_shape() };
        let mut tail = Self::none(op);
        let mut moves = vec![];
        while let Some(user) = position.only_user() {
            if let Some(axes) = position.axes_after(user) {
                let permutation = (user.kind == OpKind::Transpose).then(|| Permutation::of(user).axes);
                moves.push(Move { result: user.results[0], permutation });
                position.axes = axes;
            } else {
                let Some(steps) = position.steps_of(user)? else { break };
                let Some(longer) = steps.iter().try_fold(tail.clone(), |tail, step| tail.then(step, takes_gain)) else {
                    break;
                };
                tail = Self { output: user.results[0], ..longer };
                tail.moves.append(&mut moves);
                tail.absorbed.push(Absorbed { result: user.results[0], operand: position.value });
            }
            position.value = user.results[0];
        }
        Ok(tail)
    }

    /// `None` if the result would not have the form of a tail.
    fn then(mut self, step: &Step, takes_gain: bool) -> Option<Self> {
        let is_linear = self.low.is_none() && self.high.is_none();
        let combined = |own: Option<Vec<f64>>, other: &[f64], combine: fn(f64, f64) -> f64| match own {
            Some(own) => own.into_iter().zip(other).map(|(own, &other)| combine(own, other)).collect(),
            None => other.to_vec(),
        };
        match step {
            Step::Multiply(factors) if is_linear && takes_gain => {
                self.gain = Some(combined(self.gain, factors, |a, b| a * b));
                self.bias = self.bias.map(|bias| combined(Some(bias), factors, |a, b| a * b));
            }
            Step::Add(terms) if is_linear => self.bias = Some(combined(self.bias, terms, |a, b| a + b)),
            &Step::AtLeast(low) if self.low.is_none() && low <= self.high.unwrap_or(f64::INFINITY) => {
                self.low = Some(low)
            }
            &Step::AtMost(high) if self.high.is_none() && !high.is_nan() => self.high = Some(high),
            _ => return None,
        }
        let is_finite = self.gain.iter().chain(&self.bias).flatten().all(|&number| (number as f32).is_finite());
        is_finite.then_some(self)
    }
}

impl<'a> Position<'a> {
    fn only_user(&self) -> Option<&'a Op> {
        let reads_elements = |user: &&User| !matches!(user, User::Op(op) if op.kind == OpKind::GetDimensionSize);
        match self.constants.uses.users(self.value).iter().filter(reads_elements).collect::<Vec<_>>()[..] {
            [&User::Op(only)] => Some(only),
            _ => None,
        }
    }

    /// Where the channels are after an op that only moves the product's elements.
    fn axes_after(&self, op: &Op) -> Option<Vec<usize>> {
        let shape_of = |value| Some(&self.constants.uses.function.ty(value).as_tensor()?.shape);
        let last_axes = |value| {
            let rank = shape_of(value)?.len();
            Some(Vec::from_iter(rank.checked_sub(self.axes.len())?..rank))
        };
        match op.kind {
            OpKind::Transpose => Some(pick(&inverse(&Permutation::of(op).axes), &self.axes)),
            OpKind::Reshape | OpKind::DynamicReshape if last_axes(self.value)? == self.axes => {
                let axes = last_axes(op.results[0])?;
                (pick(shape_of(op.results[0])?, &axes) == pick(shape_of(self.value)?, &self.axes)).then_some(axes)
            }
            _ => None,
        }
    }

    fn steps_of(&self, op: &Op) -> Result<Option<Vec<Step>>> {
        let splat = |value: Value| self.constants.splat(value);
        let is_first = op.operands[0] == self.value;
        let other = || op.operands[usize::from(is_first)];
        let each = |change: fn(f64) -> f64| -> Result<Option<Vec<f64>>> {
            Ok(self.per_channel(other())?.map(|numbers| numbers.into_iter().map(change).collect()))
        };
        let step = match op.kind {
            OpKind::Add => each(|term| term)?.map(Step::Add),
            OpKind::Subtract if is_first => each(|term| -term)?.map(Step::Add),
            OpKind::Multiply => each(|factor| factor)?.map(Step::Multiply),
            OpKind::Divide if is_first => each(f64::recip)?.map(Step::Multiply),
            OpKind::Maximum => splat(other()).map(Step::AtLeast),
            OpKind::Minimum => splat(other()).map(Step::AtMost),
            OpKind::Clamp => {
                let bounds = splat(op.operands[0]).zip(splat(op.operands[2]));
                return Ok(bounds.map(|(low, high)| vec![Step::AtLeast(low), Step::AtMost(high)]));
            }
            OpKind::BatchNormInference if is_first => return self.batch_norm(op),
            _ => None,
        };
        Ok(step.map(|step| vec![step]))
    }

    fn batch_norm(&self, op: &Op) -> Result<Option<Vec<Step>>> {
        let BatchNorm { epsilon, feature_axis } = BatchNorm::of(op);
        if self.axes != [feature_axis] || !op.operands[1..].iter().all(|&operand| self.constants.contains(operand)) {
            return Ok(None);
        }
        let vector = |position: usize| self.constants.evaluate(op.operands[position]).map(|known| known.to_floats());
        let (scales, offsets, means, variances) = (vector(1)?, vector(2)?, vector(3)?, vector(4)?);
        let gains = scales.iter().zip(variances).map(|(scale, variance)| scale / (variance + epsilon).sqrt());
        let centring = means.into_iter().map(|mean| -mean);
        Ok(Some(vec![Step::Add(centring.collect()), Step::Multiply(gains.collect()), Step::Add(offsets)]))
    }

    /// The numbers of a known tensor that varies along the channels at most.
    fn per_channel(&self, value: Value) -> Result<Option<Vec<f64>>> {
        if let Some(number) = self.constants.splat(value) {
            return Ok(Some(vec![number; self.channel_shape.iter().product()]));
        }
        let source = self.constants.source(value);
        let Some(shape) = self.constants.shape(source.value).filter(|_| self.constants.contains(source.value)) else {
            return Ok(None);
        };
        let mut strides = vec![0; self.axes.len()];
        for (axis, stride) in Layout::dense(&shape).strides.into_iter().enumerate().filter(|(axis, _)| shape[*axis] > 1)
        {
            let Some(channel_axis) = self.axes.iter().position(|&own| own == source.axes[axis]) else {
                return Ok(None);
            };
            strides[channel_axis] = stride;
        }
        let numbers = self.constants.evaluate(source.value)?.to_floats();
        Ok(Some(Layout { offset: 0, strides }.positions(&self.channel_shape).map(|at| numbers[at]).collect()))
    }
}
