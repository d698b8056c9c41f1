//! What importing a computation shows of its nodes: their types, their arithmetic, and whether they convert.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use super::ValueType;
use crate::error::{Error, ErrorKind, Note, Result, Term};
use crate::inspect::cost;
use crate::inspect::outline::{INPUT, OUTPUT, Outline, Step};
use crate::ir::survey::{Hindrance, Sighting, Site};
use crate::model::{Aim, Computation, Model, Port, Selection, Surveyed};
use crate::tf::{MetaGraph, Node};

/// A computation that cannot be imported has few, and a note that says why.
#[derive(Default)]
pub struct Facts {
    /// Absent if the selection makes none, as with a SavedModel without signatures.
    pub computation: Option<Computation>,
    sightings: FxHashMap<Site, Sighting>,
    /// What the computation declares, by the ports' keys.
    input_types: FxHashMap<String, ValueType>,
    output_types: FxHashMap<String, ValueType>,
    obstacles: FxHashMap<Site, String>,
    flops: Option<Flops>,
    pub counted_inputs: BTreeMap<String, Vec<i64>>,
    pub notes: Vec<Note>,
}

struct Flops {
    by_site: FxHashMap<Site, u64>,
    /// The nodes that could not be imported.
    unknown: FxHashSet<Site>,
}

impl Facts {
    pub fn of(model: &Model, selection: &Selection, outline: &Outline) -> Result<Self> {
        let mut facts = Self::default();
        let computation = match model.select(selection) {
            Ok(computation) => computation,
            // A shape that the model refuses is the caller's mistake.
            Err(error) if !selection.shapes.is_empty() => return Err(error),
            Err(error) => return facts.note("shapes and FLOPs are not known", &error).map(|()| facts),
        };
        let converted = computation.survey(Aim::Conversion);
        let aim = if converted.program.is_ok() { Aim::Conversion } else { Aim::Run };
        facts.note_obstacles(&converted, outline)?;
        let computation = computation.with_batches_of_strings(&mut vec![]);
        let declared = if aim == Aim::Run { computation.survey(aim) } else { converted };

        let mut fixed = computation.clone();
        let mut assumptions = vec![];
        facts.counted_inputs = cost::assume_sizes(&mut fixed, &mut assumptions);
        let refitted = (!assumptions.is_empty()).then(|| fixed.survey(aim));
        facts.count_flops(refitted.as_ref().unwrap_or(&declared), outline, assumptions)?;
        let by_key = |ports: &[Port]| ports.iter().map(|port| (port.key.clone(), ValueType::of_port(port))).collect();
        Ok(Self {
            sightings: declared.sightings,
            input_types: by_key(&computation.inputs),
            output_types: by_key(&computation.outputs),
            computation: Some(computation),
            ..facts
        })
    }

    /// A fault of our own is never passed over.
    fn note(&mut self, consequence: &str, error: &Error) -> Result<()> {
        if error.kind() == ErrorKind::Internal {
            return Err(error.clone());
        }
        let cause = format!("{consequence}: {}", error.message().replace("\n ", ";"));
        self.notes
            .push(error.next_step().map_or(cause.clone().into(), |hint| wording![cause, "; ", hint.clone()]).into());
        Ok(())
    }

    fn note_obstacles(&mut self, converted: &Surveyed, outline: &Outline) -> Result<()> {
        let Err(refusal) = &converted.program else { return Ok(()) };
        let sites = sites_of(outline);
        let mut marked_ops = BTreeSet::new();
        for Hindrance { site, op, why, .. } in &converted.hindrances {
            if let Some(site) = site.filter(|site| sites.contains(site)) {
                self.obstacles.entry(site).or_insert_with(|| why.clone());
                marked_ops.insert(op);
            }
        }
        if self.obstacles.is_empty() || refusal.kind() != ErrorKind::Unsupported {
            return self.note("it does not convert", refusal);
        }
        for Hindrance { op, node, why, .. } in converted.hindrances.iter().filter(|own| marked_ops.insert(&own.op)) {
            self.notes.push(format!("also in the way of conversion, and in no layer: {op} `{node}`: {why}").into());
        }
        Ok(())
    }

    fn count_flops(&mut self, surveyed: &Surveyed, outline: &Outline, assumptions: Vec<Note>) -> Result<()> {
        let program = match &surveyed.program {
            Ok(program) => program,
            Err(error) if error.kind() == ErrorKind::Internal => return Err(error.clone()),
            Err(_) if !assumptions.is_empty() => {
                let fact = "FLOPs cannot be counted with dynamic dimensions taken as 1; give real sizes with ";
                self.notes.push(wording![fact, Term::Shape].into());
                return Ok(());
            }
            // The note on conversion has said why.
            Err(_) => return Ok(()),
        };
        let main =
            program.module.function(&program.entry).ok_or_else(|| error!(Internal, "the module has no entry"))?;
        let of_flops = |note: Note| Note::from(wording!["for FLOPs, ", note.wording]);
        self.notes.extend(assumptions.into_iter().map(of_flops));
        let mut caveats = vec![];
        let sites = sites_of(outline);
        let mut by_site = FxHashMap::<Site, u64>::default();
        for item in cost::count(main, &mut caveats) {
            // What a lowering builds from a module of its own counts for the node that it lowers.
            let mut around = std::iter::successors(item.op.loc.site(), |site| surveyed.sightings.get(site)?.within);
            if let Some(site) = around.find(|site| sites.contains(site)) {
                let total = by_site.entry(site).or_default();
                *total = total.saturating_add(item.flops);
            }
        }
        self.notes.extend(caveats.into_iter().map(of_flops));
        let blocked = surveyed.sightings.iter().filter(|(_, sighting)| sighting.is_blocked);
        // A constant of a type that the engines lack is blocked, and still takes no arithmetic.
        let unknown = blocked.map(|(site, _)| *site).filter(|_| !surveyed.hindrances.is_empty()).collect();
        self.flops = Some(Flops { by_site, unknown });
        Ok(())
    }

    pub fn obstacle(&self, step: &Step) -> Option<&String> {
        self.obstacles.get(&step.provenance.site?)
    }

    pub fn flops(&self, step: &Step) -> Option<u64> {
        let flops = self.flops.as_ref()?;
        let Some(site) = step.provenance.site else { return Some(0) };
        (!flops.unknown.contains(&site)).then(|| flops.by_site.get(&site).copied().unwrap_or(0))
    }

    pub fn graph(&self) -> Option<&MetaGraph> {
        self.computation.as_ref()?.graph()
    }

    /// What the import found, or else what the file says.
    pub fn outputs(&self, step: &Step, node: Option<&Node>) -> Vec<Option<ValueType>> {
        if [INPUT, OUTPUT].contains(&step.op.as_str()) {
            let types = if step.op == INPUT { &self.input_types } else { &self.output_types };
            return vec![step.attrs.get("key").and_then(|key| types.get(key)).cloned()];
        }
        let sighting = step.provenance.site.and_then(|site| self.sightings.get(&site));
        let seen = sighting.map(|sighting| sighting.outputs.as_slice()).unwrap_or_default();
        let mut outputs: Vec<Option<ValueType>> = seen.iter().map(ValueType::of_seen).collect();
        let Some(node) = node.filter(|_| outputs.is_empty() || outputs.contains(&None)) else { return outputs };
        let shapes = node.shapes("_output_shapes").unwrap_or_default();
        let dtypes = node.output_types().unwrap_or_default();
        outputs.resize(outputs.len().max(dtypes.len()), None);
        for (port, (output, dtype)) in outputs.iter_mut().zip(dtypes).enumerate() {
            output.get_or_insert_with(|| ValueType {
                dtype: dtype.name().into(),
                shape: shapes.get(port).cloned().flatten(),
            });
        }
        outputs
    }
}

fn sites_of(outline: &Outline) -> FxHashSet<Site> {
    outline.nodes.iter().filter_map(|step| step.provenance.site).collect()
}
