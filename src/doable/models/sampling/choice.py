"""Which sampler a node gets."""

from doable.models.sampling.node import Sampled, sample_node

__all__ = ["Sampled", "sample_node"]
