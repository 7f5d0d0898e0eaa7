//! `run`.

use gemcut::{DType, Scalar};
use serde_json::json;

use crate::arguments::Arguments;
use crate::cli::{Global, Run};
use crate::failure::Outcome;
use crate::files::{Array, Format};
use crate::output::{print, print_json, table};

/// The rows and columns that a summary shows.
const CORNER: usize = 6;

pub(crate) fn run(global: &Global, options: &Run) -> Outcome {
    let (op, device) = (gemcut::host::op(&options.call.op)?, global.device()?);
    let file = options.out.as_deref().filter(|path| path.as_os_str() != "-");
    let target = file.map(|path| Format::of(path).map(|format| (format, path))).transpose()?;
    let arguments = Arguments::parse(op, &options.call, device, false)?;
    if let Some((format, _)) = target {
        format.check(
            &op.plan(device, &arguments.values())?.outputs().iter().map(|layout| layout.dtype()).collect::<Vec<_>>(),
        )?;
    }
    // SAFETY: with shapes not allowed, every tensor among the arguments is a view of one that they own.
    let outputs = unsafe { gemcut::host::call(op, device, &arguments.values()) }?;
    let names: Vec<_> = (0..outputs.len()).map(|position| op.schema().output_name(position)).collect();
    let named = names.iter().zip(outputs).map(|(name, tensor)| Ok((&**name, Array::download(&tensor)?)));
    let arrays = named.collect::<Outcome<Vec<_>>>()?;
    if let Some((format, path)) = target {
        format.write(path, &arrays)?;
    } else if options.out.is_some() {
        let whole = |(name, array): &(&str, Array)| {
            let values: Vec<_> = (0..array.len()).map(|position| number(array.at(position))).collect();
            (name.to_string(), json!({"dtype": array.dtype.name(), "shape": array.shape, "values": values}))
        };
        return print(serde_json::Value::Object(arrays.iter().map(whole).collect()));
    }

    if global.json {
        let describe = |(name, array): &(&str, Array)| {
            let Statistics { min, max, mean, nans } = Statistics::of(array);
            let first: Vec<_> =
                (0..array.len().min(CORNER * CORNER)).map(|position| number(array.at(position))).collect();
            json!({
                "name": name, "dtype": array.dtype.name(), "shape": array.shape, "min": min.map(number),
                "max": max.map(number), "mean": min.map(|_| number(mean.into())), "nans": nans, "first": first,
            })
        };
        return print_json(
            json!({"op": op.name(), "device": device.to_string(), "outputs": arrays.iter().map(describe).collect::<Vec<_>>()}),
        );
    }
    arrays.iter().try_for_each(|(name, array)| {
        let title = format!("{} on {device}: {name} is {}{:?}", op.name(), array.dtype, array.shape);
        match target {
            Some((_, path)) => print(format_args!("{title}, written to {}", path.display())),
            None => print(format_args!("{title}{}", summary(array))),
        }
    })
}

/// JSON has no infinity or NaN, so those are strings.
fn number(value: Scalar) -> serde_json::Value {
    match value {
        Scalar::Int(value) => value.into(),
        _ if value.to_f64().is_finite() => value.to_f64().into(),
        _ => value.to_string().into(),
    }
}

/// Over the elements that are not NaN.
struct Statistics {
    min: Option<Scalar>,
    max: Option<Scalar>,
    mean: f64,
    nans: usize,
}

impl Statistics {
    fn of(array: &Array) -> Self {
        let numbers = || (0..array.len()).map(|position| array.at(position)).filter(|value| !value.to_f64().is_nan());
        let order = |a: &Scalar, b: &Scalar| match (a, b) {
            (Scalar::Int(a), Scalar::Int(b)) => a.cmp(b),
            _ => a.to_f64().total_cmp(&b.to_f64()),
        };
        let count = numbers().count();
        let mean = numbers().map(|value| value.to_f64() / count as f64).sum();
        Self { min: numbers().min_by(order), max: numbers().max_by(order), mean, nans: array.len() - count }
    }
}

fn short(value: Scalar, dtype: DType) -> String {
    match value {
        Scalar::Int(value) if dtype == DType::Bool => (value != 0).to_string(),
        Scalar::Float(value) if value == 0.0 || (1e-2..1e7).contains(&value.abs()) => format!("{value:.4}"),
        Scalar::Float(value) => format!("{value:.4e}"),
        _ => value.to_string(),
    }
}

fn summary(array: &Array) -> String {
    if array.len() == 0 {
        return String::new();
    }
    let columns = array.shape.last().copied().unwrap_or(1);
    let rows = array.len() / columns;
    let cell = |row: usize, column: usize| match (row, column) {
        _ if column >= columns => String::new(),
        (CORNER, _) | (_, CORNER) => format!("{:>9}", "..."),
        _ => format!("{:>9}", short(array.at(row * columns + column), array.dtype)),
    };
    let corner =
        table::<{ CORNER + 1 }>((0..rows.min(CORNER + 1)).map(|row| std::array::from_fn(|column| cell(row, column))));
    let Statistics { min, max, mean, nans } = Statistics::of(array);
    let range = min.zip(max).map(|(min, max)| {
        format!(
            "min {}, max {}, mean {}",
            short(min, array.dtype),
            short(max, array.dtype),
            short(mean.into(), DType::F64)
        )
    });
    let facts: Vec<_> = range.into_iter().chain((nans > 0).then(|| format!("{nans} NaN"))).collect();
    format!("\n{corner}\n{}", facts.join(", "))
}
