"""Features of type `text`, which are encoded as sparse counts of word and character n-grams."""
