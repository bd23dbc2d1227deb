"""Everything that one worker does with the record, behind one import."""

from functools import partial

from decisor.operations.catalog import Catalog
from decisor.operations.records.export import export
from decisor.operations.records.ledger import Ledger
from decisor.operations.records.monitor import monitor
from decisor.operations.records.outcomes import add_outcomes
from decisor.operations.records.recorder import Recorder
from decisor.operations.records.tidying import Tidier


class Records:
    def __init__(self, catalog: Catalog):
        self.untidy: set[str] = set()  # the models that the next pass of tidying looks at
        self.recorder = Recorder(catalog, self.untidy.update)
        self.tidier = Tidier(catalog)
        self.ledger = Ledger(catalog)
        self.add_outcomes = partial(add_outcomes, catalog)
        self.export = partial(export, catalog)
        self.monitor = partial(monitor, catalog)
