"""Vision, speech and sparse models each take a training step with no fallback, to the CPU's gradients."""

import copy

import gemcut
import pytest
import torch
import transformers
from conftest import CHOSEN, assert_same, on
from torch import nn
from torch.nn import functional


def classifier(kind, **settings):
    config = transformers.AutoConfig.for_model(kind, num_labels=4, **settings)
    inputs = {"pixel_values": torch.randn(4, 3, 16, 16), "labels": torch.tensor([1, 0, 3, 1])}
    return transformers.AutoModelForImageClassification.from_config(config), inputs


def resnet():
    model, inputs = classifier("resnet", embedding_size=8, hidden_sizes=[16, 16], depths=[1, 1])
    inputs["pixel_values"] = inputs["pixel_values"].contiguous(memory_format=torch.channels_last)
    return model.to(memory_format=torch.channels_last), inputs


def convnext():
    return classifier("convnext", num_stages=2, hidden_sizes=[8, 16], depths=[1, 1], layer_scale_init_value=0.5)


def vit():
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model, inputs = classifier("vit", **sizes, image_size=8, patch_size=4)
    return model, inputs | {"interpolate_pos_encoding": True}


class UNet(nn.Module):
    """It predicts the noise in an image, at a step of a diffusion."""

    def __init__(self):
        super().__init__()
        self.time, self.attention = nn.Linear(8, 8), nn.MultiheadAttention(8, 2, batch_first=True)
        self.first, self.down = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 8, 3, 2, 1)
        self.middle, self.last = (
            nn.Sequential(nn.GroupNorm(4, given), nn.SiLU(), nn.Conv2d(given, made, 3, padding=1))
            for given, made in ((8, 8), (16, 3))
        )

    def forward(self, image, noise, step):
        angles = step[:, None] * torch.exp(-torch.arange(4, device=step.device))
        skip = self.first(image + noise) + self.time(torch.cat([angles.sin(), angles.cos()], 1))[..., None, None]
        low = self.middle(self.down(skip) + functional.avg_pool2d(skip, 2))
        tokens = low.flatten(2).mT
        low = low + self.attention(tokens, tokens, tokens, need_weights=False)[0].mT.view(low.shape)
        predicted = self.last(torch.cat([functional.interpolate(low, scale_factor=2), skip], 1))
        return {"loss": functional.mse_loss(predicted, noise)}


def unet():
    return UNet(), {"image": torch.randn(2, 3, 8, 8), "noise": torch.randn(2, 3, 8, 8), "step": torch.tensor([3, 70])}


def whisper():
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    settings = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
    settings |= {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")}
    config = transformers.WhisperConfig(vocab_size=32, num_mel_bins=8, d_model=16, max_source_positions=6, **settings)
    inputs = {"input_features": torch.randn(2, 8, 12), "labels": torch.randint(32, (2, 5))}
    return transformers.WhisperForConditionalGeneration(config), inputs


def t5():
    sizes = {"vocab_size": 32, "d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(**sizes, dropout_rate=0.0, decoder_start_token_id=0)
    inputs = {"input_ids": torch.randint(32, (2, 6)), "labels": torch.randint(32, (2, 5))}
    return transformers.T5ForConditionalGeneration(config), inputs


def experts():
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
    sizes |= {"num_attention_heads": 2, "num_key_value_heads": 1, "num_local_experts": 4}
    config, tokens = transformers.MixtralConfig(**sizes, initializer_range=0.3), torch.randint(32, (2, 6))
    inputs = {"input_ids": tokens, "labels": tokens, "output_router_logits": True}
    return transformers.MixtralForCausalLM(config), inputs


MODELS = [resnet, convnext, vit, unet, whisper, t5, experts]


@pytest.mark.parametrize("make", MODELS)
@on("kunlunxin:0", "tsingmicro:0")
def test_a_training_step_gives_the_cpus_gradients(device, make):
    check_a_step(device, make, is_compiled=False)


# Tracing takes long, so only a chosen device gets them all.
@pytest.mark.parametrize("make", MODELS if CHOSEN else [resnet])
@on("kunlunxin:0", "tsingmicro:0")
def test_so_does_a_compiled_one(device, make, no_graph_yet):
    with gemcut.explain() as explanation:
        check_a_step(device, make, is_compiled=True)
    assert any(graph.is_backward and graph.calls for graph in explanation.graphs)


def check_a_step(device, make, is_compiled):
    original, inputs = make()

    def step(place):
        model = copy.deepcopy(original).to(place).train()
        if is_compiled and place == device:
            model.compile(backend="gemcut")
        loss = model(**{name: x.to(place) if torch.is_tensor(x) else x for name, x in inputs.items()})["loss"]
        loss.backward()
        torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9).step()
        return loss, {name: own.grad for name, own in model.named_parameters()}, model.state_dict()

    assert_same(step(device), step("cpu"), rtol=1e-3, atol=2e-5)
