//! Ops that involve other processes, or the host.

use super::call::Call;
use super::grid::{Process, Queue};
use super::kernels::layout::{concatenate, narrow, zeros};
use super::quantized::to_type;
use super::scalar::{Cell, Reader, Rule, Writer};
use crate::error::Result;
use crate::ir::views::{Channel, DeviceTable, Exchange, GatherAxis, ScatterAxis, Transfer};
use crate::ir::{Attr, Attrs, Op, OpKind as K, TensorType};
use crate::tensor::{DType, Tensor};

pub fn is_distributed(op: &Op) -> bool {
    op.is_collective() || matches!(op.kind, K::Send | K::Recv | K::Infeed | K::Outfeed | K::ReplicaId | K::PartitionId)
}

pub fn run(call: Call<'_>) -> Result<Vec<Tensor>> {
    let process = call.machine.process;
    let id = |id: usize| Ok(vec![Tensor::from_ints(DType::U32, [], &[id as i64])]);
    match call.op.kind {
        K::ReplicaId => id(process.replica()),
        K::PartitionId => id(process.partition()),
        K::Infeed => process.receive(Queue::Infeed),
        // No host reads an outfeed.
        K::Outfeed => Ok(Vec::new()),
        K::Send | K::Recv | K::CollectivePermute => point_to_point(&call),
        _ => within_group(&call),
    }
}

/// What the numbers in an op's groups or pairs are.
#[derive(Clone, Copy)]
enum Numbering {
    Replicas,
    Partitions,
    /// Replicas, each with all of its partitions.
    WholeReplicas,
    Processes,
}

impl Numbering {
    fn of(call: &Call<'_>) -> Self {
        match call.op.kind {
            _ if Channel::of(&call.op).id <= 0 => Self::Replicas,
            K::Send | K::Recv => Self::Processes,
            _ if Channel::of(&call.op).uses_global_ids => Self::Processes,
            K::AllGather | K::AllReduce | K::ReduceScatter => Self::WholeReplicas,
            _ => Self::Partitions,
        }
    }

    fn count(self, Process { grid, .. }: Process<'_>) -> usize {
        match self {
            Self::Replicas | Self::WholeReplicas => grid.replicas,
            Self::Partitions => grid.partitions,
            Self::Processes => grid.replicas * grid.partitions,
        }
    }

    /// The processes that these numbers stand for, from where `process` is in the grid.
    fn processes(self, numbers: &[usize], process: Process<'_>) -> Result<Vec<usize>> {
        let count = self.count(process);
        let width = process.grid.partitions;
        if let Some(number) = numbers.iter().find(|&&number| number >= count) {
            bail!(Unsupported, "it involves device {number}, but the module runs on {count}");
        }
        let numbers = numbers.iter();
        Ok(match self {
            Self::Replicas => numbers.map(|replica| replica * width + process.partition()).collect(),
            Self::Partitions => numbers.map(|partition| process.replica() * width + partition).collect(),
            Self::WholeReplicas => (0..width)
                .flat_map(|partition| numbers.clone().map(move |replica| replica * width + partition))
                .collect(),
            Self::Processes => numbers.copied().collect(),
        })
    }
}

/// The rows of a table of groups or pairs, as processes. Short groups are padded with -1.
fn rows(call: &Call<'_>, table: DeviceTable) -> Result<Vec<Vec<usize>>> {
    let width = match table.of(&call.op) {
        None => None,
        Some(Attr::Dense(numbers)) if let Some(width) = numbers.ty.shape.last() => {
            width.as_static().map(|width| width as usize)
        }
        Some(_) => bail!(Unsupported, "{} is not a table of device numbers", table.name()),
    };
    let numbers = table.entries(&call.op).unwrap_or_default();
    let row = |row: &[i64]| {
        let present: Vec<usize> = row.iter().filter_map(|&number| number.try_into().ok()).collect();
        Numbering::of(call).processes(&present, call.machine.process)
    };
    numbers.chunks(width.unwrap_or(1).max(1)).map(row).collect()
}

/// What a process that receives nothing gets.
fn nothing(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let zero = |(index, ty): (usize, &TensorType)| {
        let shape = call.operands.get(index).map(|operand| operand.shape().to_vec()).or_else(|| ty.static_shape());
        let shape = shape.ok_or_else(|| error!(Invalid, "nothing determines the result's shape"))?;
        to_type(zeros(DType::F32, &shape)?, &TensorType::new(DType::F32, []), ty)
    };
    call.results.iter().enumerate().map(zero).collect()
}

fn point_to_point(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let process = call.machine.process;
    let channel = Channel::of(&call.op).id;
    let pairs = rows(call, DeviceTable::SourceTargetPairs)?;
    if call.op.kind != K::CollectivePermute && (pairs.is_empty() || Transfer::of(&call.op).is_with_host) {
        if call.op.kind == K::Recv {
            return process.receive(Queue::Shared(channel));
        }
        process.grid.send(Queue::Shared(channel), call.operands.clone());
        return Ok(Vec::new());
    }
    let mut incoming = None;
    for pair in &pairs {
        let [from, to] = pair[..] else { bail!(Invalid, "source_target_pairs must hold pairs") };
        if from == process.id && call.op.kind != K::Recv {
            process.grid.send(Queue::Direct { channel, from, to }, call.operands.clone());
        }
        if to == process.id && call.op.kind != K::Send {
            incoming = Some(Queue::Direct { channel, from, to });
        }
    }
    incoming.map_or_else(|| nothing(call), |queue| process.receive(queue))
}

fn within_group(call: &Call<'_>) -> Result<Vec<Tensor>> {
    let process = call.machine.process;
    let numbering = Numbering::of(call);
    let mut groups = rows(call, DeviceTable::Groups)?;
    if groups.is_empty() {
        groups.push(numbering.processes(&(0..numbering.count(process)).collect::<Vec<_>>(), process)?);
    }
    let membership = groups.iter().find_map(|group| Some((group, group.iter().position(|&id| id == process.id)?)));
    let Some((group, rank)) = membership else { return nothing(call) };
    let by_member = exchange(call, group)?;
    let result = |index: usize| {
        let values: Vec<Tensor> = by_member.iter().map(|operands| operands[index].clone()).collect();
        let own_share = |whole: &Tensor, axis: usize| {
            let size = whole.shape()[axis];
            let members = group.len();
            ensure!(size.is_multiple_of(members), "{size} elements cannot be split between {members} processes");
            narrow(whole, axis, rank * (size / members), size / members)
        };
        match call.op.kind {
            K::AllGather => concatenate(&values, GatherAxis::of(&call.op).axis),
            K::AllToAll => {
                let parts = values.iter().map(|value| own_share(value, Exchange::of(&call.op).split_axis));
                concatenate(&parts.collect::<Result<Vec<_>>>()?, Exchange::of(&call.op).concat_axis)
            }
            K::ReduceScatter => own_share(&combine(call, index, values)?, ScatterAxis::of(&call.op).axis),
            K::CollectiveBroadcast => Ok(values[root(call, index, group.len())?].clone()),
            K::CollectiveReduce if root(call, index, group.len())? != rank => Ok(nothing(call)?.swap_remove(index)),
            _ => combine(call, index, values),
        }
    };
    (0..call.results.len()).map(result).collect()
}

/// The operands of every member of the group, in its order.
fn exchange(call: &Call<'_>, group: &[usize]) -> Result<Vec<Vec<Tensor>>> {
    let process = call.machine.process;
    let channel = Channel::of(&call.op).id;
    for &to in group {
        process.grid.send(Queue::Direct { channel, from: process.id, to }, call.operands.clone());
    }
    let receive = |&from: &usize| {
        let theirs = process.receive(Queue::Direct { channel, from, to: process.id })?;
        let agree = theirs.iter().map(TensorType::of).eq(call.operands.iter().map(TensorType::of));
        ensure!(agree, "the operands of processes {from} and {} differ in type", process.id);
        Ok(theirs)
    };
    group.iter().map(receive).collect()
}

/// The member that sends, or receives, one of the results.
fn root(call: &Call<'_>, index: usize, members: usize) -> Result<usize> {
    let roots = call.operands.last().filter(|_| Channel::of(&call.op).has_dynamic_root).map(Tensor::to_ints);
    let root = roots.map_or(Some(0), |roots| usize::try_from(*roots.get(index)?).ok());
    root.filter(|&root| root < members)
        .ok_or_else(|| error!(Invalid, "the root is not one of the group's {members} members"))
}

/// Reduces one operand across the group, element by element. Without a region, the reduction is a sum.
fn combine(call: &Call<'_>, index: usize, values: Vec<Tensor>) -> Result<Tensor> {
    let from = call.operand_types[index];
    let to = &call.results[index];
    let mut body = (!call.op.regions.is_empty()).then(|| call.body(0)).transpose()?;
    let sum = Rule::of(&Op::new(K::Add, [], Attrs::new()), to.dtype, to.dtype);
    let values = values.into_iter().map(|value| to_type(value, from, to)).collect::<Result<Vec<_>>>()?;
    let mut total = Writer::over(values[0].clone())?;
    for value in Reader::all(&values[1..]) {
        for position in 0..values[0].len() {
            let mut pair = [total.get(position), value.get(position)];
            match (&mut body, sum) {
                (Some(body), _) => body.call(&mut pair)?,
                (None, Some(sum)) => pair[0] = sum.apply(pair[0], pair[1], Cell(0)),
                (None, None) => bail!(Invalid, "{} cannot be summed", to.dtype),
            }
            total.set(position, pair[0]);
        }
    }
    Ok(total.finish())
}
