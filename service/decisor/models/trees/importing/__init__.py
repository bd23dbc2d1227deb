"""Other libraries' trees as model documents, with exactly their decisions.

A reader for each library gives a `ForeignModel`, whose splits test the columns that the library
saw. `preprocessing` traces those back through any pipeline to the user's features, and `assembly`
restates every split as a test on a feature. No reader imports its library or unpickles anything.
"""
