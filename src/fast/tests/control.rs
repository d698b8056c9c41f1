use super::*;
use crate::error::ErrorKind;
use crate::fast::kernels::append::appended;
use crate::fast::{Engine, Executable};

/// Writes `sign(state . weights)` into row `i` of a history, for each `i` below `%x1`. `%y` is defined by `after`.
fn recurrence(steps: i64, after: &str) -> Case {
    let mut random = Random(16);
    let history = f32s(&[6, 40]);
    let text = format!(
        "%zero = stablehlo.constant dense<0> : tensor<i32>
        %one = stablehlo.constant dense<1> : tensor<i32>
        %start = stablehlo.negate %x0 : {history}
        %r:2 = stablehlo.while(%i = %zero, %h = %start) : tensor<i32>, {history}
        cond {{
            %more = stablehlo.compare LT, %i, %x1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
        }} do {{
            %row = stablehlo.dynamic_slice %h, %i, %zero, sizes = [1, 40]
                : ({history}, tensor<i32>, tensor<i32>) -> tensor<1x40xf32>
            %p = stablehlo.dot %row, %x2 : (tensor<1x40xf32>, tensor<40x40xf32>) -> tensor<1x40xf32>
            %s = stablehlo.sign %p : tensor<1x40xf32>
            %next = stablehlo.add %i, %one : tensor<i32>
            %u = stablehlo.dynamic_update_slice %h, %s, %next, %zero
                : ({history}, tensor<1x40xf32>, tensor<i32>, tensor<i32>) -> {history}
            stablehlo.return %next, %u : tensor<i32>, {history}
        }}
        %y = {after} : {history}"
    );
    let mut whole = |shape: &[usize]| {
        unaligned(shape, &Vec::from_iter((0..shape.iter().product()).map(|_| random.between(-3, 3) as f32)))
    };
    Case::new(&[whole(&[6, 40]), Tensor::from_ints(DType::I32, [], &[steps]), whole(&[40, 40])], &text, &history)
}

#[test]
fn a_loop_updates_in_place_only_what_nothing_else_needs() {
    for steps in [0, 1, 9] {
        recurrence(steps, "stablehlo.abs %r#1").check(0, false);
        recurrence(steps, "stablehlo.subtract %r#1, %start").with_a_weight().check(0, false);
    }
}

#[test]
fn branches_take_outer_values_and_an_index_out_of_range_takes_the_last() {
    let x = Random(17).any_floats(&[9]);
    let ty = f32s(&[9]);
    let branches = format!(
        "({{ stablehlo.return %n : {ty} }}, {{ %a = stablehlo.multiply %n, %x0 : {ty}\nstablehlo.return %a : {ty} }})"
    );
    for (op, dtype, selectors) in [("case", DType::I32, &[-1, 0, 1, 5][..]), ("if", DType::Bool, &[0, 1])] {
        for selector in selectors.iter().map(|&selector| Tensor::from_ints(dtype, [], &[selector])) {
            let from = TensorType::of(&selector);
            let text =
                format!("%n = stablehlo.negate %x0 : {ty}\n%y = \"stablehlo.{op}\"(%x1) {branches} : ({from}) -> {ty}");
            Case::new(&[x.clone(), selector], &text, &ty).check(0, true);
        }
    }
}

#[test]
fn shapes_that_depend_on_values_pass_through_the_reference_interpreter() {
    let text = r#"%n = stablehlo.negate %x0 : tensor<6xf32>
        %zero = stablehlo.constant dense<0> : tensor<1xi32>
        %one = stablehlo.constant dense<1> : tensor<1xi32>
        %s = stablehlo.real_dynamic_slice %n, %zero, %x1, %one
            : (tensor<6xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf32>
        %y = "stablehlo.if"(%x2) ({ stablehlo.return %s : tensor<?xf32> }, { stablehlo.return %n : tensor<6xf32> })
            : (tensor<i1>) -> tensor<?xf32>"#;
    for choice in [0, 1] {
        let length = Tensor::from_ints(DType::I32, [1], &[4]);
        let choice = Tensor::from_ints(DType::Bool, [], &[choice]);
        let result = TensorType::new(DType::F32, [crate::ir::Dim::Unknown]);
        Case::new(&[Random(18).any_floats(&[6]), length, choice], text, &result).agrees(0, true);
    }
}

#[test]
fn a_run_over_the_memory_limit_is_refused_by_either_engine() {
    let ty = f32s(&[1024, 1024]);
    let text = format!("%y = stablehlo.dot %x0, %x1 : (tensor<1024x1xf32>, tensor<1x1024xf32>) -> {ty}");
    let case = Case::new(&[Random(19).fractions(&[1024, 1]), Random(20).fractions(&[1, 1024])], &text, &ty);
    let needed = (1024 * 1024 + 2 * 1024) * 4;
    for engine in [Engine::Fast, Engine::Reference] {
        let within = |limit| {
            let options = Options { engine, max_memory: Some(limit), ..Options::default() };
            Executable::new(case.module.clone(), "main", &case.inputs, options).map(drop).map_err(|error| error.kind())
        };
        assert_eq!((within(needed), within(needed - 1)), (Ok(()), Err(ErrorKind::Limit)));
    }
}

#[test]
fn the_input_projection_of_a_recurrent_layer_is_computed_before_its_loop() {
    let mut random = Random(21);
    for (sequence, starts, sizes) in
        [([5, 2, 7], "%i, %zero, %i", [1, 2, 7]), ([2, 5, 7], "%zero, %i, %zero", [2, 1, 7])]
    {
        let from = f32s(&sequence);
        let item = f32s(&sizes);
        let state = f32s(&[2, 19]);
        let index = "tensor<i32>";
        let text = format!(
            "%zero = stablehlo.constant dense<0> : {index}
            %one = stablehlo.constant dense<1> : {index}
            %end = stablehlo.constant dense<7> : {index}
            %n, %y = stablehlo.while(%i = %zero, %h = %x1) : {index}, {state}
            cond {{
                %more = stablehlo.compare LT, %i, %end : ({index}, {index}) -> tensor<i1>
                stablehlo.return %more : tensor<i1>
            }} do {{
                %item = stablehlo.dynamic_slice %x0, {starts}, sizes = {sizes:?}
                    : ({from}, {index}, {index}, {index}) -> {item}
                %rows = stablehlo.reshape %item : ({item}) -> tensor<2x7xf32>
                %weights = stablehlo.negate %x2 : tensor<7x19xf32>
                %p = stablehlo.dot %rows, %weights : (tensor<2x7xf32>, tensor<7x19xf32>) -> {state}
                %s = stablehlo.subtract %p, %h : {state}
                %next = stablehlo.add %i, %one : {index}
                stablehlo.return %next, %s : {index}, {state}
            }}"
        );
        let case =
            Case::new(&[&sequence[..], &[2, 19], &[7, 19]].map(|shape| random.whole_numbers(shape)), &text, &state);
        let kernels = case.kernels();
        let position = |name: &str| kernels.iter().rposition(|kernel| kernel == name).unwrap();
        assert!(position("matrix product") < position("control flow"), "{kernels:?}");
        case.check(0, false);
    }
}

/// Sets row `i` of a list to `%x0`, in a branch inside a branch, for each even `i` below 6.
fn list_in_branches(after: &str) -> Case {
    let (list, index) = (f32s(&[6, 4]), "tensor<i32>");
    let text = format!(
        r#"%zero = stablehlo.constant dense<0> : {index}
        %one = stablehlo.constant dense<1> : {index}
        %end = stablehlo.constant dense<6> : {index}
        %r:3 = stablehlo.while(%i = %zero, %list = %x1, %total = %x1) : {index}, {list}, {list}
        cond {{
            %more = stablehlo.compare LT, %i, %end : ({index}, {index}) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
        }} do {{
            %odd = stablehlo.and %i, %one : {index}
            %new = "stablehlo.case"(%odd) ({{
                %inner = "stablehlo.case"(%odd) ({{
                    %set = stablehlo.dynamic_update_slice %list, %x0, %i, %zero : ({list}, tensor<1x4xf32>, {index}, {index}) -> {list}
                    stablehlo.return %set : {list}
                }}) : ({index}) -> {list}
                stablehlo.return %inner : {list}
            }}, {{ stablehlo.return %list : {list} }}) : ({index}) -> {list}
            %sum = stablehlo.add %total, {after} : {list}
            %next = stablehlo.add %i, %one : {index}
            stablehlo.return %next, %new, %sum : {index}, {list}, {list}
        }}
        %y = stablehlo.add %r#1, %r#2 : {list}"#
    );
    let mut random = Random(22);
    Case::new(&[random.fractions(&[1, 4]), random.fractions(&[6, 4])], &text, &list)
}

#[test]
fn a_branch_updates_a_list_in_place_unless_it_is_needed_afterwards() {
    fn updates_in_place(sequence: &Sequence) -> bool {
        sequence.steps.iter().any(|step| match &step.kernel {
            Kernel::DynamicUpdate { target, .. } => step.frees.contains(target),
            kernel => kernel.sequences().into_iter().any(updates_in_place),
        })
    }
    for (after, is_in_place) in [("%new", true), ("%list", false)] {
        let case = list_in_branches(after);
        assert_eq!(updates_in_place(&case.plan(Isa::widest()).main), is_in_place);
        case.check(0, true);
    }
}

#[test]
fn a_list_grows_in_its_own_buffer() {
    let text = r#"func.func @main(%list: tensor<?x2xf32>, %fill: tensor<f32>, %none: tensor<2xi64>, %high: tensor<2xi64>,
        %row: tensor<1x2xf32>) -> tensor<?x2xf32> {
        %padded = stablehlo.dynamic_pad %list, %fill, %none, %high, %none
            : (tensor<?x2xf32>, tensor<f32>, tensor<2xi64>, tensor<2xi64>, tensor<2xi64>) -> tensor<?x2xf32>
        %y = stablehlo.concatenate %padded, %row, dim = 0 : (tensor<?x2xf32>, tensor<1x2xf32>) -> tensor<?x2xf32>
        return %y : tensor<?x2xf32>
    }"#;
    let module = Case::parse(text.to_owned(), Vec::new()).module;
    let [pad, concatenate] = &module.functions[0].body.ops[..] else { panic!() };
    let floats = |shape: &[usize], numbers: &[f64]| Tensor::from_floats(DType::F32, shape, numbers);
    let sizes = |sizes: [i64; 2]| Tensor::from_ints(DType::I64, [2], &sizes);
    let padding = |list, high| vec![list, floats(&[], &[7.0]), sizes([0, 0]), sizes(high), sizes([0, 0])];
    let (mut list, mut moves) = (Tensor::new(DType::F32, [1, 2], vec![0; 8]).unwrap(), 0);
    for _ in 0..1000 {
        let before = list.as_bytes().as_ptr();
        let padded = appended(pad, &mut padding(list, [1, 0])).unwrap().unwrap();
        list = appended(concatenate, &mut vec![padded, floats(&[1, 2], &[1.0, 2.0])]).unwrap().unwrap();
        moves += usize::from(list.as_bytes().as_ptr() != before);
    }
    assert!(moves <= 12, "a buffer that doubles is moved once for each power of two, not {moves} times");
    assert_eq!(list.to_floats(), [vec![0.0; 2], [7.0, 7.0, 1.0, 2.0].repeat(1000)].concat());
    assert!(appended(pad, &mut padding(list.clone(), [1, 0])).unwrap().is_none(), "something else holds it");
    assert!(appended(pad, &mut padding(list, [1, 1])).unwrap().is_none());
}
