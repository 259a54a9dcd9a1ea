"""The sizes past which work is refused before it starts."""

MAX_FILE_BYTES = 2**30
MAX_CELLS = 50_000_000
MAX_VALUES = 200_000_000
"""For an order book, NeuralProphet's features, or a split of separate series with its padding."""

MAX_PARAMETERS = 2_000_000_000
MAX_FORECAST_ROWS = 5_000_000

MAX_POINTS = 2_000_000
MAX_WIDTH = 8192
MAX_CLOUD_BYTES = 8 * 2**30
"""For the clouds that are held at one time. Further layers wait for another pass."""

MAX_SWEEP_RUNS = 10_000
