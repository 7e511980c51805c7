"""scikit-learn's own tests, run on our functions."""

import json
import os
import subprocess
import sys

# Tests that may miss the exception that they expect, and where the docs list the difference.
LISTED = {
    "test_confusion_matrix_at_thresholds_implicit_bytes_pos_label": "| Labels that are bytes |"
}


def test_scikit_learns_tests_fail_only_on_wording(shared, tmp_path, pytestconfig):
    report = tmp_path / "report.json"
    paths = [str(shared), str(pytestconfig.rootpath)]
    settings = {"SWAP_MODULE": "gpueval.metrics", "SWAP_REPORT": str(report)}
    modules = [f"sklearn.metrics.tests.test_{name}" for name in ("classification", "ranking")]
    options = ["-p", "swap_plugin", "-p", "no:cacheprovider", "-q", "--tb=no", "--pyargs"]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *modules],
        cwd=tmp_path,  # away from this project's pytest settings
        env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(paths), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
    )
    assert run.returncode in (0, 1), run.stdout[-2000:] + run.stderr[-2000:]
    assert "[failed before any swapped call]" not in run.stdout
    tests = json.loads(report.read_text())
    assert len(tests) > 350
    assert len({name for test in tests.values() for name in test["calls"]}) == 24

    def allowed(node, test):
        listed = node.split("::")[-1].split("[")[0] in LISTED
        return test.get("kind") == "wording" or (test.get("kind") == "errors" and listed)

    failed = {n: t for n, t in tests.items() if t["outcome"] == "failed" and not allowed(n, t)}
    assert not failed


def test_the_docs_list_each_allowed_difference(pytestconfig):
    page = (pytestconfig.rootpath / "docs" / "from-scikit-learn.md").read_text()
    assert all(row in page for row in LISTED.values())
