"""`python -m experiments.maps BOOK OUT [key=value ...]`: the four classifiers on an order book.

Prints each one's scores and its maps' beside logistic regression and scikit-learn's t-SNE. The
settings go to the maps. The same command continues where it stopped.
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.metrics import accuracy_score, f1_score

from tsrep.cli import main as tsrep
from tsrep.config.loading import load_config, saved_config
from tsrep.data.labelled import load_labelled
from tsrep.folder import RunFolder
from tsrep.pipelines.maps.scoring import MapScoring
from tsrep.pipelines.maps.trustworthiness import trustworthiness
from tsrep.runs.inference import best_task
from tsrep.tasks.classify.task import ClassifyTask

MODELS = ("cnn", "tabl", "mlp", "lstm")


def logistic_regression(book: str) -> dict[str, float]:
    """On the windows that the classifiers get."""
    data = load_labelled(load_config(["conf=classify/cnn", f"data.path={book}"]).data, seed=0)
    assert data.test is not None
    train, test = (part.take(slice(None)) for part in (data.train, data.test))
    model = LogisticRegression(class_weight="balanced", max_iter=1000)
    predicted = model.fit(train.values.flatten(1), train.target).predict(test.values.flatten(1))
    return {
        "classifier/accuracy": accuracy_score(test.target, predicted),
        "classifier/f1": f1_score(test.target, predicted, average="macro"),
    }


@torch.no_grad()
def tsne_trustworthiness(classifier: RunFolder) -> float:
    """Fitted to the first block of test points itself, which a parametric map never sees."""
    config = saved_config(classifier)
    task = best_task(classifier, config).eval()
    assert isinstance(task, ClassifyTask)
    scoring = MapScoring(task, load_labelled(config.data, config.seed), config.seed)
    features = scoring.features(scoring.blocks[0])
    return trustworthiness(features, torch.from_numpy(TSNE(random_state=0).fit_transform(features)))


def run(out: Path, *settings: str) -> RunFolder:
    if status := tsrep(["run", *settings, f"out={out}", "resume=true"]):
        sys.exit(status)
    return RunFolder(out)


def main(book: str, out: str, *settings: str) -> None:
    rows: dict[str, dict[str, Any]] = {"logistic regression": logistic_regression(book)}
    for model in MODELS:
        classifier = run(Path(out, model), f"conf=classify/{model}", f"data.path={book}")
        job = run(
            Path(out, f"{model}-map"), "conf=embed/tsne", f"init={classifier.path}", *settings
        )
        rows[model] = job.read_summary() | {
            "t-SNE/trustworthiness": tsne_trustworthiness(classifier)
        }
    table = pd.DataFrame(rows).filter(regex="accuracy|f1|trustworthiness", axis=0)
    print(table.astype(float).round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
