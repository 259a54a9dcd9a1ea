"""Work that is made of runs: sweeps, SMart's transfer and t-SNE maps."""
