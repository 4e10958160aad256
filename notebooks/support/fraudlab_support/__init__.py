"""Code that only the lessons and benchmarks use. It may change with any release."""
