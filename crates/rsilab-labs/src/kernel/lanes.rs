//! What the kernels need of a vector, and a portable one. All arithmetic wraps.

use std::array::from_fn;

pub(crate) trait Scalar: Copy + Ord + Into<i32> {
    const MIN: Self;
    const MAX: Self;
    #[cfg(target_arch = "x86_64")]
    type Avx512: Lanes<Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx2: Lanes<Self>;

    /// Keeps the low bits.
    fn wrap(value: i32) -> Self;
}

macro_rules! scalar {
    ($($number:ty),+) => {$(
        impl Scalar for $number {
            const MIN: Self = Self::MIN;
            const MAX: Self = Self::MAX;
            #[cfg(target_arch = "x86_64")]
            type Avx512 = super::x86::Avx512;
            #[cfg(target_arch = "x86_64")]
            type Avx2 = super::x86::Avx2;

            #[inline(always)]
            fn wrap(value: i32) -> Self {
                value as Self
            }
        }
    )+};
}
scalar!(i16, i32);

/// Every method must be inlined, or it would be compiled without its caller's instruction set.
pub(crate) trait Lanes<S: Scalar>: Copy {
    const WIDTH: usize;

    /// The first `WIDTH` numbers.
    fn load(numbers: &[S]) -> Self;
    fn store(self, numbers: &mut [S]);
    /// The numbers at even places among the first `2 · WIDTH`.
    fn load_even(numbers: &[S]) -> Self;
    fn splat(value: i32) -> Self;
    fn add(self, other: Self) -> Self;
    fn sub(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// Lane by lane, `then` where `self < other`, and `otherwise` elsewhere.
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// The least of all lanes.
    fn least(self) -> S;
}

#[derive(Clone, Copy)]
pub(crate) struct Array<S, const WIDTH: usize>([S; WIDTH]);

impl<S: Scalar, const WIDTH: usize> Array<S, WIDTH> {
    #[inline(always)]
    fn with(mut self, other: Self, operation: impl Fn(S, S) -> S) -> Self {
        for lane in 0..WIDTH {
            self.0[lane] = operation(self.0[lane], other.0[lane]);
        }
        self
    }
}

impl<S: Scalar, const WIDTH: usize> Lanes<S> for Array<S, WIDTH> {
    const WIDTH: usize = WIDTH;

    #[inline(always)]
    fn load(numbers: &[S]) -> Self {
        let mut lanes = [S::MIN; WIDTH];
        lanes.copy_from_slice(&numbers[..WIDTH]);
        Self(lanes)
    }

    #[inline(always)]
    fn store(self, numbers: &mut [S]) {
        numbers[..WIDTH].copy_from_slice(&self.0);
        // Without this the compiler vectorises the loop around the lanes, one gather for each, and not the lanes.
        std::hint::black_box(());
    }

    #[inline(always)]
    fn load_even(numbers: &[S]) -> Self {
        let numbers = &numbers[..2 * WIDTH];
        Self(from_fn(|lane| numbers[2 * lane]))
    }

    #[inline(always)]
    fn splat(value: i32) -> Self {
        Self([S::wrap(value); WIDTH])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.with(other, |a, b| S::wrap(a.into().wrapping_add(b.into())))
    }

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.with(other, |a, b| S::wrap(a.into().wrapping_sub(b.into())))
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        self.with(other, |a, b| S::wrap(a.into().wrapping_mul(b.into())))
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        self.with(other, S::min)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        self.with(other, S::max)
    }

    #[inline(always)]
    fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        Self(from_fn(|lane| {
            std::hint::select_unpredictable(self.0[lane] < other.0[lane], then.0[lane], otherwise.0[lane])
        }))
    }

    #[inline(always)]
    fn least(self) -> S {
        self.0.into_iter().fold(S::MAX, S::min)
    }
}
