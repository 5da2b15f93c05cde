//! What a row of the table of keys is made of, and the macro that expands the table.

use std::path::Path;

use serde_json::Value as Json;

use super::document::{Node, Problem};
use super::values::Syntax;
use crate::host::Place;
use crate::policy::{CheckpointSetting, Checkpoints, Policy, Sourced};

pub struct Key<Setting> {
    /// Empty at the top level.
    pub table: &'static str,
    pub name: &'static str,
    pub shape: Shape,
    pub about: &'static str,
    /// Reads the value, or one item of it.
    pub read: fn(&Node) -> Result<Setting, Problem>,
    pub schema: fn() -> Json,
    /// For a list that says something even when it is empty.
    pub if_present: Option<fn() -> Setting>,
    /// `None` for a key that is about the file itself.
    pub stored: Option<Stored>,
}

/// A key's side in the policy.
pub struct Stored {
    #[cfg(test)]
    pub field: &'static [&'static str],
    /// The values as a profile spells them, or `None` if the key is not set.
    pub written: fn(&Policy, &Path) -> Option<Vec<Sourced<Json>>>,
    /// What the first policy allows beyond the second.
    pub widenings: fn(&Policy, &Policy, &Place) -> Vec<Sourced<String>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    One,
    List,
    /// A table whose keys the user chooses.
    Map,
}

impl<Setting> Key<Setting> {
    /// Such as `network.allow`.
    pub fn path(&self) -> String {
        if self.table.is_empty() { self.name.into() } else { [self.table, self.name].join(".") }
    }
}

/// A field of the policy. Lists add to what is there; other fields replace it.
pub trait Field {
    type Item;
    const SHAPE: Shape;

    fn merge(&mut self, item: Sourced<Self::Item>);

    /// `None` if it is not set.
    fn items(&self) -> Option<&[Sourced<Self::Item>]>;
}

impl<T> Field for Sourced<T> {
    type Item = T;
    const SHAPE: Shape = Shape::One;

    fn merge(&mut self, item: Self) {
        *self = item;
    }

    fn items(&self) -> Option<&[Self]> {
        Some(std::slice::from_ref(self))
    }
}

impl<T> Field for Option<Sourced<T>> {
    type Item = T;
    const SHAPE: Shape = Shape::One;

    fn merge(&mut self, item: Sourced<T>) {
        *self = Some(item);
    }

    fn items(&self) -> Option<&[Sourced<T>]> {
        self.as_ref().map(std::slice::from_ref)
    }
}

impl<T> Field for Vec<Sourced<T>> {
    type Item = T;
    const SHAPE: Shape = Shape::List;

    fn merge(&mut self, item: Sourced<T>) {
        self.push(item);
    }

    fn items(&self) -> Option<&[Sourced<T>]> {
        (!self.is_empty()).then_some(self)
    }
}

impl<T> Field for Option<Vec<Sourced<T>>> {
    type Item = T;
    const SHAPE: Shape = Shape::List;

    fn merge(&mut self, item: Sourced<T>) {
        self.get_or_insert_default().push(item);
    }

    fn items(&self) -> Option<&[Sourced<T>]> {
        self.as_deref()
    }
}

impl Field for CheckpointSetting {
    type Item = Checkpoints;
    const SHAPE: Shape = Shape::One;

    fn merge(&mut self, item: Sourced<Checkpoints>) {
        self.set(item);
    }

    fn items(&self) -> Option<&[Sourced<Checkpoints>]> {
        self.0.items()
    }
}

pub const fn shape_of<S: Syntax, F: Field>(_field: fn(&Policy) -> &F) -> Shape {
    if S::IS_NAMED { Shape::Map } else { F::SHAPE }
}

/// Defines `Setting` and `ROWS`. A row may end with `first:`, which clears what a new value
/// displaces, and with `if_present:`.
macro_rules! keys {
    ($([$table:literal] $(
        $name:literal: $variant:ident($syntax:ty) => $($field:ident).+, $trust:expr, $about:literal
        $(, first: $first:expr)? $(, if_present: $present:expr)?;
    )*)*) => {
        /// One thing that a profile or a flag says. A list is a setting for each of its items.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        pub enum Setting {
            /// A key that is there for readers and editors.
            Remark,
            Name(String),
            Description(String),
            /// `extends` is present, perhaps empty.
            OwnParents,
            Extends(String),
            IgnoreLint(String),
            /// An entry of `workspaces`, in the personal file.
            ListedWorkspace(PathSpec),
            /// `commands.allow` is present, perhaps empty.
            OnlyListedCommands,
            $($($variant(<$syntax as Syntax>::Value),)*)*
        }

        impl Setting {
            /// Its table and key, if it fills a field of the policy.
            pub fn key(&self) -> Option<(&'static str, &'static str)> {
                match self {
                    Self::OnlyListedCommands => Some(("commands", "allow")),
                    $($(Self::$variant(_) => Some(($table, $name)),)*)*
                    _ => None,
                }
            }

            pub fn apply(self, policy: &mut Policy, origin: Origin) {
                match self {
                    Self::Remark | Self::Name(_) | Self::Description(_) => {}
                    Self::OwnParents | Self::Extends(_) | Self::IgnoreLint(_) => {}
                    Self::ListedWorkspace(_) => {}
                    Self::OnlyListedCommands => _ = policy.commands.allow.get_or_insert_default(),
                    $($(Self::$variant(value) => {
                        $(
                            let first: fn(&mut Policy, &<$syntax as Syntax>::Value) = $first;
                            first(policy, &value);
                        )?
                        policy.$($field).+.merge(Sourced::new(value, origin));
                    })*)*
                }
            }
        }

        static ROWS: &[Key<Setting>] = &[$($(Key {
            table: $table,
            name: $name,
            shape: shape_of::<$syntax, _>(|policy| &policy.$($field).+),
            about: $about,
            read: |node| <$syntax as Syntax>::read(node).map(Setting::$variant),
            schema: <$syntax as Syntax>::schema,
            if_present: keys!(@optional $(|| $present)?),
            stored: Some(Stored {
                #[cfg(test)]
                field: &[$(stringify!($field)),+],
                written: |policy, cwd| {
                    let items = policy.$($field).+.items()?.iter();
                    let write = <$syntax as Syntax>::write;
                    Some(items.map(|one| one.with(write(&one.value, cwd))).collect())
                },
                widenings: |policy, base, place| $trust(&Comparison {
                    new: policy.$($field).+.items(),
                    old: base.$($field).+.items(),
                    show: <$syntax as Syntax>::describe,
                    base,
                    place,
                }),
            }),
        },)*)*];
    };
    (@optional) => { None };
    (@optional $value:expr) => { Some($value) };
}

pub(super) use keys;
