"""Learns what a model keeps of its rows, which `models/summaries` describes."""
