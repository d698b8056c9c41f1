//! Calls, functional control flow, and the ops that only pass values on.

use super::common::*;
use super::tensors;
use crate::lower::conditionals::switch;
use crate::lower::demand::{Demand, origin};
use crate::lower::item::{Contents, Item};
use crate::lower::regions::{Loop, truth};
use crate::tf::{DataType, Edge};

pub const DIRECT_CALL: Rule = flow("", |n| call(n, &n.op, n.items)).with_any_attributes();

pub const RULES: &[Rule] = &[
    // An Identity shares a reference variable's buffer, so it shows later assignments too.
    flow("Identity", pass_on).writes(1),
    flow("IdentityN StopGradient PreventGradient Snapshot DeepCopy GuaranteeConst DebugGradientIdentity", pass_on),
    flow("PlaceholderWithDefault _ListToArray _ArrayToList _EagerConst LoopCond NextIteration", pass_on),
    flow("Enter RefEnter RefIdentity RefNextIteration DebugGradientRefIdentity", pass_on).writes(1),
    flow("Switch RefSwitch _SwitchN", switch).writes(1),
    flow("Merge RefMerge Exit RefExit ControlTrigger", |_| bail!(Internal, "the walk rebuilds this op as a region"))
        .limits("a tensor inside a branch or loop cannot be an output"),
    flow("NoOp", |_| Ok(vec![])),
    flow("Print DebugIdentity DebugIdentityV2 DebugIdentityV3 CheckNumericsV2 CheckNumerics", observe)
        .limits("nothing is printed"),
    flow("Assert", assert).limits("fires in `run`; dropped by conversion"),
    flow("PartitionedCall StatefulPartitionedCall", |n| call(n, n.func("f")?, n.items)),
    flow("If StatelessIf XlaIf", if_else).limits("the branches' results have one rank"),
    flow("Case StatelessCase", case).limits("the branches' results have one rank"),
    flow("While StatelessWhile XlaWhile", while_loop).limits("the condition assigns no variable"),
    one("ToBool", |n| Ok(truth(n.input(0)))),
    one("DeviceIndex", |n| {
        let devices = n.strings("device_names")?;
        Ok(n.b.int(DType::I32, devices.iter().position(|device| *device == "CPU").unwrap_or(devices.len()) as i64))
    }),
    flow("FakeParam OptionalNone", |_| Ok(vec![Item::Absent])),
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

fn optional_value(n: Site) -> Result<Vec<Item>> {
    let (Item::Optional(held), &[data_type], [shape]) =
        (&n.items[0], &n.output_types()?[..], &n.shapes("output_shapes")?[..])
    else {
        bail!(Unsupported, "the optional does not hold one value")
    };
    let fits = |item: &&Item| match item.kind(n.b) {
        (dtype, Some(rank), _) => {
            dtype == data_type.storage() && shape.as_ref().is_none_or(|shape| shape.len() == rank)
        }
        (_, _, variable) => data_type == if variable.is_some() { DataType::RESOURCE } else { DataType::VARIANT },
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
        let texts: Vec<String> = n.items.iter().filter_map(|item| n.walker.obstacles.text(item.blocked()?)).collect();
        n.check(n.input(0), format!("the assertion fails: {}", texts.join(" ")).trim_end_matches([':', ' ']));
    }
    Ok(vec![])
}

fn call(n: Site, function: &str, args: &[Item]) -> Result<Vec<Item>> {
    if let Some(results) = super::composites::marked_composite(n, function)? {
        return Ok(results);
    }
    n.walker.call(function, n.path_into(function), args.to_vec(), &n.wanted(n.output_types()?.len()))
}

/// Calls a function of tensors for all its results. An obstacle inside it is an error.
pub fn call_on_tensors<'a>(n: Site<'a>, function: &str, args: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
    let wanted = vec![true; n.walker.model.function(function)?.returns.len()];
    let results = n.walker.call(function, n.path_into(function), tensors(args.iter().copied()), &wanted)?;
    let blocked: Vec<_> = results.iter().filter_map(Item::blocked).collect();
    if !blocked.is_empty() {
        return Err(crate::lower::obstacles::refusal(&n.walker.obstacles.behind(&blocked)));
    }
    Ok(results.iter().map(|item| n.tensor_of(item)).collect())
}

fn if_else(n: Site) -> Result<Vec<Item>> {
    let selector =
        if n.items[0].blocked().is_some() { n.items[0].clone() } else { Item::Tensor(truth(n.input(0)).value) };
    let branches = [n.func("then_branch")?, n.func("else_branch")?];
    n.walker.branches(&selector, 2, |index| call(n, branches[index], &n.items[1..]))
}

fn case(n: Site) -> Result<Vec<Item>> {
    ensure!(
        n.items[0].blocked().is_some() || n.input(0).ty() == n.b.int(DType::I32, 0).ty(),
        "the branch index is not an int32 scalar"
    );
    let branches = n.funcs("branches")?;
    n.walker.branches(&n.items[0], branches.len(), |index| call(n, branches[index], &n.items[1..]))
}

struct FunctionalLoop<'a> {
    n: Site<'a>,
    cond: &'a str,
    body: &'a str,
    needed: Vec<bool>,
}

impl Loop for FunctionalLoop<'_> {
    fn condition(&mut self, state: &[Item]) -> Result<Item> {
        Ok(self.n.walker.call(self.cond, self.n.path_into(self.cond), state.to_vec(), &[true])?.remove(0))
    }

    fn body(&mut self, state: &[Item]) -> Result<Vec<Item>> {
        self.n.walker.call(self.body, self.n.path_into(self.body), state.to_vec(), &self.needed)
    }
}

fn while_loop(n: Site) -> Result<Vec<Item>> {
    let (cond, body) = (n.func("cond")?, n.func("body")?);
    let (graph, count) = (n.walker.model.function(body)?, n.items.len());
    ensure!(graph.returns.len() == count, "the body gives {} values, not {count}", graph.returns.len());
    // A loop saved for training carries lists for its gradient, which inference never reads.
    let mut needed = n.wanted(count);
    let mut demand = Demand::of_call(n.walker.model.function(cond)?, &[true]);
    for round in 0.. {
        let before = needed.clone();
        needed.iter_mut().enumerate().for_each(|(slot, needed)| *needed |= demand.edges.contains(&Edge::Arg(slot)));
        if round > 0 && needed == before {
            break;
        }
        n.walker.charge_for_scanning(graph);
        n.b.spend()?;
        demand = Demand::of_call(graph, &needed);
    }
    let passes_through = |slot: usize| origin(graph, graph.returns[slot], |_, op| op == "Identity") == Edge::Arg(slot);
    let invariant: Vec<bool> = (0..count).map(|slot| !needed[slot] || passes_through(slot)).collect();
    let inits =
        n.items.iter().zip(&needed).map(|(item, &needed)| if needed { item.clone() } else { Item::Absent }).collect();
    n.walker.run_loop(inits, &invariant, &mut FunctionalLoop { n, cond, body, needed })
}
