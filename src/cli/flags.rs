//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use super::failure::Result;
use super::recordings::Recordings;
use super::terminal;
use crate::api::{Model, Selection, ShapeRequest, Tolerance};

pub const EXIT_STATUSES: &str = "Exit status: 0 yes or done, 1 a negative answer, 2 could not answer.";

#[derive(clap::Args)]
pub struct ModelPath {
    /// A SavedModel (folder or archive), GraphDef, .meta file, StableHLO module, TF-dialect MLIR or split folder; `-` reads standard input
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
}

impl ModelPath {
    pub fn open(&self) -> Result<Model> {
        open(&self.path, None)
    }

    /// Opens the model for the platform that these flags choose.
    pub fn open_for(&self, selection: &SelectionFlags) -> Result<Model> {
        open(&self.path, selection.platform.as_deref())
    }
}

/// Opens a model, and says what was chosen on the way.
pub fn open(path: &Path, platform: Option<&str>) -> Result<Model> {
    let model = Model::open_for(path, platform)?;
    terminal::notes(model.notes());
    Ok(model)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selecting the computation")]
pub struct SelectionFlags {
    /// The MetaGraph with exactly these tags [default: the only one, else serve]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    tags: Option<Vec<String>>,
    /// The signature or StableHLO function [default: the only one, else serving_default or main]
    #[arg(long, value_name = "NAME")]
    signature: Option<String>,
    /// Feed these tensors, or these of the signature's keys, instead of all its inputs
    #[arg(long, value_delimiter = ',', value_name = "X:0,Y:0")]
    inputs: Option<Vec<String>>,
    /// Fetch these tensors, or these of the signature's keys, instead of all its outputs
    #[arg(long, value_delimiter = ',', value_name = "Z:0")]
    outputs: Option<Vec<String>>,
    /// Fix an input's shape; `?` stays dynamic, a name ties dimensions together, `KEY=` is a scalar, and `*` in KEY matches several
    #[arg(long, value_name = "KEY=1,224,224,3")]
    shape: Vec<ShapeRequest>,
    /// The platform to take from a module that was exported for several [default: cpu]
    #[arg(long, value_name = "NAME")]
    pub platform: Option<String>,
}

impl SelectionFlags {
    pub fn selection(&self) -> Selection {
        let mut selection = with_tags(self.tags.as_deref());
        if let Some(name) = &self.signature {
            selection = selection.signature(name);
        }
        if let Some(tensors) = &self.inputs {
            selection = selection.inputs(tensors);
        }
        if let Some(tensors) = &self.outputs {
            selection = selection.outputs(tensors);
        }
        self.shape.iter().cloned().fold(selection, Selection::shape_request)
    }

    /// Whether a signature or tensors are named.
    pub fn picks_a_computation(&self) -> bool {
        self.signature.is_some() || self.inputs.is_some() || self.outputs.is_some()
    }

    /// Whether any flag was given that matters only to a run.
    pub fn shapes_a_run(&self) -> bool {
        self.inputs.is_some() || self.outputs.is_some() || !self.shape.is_empty() || self.platform.is_some()
    }
}

fn with_tags(tags: Option<&[String]>) -> Selection {
    tags.map_or_else(Selection::new, |tags| Selection::new().tags(tags))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Inputs and expected outputs")]
pub struct ValueFlags {
    #[command(flatten)]
    pub recordings: Recordings,
    /// The seed of random inputs
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// Relative tolerance [default: by dtype, 1e-4 for float32]
    #[arg(long, value_name = "R", value_parser = Tolerance::parse)]
    rtol: Option<f64>,
    /// Absolute tolerance [default: by dtype, 1e-5 for float32]
    #[arg(long, value_name = "A", value_parser = Tolerance::parse)]
    atol: Option<f64>,
}

impl ValueFlags {
    pub fn tolerance(&self) -> Tolerance {
        Tolerance::new(self.rtol, self.atol)
    }
}

#[derive(clap::Args)]
pub struct TagsFlag {
    /// The MetaGraph with exactly these tags [default: the only one, else serve]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    tags: Option<Vec<String>>,
}

impl TagsFlag {
    pub fn selection(&self) -> Selection {
        with_tags(self.tags.as_deref())
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Gradients {
    /// The floating-point inputs
    Inputs,
    /// The trainable variables, by their checkpoint keys
    Variables,
    /// Both
    All,
}

#[derive(clap::Args)]
pub struct GradientFlag {
    /// Also give gradient/KEY for each of these, from an input cotangent/KEY for each floating-point output
    #[arg(long, value_enum, ignore_case = true, value_name = "OF")]
    grad: Option<Gradients>,
}

impl GradientFlag {
    pub fn gradients(&self) -> Option<crate::api::Gradients> {
        use crate::api::Gradients::{All, Inputs, Variables};
        self.grad.map(|gradients| match gradients {
            Gradients::Inputs => Inputs,
            Gradients::Variables => Variables,
            Gradients::All => All,
        })
    }
}
