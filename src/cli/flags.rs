//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use super::recordings::Recordings;
use super::terminal;
use crate::error::Result;
use crate::model::{Model, Selection, ShapeRequest};
use crate::verify::Tolerance;

pub const EXIT_STATUSES: &str = "Exit status: 0 yes or done, 1 a negative answer, 2 could not answer.";

#[derive(clap::Args)]
pub struct ModelPath {
    /// A SavedModel (folder or archive), GraphDef, .meta file or StableHLO module; `-` reads standard input
    #[arg(value_name = "MODEL")]
    pub path: PathBuf,
}

impl ModelPath {
    pub fn open(&self) -> Result<Model> {
        terminal::with_notes(|notes| Model::open(&self.path, notes))
    }

    /// Opens the model for the platform that these flags choose.
    pub fn open_for(&self, selection: &SelectionFlags) -> Result<Model> {
        terminal::with_notes(|notes| Model::open_for(&self.path, selection.platform.as_deref(), notes))
    }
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
        Selection {
            tags: self.tags.clone(),
            signature: self.signature.clone(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            shapes: self.shape.clone(),
        }
    }

    /// Whether any of these flags was given.
    pub fn selects(&self) -> bool {
        let Self { tags, signature, inputs, outputs, shape, platform } = self;
        tags.is_some()
            || signature.is_some()
            || inputs.is_some()
            || outputs.is_some()
            || platform.is_some()
            || !shape.is_empty()
    }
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

/// Whatever may be the file in each `FILE` or `KEY=FILE`.
pub fn feed_files<'a>(arguments: impl Iterator<Item = &'a PathBuf>) -> impl Iterator<Item = &'a Path> {
    arguments.flat_map(|argument| {
        let text = argument.to_str().unwrap_or_default();
        text.match_indices('=').map(|(at, _)| Path::new(&text[at + 1..])).chain([argument.as_path()])
    })
}

impl ValueFlags {
    pub fn tolerance(&self) -> Tolerance {
        Tolerance { rtol: self.rtol, atol: self.atol }
    }

    /// The model and every file that these flags may name, none of which an output may replace.
    pub fn files_with<'a>(&'a self, model: &'a ModelPath) -> Vec<&'a Path> {
        feed_files(self.recordings.arguments()).chain([model.path.as_path()]).collect()
    }
}

#[derive(clap::Args)]
pub struct TagsFlag {
    /// The MetaGraph with exactly these tags [default: the only one, else serve]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    tags: Option<Vec<String>>,
}

impl TagsFlag {
    pub fn tags(&self) -> Option<&[String]> {
        self.tags.as_deref()
    }
}
