//! What a computation offers beyond conversion, for models with strings and tables.

use prost::Message;

use super::ports::DEFAULT_ATTRIBUTE;
use super::split_folder::linked;
use super::{Computation, Converted, Port, Program, ShapeSource};
use crate::error::{Note, Result, Term};
use crate::ir::{Attr, Attrs};
use crate::lower::{self, Extent, LoadedTable, Probes, Purpose};
use crate::passes::{self, CORE, Destination, Split};
use crate::tensor::{DType, Tensor};
use crate::tf::MetaGraph;

/// The keys of the further results that [`Program::give_core_tensors`] adds start with these.
pub const CORE_INPUT: &str = "core input ";
pub const CORE_OUTPUT: &str = "core output ";

impl Computation {
    /// Takes each string input of unknown rank for a vector, which is what TensorFlow Serving feeds it.
    pub fn with_batches_of_strings(&self, notes: &mut Vec<Note>) -> Self {
        let mut computation = self.clone();
        for port in &mut computation.inputs {
            if port.dtype == Some(DType::String) && port.shape.is_none() {
                notes.push(
                    wording![
                        format!("the input `{}` is taken for a vector; ", port.key),
                        Term::Shape,
                        " gives another shape"
                    ]
                    .into(),
                );
                port.shape = Some(vec![Extent::Dynamic]);
                port.shape_source = ShapeSource::Inferred;
            }
        }
        computation
    }

    /// The computation as it runs on any inputs of the shapes of these, or else of its declared shapes.
    pub fn general_program(&self, inputs: Option<&[Tensor]>) -> Result<Program> {
        let Some(graph) = self.graph() else {
            return self.source_program()?.ok_or_else(|| error!(Internal, "no module"));
        };
        let mut fitted = self.with_batches_of_strings(&mut vec![]);
        if let Some(inputs) = inputs {
            Port::fit_all(&mut fitted.inputs, inputs)?;
        }
        let imported = fitted.lower(graph, Purpose::Run(&Probes::default()), None);
        Ok(Program::main(imported.map_err(|error| error.in_file(&self.model.path))?.module))
    }

    /// The core and the host part, and the two linked, for verification.
    pub fn split(&self) -> Result<(Split, Converted)> {
        let Some(graph) = self.graph() else {
            let error = error!(Usage, "only a TensorFlow model has parts to split").in_file(&self.model.path);
            return Err(error.hint(wording!["convert it whole, and not with ", Term::Split]));
        };
        self.split_graph(graph).map_err(|error| error.in_file(&self.model.path))
    }

    fn split_graph(&self, graph: &MetaGraph) -> Result<(Split, Converted)> {
        let mut notes = self.assumed_scalars(graph)?;
        let computation = self.with_batches_of_strings(&mut notes);
        let mut imported = computation.lower(graph, Purpose::Split, None).map_err(passes::refusing_the_shapes)?;
        for (attrs, port) in imported.module.functions[0].arg_attrs.iter_mut().zip(&self.inputs) {
            if let Some(default) = port.default.as_ref().filter(|_| attrs.key() == Some(&port.key)) {
                attrs.set(DEFAULT_ATTRIBUTE, Attr::Str(default.encode_to_vec().into()));
            }
        }
        let sizes = imported.sizes.ok_or_else(|| error!(Internal, "the import kept no sizes"))?;
        let destination = Destination { consumer: self.form.consumer, keeps_composites: self.form.composites };
        let split = passes::split(&imported.module, &sizes, destination)?;
        let program = Program::main(linked(split.host.clone(), split.core.clone())?);
        let converted = Converted {
            inputs: program.ports()?.0,
            program,
            original: Program::main(imported.unoptimized),
            state: vec![],
            weights: vec![],
            notes: [imported.notes, split.notes.clone(), notes].concat(),
        };
        Ok((split, converted))
    }
}

/// The lookup tables of a graph, as they are once it is loaded.
pub fn tables_of(graph: &MetaGraph) -> Result<Vec<LoadedTable>> {
    let options = lower::Options {
        purpose: Purpose::Run(&Probes::default()),
        state: &[],
        trained: None,
        platform: None,
        extensions: &lower::Extensions::default(),
        first_strings: &Default::default(),
        survey: None,
    };
    lower::loaded_tables(graph, options)
}

impl Program {
    pub fn has_host_parts(&self) -> bool {
        self.module.functions.iter().any(|function| function.has_host_parts())
    }

    /// Makes what enters and leaves the core of a split model further results.
    pub(super) fn give_core_tensors(&mut self) -> Result<()> {
        let not_split =
            || error!(Usage, "the model has no core").hint(wording!["give a folder that ", Term::Split, " wrote"]);
        let (inputs, outputs) = super::function_ports(self.module.function(CORE).ok_or_else(not_split)?);
        let entry =
            self.module.functions.iter_mut().find(|function| *function.name == self.entry).ok_or_else(not_split)?;
        let call = entry.body.ops.iter().find(|op| op.callee() == Some(CORE)).ok_or_else(not_split)?.clone();
        entry.result_attrs.resize(entry.result_types.len(), Attrs::new());
        for (prefix, ports, values) in [(CORE_INPUT, inputs, call.operands), (CORE_OUTPUT, outputs, call.results)] {
            for (port, value) in ports.into_iter().zip(values) {
                entry.body.results.push(value);
                entry.result_types.push(entry.ty(value).clone());
                entry.result_attrs.push(Attrs::keyed(&format!("{prefix}{}", port.key)));
            }
        }
        Ok(())
    }
}
