"""Ensembles of decision trees: the document, its scorer, importers and fitting methods."""
