"""`python -m experiments.benchmarks [NAME ...]`, on an idle machine."""

from argparse import ArgumentParser

import torch

from experiments.benchmarks import commands, estimates, measuring, peer, search, training
from experiments.benchmarks.timing import DEVICE

BENCHMARKS = {
    "search": search.on_latents,
    "noise": search.on_noise,
    "backends": search.by_backend,
    "dimension": estimates.dimension,
    "curvature": estimates.curvature_fit,
    "measurement": measuring.against_forward_passes,
    "tokens": measuring.on_channel_tokens,
    "run": measuring.share_of_a_run,
    "scale": measuring.at_the_papers_size,
    "step": training.by_precision,
    "penalty": training.with_penalties,
    "peer": peer.against_neuralforecast,
    "callback": commands.callback_share,
    "prophet": commands.prophet_fit,
    "memory": commands.peak_memory,
    "reading": commands.reading,
    "start": commands.starting_up,
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"choose from {', '.join(BENCHMARKS)}, not {', '.join(unknown)}")
    print(f"torch {torch.__version__} on {DEVICE}, {torch.get_num_threads()} threads")
    for name in names:
        print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
        for line in BENCHMARKS[name]():
            print(f"  {line}", flush=True)


if __name__ == "__main__":
    main()
