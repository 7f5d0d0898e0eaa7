//! Each op and its gradients against candle's own ops. With the feature `cuda`, they run on the first GPU too.

use candle_core::{D, DType, Device, Result, Tensor, Var};
use gemcut_candle::{Metric, cdist, knn, select_scatter};

fn devices() -> Vec<Device> {
    let gpu = cfg!(feature = "cuda").then(|| Device::new_cuda(0).unwrap());
    [Device::Cpu].into_iter().chain(gpu).collect()
}

fn noise(shape: &[usize], seed: f64, device: &Device) -> Result<Tensor> {
    let values = (0..shape.iter().product()).map(|i: usize| ((i * i) as f64 * 0.37 + seed).sin());
    Tensor::from_iter(values, device)?.reshape(shape)
}

fn plain_cdist(x1: &Tensor, x2: &Tensor, p: f64) -> Result<Tensor> {
    let (rows, columns) = (x1.unsqueeze(x1.rank() - 1)?, x2.unsqueeze(x2.rank() - 2)?);
    rows.broadcast_sub(&columns)?.abs()?.powf(p)?.sum(D::Minus1)?.powf(1.0 / p)
}

#[track_caller]
fn assert_close(actual: &Tensor, expected: &Tensor, tolerance: f64) {
    let values = |tensor: &Tensor| tensor.to_dtype(DType::F64)?.flatten_all()?.to_vec1::<f64>();
    assert_eq!(actual.dims(), expected.dims());
    let (actual, expected) = (values(actual).unwrap(), values(expected).unwrap());
    assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance), "{actual:?} is not {expected:?}");
}

/// The results agree, and so do their gradients for each of `inputs` under uneven weights.
#[track_caller]
fn assert_same_function(actual: &Tensor, expected: &Tensor, inputs: &[&Var]) {
    assert_close(actual, expected, 1e-12);
    let weights = noise(actual.dims(), 9.0, actual.device()).unwrap();
    let [actual, expected] = [actual, expected].map(|y| (y * &weights).unwrap().sum_all().unwrap().backward().unwrap());
    inputs.iter().for_each(|x| assert_close(actual.get(x).unwrap(), expected.get(x).unwrap(), 1e-10));
}

#[test]
fn cdist_takes_any_strides_and_broadcasts() -> Result<()> {
    for device in devices() {
        let (a, b) = (Var::from_tensor(&noise(&[2, 5, 9], 0.0, &device)?)?, noise(&[7, 6], 1.0, &device)?);
        let b = Var::from_tensor(&b)?;
        let (x1, x2) = (a.t()?.narrow(1, 1, 8)?, b.narrow(1, 1, 5)?);
        for p in [1.0, 2.0, 3.5] {
            assert_same_function(&cdist(&x1, &x2, p)?, &plain_cdist(&x1, &x2, p)?, &[&a, &b]);
            assert_same_function(&cdist(&x1.detach(), &x2, p)?, &plain_cdist(&x1.detach(), &x2, p)?, &[&b]);
        }
        for (dtype, tolerance) in [(DType::F32, 1e-5), (DType::F16, 1e-2), (DType::BF16, 5e-2)] {
            let distances = cdist(&x1.to_dtype(dtype)?, &x2.to_dtype(dtype)?, 2.0)?;
            assert_eq!(distances.dtype(), dtype);
            assert_close(&distances, &plain_cdist(&x1, &x2, 2.0)?, tolerance);
        }
        assert_eq!(cdist(&x2.narrow(0, 7, 0)?, &x2, 2.0)?.dims(), [0, 7]);
    }
    Ok(())
}

#[test]
fn knn_is_the_sorted_distances() -> Result<()> {
    for device in devices() {
        let queries = Var::from_tensor(&noise(&[6, 3], 0.0, &device)?)?;
        let columns = Var::from_tensor(&noise(&[3, 20], 1.0, &device)?)?;
        let all = plain_cdist(&queries, &columns.t()?, 2.0)?.contiguous()?;
        let nearest = all.arg_sort_last_dim(true)?.narrow(1, 0, 4)?.contiguous()?;
        let (distances, indices) = knn(&queries, &columns.t()?, 4, 2.0)?;
        assert_close(&indices, &nearest, 0.0);
        assert_same_function(&distances, &all.gather(&nearest, 1)?, &[&queries, &columns]);
    }
    Ok(())
}

#[test]
fn knn_has_each_metric_for_batches_and_for_a_vector() -> Result<()> {
    let unit = |rows: &Tensor| rows.broadcast_div(&rows.sqr()?.sum_keepdim(D::Minus1)?.sqrt()?);
    for (device, shape) in devices().into_iter().flat_map(|own| [(own.clone(), &[3][..]), (own, &[4, 1, 5, 3])]) {
        let queries = Var::from_tensor(&noise(shape, 0.0, &device)?)?;
        let points = Var::from_tensor(&noise(&[2, 9, 3], 1.0, &device)?)?;
        let pairs =
            [queries.unsqueeze(D::Minus2)?, if shape.len() > 1 { points.unsqueeze(1)? } else { (*points).clone() }];
        let dot = |a: &Tensor, b: &Tensor| a.broadcast_mul(b)?.sum(D::Minus1);
        let gaps = pairs[0].broadcast_sub(&pairs[1])?;
        for (metric, all) in [
            (Metric::Minkowski(2.0), dot(&gaps, &gaps)?.sqrt()?),
            (Metric::Cosine, (1.0 - dot(&unit(&pairs[0])?, &unit(&pairs[1])?)?)?),
            (Metric::InnerProduct, dot(&pairs[0], &pairs[1])?),
        ] {
            let nearest =
                all.arg_sort_last_dim(metric != Metric::InnerProduct)?.narrow(D::Minus1, 0, 4)?.contiguous()?;
            let (distances, indices) = knn(&queries, &points, 4, metric)?;
            assert_close(&indices, &nearest, 0.0);
            assert_same_function(&distances, &all.gather(&nearest, D::Minus1)?, &[&queries, &points]);
        }
    }
    Ok(())
}

#[test]
fn select_scatter_replaces_one_slice() -> Result<()> {
    for device in devices() {
        let input = Var::from_tensor(&noise(&[4, 3], 0.0, &device)?)?;
        let src = Var::from_tensor(&noise(&[3], 1.0, &device)?)?;
        let parts = [input.t()?.narrow(1, 0, 2)?, src.unsqueeze(1)?, input.t()?.narrow(1, 3, 1)?];
        assert_same_function(
            &select_scatter(&input.t()?, &src, D::Minus1, 2)?,
            &Tensor::cat(&parts, 1)?,
            &[&input, &src],
        );

        let ids = select_scatter(&Tensor::new(&[1u32, 2], &device)?, &Tensor::new(u32::MAX, &device)?, 0, 1)?;
        assert_eq!(ids.to_vec1::<u32>()?, [1, u32::MAX]);
    }
    Ok(())
}

#[test]
fn bad_input_is_an_error_that_names_the_cause() -> Result<()> {
    let x = noise(&[4, 3], 0.0, &Device::Cpu)?;
    let short = candle_core::Storage::Cpu(candle_core::CpuStorage::F64(vec![0.0; 11]));
    let short = Tensor::from_storage(short, (4, 3), candle_core::op::BackpropOp::none(), false);
    let (bytes, ids) = (x.to_dtype(DType::F8E4M3)?, x.to_dtype(DType::U32)?);
    for (outcome, cause) in [
        (cdist(&x, &x.t()?, 2.0), "`x2`"),
        (cdist(&x, &x, -1.0), "`p`"),
        (cdist(&x, &x.to_dtype(DType::F32)?, 2.0), "dtype mismatch"),
        (cdist(&ids, &ids, 2.0), "`x1`"),
        (cdist(&bytes, &bytes, 2.0), "Gemcut has no f8e4m3"),
        (cdist(&x, &short, 2.0), "reaches past its 11 elements"),
        (knn(&x, &x, usize::MAX, 2.0).map(|found| found.0), "`k`"),
        (select_scatter(&x, &x.get(0)?, 0, 4), "`index`"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    Ok(())
}
