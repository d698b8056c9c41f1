//! The attributes that a lowering may leave unread, each with the reason why that changes no value.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

/// Each of `ops` may leave each of `attributes` unread. Both are separated by spaces.
struct Dismissal {
    ops: &'static str,
    attributes: &'static str,
}

/// Stands for every op, for attributes that mean the same wherever they appear.
const ANY_OP: &str = "*";

const fn dismiss(ops: &'static str, attributes: &'static str) -> Dismissal {
    Dismissal { ops, attributes }
}

const DISMISSALS: &[Dismissal] = &[
    // They choose among kernels, threads or devices.
    dismiss(ANY_OP, "use_cudnn_on_gpu use_locking parallel_iterations"),
    dismiss("PartitionedCall StatefulPartitionedCall", "config config_proto executor_type"),
    dismiss("XlaSharding", "sharding unspecified_dims"),
    dismiss("XlaCallModule", "use_shardy_partitioner"),
    // On a CPU, every precision is the full one.
    dismiss("XlaConv XlaConvV2 XlaDot XlaDotV2 XlaSvd", "precision_config"),
    // Promises and hints, which only allow a faster kernel.
    dismiss("XlaGather XlaScatter", "indices_are_sorted"),
    dismiss("MatMul", "grad_a grad_b"),
    dismiss("BatchMatMul BatchMatMulV2 BatchMatMulV3", "grad_x grad_y"),
    dismiss("DenseToDenseSetOperation", "validate_indices"),
    dismiss("TensorArrayV3", "identical_element_shapes"),
    // They allow a worse answer than the one that is given: unsorted, approximate or uninitialised.
    dismiss("TopK TopKV2", "sorted"),
    dismiss("ApproxTopK", "recall_target reduction_input_size_override"),
    dismiss("XlaSelfAdjointEig XlaSvd", "max_iter epsilon"),
    dismiss("TridiagonalSolve", "partial_pivoting"),
    dismiss("Empty", "init"),
    // They declare shapes, which the values carry themselves.
    dismiss("AccumulateNV2 ParallelConcat FakeParam Placeholder PlaceholderV2 PlaceholderWithDefault", "shape"),
    dismiss("If StatelessIf Case StatelessCase While StatelessWhile", "output_shapes"),
    dismiss("TensorArrayConcatV3", "element_shape_except0"),
    dismiss("TensorListConcat", "element_shape"),
    dismiss("TensorListStack", "num_elements"),
    dismiss("XlaCallModule", "Sout has_token_input_output"),
    // They only decide whether TensorFlow rejects some inputs.
    dismiss("Gather ResourceGather", "validate_indices"),
    dismiss("Assign AssignVariableOp", "validate_shape"),
    dismiss("TensorArrayV3", "clear_after_read"),
    dismiss("XlaCallModule", "disabled_checks"),
    // They shape messages, logs and debugging output.
    dismiss("Assert Print PreventGradient CheckNumerics CheckNumericsV2", "message summarize first_n"),
    dismiss("DebugIdentity DebugIdentityV3", "device_name tensor_name debug_urls gated_grpc"),
    dismiss("DebugIdentityV3", "io_of_node is_input io_index"),
    dismiss("DebugIdentityV2", "tfdbg_context_id tfdbg_run_id op_name output_slot tensor_debug_mode"),
    dismiss("DebugIdentityV2", "debug_urls circular_buffer_size"),
    dismiss("TensorArrayV3", "tensor_array_name"),
    dismiss("Stack StackV2", "stack_name"),
    dismiss("StackPush StackPushV2", "swap_memory"),
    // The walk reads them, where it ties variables to the checkpoint and rebuilds loops.
    dismiss("Variable VariableV2 VarHandleOp", "container shared_name shape dtype debug_name allowed_devices"),
    dismiss("Enter RefEnter", "frame_name is_constant"),
    // It chooses the op that TensorFlow differentiates this one with.
    dismiss(
        "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN SparseSegmentSumWithNumSegments \
         SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
        "sparse_gradient",
    ),
    // The indices of the maxima say all that the window would.
    dismiss("MaxPoolGradWithArgmax", "ksize strides padding"),
    // A note says that the numbers drawn are not TensorFlow's.
    dismiss(
        "RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal RandomShuffle Multinomial",
        "seed seed2",
    ),
    dismiss("RandomGamma RandomPoisson RandomPoissonV2", "seed seed2"),
    // They concern dropout, which is refused where it acts, and what is kept for a gradient.
    dismiss("CudnnRNN CudnnRNNV2 CudnnRNNV3", "seed seed2 is_training"),
    dismiss(
        "CudnnRNNParamsSize CudnnRNNCanonicalToParams CudnnRNNCanonicalToParamsV2 CudnnRNNParamsToCanonical \
         CudnnRNNParamsToCanonicalV2",
        "seed seed2 dropout",
    ),
    // They decide which requests share a batch, and when it runs.
    dismiss(
        "BatchFunction",
        "num_batch_threads num_warmup_batch_threads max_batch_size batch_timeout_micros max_enqueued_batches container \
         shared_name batching_queue batch_padding_policy mixed_priority_policy enable_large_batch_splitting \
         low_priority_max_batch_size low_priority_batch_timeout_micros low_priority_allowed_batch_sizes \
         low_priority_max_enqueued_batches enable_priority_aware_batch_scheduler \
         enable_priority_aware_batch_scheduler_resplit per_criticality_batch_timeout_micros \
         enable_batching_task_lazy_cancellation",
    ),
    // They count only in one mode, in which they are read.
    dismiss("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 _FusedBatchNormEx", "exponential_avg_factor"),
    dismiss("QuantizeV2 Dequantize", "narrow_range"),
    dismiss("QuantizeAndDequantize", "input_min input_max"),
    dismiss("_FusedMatMul _FusedConv2D _FusedConv3D _FusedDepthwiseConv2dNative", "epsilon leakyrelu_alpha"),
    dismiss("_MklFusedBatchMatMulV2 _MklFusedInstanceNorm", "epsilon leakyrelu_alpha"),
    // They size a table's buckets, and choose the type in which a cross holds its values for a moment.
    dismiss(
        "MutableDenseHashTable MutableDenseHashTableV2 AnonymousMutableDenseHashTable",
        "initial_num_buckets max_load_factor",
    ),
    dismiss("SparseCross", "internal_type"),
    // They choose a rounding, which is another here in any case, and accept damaged files, which are refused.
    dismiss("DecodeJpeg DecodeAndCropJpeg", "dct_method try_recover_truncated acceptable_fraction"),
    // It repeats the length of `TArgs`.
    dismiss("_FusedConv2D", "num_args"),
    // They bound inputs that are already quantized. Only an output is clamped.
    dismiss("UniformDequantize UniformQuantizedClipByValue", "quantization_min_val quantization_max_val"),
    dismiss("UniformRequantize", "input_quantization_min_val input_quantization_max_val"),
    dismiss(
        "UniformQuantizedAdd UniformQuantizedDot UniformQuantizedConvolution",
        "lhs_quantization_min_val lhs_quantization_max_val rhs_quantization_min_val rhs_quantization_max_val",
    ),
    dismiss(
        "UniformQuantizedDotHybrid UniformQuantizedConvolutionHybrid",
        "rhs_quantization_min_val rhs_quantization_max_val",
    ),
];

static BY_OP_AND_ATTRIBUTE: LazyLock<FxHashSet<(&str, &str)>> = LazyLock::new(|| {
    let pairs = |dismissal: &'static Dismissal| {
        let of_op = |op| dismissal.attributes.split_whitespace().map(move |attribute| (op, attribute));
        dismissal.ops.split_whitespace().flat_map(of_op)
    };
    DISMISSALS.iter().flat_map(pairs).collect()
});

pub fn is_dismissed(op: &str, attribute: &str) -> bool {
    BY_OP_AND_ATTRIBUTE.contains(&(op, attribute)) || BY_OP_AND_ATTRIBUTE.contains(&(ANY_OP, attribute))
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};
    use std::fs;

    use super::*;
    use crate::lower::ops::{FAMILIES, HOST_FAMILIES, built_in, on_host};
    use crate::tf::{PARSE_OPS, registered_op};

    /// The text of each file of rules, by its module's name.
    fn sources() -> BTreeMap<String, String> {
        let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/lower/ops")).unwrap();
        let files = folder.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
        let named =
            files.map(|path| (path.file_stem().unwrap().display().to_string(), fs::read_to_string(path).unwrap()));
        named.filter(|(module, _)| module != "mod").collect()
    }

    /// The text of `module`, and of those that it uses, directly or not.
    fn with_dependencies(module: &str, sources: &BTreeMap<String, String>) -> String {
        let mut found = vec![module];
        let mut visited = 0;
        while let Some(user) = found.get(visited).map(|&user| &sources[user]) {
            for used in user.split("::").filter_map(|before| words(before).next_back()) {
                if sources.contains_key(used) && !found.contains(&used) {
                    found.push(used);
                }
            }
            visited += 1;
        }
        found.iter().map(|&module| sources[module].as_str()).collect()
    }

    fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
    }

    /// Finds before a user does that a new rule, or a newer registry, has an attribute that would be refused.
    #[test]
    fn each_attribute_is_dismissed_or_named_by_its_rule() {
        let sources = sources();
        let mut unnamed = BTreeSet::new();
        for op in FAMILIES
            .iter()
            .chain(HOST_FAMILIES)
            .flat_map(|family| family.1.iter().copied().flatten())
            .flat_map(|rule| words(rule.ops))
        {
            let Some(def) = registered_op(op) else { continue };
            let needs_reading =
                |name: &&str| !(*name == "T" || def.describes_arguments_by(name) || is_dismissed(op, name));
            unnamed.extend(
                def.attr.iter().map(|attr| &*attr.name).filter(needs_reading).map(|name| (op, name.to_owned())),
            );
        }
        for (module, own_text) in &sources {
            let ops: BTreeSet<&str> = words(own_text).collect();
            let text = with_dependencies(module, &sources);
            unnamed.retain(|(op, name)| {
                // The quantized ops spell `lhs_quantization_axis` as `"{side}quantization_axis"`.
                let spelled =
                    name.find("quantization_").map_or(format!("\"{name}\""), |at| format!("{}\"", &name[at..]));
                let has_rule =
                    ops.contains(op) || (ops.contains("PARSE_OPS") && words(PARSE_OPS).any(|own| own == *op));
                !(has_rule && text.contains(&spelled))
            });
        }
        assert_eq!(unnamed, BTreeSet::new());
    }

    #[test]
    fn dismissals_name_real_ops_and_attributes() {
        for Dismissal { ops, attributes } in DISMISSALS.iter().filter(|dismissal| dismissal.ops != ANY_OP) {
            assert!(ops.split_whitespace().all(|op| built_in(op).or(on_host(op)).is_some()), "{ops}");
            let declared: Vec<_> = ops.split_whitespace().flat_map(|op| registered_op(op).unwrap().attr).collect();
            for name in attributes.split_whitespace() {
                assert!(declared.iter().any(|attr| attr.name == name), "{ops}: {name}");
            }
        }
    }
}
