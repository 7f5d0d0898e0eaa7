//! The indexing family.

pub(crate) const FAMILY: crate::Family = crate::Family { ops: Vec::new, forms: Vec::new };
