"""A meter in a PyTorch loop."""

import gc
import io
import weakref

import numpy as np
import pytest

import gpueval as ge
from tests.reference import assert_same_bits
from tests.resampling.problems import PROBLEMS
from tests.streaming.feeding import assert_matches_evaluate, meter_of

torch = pytest.importorskip("torch")


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("autocast", [None, torch.bfloat16, torch.float16], ids=str)
def test_outputs_with_gradients_are_counted_and_let_go(autocast, backend):
    options = {"task": "multiclass", "metrics": ["f1", "top2_accuracy", "roc_auc"]}
    meter, weight, seen = ge.Meter(raw_scores=True, **options), random(5, 4).requires_grad_(), []
    target = torch.arange(48) % 4
    for inputs, y in zip(random(48, 5).split(16), target.split(16), strict=True):
        with torch.autocast("cpu", autocast, enabled=autocast is not None):
            logits = inputs @ weight
            meter.update(y, logits)
        logits.sum().backward()
        seen.append(logits.detach().double().numpy())
    assert logits.dtype == (autocast or torch.float32)
    reference = weakref.ref(logits)
    del logits
    gc.collect()
    assert reference() is None
    expected = ge.evaluate(target.numpy(), np.concatenate(seen), raw_scores=True, **options)
    assert_same_bits(meter.compute(), expected)


def test_token_logits_skip_their_padding(backend):
    meter = ge.Meter(task="multiclass", metrics=["accuracy", "top5_accuracy"], ignore_index=-100)
    right, top5, total = 0, 0, 0
    for length in (7, 4, 7, 1):
        logits, target = random(3, length + 1, 50), random(3, length + 1, 9).argmax(-1)
        logits[..., :9] += 2
        target[0, 2:], logits[0, 1:] = -100, torch.nan
        logits, target = logits[:, :-1], target[:, 1:]
        meter.update(target, logits)
        kept = target != -100
        hits = logits[kept].topk(5).indices == target[kept, None]
        right, top5, total = right + hits[:, 0].sum(), top5 + hits.sum(), total + int(kept.sum())
    expected = {"accuracy": int(right) / total, "top5_accuracy": int(top5) / total}
    assert dict(meter.compute()) == expected


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_masks_are_counted_against_channel_first_logits(layout, backend):
    meter = ge.Meter(task="multiclass", class_axis=1, ignore_index=255)
    expected = np.zeros((3, 3), int)
    for images in (2, 2, 1, 0):
        logits = random(images, 3, 4, 5).to(memory_format=layout)
        mask = random(images, 4, 5, 3).argmax(-1).to(torch.uint8)
        mask[:, 0] = 255
        meter.update(mask, logits)
        np.add.at(expected, (mask[:, 1:].numpy(), logits.argmax(1)[:, 1:].numpy()), 1)
    np.testing.assert_array_equal(meter.confusion().matrix, expected)


def test_a_binary_head_may_keep_its_column(backend):
    meter = ge.Meter(task="binary", metrics=["accuracy", "roc_auc"], threshold=0)
    for y, logits in [([1], [[2.0]]), ([0, 1], [[-1.0], [-0.5]]), ([0], [[-3.0]])]:
        meter.update(torch.tensor(y), torch.tensor(logits))
    meter.update(torch.empty(0), torch.empty(0, 1))
    assert dict(meter.compute()) == {"accuracy": 0.75, "roc_auc": 1}


def reloaded(state):
    file = io.BytesIO()
    torch.save({"meter": state}, file)
    file.seek(0)
    return torch.load(file, weights_only=True)["meter"]


@pytest.mark.parametrize("name", ["strings", "thresholds-by-name", "binary-float-weights"])
def test_state_loads_with_weights_only(name):
    problem = PROBLEMS[name]
    meter = meter_of(problem)
    meter.load_state_dict(reloaded(meter.state_dict()))
    meter.load_state_dict(reloaded(meter_of(problem, range(40)).state_dict()))
    assert_matches_evaluate(meter.compute(), problem)


def test_bfloat16_scores_survive_a_checkpoint_and_rank_beside_float32(backend):
    first, second = (ge.Meter(task="binary", metrics="roc_auc") for _ in range(2))
    first.update(torch.tensor([0, 1]), torch.tensor([7, 8], dtype=torch.bfloat16))
    second.load_state_dict(reloaded(first.state_dict()))
    second.update(torch.tensor([0, 1]), torch.tensor([8.001, 7.001]))
    assert second.compute()["roc_auc"] == 0.5
