"""Reading and writing MRML nodes. Needs no Qt."""
