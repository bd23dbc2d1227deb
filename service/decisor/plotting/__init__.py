"""Decision regions as a picture. The route, the command and the console all come through here."""

from decisor.plotting.view import CurveView, View

__all__ = ["CurveView", "View"]
