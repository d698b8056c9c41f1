//! Numbers and whole tensors as text.

use super::call::{Call, Kernel, Outputs, kernel, within_limit};
use crate::error::Result;
use crate::tensor::{Class, DType, StringList, Tensor};

pub const KERNELS: &[Kernel] = &[kernel("AsString", as_string), kernel("StringFormat", format)];

/// TensorFlow's own limit on a width, which also serves for a precision.
const MOST_DIGITS: i64 = 1_000_000;

/// `printf`'s `f`, `e` and `g`.
#[derive(Clone, Copy)]
enum Notation {
    Fixed,
    Scientific,
    Shortest,
}

/// One conversion of `printf`.
struct Conversion {
    /// One of its flags, or 0.
    flag: u8,
    width: usize,
    precision: Option<usize>,
    notation: Notation,
}

impl Conversion {
    /// Six significant digits, as C++ streams write a float.
    const STREAM: Self = Self { flag: 0, width: 0, precision: None, notation: Notation::Shortest };

    fn of(call: &Call) -> Result<Self> {
        let [width, precision] = [call.int("width")?, call.int("precision")?];
        ensure!(width.max(precision) <= MOST_DIGITS, "the width or the precision is over {MOST_DIGITS}");
        let flag = match call.bytes("fill")? {
            [] => 0,
            &[flag] if b" +-0#".contains(&flag) => flag,
            _ => bail!(Invalid, "`fill` is none of ` `, `+`, `-`, `0` and `#`"),
        };
        let notation = match (call.flag("scientific")?, call.flag("shortest")?) {
            (false, false) => Notation::Fixed,
            (true, false) => Notation::Scientific,
            (false, true) => Notation::Shortest,
            (true, true) => bail!(Invalid, "the notation is both scientific and shortest"),
        };
        Ok(Self { flag, width: width.max(0) as usize, precision: usize::try_from(precision).ok(), notation })
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self.flag {
            _ if is_negative => "-",
            b'+' => "+",
            b' ' => " ",
            _ => "",
        }
    }

    fn padded(&self, sign: &str, digits: &[u8], takes_zeros: bool) -> Vec<u8> {
        let missing = self.width.saturating_sub(sign.len() + digits.len());
        match self.flag {
            b'-' => [sign.as_bytes(), digits, &b" ".repeat(missing)].concat(),
            b'0' if takes_zeros => [sign.as_bytes(), &b"0".repeat(missing), digits].concat(),
            _ => [&b" ".repeat(missing), sign.as_bytes(), digits].concat(),
        }
    }

    fn float(&self, value: f64) -> Vec<u8> {
        let digits = match value {
            _ if value.is_nan() => "nan".into(),
            _ if value.is_infinite() => "inf".into(),
            _ => self.digits(value.abs()),
        };
        self.padded(self.sign(value.is_sign_negative()), digits.as_bytes(), value.is_finite())
    }

    fn digits(&self, value: f64) -> String {
        let precision = self.precision.unwrap_or(6);
        let (mut mantissa, exponent) = match self.notation {
            Notation::Fixed => (fixed(value, precision), None),
            Notation::Scientific => scientific(value, precision),
            Notation::Shortest => match scientific(value, precision.max(1) - 1) {
                (_, Some(exponent)) if (-4..precision.max(1) as i64).contains(&exponent) => {
                    (fixed(value, (precision.max(1) as i64 - 1 - exponent) as usize), None)
                }
                long => long,
            },
        };
        match (self.flag == b'#', mantissa.contains('.'), self.notation) {
            (true, false, _) => mantissa.push('.'),
            (false, true, Notation::Shortest) => {
                mantissa.truncate(mantissa.trim_end_matches('0').trim_end_matches('.').len())
            }
            _ => {}
        }
        match exponent {
            Some(exponent) => format!("{mantissa}e{exponent:+03}"),
            None => mantissa,
        }
    }
}

/// Past this many places a double has only zeros, and Rust's formatter refuses a far larger precision.
const EXACT_PLACES: usize = 1100;

fn fixed(value: f64, places: usize) -> String {
    format!("{value:.*}", places.min(EXACT_PLACES)) + &"0".repeat(places.saturating_sub(EXACT_PLACES))
}

fn scientific(value: f64, places: usize) -> (String, Option<i64>) {
    let text = format!("{value:.*e}", places.min(EXACT_PLACES));
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.to_owned() + &"0".repeat(places.saturating_sub(EXACT_PLACES)), exponent.parse().ok())
}

fn as_string(call: &Call) -> Outputs {
    let input = call.operand(0)?;
    let style = Conversion::of(call)?;
    let texts = match input.dtype().class() {
        _ if input.dtype() == DType::String => {
            let most = style.precision.filter(|_| style.width > 0).unwrap_or(usize::MAX);
            StringList::of(call.strings(0)?.iter().map(|text| style.padded("", &text[..text.len().min(most)], false)))
        }
        Class::Bool => StringList::of(input.to_ints().into_iter().map(|value| (value != 0).to_string())),
        Class::Signed => StringList::of(
            input
                .to_ints()
                .into_iter()
                .map(|value| style.padded(style.sign(value < 0), value.unsigned_abs().to_string().as_bytes(), true)),
        ),
        Class::Unsigned => StringList::of(
            input.to_ints().into_iter().map(|value| style.padded("", (value as u64).to_string().as_bytes(), true)),
        ),
        Class::Float => StringList::of(signed_floats(input).into_iter().map(|value| style.float(value))),
        Class::Complex => StringList::of(
            input
                .to_complex()
                .into_iter()
                .map(|value| [&b"("[..], &style.float(value.re), b",", &style.float(value.im), b")"].concat()),
        ),
    };
    Ok(vec![texts?.into_tensor(input.shape())?])
}

/// The elements, of which a NaN keeps its sign, as that is printed.
fn signed_floats(tensor: &Tensor) -> Vec<f64> {
    let is_negative = tensor.as_bytes().chunks_exact(tensor.dtype().size()).map(|bytes| bytes[bytes.len() - 1] >= 0x80);
    let signed = |(value, is_negative): (f64, bool)| match value.is_nan() {
        true => value.copysign(if is_negative { -1.0 } else { 1.0 }),
        false => value,
    };
    tensor.to_floats().into_iter().zip(is_negative).map(signed).collect()
}

fn format(call: &Call) -> Outputs {
    let template = call.bytes("template")?;
    let placeholder = call.bytes("placeholder")?;
    let edge = usize::try_from(call.int("summarize")?).unwrap_or(usize::MAX);
    let places: Vec<usize> = memchr::memmem::find_iter(template, placeholder).collect();
    ensure!(
        places.len() == call.operands.len(),
        "{} placeholders stand for {} tensors",
        places.len(),
        call.operands.len()
    );
    let mut out = StringList::default();
    let mut start = 0;
    for (place, tensor) in places.into_iter().zip(call.operands) {
        out.write(&template[start..place])?;
        let edge = if tensor.is_empty() { 0 } else { edge };
        let shown = tensor
            .shape()
            .iter()
            .try_fold(1usize, |count, &size| count.checked_mul(size.clamp(1, edge.saturating_mul(2).max(1))));
        within_limit(shown, "elements to print")?;
        // Of booleans, TensorFlow prints not even the brackets if it shows none.
        if edge > 0 || tensor.dtype() != DType::Bool {
            summarize(tensor, 0, 0, edge, &mut out)?;
        }
        start = place + placeholder.len();
    }
    out.write(&template[start..])?;
    out.end_string()?;
    Ok(vec![out.into_tensor([])?])
}

/// Writes the part of a tensor at `position` among its first `axis` axes, with `edge` items at each end of a long axis.
fn summarize(tensor: &Tensor, axis: usize, position: usize, edge: usize, out: &mut StringList) -> Result<()> {
    let Some(&size) = tensor.shape().get(axis) else { return out.write(&element(tensor, position)?) };
    let inner_axes = tensor.shape().len() - axis - 1;
    let gap = if inner_axes == 0 { " ".into() } else { "\n".repeat(inner_axes) + &" ".repeat(axis + 1) };
    let head = size.min(edge);
    let tail = size.saturating_sub(edge).max(head);
    out.write(b"[")?;
    for index in 0..head {
        out.write(if index > 0 { gap.as_bytes() } else { b"" })?;
        summarize(tensor, axis + 1, position * size + index, edge, out)?;
    }
    if tail > head {
        out.write(format!("{gap}...").as_bytes())?;
    }
    for index in tail..size {
        out.write(gap.as_bytes())?;
        summarize(tensor, axis + 1, position * size + index, edge, out)?;
    }
    out.write(b"]")
}

fn element(tensor: &Tensor, position: usize) -> Result<Vec<u8>> {
    let value = tensor.element(position);
    Ok(match value.dtype().class() {
        _ if value.dtype() == DType::String => c_literal(value.string_list()?.get(0)),
        Class::Bool | Class::Signed => value.to_ints()[0].to_string().into(),
        Class::Unsigned => (value.to_ints()[0] as u64).to_string().into(),
        Class::Float => round_trip(value.to_floats()[0], value.dtype()),
        Class::Complex => bail!(Unsupported, "a {} tensor is not printed", value.dtype()),
    })
}

/// With the fewer of two numbers of digits if that reads back as the value.
fn round_trip(value: f64, dtype: DType) -> Vec<u8> {
    let with = |digits| Conversion { precision: Some(digits), ..Conversion::STREAM }.float(value);
    let (short, long) = if dtype == DType::F64 { (with(15), with(17)) } else { (with(6), with(9)) };
    let text = String::from_utf8_lossy(&short);
    let is_exact = if dtype == DType::F64 { text.parse() == Ok(value) } else { text.parse() == Ok(value as f32) };
    if is_exact { short } else { long }
}

fn c_literal(string: &[u8]) -> Vec<u8> {
    let escaped = string.iter().flat_map(|&byte| match byte {
        b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' => byte.escape_ascii().collect(),
        ..b' ' | 0x7f => format!("\\{byte:03o}").into_bytes(),
        _ => vec![byte],
    });
    [b'"'].into_iter().chain(escaped).chain([b'"']).collect()
}
