//! How a view is declared, and how its fields turn into attributes and back.

use crate::ir::op_attrs::{Absent, Kind};
use crate::ir::{Attr, Attrs, OpKind, Type};
use crate::tensor::{DType, Tensor};

/// Declares a struct with a field for each attribute, and a constant for each attribute's name.
///
/// `for` lists the ops that have the view. The first must have all of its attributes in the op table, or this does not
/// compile. A field of an absent attribute has the value after `or`, or else its type's default.
macro_rules! view {
    ($(#[$doc:meta])* $view:ident for $first:ident $(| $other:ident)* {
        $($(#[$field_doc:meta])* $field:ident: $type:ty, $constant:ident = $name:literal $(or $absent:expr)?;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $view {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        // Every view has the whole interface, whether or not its op is both read and built today.
        #[allow(dead_code)]
        impl $view {
            $(pub const $constant: &str = $name;)*

            pub fn of(op: &$crate::ir::Op) -> Self {
                use $crate::ir::OpKind;
                debug_assert!(
                    matches!(op.kind, OpKind::$first $(| OpKind::$other)*),
                    "{} has no {}", op.name(), stringify!($view)
                );
                Self {
                    $($field: super::define::Field::read(&op.attrs, $name)$(.or(Some($absent)))?.unwrap_or_default(),)*
                }
            }

            pub fn attrs(&self) -> $crate::ir::Attrs {
                self.added_to($crate::ir::Attrs::new())
            }

            /// `attrs`, with this view's attributes in place of those of the same names.
            pub fn added_to(&self, mut attrs: $crate::ir::Attrs) -> $crate::ir::Attrs {
                $(super::define::write(&mut attrs, $crate::ir::OpKind::$first, $name, &self.$field);)*
                attrs
            }
        }

        $(const _: &str = super::define::declared($crate::ir::OpKind::$first, $name);)*
    };
}

/// Declares an enum for one of StableHLO's, whose name and cases it has in [`crate::ir::op_attrs::ENUMS`].
macro_rules! choice {
    ($(#[$doc:meta])* $enum:ident = $name:literal { $($(#[$case_doc:meta])* $case:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $enum {
            $($(#[$case_doc])* $case,)*
        }

        impl super::define::Field for $enum {
            fn read(attrs: &$crate::ir::Attrs, name: &str) -> Option<Self> {
                match attrs.str(name)? {
                    $($text => Some(Self::$case),)*
                    _ => None,
                }
            }

            fn to_attr(&self, _: $crate::ir::op_attrs::Kind) -> Option<$crate::ir::Attr> {
                Some($crate::ir::Attr::Enum($name, match self { $(Self::$case => $text,)* }))
            }
        }

        const _: () = assert!(super::define::are_cases($name, &[$($text),*]), "the op table has other cases");
    };
}

/// `name`, which the op table must list for `kind`. In a constant, a misspelt name stops the build.
pub const fn declared(kind: OpKind, name: &'static str) -> &'static str {
    let mut attrs = kind.spec().attrs;
    while let [attr, rest @ ..] = attrs {
        if is_same(attr.name, name) {
            return name;
        }
        attrs = rest;
    }
    panic!("the op table has no such attribute for this op")
}

/// Whether `cases` are those of the enum `name`, in order.
pub const fn are_cases(name: &str, mut cases: &[&str]) -> bool {
    let mut enums = crate::ir::op_attrs::ENUMS;
    let mut known = loop {
        match enums {
            [(own, known), ..] if is_same(own, name) => break *known,
            [_, rest @ ..] => enums = rest,
            [] => return false,
        }
    };
    loop {
        match (known, cases) {
            ([unused, rest @ ..], _) if unused.is_empty() => known = rest,
            ([a, known_rest @ ..], [b, rest @ ..]) if is_same(a, b) => (known, cases) = (known_rest, rest),
            _ => return known.is_empty() && cases.is_empty(),
        }
    }
}

/// `==`, which constants cannot use on text.
const fn is_same(a: &str, b: &str) -> bool {
    let mut a = a.as_bytes();
    let mut b = b.as_bytes();
    loop {
        match (a, b) {
            ([x, a_rest @ ..], [y, b_rest @ ..]) if *x == *y => (a, b) = (a_rest, b_rest),
            _ => return a.is_empty() && b.is_empty(),
        }
    }
}

/// Sets an attribute of an op of this `kind`, or leaves it out if that says the same.
pub fn write<F: Field>(attrs: &mut Attrs, kind: OpKind, name: &'static str, field: &F) {
    let spec = kind.spec().attr(name).expect("a view's names are checked as it is compiled");
    let is_left_out = |value: &Attr| match (spec.absent, value) {
        // A window's list is written as it is given, so that inference checks its length.
        (Absent::PerWindowAxis(_), Attr::Ints(list)) => list.is_empty(),
        (Absent::PerWindowAxis(_), Attr::Dense(table)) => table.count() == 0,
        _ => !F::IS_OPTION && spec.is_default(value),
    };
    match field.to_attr(spec.kind).filter(|value| !is_left_out(value)) {
        Some(value) => attrs.set(name, value),
        None => drop(attrs.remove(name)),
    }
}

/// A type that a view's field can have.
pub trait Field: Sized {
    /// An `Option` says itself whether the attribute is there.
    const IS_OPTION: bool = false;

    fn read(attrs: &Attrs, name: &str) -> Option<Self>;

    /// `None` if there is nothing to write.
    fn to_attr(&self, kind: Kind) -> Option<Attr>;
}

/// Implements [`Field`] from the bodies of its two methods.
macro_rules! fields {
    ($($type:ty: |$attrs:ident, $name:ident| $read:expr, |$this:ident, $kind:pat_param| $write:expr;)*) => {$(
        impl Field for $type {
            fn read($attrs: &Attrs, $name: &str) -> Option<Self> {
                $read
            }

            fn to_attr(&$this, $kind: Kind) -> Option<Attr> {
                Some($write)
            }
        }
    )*};
}

fields! {
    bool: |attrs, name| attrs.get(name).map(|_| attrs.flag(name)), |self, _| Attr::Bool(*self);
    i64: |attrs, name| attrs.int(name), |self, kind| Attr::Int(*self, number_type(kind));
    usize: |attrs, name| Some(attrs.int(name)? as usize), |self, kind| Attr::Int(*self as i64, number_type(kind));
    f64: |attrs, name| attrs.float(name), |self, kind| Attr::float(*self, number_type(kind));
    String: |attrs, name| Some(attrs.str(name)?.to_owned()), |self, kind| match kind {
        Kind::Symbol => Attr::Symbol(self.as_str().into()),
        _ => Attr::from(self.as_str()),
    };
    Vec<i64>: |attrs, name| attrs.ints(name), |self, _| Attr::Ints(self.clone());
    Vec<usize>:
        |attrs, name| Some(attrs.ints(name)?.into_iter().map(|value| value as usize).collect()),
        |self, _| Attr::from(&self[..]);
    Vec<bool>:
        |attrs, name| Some(attrs.ints(name)?.into_iter().map(|value| value != 0).collect()),
        |self, _| Attr::Bools(self.clone());
    Vec<[i64; 2]>:
        |attrs, name| Some(attrs.ints(name)?.as_chunks().0.to_vec()),
        |self, _| Tensor::from_ints(DType::I64, [self.len(), 2], self.as_flattened()).into();
    Vec<Attr>:
        |attrs, name| if let Attr::Array(items) = attrs.get(name)? { Some(items.clone()) } else { None },
        |self, _| Attr::Array(self.clone());
    DType:
        |attrs, name| if let Attr::Type(Type::Scalar(dtype)) = attrs.get(name)? { Some(*dtype) } else { None },
        |self, _| Attr::Type(Type::Scalar(*self));
    Attr: |attrs, name| attrs.get(name).cloned(), |self, _| self.clone();
    Attrs: |attrs, name| attrs.dict(name).cloned(), |self, _| Attr::Dict(self.clone());
}

impl<T: Field> Field for Option<T> {
    const IS_OPTION: bool = true;

    fn read(attrs: &Attrs, name: &str) -> Option<Self> {
        Some(T::read(attrs, name))
    }

    fn to_attr(&self, kind: Kind) -> Option<Attr> {
        self.as_ref()?.to_attr(kind)
    }
}

fn number_type(kind: Kind) -> DType {
    if let Kind::Int(dtype) | Kind::Float(dtype) = kind { dtype } else { DType::I64 }
}
