"""Masked pretraining, as TST and SMart do it."""

from tsrep.utils.lazy import lazy_exports

__getattr__ = lazy_exports(__name__, {"PretrainTask": "tsrep.tasks.pretrain.task"})
