"""The keys of the transfer pipeline and of its ablation."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from tsrep.config.schema import Config, check_seed
from tsrep.data.cases.settings import CaseConfig, completed_sets
from tsrep.data.location import Location, absolute
from tsrep.errors import UsageError, at_least, check_choice, unknown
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
    """The `data.*` keys of a transfer job: the target set, and how every set is prepared."""

    validation: float = CaseConfig.validation
    """The share of each set's training series on which a source is judged."""
    label_share: float = 1.0
    """The share of the target's labels that fine-tuning uses."""
    max_length: int = CaseConfig.max_length
    """The most steps in a series. Longer ones are averaged down."""
    target: Literal["label", "last_step"] | None = None
    """What the final regression predicts: each series' `label`, or its `last_step`."""

    usual_name: ClassVar[str] = "ECG200"


@dataclass
class SelectorConfig:
    """The `selector.*` keys: how the sources are chosen."""

    learn: bool | None = None
    """Whether SMart's selector predicts which candidates help, in place of trying each of them.

    By default it does only with a `path`, or a `plan` above 1.
    """
    path: str | None = None
    """An earlier job's folder or selector.pt, to use in place of training a selector."""
    plan: int = 1
    """Which sets choose the selector's epoch: 1 for a share of the pool, 2 for `multivariate_val`,
    and 3 for the same while also training on `multivariate_train`.
    """
    seed: int = 0
    """Seeds the labels and the selector. Jobs that differ only in their own `seed` share both."""
    sources_per_set: int | None = 6
    """The number of sources that are labelled for each set; null for all."""
    validation: float = 0.3
    """The share of the pool that chooses the selector's epoch under plan 1."""
    multivariate_train: list[str] = field(default_factory=list)
    """Multivariate sets that the selector also trains on under plan 3, by name or path."""
    multivariate_val: list[str] = field(default_factory=list)
    """Multivariate sets that choose the selector's epoch under plans 2 and 3, by name or path."""

    def complete(self) -> None:
        """Makes the paths absolute and checks the values, once all overrides are applied."""
        self.path, implied = absolute(self.path), bool(self.path) or self.plan > 1
        if implied and self.learn is False:
            raise UsageError("selector.path and selector.plan are for selector.learn=true.")
        self.learn = self.learn or implied
        for key in ("multivariate_train", "multivariate_val"):
            setattr(self, key, completed_sets(getattr(self, key), f"selector.{key}"))
        self.check_plan(self.plan)
        check_seed("selector.seed", self.seed)
        at_least(1, "selector", sources_per_set=self.sources_per_set)
        if not 0 < self.validation < 1:
            raise UsageError(f"selector.validation is a share, not {self.validation}.")

    def check_plan(self, plan: int) -> None:
        """Raises an error if there is no such plan, or the sets that it needs are not listed."""
        check_choice("plan", str(plan), list(map(str, PLANS)))
        for key in ("multivariate_val", "multivariate_train")[: plan - 1]:
            if not getattr(self, key):
                raise UsageError(f"Plan {plan} needs sets in selector.{key}.")


@dataclass
class SelectionConfig(Config):
    """The keys that the transfer pipeline and its ablation share."""

    data: TargetConfig = field(default_factory=TargetConfig)
    """The target set, and how every set is prepared."""
    pool: list[str] = field(default_factory=list)
    """The candidate sources, by name or path."""
    related: list[str] = field(default_factory=list)
    """Patterns of names. Sets that match the same one may share series, and are kept together."""
    selector: SelectorConfig = field(default_factory=SelectorConfig)
    """How the selector is trained."""
    goals: list[str] | None = None
    """What to fine-tune for: `classify`, `regress` or both.

    By default it is what the labels are for, and in an ablation both.
    """
    pretrain: dict[str, Any] = field(default_factory=dict)
    """Overrides of the recipe pretrain/smart, for every pretraining."""
    finetune: dict[str, Any] = field(default_factory=dict)
    """Overrides of the recipes classify/tst and regress/tst, for every fine-tuning."""
    cache: str | None = setting(None, Effect.NONE)
    """The folder of the runs that jobs can share; by default `cache`, beside `out`."""
    jobs: int = setting(1, Effect.NONE)
    """The number of cached runs to train at one time. They share the cores, or the GPUs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.selector.complete()
        self.pool, self.cache = completed_sets(self.pool, "pool"), absolute(self.cache)
        if not self.pool:
            raise UsageError("List the candidate sources, by name or path: 'pool=[CBF,Plane,…]'.")
        for goal in self.goals or []:
            check_choice("goal", goal, GOALS)
        if self.jobs < 1:
            raise UsageError(f"jobs must be at least 1, not {self.jobs}.")
        if not self.data.validation:
            raise UsageError("Sources are judged on held-out series, so data.validation is needed.")
        for key in self.trainer.keys() & {"max_epochs", "max_steps"}:
            raise UsageError(f"Set pretrain.trainer.{key} or finetune.trainer.{key}.")
        for stage, allowed in _STAGE_KEYS.items():
            for key, _ in dotted(getattr(self, stage)):
                if not key.startswith(allowed):
                    shown = [f"{each}*" if each.endswith(".") else each for each in allowed]
                    raise unknown("key", f"{stage}.{key}", (f"{stage}.{each}" for each in shown))


@dataclass
class TransferConfig(SelectionConfig):
    """The keys of the job that selects sources for one target, pretrains and fine-tunes."""


@dataclass
class AblationConfig(SelectionConfig):
    """The keys of the job that compares SMart's parts on several targets and seeds."""

    targets: list[str] = field(default_factory=list)
    """The sets that every arm is tested on, by name or path."""
    seeds: list[int] = field(default_factory=lambda: [0, 1, 2])
    """The seeds that every arm is repeated with."""
    plans: list[int] = field(default_factory=lambda: [3])
    """The selector's plans to try on multivariate targets. The others take `selector.plan`."""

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
