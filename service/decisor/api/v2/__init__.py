"""The messages of the Open Inference Protocol (KServe V2). Its routes are in `routes/v2.py`."""
