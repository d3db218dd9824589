"""Whatever produces a figure in the docs. Run each as `python -m benchmarks.NAME`."""
