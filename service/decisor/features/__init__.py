"""Feature types: how a column is described in a document, learned and encoded."""
