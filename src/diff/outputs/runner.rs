//! One computation of each model, called with the same inputs.

use crate::diff::both::{Both, Which};
use crate::error::{ErrorKind, Result, Term};
use crate::inspect::stats::{Stats, stats};
use crate::model::{Computation, Port, narrowed};
use crate::run::{Callee, Session, SessionOptions};
use crate::tensor::{DType, Tensor};

/// As a [`Callee`], it gives the old model's outputs and then the new one's, each in the order of `keys`.
pub struct Runner {
    pub sessions: Both<Session>,
    /// The old model's, with shapes that suit both, and then those that only the new one has.
    inputs: Vec<Port>,
    /// For each input of the new model, its position among those.
    sources: Vec<usize>,
    /// The positions of the outputs that both have.
    common: Vec<Both<usize>>,
    outputs: Vec<Port>,
    seed: u64,
}

/// The position among `others` of the port with this one's key; of the only port, if each side has just one.
fn counterpart(port: &Port, own: &[Port], others: &[Port]) -> Option<usize> {
    others.iter().position(|other| other.key == port.key).or((own.len() == 1 && others.len() == 1).then_some(0))
}

impl Runner {
    pub fn new(Both { old, new }: Both<Computation>, seed: u64) -> Result<Self> {
        let mut inputs = old.inputs.clone();
        let mut sources = Vec::new();
        for theirs in &new.inputs {
            let position = counterpart(theirs, &new.inputs, &old.inputs);
            sources.push(position.unwrap_or(inputs.len()));
            match position {
                Some(position) => make_suit(&mut inputs[position], theirs),
                None => inputs.push(theirs.clone()),
            }
        }
        let paired = |(at, port)| Some(Both { old: counterpart(port, &new.outputs, &old.outputs)?, new: at });
        let common: Vec<_> = new.outputs.iter().enumerate().filter_map(paired).collect();
        if common.is_empty() {
            let error = error!(Usage, "the two have no output in common to compare");
            let advice =
                wording!["choose the same tensors in both with ", Term::Outputs, ", or leave out ", Term::RunBoth];
            return Err(error.hint(advice));
        }
        let old_outputs = common.iter().map(|pair| old.outputs[pair.old].clone());
        let outputs = old_outputs.chain(common.iter().map(|pair| new.outputs[pair.new].clone())).collect();
        let sessions = Both { old, new }.map(|own| Session::new(own, &SessionOptions::default())).collect()?;
        Ok(Self { sessions, inputs, sources, common, outputs, seed })
    }

    /// Those of the outputs that both have, as in the new model.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.outputs[self.common.len()..].iter().map(|port| port.key.as_str())
    }

    pub fn is_float(&self, output: usize) -> bool {
        self.outputs[output].dtype.is_some_and(DType::is_float)
    }

    /// All the inputs of each model. A caller who leaves one out gets each model's own default, or else a random value.
    pub fn complete(&self, fed: &[Option<Tensor>]) -> Result<Both<Vec<Tensor>>> {
        let count = self.sessions.old.computation().inputs.len();
        let mut old = self.sessions.old.complete_as(&self.inputs[..count], fed[..count].to_vec(), Some(self.seed))?;
        self.keep_ids_in_range(&mut old, fed);
        let passed = |(port, &source): (&Port, &usize)| {
            let value = fed[source].as_ref().or(old.get(source).filter(|_| port.default.is_none()));
            value.map(|value| cast(value, port)).transpose()
        };
        let given =
            self.sessions.new.computation().inputs.iter().zip(&self.sources).map(passed).collect::<Result<_>>()?;
        Ok(Both { new: self.sessions.new.complete(given, Some(self.seed)).map_err(as_refusal)?, old })
    }

    /// Random ids reach across the table that they index. Of two such tables, the smaller decides.
    fn keep_ids_in_range(&self, drawn: &mut [Tensor], fed: &[Option<Tensor>]) {
        let is_drawn = |at: usize| at < drawn.len() && self.is_random(at, fed) && drawn[at].dtype().is_integer();
        let positions: Vec<_> = self.sources.iter().copied().enumerate().filter(|(_, at)| is_drawn(*at)).collect();
        if positions.is_empty() {
            return;
        }
        let ports = self.sessions.new.computation().inputs.iter().zip(&self.sources);
        let ports: Vec<Port> =
            ports.map(|(own, &at)| Port { shape: self.inputs[at].shape.clone(), ..own.clone() }).collect();
        let Ok(theirs) = self.sessions.new.complete_as(&ports, vec![None; ports.len()], Some(self.seed)) else {
            return;
        };
        for (new, old) in positions {
            let [own_most, their_most] =
                [&drawn[old], &theirs[new]].map(|ids| ids.to_ints().into_iter().max().unwrap_or(0));
            let are_alike = (drawn[old].dtype(), drawn[old].shape()) == (theirs[new].dtype(), theirs[new].shape());
            // Integers that are not known to index anything are 0 or 1.
            if are_alike && their_most > 1 && (their_most < own_most || own_most <= 1) {
                drawn[old] = theirs[new].clone();
            }
        }
    }

    fn is_random(&self, input: usize, fed: &[Option<Tensor>]) -> bool {
        fed[input].is_none() && self.inputs[input].default.is_none()
    }

    /// Each input that is made up, with its type and the range of its values.
    pub fn random_inputs(&self, fed: &[Option<Tensor>]) -> Result<Vec<String>> {
        let values = self.complete(fed)?;
        let described = |at: usize| {
            let in_new = || values.new.get(self.sources.iter().position(|&source| source == at)?);
            let value = values.old.get(at).or_else(in_new)?;
            let own = if value.dtype() == DType::String { Stats::default() } else { stats(value) };
            let range = own.min.zip(own.max).map(|(min, max)| format!(" from {min} to {max}")).unwrap_or_default();
            Some(format!("{} {} {:?}{range}", self.inputs[at].key, value.dtype(), value.shape()))
        };
        Ok((0..self.inputs.len()).filter(|&at| self.is_random(at, fed)).filter_map(described).collect())
    }
}

/// What is made up for an input of the old model has to suit the new one too.
fn make_suit(port: &mut Port, theirs: &Port) {
    if port.default.is_none() && port.dtype == theirs.dtype {
        port.default = theirs.default.clone();
    }
    if let Some(theirs) = &theirs.shape {
        let both = port.shape.as_ref().and_then(|own| narrowed(own, theirs));
        port.shape = both.or(port.shape.take()).or(Some(theirs.clone()));
    }
}

fn cast(value: &Tensor, port: &Port) -> Result<Tensor> {
    Ok(match port.element_type()? {
        dtype if dtype == value.dtype() => value.clone(),
        dtype if [dtype, value.dtype()].contains(&DType::String) => {
            bail!(Unsupported, "the input `{}` is {} in one model and {dtype} in the other", port.key, value.dtype())
        }
        dtype => Tensor::from_floats(dtype, value.shape(), &value.to_floats()),
    })
}

/// Inputs that the old model takes and the new one does not are no mistake of the caller's.
fn as_refusal(error: crate::Error) -> crate::Error {
    if error.kind() == ErrorKind::Usage { error.with_kind(ErrorKind::Unsupported) } else { error }
}

impl Callee for Runner {
    fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    fn signature(&self) -> Option<&str> {
        self.sessions.old.computation().signature()
    }

    fn call(&self, fed: Vec<Option<Tensor>>) -> Result<Vec<Tensor>> {
        let inputs = self.complete(&fed)?;
        let old = self.sessions.old.call(&inputs.old)?.outputs;
        let new = self.sessions.new.call(&inputs.new).map_err(as_refusal)?.outputs;
        let outputs = &Both { old, new };
        let of = |side| self.common.iter().map(move |pair| outputs[side][pair[side]].clone());
        Ok(Which::EACH.into_iter().flat_map(of).collect())
    }
}
