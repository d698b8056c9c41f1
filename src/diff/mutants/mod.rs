//! The comparison never misses a change: if a model that is mutated in one place gives other outputs, `diff` says so.
//!
//! The mutations know nothing of how `diff` works. `docs/testing.md` says how to try more mutants, or other models.

mod calls;
mod fields;
mod graphs;
mod modules;
mod original;
mod random;
mod stored;
mod tally;
mod tensorflow;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::{env, iter};

use rayon::ThreadPoolBuilder;
use rayon::iter::Either;
use rayon::prelude::*;

use super::{DiffOptions, Snapshot, diff, snapshot};
use crate::model::Model;
use crate::source::File;
use crate::threads::on_large_stack;
use calls::{Behaviour, Call};
use original::{Mutant, Original, models_under};
use random::Random;
use tally::{Tally, Trial, Verdict, Verdicts};

const DEFAULT_MUTANTS: u64 = 1000;
const DEFAULT_FOLDERS: [&str; 3] = ["fixtures/mutants", "fixtures/models", "fixtures/programs"];
/// How often a mutation is tried on a model before the next model is taken.
const ATTEMPTS: usize = 12;

/// Gives `None` if the model, or the place that it drew, has nothing for it to change.
type Mutation = fn(&Original, &mut Random) -> Option<Mutant>;

const MUTATIONS: &[(&str, Mutation)] = &[
    ("any field", tensorflow::any_field),
    ("function field", tensorflow::function_field),
    ("signature", tensorflow::signature),
    ("collection", tensorflow::collection),
    ("attribute", tensorflow::attribute),
    ("absent attribute", tensorflow::absent_attribute),
    ("shared name", tensorflow::shared_name),
    ("data type", tensorflow::data_type),
    ("op type", tensorflow::op_type),
    ("data edge", tensorflow::data_edge),
    ("control edge", tensorflow::control_edge),
    ("constant", tensorflow::constant),
    ("restore key", tensorflow::restore_key),
    ("weight", stored::weight),
    ("swapped weights", stored::swapped_weights),
    ("asset", stored::asset),
    ("module op", modules::op_kind),
    ("module attribute", modules::attribute),
    ("module constant", modules::constant),
    ("module operand", modules::operand),
    ("module region", modules::region),
    ("module order", modules::order),
    ("module metadata", modules::metadata),
    ("module type", modules::tensor_type),
    ("module quantization", modules::quantization),
];

/// A model that runs, and all that its mutants are held against.
struct Subject {
    model: Model,
    snapshot: Snapshot,
    calls: Vec<Call>,
    original: Original,
}

impl Subject {
    fn open(path: &Path) -> Option<Self> {
        let model = Model::open(path, None, &mut vec![]).ok()?;
        let calls = Some(calls::record(&model)).filter(|calls| !calls.is_empty())?;
        let text = snapshot(&model).unwrap_or_else(|error| panic!("a model that runs has no snapshot: {error}"));
        let snapshot = Snapshot::read(&File { path: "snapshot".into(), data: text.into() }).unwrap();
        Some(Self { model, snapshot, calls, original: Original::read(path)? })
    }

    /// Runs the mutant and compares it.
    fn try_out(&self, mutant: &Mutant) -> (Behaviour, Verdicts) {
        let Ok(mutant) = self.original.open(mutant) else {
            let verdicts = Verdicts { against_model: Verdict::Error, against_snapshot: Verdict::Error };
            return (Behaviour::Broken("it does not open".into()), verdicts);
        };
        let behaviour = catch_unwind(AssertUnwindSafe(|| calls::replay(&self.calls, &mutant)));
        let options = DiffOptions::default();
        let against_model = Verdict::of(|| diff(&self.model, &mutant, &options).map(|report| report.changes.len()));
        let against_snapshot = Verdict::of(|| {
            // Only to see that they do not panic.
            let _ = snapshot(&mutant);
            let for_a_page = DiffOptions { marks_graph: true, ..DiffOptions::default() };
            let _ = diff(&self.model, &mutant, &for_a_page);
            diff(&self.snapshot, &mutant, &options).map(|report| report.changes.len())
        });
        let behaviour = behaviour.unwrap_or_else(|_| Behaviour::Broken("the run panics".into()));
        (behaviour, Verdicts { against_model, against_snapshot })
    }

    /// Without this, a comparison that always finds a change would pass.
    fn has_false_alarm(&self) -> bool {
        self.original.unchanged_copies().iter().any(
            |copy| !matches!(self.try_out(copy), (Behaviour::Same, verdicts) if verdicts.both_are(Verdict::NoChanges)),
        )
    }

    /// The mutant depends only on the model and the seed, so that it can be made again without the other models.
    fn trial(&self, seed: u64) -> Option<Trial> {
        let (kind, mutation) = MUTATIONS[seed as usize % MUTATIONS.len()];
        let mut random = Random::new(seed);
        let mutant = iter::repeat_with(|| mutation(&self.original, &mut random)).take(ATTEMPTS).flatten().next()?;
        let (behaviour, verdicts) = self.try_out(&mutant);
        Some(Trial { kind, model: self.model.path.clone(), seed, change: mutant.change, behaviour, verdicts })
    }
}

/// Mutates a model that the seed's kind of mutation applies to. A folder of few models gets as many mutants as any.
fn trial_of_any(folders: &[Vec<Subject>], seed: u64) -> Option<Trial> {
    let mut random = Random::new(!seed);
    let folders = random.shuffled(folders);
    folders.into_iter().flat_map(|subjects| random.shuffled(subjects)).find_map(|subject| subject.trial(seed))
}

/// A kind of mutation that never changes an output tests nothing. One that has not yet done so gets further seeds.
fn show_that_each_mutation_can_matter(folders: &[Vec<Subject>], trials: &mut Vec<Trial>) {
    const MOST_FURTHER_SEEDS: usize = 500;
    for (position, &(kind, _)) in MUTATIONS.iter().enumerate() {
        let own_seeds = (position as u64..).step_by(MUTATIONS.len());
        let mut further_seeds = own_seeds.skip_while(|&seed| seed < DEFAULT_MUTANTS).take(MOST_FURTHER_SEEDS);
        while !trials.iter().any(|trial| trial.kind == kind && trial.differs()) {
            let seed = further_seeds.next().unwrap_or_else(|| panic!("the mutation `{kind}` never changes an output"));
            trials.extend(trial_of_any(folders, seed));
        }
    }
}

fn number_from_env(name: &str) -> Option<u64> {
    Some(env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[test]
fn a_mutant_with_other_outputs_always_differs() {
    let count = number_from_env("MUTANTS");
    let first_seed = number_from_env("MUTANT_SEED");
    let folders = env::var_os("MUTANT_MODELS").map(|list| Vec::from_iter(env::split_paths(&list)));
    let is_default = count.is_none() && first_seed.is_none() && folders.is_none();
    let folders = folders.unwrap_or(DEFAULT_FOLDERS.map(PathBuf::from).into());
    let seeds = (0..count.unwrap_or(DEFAULT_MUTANTS)).into_par_iter().map(|index| first_seed.unwrap_or(0) + index);

    let work = || {
        let open = |path: PathBuf| Subject::open(&path).map_or(Either::Right(path), Either::Left);
        let (subjects, skipped): (Vec<Vec<Subject>>, Vec<Vec<PathBuf>>) =
            folders.iter().map(|folder| models_under(folder).into_par_iter().partition_map(open)).unzip();
        let models = subjects.iter().map(Vec::len).sum();
        assert!(models > 0, "no model in {folders:?} runs");
        let false_alarms = subjects.par_iter().flatten().filter(|subject| subject.has_false_alarm());
        let mut trials: Vec<Trial> = seeds.filter_map(|seed| trial_of_any(&subjects, seed)).collect();
        if is_default {
            show_that_each_mutation_can_matter(&subjects, &mut trials);
        }
        Ok(Tally {
            models,
            skipped: skipped.concat(),
            false_alarms: false_alarms.map(|subject| subject.model.path.clone()).collect(),
            trials,
        })
    };
    // Inside a pool, `on_large_stack` makes one whose workers all have large stacks. It must not block the global
    // pool, which the second thread of each `diff` needs.
    let tally = ThreadPoolBuilder::new().build().unwrap().install(|| on_large_stack(work)).unwrap();

    println!("{tally}");
    assert!(tally.is_clean(), "there are misses, panics or false alarms, which are listed above");
}
