//! Lanes of 16 and 32 bits in AVX-512 and AVX2.
//!
//! Invariant: the two vector types are chosen only by `run_avx512` and `run_avx2`, which run only where their
//! instructions exist. Every `unsafe` block here rests on that.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use super::{Lanes, Operation, Scalar, Tables};

#[target_feature(enable = "avx512f,avx512bw")]
pub(super) fn run_avx512<S: Scalar, O: Operation>(operation: O, tables: &mut Tables<S>) -> O::Output {
    operation.run::<S, S::Avx512>(tables)
}

#[target_feature(enable = "avx2")]
pub(super) fn run_avx2<S: Scalar, O: Operation>(operation: O, tables: &mut Tables<S>) -> O::Output {
    operation.run::<S, S::Avx2>(tables)
}

#[derive(Clone, Copy)]
pub(crate) struct Avx512(__m512i);

#[derive(Clone, Copy)]
pub(crate) struct Avx2(__m256i);

/// Implements the lanes from instructions; the last three methods are given as expressions over raw vectors.
macro_rules! lanes {
    (
        $vector:ident<$number:ty>, $load:ident, $store:ident, $splat:ident,
        $($method:ident: $instruction:ident),+;
        even: |$low:ident, $high:ident| $even:expr,
        if_less: |$left:ident, $right:ident, $then:ident, $otherwise:ident| $if_less:expr,
        least: |$all:ident| $least:expr
    ) => {
        impl Lanes<$number> for $vector {
            const WIDTH: usize = size_of::<Self>() / size_of::<$number>();

            #[inline(always)]
            fn load(numbers: &[$number]) -> Self {
                // SAFETY: the instruction exists (see the invariant), and the slice is checked to hold a whole vector.
                Self(unsafe { $load(numbers[..<Self as Lanes<$number>>::WIDTH].as_ptr().cast()) })
            }

            #[inline(always)]
            fn store(self, numbers: &mut [$number]) {
                // SAFETY: the instruction exists (see the invariant), and the slice is checked to hold a whole vector.
                unsafe { $store(numbers[..<Self as Lanes<$number>>::WIDTH].as_mut_ptr().cast(), self.0) }
            }

            #[inline(always)]
            fn splat(value: i32) -> Self {
                // SAFETY: the instruction exists (see the invariant).
                Self(unsafe { $splat(value as $number) })
            }

            $(
                #[inline(always)]
                fn $method(self, other: Self) -> Self {
                    // SAFETY: the instruction exists (see the invariant).
                    Self(unsafe { $instruction(self.0, other.0) })
                }
            )+

            #[inline(always)]
            fn load_even(numbers: &[$number]) -> Self {
                let ($low, $high) = (Self::load(numbers).0, Self::load(&numbers[<Self as Lanes<$number>>::WIDTH..]).0);
                // SAFETY: the instructions exist (see the invariant), and touch no memory.
                Self(unsafe { $even })
            }

            #[inline(always)]
            fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
                let ($left, $right, $then, $otherwise) = (self.0, other.0, then.0, otherwise.0);
                // SAFETY: the instructions exist (see the invariant), and touch no memory.
                Self(unsafe { $if_less })
            }

            #[inline(always)]
            fn least(self) -> $number {
                let $all = self.0;
                // SAFETY: the instructions exist (see the invariant; AVX-512 F includes AVX2), and touch no memory.
                unsafe { $least }
            }
        }
    };
}

#[inline(always)]
fn even_places<S: Scalar>() -> __m512i
where
    Avx512: Lanes<S>,
{
    Avx512::load(&std::array::from_fn::<S, 32, _>(|lane| S::wrap(2 * lane as i32))).0
}

/// AVX2 packs within each half of a vector, so the quarters come out in the order 0, 2, 1, 3.
const QUARTERS: i32 = 0b11_01_10_00;

lanes! {
    Avx512<i16>, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_set1_epi16,
    add: _mm512_add_epi16, sub: _mm512_sub_epi16, mul: _mm512_mullo_epi16, min: _mm512_min_epi16, max: _mm512_max_epi16;
    even: |low, high| _mm512_permutex2var_epi16(low, even_places::<i16>(), high),
    if_less: |a, b, then, otherwise| _mm512_mask_blend_epi16(_mm512_cmplt_epi16_mask(a, b), otherwise, then),
    least: |all| Avx2(_mm256_min_epi16(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64::<1>(all))).least()
}

lanes! {
    Avx512<i32>, _mm512_loadu_si512, _mm512_storeu_si512, _mm512_set1_epi32,
    add: _mm512_add_epi32, sub: _mm512_sub_epi32, mul: _mm512_mullo_epi32, min: _mm512_min_epi32, max: _mm512_max_epi32;
    even: |low, high| _mm512_permutex2var_epi32(low, even_places::<i32>(), high),
    if_less: |a, b, then, otherwise| _mm512_mask_blend_epi32(_mm512_cmplt_epi32_mask(a, b), otherwise, then),
    least: |all| _mm512_reduce_min_epi32(all)
}

lanes! {
    Avx2<i16>, _mm256_loadu_si256, _mm256_storeu_si256, _mm256_set1_epi16,
    add: _mm256_add_epi16, sub: _mm256_sub_epi16, mul: _mm256_mullo_epi16, min: _mm256_min_epi16, max: _mm256_max_epi16;
    even: |low, high| {
        let even = _mm256_set1_epi32(0xffff);
        _mm256_permute4x64_epi64::<QUARTERS>(_mm256_packus_epi32(_mm256_and_si256(low, even), _mm256_and_si256(high, even)))
    },
    if_less: |a, b, then, otherwise| _mm256_blendv_epi8(otherwise, then, _mm256_cmpgt_epi16(b, a)),
    least: |all| {
        let half = _mm_min_epi16(_mm256_castsi256_si128(all), _mm256_extracti128_si256::<1>(all));
        // The instruction compares without sign; inverting the top bit maps the one order to the other.
        _mm_cvtsi128_si32(_mm_minpos_epu16(_mm_xor_si128(half, _mm_set1_epi16(i16::MIN)))) as i16 ^ i16::MIN
    }
}

lanes! {
    Avx2<i32>, _mm256_loadu_si256, _mm256_storeu_si256, _mm256_set1_epi32,
    add: _mm256_add_epi32, sub: _mm256_sub_epi32, mul: _mm256_mullo_epi32, min: _mm256_min_epi32, max: _mm256_max_epi32;
    even: |low, high| {
        let packed = _mm256_shuffle_ps::<0b10_00_10_00>(_mm256_castsi256_ps(low), _mm256_castsi256_ps(high));
        _mm256_permute4x64_epi64::<QUARTERS>(_mm256_castps_si256(packed))
    },
    if_less: |a, b, then, otherwise| _mm256_blendv_epi8(otherwise, then, _mm256_cmpgt_epi32(b, a)),
    least: |all| {
        let half = _mm_min_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256::<1>(all));
        let quarter = _mm_min_epi32(half, _mm_shuffle_epi32::<0b11_10>(half));
        _mm_cvtsi128_si32(_mm_min_epi32(quarter, _mm_shuffle_epi32::<0b01>(quarter)))
    }
}
