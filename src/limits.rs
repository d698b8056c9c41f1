//! Every limit on untrusted input. Each is far above what real models need.
//!
//! Fuzzing lowers the limits on work, so that a slow input means a missing limit.

/// Dimensions of one tensor.
pub const MAX_RANK: usize = 64;

/// Levels of nested regions, attributes, types and text messages.
pub const MAX_NESTING: usize = 200;

/// Attributes and types that references may expand to in a module, beyond a few for each byte of it.
pub const MAX_EXPANDED_ATTRIBUTES: usize = 1 << 20;

/// Function calls inside one another.
pub const MAX_CALL_DEPTH: usize = 200;

/// Ops that inlining and unrolling may expand one computation to.
pub const MAX_EXPANDED_OPS: usize = if cfg!(fuzzing) { 50_000 } else { 5_000_000 };

/// Memory that a report may spend on the copies of functions that are called more than once.
pub const MAX_COPIED_BYTES: usize = if cfg!(fuzzing) { 1 << 24 } else { 384 << 20 };

/// What each op of the model adds to that, so that a large model is not refused for its size.
pub const COPIED_BYTES_PER_OP: usize = 64 << 10;

/// Boxes in one SVG picture of a graph.
pub const MAX_PICTURE_BOXES: usize = 2000;

/// Nodes of one symbolic dimension; a larger expression is treated as an unknown size.
pub const MAX_DIM_EXPRESSION: usize = 600;

/// Bytes of one tensor that is computed, or expanded from a shorter description.
pub const MAX_TENSOR_BYTES: usize = if cfg!(fuzzing) { 1 << 18 } else { 16 << 30 };

/// Bytes of one tensor's strings, and of the distinct strings that a model holds or that one run makes.
pub const MAX_STRING_BYTES: usize = if cfg!(fuzzing) { 1 << 18 } else { 2 << 30 };

/// Pixels of one decoded image, over all its frames.
pub const MAX_IMAGE_PIXELS: usize = if cfg!(fuzzing) { 1 << 14 } else { 1 << 27 };

/// Entries that one op makes from fewer: crosses, n-grams, ragged ranges, the padded features of a batch, the samples of a sound.
pub const MAX_EXPANDED_ENTRIES: usize = if cfg!(fuzzing) { 1 << 14 } else { 1 << 27 };

/// Bytes of one record or line of a dataset.
pub const MAX_RECORD_BYTES: usize = 1 << 30;

/// Bytes that any compressed file may expand to.
pub const ALWAYS_ALLOWED_DECOMPRESSED_BYTES: u64 = if cfg!(fuzzing) { 1 << 24 } else { 1 << 30 };

/// Beyond that, how many times its own size a compressed file may expand to.
pub const MAX_COMPRESSION_RATIO: u64 = 200;

/// Files in one archive.
pub const MAX_ARCHIVE_ENTRIES: usize = 1_000_000;

/// Bytes of one block of a checkpoint's index, and of all its keys together.
pub const MAX_INDEX_BYTES: usize = 1 << 30;

/// Arguments of a function that JAX exported. Its format numbers them in 16 bits.
pub const MAX_EXPORTED_ARGUMENTS: usize = 1 << 16;

/// Outputs of one TensorFlow node.
pub const MAX_NODE_OUTPUTS: usize = 1_000_000;

/// Loop iterations of one run, so that a loop that never ends is an error.
pub const MAX_LOOP_ITERATIONS: u64 = if cfg!(fuzzing) { 500 } else { 20_000_000 };

/// Function calls of one run on the reference interpreter.
pub const MAX_CALLS: u64 = if cfg!(fuzzing) { 5000 } else { 20_000_000 };

/// Loop iterations that folding one op may take.
pub const MAX_FOLDED_ITERATIONS: u64 = 100_000;

/// Processes of one `interpreter.run_parallel`.
pub const MAX_PROCESSES: usize = 256;

/// Iterations for which a loop whose shapes change is unrolled. The rest stays a loop with dynamic shapes.
pub const MAX_UNROLLED_ITERATIONS: usize = 1024;

/// Elements of a window that is lowered as one slice for each, as with image patches.
pub const MAX_WINDOW_TAPS: i64 = 1 << 16;

/// Threads that one run computes on.
pub const MAX_THREADS: usize = 1024;

/// The stack that work runs on. Parsers and interpreters recurse as deep as the nesting and call limits allow.
pub const STACK_BYTES: usize = 256 << 20;

/// The stack of a thread that only reads a model, and so recurses only as deep as the nesting limit allows.
pub const READING_STACK_BYTES: usize = 16 << 20;
