//! Seeded integers that reach across the tables that they index.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::ir::views::GatherDims;
use crate::ir::{Function, OpKind, Type, Value};
use crate::limits::MAX_CALL_DEPTH;
use crate::model::Program;
use crate::tensor::Tensor;

/// For each argument of a function, the least size of the axes that it indexes.
type Limits = Vec<Option<i64>>;

fn limits<'m>(
    functions: &FxHashMap<&str, &'m Function>,
    function: &'m Function,
    known: &mut FxHashMap<&'m str, Limits>,
    depth: usize,
) -> Limits {
    use OpKind::*;
    let mut found: Limits = vec![None; function.body.args.len()];
    if depth > MAX_CALL_DEPTH || known.contains_key(&*function.name) {
        return known.get(&*function.name).cloned().unwrap_or(found);
    }
    known.insert(&function.name, found.clone());
    // The argument whose elements each value holds, unchanged.
    let mut sources: FxHashMap<Value, usize> = function.body.args.iter().copied().zip(0..).collect();
    function.body.walk(&mut |op| {
        let source = |position: usize| sources.get(op.operands.get(position)?).copied();
        let mut bound = |position: usize, limit: Option<i64>| {
            if let Some(arg) = source(position) {
                found[arg] = found[arg].into_iter().chain(limit).min();
            }
        };
        let moved = match op.kind {
            Gather | DynamicGather => {
                let table = function.ty(op.operands[0]).as_tensor();
                let sizes = GatherDims::of(op)
                    .start_index_map
                    .into_iter()
                    .map(|axis| Some(table?.shape.get(axis)?.as_static().unwrap_or(2)));
                bound(1, sizes.min().flatten());
                None
            }
            Call => {
                let callee = op.callee().and_then(|name| functions.get(name));
                let inner = callee.map(|callee| limits(functions, callee, known, depth + 1)).unwrap_or_default();
                inner.into_iter().enumerate().for_each(|(position, limit)| bound(position, limit));
                None
            }
            Reshape | DynamicReshape | Convert | Transpose | Reverse | BroadcastInDim | DynamicBroadcastInDim => {
                source(0)
            }
            Slice | DynamicSlice | RealDynamicSlice => source(0),
            // JAX wraps negative indices with a select.
            Select => source(2).or(source(1)),
            _ => None,
        };
        sources.extend(moved.map(|arg| (op.results[0], arg)));
    });
    known.insert(&function.name, found.clone());
    found
}

/// For each input of a program, the size of the axes that the program gathers from by it, as with token ids.
#[derive(Default)]
pub struct IndexRanges(Limits);

impl IndexRanges {
    pub fn of(program: &Program) -> Self {
        let Some(entry) = program.module.function(&program.entry) else { return Self::default() };
        let tensors: Option<Vec<_>> = entry.arg_types().map(Type::as_tensor).collect();
        if !tensors.is_some_and(|tensors| tensors.iter().any(|ty| ty.dtype.is_integer())) {
            return Self::default();
        }
        let functions = program.module.functions.iter().map(|function| (&*function.name, function)).collect();
        Self(limits(&functions, entry, &mut FxHashMap::default(), 0))
    }

    /// Redraws each such input that was not `fed`, so that it reaches across its range.
    pub fn spread(&self, inputs: &mut [Tensor], fed: &[Option<Tensor>], seed: u64) {
        for (position, ((input, fed), limit)) in inputs.iter_mut().zip(fed).zip(&self.0).enumerate() {
            let Some(limit) = limit.filter(|_| fed.is_none() && input.dtype().is_integer()) else { continue };
            let limit = i128::from(limit).min(input.dtype().int_range().1 + 1).max(1) as u64;
            let draw = |index: usize| {
                (xxh3_64_with_seed(bytemuck::bytes_of(&[position as u64, index as u64]), seed) % limit) as i64
            };
            *input = Tensor::from_ints(input.dtype(), input.shape(), &(0..input.len()).map(draw).collect::<Vec<_>>());
        }
    }
}
