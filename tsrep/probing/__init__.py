"""Takes activations from any nn.Module and measures them."""
