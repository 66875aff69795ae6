"""kiln beside async-profiler and Flight Recorder. README.md has the methods."""
