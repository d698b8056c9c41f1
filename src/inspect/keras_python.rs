//! The Python in Keras 2's metadata, which `load_model` would unmarshal, import or call.
//!
//! The search goes by the shape of the JSON and not by a list of layers, so it finds what any wrapper or model holds.

use rustc_hash::FxHashSet;
use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::tensor::files::parse_json;
use crate::tf::MetaGraph;
use crate::tf::conduct::is_among;
use crate::tf::keras::{self, METADATA_FILE, Record};

/// One name may stand in any number of findings, so a longer one is cut.
const LONGEST_NAME: usize = 200;

/// The packages whose classes are no finding, with their submodules.
const OWN_PACKAGES: &str = "keras keras.* tf_keras tf_keras.* tensorflow tensorflow.*";

/// The modules whose functions only compute. Others of Keras's download files or unmarshal code.
const MODULES_OF_MATHS: &str =
    "keras.activations keras.losses keras.metrics tf_keras.activations tf_keras.losses tf_keras.metrics";

/// What an op layer may name in TensorFlow's API, without any `compat.v1.`, and only compute.
const SYMBOLS_OF_MATHS: &str = "__operators__.* bitwise.* debugging.assert_* debugging.check_numerics dtypes.* \
    image.* io.decode_* io.encode_* io.parse_* linalg.* math.* nn.* quantization.dequantize quantization.fake_quant_* \
    quantization.quantize quantization.quantize_and_* ragged.* random.* sets.* signal.* sparse.* strings.* \
    RaggedTensor SparseTensor argsort batch_gather batch_to_space* bitcast boolean_mask broadcast_* cast clip_by_* \
    concat convert_to_tensor div dynamic_partition dynamic_stitch edit_distance einsum ensure_shape expand_dims \
    extract_volume_patches eye fill gather gather_nd histogram_fixed_width* identity identity_n linspace meshgrid \
    norm one_hot ones ones_like pad range rank realdiv repeat reshape reverse reverse_sequence roll scatter_nd \
    searchsorted sequence_mask shape shape_n size slice sort space_to_batch* split squeeze stack stop_gradient \
    strided_slice tensor_scatter_nd_* tensordot tile transpose truncatediv truncatemod unique unique_with_counts \
    unravel_index unstack where zeros zeros_like";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The code itself is in the model.
    Marshalled,
    /// The model names a function or a class for the loader to look up.
    Named,
    /// The metadata cannot be read, so it may hold either.
    Unreadable,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Python {
    pub kind: Kind,
    /// The innermost layer that holds it; failing that, the record or the file.
    pub layer: String,
    /// What it is, for people.
    pub detail: String,
}

/// Each find once, though Keras repeats a layer's config in every model and wrapper around it.
pub fn find(graphs: &[MetaGraph]) -> Result<Vec<Python>> {
    let mut search = Search::default();
    // The MetaGraphs share one folder.
    match keras::records_in_file(&graphs[0]) {
        Ok(records) => records.iter().for_each(|record| search.record(record)),
        Err(error) => search.add_unreadable(METADATA_FILE, &error),
    }
    // The file does not excuse these, since an older Keras reads them in its place.
    for graph in graphs {
        let records = keras::records_in_object_graph(graph).map_err(|error| error.in_file(&graph.path))?;
        records.iter().for_each(|record| search.record(record));
    }
    Ok(search.found)
}

type Object = Map<String, Value>;

#[derive(Default)]
struct Search {
    found: Vec<Python>,
    seen: FxHashSet<Python>,
}

impl Search {
    fn add(&mut self, kind: Kind, layer: &str, detail: String) {
        let python = Python { kind, layer: shortened(layer), detail };
        if self.seen.insert(python.clone()) {
            self.found.push(python);
        }
    }

    fn add_unreadable(&mut self, place: &str, error: &Error) {
        self.add(Kind::Unreadable, place, shortened(error.message()));
    }

    fn record(&mut self, record: &Record) {
        match parse_json(&record.json) {
            Ok(json) => self.value(&json, json["name"].as_str().unwrap_or(&record.object)),
            Err(error) => self.add_unreadable(&record.object, &error),
        }
    }

    /// The parser has bounded the depth of this recursion.
    fn value(&mut self, value: &Value, layer: &str) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.value(item, layer)),
            Value::Object(object) => {
                let own_name = object.get("config").and_then(|config| config["name"].as_str());
                let layer = own_name.unwrap_or(layer);
                self.typed_functions(object, layer);
                self.serialized_object(object, layer);
                object.values().for_each(|inner| self.value(inner, layer));
            }
            _ => {}
        }
    }

    /// A function under `KEY`, whose form `KEY_type` gives: in a Lambda layer, a dropout wrapper, and their imitators.
    fn typed_functions(&mut self, config: &Object, layer: &str) {
        for (type_key, form) in config {
            let Some((key, function)) = type_key.strip_suffix("_type").and_then(|key| config.get_key_value(key)) else {
                continue;
            };
            match form.as_str() {
                Some("lambda") => self.add(Kind::Marshalled, layer, format!("`{}` is bytecode", shortened(key))),
                Some("function") => {
                    let name = shortened(function.as_str().unwrap_or("a function"));
                    self.add(Kind::Named, layer, format!("`{}` names {name}", shortened(key)));
                }
                _ => {}
            }
        }
    }

    /// An object of the form `{"class_name": .., "config": ..}`.
    fn serialized_object(&mut self, object: &Object, layer: &str) {
        let (Some(class), Some(config)) = (text_at(object, "class_name"), object.get("config")) else { return };
        let symbol = match class {
            "__lambda__" => return self.add(Kind::Marshalled, layer, "its config holds bytecode".to_owned()),
            "TFOpLambda" | "SlicingOpLambda" => config["function"].as_str(),
            "ClassMethod" => config["cls_symbol"].as_str(),
            _ => None,
        };
        if let Some(symbol) = symbol
            && !is_among(symbol.strip_prefix("compat.v1.").unwrap_or(symbol), SYMBOLS_OF_MATHS)
        {
            self.add(Kind::Named, layer, format!("calls tf.{}", shortened(symbol)));
        }
        let name = match class {
            "function" => config.as_str().unwrap_or(class),
            "__typespec__" => text_at(object, "spec_name").unwrap_or(class),
            _ => class,
        };
        if let Some(module) = text_at(object, "module")
            && !is_harmless_import(module, name, text_at(object, "registered_name"))
        {
            self.add(Kind::Named, layer, format!("imports {}.{}", shortened(module), shortened(name)));
        }
    }
}

/// The loader takes `name` from the module or, if that is missing, `registered_name`, whether class or function.
fn is_harmless_import(module: &str, name: &str, registered_name: Option<&str>) -> bool {
    let is_class = |name: &str| name.starts_with(|first: char| first.is_ascii_uppercase()) && !name.contains('.');
    let is_own_class = is_among(module, OWN_PACKAGES) && is_class(name) && registered_name.is_none_or(is_class);
    is_own_class || is_among(module, MODULES_OF_MATHS)
}

fn text_at<'j>(object: &'j Object, key: &str) -> Option<&'j str> {
    object.get(key)?.as_str()
}

fn shortened(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}
