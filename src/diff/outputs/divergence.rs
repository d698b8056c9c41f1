//! The first tensor on which two runs disagree.
//!
//! Corresponding tensors are made results a batch at a time, in the order of execution, which bounds the memory.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::agreement::Difference;
use super::runner::Runner;
use crate::diff::align::align;
use crate::diff::both::{Both, Partners, Which};
use crate::diff::description::Description;
use crate::diff::signatures::Pair;
use crate::diff::{Divergence, Kind, Policy};
use crate::error::Result;
use crate::inspect::outline::{Outline, Step};
use crate::ir::{Function, Loc, OpKind, TensorType, Value};
use crate::model::{Contents, Program};
use crate::passes;
use crate::run::Session;
use crate::tensor::Tensor;

/// Of the tensors of one side that are held at once.
const BATCH_BYTES: usize = 64 << 20;

/// A program in which inner tensors can be found.
struct Probed {
    program: Program,
    entry: usize,
    /// The tensors of a TensorFlow model, as `node:port`, in the order of execution.
    taps: Vec<(String, Value)>,
    is_module: bool,
}

/// A tensor's name and value on each side.
type Probe = [(String, Value); 2];

impl Probed {
    fn new(session: &Session, inputs: &[Tensor], outline: &Outline) -> Result<Self> {
        let mut computation = session.computation().clone();
        let (program, is_module) = match &computation.model.contents {
            Contents::StableHlo(module) => (Program::new((**module).clone(), computation.entry()), true),
            _ => {
                // What depends on no input is a weight, and the op that uses it says more.
                let varying = outline.nodes.iter().zip(outline.varying()).filter(|(_, varies)| *varies);
                let nodes: FxHashSet<String> = varying.map(|(node, _)| node.name.clone()).collect();
                computation.probes.taps = Some(Arc::new(move |tensor| nodes.contains(node_of(tensor))));
                (computation.prepare(inputs, &mut Vec::new())?, false)
            }
        };
        let entry = program.module.functions.iter().position(|function| *function.name == program.entry);
        let entry = entry.ok_or_else(|| error!(Internal, "the module has no entry"))?;
        let results = program
            .ports()?
            .1
            .into_iter()
            .map(|port| port.key)
            .zip(program.module.functions[entry].body.results.clone());
        let mut seen = FxHashSet::default();
        let taps = results.skip(computation.outputs.len()).filter(|(name, _)| seen.insert(name.clone())).collect();
        Ok(Self { program, entry, taps, is_module })
    }

    fn function(&self) -> &Function {
        &self.program.module.functions[self.entry]
    }

    fn ty(&self, value: Value) -> Option<&TensorType> {
        self.function().ty(value).as_tensor()
    }

    /// For each node name in a module, the values that its ops hand on to other nodes.
    fn values_by_node(&self) -> FxHashMap<&str, Vec<Value>> {
        let body = &self.function().body;
        let owners = body.ops.iter().filter(|op| op.kind != OpKind::Constant).filter_map(|op| match &op.loc {
            Loc::Name(name) => Some(op.results.iter().map(move |&result| (result, &**name))),
            _ => None,
        });
        let mut owners = owners.flatten().collect::<FxHashMap<_, _>>();
        let mut found = FxHashMap::<_, Vec<_>>::default();
        let mut used = |value: &Value, user: &Loc| {
            if owners.get(value).is_some_and(|&owner| user.name() != Some(owner)) {
                owners.remove(value).into_iter().for_each(|owner| found.entry(owner).or_default().push(*value));
            }
        };
        body.walk(&mut |op| op.operands.iter().for_each(|operand| used(operand, &op.loc)));
        body.results.iter().for_each(|result| used(result, &Loc::Unknown));
        found
    }

    fn run(&self, values: Vec<Value>, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut program = self.program.clone();
        let function = &mut program.module.functions[self.entry];
        function.result_types = values.iter().map(|&value| function.ty(value).clone()).collect();
        function.body.results = values;
        function.result_attrs = Vec::new();
        passes::remove_dead_code(function);
        if self.is_module {
            program.module = passes::decompose(&program.module)?;
        }
        program.run(inputs)
    }
}

fn node_of(tensor: &str) -> &str {
    tensor.rsplit_once(':').map_or(tensor, |(node, _)| node)
}

pub fn first(
    runner: &Runner,
    inputs: &Both<Vec<Tensor>>,
    sides: Both<&Description>,
    pair: &Pair,
    policy: &Policy,
) -> Result<Divergence> {
    let probed =
        Both::from_fn(|side| Probed::new(&runner.sessions[side], &inputs[side], pair.outlines[side])).collect()?;
    let (probed, inputs) = ([probed.old, probed.new], [&inputs.old, &inputs.new]);
    let is_across_formats = probed[0].is_module != probed[1].is_module;
    let probes = match &probed {
        [graph, module] if is_across_formats && module.is_module => by_location(graph, module),
        [module, graph] if is_across_formats => by_location(graph, module).into_iter().map(|[a, b]| [b, a]).collect(),
        _ => by_alignment(&probed, pair, &align(sides, pair.outlines)),
    };
    if probes.is_empty() {
        bail!(Unsupported, "they have no inner tensors that are known to correspond");
    }
    let largest_size = inputs.into_iter().flatten().flat_map(Tensor::shape).copied().max().unwrap_or(1);
    let bytes = |probe: &Probe| {
        let types = [0, 1].into_iter().filter_map(|side| probed[side].ty(probe[side].1));
        let size = |dim: &crate::ir::Dim| dim.as_static().map_or(largest_size, |size| size as usize);
        types.map(|ty| ty.shape.iter().map(size).fold(ty.dtype.size(), usize::saturating_mul)).min().unwrap_or(0)
    };
    let mut rest = probes.as_slice();
    while !rest.is_empty() {
        let mut room = Some(BATCH_BYTES);
        let fits = |probe: &&Probe| {
            room = room.and_then(|room| room.checked_sub(bytes(probe)));
            room.is_some()
        };
        let (batch, later) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        let run = |side: usize| probed[side].run(batch.iter().map(|probe| probe[side].1).collect(), inputs[side]);
        for (([a, b], before), after) in batch.iter().zip(run(0)?).zip(run(1)?) {
            match Difference::of(Both { old: &before, new: &after }, policy.for_outputs()).described() {
                // A location names a node and not its result, so this was some other value of that node.
                Some((Kind::Reshaped, ..)) if is_across_formats => {}
                Some((_, detail)) => {
                    let signature = pair.name.to_owned();
                    return Ok(Divergence { a: a.0.clone(), b: b.0.clone(), detail, signature, example: None });
                }
                None => {}
            }
        }
        rest = later;
    }
    bail!(Unsupported, "all {} inner tensors that correspond agree, so it is after the last of them", probes.len())
}

/// Pairs a TensorFlow model's tensors with the values of its converted module, whose ops carry their nodes' names.
fn by_location(graph: &Probed, module: &Probed) -> Vec<Probe> {
    let values = module.values_by_node();
    let kind = |side: &Probed, value| side.ty(value).map(|ty| (ty.dtype, ty.rank()));
    let mut namesakes = FxHashMap::<_, usize>::default();
    graph
        .taps
        .iter()
        .for_each(|(name, value)| *namesakes.entry((node_of(name), kind(graph, *value))).or_default() += 1);
    let probe = |(name, value): &(String, Value)| {
        let node = node_of(name);
        let wanted = kind(graph, *value);
        let alike: Vec<_> = values.get(node)?.iter().filter(|&&other| kind(module, other) == wanted).collect();
        let (&[&only], 1) = (alike.as_slice(), namesakes[&(node, wanted)]) else { return None };
        Some([(name.clone(), *value), (node.to_owned(), only)])
    };
    graph.taps.iter().filter_map(probe).collect()
}

fn by_alignment(probed: &[Probed; 2], pair: &Pair, partners: &Partners) -> Vec<Probe> {
    let Both { old, new } = pair.outlines;
    let varying = old.varying();
    let matched = (0..old.nodes.len()).filter(|&node| varying[node]);
    let matched = matched.filter_map(|node| Some([&old.nodes[node], &new.nodes[partners.of(Which::Old, node)?]]));
    if probed[0].is_module {
        let tensor = |side: usize, node: &Step| {
            Some((node.name.clone(), node.value.filter(|&value| probed[side].ty(value).is_some())?))
        };
        return matched.filter_map(|[a, b]| Some([tensor(0, a)?, tensor(1, b)?])).collect();
    }
    let renamed: FxHashMap<&str, &str> = matched.map(|[a, b]| (&*a.name, &*b.name)).collect();
    let theirs: FxHashMap<&str, Value> = probed[1].taps.iter().map(|(name, value)| (&**name, *value)).collect();
    let probe = |(name, value): &(String, Value)| {
        let (node, port) = name.rsplit_once(':')?;
        let other = format!("{}:{port}", renamed.get(node)?);
        let partner = *theirs.get(other.as_str())?;
        Some([(name.clone(), *value), (other, partner)])
    };
    probed[0].taps.iter().filter_map(probe).collect()
}
