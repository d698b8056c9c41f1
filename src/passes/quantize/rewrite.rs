//! Replaying a float function: with its layers quantized, or with what they take and give shown to an observer.

use rustc_hash::FxHashMap;

use super::spot::{Operands, Placed};
use super::{Layer, LayerKind, Learnt, Method, Spot, arithmetic, typed};
use crate::error::Result;
use crate::ir::builder::{Builder, Expr, values};
use crate::ir::views::CompositeLabel;
use crate::ir::{Attr, Attrs, Dim, Function, Module, Op, OpKind, Type, Value};
use crate::passes::inline::Frame;
use crate::passes::{self, Destination, Inliner, Linked, Rewritten, dequantize};
use crate::tensor::DType;

/// A function before it is quantized, and before the passes that depend on its consumer.
#[derive(Clone)]
pub struct FloatFunction {
    /// The function is its first, and has no dead code.
    pub module: Module,
    /// In which the same symbol stands for the same size.
    pub argument_types: Vec<Type>,
    /// For each of the first results, the sizes that the model promises.
    pub promised: Vec<Vec<Dim>>,
    pub learnt: Vec<Learnt>,
}

/// How quantized layers are written. The default is for running them here.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub destination: Option<Destination>,
    /// Use `!quant.uniform` types, and not plain integers.
    pub has_quantized_types: bool,
}

/// Gives the value that stands for an op's result in the new function, from the one that replaying it gave.
type Amend<'a> = &'a dyn Fn(&Emitter, &Frame, Value, Value) -> Result<Value>;

impl FloatFunction {
    pub fn function(&self) -> &Function {
        &self.module.functions[0]
    }

    pub fn quantized(&self, spots: &[Spot], style: Style) -> Result<Rewritten> {
        let by_product: FxHashMap<Value, &Spot> = spots.iter().map(|spot| (spot.layer.op.results[0], spot)).collect();
        let absorbed = spots.iter().flat_map(|spot| &spot.layer.tail.absorbed);
        let absorbed: FxHashMap<Value, Value> = absorbed.map(|op| (op.result, op.operand)).collect();
        self.replay(style, &|emitter, frame, result, replayed| match (by_product.get(&result), absorbed.get(&result)) {
            (Some(spot), _) => emitter.spot(spot, frame, replayed),
            (_, Some(&operand)) => Ok(frame.get(&[operand])?[0]),
            _ => Ok(replayed),
        })
    }

    /// The float function, which shows each layer's input at the point of the layer's position.
    pub fn observing_inputs(&self, layers: &[&Layer]) -> Result<Module> {
        let points: FxHashMap<Value, usize> = layers.iter().map(|layer| layer.op.results[0]).zip(0..).collect();
        let observed = self.replay(Style::default(), &|emitter, frame, result, replayed| {
            if let Some(&point) = points.get(&result) {
                emitter.observe(point, &frame.get(&[layers[point].input()])?)?;
            }
            Ok(replayed)
        });
        Ok(observed?.module)
    }

    /// The float function, which shows each layer's output, and then what its spot makes of the same input.
    pub fn comparing_layers(&self, spots: &[Spot]) -> Result<Module> {
        let points: FxHashMap<Value, usize> = spots.iter().map(|spot| spot.layer.tail.output).zip(0..).collect();
        let observed = self.replay(Style::default(), &|emitter, frame, result, replayed| {
            if let Some(&point) = points.get(&result) {
                let spot = &spots[point];
                let product = spot.layer.op.results[0];
                let twin =
                    emitter.spot(spot, frame, if product == result { replayed } else { frame.get(&[product])?[0] })?;
                emitter.observe(point, &[replayed, moved_like_the_output(emitter.b, spot, frame, twin)?])?;
            }
            Ok(replayed)
        });
        Ok(observed?.module)
    }

    fn replay(&self, style: Style, amend: Amend) -> Result<Rewritten> {
        let source = self.function();
        let consumer = style.destination.map(|destination| destination.consumer).unwrap_or_default();
        let b = consumer.builder();
        let linked = Linked::default();
        let mut argument_types = self.argument_types.clone();
        if consumer.lacks_quantized_types() {
            argument_types = argument_types.iter().map(dequantize::stored).collect();
        }
        let args = passes::arguments(&b, &argument_types);

        let emitter = Emitter { b: &b, linked: &linked, style };
        let amendment = |frame: &Frame, result: Value, replayed: Value| amend(&emitter, frame, result, replayed);
        let mut inliner = Inliner::new(&b, &self.module, &linked);
        inliner.store_quantized = consumer.lacks_quantized_types();
        inliner.amendment = Some(&amendment);
        let results = inliner.call(&source.name, &args)?;

        let mut main = passes::finish(b, &results, &self.promised, style.destination, &linked)?.function;
        main.visibility = source.visibility.clone();
        main.arg_attrs = source.arg_attrs.clone();
        main.result_attrs = source.result_attrs.clone();
        let (module, notes) = linked.to_module(vec![main]);
        Ok(Rewritten { module: Module { name: self.module.name.clone(), ..module }, notes })
    }
}

/// Puts `twin` through the reshapes and transposes between a layer's product and its output.
fn moved_like_the_output(b: &Builder, spot: &Spot, frame: &Frame, twin: Value) -> Result<Value> {
    let mut twin = b.expr(twin);
    for moved in &spot.layer.tail.moves {
        twin = match &moved.permutation {
            Some(permutation) => twin.transpose(permutation),
            None => twin.reshape(&b.expr(frame.get(&[moved.result])?[0]).shape()),
        };
    }
    Ok(twin.value)
}

impl Style {
    /// Whether a layer's input can be quantized too.
    pub fn can_multiply(self, spot: &Spot) -> bool {
        !self.has_quantized_types || typed::can_multiply(spot.layer.kind, spot.stored.has_zero_points())
    }
}

struct Emitter<'a> {
    b: &'a Builder,
    linked: &'a Linked,
    style: Style,
}

impl<'a> Emitter<'a> {
    fn observe(&self, point: usize, operands: &[Value]) -> Result<()> {
        let floats: Vec<Expr> = self.b.exprs(operands).into_iter().map(|x| x.convert(DType::F32)).collect();
        self.b.emit_unchecked(Op::observation(point, values(&floats)), vec![]).map(drop)
    }

    /// The layer with its tail, in the shape of its product.
    fn spot(&self, spot: &Spot, frame: &Frame, product: Value) -> Result<Value> {
        let b = self.b;
        let placed = Placed::new(spot, frame, b.expr(product))?;
        let input = b.expr(frame.get(&[spot.layer.input()])?[0]);
        let bias = spot.layer.tail.bias.as_ref().map(|bias| placed.per_channel(b, "/bias", DType::F32, bias));
        let typed_weights = if self.style.has_quantized_types { typed::weights(&placed, b) } else { None };
        let operands = match typed_weights {
            Some(weights) => Operands { input, weights, scales: None, bias },
            None => {
                let weights = placed.named(b, "", || b.constant(spot.stored.levels.clone()));
                let scales = placed.named(b, "/scale", || b.constant(spot.stored.scales.clone()));
                Operands { input, weights, scales: Some(scales), bias }
            }
        };
        let keeps_composites = self.style.destination.is_some_and(|destination| destination.keeps_composites);
        if keeps_composites && input.ty().is_static() && placed.result.is_static() {
            return self.composite(&placed, operands);
        }
        Ok(computed(&placed, operands).value)
    }

    fn composite(&self, placed: &Placed, operands: Operands) -> Result<Value> {
        let inner = self.b.sibling();
        let mut outer_values = vec![];
        let mut passed = |outer: Expr| {
            outer_values.push(outer.value);
            inner.expr(inner.argument(outer.ty().into()))
        };
        let arguments = Operands {
            input: passed(operands.input),
            weights: passed(operands.weights),
            scales: operands.scales.map(&mut passed),
            bias: operands.bias.map(&mut passed),
        };
        let result = computed(placed, arguments).value;
        let name = match placed.spot.layer.kind {
            LayerKind::Product { .. } => "quantized.dot_general",
            LayerKind::Convolution => "quantized.convolution",
            LayerKind::Lookup => "quantized.gather",
        };
        let decomposition = self.linked.add(name, inner.finish("", &[result])?).to_string();
        let label = CompositeLabel { name: name.into(), attributes: attributes(placed.spot), decomposition };
        let composite = Op::new(OpKind::Composite, outer_values, label.attrs());
        Ok(self.b.emit_unchecked(composite, vec![placed.result.clone().into()])?[0])
    }
}

fn computed<'b>(placed: &Placed, Operands { input, weights, scales, bias }: Operands<'b>) -> Expr<'b> {
    let product = match scales {
        Some(scales) => arithmetic::product(placed, input, weights, scales),
        None => typed::product(placed, input, weights),
    };
    placed.with_tail(product, bias)
}

/// What a compiler needs, beside the operands, to put its own kernel in a composite's place.
fn attributes(spot: &Spot) -> Attrs {
    let tail = &spot.layer.tail;
    let mut attrs = Attrs::new().with("has_bias", tail.bias.is_some());
    match spot.method {
        Method::Weights => attrs.set("method", "weights"),
        Method::Dynamic => attrs.set("method", "dynamic"),
        Method::Static(grid) => {
            attrs.set("method", "static");
            attrs.set("input_scale", Attr::float(grid.scale.into(), DType::F32));
            attrs.set("input_zero_point", i64::from(grid.zero_point));
        }
    }
    for (name, bound) in [("output_min", tail.low), ("output_max", tail.high)] {
        if let Some(bound) = bound {
            attrs.set(name, Attr::float(bound, DType::F32));
        }
    }
    attrs
}
