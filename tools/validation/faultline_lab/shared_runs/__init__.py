"""Scenarios for real runs that were measured outside the lab, on a saturated machine."""
