"""From a click on a nucleus, or none, to its surface, status and measurements."""
