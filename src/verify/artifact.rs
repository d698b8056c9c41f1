//! `tfconvert --verify`: choosing the evidence, and holding what was written against it.

use super::{
    Comparison, FIRST_DYNAMIC_SIZE, Tolerance, Written, compare_all, complete_inputs, read_expected, read_inputs,
    spread_indices,
};
use crate::error::{ErrorKind, Result};
use crate::model::{Converted, Port};
use crate::tensor::Tensor;
use crate::tf::Warmup;

/// A model may assert things of its dynamic dimensions, so these sizes are tried in turn.
const DYNAMIC_SIZES: [usize; 6] = [FIRST_DYNAMIC_SIZE, 8, 12, 32, 60, 1];
/// A warm-up file may hold a thousand requests.
const MOST_WARMUP_REQUESTS: usize = 16;

#[derive(Default)]
pub struct Request<'a> {
    /// The TensorFlow signature that was converted.
    pub signature: Option<&'a str>,
    pub feeds: &'a [String],
    pub expect: Option<&'a str>,
    /// Used if there are no feeds.
    pub warmup: Option<Warmup>,
    pub seed: u64,
    pub tolerance: Tolerance,
}

/// What was compared with what, and how it came out.
pub struct Evidence {
    trials: Vec<Trial>,
    remark: Option<String>,
}

struct Trial {
    /// Where the inputs came from.
    inputs: String,
    /// The file of recorded outputs; `None` if the IR before the passes stood in for it.
    recorded: Option<String>,
    comparisons: Vec<Comparison>,
    uncompared: Vec<String>,
}

impl Evidence {
    pub fn holds(&self) -> bool {
        self.trials.iter().flat_map(|trial| &trial.comparisons).all(|comparison| comparison.matches)
    }

    /// The report, for people.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = vec![];
        for Trial { inputs, recorded, comparisons, uncompared } in &self.trials {
            let verdict =
                if comparisons.iter().all(|comparison| comparison.matches) { "verified" } else { "NOT verified" };
            lines.push(format!("{verdict}: read the written module back, checked it, and ran it {inputs}"));
            lines.push(match recorded {
                Some(path) => format!("compared with the outputs recorded in {path}:"),
                None => "compared only with this tool's own IR before passes and writing:".into(),
            });
            lines.extend(comparisons.iter().map(|comparison| format!("  {comparison}")));
            lines.extend(uncompared.iter().map(|key| format!("  {key}: not compared, as nothing is recorded for it")));
        }
        lines.extend(self.remark.clone());
        if self.trials.iter().all(|trial| trial.recorded.is_none()) {
            lines.push(
                "agreement with the original framework was not checked: give --feed and --expect for that".into(),
            );
        }
        lines
    }
}

struct Checker<'a> {
    written: &'a Written,
    entry: &'a str,
    converted: &'a Converted,
    request: &'a Request<'a>,
    /// Without the weights.
    inputs: Vec<Port>,
    outputs: Vec<Port>,
}

pub fn check_artifact(
    written: &Written,
    entry: &str,
    converted: &Converted,
    request: &Request<'_>,
) -> Result<Evidence> {
    let (inputs, outputs) = (converted.inputs.clone(), converted.program.ports()?.1);
    let checker = Checker { written, entry, converted, request, inputs, outputs };
    let warmup = request.warmup.as_ref().filter(|_| request.feeds.is_empty() && request.expect.is_none());
    let mut trials = warmup.map_or(Ok(vec![]), |warmup| checker.on_warmup(warmup))?;
    let remark = warmup.filter(|warmup| trials.len() < warmup.exchanges.len() || trials.is_empty()).map(|warmup| {
        format!("used {} of the {} warm-up requests for this signature", trials.len(), warmup.exchanges.len())
    });
    if trials.is_empty() {
        trials.push(checker.on_feeds()?);
    }
    Ok(Evidence { trials, remark })
}

impl Checker<'_> {
    fn on_feeds(&self) -> Result<Trial> {
        let Request { feeds, signature, seed, .. } = *self.request;
        let fed = self.with_saved_state(read_inputs(feeds, &self.inputs, signature)?);
        let source = match (feeds.is_empty(), fed.iter().any(Option::is_none)) {
            (true, false) => "with no inputs".to_owned(),
            (false, false) => "on the fed inputs".to_owned(),
            (true, true) => format!("on random inputs (seed {seed})"),
            (false, true) => format!("on fed and random inputs (seed {seed})"),
        };
        let recorded =
            self.request.expect.map(|path| read_expected(path, &self.outputs).map(|values| (path.to_owned(), values)));
        self.trial(source, &fed, recorded.transpose()?)
    }

    /// Passes over the requests that do not fit the converted inputs, as after `--shape`.
    fn on_warmup(&self, warmup: &Warmup) -> Result<Vec<Trial>> {
        let mut trials = vec![];
        for (index, exchange) in warmup.exchanges.iter().enumerate() {
            let logged =
                |port: &Port| exchange.inputs.get(&port.key).filter(|value| Some(value.dtype()) == port.dtype).cloned();
            let fed = self.with_saved_state(self.inputs.iter().map(logged).collect());
            let values: Option<Vec<Tensor>> = fed.iter().cloned().collect();
            if trials.len() < MOST_WARMUP_REQUESTS
                && values.is_some_and(|values| Port::fit_all(&mut self.inputs.clone(), &values).is_ok())
            {
                let expected: Vec<Option<Tensor>> =
                    self.outputs.iter().map(|port| exchange.outputs.get(&port.key).cloned()).collect();
                let recorded =
                    expected.iter().any(Option::is_some).then(|| (warmup.path.display().to_string(), expected));
                trials.push(self.trial(format!("on warm-up request {}", index + 1), &fed, recorded)?);
            }
        }
        Ok(trials)
    }

    /// Explicit state that is not fed starts from the checkpoint.
    fn with_saved_state(&self, mut fed: Vec<Option<Tensor>>) -> Vec<Option<Tensor>> {
        for (value, (_, saved)) in fed.iter_mut().rev().zip(self.converted.state.iter().rev()) {
            value.get_or_insert_with(|| saved.clone());
        }
        fed
    }

    fn trial(
        &self,
        source: String,
        fed: &[Option<Tensor>],
        recorded: Option<(String, Vec<Option<Tensor>>)>,
    ) -> Result<Trial> {
        let (recorded, (inputs, expected)) = match recorded {
            Some((path, expected)) => (Some(path), (complete_inputs(&self.inputs, fed, None, 0)?, expected)),
            None => (None, self.run_original(fed)?),
        };
        Port::fit_all(&mut self.inputs.clone(), &inputs)?;
        let got = self.written.run(self.entry, [&self.inputs, &self.outputs], &inputs);
        let got = got.map_err(|error| error.context("running the written module"))?;
        if got.len() != expected.len() {
            bail!(Internal, "the written module has {} results, not {}", got.len(), expected.len());
        }
        let uncompared = self.outputs.iter().zip(&expected).filter(|(_, expected)| expected.is_none());
        let comparisons = compare_all(&self.outputs, &got, &expected, self.request.tolerance);
        Ok(Trial {
            inputs: source,
            recorded,
            comparisons,
            uncompared: uncompared.map(|(port, _)| port.key.clone()).collect(),
        })
    }

    /// Inputs that the original accepts, and its results for them.
    fn run_original(&self, fed: &[Option<Tensor>]) -> Result<(Vec<Tensor>, Vec<Option<Tensor>>)> {
        let Converted { original, weights, .. } = self.converted;
        let (mut last_inputs, mut first_error) = (None, None);
        for size in DYNAMIC_SIZES {
            let mut inputs = complete_inputs(&self.inputs, fed, Some(self.request.seed), size)?;
            spread_indices(&mut inputs, fed, original, self.request.seed);
            if last_inputs.as_ref() == Some(&inputs) {
                break;
            }
            Port::fit_all(&mut self.inputs.clone(), &inputs)?;
            match original
                .run(&inputs.iter().chain(weights.iter().map(|(_, value)| value)).cloned().collect::<Vec<_>>())
            {
                Ok(results) => return Ok((inputs, results.into_iter().map(Some).collect())),
                Err(error) => first_error = first_error.or(Some(error)),
            }
            last_inputs = Some(inputs);
        }
        let error = first_error.unwrap_or_else(|| error!(Internal, "no input was tried")).context("cannot verify");
        let kind = if error.kind() == ErrorKind::CheckFailed { ErrorKind::Usage } else { error.kind() };
        Err(error.with_kind(kind).hint("give inputs that the model accepts, with --feed"))
    }
}
