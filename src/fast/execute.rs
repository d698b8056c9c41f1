//! Running a plan.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::Options;
use super::buffer::{Block, Data, Pool, Slots};
use super::kernels::append::appended;
use super::kernels::assemble::integer;
use super::kernels::{Context, Packing, Source};
use super::plan::{Kernel, Loop, Place, Plan, Sequence, Step};
use super::simd::{Isa, words_mut};
use super::view::Slot;
use crate::error::Result;
use crate::interrupt;
use crate::ir::{Module, Op, OpKind, TensorType, Type};
use crate::limits::MAX_LOOP_ITERATIONS;
use crate::progress::Progress;
use crate::reference;
use crate::tensor::Tensor;

/// What a plan keeps from one run to the next.
pub struct State {
    slots: Slots,
    pool: Pool,
    /// The blocks of the latest run's outputs, by slot. The next run writes to those that the caller has dropped, as new
    /// pages cost more than many a kernel that fills them.
    handed_out: FxHashMap<Slot, Arc<Block>>,
    is_set_up: bool,
    /// The bytes that the limit leaves beyond what the plan needs.
    spare_bytes: usize,
    /// For each step.
    pub tallies: Vec<Tally>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    has_ever_run: bool,
    /// In the latest run, if it was profiled.
    pub calls: usize,
    pub time: Duration,
}

impl State {
    /// `set_up` is [`State::slots`] after a run of the same plan, if there has been one.
    pub fn new(plan: &Plan, options: &Options, set_up: Option<&Slots>) -> Self {
        let slots = set_up.cloned().unwrap_or_else(|| {
            let mut slots = Slots(vec![None; plan.slots.len()]);
            for (slot, tensor) in &plan.constants {
                slots.0[slot.0] = Some(tensor.clone().into());
            }
            slots
        });
        let peak = plan.peak_bytes();
        let spare = options.max_memory.unwrap_or(usize::MAX).saturating_sub(peak);
        let most_idle = peak.saturating_mul(2).max(Pool::MODEST_BYTES).min(spare / 2);
        let tallies = vec![Tally::default(); plan.step_count];
        let (pool, handed_out) = (Pool::new(most_idle), FxHashMap::default());
        Self { slots, pool, handed_out, is_set_up: set_up.is_some(), spare_bytes: spare - most_idle, tallies }
    }

    /// Between runs, these hold only what depends on no input.
    pub fn slots(&self) -> &Slots {
        &self.slots
    }
}

/// One run.
pub struct Execution<'a> {
    pub module: &'a Module,
    pub types: &'a [Type],
    pub plan: &'a Plan,
    pub isa: Isa,
    pub options: &'a Options,
    pub state: &'a mut State,
    pub shared: reference::RunState,
    pub iterations: u64,
}

impl Execution<'_> {
    pub fn run(mut self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let Plan { setup, main, outputs, .. } = self.plan;
        for tally in &mut self.state.tallies {
            *tally = Tally { has_ever_run: tally.has_ever_run, ..Tally::default() };
        }
        if !self.state.is_set_up {
            self.steps(setup)?;
            self.state.is_set_up = true;
        }
        for (slot, input) in main.args.iter().zip(inputs) {
            self.state.slots.0[slot.0] = Some(self.shared.strings.ids_of(input.clone())?.into());
        }
        for (done, step) in main.steps.iter().enumerate() {
            self.options.watcher.tell(Progress::Running { done, steps: main.steps.len() });
            interrupt::checkpoint();
            self.step(step)?;
        }
        let results = outputs.iter().map(|place| self.shared.strings.to_strings(self.tensor(place)?)).collect();
        // They would be idle for most of the next run, which a limit on memory does not allow for.
        for slot in outputs.iter().map(Place::slot).filter(|_| self.options.max_memory.is_none()) {
            if let Data::Block(block) = self.state.slots.get(slot) {
                self.state.handed_out.insert(slot, block.clone());
            }
        }
        self.free(&main.frees);
        results
    }

    fn context(&self) -> Context<'_> {
        Context { isa: self.isa, slots: &self.state.slots }
    }

    fn define(&mut self, slots: &[Slot], values: impl IntoIterator<Item = Data>) {
        slots.iter().zip(values).for_each(|(slot, data)| self.state.slots.0[slot.0] = Some(data));
    }

    fn read(&self, slots: &[Slot]) -> Vec<Data> {
        slots.iter().map(|&slot| self.state.slots.get(slot).clone()).collect()
    }

    fn free<'s>(&mut self, slots: impl IntoIterator<Item = &'s Slot>) {
        slots.into_iter().for_each(|slot| self.state.pool.release(self.state.slots.0[slot.0].take()));
    }

    fn tensor(&self, place: &Place) -> Result<Tensor> {
        match (place, self.state.slots.get(place.slot())) {
            (Place::View(view), data) => data.to_tensor(view.dtype, view.offset, &view.shape),
            (Place::Dynamic(_), Data::Tensor(tensor)) => Ok(Tensor::clone(tensor)),
            (Place::Dynamic(_), _) => bail!(Internal, "a dynamic value has no shape"),
        }
    }

    fn steps(&mut self, sequence: &Sequence) -> Result<()> {
        sequence.steps.iter().try_for_each(|step| self.step(step))
    }

    /// Runs a sequence whose arguments are in place.
    fn call(&mut self, sequence: &Sequence) -> Result<Vec<Data>> {
        self.steps(sequence)?;
        let results = self.read(&sequence.results);
        self.free(&sequence.frees);
        Ok(results)
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        let start = (self.options.profile && step.kernel.sequences().is_empty()).then(Instant::now);
        match &step.kernel {
            Kernel::Map(expression, sweep) => {
                self.write(step, |context, out| sweep.run(context, expression.dtype, out))
            }
            Kernel::Reduce(reduction) => self.write(step, |context, out| reduction.run(context, words_mut(out))),
            Kernel::Product(product) => {
                self.pack_if_repeated(step, product.as_ref());
                self.write(step, |context, out| product.run(context, words_mut(out)))
            }
            Kernel::Scalar(scalar) => {
                self.state.slots.0[step.writes[0].0] = Some(scalar.run(self.context()));
                Ok(())
            }
            Kernel::WideReduce(reduction) => self.write(step, |context, out| reduction.run(context, out)),
            Kernel::Regroup(regrouping) => self.write(step, |context, out| regrouping.run(context, words_mut(out))),
            Kernel::Stencil(stencil) => self.write(step, |context, out| stencil.run(context, words_mut(out))),
            Kernel::Bottleneck(bottleneck) => {
                bottleneck.products().for_each(|product| self.pack_if_repeated(step, product));
                self.write(step, |context, out| bottleneck.run(context, words_mut(out)))
            }
            Kernel::Winograd(winograd) => {
                self.pack_if_repeated(step, winograd.as_ref());
                self.write(step, |context, out| winograd.run(context, words_mut(out)))
            }
            Kernel::Item(item) => {
                self.define(&step.writes, [item.share(self.context(), self.plan.slots[step.writes[0].0].bytes)]);
                Ok(())
            }
            Kernel::Normalise(rows) => {
                self.overwrite(step, rows.input, |context, source, out| rows.run(context, source, words_mut(out)))
            }
            Kernel::Rework(rework) => {
                self.overwrite(step, rework.source, |context, source, out| rework.run(context, source, words_mut(out)))
            }
            Kernel::Gather(gathering) => self.write(step, |context, out| gathering.run(context, out)),
            Kernel::Sort(sort) => self.write_all(step, |context, outs| sort.run(context, outs)),
            Kernel::Choose(choice) => self.write_all(step, |context, outs| choice.run(context, outs)),
            Kernel::Unpool(unpooling) => self.write(step, |context, out| unpooling.run(context, words_mut(out))),
            Kernel::RowSums(sums) => self.write(step, |context, out| sums.run(context, words_mut(out))),
            Kernel::Assemble(assembly) => self.write(step, |context, out| assembly.run(context, out)),
            Kernel::DynamicSlice(slice) => self.write(step, |context, out| slice.read(context, out)),
            Kernel::DynamicUpdate { target, update, may_overwrite } => {
                let mut block = self.writable(*target, *may_overwrite && step.frees.contains(target))?;
                update.write(self.context(), block.bytes_mut());
                self.define(&step.writes, [Data::Block(Arc::new(block))]);
                Ok(())
            }
            Kernel::Reference { op, operands, .. } if op.kind == OpKind::Assert && self.is_true(&operands[0]) => Ok(()),
            Kernel::Reference { op, operands, results } => self.reference(step, op, operands, results),
            Kernel::Conform(source, ty) => {
                self.tensor(source).and_then(|value| self.accept(step, vec![value], std::slice::from_ref(ty)))
            }
            Kernel::While(repeated) => self.repeat(step, repeated),
            Kernel::Case(selector, branches) => {
                let chosen = usize::try_from(integer(self.context(), selector)).unwrap_or(usize::MAX);
                let results = self.call(&branches[chosen.min(branches.len() - 1)])?;
                self.define(&step.writes, results);
                Ok(())
            }
        }?;
        self.free(&step.frees);
        let tally = &mut self.state.tallies[step.id];
        tally.has_ever_run = true;
        if let Some(start) = start {
            tally.calls += 1;
            tally.time += start.elapsed();
        }
        Ok(())
    }

    fn write(&mut self, step: &Step, kernel: impl FnOnce(Context, &mut [u8])) -> Result<()> {
        let mut block = self.block_for(step.writes[0])?;
        kernel(self.context(), block.bytes_mut());
        self.define(&step.writes, [Data::Block(Arc::new(block))]);
        Ok(())
    }

    /// Writes over the input if nothing else needs that, since its memory is in the cache.
    fn overwrite(&mut self, step: &Step, input: Slot, kernel: impl FnOnce(Context, Source, &mut [u8])) -> Result<()> {
        let Some(mut block) = step.frees.contains(&input).then(|| self.take_block(input)).flatten() else {
            return self.write(step, |context, out| kernel(context, Source::InItsSlot, out));
        };
        self.state.pool.release(self.state.handed_out.remove(&step.writes[0]).map(Data::Block));
        kernel(self.context(), Source::InTheResult, block.bytes_mut());
        self.define(&step.writes, [Data::Block(Arc::new(block))]);
        Ok(())
    }

    fn write_all(&mut self, step: &Step, kernel: impl FnOnce(Context, Vec<&mut [u8]>)) -> Result<()> {
        let mut blocks = step.writes.iter().map(|&slot| self.block_for(slot)).collect::<Result<Vec<_>>>()?;
        kernel(self.context(), blocks.iter_mut().map(Block::bytes_mut).collect());
        self.define(&step.writes, blocks.into_iter().map(|block| Data::Block(Arc::new(block))));
        Ok(())
    }

    fn block_for(&mut self, slot: Slot) -> Result<Block> {
        let returned = self.state.handed_out.remove(&slot).and_then(Arc::into_inner);
        returned.map_or_else(|| self.state.pool.take(self.plan.slots[slot.0].bytes), Ok)
    }

    /// Whether the value is one boolean, and that is true.
    fn is_true(&self, place: &Place) -> bool {
        matches!(place, Place::View(flag) if flag.count() == 1 && self.state.slots.bytes(flag.slot)[flag.offset] == 1)
    }

    /// Weights are packed for good only when they are used again, so that a single run never pays for it.
    fn pack_if_repeated(&mut self, step: &Step, kernel: &dyn Packing) {
        if self.state.tallies[step.id].has_ever_run
            && self.plan.slots[kernel.weights().0].is_constant
            && let Some(bytes) = kernel.bytes_to_pack().filter(|&bytes| bytes <= self.state.spare_bytes)
            && let Ok(block) = Block::new(bytes)
        {
            self.state.spare_bytes -= bytes;
            kernel.keep_packed(self.context(), block);
        }
    }

    /// Empties the slot, if it has a block that nothing shares.
    fn take_block(&mut self, slot: Slot) -> Option<Block> {
        let held = &mut self.state.slots.0[slot.0];
        let Data::Block(shared) = held.take_if(|data| matches!(data, Data::Block(_)))? else { return None };
        Arc::try_unwrap(shared).map_err(|shared| *held = Some(Data::Block(shared))).ok()
    }

    /// A block with a slot's contents: its own if that is its last use and nothing shares it, else a copy.
    fn writable(&mut self, slot: Slot, is_last_use: bool) -> Result<Block> {
        if is_last_use && let Some(block) = self.take_block(slot) {
            return Ok(block);
        }
        let old = self.state.slots.bytes(slot);
        let mut block = self.state.pool.take(old.len())?;
        block.bytes_mut().copy_from_slice(old);
        Ok(block)
    }

    fn reference(&mut self, step: &Step, op: &Op, operands: &[Place], types: &[TensorType]) -> Result<()> {
        let mut operands = operands.iter().map(|place| self.tensor(place)).collect::<Result<_>>()?;
        // An operand that nothing else holds can be updated in place. Blocks stay, to be recycled afterwards.
        for slot in &step.frees {
            self.state.slots.0[slot.0].take_if(|data| matches!(data, Data::Tensor(_)));
        }
        let results = match appended(op, &mut operands)? {
            Some(longer) => vec![longer],
            None => reference::evaluate_in(self.module, op, self.types, operands, &mut self.shared)?,
        };
        self.accept(step, results, types)
    }

    /// Kernels trust static types, so a value from elsewhere is checked against its type as it is defined.
    fn accept(&mut self, step: &Step, values: Vec<Tensor>, types: &[TensorType]) -> Result<()> {
        ensure!(values.len() == types.len(), "there are {} values, where {} are declared", values.len(), types.len());
        for (value, ty) in values.iter().zip(types) {
            ensure!(ty.admits(value), "a value is {} at run time, where {ty} is declared", TensorType::of(value));
        }
        self.define(&step.writes, values.into_iter().map(Data::from));
        if let Some(limit) = self.options.max_memory.filter(|_| !types.iter().all(TensorType::is_static)) {
            let computed = self.state.slots.0.iter().zip(&self.plan.slots).filter(|(_, info)| !info.is_constant);
            let held = computed.filter_map(|(data, _)| data.as_ref()).map(|data| data.bytes().len()).sum();
            super::memory::check(held, limit)?;
        }
        Ok(())
    }

    fn repeat(&mut self, step: &Step, repeated: &Loop) -> Result<()> {
        let Loop { initial, captured, condition, body } = repeated;
        let mut carried = self.read(initial);
        self.free(step.frees.iter().filter(|slot| !captured.contains(slot)));
        loop {
            self.define(&body.args, carried);
            let verdict = self.call(condition)?.pop();
            let goes_on = verdict.as_ref().is_some_and(|verdict| verdict.bytes() != [0]);
            self.state.pool.release(verdict);
            if !goes_on {
                break;
            }
            self.iterations += 1;
            interrupt::checkpoint();
            if self.iterations > MAX_LOOP_ITERATIONS {
                return Err(reference::endless_loop());
            }
            carried = self.call(body)?;
        }
        self.define(&step.writes, self.read(&body.args));
        self.free(&body.args);
        Ok(())
    }
}
