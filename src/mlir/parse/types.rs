//! Types.

use std::sync::Arc;

use super::Parser;
use crate::error::Result;
use crate::ir::{Dim, Quantization, TensorType, Type};
use crate::limits::MAX_RANK;
use crate::tensor::DType;

fn dtype_named(name: &str) -> Option<DType> {
    DType::ALL.iter().copied().find(|dtype| dtype.mlir_name() == name)
}

impl Parser<'_> {
    pub fn ty(&mut self) -> Result<Type> {
        self.nested(|p| match (p.peek(), p.peek_word()) {
            (b'(', _) => p.function_type().map(|(args, results)| Type::Function(args, results)),
            (b'!', _) => p.dialect_type(),
            (_, "tensor" | "memref") => p.shaped_type(),
            // Older text has the sizes of an op's lists of operands as a dense vector.
            (_, "vector") if p.reads_tensorflow => p.shaped_type(),
            (_, "tuple") => p.word().and_then(|_| p.list("<>", Self::ty)).map(Type::Tuple),
            (_, "none" | "vector") => p.word().and_then(|name| p.with_parameters(name)).map(Type::Opaque),
            _ => p.dtype().map(Type::Scalar),
        })
    }

    /// One or more types between commas.
    pub fn types(&mut self) -> Result<Vec<Type>> {
        let mut types = vec![self.ty()?];
        while self.eat(",") {
            types.push(self.ty()?);
        }
        Ok(types)
    }

    /// What follows `->`: one type, or any number in parentheses.
    pub fn result_types(&mut self) -> Result<Vec<Type>> {
        if self.peek() == b'(' { self.list("()", Self::ty) } else { Ok(vec![self.ty()?]) }
    }

    pub fn function_type(&mut self) -> Result<(Vec<Type>, Vec<Type>)> {
        let args = self.list("()", Self::ty)?;
        self.expect("->")?;
        Ok((args, self.result_types()?))
    }

    pub fn dtype(&mut self) -> Result<DType> {
        if self.eat_word("complex") {
            self.expect("<")?;
            let Some(dtype) = dtype_named(self.peek_word()).and_then(DType::complex) else {
                return self.expected("f16, bf16, f32 or f64");
            };
            return self.word().and_then(|_| self.expect(">")).map(|()| dtype);
        }
        match dtype_named(self.peek_word()) {
            Some(dtype) => self.word().map(|_| dtype),
            None if self.reads_tensorflow => self.expected("a type that TensorFlow has"),
            None => self.expected("a StableHLO type"),
        }
    }

    fn dialect_type(&mut self) -> Result<Type> {
        match self.sigil_name(b'!')? {
            "!stablehlo.token" => Ok(Type::Token),
            "!stablehlo.future" => self.list("<>", Self::ty).map(Type::Future),
            name if name.starts_with("!stablehlo.") => bail!(Invalid, "{name} is not a StableHLO type"),
            name if self.reads_tensorflow
                && let Some(("!tf_type" | "!tf", mnemonic)) = name.split_once('.') =>
            {
                self.tensorflow_type(mnemonic)
            }
            name if name.contains('.') || self.peek() == b'<' => self.with_parameters(name).map(Type::Opaque),
            alias => self.through_alias(alias, Self::ty),
        }
    }

    fn shaped_type(&mut self) -> Result<Type> {
        let is_buffer = self.word()? == "memref";
        self.expect("<")?;
        let is_unranked = !is_buffer && self.eat("*") && self.eat("x");
        let mut shape = Vec::new();
        while !is_unranked && (self.peek().is_ascii_digit() || self.peek() == b'?') {
            if shape.len() == MAX_RANK {
                bail!(Limit, "this tensor's rank is over the limit of {MAX_RANK}");
            }
            shape.push(self.size()?.map_or(Dim::Unknown, Dim::Static));
            self.expect("x")?;
        }
        if self.reads_tensorflow
            && !is_buffer
            && let Some(ty) = self.tensor_of_dialect_type((!is_unranked).then_some(&shape))?
        {
            return Ok(ty);
        }
        let mut tensor = TensorType { shape, ..self.element_type()? };
        if !is_buffer && self.eat(",") {
            tensor.bounds = self.bounds()?;
        }
        self.expect(">")?;
        Ok(match (is_buffer, is_unranked) {
            (true, _) => Type::Buffer(tensor),
            (_, true) => Type::Unranked(tensor),
            _ => Type::Tensor(tensor),
        })
    }

    /// A decimal size, or `None` for `?`.
    pub fn size(&mut self) -> Result<Option<i64>> {
        if self.eat("?") {
            return Ok(None);
        }
        let digits = &self.rest()[..self.span(0, |byte| byte.is_ascii_digit())];
        let Ok(size) = digits.parse() else { return self.expected("a size that fits in 63 bits") };
        self.advance(digits.len());
        Ok(Some(size))
    }

    fn bounds(&mut self) -> Result<Vec<Option<i64>>> {
        match self.sigil_name(b'#')? {
            "#stablehlo.bounds" => self.list("<>", Self::size),
            "#stablehlo.type_extensions" => {
                ["<", "bounds", "="].into_iter().try_for_each(|token| self.expect(token))?;
                let bounds = self.list("[]", Self::size)?;
                self.expect(">").map(|()| bounds)
            }
            name if name.contains('.') => bail!(Unsupported, "the tensor encoding {name} is not supported"),
            alias => self.through_alias(alias, Self::bounds),
        }
    }

    /// An element type, as a scalar's tensor type.
    fn element_type(&mut self) -> Result<TensorType> {
        if self.peek() != b'!' {
            return Ok(TensorType::new(self.dtype()?, []));
        }
        match self.sigil_name(b'!')? {
            "!quant.uniform" => self.quantized_type(),
            name if name == DType::String.mlir_name() => Ok(TensorType::new(DType::String, [])),
            name if name.contains('.') => bail!(Unsupported, "tensors of {name} are not supported"),
            alias => self.through_alias(alias, Self::element_type),
        }
    }

    fn quantized_type(&mut self) -> Result<TensorType> {
        self.expect("<")?;
        let storage = self.peek_word();
        let bits = storage.trim_start_matches(['s', 'u', 'i']).parse().ok().filter(|&bits| bits <= 32);
        let Some(dtype) = bits.and_then(|bits| DType::integer(!storage.starts_with('u'), bits)) else {
            return self.expected("an integer storage type of up to 32 bits");
        };
        self.word()?;
        let mut storage_min = dtype.int_range().0 as i64;
        let mut storage_max = dtype.int_range().1 as i64;
        if self.eat("<") {
            storage_min = self.integer()?;
            self.expect(":")?;
            storage_max = self.integer()?;
            self.expect(">")?;
        }
        self.expect(":")?;
        let expressed = self.dtype()?;
        let axis = if self.eat(":") { Some(self.integer()?) } else { None };
        self.expect(",")?;
        let parameter = |p: &mut Self| {
            Ok((f64::from_bits(p.scalar_bits(DType::F64)?), if p.eat(":") { p.integer::<i64>()? } else { 0 }))
        };
        let parameters = if axis.is_some() { self.list("{}", parameter)? } else { vec![parameter(self)?] };
        self.expect(">")?;
        let (scales, zero_points) = parameters.into_iter().unzip();
        let quantization = Quantization { expressed, axis, scales, zero_points, storage_min, storage_max };
        Ok(TensorType { quantization: Some(Arc::new(quantization)), ..TensorType::new(dtype, []) })
    }
}
