"""Limit order books, cut into windows that are labelled by the mid-price's next move."""
