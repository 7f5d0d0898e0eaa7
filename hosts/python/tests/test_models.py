"""Whole transformer models under Gemcut: pretrained on the CPU, and the same shapes with random weights on a GPU."""

import copy
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import gemcut
import pytest
import torch
import transformers
from conftest import needs_gpu
from torch.utils._python_dispatch import TorchDispatchMode

ROOT = Path(__file__).parents[3]
TEXTS = ["A cut gem throws back the light that enters it.", "The dispatcher picks a kernel for each device."]
LLAMA = dict(hidden_size=576, intermediate_size=1536, num_attention_heads=9, num_key_value_heads=3, vocab_size=49152)
MODELS = {
    "bert": (
        "sentence-transformers/all-MiniLM-L6-v2",
        lambda: transformers.BertConfig(hidden_size=384, intermediate_size=1536, num_hidden_layers=6),
    ),
    "gpt2": ("distilbert/distilgpt2", lambda: transformers.GPT2Config(n_layer=6)),
    "llama": ("HuggingFaceTB/SmolLM2-135M-Instruct", lambda: transformers.LlamaConfig(num_hidden_layers=30, **LLAMA)),
}


def load(kind, device):
    """The model in f32, and two rows of tokens with their mask."""
    name, config = MODELS[kind]
    auto = transformers.AutoModel if kind == "bert" else transformers.AutoModelForCausalLM
    if device == "cuda":
        tokens = torch.randint(1000, (2, 12), device=device)
        return auto.from_config(config()).to(device).eval(), {"input_ids": tokens, "attention_mask": tokens > -1}
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="right" if kind == "bert" else "left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return auto.from_pretrained(name, dtype=torch.float32).eval(), tokenizer(TEXTS, padding=True, return_tensors="pt")


class KernelCalls(TorchDispatchMode):
    """Counts the calls that launch a kernel, attention aside."""

    FREE = ("empty", "_unsafe_view", "lift_fresh", "_local_scalar_dense", "is_nonzero", "attention")

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, overload, types, args=(), kwargs=None):
        name = overload.name().removeprefix("aten::")
        if not overload.is_view and not any(word in name for word in self.FREE):
            self.counts[name] += 1
        return overload(*args, **(kwargs or {}))


def assert_mostly_served(forward, **options):
    gemcut.stats(reset=True)
    with gemcut.use(include="all", **options), torch.no_grad(), KernelCalls() as calls:
        result = forward()
    stats = gemcut.stats()
    missed = calls.counts - Counter({name: counts["served"] for name, counts in stats.items()})
    print(f"{1 - missed.total() / calls.counts.total():.1%} of {calls.counts.total()} calls served; not {dict(missed)}")
    assert missed.total() <= 0.05 * calls.counts.total(), missed
    return result


def test_an_encoder_gives_the_same_embeddings(device):
    model, inputs = load("bert", device)

    def embed():
        mask = inputs["attention_mask"].unsqueeze(-1)
        return torch.nn.functional.normalize((model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))

    with torch.no_grad():
        theirs = embed()
    torch.testing.assert_close(assert_mostly_served(embed), theirs, rtol=0, atol=2e-6)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_a_decoder_gives_the_same_greedy_tokens(kind, device):
    model, inputs = load(kind, device)

    def generate():
        return model.generate(**inputs, do_sample=False, max_new_tokens=16, min_new_tokens=16, pad_token_id=0).tolist()

    theirs = generate()
    with gemcut.use(include="all"):
        assert generate() == theirs
    assert_mostly_served(lambda: model(**inputs))


@pytest.mark.parametrize("kind", ["bert", "llama"])
def test_training_follows_pytorchs_loss_curve(kind, device):
    sizes = dict(hidden_size=64, intermediate_size=160, num_hidden_layers=2, num_attention_heads=4, vocab_size=500)
    if kind == "bert":
        start = transformers.BertForMaskedLM(transformers.BertConfig(**sizes))
    else:
        start = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_key_value_heads=2))
    batches = torch.randint(40, (20, 4, 24), device=device)

    def losses():
        torch.manual_seed(1)
        model = copy.deepcopy(start).to(device).train()
        optimizer, curve = torch.optim.AdamW(model.parameters(), lr=3e-3), []
        for tokens in batches:
            optimizer.zero_grad()
            curve.append(model(input_ids=tokens, labels=tokens).loss)
            curve[-1].backward()
            optimizer.step()
        return torch.stack(curve).detach()

    theirs = losses()
    with gemcut.use(include="all"):
        ours = losses()
    assert theirs[-1] < 0.7 * theirs[0]
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=0)
    for name in ("mm", "embedding_dense_backward", "nll_loss_backward", "_log_softmax_backward_data"):
        assert gemcut.stats()[name]["served"] >= 20, name


@pytest.mark.skipif(not shutil.which("cargo"), reason="needs cargo, to build the plugin")
def test_a_forward_pass_runs_on_a_plugin():
    if "WORKSPACE_IS_BUILT" not in os.environ:
        subprocess.run(["cargo", "build", "--quiet", "--package", "gemcut-kunlunxin"], cwd=ROOT, check=True)
    gemcut.load_plugin(ROOT / "target/debug/libgemcut_kunlunxin.so")
    # The device is simulated, so it gets the pretrained model's first layer and a few tokens.
    model, inputs = load("bert", "cpu")
    model.encoder.layer = model.encoder.layer[:1]

    def forward():
        return model(inputs["input_ids"][:1, :6]).last_hidden_state

    with torch.no_grad():
        theirs = forward()
    torch.testing.assert_close(assert_mostly_served(forward, route={"cpu": "kunlunxin:0"}), theirs, rtol=0, atol=2e-5)


@needs_gpu
def test_half_precision_passes_verify():
    model, inputs = load("llama", "cuda")
    with gemcut.use(include="all"), gemcut.verify() as report:
        model.bfloat16()(**inputs, labels=inputs["input_ids"]).loss.backward()
    assert report.ok, report
