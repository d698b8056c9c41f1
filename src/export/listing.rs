//! All the weights of a model, whether or not it converts.

use super::Weights;
use super::weights::{name_of, weight_of};
use crate::error::Result;
use crate::ir::Module;
use crate::model::{Contents, Model};

fn add_constants(module: &Module, weights: &mut Weights) {
    for function in &module.functions {
        function.body.walk(&mut |op| drop(weight_of(op).map(|value| weights.place(name_of(op), value, &[]))));
    }
}

pub fn all_weights(model: &Model, tags: Option<&[String]>, _notes: &mut Vec<String>) -> Result<Weights> {
    let mut weights = Weights::default();
    if let Contents::StableHlo(module) = &model.contents {
        add_constants(module, &mut weights);
    }
    Ok(weights)
}
