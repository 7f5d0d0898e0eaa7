//! The table of ATen names. To serve an op from PyTorch, add an entry to its family here.

mod foreach;
mod pointwise;
mod spatial;

use std::sync::LazyLock;

use crate::adapters::pointwise::with_checks;
use crate::adapters::{
    attention, channel_norm, convolution, copy, distance, indexing, matmul, random, reduction, rowwise, scan, search,
    sort,
};
use crate::overload::{Overload, Overloads, aten, own};
use crate::variants::Variant::{Functional, InPlace, Out};
use crate::variants::*;

/// Every overload.
pub fn overloads() -> &'static [Overload] {
    static ALL: LazyLock<Vec<Overload>> = LazyLock::new(|| {
        let families = [
            ("attention", attention()),
            ("channel_norm", channel_norm()),
            ("convolution", convolution()),
            ("copy", copy()),
            ("distance", distance()),
            ("epilogue", vec![epilogue()]),
            ("foreach", foreach::entries()),
            ("fused", fused()),
            ("indexing", indexing().into_iter().map(indexing::with_checks).collect()),
            ("loss", vec![own("cross_entropy")]),
            ("matmul", matmul().into_iter().map(|entry| entry.adapt(matmul::product)).collect()),
            ("neighbours", vec![own("knn")]),
            ("optimizer", foreach::optimizers()),
            ("pointwise", pointwise::formulas().into_iter().chain(pointwise::special()).map(with_checks).collect()),
            ("pointwise", pointwise::fills()),
            ("random", random()),
            ("random", sampling().into_iter().map(Overloads::own_device_only).collect()),
            ("reduction", reduction()),
            ("rowwise", rowwise()),
            ("scan", scan()),
            ("search", search().into_iter().map(Overloads::own_device_only).collect()),
            ("sort", sort()),
            ("spatial", spatial::entries()),
        ];
        let mut all = Vec::new();
        for (family, entries) in families {
            all.extend(entries.into_iter().flat_map(|entry| entry.expand(family)));
        }
        all
    });
    &ALL
}

fn attention() -> Vec<Overloads> {
    vec![
        aten("scaled_dot_product_attention", FUNCTIONAL)
            .op("attention")
            .adapt(attention::forward)
            .function("nn.functional.scaled_dot_product_attention"),
        own("attention"),
        own("attention_backward"),
    ]
}

fn channel_norm() -> Vec<Overloads> {
    let (batch, group) = ("nn.functional.batch_norm", "nn.functional.group_norm");
    vec![
        aten("native_batch_norm", FUNCTIONAL).op("batch_norm").adapt(channel_norm::batch_norm).function(batch),
        aten("native_batch_norm_backward", FUNCTIONAL)
            .op("batch_norm_backward")
            .adapt(channel_norm::batch_norm_backward)
            .function(batch),
        aten("native_group_norm", FUNCTIONAL).op("group_norm").adapt(channel_norm::group_norm).function(group),
        aten("native_group_norm_backward", FUNCTIONAL)
            .op("group_norm_backward")
            .adapt(channel_norm::group_norm_backward)
            .function(group),
    ]
}

fn convolution() -> Vec<Overloads> {
    vec![
        aten("convolution", FUNCTIONAL).adapt(convolution::forward),
        aten("convolution_backward", FUNCTIONAL).adapt(convolution::backward).function("convolution"),
    ]
}

fn copy() -> Vec<Overloads> {
    vec![
        aten("arange", &[Functional(""), Functional("start"), Functional("start_step")]).adapt(copy::arange),
        aten("cat", NO_IN_PLACE).adapt(copy::cat),
        aten("stack", FUNCTIONAL).op("cat").adapt(copy::stack),
        aten("constant_pad_nd", FUNCTIONAL).adapt(copy::constant_pad_nd),
        aten("flip", FUNCTIONAL),
        aten("select_backward", FUNCTIONAL).function("select"),
        aten("select_scatter", FUNCTIONAL).adapt(copy::scatter),
        aten("slice_backward", FUNCTIONAL).function("slice"),
        aten("slice_scatter", FUNCTIONAL).adapt(copy::scatter),
        aten("tril", PLAIN),
        aten("triu", PLAIN),
    ]
}

fn distance() -> Vec<Overloads> {
    vec![
        aten("_cdist_forward", FUNCTIONAL).op("cdist").adapt(distance::forward).function("cdist"),
        aten("_euclidean_dist", FUNCTIONAL).op("cdist").adapt(distance::euclidean).function("cdist"),
        aten("_cdist_backward", FUNCTIONAL).op("cdist_backward").adapt(distance::backward).function("cdist"),
        own("cdist"),
        own("cdist_backward"),
    ]
}

fn epilogue() -> Overloads {
    aten("_addmm_activation", NO_IN_PLACE).ops(&["addmm_relu", "addmm_gelu"]).adapt(matmul::activated).own_device_only()
}

fn fused() -> Vec<Overloads> {
    ["silu_and_mul", "silu_and_mul_backward", "rotary_embedding", "rotary_embedding_backward"].map(own).into()
}

fn indexing() -> Vec<Overloads> {
    use indexing::{first, first_with_i64};
    vec![
        aten("embedding", FUNCTIONAL).adapt(first::<2>).function("nn.functional.embedding"),
        aten("embedding_dense_backward", FUNCTIONAL)
            .adapt(indexing::embedding_backward)
            .function("nn.functional.embedding"),
        aten("gather", NO_IN_PLACE).adapt(first::<3>),
        aten("index_select", NO_IN_PLACE).adapt(first::<3>),
        aten("take", NO_IN_PLACE).adapt(first_with_i64::<2, 1>),
        aten("index", &[Functional("Tensor")]).adapt(indexing::index).function("__getitem__"),
        aten("scatter", &[Functional("src"), InPlace("src"), Out("src_out")])
            .and(&[Functional("value"), InPlace("value"), Out("value_out")])
            .adapt(first::<4>),
        aten("scatter_add", PLAIN).adapt(first::<4>),
        aten("index_add", PLAIN).adapt(first::<5>),
        aten("index_copy", PLAIN).adapt(first_with_i64::<4, 2>),
        aten("index_fill", &[Functional("int_Scalar"), InPlace("int_Scalar")])
            .and(&[Functional("int_Tensor"), InPlace("int_Tensor")])
            .adapt(first_with_i64::<4, 2>),
        aten("index_put", NO_OUT).alias("_index_put_impl", IN_PLACE).adapt(indexing::index_put),
        aten("nll_loss_forward", &[Functional(""), Out("output")])
            .adapt(indexing::nll_loss)
            .function("nn.functional.nll_loss"),
        aten("nll_loss_backward", BACKWARD).adapt(first_with_i64::<7, 2>).function("nn.functional.nll_loss"),
    ]
}

fn matmul() -> Vec<Overloads> {
    vec![
        aten("mm", NO_IN_PLACE),
        aten("bmm", NO_IN_PLACE),
        aten("addmm", PLAIN),
        aten("baddbmm", PLAIN),
        aten("mv", FUNCTIONAL),
        aten("addmv", PLAIN),
        aten("dot", FUNCTIONAL),
    ]
}

fn random() -> Vec<Overloads> {
    vec![
        aten("rand", RANDOM).op("aten_uniform").own_device_op("uniform").adapt(random::sized),
        aten("randn", RANDOM).op("aten_normal").own_device_op("normal").adapt(random::sized),
        aten("rand_like", FUNCTIONAL).op("aten_uniform").own_device_op("uniform").adapt(random::like),
        aten("randn_like", FUNCTIONAL).op("aten_normal").own_device_op("normal").adapt(random::like),
        aten("uniform", IN_PLACE).op("aten_uniform").own_device_op("uniform").adapt(random::uniform),
        aten("normal", IN_PLACE).op("aten_normal").own_device_op("normal").adapt(random::normal),
        aten("native_dropout", FUNCTIONAL).op("aten_dropout").own_device_op("dropout").adapt(random::dropout),
    ]
}

fn sampling() -> Vec<Overloads> {
    vec![
        aten("bernoulli", NO_IN_PLACE).and(&[InPlace("float"), InPlace("Tensor")]).adapt(random::bernoulli),
        aten("exponential", IN_PLACE).adapt(random::exponential),
        aten("multinomial", NO_IN_PLACE).adapt(random::multinomial),
        aten("random", &[InPlace(""), InPlace("to"), InPlace("from")])
            .op("randint")
            .adapt(random::integers)
            .function("randint"),
    ]
}

fn reduction() -> Vec<Overloads> {
    use reduction::plain;
    vec![
        aten("sum", NO_IN_PLACE).and(&[Functional("dim_IntList"), Out("IntList_out")]).adapt(plain),
        aten("mean", &[Functional(""), Functional("dim"), Out("out")]).adapt(plain),
        aten("prod", &[Functional(""), Functional("dim_int"), Out("int_out")]).adapt(plain),
        aten("nansum", NO_IN_PLACE).adapt(reduction::nansum),
        aten("amax", NO_IN_PLACE).adapt(plain),
        aten("amin", NO_IN_PLACE).adapt(plain),
        aten("aminmax", NO_IN_PLACE).adapt(plain),
        aten("max", &[Functional(""), Out("unary_out")]).op("amax").adapt(plain),
        aten("min", &[Functional(""), Out("unary_out")]).op("amin").adapt(plain),
        aten("max", &[Functional("dim"), Out("dim_max")]).adapt(plain),
        aten("min", &[Functional("dim"), Out("dim_min")]).adapt(plain),
        aten("argmax", NO_IN_PLACE).adapt(reduction::position),
        aten("argmin", NO_IN_PLACE).adapt(reduction::position),
        aten("any", TRUTH).adapt(reduction::truth),
        aten("all", TRUTH).adapt(reduction::truth),
        aten("count_nonzero", &[Functional(""), Functional("dim_IntList")]).adapt(plain),
        aten("var", CORRECTION).adapt(reduction::variance),
        aten("std", CORRECTION).adapt(reduction::variance),
        aten("var_mean", &[Functional("correction")]).adapt(reduction::variance),
        aten("std_mean", &[Functional("correction")]).adapt(reduction::variance),
        aten("linalg_vector_norm", NO_IN_PLACE)
            .alias("norm", &[Functional("Scalar"), Functional("ScalarOpt_dim"), Out("out")])
            .op("vector_norm")
            .adapt(reduction::norm)
            .function("linalg.vector_norm"),
        aten("logsumexp", NO_IN_PLACE).adapt(reduction::logsumexp),
    ]
}

fn rowwise() -> Vec<Overloads> {
    vec![
        aten("_softmax", NO_IN_PLACE).op("softmax").adapt(rowwise::softmax).function("softmax"),
        aten("_log_softmax", NO_IN_PLACE).op("log_softmax").adapt(rowwise::softmax).function("log_softmax"),
        aten("_safe_softmax", FUNCTIONAL).op("safe_softmax").function("torch.ops.aten._safe_softmax.default"),
        aten("_softmax_backward_data", NO_IN_PLACE)
            .op("softmax_backward")
            .adapt(rowwise::softmax_backward)
            .function("softmax"),
        aten("_log_softmax_backward_data", NO_IN_PLACE)
            .op("log_softmax_backward")
            .adapt(rowwise::softmax_backward)
            .function("log_softmax"),
        aten("native_layer_norm", FUNCTIONAL)
            .op("layer_norm")
            .adapt(rowwise::layer_norm)
            .function("nn.functional.layer_norm"),
        aten("native_layer_norm_backward", FUNCTIONAL)
            .op("layer_norm_backward")
            .adapt(rowwise::layer_norm_backward)
            .function("nn.functional.layer_norm"),
        aten("_fused_rms_norm", FUNCTIONAL).op("rms_norm").adapt(rowwise::rms_norm).function("nn.functional.rms_norm"),
        aten("_fused_rms_norm_backward", FUNCTIONAL)
            .op("rms_norm_backward")
            .adapt(rowwise::rms_norm_backward)
            .function("nn.functional.rms_norm"),
        own("add_rms_norm"),
        own("add_rms_norm_backward"),
    ]
}

fn scan() -> Vec<Overloads> {
    vec![
        aten("cumsum", PLAIN).adapt(scan::with_dtype),
        aten("cumprod", PLAIN).adapt(scan::with_dtype),
        aten("logcumsumexp", NO_IN_PLACE),
    ]
}

fn search() -> Vec<Overloads> {
    let forms = [Functional("Tensor"), Out("Tensor_out"), Functional("Scalar")];
    vec![
        aten("searchsorted", &forms).and(&[Out("Scalar_out")]).adapt(search::searchsorted),
        aten("bucketize", &forms).op("searchsorted").adapt(search::bucketize),
        aten("isin", &[Functional("Tensor_Tensor"), Out("Tensor_Tensor_out")])
            .and(&[Functional("Scalar_Tensor"), Out("Scalar_Tensor_out")])
            .adapt(search::isin),
        aten("nonzero_static", NO_IN_PLACE),
    ]
}

fn sort() -> Vec<Overloads> {
    vec![
        aten("sort", &[Functional(""), Out("values"), Functional("stable"), Out("values_stable")]).adapt(sort::sort),
        aten("topk", &[Functional(""), Out("values")]).adapt(sort::topk),
    ]
}
