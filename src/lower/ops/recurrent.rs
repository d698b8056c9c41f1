//! The fused recurrent cells.

use super::common::*;

pub const RULES: &[Rule] = &[
    many("LSTMBlockCell", |n| Ok(Lstm::of(n, 3)?.step(n.input(0), n.input(1), n.input(2)).into())),
    many("BlockLSTM BlockLSTMV2", block_lstm),
    many("GRUBlockCell", |n| {
        let [x, state, gate_weights, candidate_weights, gate_bias, candidate_bias] = n.inputs();
        let gates = (n.b.concat(&[x, state], 1).matmul(gate_weights) + gate_bias).logistic();
        let size = state.dim(1);
        let reset = gates.narrow(1, 0, &size);
        let update = gates.narrow(1, &size, &size);
        let candidate = (n.b.concat(&[x, state * reset], 1).matmul(candidate_weights) + candidate_bias).tanh();
        Ok(vec![reset, update, candidate, update * (state - candidate) + candidate])
    }),
];

const LSTM_OUTPUTS: usize = 7;

struct Lstm<'a> {
    weights: Expr<'a>,
    bias: Expr<'a>,
    /// For the input, forget and output gates.
    peepholes: Option<[Expr<'a>; 3]>,
    forget_bias: f64,
    clip: f64,
    /// Which quarter of the weights is the input gate, the candidate, the forget gate and the output gate.
    quarters: [i64; 4],
}

impl<'a> Lstm<'a> {
    fn of(n: Site<'a>, first: usize) -> Result<Self> {
        Ok(Self {
            weights: n.input(first),
            bias: n.input(first + 4),
            peepholes: n.bool("use_peephole")?.then(|| [1, 2, 3].map(|offset| n.input(first + offset))),
            forget_bias: if n.has("forget_bias") { n.number("forget_bias")? } else { 0.0 },
            clip: n.number("cell_clip")?,
            quarters: if n.op.ends_with("V2") { [0, 2, 1, 3] } else { [0, 1, 2, 3] },
        })
    }

    /// The op's outputs.
    fn step(&self, x: Expr<'a>, cell: Expr<'a>, state: Expr<'a>) -> [Expr<'a>; LSTM_OUTPUTS] {
        let gates = x.b.concat(&[x, state], 1).matmul(self.weights) + self.bias;
        let size = cell.dim(1);
        let [input, candidate, forget, output] = self.quarters.map(|quarter| gates.narrow(1, &size * quarter, &size));
        let gate = |sum: Expr<'a>, which: usize, cell: Expr<'a>| {
            self.peepholes.map_or(sum, |peepholes| sum + cell * peepholes[which]).logistic()
        };
        let input = gate(input, 0, cell);
        let forget = gate(forget + self.forget_bias, 1, cell);
        let candidate = candidate.tanh();
        let cell = input * candidate + forget * cell;
        let cell = if self.clip > 0.0 { cell.clamp(-self.clip, self.clip) } else { cell };
        let output = gate(output, 2, cell);
        [input, cell, forget, output, candidate, cell.tanh(), cell.tanh() * output]
    }
}

fn block_lstm(n: Site) -> Result<Vec<Expr>> {
    let [_, x, cell, state] = n.inputs();
    let lstm = Lstm::of(n, 4)?;
    let history = n.b.full(x.dtype(), &[x.dim(0), cell.dim(0), cell.dim(1)], 0.0);
    let steps = n.size(0)?;
    n.require_at_least(&x.dim(0), &steps, "`seq_len_max` is longer than the input")?;
    let start: [Expr; 2 + LSTM_OUTPUTS] = [cell, state, history, history, history, history, history, history, history];
    let [_, _, histories @ ..] = n.b.repeat(&steps, start, |time, mut carried| {
        let [cell, state, histories @ ..] = &mut carried;
        let outputs = lstm.step(x.at(0, time), *cell, *state);
        [_, *cell, .., *state] = outputs;
        for (history, output) in histories.iter_mut().zip(outputs) {
            *history = history.update_at(0, time, output);
        }
        carried
    });
    Ok(histories.into())
}
