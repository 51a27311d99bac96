//! Asks serde for the field names of a type and of the types inside it.
//!
//! A derived `Deserialize` passes its fields, in order, to `deserialize_struct`. The probe here is
//! a deserialiser that leads a type down one path of fields and variants, notes the list that it
//! is given at the end, and fails. It cannot see into flattened fields, or into enums that are
//! untagged or internally tagged, since serde buffers those first.

use std::cell::Cell;
use std::collections::{HashSet, VecDeque};
use std::iter::once;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, IntoDeserializer,
    VariantAccess, Visitor,
};

pub(super) type FieldList = &'static [&'static str];

/// How many lists, maps and options a path may lead through. A type can hold itself in these
/// alone, and would then never come to a struct.
const MAX_WRAPPERS: usize = 64;

/// The fields of each struct, and the variants of each enum, that `T` is made of.
pub(super) fn of<T: DeserializeOwned>() -> Vec<FieldList> {
    let (mut lists, mut seen) = (Vec::new(), HashSet::new());
    let mut paths = VecDeque::from([Vec::new()]);
    while let Some(path) = paths.pop_front() {
        let found = Cell::new(None);
        T::deserialize(Probe { path: &path, wrappers: 0, found: &found }).ok();
        if let Some(Found { names, visitor }) = found.get()
            && seen.insert((visitor, names))
        {
            lists.push(names);
            paths.extend(names.iter().map(|name| [&path[..], &[*name]].concat()));
        }
    }
    lists
}

#[derive(Clone, Copy)]
struct Found {
    names: FieldList,
    /// The name of the visitor's type, which tells `Page<A>` from `Page<B>`.
    visitor: &'static str,
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    /// The fields and variants that are still to be entered.
    path: &'a [&'static str],
    wrappers: usize,
    found: &'a Cell<Option<Found>>,
}

impl Probe<'_> {
    /// The next name on the path, with the probe for its value. At the path's end it fails.
    fn enter<V>(self, names: FieldList) -> Result<(&'static str, Self), Error> {
        let Some((name, path)) = self.path.split_first() else {
            self.found.set(Some(Found { names, visitor: std::any::type_name::<V>() }));
            return Err(stop());
        };
        Ok((name, Self { path, ..self }))
    }

    fn inside(self) -> Result<Self, Error> {
        let inner = Self { wrappers: self.wrappers + 1, ..self };
        (inner.wrappers <= MAX_WRAPPERS).then_some(inner).ok_or_else(stop)
    }
}

fn stop() -> Error {
    Error::custom("this deserialiser only looks for field names")
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(stop())
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: FieldList,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(once(self.enter::<V>(fields)?)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: FieldList,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (name, content) = self.enter::<V>(variants)?;
        visitor.visit_enum(Variant { name, content })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self.inside()?)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self.inside()?)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(once(self.inside()?)))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(MapDeserializer::new(once(("", self.inside()?))))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The variant of an enum that a path leads into.
struct Variant<'a> {
    name: &'static str,
    content: Probe<'a>,
}

impl<'de, 'a> EnumAccess<'de> for Variant<'a> {
    type Error = Error;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Error> {
        Ok((seed.deserialize(StrDeserializer::new(self.name))?, self.content))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Err(stop())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_seq(visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: FieldList,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_struct("", fields, visitor)
    }
}
