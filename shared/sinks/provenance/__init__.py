"""Knows which pipeline a sink's rows came from, and stops an edit that would load them again."""
