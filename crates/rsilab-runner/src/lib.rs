//! The broker, the arms, a study's phases and replay.
