"""From a click on a lung nodule to its mask, status and measurements."""
