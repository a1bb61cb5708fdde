from hypothesis import HealthCheck, settings

# Seeded, and with no deadline: a kernel's first call compiles it.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
