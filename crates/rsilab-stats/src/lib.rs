//! Contrasts between arms, with lineages and families as crossed samples.
