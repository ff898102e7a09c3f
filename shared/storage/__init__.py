"""Folders and Azure Storage: listing, reading and writing files."""
