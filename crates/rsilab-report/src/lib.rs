//! Reports and exports, from events and claims alone.
