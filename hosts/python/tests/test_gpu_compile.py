"""`torch.compile(backend="gemcut")` on CUDA tensors. Its other tests are in `../device_tests`."""

import copy

import gemcut
import pytest
import random_graphs
import torch
import transformers
from conftest import needs_gpu
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

pytestmark = [needs_gpu, pytest.mark.filterwarnings("ignore:Tensor.mT")]
SIZES = {"vocab_size": 512, "hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2}


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="gemcut")


def llama():
    config = transformers.LlamaConfig(**SIZES, num_attention_heads=4, num_key_value_heads=2, initializer_range=0.1)
    return transformers.LlamaForCausalLM(config).cuda()


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program(seed):
    source, function = random_graphs.program(seed, 24)

    def outcome(run):
        inputs = random_graphs.inputs(seed, "cuda", seed % 4 == 0)
        return [*run(*inputs), *inputs]

    ours = outcome(compiled(function))
    torch.testing.assert_close(ours, outcome(function), rtol=1e-4, atol=1e-4, msg=lambda text: f"{text}\n{source}")


def test_replays_follow_the_stream_and_leave_earlier_results_alone():
    layers = (layer for _ in range(4) for layer in (torch.nn.Linear(256, 256), torch.nn.GELU()))
    model = torch.nn.Sequential(*layers).cuda().requires_grad_(False)
    fast, x, kept = compiled(model), torch.empty(64, 256, device="cuda"), []
    for stream in (torch.cuda.Stream(), torch.cuda.default_stream()):
        with torch.cuda.stream(stream):
            for step in range(20):
                model[0].weight.mul_(1.01)
                ours = fast(x.normal_())
                kept.append((ours if step > 15 else ours.cpu(), model(x).cpu()))
                del ours
        stream.synchronize()
    torch.testing.assert_close(*zip(*kept, strict=True), check_device=False)


def test_the_callers_own_cuda_graph_can_capture_it():
    def chain(x):
        return (((x @ x).sin() @ x).softmax(1) @ x).cumsum(0)

    fast, x, graph = compiled(chain), torch.randn(64, 64, device="cuda"), torch.cuda.CUDAGraph()
    for _ in range(5):
        fast(x)
    with torch.cuda.graph(graph):
        out = fast(x)
    x.normal_()
    graph.replay()
    torch.testing.assert_close(out, chain(x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("keys", [64, 96])
@pytest.mark.parametrize("kernel", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_attention_that_was_traced_as_each_of_pytorchs_kernels(kernel, keys):
    def attend(query, key, value):
        return functional.scaled_dot_product_attention(query * 2, key, value, is_causal=keys == 64) + 1

    inputs = [torch.randn(2, 4, length, 64, device="cuda").half() for length in (64, keys, keys)]
    with sdpa_kernel(getattr(SDPBackend, kernel)):
        torch.testing.assert_close(compiled(attend)(*inputs), attend(*inputs), rtol=4e-3, atol=4e-3)


@pytest.mark.parametrize("kernel", ["EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_a_causal_mask_and_repeated_heads_are_dropped_from_pytorchs_kernels(kernel):
    def attend(query, key):
        positions, heads = torch.arange(4096, device="cuda"), key[:, :, None].expand(-1, -1, 4, -1, -1).flatten(1, 2)
        return functional.scaled_dot_product_attention(query, heads, heads, positions <= positions[:, None])

    def outcome(run):
        with torch.no_grad():
            inferred = run(*inputs)
        return inferred, *torch.autograd.grad(run(*inputs), inputs, inferred)

    inputs = [torch.randn(1, heads, 4096, 64, device="cuda").half().requires_grad_() for heads in (8, 2)]
    with sdpa_kernel(getattr(SDPBackend, kernel)), gemcut.explain() as explanation:
        torch.testing.assert_close(outcome(compiled(attend)), outcome(attend), rtol=2e-2, atol=2e-2)
    assert "arange" not in str(explanation)


def test_a_static_cache_gives_eagers_tokens():
    def generate():
        options = {"max_new_tokens": 24, "pad_token_id": 0, "cache_implementation": "static", "disable_compile": True}
        return model.generate(torch.arange(3, 12, device="cuda")[None], **options).tolist()

    model = llama().eval()
    theirs = generate()
    model.forward = compiled(model.forward)
    with gemcut.explain() as explanation:
        assert generate() == theirs
    assert explanation.graphs[-1].calls and not explanation.graphs[-1].left


def resnet():
    config = transformers.ResNetConfig(hidden_sizes=[64, 128], depths=[2, 1], embedding_size=32, num_labels=10)
    return transformers.ResNetForImageClassification(config).cuda().to(memory_format=torch.channels_last)


@pytest.mark.parametrize("make", [llama, resnet])
def test_gradients_under_autocast_are_as_near_to_f64_as_eagers(make):
    def gradients(model, run, inputs):
        with torch.autocast("cuda", torch.bfloat16):
            loss = run(model)(inputs, labels=labels).loss
        return torch.cat([own.flatten().double() for own in torch.autograd.grad(loss, list(model.parameters()))])

    model = make()
    if make is llama:
        labels = inputs = exact_inputs = torch.randint(512, (8, 512), device="cuda")
    else:
        inputs = torch.randn(32, 3, 128, 128, device="cuda").contiguous(memory_format=torch.channels_last)
        labels, exact_inputs = torch.randint(10, (32,), device="cuda"), inputs.double()
    exact = gradients(copy.deepcopy(model).double(), lambda model: model, exact_inputs)
    ours, theirs = ((gradients(model, run, inputs) - exact).norm() for run in (compiled, lambda model: model))
    assert ours <= 1.5 * theirs
