"""Amazon's pretrained Chronos-Bolt and Chronos-2, as a forecaster and as an encoder."""
