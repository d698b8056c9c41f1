//! Type inference, shared by the builder, the verifier and shape refinement.
//!
//! Messages cite the specification's constraints by number, as in `pad C3`.

/// Fails, citing a constraint of the specification, unless the condition holds.
macro_rules! require {
    ($constraint:expr, $holds:expr, $($message:tt)+) => {
        ensure!($holds, "C{}: {}", $constraint, format_args!($($message)+))
    };
}

mod chlo;
mod collective;
mod compatible;
mod control;
mod dot_operands;
mod elementwise;
mod indexing;
mod linear;
mod reduction;
mod shape;

pub use compatible::{refine, refine_all};

use super::{Op, OpKind, TensorType, Type};
use crate::error::{Error, Result};
use crate::tensor::DType;

/// Checks `op` and gives the most precise types of its results.
///
/// `types` holds the types of the function's values. `declared` is the written or requested result
/// types; it may be empty for an op whose results follow from its operands.
pub fn result_types(op: &Op, types: &[Type], declared: &[Type]) -> Result<Vec<Type>> {
    Site { op, types, declared }.checked_results().map_err(|error| {
        let name = op.foreign_name.as_deref().unwrap_or(op.kind.mnemonic());
        let separator = if error.message().starts_with('C') { " " } else { ": " };
        Error::new(error.kind(), format!("{name}{separator}{}", error.message()))
    })
}

/// An op among the types of its function.
struct Site<'a> {
    op: &'a Op,
    types: &'a [Type],
    declared: &'a [Type],
}

impl<'a> Site<'a> {
    fn checked_results(&self) -> Result<Vec<Type>> {
        self.op.kind.spec().check_form(self.op)?;
        let types = self.refined(self.infer()?)?;
        types.iter().filter_map(Type::as_tensor).try_for_each(TensorType::check_sizes)?;
        let operand_types = self.op.operands.iter().map(|operand| &self.types[operand.index()]);
        let all_types = operand_types.chain(&types);
        if all_types.clone().any(Type::is_string) && !self.op.can_take_strings(all_types) {
            bail!(Unsupported, "it cannot take or give strings");
        }
        Ok(types)
    }

    /// The declared result types, with what `inferred` adds to them.
    fn refined(&self, inferred: Vec<Type>) -> Result<Vec<Type>> {
        if self.declared.is_empty() {
            return Ok(inferred);
        }
        let wanted = inferred.len();
        let found = self.declared.len();
        ensure!(wanted == found, "gives {wanted} results, not {found}");
        let refined = inferred.iter().zip(self.declared).map(|(inferred, declared)| {
            refine(declared, inferred).ok_or_else(|| error!(Invalid, "the result is {inferred}, not {declared}"))
        });
        refined.collect()
    }

    fn infer(&self) -> Result<Vec<Type>> {
        use OpKind as K;
        let all = |tensors: Vec<TensorType>| tensors.into_iter().map(Type::from).collect();
        let tensor = match self.op.kind {
            _ if let Some(elements) = self.op.kind.spec().elementwise => elementwise::map(self, elements)?,
            K::Clamp => elementwise::clamp(self)?,
            K::Select => elementwise::select(self)?,
            K::BitcastConvert => elementwise::bitcast_convert(self)?,
            K::Rng => elementwise::rng(self)?,
            K::RngBitGenerator => return elementwise::rng_bit_generator(self).map(all),
            K::Constant | K::ChloConstant => shape::constant(self)?,
            K::Iota | K::DynamicIota => shape::iota(self)?,
            K::Broadcast => shape::broadcast(self)?,
            K::BroadcastInDim | K::DynamicBroadcastInDim => shape::broadcast_in_dim(self)?,
            K::Reshape | K::DynamicReshape => shape::reshape(self)?,
            K::Transpose => shape::transpose(self)?,
            K::Reverse => shape::reverse(self)?,
            K::Concatenate => shape::concatenate(self)?,
            K::Pad => shape::pad(self)?,
            K::DynamicPad => shape::dynamic_pad(self)?,
            K::GetDimensionSize | K::SetDimensionSize => shape::dimension_size(self)?,
            K::Slice => indexing::slice(self)?,
            K::DynamicSlice => indexing::dynamic_slice(self)?,
            K::RealDynamicSlice => indexing::real_dynamic_slice(self)?,
            K::DynamicUpdateSlice => indexing::dynamic_update_slice(self)?,
            K::Gather | K::DynamicGather => indexing::gather(self)?,
            K::Scatter => return indexing::scatter(self).map(all),
            K::TorchIndexSelect => indexing::torch_index_select(self)?,
            K::Dot => linear::dot(self)?,
            K::DotGeneral => linear::dot_general(self)?,
            K::Convolution | K::DynamicConv => linear::convolution(self)?,
            K::Cholesky => linear::cholesky(self)?,
            K::TriangularSolve => linear::triangular_solve(self)?,
            K::Fft => linear::fft(self)?,
            K::BatchNormGrad | K::BatchNormInference | K::BatchNormTraining => {
                return linear::batch_norm(self).map(all);
            }
            K::Einsum | K::UnaryEinsum | K::ChloRaggedDot => self.tensors().and(self.result())?.clone(),
            K::Reduce => return reduction::reduce(self).map(all),
            K::ReduceWindow => return reduction::reduce_window(self).map(all),
            K::SelectAndScatter => reduction::select_and_scatter(self)?,
            K::Sort => return reduction::sort(self).map(all),
            K::Map => reduction::map(self)?,
            K::AllGather => return collective::all_gather(self).map(all),
            K::AllReduce | K::CollectiveReduce | K::CrossReplicaSum => return collective::all_reduce(self).map(all),
            K::AllToAll => return collective::all_to_all(self).map(all),
            K::CollectiveBroadcast => return collective::broadcast(self).map(all),
            K::CollectivePermute => collective::permute(self)?,
            K::ReduceScatter => collective::reduce_scatter(self)?,
            K::PartitionId | K::ReplicaId => TensorType::new(DType::U32, []),
            K::Send | K::Outfeed | K::AfterAll | K::CreateToken => return collective::send(self),
            K::Recv | K::Infeed => return collective::receive(self),
            K::AsyncStart | K::AsyncDone => return collective::asynchronous(self),
            K::If | K::Case => return control::branch(self),
            K::While => return control::while_loop(self),
            K::Tuple => return Ok(vec![Type::Tuple(self.operand_types())]),
            K::GetTupleElement => return control::get_tuple_element(self),
            K::OptimizationBarrier => return Ok(self.operand_types()),
            K::CustomCall => return control::custom_call(self),
            K::Call | K::Composite | K::RunParallel | K::Foreign => return Ok(self.declared.to_vec()),
            K::ChloTopK => return chlo::top_k(self).map(all),
            K::ChloConstantLike => chlo::constant_like(self)?,
            K::ChloScan => return chlo::scan(self),
            _ if self.op.kind.spec().results == Some(0) => return control::check(self),
            _ => chlo::broadcasting(self)?,
        };
        Ok(vec![tensor.into()])
    }

    fn types_of(&self, values: &[super::Value]) -> Vec<Type> {
        values.iter().map(|value| self.types[value.index()].clone()).collect()
    }

    fn operand_types(&self) -> Vec<Type> {
        self.types_of(&self.op.operands)
    }

    fn operand(&self, index: usize) -> &'a Type {
        &self.types[self.op.operands[index].index()]
    }

    fn tensor(&self, index: usize) -> Result<&'a TensorType> {
        self.operand(index).tensor()
    }

    /// An operand whose element type must be in a set of [`super::op_spec::element`] bits.
    fn tensor_in(&self, index: usize, elements: u8) -> Result<&'a TensorType> {
        let tensor = self.tensor(index)?;
        ensure!(tensor.is_in(elements), "operand {index} cannot have the element type of {tensor}");
        Ok(tensor)
    }

    fn tensors(&self) -> Result<Vec<&'a TensorType>> {
        (0..self.op.operands.len()).map(|index| self.tensor(index)).collect()
    }

    /// The declared type of the first result, for an op that needs one.
    fn result(&self) -> Result<&'a TensorType> {
        self.declared.first().ok_or_else(|| error!(Invalid, "the result type is missing"))?.tensor()
    }

    /// The declared type of the first result if there is one, for its element type.
    fn result_or(&self, otherwise: &'a TensorType) -> &'a TensorType {
        self.declared.first().and_then(Type::as_tensor).unwrap_or(otherwise)
    }

    /// The argument and result types of a region.
    fn region(&self, index: usize) -> (Vec<Type>, Vec<Type>) {
        let region = &self.op.regions[index];
        (self.types_of(&region.args), self.types_of(&region.results))
    }

    // An attribute's `name`, here and below, is a constant of its view.
    fn has(&self, name: &str) -> bool {
        self.op.attrs.get(name).is_some()
    }

    fn int(&self, name: &str) -> i64 {
        self.op.attrs.int(name).unwrap_or(0)
    }

    fn list(&self, name: &str) -> Vec<i64> {
        self.op.attrs.ints(name).unwrap_or_default()
    }

    /// A list with an entry for each of `rank` dimensions.
    fn per_axis(&self, constraint: u32, name: &str, rank: usize) -> Result<Vec<i64>> {
        let values = self.list(name);
        require!(constraint, values.len() == rank, "{name} {values:?} must have {rank} entries");
        Ok(values)
    }

    /// An attribute that names one of `rank` dimensions.
    fn axis(&self, constraint: u32, name: &str, rank: usize) -> Result<usize> {
        let axis = self.int(name);
        require!(constraint, (0..rank as i64).contains(&axis), "{name} {axis} is not in [0, {rank})");
        Ok(axis as usize)
    }

    /// An attribute that lists some of `rank` dimensions.
    fn axes(&self, constraint: u32, name: &str, rank: usize) -> Result<Vec<usize>> {
        let axes = self.list(name);
        let in_range = axes.iter().all(|axis| (0..rank as i64).contains(axis));
        require!(constraint, in_range, "{name} {axes:?} are not all in [0, {rank})");
        Ok(axes.into_iter().map(|axis| axis as usize).collect())
    }
}

fn unique<T: Ord + Copy + std::fmt::Debug>(constraint: u32, what: &str, lists: &[&[T]]) -> Result<()> {
    let mut all = lists.concat();
    all.sort_unstable();
    match all.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => bail!(Invalid, "C{constraint}: {:?} appears twice in {what}", pair[0]),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Attrs, Dim, Symbol, Value};
    use crate::tensor::Tensor;

    fn size(id: u32) -> Dim {
        Symbol { id, is_size: true }.into()
    }

    fn shape_of(kind: OpKind, shapes: &[&[Dim]], attrs: Attrs) -> Result<Vec<Dim>> {
        let types: Vec<Type> = shapes.iter().map(|&shape| TensorType::new(DType::F32, shape).into()).collect();
        let op = Op::new(kind, (0..types.len() as u32).map(Value).collect::<Vec<_>>(), attrs);
        Ok(result_types(&op, &types, &[])?[0].tensor()?.shape.clone())
    }

    #[test]
    fn symbols_flow_through_shape_rules() {
        let n = size(0);
        let m = size(1);
        let joined = shape_of(OpKind::Concatenate, &[&[size(0)], &[size(1)]], Attrs::new().with("dimension", 0i64));
        assert_eq!(joined.unwrap(), [&n + &m]);
        let sum = shape_of(OpKind::Add, &[&[n.clone(), Dim::Unknown], &[3.into(), m.clone()]], Attrs::new());
        assert_eq!(sum.unwrap(), [3.into(), m]);
        let edges = Attrs::new().with("edge_padding_low", vec![1]).with("edge_padding_high", vec![2]);
        assert_eq!(
            shape_of(OpKind::Pad, &[&[size(0)], &[]], edges.with("interior_padding", vec![0])).unwrap(),
            [n + 3]
        );
    }

    #[test]
    fn a_convolution_counts_its_windows() {
        let mut attrs = Attrs::new().with("padding", Tensor::from_ints(DType::I64, [1, 2], &[1, 1]));
        let numbers = [
            ("input_batch_dimension", 0i64),
            ("input_feature_dimension", 2),
            ("kernel_input_feature_dimension", 0),
            ("kernel_output_feature_dimension", 2),
            ("output_batch_dimension", 0),
            ("output_feature_dimension", 2),
            ("feature_group_count", 1),
            ("batch_group_count", 1),
        ];
        numbers.into_iter().for_each(|(name, value)| attrs.set(name, value));
        for name in ["input_spatial_dimensions", "kernel_spatial_dimensions", "output_spatial_dimensions"] {
            attrs.set(name, vec![1]);
        }
        attrs.set("window_strides", vec![2]);
        let input = [size(0), 9.into(), 4.into()];
        let kernel = [4, 3, 8].map(Dim::Static);
        // (9 + 1 + 1 - 3) / 2 + 1 = 5
        assert_eq!(shape_of(OpKind::Convolution, &[&input, &kernel], attrs).unwrap(), [size(0), 5.into(), 8.into()]);
    }

    #[test]
    fn only_different_static_sizes_are_a_mismatch() {
        assert!(shape_of(OpKind::Add, &[&[size(0)], &[size(1)]], Attrs::new()).is_ok());
        let error = shape_of(OpKind::Add, &[&[2.into()], &[3.into()]], Attrs::new()).unwrap_err();
        assert_eq!(error.message(), "add C1: shapes [2] and [3] must be equal");
    }
}
