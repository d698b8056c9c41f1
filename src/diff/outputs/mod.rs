//! Running every common signature of both models on the same inputs.

mod agreement;
mod divergence;
mod runner;
mod trial;

pub use agreement::{OutputAgreement, Percentiles, WorstExample};

use super::both::Both;
use super::description::Description;
use super::signatures::Pair;
use super::values::listed;
use super::{Category, Change, Diff, DiffInputs, DiffOptions, Divergence, Kind, Policy};
use crate::error::{Error, ErrorKind, Note, Result, Term};
use crate::inspect::signatures::DEFAULT_NAMES;
use crate::model::{Computation, Contents, Model, Selection};
use crate::tensor::Tensor;
use crate::text::{count, plural};
use agreement::Tally;
use runner::Runner;
use trial::{Obstacle, Trial};

/// The runs of one comparison.
struct Runs<'a> {
    sides: Both<&'a Description<'a>>,
    models: Both<&'a Model>,
    options: &'a DiffOptions,
    report: &'a mut Diff,
    changes: Vec<Change>,
    /// Whether there are several signatures, so that notes must say which they mean.
    names_signatures: bool,
    /// Why the first signature that was not compared was not.
    gap: Option<Error>,
    /// Whether any output that shows something was compared, and any whose agreement does.
    has_evidence: bool,
    has_classes: bool,
}

/// The outputs that differ. What could not be run goes to the report's notes, or leaves its policy unanswered.
pub fn changes<'a>(
    sides: Both<&'a Description<'a>>,
    pairs: &[Pair],
    given: &DiffInputs,
    options: &'a DiffOptions,
    report: &'a mut Diff,
) -> Result<Vec<Change>> {
    let Some(models) = sides.map(Description::model).transpose() else {
        let error = error!(Usage, "a snapshot cannot be run");
        return Err(error.hint(wording!["give both models, or leave out ", Term::RunBoth]));
    };
    if let Some(checkpoint) =
        [models.old, models.new].iter().find(|model| matches!(model.contents, Contents::Checkpoint(_)))
    {
        return Err(checkpoint.has_no_graph());
    }
    let mut pairs: Vec<&Pair> = pairs.iter().collect();
    pairs.sort_by_key(|pair| (pair.parts.new.tags != ["serve"], !DEFAULT_NAMES.contains(&pair.name)));
    // Tensors are chosen in one computation, and functions that are no signatures all fail for one reason.
    if options.selection.is_cut() || pairs.iter().all(|pair| pair.signatures[1].is_none()) {
        pairs.truncate(1);
    }
    let names_signatures = pairs.len() > 1;
    let (changes, gap, has_evidence, has_classes) = Default::default();
    let mut runs = Runs { sides, models, options, report, changes, names_signatures, gap, has_evidence, has_classes };
    runs.run_all(&pairs, given)?;
    Ok(runs.concluded())
}

impl Runs<'_> {
    /// Feeds, samples and shapes are for the signatures that take them. The others get random inputs.
    fn run_all(&mut self, pairs: &[&Pair], given: &DiffInputs) -> Result<()> {
        let mut misfits = Vec::new();
        for &pair in pairs {
            match self.run(pair, given, &self.options.selection) {
                Ok(()) => {}
                Err(Obstacle::Misfit(error)) => misfits.push((pair, error)),
                Err(Obstacle::BadSample(error)) => return Err(error),
                Err(Obstacle::Refusal(error)) => self.pass_over(pair, error),
            }
        }
        if misfits.len() == pairs.len()
            && let Some((_, error)) = misfits.first()
        {
            return Err(error.clone());
        }
        let random = DiffInputs { seed: given.seed, ..DiffInputs::default() };
        let plain = Selection { shapes: vec![], ..self.options.selection.clone() };
        for (pair, error) in misfits {
            let text = format!("`{}` does not take the given inputs: {}", pair.name, error.message());
            self.report.notes.push(Note::warning(text));
            if let Err(Obstacle::Misfit(error) | Obstacle::Refusal(error)) = self.run(pair, &random, &plain) {
                self.pass_over(pair, error);
            }
        }
        Ok(())
    }

    fn run(&mut self, pair: &Pair, given: &DiffInputs, selection: &Selection) -> Result<(), Obstacle> {
        let is_chosen = selection.is_cut() || !selection.shapes.is_empty();
        let computations = self.computations(pair, selection).map_err(|error| match error.kind() {
            ErrorKind::Usage if is_chosen => Obstacle::Misfit(error),
            _ => Obstacle::Refusal(error),
        })?;
        let runner = Runner::new(computations, given.seed).map_err(Obstacle::Refusal)?;
        let trial = Trial::run(&runner, given, self.options.policy.for_outputs())?;
        for note in [&runner.sessions.old, &runner.sessions.new]
            .into_iter()
            .flat_map(|session| session.notes())
            .chain(trial.notes.clone())
        {
            if !self.report.notes.contains(&note) {
                self.report.notes.push(note);
            }
        }
        if !trial.random_inputs.is_empty() {
            let whose = if self.names_signatures { format!(" of `{}`", pair.name) } else { String::new() };
            let inputs = listed(trial.random_inputs.iter().cloned());
            let text = format!(
                "the inputs{whose} were random, from the seed {}: {inputs}; real ones can be given with ",
                given.seed
            );
            self.report.notes.push(wording![text, Term::Samples].into());
        }
        self.judge(pair, &runner, trial);
        Ok(())
    }

    fn computations(&self, pair: &Pair, selection: &Selection) -> Result<Both<Computation>> {
        let names = Both { old: pair.old_name, new: pair.name };
        let select = |side| {
            let model: &Model = self.models[side];
            let named = Some(names[side].to_owned());
            model.select(&match &model.contents {
                // Across formats, tags and tensors are the TensorFlow model's.
                Contents::StableHlo(_) if !self.sides.map(Description::is_module).agree() => {
                    Selection { signature: named, shapes: selection.shapes.clone(), ..Selection::default() }
                }
                Contents::TensorFlow(graphs) => {
                    let tags = &pair.parts[side].tags;
                    let is_signature =
                        graphs.iter().any(|graph| graph.tags == *tags && graph.signatures.contains_key(names[side]));
                    Selection {
                        tags: Some(tags.clone()),
                        signature: named.filter(|_| is_signature),
                        ..selection.clone()
                    }
                }
                _ => Selection { signature: named, ..selection.clone() },
            })
        };
        Both::from_fn(select).collect()
    }

    fn pass_over(&mut self, pair: &Pair, error: Error) {
        let whose = if self.names_signatures { format!(" of `{}`", pair.name) } else { String::new() };
        let error = match error.kind() {
            // A model that rejects its inputs leaves open whether the two differ.
            ErrorKind::CheckFailed => {
                error.with_kind(ErrorKind::Usage).hint(wording!["give inputs that it accepts with ", Term::Feed])
            }
            _ => error,
        };
        let file = error.file().map(|file| format!("{}: ", file.display())).unwrap_or_default();
        self.report
            .notes
            .push(Note::warning(format!("the outputs{whose} are not compared: {file}{}", error.message())));
        self.report.not_run.push(pair.name.to_owned());
        self.gap.get_or_insert(error);
    }

    /// Adds the changes of a trial, and finds the first divergence if none is known yet.
    fn judge(&mut self, pair: &Pair, runner: &Runner, mut trial: Trial) {
        let policy = &self.options.policy;
        // The outputs that differ, each with its worst example.
        let mut differing = Vec::new();
        for (output, (key, tally)) in runner.keys().zip(&mut trial.tallies).enumerate() {
            let agreement = tally.agreement(pair.name, key);
            let change = change_of(tally, &agreement, trial.is_over_samples, policy);
            if let Some(vacuity) = tally.vacuity() {
                let text = format!("the output `{key}` is {vacuity} in both, which shows nothing");
                self.report.notes.push(Note::warning(text));
            } else if !policy.ignores(&change) {
                self.has_evidence = true;
                self.has_classes |= agreement.has_classes;
                differing.extend(agreement.worst.first().map(|worst| (output, worst.example)));
            }
            if agreement.differing_examples > 0 || change.is_over_limit {
                self.changes.push(change);
            }
            if trial.is_over_samples {
                self.report.outputs.push(agreement);
            }
        }
        // An error in scores says more than one in the labels that follow from them.
        let chosen = differing.into_iter().min_by_key(|(output, _)| !runner.is_float(*output));
        if let Some((output, example)) = chosen.filter(|_| self.report.divergence.is_none())
            && let Some(fed) = &trial.worst_inputs[output]
        {
            self.find_divergence(pair, runner, fed, trial.is_over_samples.then_some(example));
        }
    }

    fn find_divergence(&mut self, pair: &Pair, runner: &Runner, fed: &[Option<Tensor>], example: Option<usize>) {
        let first = |inputs| divergence::first(runner, &inputs, self.sides, pair, &self.options.policy);
        match runner.complete(fed).and_then(first) {
            Ok(found) => self.report.divergence = Some(Divergence { example, ..found }),
            Err(error) => self.report.notes.push(format!("cannot tell where they diverge: {}", error.message()).into()),
        }
    }

    fn concluded(mut self) -> Vec<Change> {
        let policy = &self.options.policy;
        if !self.has_evidence && self.changes.is_empty() {
            self.report.compared.retain(|category| *category != Category::Outputs);
            let error =
                error!(Usage, "the run shows nothing: every output that is compared is empty or all NaN in both");
            self.gap.get_or_insert(error.hint(wording!["give inputs that lead to numbers, with ", Term::Feed]));
        } else if policy.min_agreement.is_some() && !self.has_classes {
            let error = error!(Usage, "every output is one number for each example, so its argmax always agrees");
            self.gap.get_or_insert(
                error.hint(wording!["fail on outputs with a tolerance, in place of ", Term::MinAgreement]),
            );
        }
        if policy.watches(Category::Outputs) || !self.report.compared.contains(&Category::Weights) {
            self.report.unanswered = self.report.unanswered.take().or(self.gap);
        }
        self.changes
    }
}

/// It has no detail if the output agrees.
fn change_of(tally: &Tally, agreement: &OutputAgreement, is_over_samples: bool, policy: &Policy) -> Change {
    let OutputAgreement { signature, key, examples, differing_examples, top1_agreement, .. } = agreement;
    let (kind, difference) = tally.described().unzip();
    let least = policy.min_agreement.filter(|least| top1_agreement < least);
    let mut findings = Vec::new();
    if is_over_samples && *differing_examples > 0 {
        findings.push(format!("{} of {}", count(*differing_examples as u64), plural(*examples, "example")));
    }
    findings.extend(difference);
    findings.extend(least.map(|least| format!("agreement {top1_agreement:.4} is under {least}")));
    let change = Change::new(Category::Outputs, kind.unwrap_or(Kind::Changed), key, findings.join("; "));
    Change { delta: tally.delta(), is_over_limit: least.is_some(), ..change.within(signature) }
}
