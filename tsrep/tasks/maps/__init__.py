"""One training stage of a parametric t-SNE map."""
