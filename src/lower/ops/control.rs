//! Calls, functional control flow, and the ops that only pass values on.

use super::common::*;
use super::composites::marked_composite;
use crate::ir::builder::Contents;
use crate::lower::dataflow::{port_taken, predicate};
use crate::lower::demand::{Demand, origin};
use crate::lower::item::{Arrangement, Item, Kind};
use crate::lower::obstacles::Cause;
use crate::lower::regions::{self, Loop, truth};
use crate::tf::{DataType, Edge};

pub const DIRECT_CALL: Rule = relay("", |n| call(n, &n.op, n.items)).with_any_attributes();

pub const RULES: &[Rule] = &[
    // An Identity shares a reference variable's buffer, so it shows later assignments too.
    relay("Identity", pass_on).writes(1),
    relay("IdentityN StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst DebugGradientIdentity", pass_on),
    relay("PlaceholderWithDefault _ListToArray _ArrayToList _EagerConst LoopCond NextIteration", pass_on),
    relay("Enter RefEnter RefIdentity RefNextIteration DebugGradientRefIdentity", pass_on).writes(1),
    relay("Switch RefSwitch _SwitchN", switch).writes(1),
    relay("Merge RefMerge Exit RefExit ControlTrigger", |_| bail!(Internal, "the walk rebuilds this op as a region"))
        .limits("a tensor inside a branch or loop cannot be an output"),
    relay("NoOp", |_| Ok(vec![])),
    relay("Print DebugIdentity DebugIdentityV2 DebugIdentityV3 CheckNumericsV2 CheckNumerics", observe)
        .limits("nothing is printed"),
    relay("Assert", assert).limits("fires in `run`; dropped by conversion"),
    relay("PartitionedCall StatefulPartitionedCall", |n| call(n, n.func("f")?, n.items)),
    relay("If StatelessIf XlaIf", if_else).limits("the branches' results have one rank"),
    relay("Case StatelessCase", case).limits("the branches' results have one rank"),
    relay("While StatelessWhile XlaWhile", while_loop).limits("the condition assigns no variable"),
    one("ToBool", |n| Ok(truth(n.input(0)))),
    one("DeviceIndex", |n| {
        let devices = n.strings("device_names")?;
        Ok(n.b.int(DType::I32, devices.iter().position(|device| *device == "CPU").unwrap_or(devices.len()) as i64))
    }),
    relay("FakeParam OptionalNone", |_| Ok(vec![Item::Absent])),
    items("OptionalFromValue", |n| match n.items {
        [Item::Absent] => Ok(vec![Item::Absent]),
        &[Item::Tensor(value)] if let Contents::Sizes(sizes) = Contents::of(n.input(0)) => {
            Ok(vec![Item::Optional([Item::Sizes(value, sizes)].into())])
        }
        [_] => Ok(vec![Item::Optional(n.items.into())]),
        _ => bail!(Unsupported, "the optional holds {} values", n.items.len()),
    })
    .limits("holds one value"),
    items("OptionalGetValue", optional_value),
];

fn pass_on(n: Site) -> Result<Vec<Item>> {
    Ok(n.items.to_vec())
}

/// Gives the input to the port that is taken.
fn switch(n: Site) -> Result<Vec<Item>> {
    let count = n.output_types()?.len();
    let Some(predicate) = predicate(n.activation, n.index) else { return Ok(vec![n.items[0].clone(); count]) };
    let known = || n.b.expr(n.items[1].tensor().ok()?).as_int().map(|selector| port_taken(selector, count));
    let taken = n.activation.dataflow.decision(predicate).or_else(known);
    let mut outputs =
        n.block(Cause::Failed(error!(Unsupported, "a tensor inside a conditional is needed outside its branch")));
    if let Some(output) = taken.and_then(|port| outputs.get_mut(port)) {
        *output = n.items[0].clone();
    }
    Ok(outputs)
}

fn optional_value(n: Site) -> Result<Vec<Item>> {
    let (Item::Optional(held), &[data_type], [shape]) =
        (&n.items[0], &n.output_types()?[..], &n.shapes("output_shapes")?[..])
    else {
        bail!(Unsupported, "the optional does not hold one value")
    };
    let fits = |item: &&Item| match item.kind(n.b) {
        Kind::Numeric(dtype, Arrangement::Tensor { rank }) => {
            Some(dtype) == data_type.element_type() && shape.as_ref().is_none_or(|shape| shape.len() == rank)
        }
        Kind::Resource(_) => data_type == DataType::RESOURCE,
        Kind::Numeric(_, Arrangement::List) | Kind::Other => data_type == DataType::VARIANT,
    };
    match held.iter().filter(fits).collect::<Vec<_>>()[..] {
        [Item::Sizes(value, sizes)] => Ok(tensors([Contents::Sizes(sizes.clone()).restored(n.b.expr(*value))])),
        [only] => Ok(vec![only.clone()]),
        _ => bail!(Unsupported, "which value the optional holds depends on the path taken"),
    }
}

fn observe(n: Site) -> Result<Vec<Item>> {
    if n.op.starts_with("CheckNumerics") && n.items[0].blocked().is_none() {
        n.check(n.input(0).is_finite(), &format!("{}: the tensor holds a NaN or an infinity", n.string("message")?));
    }
    Ok(n.items[..1].to_vec())
}

fn assert(n: Site) -> Result<Vec<Item>> {
    if n.items[0].blocked().is_none() {
        let text = |item: &Item| match item.blocked() {
            Some(blocked) => n.context.obstacles.text(blocked),
            None => {
                Some(String::from_utf8_lossy(n.context.known_value(item)?.to_strings().ok()?.first()?).into_owned())
            }
        };
        let texts: Vec<String> = n.items.iter().filter_map(text).collect();
        n.check(n.input(0), format!("the assertion fails: {}", texts.join(" ")).trim_end_matches([':', ' ']));
    }
    Ok(vec![])
}

fn call(n: Site, function: &str, args: &[Item]) -> Result<Vec<Item>> {
    if let Some(results) = marked_composite(n, function)? {
        return Ok(results);
    }
    n.call(function, args.to_vec(), &n.wanted(n.output_types()?.len()))
}

fn if_else(n: Site) -> Result<Vec<Item>> {
    let selector =
        if n.items[0].blocked().is_some() { n.items[0].clone() } else { Item::Tensor(truth(n.input(0)).value) };
    let branches = [n.func("then_branch")?, n.func("else_branch")?];
    regions::branches(n.context, &selector, 2, |index| call(n, branches[index], &n.items[1..]))
}

fn case(n: Site) -> Result<Vec<Item>> {
    ensure!(
        n.items[0].blocked().is_some() || n.input(0).ty() == n.b.int(DType::I32, 0).ty(),
        "the branch index is not an int32 scalar"
    );
    let branches = n.funcs("branches")?;
    regions::branches(n.context, &n.items[0], branches.len(), |index| call(n, branches[index], &n.items[1..]))
}

struct FunctionalLoop<'a> {
    n: Site<'a>,
    cond: &'a str,
    body: &'a str,
    needed: Vec<bool>,
}

impl Loop for FunctionalLoop<'_> {
    fn condition(&mut self, state: &[Item]) -> Result<Item> {
        Ok(self.n.call(self.cond, state.to_vec(), &[true])?.remove(0))
    }

    fn body(&mut self, state: &[Item]) -> Result<Vec<Item>> {
        self.n.call(self.body, state.to_vec(), &self.needed)
    }
}

fn while_loop(n: Site) -> Result<Vec<Item>> {
    let cond = n.func("cond")?;
    let body = n.func("body")?;
    let graph = n.context.model.function(body)?;
    let count = n.items.len();
    ensure!(graph.returns.len() == count, "the body gives {} values, not {count}", graph.returns.len());
    // A loop saved for training carries lists for its gradient, which inference never reads.
    let mut needed = n.wanted(count);
    let mut demand = Demand::of_call(n.context.model.function(cond)?, &[true]);
    for round in 0.. {
        let before = needed.clone();
        needed.iter_mut().enumerate().for_each(|(slot, needed)| *needed |= demand.edges.contains(&Edge::Arg(slot)));
        if round > 0 && needed == before {
            break;
        }
        n.context.charge_for_scanning(graph);
        n.b.spend()?;
        demand = Demand::of_call(graph, &needed);
    }
    let passes_through = |slot: usize| origin(graph, graph.returns[slot], |_, op| op == "Identity") == Edge::Arg(slot);
    let invariant: Vec<bool> = (0..count).map(|slot| !needed[slot] || passes_through(slot)).collect();
    let inits =
        n.items.iter().zip(&needed).map(|(item, &needed)| if needed { item.clone() } else { Item::Absent }).collect();
    regions::run_loop(n.context, inits, &invariant, &mut FunctionalLoop { n, cond, body, needed })
}
