import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    folder = os.environ.get("COTC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public data: set COTC_DATA to its folder")
    return Path(folder)
