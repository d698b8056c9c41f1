//! A parsed file, and the places in it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::stablehlo::StablehloPart;
use crate::error::{Error, Result};
use crate::ir::{Function, Loc, Module, Op};
use crate::mlir;
use crate::source::File;

pub struct Text {
    pub file: File,
    pub module: Module,
    pub stablehlo: StablehloPart,
    /// The position of each function, by its name.
    positions: FxHashMap<Arc<str>, usize>,
    op_types: FxHashSet<String>,
    /// Whether a place names the file too, as it must if that is not the model.
    is_named_in_places: bool,
}

/// The op type of a node that stands for the op. One of another dialect keeps its prefix.
pub fn op_type(op: &Op) -> &str {
    op.name().strip_prefix("tf.").unwrap_or(op.name())
}

fn line_of(loc: &Loc) -> usize {
    if let Loc::File(_, line, _) = loc { *line as usize } else { 0 }
}

impl Text {
    pub fn parse(file: &File) -> Result<Self> {
        let module = mlir::tensorflow::module(file.text()?)?;
        let mut text = Self {
            file: file.clone(),
            stablehlo: StablehloPart::of(&module),
            module,
            positions: FxHashMap::default(),
            op_types: FxHashSet::default(),
            is_named_in_places: false,
        };
        for (position, function) in text.module.functions.iter().enumerate() {
            if text.positions.insert(function.name.clone(), position).is_some() {
                return Err(text.locate_in(error!(Invalid, "it is defined twice"), function));
            }
            function.body.walk(&mut |op| _ = text.op_types.insert(op_type(op).to_owned()));
        }
        Ok(text)
    }

    pub fn named_in_places(self) -> Self {
        Self { is_named_in_places: true, ..self }
    }

    pub fn function(&self, name: &str) -> Result<&Function> {
        let position = self.positions.get(name).ok_or_else(|| error!(Invalid, "there is no function @{name}"))?;
        Ok(&self.module.functions[*position])
    }

    pub fn has_op_type(&self, name: &str) -> bool {
        self.op_types.contains(name)
    }

    pub fn place(&self, loc: &Loc) -> String {
        let line = line_of(loc);
        if self.is_named_in_places {
            format!("line {line} of {}", self.file.path.display())
        } else {
            format!("line {line}")
        }
    }

    /// Points at the line of `what`, unless the error already has a more exact place.
    pub fn locate(&self, error: Error, what: &str, loc: &Loc) -> Error {
        if error.place().is_some() {
            return error;
        }
        let source = self.file.text().unwrap_or_default();
        let start: usize = source.split_inclusive('\n').take(line_of(loc).saturating_sub(1)).map(str::len).sum();
        error.context(what).in_text(source, source.len() - source[start..].trim_start().len())
    }

    pub fn locate_in(&self, error: Error, function: &Function) -> Error {
        self.locate(error, &format!("@{}", function.name), &function.loc)
    }
}
