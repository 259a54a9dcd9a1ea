"""Small models and data, as a user would bring them."""

import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.head = nn.Linear(12, 8)  # registered first, but run last
        self.stem = nn.Linear(3, 12)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(12, 12), nn.Dropout(0.5), nn.Tanh()) for _ in range(2)
        )
        self.unused = nn.Linear(1, 1)

    def forward(self, x):
        x = self.stem(x).relu_()
        for block in self.blocks:
            x = block(x)
        return self.head(x)


class Turning(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x.mT).mT


def windows(count=300, length=10):
    return torch.randn(count, length, 3, generator=torch.Generator().manual_seed(1))


LAYERS = ["net.3", "net.4"]


class Regressor(LightningModule):
    """A user's module: no `forward`, and a step with effects of its own."""

    def __init__(self, val_losses=None):
        super().__init__()
        torch.manual_seed(0)
        self.net = nn.Sequential(
            nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Tanh(), nn.Linear(8, 5)
        )
        self.val_losses, self.steps = val_losses, 0

    def training_step(self, batch, batch_idx):
        x, y = batch
        self.log("batch", float(batch_idx))
        loss = (self.net(x) - y).square().mean()
        self.steps += 1
        self.log("step_loss", loss)
        return loss

    def validation_step(self, batch, batch_idx):
        self.log("val_mse", self.val_losses[self.current_epoch] if self.val_losses else 1.0)

    def test_step(self, batch):
        self.log("test_mse", 1.0)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)


def dataset():
    generator = torch.Generator().manual_seed(0)
    return TensorDataset(*torch.randn(600, 8, generator=generator).split([3, 5], dim=1))


def fit(module, *callbacks, loader=None, resume=None, **settings):
    trainer = Trainer(
        **{"max_epochs": 2, "logger": False, "accelerator": "cpu"} | settings,
        callbacks=list(callbacks),
        enable_checkpointing=any(isinstance(each, ModelCheckpoint) for each in callbacks),
        enable_progress_bar=False,
        enable_model_summary=False,
        log_every_n_steps=1,
    )
    training = DataLoader(dataset(), 100, shuffle=True) if loader is None else loader
    trainer.fit(module, training, DataLoader(dataset(), 600), ckpt_path=resume)
    return trainer


def radius(points):
    return float(points.detach().var(0, correction=0).sum().sqrt())
