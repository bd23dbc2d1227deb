"""The package's operations, bound to one worker's catalog, so that one import loads them all."""

from functools import partial

from decisor.operations.catalog import Catalog
from decisor.operations.records.export import export
from decisor.operations.records.listing import list_decisions
from decisor.operations.records.monitor import monitor
from decisor.operations.records.outcomes import add_outcomes
from decisor.operations.records.recorder import Recorder
from decisor.operations.records.rewriting import erase
from decisor.operations.records.tidying import purge, tidy


class Records:
    def __init__(self, catalog: Catalog):
        self.untidy: set[str] = set()  # the models that the next pass of tidying looks at
        self.recorder = Recorder(catalog, self.untidy.update)
        self.tidy = partial(tidy, catalog)
        self.purge = partial(purge, catalog)
        self.list_decisions = partial(list_decisions, catalog)
        self.erase = partial(erase, catalog)
        self.add_outcomes = partial(add_outcomes, catalog)
        self.export = partial(export, catalog)
        self.monitor = partial(monitor, catalog)
