"""What every family's scikit-learn converters share.

`steps` follows the input columns through a pipeline as `symbolic` columns. A converter then turns
the final estimator and those columns into the fields of a document. Each family lists its own in
`from_sklearn.CONVERTERS`.
"""
