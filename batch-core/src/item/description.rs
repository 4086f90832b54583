use std::any::{Any, TypeId, type_name};

/// What is known of a stage before anything runs: its name in the graph, and the resources it needs.
#[derive(Clone, Debug)]
pub struct Description {
    pub(crate) name: String,
    pub(crate) resources: Vec<(TypeId, &'static str)>,
    /// It is a writer that can write everything again, and no trace of the first time remains.
    pub(crate) only_writes_files: bool,
    /// The items that a reader gives, if their type can be examined.
    pub(crate) gives: Option<ItemType>,
    /// The names under which a writer sees the values of an item, if that is of its type.
    pub(crate) field_names: fn(&dyn Any) -> Option<Vec<String>>,
}

/// What `Deserialize` tells of an item type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ItemType {
    /// The names that it reads, if it is a struct.
    pub fields: fn() -> Option<&'static [&'static str]>,
    /// An item with made-up values.
    pub example: fn() -> Option<Box<dyn Any>>,
}

impl Description {
    /// A stage with this name and no needs.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            resources: Vec::new(),
            only_writes_files: false,
            gives: None,
            field_names: |_| None,
        }
    }

    /// A stage named after a type, without its module and parameters.
    pub fn of<T: ?Sized>() -> Self {
        let path = type_name::<T>().split('<').next().unwrap_or_default();
        Self::new(path.rsplit("::").next().unwrap_or(path))
    }

    /// Declares a resource, so that a launch without it is refused before the first step.
    #[must_use]
    pub fn needs<R: 'static>(mut self) -> Self {
        self.resources.push((TypeId::of::<R>(), type_name::<R>()));
        self
    }

    /// One stage made of two.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.name = format!("{} + {}", self.name, other.name);
        self.resources.extend(other.resources);
        self.only_writes_files &= other.only_writes_files;
        self
    }
}
