//! Seeded inputs that a model can use: each is followed to the host call that looks inside it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::strings::{Dice, Recipe};
use crate::error::Result;
use crate::host::{ParsedFeature, features_of};
use crate::ir::views::Conventions;
use crate::ir::{Attr, Attrs, Function, Op, OpKind, TensorType, Value};
use crate::model::Program;
use crate::tensor::{DType, Tensor};

/// Examples inside base64 inside Examples, and so on. A loop could lead round for ever.
const MOST_NESTED: usize = 6;

/// For each input of a program, how to make its elements, if that is known.
#[derive(Default)]
pub struct Recipes(Vec<Option<Recipe>>);

struct Flow<'p> {
    program: &'p Program,
    function: &'p Function,
    producers: FxHashMap<Value, &'p Op>,
    /// Each op that takes a value, with the operand's position, or whose region gives it.
    users: FxHashMap<Value, Vec<(&'p Op, Option<usize>)>>,
}

impl Recipes {
    pub fn of(program: &Program) -> Self {
        let Some(function) = program.module.function(&program.entry).filter(|entry| entry.has_host_parts()) else {
            return Self::default();
        };
        let mut flow = Flow { program, function, producers: FxHashMap::default(), users: FxHashMap::default() };
        function.body.walk(&mut |op| {
            flow.producers.extend(op.results.iter().map(|&result| (result, op)));
            let operands = op.operands.iter().zip((0..).map(Some));
            let given = op.regions.iter().flat_map(|region| &region.results).map(|result| (result, None));
            operands
                .chain(given)
                .for_each(|(&value, position)| flow.users.entry(value).or_default().push((op, position)));
        });
        Self(function.body.args.iter().map(|&arg| flow.recipe(arg, 0)).collect())
    }

    /// Makes each input that has a recipe and was not `fed` anew.
    pub fn redraw(&self, inputs: &mut [Tensor], fed: &[Option<Tensor>], seed: u64) -> Result<()> {
        for (position, ((input, fed), recipe)) in inputs.iter_mut().zip(fed).zip(&self.0).enumerate() {
            if let (None, Some(recipe)) = (fed, recipe) {
                let mut dice = Dice::new(seed.rotate_left(32) ^ position as u64);
                *input = dice.tensor(Some(recipe), input.dtype(), input.shape())?;
            }
        }
        Ok(())
    }
}

impl Flow<'_> {
    fn ty(&self, value: Value) -> Option<&TensorType> {
        self.function.ty(value).as_tensor()
    }

    fn constant(&self, value: Value) -> Option<Tensor> {
        let known = self.producers.get(&value)?.as_constant()?.expand().ok()?;
        self.program.module.strings.to_strings(known).ok()
    }

    /// What the first host call that gets the elements of `start` wants them to be.
    fn recipe(&self, start: Value, depth: usize) -> Option<Recipe> {
        let is_string = self.function.ty(start).is_string();
        let carries = |value: &&Value| {
            self.ty(**value).is_some_and(|ty| if is_string { ty.dtype == DType::String } else { ty.dtype.is_integer() })
        };
        let mut pending = Vec::from_iter([&start].into_iter().filter(carries).filter(|_| depth < MOST_NESTED).copied());
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            for &(op, position) in self.users.get(&value).filter(|_| seen.insert(value)).into_iter().flatten() {
                if let Some(recipe) =
                    op.host_kernel().and_then(|kernel| self.wanted_by(kernel, op, position?, depth + 1))
                {
                    return Some(recipe);
                }
                if is_string || moves_integers(op, position) {
                    pending.extend(
                        op.results.iter().chain(op.regions.iter().flat_map(|region| &region.args)).filter(carries),
                    );
                }
            }
        }
        None
    }

    fn wanted_by(&self, kernel: &str, op: &Op, position: usize, depth: usize) -> Option<Recipe> {
        let settings = Conventions::of(op).settings()?;
        let inner = |result: usize| self.recipe(*op.results.get(result)?, depth).map(Box::new);
        let result = self.ty(*op.results.first()?)?;
        Some(match (kernel, position) {
            ("TableFind", 2) => {
                Recipe::OneOf(self.constant(op.operands[0]).filter(|keys| keys.shape().len() == 1 && !keys.is_empty())?)
            }
            ("ParseExample", 0) => {
                let with_recipe =
                    |parsed: ParsedFeature| (inner(parsed.values()).map(|recipe| *recipe), parsed.feature);
                Recipe::Example(features_of(settings).ok()?.into_iter().map(with_recipe).collect())
            }
            ("StringSplit" | "StringSplitV2", 0) => {
                let given = op.operands.get(1).and_then(|&separator| self.constant(separator));
                let separator = given.and_then(|given| Some(given.to_strings().ok()?.first()?.to_vec()));
                Recipe::Sentence {
                    separator: separator.filter(|own| !own.is_empty()).unwrap_or(b" ".into()),
                    word: inner(1),
                }
            }
            ("DecodeCSV", 0) => self.line(op, settings, depth)?,
            ("StringToNumber", 0) => Recipe::Number(result.dtype),
            ("DecodeBase64", 0) => Recipe::Base64(inner(0)),
            ("DecodeRaw", 0) => Recipe::Raw(self.reshaped_row(op.results[0]).unwrap_or(result.clone())),
            ("ParseTensor", 0) => Recipe::Serialized(result.clone()),
            ("DecodeImage", 0) => Recipe::Image { is_bmp: settings.str("op") == Some("DecodeBmp"), ty: result.clone() },
            ("DecodeWav", 0) => Recipe::Sound,
            _ => return None,
        })
    }

    fn line(&self, op: &Op, settings: &Attrs, depth: usize) -> Option<Recipe> {
        let Attr::Array(selected) = settings.get("select_cols")? else { return None };
        let mut fields = vec![];
        for (position, &result) in op.results.iter().enumerate() {
            if let Some(&Attr::Int(column @ 0..=0xffff, _)) = selected.get(position) {
                fields.resize_with(column as usize, || None);
            }
            let dtype = self.ty(result)?.dtype;
            fields.push(if dtype == DType::String { self.recipe(result, depth) } else { Some(Recipe::Number(dtype)) });
        }
        Some(Recipe::Line { delimiter: settings.str("field_delim")?.into(), fields })
    }

    /// One string's part of the static shape that raw numbers are given, if they are given one.
    fn reshaped_row(&self, numbers: Value) -> Option<TensorType> {
        let own = self.ty(numbers)?;
        let mut value = numbers;
        loop {
            value = self
                .users
                .get(&value)?
                .iter()
                .find(|(op, _)| matches!(op.kind, OpKind::Reshape | OpKind::DynamicReshape))?
                .0
                .results[0];
            let row = self.ty(value)?.shape.get(own.rank().checked_sub(1)?..)?;
            if row.iter().all(|size| size.is_static()) {
                return Some(own.with_shape(row));
            }
        }
    }
}

/// Whether the op passes on the integers at this operand as they are.
fn moves_integers(op: &Op, position: Option<usize>) -> bool {
    use OpKind::*;
    match op.kind {
        Reshape | DynamicReshape | Convert | Transpose | BroadcastInDim | DynamicBroadcastInDim => position == Some(0),
        Slice | DynamicSlice | RealDynamicSlice | Gather | DynamicGather | Pad | DynamicPad => position == Some(0),
        Scatter => position == Some(2),
        kind => matches!(kind, Concatenate | Select),
    }
}
