"""Whole models, with no fallback, against the CPU."""

import copy

import gemcut
import pytest
import torch
import transformers
from conftest import CHOSEN, assert_same, on, run_python
from torch.utils.checkpoint import checkpoint

SIZES = {"vocab_size": 64, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
every_kind = on("kunlunxin:0", "tsingmicro:0", "sim:1")


def llama():
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**SIZES, num_key_value_heads=1, initializer_range=0.3)
    )


def bert():
    config = transformers.BertConfig(**SIZES, max_position_embeddings=16)
    config.hidden_dropout_prob = config.attention_probs_dropout_prob = 0
    return transformers.BertForMaskedLM(config)


def batch(place):
    tokens = torch.randint(3, 64, (2, 6), generator=torch.Generator().manual_seed(1))
    mask = torch.tensor([[1] * 6, [0, 0, 1, 1, 1, 1]])
    return {"input_ids": tokens.to(place), "attention_mask": mask.to(place)}


def losses(model, place, backend=None):
    model, inputs, history = copy.deepcopy(model).to(place), batch(place), []
    model = torch.compile(model, backend=backend) if backend else model
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-2)
    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100)
    for _ in range(10):
        loss = model(**inputs, labels=labels).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        history.append(loss.item())
    return history


@every_kind
@pytest.mark.parametrize("make", [llama, bert])
def test_training_gives_the_cpus_losses(device, make):
    model = make()
    ours = losses(model, device)
    assert ours == pytest.approx(losses(model, "cpu"), rel=1e-4) and ours[-1] < 0.8 * ours[0]


@on("kunlunxin:0", "tsingmicro:0")
@pytest.mark.parametrize("make", [llama, bert] if CHOSEN else [llama])
def test_so_does_a_compiled_model(device, make, no_graph_yet):
    model = make()
    with gemcut.explain() as explanation:
        assert losses(model, device, "gemcut") == pytest.approx(losses(model, "cpu"), rel=1e-4)
    assert all(graph.calls and not graph.left for graph in explanation.graphs) and explanation.graphs, str(explanation)


@on("kunlunxin:0")
def test_a_compiled_model_generates_eagers_tokens_from_a_static_cache(device, no_graph_yet):
    def generate(model, place):
        options = {"max_new_tokens": 8, "pad_token_id": 0, "cache_implementation": "static", "disable_compile": True}
        return model.to(place).generate(batch(place)["input_ids"][:1], **options).tolist()

    model = llama().eval()
    theirs = generate(copy.deepcopy(model), "cpu")
    model.forward = torch.compile(model.forward, backend="gemcut")
    with gemcut.explain() as explanation:
        assert generate(model, device) == theirs
    assert explanation.graphs[-1].calls and not explanation.graphs[-1].left


@every_kind
def test_generating_gives_the_cpus_tokens_and_sampling_repeats(device):
    model = llama().eval()

    def generate(place, seed=0, **options):
        torch.manual_seed(seed)
        return model.to(place).generate(**batch(place), max_new_tokens=5, pad_token_id=0, **options).tolist()

    assert generate(device) == generate("cpu")
    sampling = {"do_sample": True, "top_k": 20, "top_p": 0.9, "temperature": 1.5, "repetition_penalty": 1.2}
    assert generate(device, **sampling) == generate(device, **sampling) != generate(device, seed=1, **sampling)


@on("cpu")
def test_autocast_follows_cudas_policies(device):
    x = torch.randn(4, 4, device=device, requires_grad=True)
    with torch.autocast("gemcut", torch.bfloat16):
        product = x @ x
        results = [product, product.softmax(0), product.sum(), product.exp(), product.relu(), product.atan2(x)]
    assert [result.dtype == torch.bfloat16 for result in results] == [True, False, False, False, True, False]
    results[2].backward()
    assert_same(x.grad, torch.autograd.grad((x @ x).sum(), x)[0], rtol=0.03, atol=0.03)


@on("cpu")
def test_grad_scaler_skips_overflows_as_on_the_cpu(device):
    def run(place):
        weight = torch.nn.Parameter(torch.ones(3, device=place))
        optimiser, history = torch.optim.SGD([weight], lr=0.5), []
        scaler = torch.amp.GradScaler(torch.device(place).type, init_scale=2.0**15, growth_interval=2)
        for _ in range(7):
            optimiser.zero_grad()
            scaler.scale(weight.half().float().sum()).backward()
            scaler.step(optimiser)
            scaler.update()
            history.append((scaler.get_scale(), weight[0].item()))
        return history

    assert run(device) == run("cpu") and {scale for scale, _ in run(device)} == {2.0**15, 2.0**16}


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_draws_the_same_dropout_again(device, reentrant):
    x = torch.ones(256, device=device, requires_grad=True)
    y = checkpoint(lambda x: torch.nn.functional.dropout(x, 0.5) * x, x, use_reentrant=reentrant)
    y.sum().backward()
    assert torch.equal(x.grad, 2 * y) and 64 < y.count_nonzero() < 192


def test_gemcuts_own_ops_and_exact_distances_have_gradients(device):
    def gradient(x):
        x = x.requires_grad_()
        return torch.autograd.grad(torch.ops.gemcut.silu_and_mul(x).sum() + torch.cdist(x, x + 1e-3).sum(), x)

    x = torch.randn(30, 4)
    assert_same(gradient(x.to(device)), [gradient(x.double())[0].float()], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("backend", ['"gloo"', "None"])
def test_two_ranks_train_as_one(tmp_path, backend):
    rank = f"""
import copy, sys, gemcut, torch, torch.distributed as dist
rank, device = int(sys.argv[1]), gemcut.device("kunlunxin:0")
dist.init_process_group({backend}, init_method="file://{tmp_path}/store", rank=rank, world_size=2)
torch.manual_seed(0)
alone, x = torch.nn.Linear(4, 2), torch.randn(2, 3, 4)
model = copy.deepcopy(alone).to(device)
model.bias.data += rank
model = torch.nn.parallel.DistributedDataParallel(model)
for module, inputs in [(alone, x), (model, x[rank].to(device))]:
    optimiser = torch.optim.SGD(module.parameters(), lr=0.1)
    for _ in range(3):
        optimiser.zero_grad()
        module(inputs).square().mean().backward()
        optimiser.step()
torch.testing.assert_close(list(model.parameters()), list(alone.parameters()), check_device=False)
mine, theirs, both = (torch.tensor(values, device=device) for values in ([rank + 1.0], [0.0], [0.0, 0.0]))
for work in [dist.irecv(theirs, 1 - rank), dist.isend(mine, 1 - rank)]:
    work.wait()
dist.all_gather(list(both.split(1)), mine)
dist.barrier()
assert (theirs.item(), both.tolist(), gemcut.fallbacks()) == (2 - rank, [1, 2], {{}})
dist.destroy_process_group()
"""
    both = f"[subprocess.Popen([sys.executable, '-c', {rank!r}, rank]) for rank in '01']"
    assert run_python(f"import subprocess, sys; print([rank.wait() for rank in {both}])").endswith("[0, 0]\n")


def test_aot_eager_compiles_for_it(device):
    model, x = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.GELU()).to(device), torch.randn(2, 4, device=device)
    assert_same(torch.compile(model, backend="aot_eager")(x), model(x))
    assert not gemcut.fallbacks()
