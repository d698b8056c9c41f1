//! The readers and writers against files from StableHLO's own serialiser, and against bad input.

use bytes::Bytes;

use super::{PrintOptions, Version, artifact_version, print, read, write_bytecode};
use crate::error::{Error, ErrorKind, Result};
use crate::ir::{Attr, Loc, Module, OpKind, verify};

pub const SAMPLE_VERSIONS: [&str; 6] = ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "1.0.0", "1.17.0"];

pub fn fixture(name: &str) -> Bytes {
    std::fs::read(format!("{}/fixtures/artifacts/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap().into()
}

pub fn parse(text: &str) -> Result<Module> {
    read(&Bytes::copy_from_slice(text.as_bytes()))
}

pub fn text(module: &Module) -> String {
    let mut out = Vec::new();
    print(module, &PrintOptions { strip_locations: true, ..Default::default() }, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

pub fn bytecode(module: &Module, target: Option<Version>) -> Result<Bytes> {
    let mut out = Vec::new();
    write_bytecode(module, target, false, &mut out).map(|()| out.into())
}

/// A function of one `tensor<2xf32>`, `%x`, with these lines.
fn function(lines: &str) -> String {
    format!("func.func @main(%x: tensor<2xf32>) {{\n{lines}\nreturn\n}}\n")
}

fn refusal(text: &str) -> Error {
    parse(text).unwrap_err()
}

fn constant_bytes(literal: &str) -> Vec<u8> {
    let module = parse(&function(&format!("%c = stablehlo.constant {literal}"))).unwrap();
    module.functions[0].body.ops[0].attrs.dense("value").unwrap().expand().unwrap().as_bytes().to_vec()
}

#[test]
fn the_readable_syntax_prints_as_it_was_written() {
    let source = fixture("sample.mlir");
    let module = read(&source).unwrap();
    let mut out = Vec::new();
    verify::module(&module).unwrap();
    print(&module, &PrintOptions::default(), &mut out).unwrap();
    assert_eq!(String::from_utf8(out).unwrap(), std::str::from_utf8(&source).unwrap());
}

#[test]
fn upstream_artifacts_of_every_container_version_hold_their_source() {
    let wanted = text(&read(&fixture("sample.mlir")).unwrap());
    for version in SAMPLE_VERSIONS {
        let artifact = fixture(&format!("sample.{version}.mlirbc"));
        let module = read(&artifact).unwrap();
        assert_eq!(artifact_version(&artifact), version.parse().ok());
        assert_eq!(text(&module), wanted, "{version}");
        assert_eq!(module.functions[0].body.ops[1].loc, Loc::Name("conv/Conv2D".into()));
    }
}

#[test]
fn written_artifacts_have_upstreams_header_and_read_back() {
    let module = read(&fixture("sample.mlir")).unwrap();
    for version in SAMPLE_VERSIONS {
        let written = bytecode(&module, version.parse().ok()).unwrap();
        let header = "MLiR?StableHLO_v".len() + version.len();
        assert_eq!(written[..header], fixture(&format!("sample.{version}.mlirbc"))[..header]);
        assert_eq!(text(&read(&written).unwrap()), text(&module), "{version}");
    }
}

#[test]
fn sharding_annotations_survive_and_casts_vanish() {
    let source = read(&fixture("sharded.mlir")).unwrap();
    let artifact = read(&fixture("sharded.1.17.0.mlirbc")).unwrap();
    let ops = &artifact.functions[0].body.ops;
    assert_eq!(ops.iter().map(|op| op.name()).collect::<Vec<_>>(), ["stablehlo.negate", "sdy.sharding_constraint"]);
    assert_eq!(text(&artifact), text(&source));
    assert!(bytecode(&artifact, None).unwrap_err().message().contains("sdy.mesh"));
}

#[test]
fn constants_are_slices_of_the_artifact() {
    let artifact = fixture("sample.1.0.0.mlirbc");
    let module = read(&artifact).unwrap();
    let weights = module.functions[0].body.ops[0].attrs.dense("value").unwrap().data.as_bytes();
    assert!(artifact.as_ptr_range().contains(&weights.as_ptr()));
}

#[test]
fn the_default_target_is_the_oldest_that_can_hold_the_module() {
    let cases = [
        ("%0 = stablehlo.tanh %x : tensor<2xf32>", "1.0.0", None),
        ("%0 = stablehlo.tan %x : tensor<2xf32>", "1.4.0", Some("stablehlo.tan")),
        ("%0 = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xf4E2M1FN>", "1.8.0", Some("f4E2M1FN")),
        ("stablehlo.custom_call @f(%x) {api_version = 4 : i32} : (tensor<2xf32>) -> ()", "1.3.0", Some("\"f\"")),
    ];
    for (line, oldest, obstacle) in cases {
        let module = parse(&function(line)).unwrap();
        assert_eq!(artifact_version(&bytecode(&module, None).unwrap()), oldest.parse().ok(), "{line}");
        if let Some(obstacle) = obstacle {
            let message = bytecode(&module, Some(Version(1, 0, 0))).unwrap_err().to_string();
            assert!(message.contains(obstacle) && message.contains(oldest), "{message}");
        }
    }
    assert_eq!(bytecode(&Module::default(), Some(Version(0, 8, 0))).unwrap_err().kind(), ErrorKind::Usage);
}

fn replaced(data: &[u8], old: &[u8], new: &[u8]) -> Bytes {
    let start = data.windows(old.len()).position(|window| window == old).unwrap();
    [&data[..start], new, &data[start + old.len()..]].concat().into()
}

#[test]
fn a_newer_artifact_is_read_until_it_uses_something_unknown() {
    let newer = replaced(&fixture("sample.1.17.0.mlirbc"), b"v1.17.0", b"v1.99.0");
    assert_eq!(read(&newer).unwrap().functions.len(), 2);
    let message = read(&replaced(&newer, b"reshape_v1", b"reshape_v7")).unwrap_err().to_string();
    assert!(["reshape_v7", "1.99.0", "1.27.0"].iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn bytecode_from_before_vhlo_is_refused_by_its_producer() {
    let old = replaced(&fixture("sample.0.9.0.mlirbc"), b"StableHLO_v0.9.0", b"MLIR17.0.0git");
    let error = read(&replaced(&old, b"vhlo\0", b"mhlo\0")).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.message().contains("MLIR17.0.0git"), "{error}");
}

#[test]
fn literals_have_the_bits_of_their_types() {
    assert_eq!(constant_bytes("dense<[1.0, 0xFF80]> : tensor<2xbf16>"), [0x80, 0x3f, 0x80, 0xff]);
    assert_eq!(constant_bytes("dense<[255, -128]> : tensor<2xi8>"), [0xff, 0x80]);
    assert_eq!(constant_bytes("dense<\"0x0F07\"> : tensor<2xi4>"), [0xff, 7]);
    assert_eq!(constant_bytes("dense<\"0x05\"> : tensor<3xi1>"), [1, 0, 1]);
    assert_eq!(constant_bytes("dense<\"0x0102\"> : tensor<2xi16>"), [1, 2, 1, 2]);
    assert_eq!(constant_bytes("dense<[0.0, 1.0]> : tensor<2xf8E8M0FNU>"), [0, 127]);
    assert!(constant_bytes("dense<> : tensor<0x3xf32>").is_empty());
    for bad in ["dense<256> : tensor<ui8>", "dense<[1, 2]> : tensor<3xi8>", "dense<\"0x010\"> : tensor<i8>"] {
        assert_eq!(refusal(&function(&format!("%c = stablehlo.constant {bad}"))).kind(), ErrorKind::Invalid, "{bad}");
    }
}

#[test]
fn aliases_resources_and_older_spellings_are_read() {
    let source = r#"!pair = tensor<2xi8>
        "builtin.module"() ({ "func.func"() ({
          %0 = "stablehlo.constant"() {value = dense_resource<w> : !pair} : () -> !pair loc(#loc2)
          %1 = "stablehlo.reverse"(%0) {dimensions = dense<0> : tensor<1xi64>} : (!pair) -> !pair loc(fused["f.py":3:4])
          "func.return"() : () -> ()
        }) {function_type = () -> (), sym_name = "main"} : () -> () }) : () -> ()
        #loc1 = loc("dense/w"("f.py":1:2))
        #loc2 = loc(callsite(#loc1 at unknown))
        {-# dialect_resources: { builtin: { w: "0x040000000709" } } #-}"#;
    let module = parse(source).unwrap();
    let [constant, reverse] = &module.functions[0].body.ops[..] else { panic!("two ops were written") };
    assert_eq!(constant.attrs.dense("value").unwrap().data.as_bytes(), [7, 9]);
    assert_eq!(constant.loc, Loc::Name("dense/w".into()));
    assert_eq!((reverse.kind, reverse.attrs.get("dimensions")), (OpKind::Reverse, Some(&Attr::Ints(vec![0]))));
    assert_eq!(reverse.loc, Loc::File("f.py".into(), 3, 4));
}

#[test]
fn windows_encodings_are_read() {
    let source = function("%0 = stablehlo.abs %x : tensor<2xf32> // é");
    let wanted = text(&parse(&source).unwrap());
    let marked = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let units = || marked.encode_utf16();
    let little = units().flat_map(u16::to_le_bytes).collect();
    let big = units().flat_map(u16::to_be_bytes).collect();
    for encoded in [Bytes::from(marked.clone()), little, big] {
        assert_eq!(text(&read(&encoded).unwrap()), wanted);
    }
}

#[test]
fn elided_constants_cannot_be_mistaken_for_values() {
    let values: Vec<_> = (0..20).collect();
    let module = parse(&function(&format!("%c = stablehlo.constant dense<{values:?}> : tensor<20xi32>"))).unwrap();
    let mut out = Vec::new();
    print(&module, &PrintOptions { elide_constants: true, ..Default::default() }, &mut out).unwrap();
    assert!(read(&out.into()).unwrap_err().message().contains("left out"));
}

#[test]
fn syntax_errors_give_the_line_the_column_and_the_text() {
    let error = refusal(&function("%0 = stablehlo.add %x, %y : tensor<2xf32>"));
    let wanted = "line 2, column 24: %y is not defined here\n  | %0 = stablehlo.add %x, %y : tensor<2xf32>";
    assert_eq!(error.to_string(), wanted);
    assert!(refusal(&function("%0 = stablehlo.abs %x : tensor<3xf32>")).message().contains("defined as tensor<2xf32>"));
    assert!(refusal(&function("%0 = stablehlo.frob %x : tensor<2xf32>")).message().contains("stablehlo.frob"));
}

#[test]
fn deep_nesting_and_exploding_aliases_meet_a_limit() {
    let doubling: String = (1..40).map(|n| format!("#a{n} = [#a{0}, #a{0}]\n", n - 1)).collect();
    let inputs = [
        format!("module attributes {{a = {}}} {{}}", "[".repeat(100_000)),
        format!("func.func @f(%x: {}", "tuple<".repeat(100_000)),
        function(&"\"a.b\"() ({".repeat(100_000)),
        "module {".repeat(100_000),
        format!("#a0 = 1\n{doubling}"),
        "#a = #a".to_owned(),
    ];
    for input in inputs {
        let error = refusal(&input);
        assert!(error.kind() == ErrorKind::Limit && error.message().contains("limit"), "{error}");
    }
}

#[test]
fn the_verifier_cites_the_constraint_and_the_line() {
    let zero = "%z = stablehlo.constant dense<0.0> : tensor<f32>";
    let cases = [
        (
            "pad %x, %z, low = [0], high = [0], interior = [-1] : (tensor<2xf32>, tensor<f32>) -> tensor<1xf32>",
            "pad C3",
        ),
        ("reshape %x : (tensor<2xf32>) -> tensor<3xf32>", "reshape C2"),
        ("slice %x [0:3] : (tensor<2xf32>) -> tensor<3xf32>", "slice C3"),
        ("transpose %x, dims = [1] : (tensor<2xf32>) -> tensor<2xf32>", "transpose C2"),
        ("concatenate %x, %x, dim = 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<5xf32>", "is tensor<4xf32>"),
        ("dot_general %x, %x, contracting_dims = [0] x [] : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>", "C2"),
        ("not %x : tensor<2xf32>", "element type"),
        ("composite \"a.b\" %x {decomposition = @gone} : (tensor<2xf32>) -> tensor<2xf32>", "no function @gone"),
    ];
    for (op, wanted) in cases {
        let error = verify::module(&parse(&function(&format!("{zero}\n%0 = stablehlo.{op}"))).unwrap()).unwrap_err();
        assert!(error.message().contains("line 3") && error.message().contains(wanted), "{error}");
    }
}

#[test]
fn the_verifier_refuses_a_value_outside_its_region_and_a_call_without_a_body() {
    let mut module = read(&fixture("sample.mlir")).unwrap();
    let ops = &mut module.functions[0].body.ops;
    ops[11].operands[0] = ops[10].regions[1].args[1];
    assert!(verify::module(&module).unwrap_err().message().contains("not defined"));
    let external = parse(&format!("func.func private @f()\n{}", function("call @f() : () -> ()"))).unwrap();
    assert!(verify::problems(&external).is_empty());
    assert_eq!(verify::module(&external).unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn a_mixed_artifact_holds_every_type_and_resources() {
    let source = read(&fixture("mixed.mlir")).unwrap();
    let artifact = read(&fixture("mixed.1.17.0.mlirbc")).unwrap();
    assert_eq!(text(&artifact), text(&source));
    let constants = artifact.function("resources").unwrap().body.ops.iter().filter_map(|op| op.attrs.dense("value"));
    let values: Vec<_> = constants.map(|value| value.data.to_ints()).collect();
    assert_eq!(values, [&[7, 9][..], &[1, 0, 1], &[], &[]]);
}

#[test]
fn a_reduction_into_another_scale_needs_promotion() {
    let source = "!a = tensor<!quant.uniform<i8:f32, 0.5>>\n!b = tensor<!quant.uniform<i8:f32, 2.0>>
        func.func @main(%x: !a) {
          %0 = stablehlo.reduce(%x init: %x) across dimensions = [] : (!a, !a) -> !b
            reducer(%y: !b, %z: !b) { stablehlo.return %y : !b }
          return
        }";
    let error = bytecode(&parse(source).unwrap(), Some(Version(0, 16, 0))).unwrap_err();
    assert!(error.message().contains("needs StableHLO 0.17.0"), "{error}");
}

#[test]
fn constants_that_differ_only_inside_stay_apart_and_equal_ones_are_shared() {
    let line = |middle: u8| {
        let zeros = "00".repeat(2000);
        format!("stablehlo.constant dense<\"0x{zeros}{middle:02X}{zeros}\"> : tensor<4001xi8>\n")
    };
    let artifact = bytecode(&parse(&function(&[1, 2, 3, 2, 1].map(line).concat())).unwrap(), None).unwrap();
    assert_eq!(artifact.len() / 4001, 3);
    let ops = &read(&artifact).unwrap().functions[0].body.ops;
    let middles: Vec<u8> = ops.iter().map(|op| op.attrs.dense("value").unwrap().data.as_bytes()[2000]).collect();
    assert_eq!(middles, [1, 2, 3, 2, 1]);
}

#[test]
fn a_long_name_that_bytecode_shares_meets_a_limit() {
    let name = "f".repeat(1 << 16);
    let mut calls = parse(&function(&format!("call @{name}() : () -> ()"))).unwrap();
    calls.functions[0].body.ops = vec![calls.functions[0].body.ops[0].clone(); 1000];
    let mut functions = parse(&format!("func.func private @{name}()")).unwrap();
    functions.functions = vec![functions.functions[0].clone(); 1000];
    for module in [calls, functions] {
        assert_eq!(read(&bytecode(&module, None).unwrap()).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn text_inside_bytecode_has_no_aliases() {
    let mut module = Module::default();
    module.attrs.set("a.b", Attr::Opaque("[#a, \"\n#a = 1 \"]".into()));
    let error = read(&bytecode(&module, None).unwrap()).unwrap_err();
    assert!(error.message().contains("#a is not defined"), "{error}");
}

#[test]
fn one_large_type_for_many_operands_meets_a_limit() {
    let (operands, members) = (["%x"; 2000].join(", "), ["f32"; 2000].join(", "));
    let error = refusal(&function(&format!("stablehlo.after_all {operands} : tuple<{members}>")));
    assert_eq!(error.kind(), ErrorKind::Limit);
}

#[test]
fn a_dictionary_may_come_in_any_order_but_has_each_name_once() {
    let entries: Vec<String> = (0..250_000).rev().map(|number| format!("a{number:06} = {number}")).collect();
    let module = parse(&format!("module attributes {{{}}} {{}}", entries.join(", "))).unwrap();
    assert_eq!((module.attrs.iter().count(), module.attrs.int("a000007")), (250_000, Some(7)));
    assert!(refusal("module attributes {a, b, a} {}").message().contains("given twice"));
    let artifact = bytecode(&parse("module attributes {key1, key2} {}").unwrap(), None).unwrap();
    assert!(read(&replaced(&artifact, b"key2", b"key1")).unwrap_err().message().contains("given twice"));
}

#[test]
fn a_field_of_a_record_holds_its_own_kind_of_value() {
    for (record, field) in [
        ("result_accuracy<ulps = #stablehlo.result_accuracy_mode<HIGHEST>>", "ulps"),
        ("replica_group_mesh_axes<mesh = @mesh, axes = [true]>", "axes"),
        ("output_operand_alias<operand_tuple_indices = 1>", "operand_tuple_indices"),
    ] {
        let text = function(&format!("%y = stablehlo.log %x {{extra = #stablehlo.{record}}} : tensor<2xf32>"));
        assert!(refusal(&text).to_string().contains(&format!("`{field}` of a")), "{record}");
    }
}

#[test]
fn a_dialects_name_cannot_carry_syntax() {
    let damaged = replaced(&fixture("sample.1.17.0.mlirbc"), b"vhlo\0", b"v>,o\0");
    assert!(read(&damaged).unwrap_err().to_string().contains("not the name of a dialect"));
}

#[test]
fn the_verifier_refuses_quantized_storage_wider_than_32_bits() {
    let mut module = parse("func.func @main(%x: tensor<!quant.uniform<i32:f32, 1.0>>) { return }").unwrap();
    let crate::ir::Type::Tensor(ty) = &mut module.functions[0].types[0] else { panic!("not a tensor") };
    ty.dtype = crate::tensor::DType::I64;
    assert!(crate::ir::verify::module(&module).unwrap_err().to_string().contains("up to 32 bits"));
}

#[test]
fn whatever_is_read_from_a_damaged_sharded_artifact_prints_as_text_that_is_read() {
    let artifact = fixture("sharded.1.17.0.mlirbc");
    // As one byte, 7 is the code of a sub-axis and 11 that of a dimension: neither has a text of its own.
    for (position, byte) in (0..artifact.len()).flat_map(|position| [(position, 7), (position, 11)]) {
        let mut damaged = artifact.to_vec();
        damaged[position] = byte;
        let Some(module) = read(&damaged.into()).ok().filter(|module| crate::ir::verify::module(module).is_ok()) else {
            continue;
        };
        let mut text = vec![];
        if super::print(&module, &Default::default(), &mut text).is_ok() {
            assert!(read(&text.clone().into()).is_ok(), "byte {position}\n{}", String::from_utf8_lossy(&text));
        }
    }
}
