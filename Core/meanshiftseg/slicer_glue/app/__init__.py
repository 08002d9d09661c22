"""Living in the application: registering a module, installing packages and running headless."""
