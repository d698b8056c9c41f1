//! Ops that talk to other processes or to the host.

use super::compatible::{may_divide, refine_all};
use super::reduction::accumulators;
use super::{Site, unique};
use crate::error::Result;
use crate::ir::views::{Channel, DeviceTable, Exchange, GatherAxis, InfeedLayouts, ScatterAxis, Transfer};
use crate::ir::{Attr, Commas, Dim, OpKind, TensorType, Type};
use crate::tensor::DType;

/// The entries of a two-dimensional table, and its width.
fn table(s: &Site, which: DeviceTable) -> Result<Option<(Vec<i64>, usize)>> {
    let Some(Attr::Dense(table)) = which.of(s.op) else { return Ok(None) };
    match (table.ty.static_shape().as_deref(), which.entries(s.op)) {
        (Some(&[_, width]), Some(entries)) => Ok(Some((entries, width))),
        _ => bail!(Invalid, "{} must be a table of rank 2 without repeats, not {}", which.name(), table.ty),
    }
}

/// Checks that the groups hold the ids from 0 on once each; where `ragged`, -1 pads a short group.
/// Gives the size of a group if it is known. The range's constraint is two after uniqueness.
fn replica_groups(s: &Site, constraint: u32, ragged: bool) -> Result<Option<usize>> {
    let is_global = Channel::of(s.op).uses_global_ids;
    let Some((mut ids, width)) = table(s, DeviceTable::Groups)? else { return Ok(None) };
    require!(constraint + 1, !is_global || !ids.is_empty(), "global device ids need replica_groups");
    ids.retain(|&id| !(ragged && id == -1));
    unique(constraint, DeviceTable::Groups.name(), &[&ids])?;
    let stray = ids.iter().find(|id| !(0..ids.len() as i64).contains(id));
    require!(constraint + 2, stray.is_none(), "replica id {} is not in [0, {})", stray.unwrap_or(&0), ids.len());
    Ok(Some(width.min(ids.len())))
}

fn channel(s: &Site, constraint: u32, least: i64) -> Result<()> {
    let Channel { id, uses_global_ids: is_global, .. } = Channel::of(s.op);
    require!(constraint, !is_global || id >= least, "global device ids cannot use channel {id}");
    Ok(())
}

/// The operands without the list of roots that `has_dynamic_root` adds.
fn data_operands<'a>(s: &Site<'a>) -> Result<Vec<&'a TensorType>> {
    let mut operands = s.tensors()?;
    if let Some(roots) = operands.pop_if(|_| Channel::of(s.op).has_dynamic_root) {
        let wanted = TensorType::fixed(DType::I32, &[operands.len()]);
        require!(
            4,
            !operands.is_empty() && *roots == wanted,
            "data must be followed by roots of {wanted}, not {roots}"
        );
    }
    Ok(operands)
}

fn resized(tensor: &TensorType, axis: usize, size: Dim) -> TensorType {
    let mut shape = tensor.shape.clone();
    shape[axis] = size;
    tensor.with_shape(shape)
}

/// The declared size of a result's dimension, which depends on a process grid that the op does not give.
fn declared_size(s: &Site, result: usize, axis: usize) -> Option<i64> {
    s.declared.get(result)?.as_tensor()?.shape.get(axis)?.as_static()
}

pub fn all_gather(s: &Site) -> Result<Vec<TensorType>> {
    replica_groups(s, 2, false)?;
    channel(s, 5, 0)?;
    let gathered = s.tensors()?.into_iter().enumerate().map(|(index, operand)| {
        let axis = s.axis(1, GatherAxis::AXIS, operand.rank())?;
        let part = operand.shape[axis].as_static();
        ensure!(part != Some(0), "cannot gather along an empty dimension of {operand}");
        if let Some((whole, part)) = declared_size(s, index, axis).zip(part) {
            require!(6, whole % part == 0, "the gathered size {whole} is not a multiple of {part}");
        }
        Ok(resized(operand, axis, Dim::Unknown))
    });
    gathered.collect()
}

pub fn all_reduce(s: &Site) -> Result<Vec<TensorType>> {
    replica_groups(s, 1, true)?;
    channel(s, 4, 1)?;
    let reduced = data_operands(s)?.into_iter().map(|operand| match s.op.kind {
        OpKind::CrossReplicaSum => Ok(operand.clone()),
        _ => Ok(accumulators(s, 0, 5, &[operand])?[0].with_shape(operand.shape.clone())),
    });
    reduced.collect()
}

pub fn all_to_all(s: &Site) -> Result<Vec<TensorType>> {
    let count = Exchange::of(s.op).split_count;
    require!(4, count > 0, "split_count {count} must be positive");
    let width = replica_groups(s, 5, false)?;
    require!(8, width.is_none_or(|width| width as i64 == count), "each replica group must have {count} members");
    let exchanged = s.tensors()?.into_iter().map(|operand| {
        let split = s.axis(1, Exchange::SPLIT_AXIS, operand.rank())?;
        let concat = s.axis(3, Exchange::CONCAT_AXIS, operand.rank())?;
        require!(2, may_divide(&operand.shape[split], count), "dimension {split} of {operand} has no {count} parts");
        let part = resized(operand, split, operand.shape[split].floor_div(count));
        Ok(resized(&part, concat, &part.shape[concat] * count))
    });
    exchanged.collect()
}

pub fn broadcast(s: &Site) -> Result<Vec<TensorType>> {
    if let Some((ids, _)) = table(s, DeviceTable::Groups)? {
        unique(1, DeviceTable::Groups.name(), &[&ids])?;
        require!(2, ids.iter().all(|&id| id >= 0), "replica ids must not be negative");
    }
    Ok(data_operands(s)?.into_iter().cloned().collect())
}

fn source_target_pairs(s: &Site) -> Result<()> {
    let Some((ids, width)) = table(s, DeviceTable::SourceTargetPairs)? else { return Ok(()) };
    require!(1, width == 2, "source_target_pairs has rows of {width}, not pairs");
    let (sources, targets): (Vec<_>, Vec<_>) =
        ids.as_chunks().0.iter().map(|&[source, target]| (source, target)).unzip();
    unique(2, "the sources", &[&sources])?;
    unique(3, "the targets", &[&targets])?;
    require!(4, ids.iter().all(|&id| id >= 0), "sources and targets must not be negative");
    Ok(())
}

pub fn permute(s: &Site) -> Result<TensorType> {
    source_target_pairs(s)?;
    s.tensor(0).cloned()
}

pub fn reduce_scatter(s: &Site) -> Result<TensorType> {
    let operand = s.tensor(0)?;
    let axis = s.axis(2, ScatterAxis::AXIS, operand.rank())?;
    replica_groups(s, 3, false)?;
    channel(s, 6, 1)?;
    let whole = &operand.shape[axis];
    let part = declared_size(s, 0, axis).unwrap_or(1);
    require!(8, !whole.is(0) && part > 0 && may_divide(whole, part), "cannot scatter a size of {whole} into {part}s");
    Ok(accumulators(s, 0, 7, &[operand])?[0].with_shape(resized(operand, axis, Dim::Unknown).shape))
}

/// Checks the channel of a `send` or `recv`, given the channel type of its transfers with the host.
fn transfer(s: &Site, host_channel: i64) -> Result<()> {
    const DEVICE_TO_DEVICE: i64 = 1;
    let Transfer { channel_type, is_with_host } = Transfer::of(s.op);
    let wanted = if is_with_host { host_channel } else { DEVICE_TO_DEVICE };
    require!(5, channel_type == wanted, "the channel type must be {wanted}, not {channel_type}");
    if s.list(DeviceTable::SourceTargetPairs.name()).is_empty() { Ok(()) } else { source_target_pairs(s) }
}

fn tensors_then_token(what: &str, types: &[Type]) -> Result<()> {
    let is_sound = matches!(types, [data @ .., Type::Token] if data.iter().all(|ty| ty.as_tensor().is_some()));
    ensure!(is_sound, "the {what} must be tensors and then a token, not ({})", Commas(types));
    Ok(())
}

/// The ops that give only a token.
pub fn send(s: &Site) -> Result<Vec<Type>> {
    const DEVICE_TO_HOST: i64 = 2;
    let operands = s.operand_types();
    match s.op.kind {
        OpKind::Send => transfer(s, DEVICE_TO_HOST).and(tensors_then_token("operands", &operands))?,
        OpKind::Outfeed => tensors_then_token("operands", &operands)?,
        _ => ensure!(operands.iter().all(|ty| *ty == Type::Token), "takes tokens, not ({})", Commas(&operands)),
    }
    Ok(vec![Type::Token])
}

pub fn receive(s: &Site) -> Result<Vec<Type>> {
    const HOST_TO_DEVICE: i64 = 3;
    ensure!(*s.operand(0) == Type::Token, "takes a token, not {}", s.operand(0));
    tensors_then_token("results", s.declared)?;
    if s.op.kind == OpKind::Recv {
        transfer(s, HOST_TO_DEVICE)?;
    } else if let Some(layouts) = InfeedLayouts::of(s.op).layouts {
        let is_int = |axis: &Attr| matches!(axis, Attr::Int(..));
        let are_lists = layouts.iter().all(|layout| matches!(layout, Attr::Array(axes) if axes.iter().all(is_int)));
        ensure!(are_lists && layouts.len() == s.declared.len() - 1, "layout must list integers for each tensor");
    }
    Ok(s.declared.to_vec())
}

pub fn asynchronous(s: &Site) -> Result<Vec<Type>> {
    use OpKind as K;
    if s.op.kind == K::AsyncDone {
        let Type::Future(results) = s.operand(0) else { bail!(Invalid, "takes a future, not {}", s.operand(0)) };
        return Ok(results.clone());
    }
    let [inner] = &s.op.regions[0].ops[..] else { bail!(Invalid, "C1: the region must hold exactly one op") };
    let collectives = [K::AllGather, K::AllReduce, K::AllToAll, K::CollectiveBroadcast, K::CollectivePermute];
    let others = [K::CollectiveReduce, K::ReduceScatter, K::Slice, K::DynamicSlice, K::DynamicUpdateSlice];
    let is_allowed = collectives.contains(&inner.kind) || others.contains(&inner.kind);
    require!(2, is_allowed, "{} cannot run asynchronously", inner.name());
    let (args, results) = s.region(0);
    require!(3, refine_all(&args, &s.operand_types()).is_some(), "the region must take the op's operands");
    Ok(vec![Type::Future(results)])
}
