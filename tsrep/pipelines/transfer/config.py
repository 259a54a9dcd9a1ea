"""The keys of the transfer pipeline and of its ablation."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from tsrep.config.schema import Config, check_seed
from tsrep.data.cases.settings import CaseConfig, completed_sets
from tsrep.data.location import Location, absolute
from tsrep.errors import UsageError, at_least, unknown
from tsrep.utils.dotted import dotted
from tsrep.utils.settings import Effect, setting

GOALS = ("classify", "regress")
PLANS = (1, 2, 3)
_OF_A_STAGE = ("data.batch_size", "data.epoch_steps", "optim.", "trainer.")
_STAGE_KEYS = {
    "pretrain": (*_OF_A_STAGE, "data.mask.", "recurrence."),
    "finetune": (*_OF_A_STAGE, "freeze"),
}


@dataclass
class TargetConfig(Location):
    validation: float = CaseConfig.validation
    max_length: int = CaseConfig.max_length
    target: Literal["label", "last_step"] | None = None
    """Of the final regression."""

    usual_name: ClassVar[str] = "ECG200"


@dataclass
class SelectorConfig:
    path: str | None = None
    """An earlier job's selector.pt, in place of training one."""
    plan: int = 1
    seed: int = 0
    """Of the labels and the selector, apart from the job's so that its seeds share them."""
    sources_per_set: int | None = 6
    """The pairs that are labelled for each set; None for all."""
    validation: float = 0.3
    """The share of the pool that chooses the selector under plan 1."""
    multivariate_train: list[str] = field(default_factory=list)
    multivariate_val: list[str] = field(default_factory=list)

    def complete(self) -> None:
        self.path = absolute(self.path)
        self.multivariate_train, self.multivariate_val = (
            completed_sets(getattr(self, key), f"selector.{key}")
            for key in ("multivariate_train", "multivariate_val")
        )
        self.check_plan(self.plan)
        check_seed("selector.seed", self.seed)
        if self.sources_per_set is not None:
            at_least(1, "selector", sources_per_set=self.sources_per_set)
        if not 0 < self.validation < 1:
            raise UsageError(f"selector.validation is a share, not {self.validation}.")

    def check_plan(self, plan: int) -> None:
        if plan not in PLANS:
            raise unknown("plan", str(plan), map(str, PLANS))
        for key in ("multivariate_val", "multivariate_train")[: plan - 1]:
            if not getattr(self, key):
                raise UsageError(f"Plan {plan} needs sets in selector.{key}.")


@dataclass
class SelectionConfig(Config):
    """What the pipeline and the ablation share."""

    data: TargetConfig = field(default_factory=TargetConfig)
    pool: list[str] = field(default_factory=list)
    """The candidate sources, by name or path."""
    related: list[str] = field(default_factory=list)
    """Patterns of names. Sets that match the same one may share series, and are kept together."""
    selector: SelectorConfig = field(default_factory=SelectorConfig)
    pretrain: dict[str, Any] = field(default_factory=dict)
    """Overrides of pretrain/smart."""
    finetune: dict[str, Any] = field(default_factory=dict)
    """Overrides of classify/tst and regress/tst."""
    cache: str | None = setting(None, Effect.NONE)
    """By default the folder `cache` beside `out`."""
    jobs: int = setting(1, Effect.NONE)
    """Cached runs at one time."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.selector.complete()
        self.pool, self.cache = completed_sets(self.pool, "pool"), absolute(self.cache)
        if not self.pool:
            raise UsageError("List the candidate sources, by name or path: 'pool=[CBF,Plane,…]'.")
        if self.jobs < 1:
            raise UsageError(f"jobs must be at least 1, not {self.jobs}.")
        if not self.data.validation:
            raise UsageError(
                "Pairs are labelled on validation series, so data.validation is needed."
            )
        for key in self.trainer.keys() & {"max_epochs", "max_steps"}:
            raise UsageError(f"Set pretrain.trainer.{key} or finetune.trainer.{key}.")
        for stage, allowed in _STAGE_KEYS.items():
            for key, _ in dotted(getattr(self, stage)):
                if not key.startswith(allowed):
                    choices = (f"{stage}.{each}{'*' * each.endswith('.')}" for each in allowed)
                    raise unknown("key", f"{stage}.{key}", choices)


@dataclass
class TransferConfig(SelectionConfig):
    goals: list[str] | None = None
    """What to fine-tune for; by default what the target's labels are for."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for goal in self.goals or []:
            if goal not in GOALS:
                raise unknown("goal", goal, GOALS)


@dataclass
class AblationConfig(SelectionConfig):
    targets: list[str] = field(default_factory=list)
    seeds: list[int] = field(default_factory=lambda: [0, 1, 2])
    plans: list[int] = field(default_factory=lambda: [3])
    """For multivariate targets. The others take `selector.plan`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.targets = completed_sets(self.targets, "targets")
        if self.data.path or self.data.name != self.data.usual_name or self.seed:
            raise UsageError("An ablation takes lists: set targets= and seeds=.")
        recurrence = self.pretrain.get("recurrence", {})
        if recurrence.get("mode", "RPW") != "RPW" or not recurrence.get("weight", 1):
            raise UsageError(
                "An ablation compares the modes and TST itself, and adds sources to RPW."
            )
        if self.selector.path:
            raise UsageError("An ablation trains its own selectors, so it has no selector.path.")
        if not self.targets or not 0 < len(set(self.seeds)) == len(self.seeds):
            raise UsageError("targets and seeds must each list at least one, and each only once.")
        for seed in self.seeds:
            check_seed("seeds", seed)
