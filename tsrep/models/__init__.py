"""Plain nn.Modules with named arguments, one model a file."""
