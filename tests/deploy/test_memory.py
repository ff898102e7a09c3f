import os
import subprocess
import sys
from pathlib import Path

import pytest

_PROGRAM = "import function_app, pyarrow; print(pyarrow.default_memory_pool().backend_name)"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="Azure's instances are x86-64")
def test_the_app_chooses_its_allocator_before_arrow_does():
    printed = subprocess.check_output([sys.executable, "-c", _PROGRAM], cwd=Path(__file__).parents[2], env={})
    assert printed == b"jemalloc\n"
