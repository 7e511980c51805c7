"""`gpueval.torch.Metrics` on one process."""

import copy
import doctest
import json
import pickle

import numpy as np
import pytest
import sklearn.metrics as sk
from hypothesis import given
from hypothesis import strategies as st

import gpueval as ge

torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")

from gpueval.torch import Metrics  # noqa: E402
from gpueval.torch.padding import EpochPlace  # noqa: E402


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def floats(tensors):
    assert all(value.shape == () for value in tensors.values())
    return {key: value.item() for key, value in tensors.items()}


TARGET, LOGITS = random(40, 4).argmax(1) % 3, 3 * random(40, 3)
LABELS = (random(40, 5)[:, :3] > 0).long()
MASKS, MAPS = random(5, 4, 4, 3).argmax(-1), random(5, 3, 4, 4)
THREE = {"task": "multiclass", "num_classes": 3}


def test_the_docstrings_example():
    examples = doctest.DocTestFinder().find(Metrics, globs={"Metrics": Metrics})
    outcomes = [doctest.DocTestRunner().run(example) for example in examples]
    assert any(outcome.attempted for outcome in outcomes)
    assert not any(outcome.failed for outcome in outcomes)


def test_it_gives_a_metric_collections_values_for_batches_and_epochs(backend):
    theirs = torchmetrics.MetricCollection(
        {
            "accuracy": torchmetrics.Accuracy(**THREE),
            "f1_macro": torchmetrics.F1Score(**THREE, average="macro"),
            "auroc_macro": torchmetrics.AUROC(**THREE),
        },
        prefix="val_",
    )
    ours = Metrics(**THREE, metrics=list(theirs.keys(True)), prefix="val_", from_logits=True)
    for rows in (slice(20), slice(20, None)):
        batch = LOGITS[rows].clone().requires_grad_(), TARGET[rows]
        assert floats(ours(*batch)) == pytest.approx(floats(theirs(*batch)))
    assert floats(ours.compute()) == pytest.approx(floats(theirs.compute()))
    for metrics in (ours, theirs):
        metrics.reset()
        metrics.update(LOGITS[:15], TARGET[:15])
    assert floats(ours.compute()) == pytest.approx(floats(theirs.compute()))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("target", "logits", "options"),
    [
        (TARGET, LOGITS, {"task": "multiclass", "metrics": ["f1", "auroc", "top2_accuracy"]}),
        (TARGET, LOGITS, {"task": "multiclass", "metrics": ["mcc", "auroc"], "thresholds": 9}),
        (MASKS, MAPS, {"task": "multiclass", "metrics": "auroc", "class_axis": 1}),
        (TARGET, {"a": LOGITS, "b": -LOGITS}, {"task": "multiclass", "metrics": "auroc_macro"}),
        (LABELS, LOGITS, {"task": "multilabel", "metrics": ["f1", "auroc"], "thresholds": 9}),
        (LABELS, LOGITS, {"task": "multilabel", "metrics": "f1", "threshold": [0.2, 0.5, 0.9]}),
        (LABELS[:, 0], LOGITS[:, 0], {"task": "binary", "metrics": ["f1", "auroc"]}),
        (LABELS[:, 0], LOGITS[:, :1], {"task": "binary", "metrics": ["f1"], "threshold": 0.8}),
    ],
)
def test_logits_give_the_values_of_their_probabilities(target, logits, options, dtype):
    def each(change, preds):
        return {k: change(v) for k, v in preds.items()} if type(preds) is dict else change(preds)

    logits = each(lambda scores: scores.to(dtype), logits)
    squash = (lambda x: x.softmax(1)) if options["task"] == "multiclass" else torch.sigmoid
    expected = ge.evaluate(target, each(lambda x: squash(x.float()), logits), **options)
    metrics = Metrics(**options, from_logits=True)
    assert floats(metrics(logits, target)) == floats(metrics.compute()) == expected.to_dict()
    assert list(metrics.compute()) == list(expected.to_dict())


@pytest.mark.parametrize("threshold", [None, 0.9])
def test_a_saturated_sigmoid_changes_no_ranking(threshold):
    logits, target = torch.tensor([20.0, 30, 25, 40, -1]), torch.tensor([0, 1, 0, 1, 0])
    metrics = Metrics(task="binary", metrics=["auroc", "f1"], threshold=threshold, from_logits=True)
    assert floats(metrics(logits, target)) == {"auroc": 1, "f1": 2 / 3}


def test_rounding_changes_no_decision():
    binary = Metrics(task="binary", metrics="accuracy", from_logits=True)
    assert binary(torch.tensor([1e-9, 0.0]), torch.tensor([1, 0]))["accuracy"] == 1
    metrics = Metrics(**THREE, metrics=["accuracy", "top2_accuracy", "auroc"], from_logits=True)
    values = metrics(torch.tensor([[0, 1e-9, -5], [300, 0, 1]]), torch.tensor([1, 2]))
    assert (values["accuracy"], values["top2_accuracy"]) == (0.5, 1)


def test_a_refused_batch_counts_for_no_metric():
    metrics = Metrics(**THREE, metrics=["accuracy", "auroc_macro"], from_logits=True)
    before = floats(metrics(LOGITS, TARGET))
    with pytest.raises(ValueError, match=r"preds\[0, 0\] is nan"):  # its softmax is NaN
        metrics.update(torch.tensor([[torch.inf, 0, 0]]), torch.tensor([0]))
    assert floats(metrics.compute()) == before


def test_the_keys_are_registered_scalars_on_one_count():
    names = ["cat", "a.b", "c/d"]  # a module's own name could hold no dot
    metrics = Metrics(task="multiclass", labels=names, metrics=["f1", "accuracy"], prefix="val")
    metrics.update(LOGITS, np.take(names, TARGET))
    f1 = sk.f1_score(TARGET, LOGITS.argmax(1), average=None)
    expected = {f"val/f1/{name}": value for name, value in zip(names, f1, strict=True)}
    expected["val/accuracy"] = sk.accuracy_score(TARGET, LOGITS.argmax(1))
    assert floats({key: scalar.compute() for key, scalar in metrics.items()}) == expected
    assert list(metrics) == list(expected) == list(metrics.compute())
    registered = set(map(id, metrics.modules()))
    assert all(isinstance(m, torchmetrics.Metric) and id(m) in registered for m in metrics.values())
    with pytest.raises(TypeError, match="Update the Metrics"):
        metrics["accuracy"].update(LOGITS, TARGET)
    metrics["val/f1/cat"].reset()
    metrics.update(LOGITS[:1], [names[LOGITS[0].argmax()]])
    assert metrics["accuracy"].compute() == 1


def test_keys_that_only_batches_can_tell_are_refused_with_the_way_out():
    assert list(Metrics(task="multiclass", metrics=["top5_accuracy"])) == ["top5_accuracy"]
    for options in ({"metrics": "f1"}, {"metrics": "accuracy", "by": "case"}):
        metrics = Metrics(task="multiclass", class_axis=1, **options)
        with pytest.raises(ValueError, match=r"num_classes.*compute\(\)"):
            metrics.items()
        expected = ge.evaluate(MASKS, MAPS, task="multiclass", class_axis=1, **options)
        assert floats(metrics(MAPS, MASKS)) == expected.to_dict()
    metrics = Metrics(**THREE, metrics="accuracy")
    metrics.update(LOGITS, TARGET, by=LABELS[:, 0])
    with pytest.raises(ValueError, match=r"0/accuracy.*compute\(\)"):
        metrics["accuracy"].compute()


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, Metrics.clone, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_copy_goes_on_alone(duplicate):
    metrics = Metrics(**THREE, metrics="accuracy", prefix="a/")
    first = floats(metrics(LOGITS[:9], TARGET[:9]))
    other = duplicate(metrics).half()
    other.update(LOGITS[9:], TARGET[9:])
    assert other["accuracy"].compute() == sk.accuracy_score(TARGET, LOGITS.argmax(1))
    assert floats(metrics.compute()) == first
    assert list(metrics.clone(prefix="b/").compute()) == ["b/accuracy"]


@pytest.mark.parametrize("metric", ["f1_macro", "precision", "mcc", "auroc", "top2_accuracy"])
def test_any_named_metric_is_pickled_as_ddp_spawn_and_torch_save_need(metric):
    metrics = Metrics(**THREE, metrics=metric, from_logits=True)
    metrics(LOGITS[:20], TARGET[:20])
    other = pickle.loads(pickle.dumps(metrics))
    other.update(LOGITS[20:], TARGET[20:])
    expected = ge.evaluate(TARGET, LOGITS.softmax(1), **THREE, metrics=metric).to_dict()
    assert floats({key: scalar.compute() for key, scalar in other.items()}) == expected


def test_logits_that_were_not_announced_get_the_way_out():
    with pytest.raises(ValueError, match="For logits pass from_logits=True"):
        Metrics(task="binary").update(LOGITS[:, 0], LABELS[:, 0])
    with pytest.raises(ValueError, match="For logits pass from_logits=True"):
        Metrics(**THREE, metrics="auroc").update(LOGITS, TARGET)


def test_a_state_with_other_settings_changes_nothing():
    metrics = Metrics(**THREE, metrics="auroc_macro", from_logits=True)
    before = floats(metrics(LOGITS, TARGET))
    for other in ({"metrics": "f1"}, {"metrics": "auroc", "from_logits": True}):
        with pytest.raises(ValueError, match="settings differ"):
            metrics.load_state_dict(Metrics(**THREE, **other).state_dict())
    assert floats(metrics.compute()) == before


def test_a_modules_state_has_counts_only_if_they_persist_and_are_not_about_to_be_reset():
    def rows_after_loading(module):
        other = torch.nn.ModuleList([Metrics(task="binary", metrics=positives)])
        other.load_state_dict(module.state_dict())
        return other[0].compute()["positives"]

    def positives(counts):
        return counts.tp

    metrics = Metrics(task="binary", metrics=positives)
    module = torch.nn.ModuleList([metrics])
    metrics.update(torch.ones(3), torch.ones(3))
    assert module.state_dict() == {}
    metrics.persistent(True)
    metrics.compute()
    ((_, scalar),) = metrics.items()
    assert rows_after_loading(module) == 3
    scalar.compute()  # as Lightning does when an epoch ends
    assert rows_after_loading(module) == 0


@given(st.integers(1, 40), st.integers(1, 6), st.integers(1, 9), st.booleans())
def test_exactly_a_samplers_repeats_are_dropped(size, ranks, batch_size, shuffle):
    kept = []
    for rank in range(ranks):
        sampler = torch.utils.data.DistributedSampler(range(size), ranks, rank, shuffle)
        progress = EpochPlace(size)
        for _ in range(2):
            for rows in torch.utils.data.BatchSampler(sampler, batch_size, drop_last=False):
                real, progress = progress.after(len(rows), rank, ranks)
                kept += rows[:real]
    assert sorted(kept) == sorted([*range(size)] * 2)


def test_a_loader_that_starts_again_after_a_resume_loses_no_row():
    kept, progress = [], EpochPlace(41, resumed_at=16)
    for rows in (8, 8, 8, 8, 5):  # the rest of that epoch from the top, and then a whole one
        real, progress = progress.after(rows, rank=1, ranks=2)
        kept.append(real)
    assert kept == [8, 8, 8, 8, 4]


@pytest.fixture
def second_of_two_ranks(monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda group: 1)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda group: 2)


def test_a_repeat_leaves_every_argument_and_is_no_case(second_of_two_ranks):
    options = {**THREE, "metrics": "f1_macro", "class_axis": 1}
    models, weight, ids = torch.stack([MAPS, -MAPS]), MAPS[:, 0].abs(), {"site": MASKS % 2}
    metrics = Metrics(**options, dataset_size=9, sync_on_compute=False)
    metrics.update(models, MASKS, weight, ids)
    real = {"sample_weight": weight[:4], "by": {"site": MASKS[:4] % 2}}
    expected = ge.evaluate(MASKS[:4], models[:, :4], **options, **real)
    assert floats(metrics.compute()) == expected.to_dict()

    cases = Metrics(**options, by="case", dataset_size=9, sync_on_compute=False)
    for rows in (slice(4), slice(4, 5)):
        cases(MAPS[rows], MASKS[rows])
    expected = ge.evaluate(MASKS[:4], MAPS[:4], **options, by="case")
    assert floats(cases.compute()) == expected.to_dict()


def test_a_clone_takes_another_datasets_size(second_of_two_ranks):
    metrics = Metrics(**THREE, metrics="f1", dataset_size=9, sync_on_compute=False)
    other = metrics.clone(prefix="test/", dataset_size=79)
    for each, rows in ((other, 40), (metrics, 5)):
        each.update(LOGITS[:rows], TARGET[:rows])
        expected = ge.evaluate(TARGET[: rows - 1], LOGITS[: rows - 1], **THREE, metrics="f1")
        assert floats(each.compute()) == expected.to_dict(each.prefix)


def test_a_dataset_size_that_the_batches_contradict(second_of_two_ranks):
    with pytest.raises(ValueError, match=r"dataset_size is 9.*length of this loader's dataset"):
        Metrics(**THREE, dataset_size=9).update(LOGITS, TARGET)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"from_logits": True, "threshold": 0}, "threshold must.*leave out from_logits"),
        ({"from_logits": True, "thresholds": [-2, 0, 2]}, "thresholds must"),
        ({"from_logits": "yes"}, "True or False"),
        ({"dataset_size": 0}, "dataset_size is 0"),
        ({"dataset_size": 5, "batch_dims": 1}, "first axis"),
        ({"prefix": 3}, "prefix is 3"),
        ({"average": "macro"}, "f1_macro"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Metrics(task="binary", **options)


@pytest.mark.parametrize("from_logits", [False, True])
@pytest.mark.parametrize("metric", ["f1", "auroc"])
@pytest.mark.parametrize(
    ("task", "target", "preds"),
    [
        ("multiclass", TARGET, LOGITS.softmax(1)),
        ("binary", LABELS[:, 0], LOGITS[:, 0].sigmoid()),
        ("binary", LABELS[:, 0].float(), LOGITS[:, 0].sigmoid()),
        ("multilabel", LABELS, LOGITS.sigmoid()),
    ],
)
def test_swapped_arguments(task, target, preds, metric, from_logits):
    with pytest.raises((TypeError, ValueError), match="preds comes first"):
        Metrics(task=task, metrics=metric, from_logits=from_logits).update(target, preds)


@pytest.mark.parametrize("call", ["update", "__call__"])
def test_torch_compile_traces_only_the_model_and_only_once(call):
    metrics, graphs = Metrics(**THREE, metrics=["f1", "auroc"], from_logits=True), []

    def record(graph, _):
        graphs.append([node.target for node in graph.graph.nodes if "call" in node.op])
        return graph

    def step(inputs, target):
        getattr(metrics, call)(inputs.neg(), target)

    torch.compiler.reset()
    compiled = torch.compile(step, backend=record)
    compiled(LOGITS[:8], TARGET[:8])
    with torch.compiler.set_stance("fail_on_recompile"):
        for batch in zip(LOGITS[8:].split(8), TARGET[8:].split(8), strict=True):
            compiled(*batch)
    assert graphs == [["neg"]]
    expected = ge.evaluate(TARGET, (-LOGITS).softmax(1), **THREE, metrics=["f1", "auroc"])
    assert floats(metrics.compute()) == expected.to_dict()


def test_tensorboard_and_json_take_the_flat_dict(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from torch.utils.tensorboard import SummaryWriter

    values = ge.evaluate(TARGET, LOGITS, **THREE, metrics=["f1", "mcc"]).to_dict("val/")
    with SummaryWriter(tmp_path) as writer:
        for key, value in values.items():
            writer.add_scalar(key, value)
    written = events.EventAccumulator(str(tmp_path)).Reload()
    assert {key: written.Scalars(key)[0].value for key in values} == pytest.approx(values)
    assert json.loads(json.dumps(values)) == values


def test_a_batch_too_short_for_a_top_precision_does_not_stop_the_epoch():
    metrics = Metrics(task="binary", metrics="precision@3", from_logits=True)
    for _ in range(2):
        assert metrics(torch.tensor([2.0, -1.0]), torch.tensor([1, 0]))["precision@3"].isnan()
    assert metrics.compute()["precision@3"].item() == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("task", "name"), [("binary", "log_loss"), ("multilabel", "log_loss_macro")]
)
def test_sure_and_wrong_logits_cost_their_size(task, name):
    logits = torch.tensor([[20.0, -25.0], [12.0, 1.0], [17.5, 3.0]])
    target = torch.tensor([[0, 1], [0, 1], [0, 0]])
    metrics = Metrics(task=task, metrics=name, from_logits=True)
    loss = torch.nn.functional.binary_cross_entropy_with_logits(logits.double(), target.double())
    assert metrics(logits, target)[name].item() == pytest.approx(loss.item(), abs=1e-6)
