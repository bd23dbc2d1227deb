"""How a request runs through a compiled model: its policy, its costs, and its rows in blocks."""
