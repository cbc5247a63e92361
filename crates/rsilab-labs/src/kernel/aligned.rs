//! Numbers that start on a cache line. A vector that straddles two lines costs twice as much to load or store.

use std::ops::{Deref, DerefMut};

use super::Scalar;

/// The widest vector, in numbers. Every table is a multiple of it long.
pub(crate) const BLOCK: usize = 32;

#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
struct Block<S>([S; BLOCK]);

#[derive(Clone, Debug)]
pub(super) struct Aligned<S>(Vec<Block<S>>);

impl<S: Scalar> Aligned<S> {
    pub fn filled(length: usize, value: S) -> Self {
        const { assert!(size_of::<Block<S>>() == BLOCK * size_of::<S>()) };
        Self(vec![Block([value; BLOCK]); length.div_ceil(BLOCK)])
    }
}

#[allow(unsafe_code)]
impl<S> Deref for Aligned<S> {
    type Target = [S];

    #[inline(always)]
    fn deref(&self) -> &[S] {
        // SAFETY: `filled`, the only constructor, asserts that a block has no padding, so the blocks are one array.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() * BLOCK) }
    }
}

#[allow(unsafe_code)]
impl<S> DerefMut for Aligned<S> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [S] {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() * BLOCK) }
    }
}
