//! Importing a computation only to learn of its nodes.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::computation::Origin;
use super::{Computation, Program};
use crate::error::Result;
use crate::ir::survey::{Hindrance, Sighting, Site, Survey};
use crate::lower::{self, Probes, Purpose};
use crate::passes;

/// What a survey imports a computation for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Conversion,
    /// Which also takes strings and tables, and leaves out what it cannot compute.
    Run,
}

pub struct Surveyed {
    /// Of the nodes that were met, even if the import then failed.
    pub sightings: FxHashMap<Site, Sighting>,
    pub hindrances: Vec<Hindrance>,
    /// The location of each op is the site of its node.
    pub program: Result<Program>,
}

impl Computation {
    pub fn survey(&self, aim: Aim) -> Surveyed {
        let survey = Rc::new(Survey::default());
        let module = match self.origin() {
            Origin::Graph(graph) => {
                let probes = Probes::default();
                let purpose = if aim == Aim::Run { Purpose::Run(&probes) } else { Purpose::Write(self.form) };
                let options = lower::Options { survey: Some(&survey), ..self.options(purpose) };
                lower::import(graph, &self.interface(None), options).map(|imported| imported.module)
            }
            Origin::Function(module, function) => {
                let consumer = (aim == Aim::Conversion).then_some(self.form.consumer);
                let options = passes::Options { consumer, survey: Some(survey.clone()), ..passes::Options::default() };
                let rewritten = passes::specialize(module, &function.name, &self.argument_types(function), &options);
                rewritten.map(|rewritten| rewritten.module)
            }
        };
        let program = module.map(Program::main);
        Surveyed { sightings: survey.take_sightings(), hindrances: survey.take_hindrances(), program }
    }
}
