//! The requests that a SavedModel carries for TensorFlow Serving to warm up with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;

use super::data_type::static_shape;
use super::proto::{self, ClassifyLog, ExamplesRequest, ModelSpec, PredictionLog, RegressLog, TensorProto};
use super::records::Records;
use super::{DataType, MetaGraph, constant};
use crate::error::{Result, Term, Wording};
use crate::limits::{ALWAYS_ALLOWED_DECOMPRESSED_BYTES, MAX_COMPRESSION_RATIO};
use crate::tensor::{DType, StringList, Tensor, checked_size};

const FILE: &str = "assets.extra/tf_serving_warmup_requests";

/// One request, and its response if that was logged too.
pub struct Exchange {
    pub inputs: BTreeMap<String, Tensor>,
    pub outputs: BTreeMap<String, Tensor>,
}

pub struct Warmup {
    pub path: PathBuf,
    pub exchanges: Vec<Exchange>,
}

impl MetaGraph {
    /// The logged predictions, classifications and regressions of one signature; `None` if the model has no warm-up file.
    pub fn warmup(&self, signature: &str) -> Result<Option<Warmup>> {
        if !self.folder.contains(FILE) {
            return Ok(None);
        }
        let file = self.folder.read(FILE)?;
        let exchanges = exchanges(&file.data, signature).map_err(|error| error.in_file(&file.path))?;
        Ok(Some(Warmup { path: file.path, exchanges }))
    }
}

fn exchanges(file: &Bytes, signature: &str) -> Result<Vec<Exchange>> {
    let is_wanted = |spec: Option<&ModelSpec>| match spec.map_or("", |spec| &spec.signature_name) {
        "" => signature == "serving_default",
        name => name == signature,
    };
    let wants_examples =
        |request: &Option<ExamplesRequest>| request.as_ref().is_some_and(|own| is_wanted(own.model_spec.as_ref()));
    let mut records = Records::new(&file[..]);
    let mut found = vec![];
    // One listed value stands for a tensor of any size, so the file is as good as compressed.
    let mut budget = ALWAYS_ALLOWED_DECOMPRESSED_BYTES.max(MAX_COMPRESSION_RATIO.saturating_mul(file.len() as u64));
    while let Some(record) = records.next_record().map_err(|error| error.or_else_try(without_it()))? {
        let PredictionLog { classify_log, regress_log, predict_log } = proto::decode(&Bytes::copy_from_slice(record))?;
        if let Some(log) = classify_log.filter(|log| wants_examples(&log.request)) {
            found.push(classification(log, &mut budget)?);
        }
        if let Some(log) = regress_log.filter(|log| wants_examples(&log.request)) {
            found.push(regression(log, &mut budget)?);
        }
        let Some(log) = predict_log else { continue };
        let request = log.request.unwrap_or_default();
        if is_wanted(request.model_spec.as_ref()) {
            found.push(Exchange {
                inputs: tensors(request.inputs, &mut budget)?,
                outputs: tensors(log.response.unwrap_or_default().outputs, &mut budget)?,
            });
        }
    }
    Ok(found)
}

fn charge(budget: &mut u64, bytes: usize) -> Result<()> {
    *budget = budget.checked_sub(bytes as u64).ok_or_else(|| {
        error!(Limit, "the warm-up requests expand past the limit for a file of this size").hint(without_it())
    })?;
    Ok(())
}

fn tensors(protos: BTreeMap<String, TensorProto>, budget: &mut u64) -> Result<BTreeMap<String, Tensor>> {
    let mut values = BTreeMap::new();
    for (key, proto) in protos {
        let Some(dtype) = DataType::new(proto.dtype).element_type() else { continue };
        let bytes = checked_size(dtype, &static_shape(proto.tensor_shape.as_ref())?)?;
        let repeats = (bytes / dtype.size()).saturating_sub(proto.string_val.len());
        charge(budget, bytes.saturating_add(repeats.saturating_mul(proto.string_val.last().map_or(0, Bytes::len))))?;
        values.insert(key, constant::tensor(&proto)?);
    }
    Ok(values)
}

/// The input of a signature that classifies or regresses. An example's own features override those of the context.
fn examples(request: Option<ExamplesRequest>, budget: &mut u64) -> Result<BTreeMap<String, Tensor>> {
    let input = request.unwrap_or_default().input.unwrap_or_default();
    let list = input.example_list.or(input.example_list_with_context).unwrap_or_default();
    charge(budget, list.context.len().saturating_mul(list.examples.len()))?;
    let joined = StringList::of(list.examples.iter().map(|example| [&list.context[..], example].concat()))?;
    Ok(BTreeMap::from([("inputs".into(), joined.into_vector()?)]))
}

fn classification(log: ClassifyLog, budget: &mut u64) -> Result<Exchange> {
    let rows = log.response.unwrap_or_default().result.unwrap_or_default().classifications;
    let mut outputs = BTreeMap::new();
    if let Some(first) = rows.first() {
        let shape = [rows.len(), first.classes.len()];
        ensure!(rows.iter().all(|row| row.classes.len() == shape[1]), "a response's examples differ in their classes");
        let classes = || rows.iter().flat_map(|row| &row.classes);
        outputs.insert("classes".into(), Tensor::from_strings(shape, classes().map(|class| &class.label))?);
        outputs.insert(
            "scores".into(),
            Tensor::from_pods(DType::F32, shape, classes().map(|class| class.score).collect()),
        );
    }
    Ok(Exchange { inputs: examples(log.request, budget)?, outputs })
}

fn regression(log: RegressLog, budget: &mut u64) -> Result<Exchange> {
    let rows = log.response.unwrap_or_default().result.unwrap_or_default().regressions;
    let mut outputs = BTreeMap::new();
    if !rows.is_empty() {
        outputs.insert(
            "outputs".into(),
            Tensor::from_pods(DType::F32, [rows.len()], rows.iter().map(|row| row.value).collect()),
        );
    }
    Ok(Exchange { inputs: examples(log.request, budget)?, outputs })
}

fn without_it() -> Wording {
    wording!["give ", Term::Feed, " to verify without it"]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tf::data_type::shape_proto;

    #[test]
    fn splats_are_charged_before_they_are_expanded() {
        let zeros = TensorProto { dtype: 1, tensor_shape: Some(shape_proto([3].into_iter())), ..Default::default() };
        let protos = BTreeMap::from([("x".to_owned(), zeros)]);
        let mut budget = 20;
        assert_eq!(tensors(protos.clone(), &mut budget).unwrap()["x"].to_floats(), [0.0; 3]);
        assert_eq!(tensors(protos, &mut budget).unwrap_err().kind(), crate::ErrorKind::Limit);
    }
}
