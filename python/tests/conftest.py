import pytest
from hypothesis import HealthCheck, settings

import places

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("seeded"), max_examples=500)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=places.ONE_A_DEVICE, ids=str)
def place(request):
    return request.param


@pytest.fixture(scope="session", params=places.ALL, ids=str)
def any_place(request):
    return request.param
