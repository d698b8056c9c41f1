//! Changes any field of any protobuf message, by reflection.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, FieldDescriptor, MapKey, ReflectMessage, Value};

use super::random::Random;

/// A longer string is data, and no name.
const LONGEST_WORD: usize = 120;

static SCHEMAS: LazyLock<DescriptorPool> = LazyLock::new(|| {
    DescriptorPool::decode(&include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"))[..]).unwrap()
});

/// The generated types have the names of their schemas.
pub fn reflected<M: Message>(message: &M) -> Option<DynamicMessage> {
    let name = std::any::type_name::<M>().rsplit("::").next()?;
    let schema = SCHEMAS.get_message_by_name(&format!("tensorflow.{name}"))?;
    DynamicMessage::decode(schema, &message.encode_to_vec()[..]).ok()
}

/// The strings that each field has anywhere in a model. One of those is likelier to mean something than a new one.
#[derive(Default)]
pub struct Words(BTreeMap<String, BTreeSet<Vec<u8>>>);

impl Words {
    pub fn gather(&mut self, message: &DynamicMessage) {
        message.fields().for_each(|(field, value)| self.gather_value(&field, value));
    }

    fn gather_value(&mut self, field: &FieldDescriptor, value: &Value) {
        match value {
            Value::Message(message) => self.gather(message),
            Value::List(items) => items.iter().for_each(|item| self.gather_value(field, item)),
            Value::Map(entries) => entries.values().for_each(|item| self.gather_value(field, item)),
            Value::String(word) => self.add(field, word.as_bytes()),
            Value::Bytes(word) => self.add(field, word),
            _ => {}
        }
    }

    fn add(&mut self, field: &FieldDescriptor, word: &[u8]) {
        if word.len() <= LONGEST_WORD {
            self.0.entry(field.full_name().to_owned()).or_default().insert(word.to_vec());
        }
    }
}

pub struct FieldMutator<'a> {
    pub words: &'a Words,
    pub random: &'a mut Random,
}

impl FieldMutator<'_> {
    /// Makes one change at any depth below one of the fields `within`, or below any if none is named.
    pub fn change<M: Message + Default>(&mut self, message: &mut M, within: &[&str]) -> Option<String> {
        let mut dynamic = reflected(message)?;
        let change = self.message(&mut dynamic, within)?;
        *message = dynamic.transcode_to().ok()?;
        Some(change)
    }

    fn message(&mut self, message: &mut DynamicMessage, within: &[&str]) -> Option<String> {
        let schema = message.descriptor();
        let allowed = || schema.fields().filter(|field| within.is_empty() || within.contains(&field.name()));
        let present = self.random.pick(allowed().filter(|field| message.has_field(field)));
        // Setting another member of a `oneof` would change the kind of a value, which nothing survives.
        let any = self.random.pick(allowed().filter(|field| present.is_none() || field.containing_oneof().is_none()));
        let field = any.clone().filter(|_| self.random.one_in(8)).or(present).or(any)?;
        if message.has_field(&field) && self.random.one_in(16) {
            message.clear_field(&field);
            return Some(format!(".{} cleared", field.name()));
        }
        Some(format!(".{}{}", field.name(), self.value(&field, message.get_field_mut(&field))?))
    }

    fn value(&mut self, field: &FieldDescriptor, value: &mut Value) -> Option<String> {
        let new = match value {
            Value::Message(message) => return self.message(message, &[]),
            Value::List(items) => return self.list(field, items),
            Value::Map(entries) => return self.map(field, entries),
            Value::Bool(old) => Value::Bool(!*old),
            Value::I32(old) => Value::I32(self.random.near_int((*old).into())? as i32),
            Value::I64(old) => Value::I64(self.random.near_int(*old)?),
            Value::U32(old) => Value::U32(*old ^ 1),
            Value::U64(old) => Value::U64(*old ^ 1),
            Value::F32(old) => Value::F32(self.random.near_float((*old).into())? as f32),
            Value::F64(old) => Value::F64(self.random.near_float(*old)?),
            Value::EnumNumber(old) => Value::EnumNumber(self.random.near_int((*old).into())? as i32),
            Value::String(old) => Value::String(String::from_utf8(self.word(field, old.as_bytes())?).ok()?),
            // A high byte of these could make a size of billions. Tensors have a mutation of their own.
            Value::Bytes(_) if field.name() == "tensor_content" => return None,
            Value::Bytes(old) => Value::Bytes(self.word(field, old)?.into()),
        };
        let change = format!(": {:.LONGEST_WORD$} → {:.LONGEST_WORD$}", format!("{value:?}"), format!("{new:?}"));
        *value = new;
        Some(change)
    }

    fn word(&mut self, field: &FieldDescriptor, old: &[u8]) -> Option<Vec<u8>> {
        let known = self.words.0.get(field.full_name()).into_iter().flatten().filter(|word| *word != old);
        self.random.pick(known).filter(|_| self.random.one_in(2)).cloned().or_else(|| self.random.near_text(old))
    }

    fn list(&mut self, field: &FieldDescriptor, items: &mut Vec<Value>) -> Option<String> {
        if items.is_empty() {
            items.push(Value::default_value(&field.kind()));
        } else if self.random.one_in(4) {
            return Some(format!(": items {}", self.random.rearrange(items)?));
        }
        let at = self.random.below(items.len())?;
        Some(format!("[{at}]{}", self.value(field, &mut items[at])?))
    }

    fn map(&mut self, field: &FieldDescriptor, entries: &mut HashMap<MapKey, Value>) -> Option<String> {
        let keys: BTreeSet<MapKey> = entries.keys().cloned().collect();
        let key = self.random.pick(&keys)?;
        let name = |key: &MapKey| key.as_str().map_or_else(|| format!("{key:?}"), str::to_owned);
        if !self.random.one_in(3) {
            return Some(format!("[{}]{}", name(key), self.value(field, entries.get_mut(key)?)?));
        }
        let value = entries.remove(key)?;
        let other = match self.random.pick(entries.keys().collect::<BTreeSet<_>>()) {
            _ if self.random.one_in(4) => return Some(format!("[{}] removed", name(key))),
            Some(other) if !self.random.one_in(3) => other.clone(),
            _ => MapKey::String(String::from_utf8(self.random.near_text(key.as_str()?.as_bytes())?).ok()?),
        };
        let displaced = entries.insert(other.clone(), value.clone());
        let (left_behind, verb) = match displaced {
            _ if self.random.one_in(3) => (Some(value), "copied to"),
            Some(displaced) => (Some(displaced), "swapped with"),
            None => (None, "renamed to"),
        };
        entries.extend(left_behind.map(|value| (key.clone(), value)));
        Some(format!("[{}] {verb} [{}]", name(key), name(&other)))
    }
}
