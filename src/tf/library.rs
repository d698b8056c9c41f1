//! The function library, decoded a function at a time, and the definitions of ops.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::proto::{self, FunctionHead, OpDef, OpList, OpName};
use super::{Graph, registry};
use crate::error::Result;

struct Function {
    encoded: Bytes,
    encoded_signature: Bytes,
    body: OnceLock<Result<Graph>>,
}

pub struct Library {
    functions: BTreeMap<String, Function>,
    /// The model's own list of the ops that it uses.
    encoded_ops: Bytes,
    own_ops: OnceLock<FxHashMap<String, Bytes>>,
    definitions: Mutex<FxHashMap<String, Option<Arc<OpDef>>>>,
}

impl Library {
    pub fn new(encoded_functions: Vec<Bytes>, encoded_ops: Bytes) -> Result<Self> {
        let mut functions = BTreeMap::new();
        for encoded in encoded_functions {
            let encoded_signature = proto::decode::<FunctionHead>(&encoded)?.signature;
            let name = proto::decode::<OpName>(&encoded_signature)?.name;
            functions.entry(name).or_insert(Function { encoded, encoded_signature, body: OnceLock::new() });
        }
        Ok(Self { functions, encoded_ops, own_ops: OnceLock::new(), definitions: Mutex::default() })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.functions.keys().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.functions.contains_key(name)
    }

    pub fn encoded(&self, name: &str) -> Option<&[u8]> {
        self.functions.get(name).map(|function| &function.encoded[..])
    }

    pub fn function(&self, name: &str) -> Result<&Graph> {
        let function = self.functions.get(name).ok_or_else(|| error!(Invalid, "there is no function `{name}`"))?;
        let decode = || Graph::function(proto::decode(&function.encoded)?, &|op| self.definition(op));
        let body = function.body.get_or_init(decode);
        body.as_ref().map_err(|error| error.clone().context(format_args!("function `{name}`")))
    }

    /// What a node of this type takes and gives: from a function, TensorFlow's registry or the model's list.
    pub fn definition(&self, op: &str) -> Option<Arc<OpDef>> {
        let mut definitions = self.definitions.lock().ok()?;
        if let Some(known) = definitions.get(op) {
            return known.clone();
        }
        let found = match self.functions.get(op) {
            Some(function) => proto::decode(&function.encoded_signature).ok(),
            None => registry::lookup(op).or_else(|| self.own_definition(op)),
        };
        definitions.entry(op.to_owned()).or_insert(found.map(Arc::new)).clone()
    }

    fn own_definition(&self, op: &str) -> Option<OpDef> {
        let by_name = self.own_ops.get_or_init(|| {
            let ops = proto::decode::<OpList>(&self.encoded_ops).unwrap_or_default().op;
            ops.into_iter().filter_map(|op| Some((proto::decode::<OpName>(&op).ok()?.name, op))).collect()
        });
        proto::decode(by_name.get(op)?).ok()
    }
}
