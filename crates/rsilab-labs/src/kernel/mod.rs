//! The vector code. It is written once over [`Lanes`], and compiled for each instruction set.

mod aligned;
mod lanes;
mod tables;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;
use std::str::FromStr;

pub(crate) use lanes::Scalar;
use lanes::{Array, Lanes};
pub(crate) use tables::{BestMove, Flip, Load, Tables};

/// An instruction set that this processor has. Only detection makes one, so using it is safe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernel(Instructions);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Instructions {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

/// One pass over the tables, for any width of vector.
pub(crate) trait Operation {
    type Output;

    fn run<S: Scalar, L: Lanes<S>>(self, tables: &mut Tables<S>) -> Self::Output;
}

impl Kernel {
    /// Plain arrays, which the compiler turns into whatever every processor of the target has, such as NEON or SSE2.
    pub const PORTABLE: Self = Self(Instructions::Portable);

    /// Fastest first.
    pub fn available() -> Vec<Self> {
        let sets = [
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx512, is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw")),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx2, is_x86_feature_detected!("avx2")),
            (Instructions::Portable, true),
        ];
        sets.into_iter().filter_map(|(set, present)| present.then_some(Self(set))).collect()
    }

    #[allow(unsafe_code)]
    #[inline]
    pub(crate) fn run<S: Scalar, O: Operation>(self, operation: O, tables: &mut Tables<S>) -> O::Output {
        match self.0 {
            // SAFETY: `available` made this value, after it detected AVX-512 F and BW.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => unsafe { x86::run_avx512(operation, tables) },
            // SAFETY: `available` made this value, after it detected AVX2.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => unsafe { x86::run_avx2(operation, tables) },
            Instructions::Portable => run_portable(operation, tables),
        }
    }
}

#[inline(never)]
fn run_portable<S: Scalar, O: Operation>(operation: O, tables: &mut Tables<S>) -> O::Output {
    operation.run::<S, Array<S, 8>>(tables)
}

/// The fastest that this processor has.
impl Default for Kernel {
    fn default() -> Self {
        Self::available().first().copied().unwrap_or(Self::PORTABLE)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => "avx512",
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => "avx2",
            Instructions::Portable => "portable",
        })
    }
}

impl FromStr for Kernel {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let names = || Self::available().iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        let found = Self::available().into_iter().find(|kernel| kernel.to_string() == name);
        found.ok_or_else(|| format!("this processor has the kernels {}", names()))
    }
}
