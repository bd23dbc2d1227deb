"""From a request's options and the model's own settings to the `Policy` in force."""

from collections.abc import Hashable, Sequence

from decisor.classify_options import NO_OPTIONS, Options
from decisor.engine.policy import Policy
from decisor.engine.result import Label
from decisor.engine.scorer import Scorer
from decisor.errors import ForbiddenError, InvalidError
from decisor.fields import invalid, refuse
from decisor.limits import UNRESTRICTED, RequestContext
from decisor.models import Document
from decisor.models.by_class import loss_matrix, prior_vector
from decisor.models.document import Reject

_CACHED_POLICIES = 64


class Policies:
    """Checks options against one model, and keeps the policies of recent requests."""

    def __init__(self, model: Document, scorer: Scorer, classes: Sequence[Label]):
        self._model, self._scorer, self._classes = model, scorer, classes
        self.loss_bytes = 16 * len(classes) ** 2  # of a loss matrix and its magnitudes
        self.scores_reveal_rows = scorer.measures_training_rows and scorer.name == "distance"
        self._recent: dict[Hashable, Policy] = {}
        # The model's own policy, for callers who may not see training data and for those who may.
        self._own = [self._make(NO_OPTIONS, sees) for sees in (False, True)]

    def get(self, options: Options, context: RequestContext = UNRESTRICTED) -> Policy:
        sees_training_data = context.sees_training_data
        if options is NO_OPTIONS:
            return self._own[sees_training_data]
        if isinstance(options.loss, dict):
            hint = "Store the loss in the model"
            context.limits.check("answer_bytes", self.loss_bytes, "bytes of loss matrix", hint)
        key = options.key, sees_training_data
        if key[0] is None:
            return self._make(options, sees_training_data)
        policy = self._recent.get(key)
        if policy is None:
            policy = self._make(options, sees_training_data)
            if len(self._recent) >= _CACHED_POLICIES:
                self._recent.clear()
            self._recent[key] = policy
        return policy

    def _make(self, options: Options, sees_training_data: bool) -> Policy:
        model, classes = self._model, self._classes
        try:
            if "probabilities" in options.include:
                model.need_probabilities("include")
            model.check_policy(options.loss is not None, options.reject)
            if options.priors is not None and not model.has_priors:
                refuse(f"Only bayes models have priors, not {model.kind} models.", "priors")
            loss = model.loss if options.loss is None else loss_matrix(options.loss, classes)
            priors = None if options.priors is None else prior_vector(options.priors, classes)
        except InvalidError as error:
            raise invalid(error.errors, "invalid_option") from None
        reject = options.reject or model.reject or Reject()
        if self._scorer.measures_training_rows and not sees_training_data:
            self._refuse_distances(options, reject)
        outliers = None if options.reject == Reject() else model.outliers
        resolve = (options.resolve, model.resolve, model.resolves)
        return Policy(
            frozenset(options.include),
            next(choice for choice in resolve if choice is not None),
            loss,
            priors,
            reject.min_probability,
            reject.max_distance,
            reject.cost,
            sees_training_data,
            finds_outliers=outliers is not None and outliers.max_distance is not None,
            min_score=outliers.min_score if outliers else None,
            scores_are_votes=self._scorer.name == "votes",
            max_reasons=options.max_reasons,
        )

    def _refuse_distances(self, options: Options, reject: Reject) -> None:
        """A few distances locate a training row, and so does bisecting with a distance limit."""
        if "scores" in options.include and self.scores_reveal_rows:
            what = "This model's scores are"
        elif reject.max_distance not in (None, (self._model.reject or Reject()).max_distance):
            what = "A `reject.max_distance` other than the model's own would reveal"
        else:
            return
        raise ForbiddenError(
            f"{what} distances to training rows, which this key may not read. "
            "Leave it out of the request, or use an admin key."
        )
