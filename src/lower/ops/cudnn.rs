//! cuDNN's recurrent networks.
//!
//! A *pass* is one direction of one layer. The parameters are one vector: each pass's matrices for the input and then
//! for the state, one for each gate; and after all of those, the biases in the same order.

use super::common::*;
use super::precision::widened;

const PLAIN: &str = "no projection and no `skip_input`";

pub const RULES: &[Rule] = &[
    many("CudnnRNN CudnnRNNV2 CudnnRNNV3", network).limits(
        "no projection, `skip_input` or dropout in training; the number of layers is static; \
         batch-major only with one layer and direction; the reserve space is not an output",
    ),
    one("CudnnRNNParamsSize", |n| Ok(n.b.size(&Layout::of_sizes(n)?.size(), n.dtype("S")?))).limits(PLAIN),
    one("CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2", |n| {
        let parts: Vec<Expr> = n.inputs_from(3).into_iter().map(Expr::flatten).collect();
        Layout::of_sizes(n)?.fitted(n, n.b.concat(&parts, 0))
    })
    .limits(PLAIN),
    many("CudnnRNNParamsToCanonical CudnnRNNParamsToCanonicalV2", canonical).limits(PLAIN),
];

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Relu,
    Tanh,
    /// The gates are input, forget, candidate and output.
    Lstm,
    /// The gates are reset, update and candidate.
    Gru,
}

/// What one step hands to the next. Only an LSTM changes `memory`.
#[derive(Clone, Copy)]
struct State<'a> {
    hidden: Expr<'a>,
    memory: Expr<'a>,
}

impl Cell {
    fn gates(self) -> i64 {
        match self {
            Self::Relu | Self::Tanh => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }

    /// `from_input` and `from_state` are `[batch, gates * units]`, with their biases added.
    fn step<'a>(self, from_input: Expr<'a>, from_state: Expr<'a>, state: State<'a>) -> State<'a> {
        let units = state.hidden.dim(1);
        let part = |sums: Expr<'a>, gate: i64| sums.narrow(1, &units * gate, &units);
        let sums = from_input + from_state;
        match self {
            Self::Relu => State { hidden: sums.max(0), ..state },
            Self::Tanh => State { hidden: sums.tanh(), ..state },
            Self::Lstm => {
                let [input, forget, candidate, output] = [0, 1, 2, 3].map(|gate| part(sums, gate));
                let memory = forget.logistic() * state.memory + input.logistic() * candidate.tanh();
                State { hidden: output.logistic() * memory.tanh(), memory }
            }
            Self::Gru => {
                let [reset, update] = [0, 1].map(|gate| part(sums, gate).logistic());
                let candidate = (part(from_input, 2) + reset * part(from_state, 2)).tanh();
                State { hidden: (1.0 - update) * candidate + update * state.hidden, ..state }
            }
        }
    }
}

/// The matrices and biases of all of a pass's gates, for its input or for its state.
struct Affine<'a> {
    weights: Expr<'a>,
    bias: Expr<'a>,
}

impl<'a> Affine<'a> {
    fn apply(&self, x: Expr<'a>) -> Expr<'a> {
        x.dot(self.weights, [&[], &[]], [&[x.rank().saturating_sub(1)], &[1]]) + self.bias
    }
}

struct Layout {
    cell: Cell,
    directions: i64,
    passes: i64,
    units: Dim,
    input_width: Dim,
}

fn directions(n: Site) -> Result<i64> {
    n.choice("direction", &[("unidirectional", 1), ("bidirectional", 2)])
}

impl Layout {
    fn new(n: Site, passes: &Dim, units: Dim, input_width: Dim) -> Result<Self> {
        /// Each pass is a loop of its own.
        const MOST_PASSES: i64 = 1024;
        let cells = [("rnn_relu", Cell::Relu), ("rnn_tanh", Cell::Tanh), ("lstm", Cell::Lstm), ("gru", Cell::Gru)];
        let cell = n.choice("rnn_mode", &cells)?;
        // `auto_select` skips the first layer's product if the sizes allow it.
        let may_skip = input_width.equals(&units) != Some(false);
        n.require_one_of("input_mode", if may_skip { &["linear_input"] } else { &["linear_input", "auto_select"] })?;
        if n.has("num_proj") && n.int("num_proj")? != 0 {
            bail!(Unsupported, "`num_proj` is not 0");
        }
        let Some(passes) = passes.as_static() else { bail!(Unsupported, "the number of layers is dynamic") };
        let directions = directions(n)?;
        ensure!(passes > 0 && passes % directions == 0, "{passes} states do not fit {directions} directions");
        if passes > MOST_PASSES {
            bail!(Limit, "{passes} layers and directions are over the limit of {MOST_PASSES}");
        }
        Ok(Self { cell, directions, passes, units, input_width })
    }

    /// From the inputs `num_layers`, `num_units` and `input_size`.
    fn of_sizes(n: Site) -> Result<Self> {
        Self::new(n, &(n.size(0)? * directions(n)?), n.size(1)?, n.size(2)?)
    }

    /// The number of columns of each [`Affine`], in their order.
    fn widths(&self) -> impl Iterator<Item = Dim> {
        let input_width =
            |pass| if pass < self.directions { self.input_width.clone() } else { &self.units * self.directions };
        (0..self.passes).flat_map(move |pass| [input_width(pass), self.units.clone()])
    }

    fn rows(&self) -> Dim {
        &self.units * self.cell.gates()
    }

    fn size(&self) -> Dim {
        self.widths().fold(Dim::ZERO, |size, width| size + (width + 1) * self.rows())
    }

    /// The parameters, which must be as many as the network takes.
    fn fitted<'a>(&self, n: Site<'a>, parameters: Expr<'a>) -> Result<Expr<'a>> {
        let [count] = parameters.dims()?;
        let size = self.size();
        ensure!(count.meet(&size).is_some(), "there are {count} parameters, and the network takes {size}");
        n.check(n.b.size(&count, DType::I64).eq(size), "the parameters do not fit the network");
        Ok(parameters)
    }

    /// For each pass, the [`Affine`] of its input, and then that of its state.
    fn unpack<'a>(&self, n: Site<'a>, parameters: Expr<'a>) -> Result<Vec<Affine<'a>>> {
        let parameters = self.fitted(n, parameters)?;
        let mut offset = Dim::ZERO;
        let mut next = |shape: &[Dim]| {
            let part = parameters.narrow(0, &offset, Dim::product(shape)).reshape(shape);
            offset = &offset + Dim::product(shape);
            part
        };
        let matrices: Vec<Expr> = self.widths().map(|width| next(&[self.rows(), width])).collect();
        Ok(matrices.into_iter().map(|weights| Affine { weights, bias: next(&[self.rows()]) }).collect())
    }
}

/// Each gate's matrix, and then each gate's bias.
fn canonical(n: Site) -> Result<Vec<Expr>> {
    let layout = Layout::of_sizes(n)?;
    let affines = layout.unpack(n, n.input(3))?;
    let stacked = affines.iter().map(|affine| affine.weights).chain(affines.iter().map(|affine| affine.bias));
    let units = &layout.units;
    Ok(stacked.flat_map(|all| (0..layout.cell.gates()).map(move |gate| all.narrow(0, units * gate, units))).collect())
}

/// One direction of one layer.
struct Pass<'a, 'p> {
    cell: Cell,
    of_input: &'p Affine<'a>,
    of_state: &'p Affine<'a>,
    is_backward: bool,
}

impl<'a> Pass<'a, '_> {
    /// The output for `x`, `[time, batch, width]`, and the last state. Past its length, a sequence gives zeros.
    fn run(&self, x: Expr<'a>, lengths: Option<Expr<'a>>, start: State<'a>) -> (Expr<'a>, State<'a>) {
        let steps = x.dim(0);
        let from_inputs = self.of_input.apply(x);
        let zeros = x.b.full(x.dtype(), &[steps.clone(), start.hidden.dim(0), start.hidden.dim(1)], 0.0);
        let start = [zeros, start.hidden, start.memory];
        let [outputs, hidden, memory] = x.b.repeat(&steps, start, |step, [outputs, hidden, memory]| {
            let time = if self.is_backward { &steps - step - 1 } else { step.clone() };
            let new = self.cell.step(from_inputs.at(0, &time), self.of_state.apply(hidden), State { hidden, memory });
            let is_inside = lengths.map_or(x.b.int(DType::Bool, 1), |lengths| lengths.gt(&time).unsqueeze(1));
            let outputs = outputs.update_at(0, &time, is_inside.select(new.hidden, 0));
            [outputs, is_inside.select(new.hidden, hidden), is_inside.select(new.memory, memory)]
        });
        (outputs, State { hidden, memory })
    }
}

fn network<'a>(n: Site<'a>) -> Result<Vec<Expr<'a>>> {
    let is_batch_major = n.has("time_major") && !n.bool("time_major")?;
    let swap_if_batch_major = |x: Expr<'a>| if is_batch_major { x.move_axis(0, 1) } else { x };
    let mut x = swap_if_batch_major(widened(n.input(0)));
    let hidden = swap_if_batch_major(widened(n.input(1)));
    let [steps, _, input_width] = x.dims()?;
    let [passes, _, units] = hidden.dims()?;
    let layout = Layout::new(n, &passes, units, input_width)?;
    if is_batch_major && layout.passes > 1 {
        bail!(Unsupported, "`time_major` is false with several layers or directions");
    }
    if n.number("dropout")? != 0.0 && n.bool("is_training")? && layout.passes > layout.directions {
        bail!(Unsupported, "`dropout` is not 0 in training");
    }
    let has_memory = layout.cell == Cell::Lstm;
    let memory = if has_memory { swap_if_batch_major(widened(n.input(2))) } else { hidden };
    let lengths = (n.items.len() > 4).then(|| n.input(4));
    if let Some(lengths) = lengths {
        n.check_range(lengths, &(steps + 1));
    }

    let affines = layout.unpack(n, widened(n.input(3)))?;
    let mut outputs = vec![];
    let mut last_hidden = vec![];
    let mut last_memory = vec![];
    for (index, [of_input, of_state]) in (0..).zip(affines.as_chunks().0) {
        let pass = Pass { cell: layout.cell, of_input, of_state, is_backward: index % layout.directions == 1 };
        let (output, last) = pass.run(x, lengths, State { hidden: hidden.at(0, index), memory: memory.at(0, index) });
        outputs.push(output);
        last_hidden.push(last.hidden);
        last_memory.push(last.memory);
        if outputs.len() as i64 == layout.directions {
            x = n.b.concat(&std::mem::take(&mut outputs), 2);
        }
    }

    let defined = [x, n.b.stack(&last_hidden, 0), n.b.stack(&last_memory, 0)];
    let defined = &defined[..if has_memory { 3 } else { 2 }];
    let types = n.output_types()?;
    let output = |(port, is_wanted): (usize, bool)| match defined.get(port) {
        Some(&value) => Ok(swap_if_batch_major(value).convert(n.input(0).dtype())),
        None if is_wanted => bail!(Unsupported, "output {port} is used, and only cuDNN knows what it holds"),
        None => Ok(n.b.full(types[port].dtype()?, &[Dim::ZERO], 0.0)),
    };
    n.wanted(types.len()).into_iter().enumerate().map(output).collect()
}
