//! The attributes of slices, gathers and scatters.

view! {
    SliceBounds for Slice {
        starts: Vec<i64>, STARTS = "start_indices";
        limits: Vec<i64>, LIMITS = "limit_indices";
        strides: Vec<i64>, STRIDES = "strides";
    }
}

impl SliceBounds {
    /// The starts and the strides as positions, which verified ones are.
    pub fn starts_and_strides(&self) -> [Vec<usize>; 2] {
        [&self.starts, &self.strides].map(|list| list.iter().map(|&entry| entry as usize).collect())
    }
}

view! {
    /// How much is taken of each axis of the operand.
    SliceSizes for Gather | DynamicSlice {
        sizes: Vec<i64>, SIZES = "slice_sizes";
    }
}

view! {
    /// All that describes a gather but its [`SliceSizes`]. Batching dimensions need StableHLO 1.1.
    GatherDims for Gather | DynamicGather {
        offset_dims: Vec<usize>, OFFSET_DIMS = "offset_dims";
        collapsed_slice_dims: Vec<usize>, COLLAPSED_SLICE_DIMS = "collapsed_slice_dims";
        operand_batching_dims: Vec<usize>, OPERAND_BATCHING_DIMS = "operand_batching_dims";
        indices_batching_dims: Vec<usize>, INDICES_BATCHING_DIMS = "start_indices_batching_dims";
        start_index_map: Vec<usize>, START_INDEX_MAP = "start_index_map";
        index_vector_dim: usize, INDEX_VECTOR_DIM = "index_vector_dim";
        indices_are_sorted: Option<bool>, INDICES_ARE_SORTED = "indices_are_sorted";
    }
}

impl GatherDims {
    /// The axes of an operand of this rank that the result keeps, as its `offset_dims`.
    pub fn window_axes(&self, rank: usize) -> Vec<usize> {
        crate::ir::axes::other_axes(rank, &[&self.collapsed_slice_dims, &self.operand_batching_dims])
    }
}

view! {
    ScatterDims for Scatter {
        update_window_dims: Vec<usize>, UPDATE_WINDOW_DIMS = "update_window_dims";
        inserted_window_dims: Vec<usize>, INSERTED_WINDOW_DIMS = "inserted_window_dims";
        input_batching_dims: Vec<usize>, INPUT_BATCHING_DIMS = "input_batching_dims";
        indices_batching_dims: Vec<usize>, INDICES_BATCHING_DIMS = "scatter_indices_batching_dims";
        scatter_dims_to_operand_dims: Vec<usize>, SCATTER_DIMS_TO_OPERAND_DIMS = "scatter_dims_to_operand_dims";
        index_vector_dim: usize, INDEX_VECTOR_DIM = "index_vector_dim";
        indices_are_sorted: Option<bool>, INDICES_ARE_SORTED = "indices_are_sorted";
        unique_indices: Option<bool>, UNIQUE_INDICES = "unique_indices";
    }
}

impl ScatterDims {
    /// The axes of an input of this rank that the updates have, as their `update_window_dims`.
    pub fn window_axes(&self, rank: usize) -> Vec<usize> {
        crate::ir::axes::other_axes(rank, &[&self.inserted_window_dims, &self.input_batching_dims])
    }
}

view! {
    /// Both may count from the end.
    IndexSelectDims for TorchIndexSelect {
        axis: i64, AXIS = "dim";
        batch_rank: i64, BATCH_RANK = "batch_dims";
    }
}
