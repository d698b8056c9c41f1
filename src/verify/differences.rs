//! Holding the gradient of a function in `float64` against its central differences.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::{ErrorKind, Result};
use crate::fast::{self, Executable};
use crate::ir::Attrs;
use crate::passes::gradient::{Part, Recorded, Target, differentiate};
use crate::tensor::{DType, Tensor};

/// How far two slopes may be apart, as a share of their size.
const TOLERANCE: f64 = 1e-4;
/// How far an output may be off by rounding, as a share of its size.
const ROUNDING: f64 = 1e-14;
/// Each attempt after the first is at a point so far from the given one, and takes a smaller step.
const NUDGE: f64 = 1e-3;
const STEPS: [f64; 4] = [1e-6, 1e-6, 1e-7, 1e-8];

/// How a gradient compares with differences, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GradientOutcome {
    /// They agree.
    Agrees,
    /// The function has a kink at these inputs, and they agree close by.
    AgreesBesideKink,
    /// Both are 0, as for an input that no output depends on.
    Zero,
    /// Kinks, jumps, NaNs or infinities leave no slope to compare with.
    Undecided,
    /// The gradient is not the derivative.
    Differs,
}

/// One gradient, along a seeded direction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Slope {
    /// The gradient's key.
    pub key: String,
    /// How the two slopes compare.
    pub outcome: GradientOutcome,
    /// What the gradient gives.
    pub by_gradient: f64,
    /// What central differences give.
    pub by_differences: f64,
    /// How far they are apart, as a share of their size.
    pub error: f64,
}

/// A function and its gradient, ready to run.
pub struct Subject {
    /// For each part of each target, the target's key and the part's argument.
    parts: Vec<(String, usize)>,
    function: Executable,
    gradient: Executable,
    arguments: Vec<Tensor>,
    /// For the function's first results.
    cotangents: Vec<Tensor>,
    seed: u64,
}

/// Numbers that are uniform in [-1, 1).
pub fn uniform(seed: u64, stream: u64, count: usize) -> Vec<f64> {
    let stream = xxh3_64_with_seed(&stream.to_le_bytes(), seed);
    let unit = |index: usize| (xxh3_64_with_seed(&index.to_le_bytes(), stream) >> 11) as f64 / (1u64 << 53) as f64;
    (0..count).map(|index| 2.0 * unit(index) - 1.0).collect()
}

fn moved(x: &Tensor, direction: &[f64], distance: f64) -> Tensor {
    let values: Vec<f64> = x.to_floats().into_iter().zip(direction).map(|(x, along)| x + along * distance).collect();
    Tensor::from_floats(DType::F64, x.shape(), &values)
}

/// Both sides of the central difference, and what rounding may have added to either.
struct Differences {
    left: f64,
    right: f64,
    noise: f64,
}

impl Subject {
    /// `recorded` has only the results that have cotangents, and `arguments` has a value for each of its arguments.
    /// `cotangents` gets those results.
    pub fn new(
        recorded: &Recorded,
        arguments: &[Tensor],
        seed: u64,
        cotangents: impl FnOnce(&[Tensor]) -> Vec<Tensor>,
    ) -> Result<Self> {
        let parts = recorded
            .targets
            .iter()
            .flat_map(|target| target.parts.iter().map(|part| (target.key.clone(), part.argument)));
        let parts: Vec<(String, usize)> = parts.collect();
        // Keys that sort as the positions do, and that are never the model's.
        let key = |kind: &str, position: usize| format!("{kind}{position:020}");
        let mut recorded = Recorded { bound: vec![], inputs: arguments.len(), ..recorded.clone() };
        let main = &mut recorded.module.functions[0];
        recorded.outputs = main.body.results.len();
        main.arg_attrs = (0..arguments.len()).map(|position| Attrs::keyed(&key("argument", position))).collect();
        main.result_attrs = (0..recorded.outputs).map(|position| Attrs::keyed(&key("output", position))).collect();
        let alone = Recorded { cotangents: vec![], targets: vec![], ..recorded.clone() };
        recorded.cotangents = (0..recorded.outputs).map(|position| (key("cotangent", position), position)).collect();
        let target = |(position, &(_, argument)): (usize, &(String, usize))| Target {
            key: key("gradient", position),
            parts: vec![Part { argument, margins: vec![] }],
        };
        recorded.targets = parts.iter().enumerate().map(target).collect();

        let ready = |recorded: &Recorded, inputs: &[Tensor]| {
            Executable::new(differentiate(recorded, None)?.module, "main", inputs, fast::Options::default())
        };
        let function = ready(&alone, arguments)?;
        let cotangents = cotangents(&function.run(arguments)?);
        let gradient = ready(&recorded, &[arguments, &cotangents].concat())?;
        Ok(Self { parts, function, gradient, arguments: arguments.to_vec(), cotangents, seed })
    }

    /// One for each part of each target.
    pub fn slopes(&self) -> Result<Vec<Slope>> {
        let mut slopes: Vec<Option<Slope>> = vec![None; self.parts.len()];
        for (attempt, step) in STEPS.into_iter().enumerate() {
            let is_open =
                |slope: &Option<Slope>| slope.as_ref().is_none_or(|slope| slope.outcome == GradientOutcome::Undecided);
            if !slopes.iter().any(is_open) {
                break;
            }
            let point = self.point(attempt);
            // A nudge may change a shape that depends on values, which the cotangents then no longer fit.
            let outcome = self.gradient.run(&[&point[..], &self.cotangents].concat());
            let Some(mut outputs) = (if attempt == 0 { Some(outcome?) } else { unless_rejected(outcome)? }) else {
                continue;
            };
            let gradients: Vec<Tensor> = outputs.drain(..self.parts.len()).collect();
            for (part, slope) in slopes.iter_mut().enumerate().filter(|(_, slope)| is_open(slope)) {
                let (key, argument) = &self.parts[part];
                let direction = self.direction(*argument, 2 * attempt);
                let differences = self.differences(&point, *argument, &direction, step, &outputs)?;
                *slope = Some(judged(key, &gradients[part], &direction, differences, attempt > 0));
            }
        }
        Ok(slopes.into_iter().flatten().collect())
    }

    /// Large elements move further, so that a step is not lost in their rounding.
    fn direction(&self, argument: usize, round: usize) -> Vec<f64> {
        let values = self.arguments[argument].to_floats();
        let random = uniform(self.seed, (round * self.arguments.len() + argument) as u64, values.len());
        let scaled = |(value, along): (f64, f64)| if value.is_finite() { along * value.abs().max(1.0) } else { 0.0 };
        values.into_iter().zip(random).map(scaled).collect()
    }

    fn point(&self, attempt: usize) -> Vec<Tensor> {
        let mut point = self.arguments.clone();
        for &(_, argument) in self.parts.iter().filter(|_| attempt > 0) {
            point[argument] = moved(&point[argument], &self.direction(argument, 2 * attempt + 1), NUDGE);
        }
        point
    }

    /// `None` if a step changes the shape of an output, or makes one of the model's checks fail.
    fn differences(
        &self,
        point: &[Tensor],
        argument: usize,
        direction: &[f64],
        step: f64,
        at_point: &[Tensor],
    ) -> Result<Option<Differences>> {
        let mut sides = vec![];
        let mut size = 0.0;
        for distance in [-step, step] {
            let mut there = point.to_vec();
            there[argument] = moved(&point[argument], direction, distance);
            let Some(outputs) = unless_rejected(self.function.run(&there))? else { return Ok(None) };
            if outputs.iter().zip(at_point).any(|(there, here)| there.shape() != here.shape()) {
                return Ok(None);
            }
            let mut change = 0.0;
            for ((there, here), weights) in outputs.iter().zip(at_point).zip(&self.cotangents) {
                let terms = there.to_floats().into_iter().zip(here.to_floats()).zip(weights.to_floats());
                // An element that stays as it is may be infinite, as in a mask.
                for ((there, here), weight) in terms.filter(|&((there, here), weight)| there != here && weight != 0.0) {
                    change += weight * (there - here);
                    size += (weight * here).abs();
                }
            }
            sides.push(change / distance);
        }
        Ok(Some(Differences { left: sides[0], right: sides[1], noise: size * ROUNDING / step }))
    }
}

fn unless_rejected<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::CheckFailed => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn judged(key: &str, gradient: &Tensor, direction: &[f64], differences: Option<Differences>, is_nudged: bool) -> Slope {
    let terms: Vec<f64> = gradient.to_floats().into_iter().zip(direction).map(|(slope, along)| slope * along).collect();
    let by_gradient: f64 = terms.iter().sum();
    let Differences { left, right, noise } =
        differences.unwrap_or(Differences { left: f64::NAN, right: f64::NAN, noise: 0.0 });
    let by_differences = (left + right) / 2.0;
    // The terms may happen to cancel, so their sum is no measure of the slope's size.
    let size =
        terms.iter().map(|term| term * term).sum::<f64>().sqrt().max(by_gradient.abs()).max(by_differences.abs());
    let gap = (by_gradient - by_differences).abs();
    let allowed = TOLERANCE * size + noise;
    let outcome = if !by_differences.is_finite() || (right - left).abs() > allowed.max(gap / 100.0) {
        GradientOutcome::Undecided
    } else if !by_gradient.is_finite() || gap > allowed {
        GradientOutcome::Differs
    } else if size <= noise {
        GradientOutcome::Zero
    } else if is_nudged {
        GradientOutcome::AgreesBesideKink
    } else {
        GradientOutcome::Agrees
    };
    Slope {
        key: key.to_owned(),
        outcome,
        by_gradient,
        by_differences,
        error: if gap == 0.0 { 0.0 } else { gap / size },
    }
}
