"""Linear decision functions, plain or over a basis."""
