"""`make soak`: JVMs under churn and under every event, one at a time. docs/safety.md has the method."""
