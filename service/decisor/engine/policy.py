"""How one request decides, and what it wants in its answer."""

from decisor.engine.posterior import Losses
from decisor.engine.scorer import Requested
from decisor.table import Floats


class Policy:
    """The settings in force for one request."""

    def __init__(
        self,
        include: frozenset[str],
        resolve: bool,
        loss: Floats | None = None,
        priors: Floats | None = None,
        min_probability: float | None = None,
        max_distance: float | None = None,
        cost: float | None = None,
        sees_training_data: bool = True,
        finds_outliers: bool = False,  # whether the model's `outliers.max_distance` applies
        min_score: float | None = None,  # see `decision.best_score`
        scores_are_votes: bool = False,
        max_reasons: int = 4,
    ):
        self.scores = "scores" in include
        self.probabilities = "probabilities" in include
        self.max_reasons = max_reasons if "reasons" in include else 0
        self.resolve = resolve
        self.loss = None if loss is None else Losses.of(loss)
        self.min_probability, self.max_distance, self.cost = min_probability, max_distance, cost
        self.needs_posterior = loss is not None or min_probability is not None or cost is not None
        self.finds_outliers, self.min_score = finds_outliers, min_score
        self.rejects = any(
            each is not None for each in (min_probability, max_distance, cost, min_score)
        )
        self.requested = Requested(
            numbers=self.scores
            or self.probabilities
            or self.needs_posterior
            or min_score is not None,
            shown=self.scores or self.probabilities,
            distance=max_distance is not None or (min_score is not None and scores_are_votes),
            explanation="explanation" in include,
            priors=priors,
            loss=loss,
            sees_training_data=sees_training_data,
        )
        # The fast paths serve only requests in which the model's highest score wins, whatever it
        # is, and whose answers hold labels and at most probabilities.
        self.is_simple = not (
            self.scores
            or self.needs_posterior
            or self.rejects
            or self.requested.explanation
            or priors is not None
            or finds_outliers
        )
        self.is_labels_only = self.is_simple and not self.probabilities
        self.row_costs: tuple[float, int] | None = None  # kept here by `Costs.of`
