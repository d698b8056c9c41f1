//! What an op can do besides computing its results.

use serde::Serialize;

use crate::ir::{Op, OpKind};
use crate::tf::conduct::{Conduct, ONLY_READS, OpTypes, RUNS_FUNCTIONS, is_among};
use crate::tf::{self, Node};

/// How an op reaches outside the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Reads files.
    ReadsFiles,
    /// Writes files.
    WritesFiles,
    /// Uses the network.
    Network,
    /// Calls Python.
    Python,
    /// Prints.
    Prints,
    /// Ends the process, or runs a graph that arrives as data.
    Process,
    /// Exchanges data with the host or with other devices.
    Transfers,
    /// One of TensorFlow's stateful ops that is not known to stay inside the model.
    Stateful,
    /// Is none of TensorFlow's or StableHLO's ops.
    UnknownOp,
    /// Calls a target that is not known.
    CustomCall,
    /// Holds a module that cannot be read.
    UnreadableModule,
    /// Is metadata of Keras that cannot be read, and so may hold Python.
    UnreadableMetadata,
}

impl Effect {
    /// In a few words, such as `reads files`.
    pub fn description(self) -> &'static str {
        match self {
            Self::ReadsFiles => "reads files",
            Self::WritesFiles => "writes files",
            Self::Network => "uses the network",
            Self::Python => "calls Python",
            Self::Prints => "prints",
            Self::Process => "controls the process",
            Self::Transfers => "transfers data",
            Self::Stateful => "has outside state",
            Self::UnknownOp => "unknown op",
            Self::UnreadableModule => "unreadable module",
            Self::UnreadableMetadata => "unreadable metadata",
            Self::CustomCall => "unknown custom call",
        }
    }
}

const SAVES: OpTypes = "Save SaveV2 SaveSlices MergeV2Checkpoints";
const RESTORES: OpTypes = "Restore RestoreV2 RestoreSlice";

const OUTSIDE: [(Effect, OpTypes); 9] = [
    (Effect::WritesFiles, SAVES),
    (Effect::ReadsFiles, RESTORES),
    (
        Effect::WritesFiles,
        "Write* SaveDataset* *DatasetToTFRecord CacheDataset* SnapshotDataset SnapshotDatasetV2 DistributedSave \
         CreateSummary* *SummaryWriter ImportEvent DumpTensor DebugIdentity* DebugNanCount DebugNumericSummary \
         CalibrationStatisticsSaver StoreMinibatchStatisticsInFdo FileSystemSetConfiguration",
    ),
    (
        Effect::ReadsFiles,
        "ReadFile *MatchingFiles* ImmutableConst InitializeTableFromTextFile* LoadAndRemapMatrix LoadDataset \
         GenerateVocabRemapping *Reader* *CSVDataset* TextLineDataset TFRecordDataset* FixedLengthRecordDataset* \
         *LMDBDataset *SqlDataset *SnapshotChunk* RecordInput DTensorRestoreV2 Skipgram FixedUnigramCandidateSampler",
    ),
    (
        Effect::Network,
        "Rpc* DataServiceDataset* RegisterDataset* RemoteCall Collective* Nccl* _Nccl* Send Recv _Send _Recv \
         _HostSend _HostRecv WorkerHeartbeat",
    ),
    (Effect::Python, "PyFunc PyFuncStateless EagerPyFunc"),
    (Effect::Prints, "Print PrintV2"),
    (Effect::Process, "Abort DatasetFromGraph DeserializeIterator"),
    (Effect::Transfers, "Infeed* Outfeed* XlaSend* XlaRecv* XlaHostCompute _XlaSend* _XlaRecv* _XlaHostCompute*"),
];

/// Ops marked stateful whose state is in the memory of the model.
const INNER_STATE: OpTypes = "Assert CheckNumerics* Assign* Resource* DestroyResourceOp TemporaryVariable Anonymous* \
    LookupTable* InitializeTable* TensorArray* Stack* Stateful* Rng* *CandidateSampler *BoostedTrees* *Queue* \
    *Iterator* *Dataset* *SeedGenerator *MemoryCache DummyIterationCounter Mutex* ConsumeMutexLock *Accumulator \
    Barrier Map* OrderedMap* Stage* Unstage *TensorsMap SampleDistortedBoundingBox* NonDeterministicInts Timestamp \
    _Arg _Retval _ParallelConcatStart";

/// Custom calls that only compute, check or annotate.
const PURE_CUSTOM_CALLS: OpTypes = "shape_assertion Sharding SPMDFullToShardShape SPMDShardToFullShape xla.sdy.* \
    LayoutConstraint annotate_device_placement mhlo.erf mhlo.tan mhlo.topk ApproxTopK TopK stablehlo.dynamic_* \
    lapack_* blas_* cusolver_* cublas_* cu_threefry2x32* ducc_fft dynamic_ducc_fft Eigh Qr LuDecomposition \
    ProductOfElementaryHouseholderReflectors check.* tf.call_tf_function";

pub fn is_save(op: &str) -> bool {
    is_among(op, SAVES)
}

pub fn is_restore(op: &str) -> bool {
    is_among(op, RESTORES)
}

/// Whether a node of a function may run although no result depends on it.
pub fn may_act(node: &Node) -> bool {
    match node.conduct() {
        Conduct::Pure => false,
        Conduct::Reads => is_among(&node.op, RUNS_FUNCTIONS),
        Conduct::Checks | Conduct::Writes => true,
    }
}

/// What a type of node does outside the model. A function that has the name of one of TensorFlow's ops hides nothing.
pub fn of_node(node: &Node, is_function: bool) -> Option<Effect> {
    let op = node.op.as_str();
    if !tf::is_registered(op) {
        return (!is_function).then_some(Effect::UnknownOp);
    }
    let listed = OUTSIDE.iter().find(|(_, types)| is_among(op, types)).map(|(effect, _)| *effect);
    let stays_inside = [RUNS_FUNCTIONS, ONLY_READS, INNER_STATE].iter().any(|types| is_among(op, types));
    listed.or(((node.is_stateful() || is_function) && !stays_inside).then_some(Effect::Stateful))
}

pub fn of_op(op: &Op) -> Option<Effect> {
    match (op.kind, op.call_target()) {
        (_, Some(target)) if is_among(target, PURE_CUSTOM_CALLS) => None,
        (_, Some(target)) if target.contains("python") => Some(Effect::Python),
        (OpKind::CustomCall, _) => Some(Effect::CustomCall),
        (OpKind::Infeed | OpKind::Outfeed | OpKind::Send | OpKind::Recv, _) => Some(Effect::Transfers),
        (OpKind::Foreign, _) if !is_among(op.name(), "sdy.* builtin.unrealized_conversion_cast") => {
            Some(Effect::UnknownOp)
        }
        _ => None,
    }
}
