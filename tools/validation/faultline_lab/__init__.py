"""The validation lab: real engines in network namespaces, compared with the simulator."""
