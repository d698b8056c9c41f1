//! Which ops come before the core, which after it, and which may be in it.
//!
//! A *barrier* cannot be in the core: it has strings, or gives a size that depends on values. An *anchor* is what the core
//! is for: a dense layer. Where barriers lie between anchors, the core gets the anchors with the most weights.

use std::cell::RefCell;
use std::iter::successors;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Result, Term};
use crate::ir::builder::{KnownSizes, SizeSource};
use crate::ir::{Dim, Function, Op, OpKind, Symbol, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Depends on no input, so each side computes it for itself.
    Constant,
    /// A barrier that the core does not lead to, or what it needs.
    Before,
    /// Is computed on whichever side needs it.
    Either,
    /// An anchor, or what follows from one.
    Core,
    /// A barrier that the core leads to, or what follows from one.
    After,
}

/// Of the ops in a function's body, by their positions.
pub struct Stages<'f> {
    pub function: &'f Function,
    pub stages: Vec<Stage>,
    /// The operands and the captures of each.
    pub reads: Vec<Vec<Value>>,
    /// The op that gives each value, or that has it in a region.
    owners: FxHashMap<Value, usize>,
    /// Those that the shape of some value mentions.
    pub shape_symbols: FxHashSet<Symbol>,
}

/// Whether `test` holds of the op, or of one in its regions.
pub fn contains(op: &Op, test: &dyn Fn(&Op) -> bool) -> bool {
    test(op) || op.regions.iter().flat_map(|region| &region.ops).any(|inner| contains(inner, test))
}

pub fn is_check(op: &Op) -> bool {
    op.kind == OpKind::Assert || op.condition().is_some()
}

fn shape_of(sizes: &KnownSizes, value: Value) -> &[Dim] {
    sizes.types[value.index()].as_tensor().map_or(&[], |ty| &ty.shape)
}

impl<'f> Stages<'f> {
    pub fn of(function: &'f Function, sizes: &KnownSizes) -> Result<Self> {
        let ops = &function.body.ops;
        let mut owners = FxHashMap::default();
        for (position, op) in ops.iter().enumerate() {
            let mut own = |op: &Op| {
                let defined = op.results.iter().chain(op.regions.iter().flat_map(|region| &region.args));
                owners.extend(defined.map(|&value| (value, position)));
            };
            own(op);
            op.regions.iter().for_each(|region| region.walk(&mut own));
        }
        let symbols = RefCell::new(FxHashSet::default());
        for size in owners.keys().chain(&function.body.args).flat_map(|&value| shape_of(sizes, value)) {
            size.mentions(&|symbol| {
                symbols.borrow_mut().insert(symbol);
                false
            });
        }
        let reads = ops.iter().map(|op| [op.operands.clone(), op.captures()].concat()).collect();
        let mut stages =
            Self { function, stages: vec![Stage::Either; ops.len()], reads, owners, shape_symbols: symbols.take() };
        stages.assign(sizes)?;
        Ok(stages)
    }

    /// `None` for an argument.
    pub fn producer(&self, value: Value) -> Option<usize> {
        self.owners.get(&value).copied()
    }

    /// An argument is there before the core.
    pub fn stage_of(&self, value: Value) -> Stage {
        self.producer(value).map_or(Stage::Before, |op| self.stages[op])
    }

    fn producers(&self, op: usize) -> impl Iterator<Item = usize> {
        self.reads[op].iter().filter_map(|&value| self.producer(value))
    }

    fn assign(&mut self, sizes: &KnownSizes) -> Result<()> {
        let ops = &self.function.body.ops;
        let is_barrier = self.barriers(sizes);
        for (position, op) in ops.iter().enumerate() {
            let is_constant = self.reads[position].iter().all(|&value| self.stage_of(value) == Stage::Constant);
            if is_constant && !is_barrier[position] && !draws_numbers(op) {
                self.stages[position] = Stage::Constant;
            }
        }
        for anchor in self.heaviest_anchors(&is_barrier, sizes)? {
            self.stages[anchor] = Stage::Core;
        }
        for (position, op) in ops.iter().enumerate() {
            let follows = |stage| self.producers(position).any(|producer| self.stages[producer] == stage);
            self.stages[position] = match self.stages[position] {
                _ if follows(Stage::After) || (follows(Stage::Core) && is_barrier[position]) => Stage::After,
                _ if follows(Stage::Core) => Stage::Core,
                Stage::Either if is_barrier[position] || draws_numbers(op) || self.densifies(op, sizes) => {
                    Stage::Before
                }
                stage => stage,
            };
        }
        for position in (0..ops.len()).rev() {
            if self.stages[position] == Stage::Before {
                let needed: Vec<usize> =
                    self.producers(position).filter(|&op| self.stages[op] == Stage::Either).collect();
                needed.into_iter().for_each(|op| self.stages[op] = Stage::Before);
            }
        }
        Ok(())
    }

    fn barriers(&self, sizes: &KnownSizes) -> Vec<bool> {
        let mut is_barrier: Vec<bool> = self.function.body.ops.iter().map(|op| self.function.needs_host(op)).collect();
        for symbol in self.shape_symbols.iter().filter(|symbol| sizes.is_data[symbol.id as usize]) {
            if let SizeSource::Element(value, _) = sizes.sources[symbol.id as usize]
                && let Some(op) = self.producer(value)
            {
                is_barrier[op] = true;
            }
        }
        is_barrier
    }

    /// Whether some size of what the op takes or gives does not follow from the shapes of the arguments.
    fn has_varying_size(&self, op: &Op, sizes: &KnownSizes) -> bool {
        let varies = |symbol: Symbol| match sizes.sources[symbol.id as usize] {
            SizeSource::Size(value, _) => self.producer(value).is_some(),
            _ => sizes.is_data[symbol.id as usize],
        };
        op.operands
            .iter()
            .chain(&op.results)
            .flat_map(|&value| shape_of(sizes, value))
            .any(|size| size.mentions(&varies))
    }

    /// Whether the op arranges the entries of a sparse tensor. The core is simpler if it starts after that.
    fn densifies(&self, op: &Op, sizes: &KnownSizes) -> bool {
        matches!(op.kind, OpKind::Scatter | OpKind::Sort) && self.has_varying_size(op, sizes)
    }

    /// Whether the op picks the rows of weights for their product with a sparse matrix, which is a dense layer too.
    fn starts_sparse_product<'o>(&self, op: &'o Op, users: &FxHashMap<Value, &'o Op>) -> bool {
        let next = |op: &&Op| users.get(op.results.first()?).copied();
        let picks_rows = |op: &Op| matches!(op.kind, OpKind::Gather | OpKind::DynamicGather);
        // `embedding_lookup_sparse` picks the distinct rows first, and then repeats them.
        let mut rest = successors(Some(op), next).skip_while(|op| picks_rows(op) || op.kind == OpKind::DynamicPad);
        picks_rows(op)
            && self.stage_of(op.operands[0]) == Stage::Constant
            && [OpKind::Multiply, OpKind::Scatter].iter().all(|kind| rest.next().is_some_and(|op| op.kind == *kind))
    }

    /// For each anchor, a weight above 0. Without a dense layer, any arithmetic on dense floats will do.
    fn anchor_weights(&self, is_barrier: &[bool], sizes: &KnownSizes) -> Vec<u64> {
        let floats = |value: &Value| self.function.ty(*value).as_tensor().filter(|ty| ty.dtype.real().is_float());
        let weigh = |is_anchor: &dyn Fn(&Op) -> bool| -> Vec<u64> {
            let weight = |(position, op): (usize, &Op)| {
                let constants = self.reads[position].iter().filter(|&&value| self.stage_of(value) == Stage::Constant);
                let counts = constants.filter_map(floats).filter_map(|ty| Dim::product(&ty.shape).as_static());
                let counts_at_all = self.stages[position] != Stage::Constant && !is_barrier[position] && is_anchor(op);
                if counts_at_all { counts.fold(1, |sum: u64, count| sum.saturating_add(count as u64)) } else { 0 }
            };
            self.function.body.ops.iter().enumerate().map(weight).collect()
        };
        let is_arithmetic = |op: &Op| op.is_elementwise() && op.results.iter().any(|result| floats(result).is_some());
        let operands =
            self.function.body.ops.iter().flat_map(|op| op.operands.iter().map(move |&operand| (operand, op)));
        let last_users: FxHashMap<Value, &Op> = operands.collect();
        let tiers: [&dyn Fn(&Op) -> bool; 3] = [
            &|op| contains(op, &Op::is_contraction) || self.starts_sparse_product(op, &last_users),
            &|op| is_arithmetic(op) && !self.has_varying_size(op, sizes),
            &|op| contains(op, &|inner| inner.results.iter().any(|result| floats(result).is_some())),
        ];
        tiers.into_iter().map(weigh).find(|weights| weights.iter().any(|&weight| weight > 0)).unwrap_or_default()
    }

    /// The anchors of one level, which counts the barriers between anchors on the way to them.
    fn heaviest_anchors(&self, is_barrier: &[bool], sizes: &KnownSizes) -> Result<Vec<usize>> {
        let weights = self.anchor_weights(is_barrier, sizes);
        // Phases alternate: even before the anchors of a level, and odd from them to the next barrier.
        let mut phases: Vec<usize> = vec![];
        let mut totals = vec![0u64; weights.len() + 1];
        for (position, &weight) in weights.iter().enumerate() {
            let earlier = self.producers(position).map(|producer| phases[producer]).max().unwrap_or(0);
            let phase = match (weight > 0, is_barrier[position]) {
                (true, _) => earlier | 1,
                (false, true) => earlier.next_multiple_of(2),
                (false, false) => earlier,
            };
            totals[phase / 2] = totals[phase / 2].saturating_add(weight);
            phases.push(phase);
        }
        let Some(level) = (0..totals.len()).max_by_key(|&level| totals[level]).filter(|&level| totals[level] > 0)
        else {
            let error = error!(Unsupported, "the model computes no floats, so it has no numeric core to split off");
            return Err(error.hint(wording![Term::Run, " runs it whole"]));
        };
        Ok((0..weights.len()).filter(|&op| weights[op] > 0 && phases[op] / 2 == level).collect())
    }
}

/// Such an op must run on one side only.
fn draws_numbers(op: &Op) -> bool {
    contains(op, &|inner| inner.kind == OpKind::Rng)
}
