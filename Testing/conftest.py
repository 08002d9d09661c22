from hypothesis import HealthCheck, settings

# Seeded, and without deadlines: a first example may compile kernels.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
