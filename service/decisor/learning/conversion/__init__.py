"""Fitted scikit-learn objects as model documents. Runs on the client: no server unpickles."""
