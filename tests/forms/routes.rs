//! The graph of a body has every route that the body can take.
