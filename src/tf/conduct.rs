//! Which ops read or change state, so that their order matters.

use super::Node;
use super::proto::OpDef;

/// Op types separated by spaces. A `*` at either end stands for any text.
pub type OpTypes = &'static str;

pub const RUNS_FUNCTIONS: OpTypes = "If While Case _If _While XlaIf XlaWhile StatefulPartitionedCall XlaCallModule";

/// Ops marked stateful that change nothing which another op could read.
pub const ONLY_READS: OpTypes = "ReadVariableOp _ReadVariablesOp ResourceGather* VarHandleOp Variable VariableV2 \
    VariableShape VarIsInitializedOp DisableCopyOnRead HashTable* MutableHashTable* MutableDenseHashTable* \
    LookupTableFind* LookupTableSize* LookupTableExport* Random* TruncatedNormal ParameterizedTruncatedNormal \
    Multinomial StatelessRandomGetAlg GuaranteeConst DeepCopy Empty DeviceIndex XlaDequantize CudnnRNN*";

/// Ops that write through a reference without being marked stateful.
const WRITES_REFERENCES: OpTypes = "Assign* Apply* SparseApply* ScatterAdd ScatterSub ScatterMul ScatterDiv \
    ScatterMin ScatterMax ScatterUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax ScatterNdUpdate \
    StridedSliceAssign CountUpTo";

pub fn is_among(op: &str, types: OpTypes) -> bool {
    types.split_ascii_whitespace().any(|pattern| match (pattern.starts_with('*'), pattern.ends_with('*')) {
        (true, true) => op.contains(pattern.trim_matches('*')),
        (true, false) => op.ends_with(&pattern[1..]),
        (false, true) => op.starts_with(pattern.trim_end_matches('*')),
        (false, false) => op == pattern,
    })
}

/// How an op takes part in the order of a graph's steps, from the least demanding on.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Conduct {
    #[default]
    Pure,
    /// Its result may depend on what ran before it.
    Reads,
    /// It may fail or print, and changes no state.
    Checks,
    Writes,
}

impl Node {
    pub fn conduct(&self) -> Conduct {
        of_op_type(&self.op, self.def.as_deref())
    }
}

pub fn of_op_type(op: &str, def: Option<&OpDef>) -> Conduct {
    match def {
        None => Conduct::Writes,
        Some(def) if !def.is_stateful => {
            let gives_nothing = def.output_arg.is_empty() && op != "NoOp";
            let may_write = op.starts_with(['A', 'S', 'C']) && is_among(op, WRITES_REFERENCES);
            let may_reach_out = matches!(op, "PyFuncStateless" | "ReadFile");
            if gives_nothing || may_write || may_reach_out { Conduct::Writes } else { Conduct::Pure }
        }
        Some(_) if is_among(op, ONLY_READS) || is_among(op, RUNS_FUNCTIONS) => Conduct::Reads,
        Some(_) if is_among(op, "Assert CheckNumerics* Print PrintV2") => Conduct::Checks,
        Some(_) => Conduct::Writes,
    }
}
