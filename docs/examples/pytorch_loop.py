"""Track each epoch of a plain PyTorch loop with a meter.

Run: python docs/examples/pytorch_loop.py
"""

import torch

import gpueval as ge

TASK = {"task": "multiclass", "metrics": ["accuracy", "f1_macro", "top2_accuracy"]}
CLASSES = 5


def main() -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    features = torch.randn(1000, 16, device=device)
    targets = features[:, :CLASSES].argmax(dim=1)
    model = torch.nn.Linear(16, CLASSES).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    meter = ge.Meter(num_classes=CLASSES, **TASK)
    for epoch in range(3):
        meter.reset()
        seen = []  # only for the check below
        for inputs, target in zip(features.split(64), targets.split(64), strict=True):
            logits = model(inputs)
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, target).backward()
            optimizer.step()
            meter.update(target, logits)  # no detach, no argmax, and no wait for the GPU
            seen.append(logits.detach())
        report = meter.compute()
        print(f"epoch {epoch}: accuracy {report['accuracy']:.4f}, F1 {report['f1_macro']:.4f}")

    assert dict(report) == dict(ge.evaluate(targets, torch.cat(seen), **TASK))
    print("The meter equals one evaluate.")


if __name__ == "__main__":
    main()
