"""A live page with sliders, for any model."""
