//! Making up strings: words, sentences, Examples, lines of CSV, images and sound.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use prost::Message;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::Result;
use crate::ir::TensorType;
use crate::tensor::{DType, StringList, Tensor, checked_size};
use crate::tf::proto::{FeatureList, FeatureLists, Features, SequenceExample};
use crate::tf::{DataType, Feature, FeatureOrigin, Layout, example_feature, to_proto};

/// What an element should be. Where a part has no recipe, it is any word or number.
pub enum Recipe {
    /// A key of a table.
    OneOf(Tensor),
    Sentence {
        separator: Vec<u8>,
        word: Option<Box<Recipe>>,
    },
    Number(DType),
    Line {
        delimiter: String,
        fields: Vec<Option<Recipe>>,
    },
    Example(Vec<(Option<Recipe>, Feature)>),
    Base64(Option<Box<Recipe>>),
    /// The bytes of a tensor like this.
    Raw(TensorType),
    Serialized(TensorType),
    /// That decodes to a tensor like this.
    Image {
        is_bmp: bool,
        ty: TensorType,
    },
    Sound,
}

/// The size of a dimension that nothing fixes.
const ANY_SIZE: usize = 4;
const IMAGE_SIDE: usize = 32;

pub struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { seed, throws: 0 }
    }

    fn below(&mut self, limit: usize) -> usize {
        self.throws += 1;
        (xxh3_64_with_seed(&self.throws.to_le_bytes(), self.seed) % limit as u64) as usize
    }

    /// Floats are in [-1, 1), and integers 0 or 1, as in an input of numbers.
    fn number(&mut self, dtype: DType) -> f64 {
        const STEPS: usize = 1 << 10;
        if dtype.real().is_float() { self.below(2 * STEPS) as f64 / STEPS as f64 - 1.0 } else { self.below(2) as f64 }
    }

    pub fn word(&mut self) -> Vec<u8> {
        (0..3 + self.below(5)).map(|_| b'a' + self.below(26) as u8).collect()
    }

    pub fn tensor(&mut self, recipe: Option<&Recipe>, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let count = checked_size(dtype, shape)? / dtype.size();
        if dtype == DType::String {
            let mut strings = StringList::default();
            (0..count).try_for_each(|_| strings.push(&self.string(recipe)?))?;
            return strings.into_tensor(shape);
        }
        if let Some(Recipe::OneOf(keys)) = recipe.filter(|_| dtype.is_integer()) {
            let drawn: Vec<i64> = (0..count).map(|_| keys.element(self.below(keys.len())).to_ints()[0]).collect();
            return Ok(Tensor::from_ints(dtype, shape, &drawn));
        }
        Ok(Tensor::from_floats(dtype, shape, &(0..count).map(|_| self.number(dtype)).collect::<Vec<_>>()))
    }

    fn like(&mut self, ty: &TensorType) -> Result<Tensor> {
        let shape: Vec<usize> =
            ty.shape.iter().map(|size| size.as_static().map_or(ANY_SIZE, |size| size as usize)).collect();
        self.tensor(None, ty.dtype, &shape)
    }

    fn string(&mut self, recipe: Option<&Recipe>) -> Result<Vec<u8>> {
        Ok(match recipe {
            None => self.word(),
            Some(Recipe::OneOf(keys)) => keys.string_list()?.get(self.below(keys.len())).to_vec(),
            Some(Recipe::Sentence { separator, word }) => {
                let words = (0..3 + self.below(6)).map(|_| self.string(word.as_deref()));
                words.collect::<Result<Vec<_>>>()?.join(&separator[..])
            }
            Some(Recipe::Number(dtype)) => self.number(*dtype).to_string().into(),
            Some(Recipe::Line { delimiter, fields }) => fields
                .iter()
                .map(|field| self.string(field.as_ref()))
                .collect::<Result<Vec<_>>>()?
                .join(delimiter.as_bytes()),
            Some(Recipe::Example(features)) => self.example(features)?,
            Some(Recipe::Base64(inner)) => URL_SAFE_NO_PAD.encode(self.string(inner.as_deref())?).into(),
            Some(Recipe::Raw(ty)) => self.like(ty)?.as_bytes().to_vec(),
            Some(Recipe::Serialized(ty)) => to_proto(&self.like(ty)?, DataType::of(ty.dtype)?).encode_to_vec(),
            Some(Recipe::Image { is_bmp, ty }) => self.image(*is_bmp, ty)?,
            Some(Recipe::Sound) => self.sound().map_err(|cause| error!(Internal, "{cause}"))?,
        })
    }

    /// A SequenceExample without lists is an Example.
    fn example(&mut self, features: &[(Option<Recipe>, Feature)]) -> Result<Vec<u8>> {
        let mut own = Features::default();
        let mut lists = FeatureLists::default();
        // Features of any length often go in pairs, as ids and their weights do.
        let length = 1 + self.below(3);
        for (recipe, feature) in features {
            let shape = match &feature.layout {
                Layout::Fixed(shape) => shape.clone(),
                Layout::Padded(row) => [&[length], &row[..]].concat(),
                Layout::Sparse | Layout::Ragged(_) => vec![length],
            };
            let mut draw =
                || self.tensor(recipe.as_ref(), feature.dtype, &shape).map(|values| example_feature(&values));
            let key = String::from_utf8_lossy(&feature.key).into_owned();
            if feature.origin == FeatureOrigin::Steps {
                lists
                    .feature_list
                    .insert(key, FeatureList { feature: (0..length).map(|_| draw()).collect::<Result<_>>()? });
            } else {
                own.feature.insert(key, draw()?);
            }
        }
        let feature_lists = Some(lists).filter(|lists| !lists.feature_list.is_empty());
        Ok(SequenceExample { context: Some(own), feature_lists }.encode_to_vec())
    }

    /// Noise in color. Every decoder but those for BMP and for cropping takes a PNG.
    fn image(&mut self, is_bmp: bool, ty: &TensorType) -> Result<Vec<u8>> {
        let side = |from_end: usize| {
            ty.shape.iter().rev().nth(from_end).and_then(|size| size.as_static()).map(|size| size as usize)
        };
        let [height, width] = [2, 1].map(|from_end| side(from_end).unwrap_or(IMAGE_SIDE));
        let row_bytes = if is_bmp { (3 * width).next_multiple_of(4) } else { 3 * width };
        let pixels: Vec<u8> =
            (0..checked_size(DType::U8, &[height, row_bytes])?).map(|_| self.below(256) as u8).collect();
        if is_bmp {
            const HEADER_BYTES: usize = 54;
            const ONE_PLANE_OF_24_BITS: usize = 24 << 16 | 1;
            let fields = [HEADER_BYTES + pixels.len(), 0, HEADER_BYTES, 40, width, height, ONE_PLANE_OF_24_BITS];
            let mut file = [&b"BM"[..], fields.map(|field| (field as u32).to_le_bytes()).as_flattened()].concat();
            file.resize(HEADER_BYTES, 0);
            return Ok([file, pixels].concat());
        }
        let mut file = vec![];
        let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels));
        written.map_err(|cause| error!(Usage, "no such image can be made up: {cause}"))?;
        Ok(file)
    }

    /// A second of noise.
    fn sound(&mut self) -> Result<Vec<u8>, hound::Error> {
        const RATE: u32 = 16_000;
        let format = hound::WavSpec {
            channels: 1,
            sample_rate: RATE,
            bits_per_sample: 16,
            sample_format: hound::SampleFormat::Int,
        };
        let mut file = Cursor::new(vec![]);
        let mut writer = hound::WavWriter::new(&mut file, format)?;
        (0..RATE).try_for_each(|_| writer.write_sample(self.below(1 << 16) as i16))?;
        writer.finalize()?;
        Ok(file.into_inner())
    }
}
