"""The data module for classifying separate series."""

from collections import Counter

import torch

from tsrep.data.cases.batches import Batch
from tsrep.data.cases.cases import Cases, in_order
from tsrep.data.cases.module import CaseData
from tsrep.data.notes import counted, names
from tsrep.errors import UsageError


class ClassificationData(CaseData):
    """Serves series with the number of their class as the target."""

    def learn(self, fitted: Cases, whole: Cases) -> None:
        if not whole.labels:
            raise UsageError(
                "The training series have no labels. If their table has, name that column with "
                "data.label_column. Without labels they suit conf=pretrain/tst."
            )
        classes = in_order(whole.labels)
        if whole.kind == "values" and 2 * len(classes) > len(whole):
            raise UsageError("These labels are quantities, not classes. Use conf=regress/tst.")
        if len(classes) < 2:
            raise UsageError(f"There is nothing to learn: every label is {names(classes)}.")
        counts = Counter(fitted.labels)
        if absent := [name for name in classes if not counts[name]]:
            raise UsageError(
                f"Validation leaves no series of {names(absent)}. Set data.validation=0."
            )
        self.metadata.classes = classes
        self.metadata.counts = [counts[name] for name in classes]
        self.notes.append(f"{len(classes):,} classes: {names(classes)}.")

    def prepared(self, cases: Cases, part: str) -> Batch:
        numbers = {label: number for number, label in enumerate(self.metadata.classes)}
        if not cases.labels:
            raise UsageError(f"The {part} series have no labels. Set data.test=false.")
        if new := [label for label in in_order(cases.labels) if label not in numbers]:
            raise UsageError(
                f"The {part} series have {counted(len(new), 'label')} that no training series has: "
                f"{names(new)}."
            )
        target = torch.tensor([numbers[label] for label in cases.labels])
        return super().prepared(cases, part)._replace(target=target)
