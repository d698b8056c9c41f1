//! `tfconvert --verify`: reading a written module back, verifying it and running it.

use std::fmt;

use bytes::Bytes;

use super::{Comparison, FIRST_DYNAMIC_SIZE, Tolerance, compare_all, complete_inputs, read_expected, read_inputs};
use crate::error::{ErrorKind, Result};
use crate::model::{Converted, Port, Program};
use crate::tensor::Tensor;
use crate::{ir, mlir};

/// A model may assert things of its dynamic dimensions, so these sizes are tried in turn.
const DYNAMIC_SIZES: [usize; 6] = [FIRST_DYNAMIC_SIZE, 8, 12, 32, 60, 1];

pub struct Request<'a> {
    pub feeds: &'a [String],
    pub expect: Option<&'a str>,
    pub seed: u64,
    pub tolerance: Tolerance,
}

/// What was compared with what, and how it came out.
pub struct Evidence {
    /// The file of recorded outputs; `None` if the IR before the passes stood in for it.
    recorded: Option<String>,
    fed: usize,
    seeded: usize,
    seed: u64,
    comparisons: Vec<Comparison>,
    uncompared: Vec<String>,
}

impl Evidence {
    pub fn holds(&self) -> bool {
        self.comparisons.iter().all(|comparison| comparison.matches)
    }
}

pub fn check_artifact(written: &Bytes, converted: &Converted, request: &Request<'_>) -> Result<Evidence> {
    let module = mlir::read(written).and_then(|module| ir::verify::module(&module).map(|()| module));
    let module =
        module.map_err(|error| error.context("the written module is not valid").with_kind(ErrorKind::Internal))?;
    let artifact = Program { module, entry: converted.program.entry.clone() };
    let (ports, outputs) = artifact.ports()?;
    let fed = read_inputs(request.feeds, &ports)?;
    let (inputs, expected) = match request.expect {
        Some(path) => (complete_inputs(&ports, &fed, None, 0)?, read_expected(path, &outputs)?),
        None => run_original(&converted.original, &ports, &fed, request.seed)?,
    };
    Port::fit_all(&mut ports.clone(), &inputs)?;
    let got = artifact.run(&inputs).map_err(|error| error.context("running the written module"))?;
    if got.len() != expected.len() {
        bail!(Internal, "the written module has {} results, not {}", got.len(), expected.len());
    }
    let uncompared = outputs.iter().zip(&expected).filter(|(_, expected)| expected.is_none());
    Ok(Evidence {
        recorded: request.expect.map(str::to_owned),
        fed: fed.iter().flatten().count(),
        seeded: fed.iter().filter(|value| value.is_none()).count(),
        seed: request.seed,
        comparisons: compare_all(&outputs, &got, &expected, request.tolerance),
        uncompared: uncompared.map(|(port, _)| port.key.clone()).collect(),
    })
}

/// Inputs that the original accepts, and its results for them.
fn run_original(
    original: &Program,
    ports: &[Port],
    fed: &[Option<Tensor>],
    seed: u64,
) -> Result<(Vec<Tensor>, Vec<Option<Tensor>>)> {
    let (mut last_inputs, mut first_error) = (None, None);
    for size in DYNAMIC_SIZES {
        let inputs = complete_inputs(ports, fed, Some(seed), size)?;
        if last_inputs.as_ref() == Some(&inputs) {
            break;
        }
        Port::fit_all(&mut ports.to_vec(), &inputs)?;
        match original.run(&inputs) {
            Ok(results) => return Ok((inputs, results.into_iter().map(Some).collect())),
            Err(error) => first_error = first_error.or(Some(error)),
        }
        last_inputs = Some(inputs);
    }
    let error = first_error.unwrap_or_else(|| error!(Internal, "no input was tried")).context("cannot verify");
    let kind = if error.kind() == ErrorKind::CheckFailed { ErrorKind::Usage } else { error.kind() };
    Err(error.with_kind(kind).hint("give inputs that the model accepts, with --feed"))
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = match (self.fed, self.seeded) {
            (0, 0) => "with no inputs".to_owned(),
            (_, 0) => "on the fed inputs".to_owned(),
            (0, _) => format!("on random inputs (seed {})", self.seed),
            _ => format!("on fed and random inputs (seed {})", self.seed),
        };
        let verdict = if self.holds() { "verified" } else { "NOT verified" };
        writeln!(f, "{verdict}: read the written module back, checked it, and ran it {inputs}")?;
        match &self.recorded {
            Some(path) => writeln!(f, "compared with the outputs recorded in {path}:")?,
            None => writeln!(f, "compared only with this tool's own IR before passes and writing:")?,
        }
        self.comparisons.iter().try_for_each(|comparison| writeln!(f, "  {comparison}"))?;
        self.uncompared
            .iter()
            .try_for_each(|key| writeln!(f, "  {key}: not compared, as nothing is recorded for it"))?;
        if self.recorded.is_none() {
            writeln!(f, "agreement with the original framework was not checked: give --feed and --expect for that")?;
        }
        Ok(())
    }
}
