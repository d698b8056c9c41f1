//! Einstein summation.

use super::common::*;
use crate::limits::MAX_RANK;

pub const RULES: &[Rule] = &[one("Einsum XlaEinsum", einsum)];

/// A letter, or an axis of the ellipsis counted from its end.
#[derive(Clone, Copy, PartialEq)]
enum Label {
    Letter(char),
    Ellipsis(usize),
}

#[derive(Clone)]
struct Term<'a> {
    x: Expr<'a>,
    labels: Vec<Label>,
}

/// `extra` is the number of axes that an ellipsis stands for.
fn labels(text: &str, extra: usize) -> Vec<Label> {
    let letters = |text: &str| text.chars().map(Label::Letter).collect::<Vec<_>>();
    match text.split_once("...") {
        Some((before, after)) => {
            [letters(before), (0..extra).rev().map(Label::Ellipsis).collect(), letters(after)].concat()
        }
        None => letters(text),
    }
}

impl Term<'_> {
    fn axis(&self, label: Label) -> Option<usize> {
        self.labels.iter().position(|&own| own == label)
    }

    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|&label| self.axis(label)).collect()
    }

    /// Takes the diagonal of each repeated label, and sums over those that `is_needed` rejects.
    fn reduced(mut self, is_needed: impl Fn(Label) -> bool) -> Self {
        let mut summed = vec![];
        for (axis, &label) in self.labels.iter().enumerate() {
            let first = self.axis(label).unwrap_or(axis);
            if first != axis {
                self.x = on_diagonal(self.x, first, axis);
            }
            if first != axis || !is_needed(label) {
                summed.push(axis);
            }
        }
        let labels =
            self.labels.iter().enumerate().filter(|(axis, _)| !summed.contains(axis)).map(|pair| *pair.1).collect();
        Self { x: self.x.sum(&summed), labels }
    }
}

/// `x` where its indices along two axes agree, and zero elsewhere.
pub fn on_diagonal(x: Expr, first: usize, second: usize) -> Expr {
    x.b.iota(DType::I32, &x.shape(), first).eq(x.b.iota(DType::I32, &x.shape(), second)).select(x, 0)
}

fn contract<'a>(a: Term<'a>, b: Term<'a>, output: &[Label]) -> Result<Term<'a>> {
    let [mut a, mut b] = [
        a.clone().reduced(|label| output.contains(&label) || b.axis(label).is_some()),
        b.reduced(|label| output.contains(&label) || a.axis(label).is_some()),
    ];
    let (batch, inner): (Vec<Label>, Vec<Label>) =
        a.labels.iter().filter(|&&label| b.axis(label).is_some()).partition(|label| output.contains(label));
    a.x.b.status()?;
    let mut shape_a = a.x.shape();
    let mut shape_b = b.x.shape();
    let broadcast: Vec<Label> = batch.iter().copied().filter(|label| matches!(label, Label::Ellipsis(_))).collect();
    for (axis_a, axis_b) in a.axes(&broadcast).into_iter().zip(b.axes(&broadcast)) {
        let size = a.x.b.broadcast_shapes(&shape_a[axis_a..=axis_a], &shape_b[axis_b..=axis_b])?.remove(0);
        (shape_a[axis_a], shape_b[axis_b]) = (size.clone(), size);
    }
    (a.x, b.x) = (a.x.broadcast_to(&shape_a), b.x.broadcast_to(&shape_b));
    let x = a.x.dot(b.x, [&a.axes(&batch), &b.axes(&batch)], [&a.axes(&inner), &b.axes(&inner)]);
    let free = a.labels.iter().chain(&b.labels).filter(|label| !batch.contains(label) && !inner.contains(label));
    Ok(Term { x, labels: batch.iter().chain(free).copied().collect() })
}

fn einsum(n: Site) -> Result<Expr> {
    let equation = n.string("equation")?.replace(' ', "");
    let (operands, output) =
        equation.split_once("->").ok_or_else(|| error!(Invalid, "the equation `{equation}` has no `->`"))?;
    let mut terms = vec![];
    let mut widest = 0;
    for (position, text) in operands.split(',').enumerate() {
        let x = n.input(position);
        let extra = x.rank().saturating_sub(labels(text, 0).len());
        ensure!(labels(text, extra).len() == x.rank(), "`{text}` does not fit {}", x.ty());
        let term = Term { x, labels: labels(text, extra) };
        let sizes_agree = |(axis, first): (usize, usize)| x.dim(axis).meet(&x.dim(first)).is_some();
        ensure!(term.axes(&term.labels).into_iter().enumerate().all(sizes_agree), "`{text}` does not fit {}", x.ty());
        widest = widest.max(extra);
        terms.push(term);
    }
    ensure!(
        terms.len() == n.items.len() && (widest == 0 || output.contains("...")),
        "`{equation}` does not fit the inputs"
    );
    let output = labels(output, widest);
    ensure!(output.len() <= MAX_RANK, "the equation gives {} axes, over the limit of {MAX_RANK}", output.len());
    let result = match &terms[..] {
        [only] => only.clone().reduced(|label| output.contains(&label)),
        [a, b] => contract(a.clone(), b.clone(), &output)?,
        _ => bail!(Invalid, "it has {} inputs, not 1 or 2", terms.len()),
    };
    let sources = result.axes(&output);
    ensure!(sources.len() == output.len(), "the output of `{equation}` has a label that no input has");
    if sources.len() == result.labels.len() {
        return Ok(result.x.transpose(&sources));
    }
    // A label that the output repeats makes a diagonal.
    let target = Term { x: result.x, labels: output };
    let shape: Vec<Dim> = sources.iter().map(|&axis| result.x.dim(axis)).collect();
    let repeats = target.axes(&target.labels).into_iter().enumerate().filter(|(axis, first)| axis != first);
    Ok(repeats.fold(result.x.broadcast_in_dim(&shape, &target.axes(&result.labels)), |x, (axis, first)| {
        on_diagonal(x, first, axis)
    }))
}
