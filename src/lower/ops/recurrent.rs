//! The fused recurrent cells.

use super::common::*;

pub const RULES: &[Rule] = &[
    many("LSTMBlockCell", |n| Ok(Lstm::of(n, 3)?.step(n.input(0), n.input(1), n.input(2)))),
    many("BlockLSTM BlockLSTMV2", block_lstm),
    many("GRUBlockCell", |n| {
        let [x, state, gate_weights, candidate_weights, gate_bias, candidate_bias] = n.inputs();
        let (gates, size) = ((n.b.concat(&[x, state], 1).matmul(gate_weights) + gate_bias).logistic(), state.dim(1));
        let (reset, update) = (gates.narrow(1, 0, &size), gates.narrow(1, &size, &size));
        let candidate = (n.b.concat(&[x, state * reset], 1).matmul(candidate_weights) + candidate_bias).tanh();
        Ok(vec![reset, update, candidate, update * (state - candidate) + candidate])
    }),
];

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

    /// The op's seven outputs; the second is the new cell and the last the new state.
    fn step(&self, x: Expr<'a>, cell: Expr<'a>, state: Expr<'a>) -> Vec<Expr<'a>> {
        let (gates, size) = (x.b.concat(&[x, state], 1).matmul(self.weights) + self.bias, cell.dim(1));
        let [input, candidate, forget, output] = self.quarters.map(|quarter| gates.narrow(1, &size * quarter, &size));
        let gate = |sum: Expr<'a>, which: usize, cell: Expr<'a>| {
            self.peepholes.map_or(sum, |peepholes| sum + cell * peepholes[which]).logistic()
        };
        let (input, forget, candidate) =
            (gate(input, 0, cell), gate(forget + self.forget_bias, 1, cell), candidate.tanh());
        let cell = input * candidate + forget * cell;
        let cell = if self.clip > 0.0 { cell.clamp(-self.clip, self.clip) } else { cell };
        let output = gate(output, 2, cell);
        vec![input, cell, forget, output, candidate, cell.tanh(), cell.tanh() * output]
    }
}

fn block_lstm(n: Site) -> Result<Vec<Expr>> {
    let ([_, x, cell, state], lstm) = (n.inputs(), Lstm::of(n, 4)?);
    let history = n.b.full(x.dtype(), &[x.dim(0), cell.dim(0), cell.dim(1)], 0.0);
    let steps = n.size(0)?;
    n.require_at_least(&x.dim(0), &steps, "`seq_len_max` is longer than the input")?;
    let mut end = n.b.repeat(&steps, &[vec![cell, state], vec![history; 7]].concat(), |time, carried| {
        let outputs = lstm.step(x.at(0, time), carried[0], carried[1]);
        let histories = carried[2..].iter().zip(&outputs).map(|(history, &output)| history.update_at(0, time, output));
        [outputs[1], outputs[6]].into_iter().chain(histories).collect()
    });
    Ok(end.split_off(2))
}
