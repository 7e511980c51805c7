"""scikit-learn's classification metrics: the same names, arguments, results and conventions.

`arguments` and `labels` read what the caller passed. `counters` (through `classes`, `indicators` or
`sparse`) and `rankings` arrange it, and `engine` hands it to a backend. `averaging` and `undefined`
hold scikit-learn's conventions, and the other files its functions.
"""

from gpueval.metrics.areas import average_precision_score, roc_auc_score
from gpueval.metrics.curves import (
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)
from gpueval.metrics.losses import brier_score_loss, log_loss
from gpueval.metrics.matrices import confusion_matrix, multilabel_confusion_matrix
from gpueval.metrics.overall import (
    accuracy_score,
    balanced_accuracy_score,
    cohen_kappa_score,
    hamming_loss,
    matthews_corrcoef,
    zero_one_loss,
)
from gpueval.metrics.per_class import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from gpueval.metrics.report import classification_report
from gpueval.metrics.top_k import top_k_accuracy_score
from gpueval.metrics.undefined import UndefinedMetricWarning

__all__ = [
    "UndefinedMetricWarning",
    "accuracy_score",
    "average_precision_score",
    "balanced_accuracy_score",
    "brier_score_loss",
    "classification_report",
    "cohen_kappa_score",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "det_curve",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "jaccard_score",
    "log_loss",
    "matthews_corrcoef",
    "multilabel_confusion_matrix",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "top_k_accuracy_score",
    "zero_one_loss",
]
