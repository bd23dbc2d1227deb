"""The Open Inference Protocol (KServe V2), as an adapter on the classify path."""

from decisor.api.v2.routes import router

__all__ = ["router"]
