"""A scene as a store of studies: keeping the nodes and the study in step, in both directions."""
