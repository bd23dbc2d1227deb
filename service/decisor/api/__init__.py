"""The HTTP service. A request passes `gateway`, becomes a `Call`, and reaches a route."""
