"""The drawings. They take figures that are already computed, and screened for small groups."""
