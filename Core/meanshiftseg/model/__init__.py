"""What both pipelines share: parameters, results, limits and the rules between neighbours."""
