//! The attributes of calls, composites and custom calls.

use super::define::{Field, declared};
use crate::ir::{Attr, Attrs, Op, OpKind, Value};

view! {
    CompositeLabel for Composite {
        /// With its namespace, as in `tf.Softmax`.
        name: String, NAME = "name";
        attributes: Attrs, ATTRIBUTES = "composite_attributes";
        /// The function that computes it.
        decomposition: String, DECOMPOSITION = "decomposition";
    }
}

view! {
    CustomTarget for CustomCall {
        name: String, NAME = "call_target_name";
        has_side_effect: Option<bool>, HAS_SIDE_EFFECT = "has_side_effect";
        api_version: i64, API_VERSION = "api_version" or Self::ORIGINAL_API;
        /// A dictionary for [`CustomTarget::TYPED_API`], and else a string.
        backend_config: Option<Attr>, BACKEND_CONFIG = "backend_config";
    }
}

impl CustomTarget {
    pub const ORIGINAL_API: i64 = 1;
    pub const TYPED_API: i64 = 4;
}

view! {
    /// How a custom call's values lie in memory.
    CustomBuffers for CustomCall {
        operand_layouts: Option<Vec<Attr>>, OPERAND_LAYOUTS = "operand_layouts";
        result_layouts: Option<Vec<Attr>>, RESULT_LAYOUTS = "result_layouts";
        /// Each is an [`Alias`].
        aliases: Vec<Attr>, ALIASES = "output_operand_aliases";
    }
}

view! {
    CalledComputations for CustomCall {
        names: Vec<Attr>, NAMES = "called_computations";
    }
}

impl CalledComputations {
    pub fn first(&self) -> Option<&str> {
        self.names.first()?.as_str()
    }
}

/// A part of an operand whose memory a part of the results takes over. The paths lead through tuples.
pub struct Alias {
    pub operand: i64,
    pub operand_path: Vec<i64>,
    pub output_path: Vec<i64>,
}

impl Alias {
    pub const OPERAND_PATH: &str = "operand_tuple_indices";
    pub const OUTPUT_PATH: &str = "output_tuple_indices";

    pub fn of(attr: &Attr) -> Option<Self> {
        let Attr::Record("stablehlo.output_operand_alias", fields) = attr else { return None };
        Some(Self {
            operand: fields.int("operand_index").unwrap_or(0),
            operand_path: fields.ints(Self::OPERAND_PATH).unwrap_or_default(),
            output_path: fields.ints(Self::OUTPUT_PATH).unwrap_or_default(),
        })
    }
}

impl Op {
    pub fn call(callee: &str, operands: Vec<Value>) -> Self {
        let attrs = Attrs::new().with(const { declared(OpKind::Call, "callee") }, Attr::Symbol(callee.into()));
        Self::new(OpKind::Call, operands, attrs)
    }

    /// The function that a call or a composite runs.
    pub fn callee(&self) -> Option<&str> {
        match self.kind {
            OpKind::Call => self.attrs.str(const { declared(OpKind::Call, "callee") }),
            OpKind::Composite => self.attrs.str(CompositeLabel::DECOMPOSITION),
            _ => None,
        }
    }

    /// The target, if this is a custom call.
    pub fn call_target(&self) -> Option<&str> {
        if self.kind == OpKind::CustomCall { self.attrs.str(CustomTarget::NAME) } else { None }
    }
}

/// The attributes that XLA and JAX add to a custom call by convention, which the op table does not list.
#[derive(Clone, Copy)]
pub struct Conventions<'a>(&'a Attrs);

impl<'a> Conventions<'a> {
    const SHAPE_OPERANDS: &'static str = "indices_of_shape_operands";
    const ERROR_MESSAGE: &'static str = "error_message";

    pub fn of(op: &'a Op) -> Self {
        Self(&op.attrs)
    }

    /// For each result, the position of the operand that gives its shape.
    pub fn shape_operands(self) -> Option<Vec<usize>> {
        self.0.get(Self::SHAPE_OPERANDS).map(|_| Field::read(self.0, Self::SHAPE_OPERANDS).unwrap_or_default())
    }

    pub fn forget_shape_operands(op: &mut Op) {
        op.attrs.remove(Self::SHAPE_OPERANDS);
    }

    /// The dictionary of a typed call's settings, whose names are up to its target.
    pub fn settings(self) -> Option<&'a Attrs> {
        self.0.dict("mhlo.backend_config").or_else(|| self.0.dict(CustomTarget::BACKEND_CONFIG))
    }

    /// The attributes of the op that an `@mhlo.*` call stands for.
    pub fn wrapped_attrs(self) -> Option<&'a Attrs> {
        self.0.dict("mhlo.attributes")
    }

    /// The function that `@tf.call_tf_function` calls, as a position in its `XlaCallModule`'s list.
    pub fn called_index(self) -> Option<i64> {
        self.0.dict("tf.backend_config")?.int("called_index")
    }

    /// The message of a `@shape_assertion`, with `{0}`, `{1}` and so on for its further operands.
    pub fn error_message(self) -> Option<&'a str> {
        self.0.str(Self::ERROR_MESSAGE)
    }

    /// The call that XLA's loaders check once shapes are known.
    pub fn shape_assertion(operands: &[Value], message: &str) -> Op {
        let target = CustomTarget {
            name: "shape_assertion".into(),
            has_side_effect: Some(true),
            api_version: CustomTarget::ORIGINAL_API,
            backend_config: None,
        };
        Op::new(OpKind::CustomCall, operands, target.attrs().with(Self::ERROR_MESSAGE, message))
    }
}
