"""The part of the module panel that both modules share."""
