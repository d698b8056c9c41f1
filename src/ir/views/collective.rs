//! The attributes of ops that talk to other processes or to the host.

use super::define::declared;
use crate::ir::{Attr, Op, OpKind};

view! {
    /// What the numbers in a collective's groups or pairs stand for, and whether its last operand lists roots.
    Channel for CollectiveReduce | AllGather | AllReduce | AllToAll | CollectiveBroadcast | CollectivePermute
        | CrossReplicaSum | ReduceScatter | Send | Recv {
        id: i64, ID = "channel_id";
        uses_global_ids: bool, USES_GLOBAL_IDS = "use_global_device_ids";
        has_dynamic_root: bool, HAS_DYNAMIC_ROOT = "has_dynamic_root";
    }
}

view! {
    Transfer for Send | Recv {
        channel_type: i64, CHANNEL_TYPE = "channel_type";
        is_with_host: bool, IS_WITH_HOST = "is_host_transfer";
    }
}

view! {
    GatherAxis for AllGather {
        axis: usize, AXIS = "all_gather_dim";
    }
}

view! {
    ScatterAxis for ReduceScatter {
        axis: usize, AXIS = "scatter_dimension";
    }
}

view! {
    Exchange for AllToAll {
        split_axis: usize, SPLIT_AXIS = "split_dimension";
        concat_axis: usize, CONCAT_AXIS = "concat_dimension";
        split_count: i64, SPLIT_COUNT = "split_count";
    }
}

view! {
    InfeedLayouts for Infeed {
        layouts: Option<Vec<Attr>>, LAYOUTS = "layout";
    }
}

view! {
    ParallelPrograms for RunParallel {
        /// A row of function names for each replica, with a column for each partition.
        grid: Vec<Attr>, GRID = "programs";
        /// The functions whose results are fed in.
        infeed: Vec<Attr>, INFEED = "infeed";
    }
}

/// An attribute that is a table of device numbers.
#[derive(Clone, Copy)]
pub enum DeviceTable {
    Groups,
    SourceTargetPairs,
}

impl DeviceTable {
    pub fn name(self) -> &'static str {
        match self {
            Self::Groups => const { declared(OpKind::AllReduce, "replica_groups") },
            Self::SourceTargetPairs => const { declared(OpKind::CollectivePermute, "source_target_pairs") },
        }
    }

    /// The attribute as it is written. Groups may also be given as axes of a mesh.
    pub fn of(self, op: &Op) -> Option<&Attr> {
        op.attrs.get(self.name())
    }

    /// The numbers, row after row.
    pub fn entries(self, op: &Op) -> Option<Vec<i64>> {
        op.attrs.ints(self.name())
    }
}
