"""Score a Hugging Face Trainer's evaluation, all at once or batch by batch.

Run: python docs/examples/huggingface_trainer.py
Or:  torchrun --nproc-per-node 2 docs/examples/huggingface_trainer.py
"""

import tempfile
from collections.abc import Callable

import torch
import transformers

import gpueval as ge

TASK = {"task": "multiclass", "metrics": ["accuracy", "f1_macro", "f1"], "ignore_index": -100}
ROWS, TOKENS, TAGS = 37, 6, 4  # two ranks cannot share the rows evenly


def all_at_once(prediction: transformers.EvalPrediction) -> dict[str, float]:
    return ge.evaluate(prediction.label_ids, prediction.predictions, **TASK).to_dict()


meter = ge.Meter(**TASK)


def batch_by_batch(prediction: transformers.EvalPrediction, compute_result: bool) -> dict | None:
    # The Trainer has gathered all ranks' rows and dropped the repeats, so there is no all_reduce.
    meter.update(prediction.label_ids, prediction.predictions)
    if not compute_result:
        return None
    values = meter.compute().to_dict()
    meter.reset()
    return values


def logged_by_trainer(model: torch.nn.Module, rows: list[dict], compute_metrics: Callable) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            batch_eval_metrics=compute_metrics is batch_by_batch,
            per_device_eval_batch_size=8,
            use_cpu=not torch.cuda.is_available(),
            report_to="none",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(
            model, arguments, eval_dataset=rows, compute_metrics=compute_metrics
        )
        return trainer.evaluate()


def main() -> None:
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=50,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        num_labels=TAGS,
    )
    model = transformers.BertForTokenClassification(config).eval()
    tokens, tags = torch.randint(1, 50, (ROWS, TOKENS)), torch.randint(TAGS, (ROWS, TOKENS))
    tags[::3, -2:] = -100  # as a collator marks padding
    rows = [{"input_ids": ids, "labels": labels} for ids, labels in zip(tokens, tags, strict=True)]

    expected = ge.evaluate(tags, model(tokens).logits, **TASK).to_dict("eval_")
    for compute_metrics in (all_at_once, batch_by_batch):
        logged = logged_by_trainer(model, rows, compute_metrics)
        assert {key: logged[key] for key in expected} == expected
    print("What the Trainer logged equals one evaluate.")


if __name__ == "__main__":
    main()
