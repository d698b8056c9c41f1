//! `reduce`, `reduce_window` and `select_and_scatter`.

use super::layout::{iota, pad};

use crate::error::Result;
use crate::ir::axes::{other_axes, pick};
use crate::ir::views::{AlongAxes, PoolWindow};
use crate::reference::Padding;
use crate::reference::call::Call;
use crate::reference::quantized::to_type;
use crate::reference::scalar::{Body, Cell, Reader, Writer};
use crate::tensor::strided::Layout;
use crate::tensor::{DType, Tensor, with_room};

/// The inputs and then the initial values, in the types that the body accumulates in.
pub fn promoted_operands(call: &Call<'_>, body: &Body<'_>) -> Result<Vec<Tensor>> {
    let typed = call.operands.iter().zip(&call.operand_types).zip(&body.arg_types);
    typed.map(|((operand, from), to)| to_type(operand.clone(), from, to)).collect()
}

/// Accumulators that start from the initial values, and the results that they are stored to.
struct Accumulators {
    initial: Vec<Cell>,
    state: Vec<Cell>,
    results: Vec<Writer>,
}

impl Accumulators {
    fn new(inits: &[Tensor], shape: &[usize]) -> Result<Self> {
        let initial: Vec<Cell> = inits.iter().map(|init| Reader::new(init).get(0)).collect();
        let results = inits.iter().map(|init| Writer::new(init.dtype(), shape)).collect::<Result<_>>()?;
        Ok(Self { state: initial.repeat(2), initial, results })
    }

    fn restart(&mut self) -> &mut [Cell] {
        self.state[..self.initial.len()].copy_from_slice(&self.initial);
        &mut self.state
    }

    fn store(&mut self, index: usize) {
        self.results.iter_mut().zip(&self.state).for_each(|(result, &cell)| result.set(index, cell));
    }

    fn finish(self) -> Vec<Tensor> {
        self.results.into_iter().map(Writer::finish).collect()
    }
}

pub fn reduce(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let mut body = call.body(0)?.with_wide_sums();
    let operands = promoted_operands(call, &body)?;
    let (inputs, inits) = operands.split_at(operands.len() / 2);
    let sizes = inputs[0].shape();
    let mut reduced = AlongAxes::of(&call.op).axes;
    reduced.sort_unstable();
    let kept = other_axes(sizes.len(), &[&reduced]);
    let shape = pick(sizes, &kept);
    let length = pick(sizes, &reduced).iter().product();
    let mut accumulators = Accumulators::new(inits, &shape)?;
    let order = [kept, reduced].concat();
    let readers = Reader::all(inputs);
    let mut positions = inputs[0].layout().select(&order).positions(&pick(sizes, &order));
    for index in 0..shape.iter().product() {
        body.fold(accumulators.restart(), &readers, positions.by_ref().take(length))?;
        accumulators.store(index);
    }
    Ok(accumulators.finish())
}

/// A sliding window, with an entry for each axis. Sizes, strides and dilations are positive.
pub struct Window {
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub padding: Vec<Padding>,
}

impl Window {
    pub fn new(written: PoolWindow) -> Self {
        let axes = written.clone().axes();
        Self {
            sizes: written.sizes,
            strides: axes.iter().map(|axis| axis.stride).collect(),
            dilations: axes.iter().map(|axis| axis.window_dilation).collect(),
            padding: Padding::of_window(&axes),
        }
    }

    /// How many places the window takes along each axis of a padded tensor.
    fn places(&self, padded: &[usize]) -> Vec<usize> {
        let count = |axis: usize| {
            let room = padded[axis] as i128 - (i128::from(self.sizes[axis] - 1) * i128::from(self.dilations[axis]) + 1);
            if room < 0 { 0 } else { (room / i128::from(self.strides[axis])) as usize + 1 }
        };
        (0..padded.len()).map(count).collect()
    }

    /// Where the window starts at each place, and where its elements are from there.
    fn walk(&self, padded: &Tensor) -> Result<(impl Iterator<Item = usize> + use<>, Vec<usize>)> {
        let scaled = |factors: &[i64]| {
            let strides = padded.layout().strides.into_iter().zip(factors);
            Layout {
                offset: 0,
                strides: strides.map(|(stride, &factor)| stride.wrapping_mul(factor as isize)).collect(),
            }
        };
        let places = self.places(padded.shape());
        let mut elements = Vec::new();
        if !places.contains(&0) {
            let sizes: Vec<usize> = self.sizes.iter().map(|&size| size as usize).collect();
            elements = with_room(sizes.iter().product())?;
            elements.extend(scaled(&self.dilations).positions(&sizes));
        }
        Ok((scaled(&self.strides).positions(&places), elements))
    }

    /// The axis, and whether it runs backwards, if each place covers one prefix or suffix of it.
    fn running_axis(&self, shape: &[usize]) -> Option<(usize, bool)> {
        let axis = self.sizes.iter().position(|&size| size > 1)?;
        let is_plain =
            |other: usize| other == axis || (self.sizes[other] == 1 && self.padding[other] == Padding::default());
        let Padding { low, high, interior } = self.padding[axis];
        let reach = shape[axis] as i64 - 1;
        let is_running = (0..shape.len()).all(is_plain)
            && self.strides.iter().chain(&self.dilations).all(|&factor| factor == 1)
            && (self.sizes[axis], low.min(high), low.max(high), interior) == (reach + 1, 0, reach, 0);
        is_running.then_some((axis, high > 0))
    }
}

pub fn reduce_window_op(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let mut body = call.body(0)?;
    reduce_window(&promoted_operands(call, &body)?, &Window::new(PoolWindow::of(&call.op)), &mut body)
}

/// `operands` are the inputs and then their initial values.
pub fn reduce_window(operands: &[Tensor], window: &Window, body: &mut Body<'_>) -> Result<Vec<Tensor>> {
    let (inputs, inits) = operands.split_at(operands.len() / 2);
    if let Some((axis, backwards)) = window.running_axis(inputs[0].shape())
        && (!backwards || body.is_commutative())
        && let Some(results) = scan(inputs, inits, axis, backwards, body)?
    {
        return Ok(results);
    }
    let padded =
        inputs.iter().zip(inits).map(|(input, init)| pad(input, init, &window.padding)).collect::<Result<Vec<_>>>()?;
    let mut accumulators = Accumulators::new(inits, &window.places(padded[0].shape()))?;
    let readers = Reader::all(&padded);
    let (starts, elements) = window.walk(&padded[0])?;
    for (index, start) in starts.enumerate() {
        body.fold(accumulators.restart(), &readers, elements.iter().map(|element| start + element))?;
        accumulators.store(index);
    }
    Ok(accumulators.finish())
}

/// A cumulative reduction in linear time. `None` if padding with the initial values would change the result.
fn scan(
    inputs: &[Tensor],
    inits: &[Tensor],
    axis: usize,
    backwards: bool,
    body: &mut Body<'_>,
) -> Result<Option<Vec<Tensor>>> {
    let shape = inputs[0].shape();
    let layout = inputs[0].layout();
    let mut accumulators = Accumulators::new(inits, shape)?;
    body.call(&mut accumulators.state)?;
    if !accumulators.state.starts_with(&accumulators.initial) {
        return Ok(None);
    }
    let readers = Reader::all(inputs);
    let others = other_axes(shape.len(), &[&[axis]]);
    for start in layout.select(&others).positions(&pick(shape, &others)) {
        accumulators.restart();
        for step in 0..shape[axis] {
            let position =
                start + layout.strides[axis] as usize * if backwards { shape[axis] - 1 - step } else { step };
            body.fold(&mut accumulators.state, &readers, std::iter::once(position))?;
            accumulators.store(position);
        }
    }
    Ok(Some(accumulators.finish()))
}

/// Padding is never selected.
pub fn select_and_scatter(call: &Call<'_>) -> Result<Tensor> {
    let mut select = call.body(0)?;
    let mut scatter = call.body(1)?;
    let window = Window::new(PoolWindow::of(&call.op));
    let promoted =
        |index: usize| to_type(call.operands[index].clone(), call.operand_types[index], scatter.arg_types[0]);
    let operand = &call.operands[0];
    let source = promoted(1)?;
    let init = promoted(2)?;
    let mut result = Writer::over(init.splat(operand.shape())?)?;
    let numbered = iota(DType::I64, &[operand.len()], 0)?.reshaped(operand.shape())?;
    let numbered = pad(&numbered, &Tensor::from_ints(DType::I64, [], &[-1]), &window.padding)?;
    let (starts, elements) = window.walk(&numbered)?;
    let numbers = Reader::new(&numbered);
    let operand = Reader::new(operand);
    let source = Reader::new(&source);
    for (place, start) in starts.enumerate() {
        let mut candidates = elements.iter().filter_map(|element| usize::try_from(numbers.get(start + element).0).ok());
        let Some(mut selected) = candidates.next() else { continue };
        for candidate in candidates {
            let mut pair = [operand.get(selected), operand.get(candidate)];
            select.call(&mut pair)?;
            if !pair[0].is_true() {
                selected = candidate;
            }
        }
        let mut pair = [result.get(selected), source.get(place)];
        scatter.call(&mut pair)?;
        result.set(selected, pair[0]);
    }
    Ok(result.finish())
}
