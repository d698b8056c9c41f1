use super::*;
use crate::ir::{Attr, Attrs, Op, OpKind};
use crate::tensor::{DType, Tensor};

fn op(kind: OpKind, attrs: Attrs) -> Op {
    Op::new(kind, [], attrs)
}

#[test]
fn a_view_reads_and_writes_the_names_of_the_specification() {
    let written = Attrs::new().with("lhs_contracting_dimensions", vec![2]).with("rhs_contracting_dimensions", vec![0]);
    let dims = DotDims::of(&op(OpKind::DotGeneral, written.clone()));
    assert_eq!(dims, DotDims { lhs_contracting: vec![2], rhs_contracting: vec![0], ..DotDims::default() });
    assert_eq!(dims.free(Side::Lhs, 3), [0, 1]);
    assert_eq!(dims.attrs(), written);
}

#[test]
fn a_number_is_written_in_the_type_that_its_op_wants() {
    let attrs = FloatBits { exponent_bits: 5, mantissa_bits: 10 }.attrs();
    assert_eq!(attrs.get("exponent_bits"), Some(&Attr::Int(5, DType::I32)));
}

#[test]
fn an_absent_attribute_has_its_default() {
    assert_eq!(Sorting::of(&op(OpKind::Sort, Attrs::new())), Sorting { axis: -1, is_stable: false });
    let padding = Tensor::from_ints(DType::I64, [1, 2], &[1, -2]);
    let pool = op(OpKind::ReduceWindow, Attrs::new().with("window_dimensions", vec![3]).with("padding", padding));
    let axis = WindowAxis { stride: 1, low: 1, high: -2, input_dilation: 1, window_dilation: 1, is_reversed: false };
    assert_eq!(WindowAxis::all_of(&pool), [axis]);
}

#[test]
fn writing_a_default_clears_what_was_there() {
    let total = Comparison { direction: Direction::Lt, order: Order::Total }.attrs();
    let natural = Comparison { direction: Direction::Gt, order: Order::Natural }.added_to(total);
    assert_eq!(natural, Attrs::new().with("comparison_direction", Attr::Enum("comparison_direction", "GT")));
}

#[test]
#[should_panic(expected = "no such attribute")]
fn a_misspelt_name_is_refused() {
    define::declared(OpKind::Transpose, "permutations");
}
