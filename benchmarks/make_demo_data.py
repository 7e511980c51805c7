"""Write the data of `gpueval demo`: five models' out-of-fold probabilities on handwritten digits.

    python benchmarks/make_demo_data.py

The images are scikit-learn's `load_digits`. Only their labels and the predictions are kept.
"""

from pathlib import Path

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

TARGET = Path(__file__).resolve().parents[1] / "gpueval" / "cli" / "digits.npz"
CREDIT = (
    "Optical Recognition of Handwritten Digits, by E. Alpaydin and C. Kaynak "
    "(UCI Machine Learning Repository)"
)
MODELS = {
    "logistic regression": LogisticRegression(max_iter=1000),
    "naive Bayes": GaussianNB(var_smoothing=0.01),
    "nearest neighbours": KNeighborsClassifier(5),
    "random forest": RandomForestClassifier(200, random_state=0),
    "support vectors": CalibratedClassifierCV(SVC(), ensemble=False),
}


def main() -> None:
    images, digits = load_digits(return_X_y=True)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = [
        cross_val_predict(model, images / 16, digits, cv=folds, method="predict_proba")
        for model in MODELS.values()
    ]
    np.savez_compressed(
        TARGET,
        truth=digits.astype(np.uint8),
        scores=np.array(scores, np.float32),
        models=list(MODELS),
        credit=CREDIT,
    )
    print(f"{TARGET}: {TARGET.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
