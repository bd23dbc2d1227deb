"""Likelihoods, and the scorer that weighs them by the priors."""
