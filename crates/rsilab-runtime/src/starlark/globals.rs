//! The names that every file starts with, and the functions that `ctx` is built from.

use std::sync::LazyLock;

use starlark::environment::{Globals, GlobalsBuilder, LibraryExtension};
use starlark::eval::Evaluator;
use starlark::starlark_module;
use starlark::values::float::UnpackFloat;
use starlark::values::none::NoneType;
use starlark::values::tuple::UnpackTuple;
use starlark::values::{Heap, Value};

use super::run::write_log;

pub static GLOBALS: LazyLock<Globals> = LazyLock::new(|| {
    use LibraryExtension::{Filter, Json, Map, Partial, SetType, StructType, Typing};
    let mut builder =
        GlobalsBuilder::extended_by(&[StructType, Map, Filter, Partial, Json, SetType, Typing]).with(additions);
    builder.namespace("math", |math| {
        math_functions(math);
        math.set("pi", std::f64::consts::PI);
        math.set("e", std::f64::consts::E);
        math.set("inf", f64::INFINITY);
    });
    builder.build()
});

#[starlark_module]
fn additions(builder: &mut GlobalsBuilder) {
    fn sum<'v>(values: Value<'v>, start: Option<Value<'v>>, heap: Heap<'v>) -> starlark::Result<Value<'v>> {
        values.iterate(heap)?.try_fold(start.unwrap_or_else(|| heap.alloc(0)), |total, value| total.add(value, heap))
    }

    fn print<'v>(
        #[starlark(args)] values: UnpackTuple<Value<'v>>,
        eval: &mut Evaluator<'v, '_, '_>,
    ) -> anyhow::Result<NoneType> {
        let words: Vec<String> = values.items.iter().map(|value| value.to_str()).collect();
        // Outside a run there is no log to write to.
        Ok(write_log(eval, eval.heap().alloc(words.join(" "))).unwrap_or(NoneType))
    }
}

// `libm` gives the same bits on every machine, which the system's library does not, and replay needs.
#[starlark_module]
fn math_functions(builder: &mut GlobalsBuilder) {
    fn sqrt(x: UnpackFloat) -> anyhow::Result<f64> {
        Ok(x.0.sqrt())
    }

    fn exp(x: UnpackFloat) -> anyhow::Result<f64> {
        Ok(libm::exp(x.0))
    }

    fn log(x: UnpackFloat) -> anyhow::Result<f64> {
        Ok(libm::log(x.0))
    }

    fn pow(x: UnpackFloat, y: UnpackFloat) -> anyhow::Result<f64> {
        Ok(libm::pow(x.0, y.0))
    }

    fn sin(x: UnpackFloat) -> anyhow::Result<f64> {
        Ok(libm::sin(x.0))
    }

    fn cos(x: UnpackFloat) -> anyhow::Result<f64> {
        Ok(libm::cos(x.0))
    }

    fn tanh(x: UnpackFloat) -> anyhow::Result<f64> {
        Ok(libm::tanh(x.0))
    }

    fn erf(x: UnpackFloat) -> anyhow::Result<f64> {
        Ok(libm::erf(x.0))
    }

    fn floor(x: UnpackFloat) -> anyhow::Result<i64> {
        whole(x.0.floor())
    }

    fn ceil(x: UnpackFloat) -> anyhow::Result<i64> {
        whole(x.0.ceil())
    }

    fn round(x: UnpackFloat, #[starlark(default = 0)] digits: i32) -> anyhow::Result<f64> {
        let scale = libm::pow(10.0, f64::from(digits.clamp(-300, 300)));
        Ok((x.0 * scale).round() / scale)
    }

    fn isfinite(x: UnpackFloat) -> anyhow::Result<bool> {
        Ok(x.0.is_finite())
    }
}

fn whole(x: f64) -> anyhow::Result<i64> {
    anyhow::ensure!(x.abs() < 9e18, "{x} is too large for a whole number");
    Ok(x as i64)
}
