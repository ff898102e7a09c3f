"""An operator changes files, tables and pipelines.yaml between runs, and each sink is held against a model.

The model knows only what the operator meant. lakeload is reached only through its command line.
"""
