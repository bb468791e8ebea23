"""Every line of SQL, and the embedded server."""
