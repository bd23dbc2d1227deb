"""The client's methods, by topic. Each is written once, for both clients."""
