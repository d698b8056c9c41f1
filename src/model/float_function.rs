//! A computation as the quantizer takes it.

use super::computation::Origin;
use super::{Computation, Converted, Program};
use crate::error::Result;
use crate::lower::{self, Form, Purpose};
use crate::passes::quantize::FloatFunction;
use crate::passes::{self, Rewritten};

impl Computation {
    /// Imports the computation with its weights as constants, and no composites that would hide a product. Both
    /// programs of the conversion are still that function.
    pub fn float_function(&self) -> Result<(FloatFunction, Converted)> {
        self.import_floats().map_err(|error| error.in_file(&self.model.path))
    }

    fn import_floats(&self) -> Result<(FloatFunction, Converted)> {
        let (float, state, notes) = match self.origin() {
            Origin::Graph(graph) => {
                let assumed = self.assumed_scalars(graph)?;
                let form = Form { consumer: self.form.consumer, is_to_be_quantized: true, ..Form::default() };
                let lower::Imported { module, argument_types, promised, learnt, state, notes, .. } =
                    self.lower(graph, Purpose::Write(form), None)?;
                (FloatFunction { module, argument_types, promised, learnt }, state, [notes, assumed].concat())
            }
            Origin::Function(module, function) => {
                self.model.refuse_host_parts()?;
                let argument_types = self.argument_types(function);
                let Rewritten { module, notes } =
                    passes::specialize(module, &function.name, &argument_types, &passes::Options::default())?;
                (FloatFunction { module, argument_types, promised: vec![], learnt: vec![] }, vec![], notes)
            }
        };
        let program = Program::main(float.module.clone());
        let mut inputs = program.ports()?.0;
        self.pass_defaults_to(&mut inputs);
        Ok((float, Converted { original: program.clone(), program, inputs, state, weights: vec![], notes }))
    }
}
