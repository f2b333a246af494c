import sys

import pytest

# By Python's version and not by a failed import, so that a broken install of CrewAI fails its tests.
needs_crewai = pytest.mark.skipif(sys.version_info >= (3, 14), reason="CrewAI needs Python 3.13 or earlier")
