//! The samples that a model is calibrated or measured on, as whole inputs that fit it.

use std::path::PathBuf;

use super::Float;
use crate::error::Result;
use crate::model::Port;
use crate::progress::{Progress, Watcher};
use crate::run::{files_at, for_each_sample};
use crate::tensor::Tensor;
use crate::tensor::files::Values;
use crate::verify::{read_inputs, with_defaults};

pub struct Samples {
    /// Whether the ranges came from these, which flatters them.
    pub are_of_the_calibration: bool,
    sources: Vec<Source>,
    inputs: Vec<Port>,
    signature: Option<String>,
    state: Vec<StateVariable>,
    watcher: Watcher,
}

enum Source {
    /// Read again for each pass, so that memory does not grow with the samples.
    File(PathBuf),
    /// Tensors, or a sample from a pipe or a `KEY=FILE`, which may be readable only once.
    Kept { place: String, fed: Vec<Option<Tensor>> },
}

/// An input that one call hands to the next.
#[derive(Clone)]
struct StateVariable {
    input: usize,
    /// `None` if the computation only reads it.
    output: Option<usize>,
    value: Tensor,
}

/// Takes a sample's inputs, and gives a model's outputs.
pub type Call<'a> = &'a mut dyn FnMut(&[Tensor]) -> Result<Vec<Tensor>>;

impl Samples {
    /// `None` if there are no `values`.
    pub fn open(values: &[Values], float: &Float, watcher: &Watcher) -> Result<Option<Self>> {
        if values.is_empty() {
            return Ok(None);
        }
        let inputs = float.converted.inputs.clone();
        let signature = float.computation.signature();
        let mut sources = vec![];
        for (position, values) in values.iter().enumerate() {
            match values {
                Values::File(other) if !other.is_dir() && !other.is_file() => {
                    for_each_sample(other, &inputs, signature, &mut |sample| {
                        sources.push(Source::Kept { place: sample.place.to_string(), fed: sample.fed });
                        Ok(())
                    })?
                }
                Values::File(path) => sources.extend(files_at(path)?.into_iter().map(Source::File)),
                Values::Tensors(_) => {
                    let fed = read_inputs(std::slice::from_ref(values), &inputs, signature)?;
                    sources.push(Source::Kept { place: format!("sample {position}"), fed });
                }
            }
        }

        let outputs = float.converted.original.ports()?.1;
        let first_state = inputs.len() - float.converted.state.len();
        let variable = |((key, value), input): (&(String, Tensor), usize)| StateVariable {
            input,
            output: outputs.iter().position(|port| port.key == *key),
            value: value.clone(),
        };
        let state = float.converted.state.iter().zip(first_state..).map(variable).collect();
        let signature = signature.map(str::to_owned);
        Ok(Some(Self { are_of_the_calibration: false, sources, inputs, signature, state, watcher: watcher.clone() }))
    }

    pub fn of_the_calibration(self) -> Self {
        Self { are_of_the_calibration: true, ..self }
    }

    /// Visits them in order, as calls of one session, and gives the number of their examples. An error names its sample.
    pub fn for_each(&self, visit: Call) -> Result<usize> {
        let mut count = 0;
        let mut state = self.state.clone();
        let mut call = |fed: Vec<Option<Tensor>>| {
            let inputs = self.complete(fed, &state)?;
            let outputs = visit(&inputs)?;
            for variable in &mut state {
                variable.output.into_iter().for_each(|output| variable.value = outputs[output].clone());
            }
            count += self.examples_in(&inputs);
            self.watcher.tell(Progress::Sampling { examples: count });
            Ok::<_, crate::Error>(())
        };
        for source in &self.sources {
            match source {
                Source::Kept { place, fed } => call(fed.clone()).map_err(|error| error.context(place))?,
                Source::File(file) => for_each_sample(file, &self.inputs, self.signature.as_deref(), &mut |sample| {
                    call(sample.fed).map_err(|error| sample.place.of(error))
                })?,
            }
        }
        if count == 0 {
            return Err(error!(Usage, "the samples hold no example").hint("give files that are not empty"));
        }
        Ok(count)
    }

    fn examples_in(&self, inputs: &[Tensor]) -> usize {
        self.inputs.iter().position(Port::is_batched).map_or(1, |position| inputs[position].shape()[0])
    }

    fn complete(&self, mut fed: Vec<Option<Tensor>>, state: &[StateVariable]) -> Result<Vec<Tensor>> {
        for variable in state {
            fed[variable.input].get_or_insert_with(|| variable.value.clone());
        }
        let required = |(value, port): (Option<Tensor>, &Port)| {
            let missing = || error!(Usage, "the sample has no value for the input `{}`", port.key);
            value.ok_or_else(|| missing().hint("give every input in each sample"))
        };
        let inputs = with_defaults(&self.inputs, fed)?.into_iter().zip(&self.inputs).map(required);
        let inputs: Vec<Tensor> = inputs.collect::<Result<_>>()?;
        Port::fit_all(&mut self.inputs.clone(), &inputs)?;
        Ok(inputs)
    }
}
