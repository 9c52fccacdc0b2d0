import pytest
from ruamel.yaml import YAML

from ridgewalk.study import load_study


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Write and load a study. `estimated` gives values, each with a wide prior; `files` are its tables."""

    def study(estimated, files=None, **sections):
        folder = tmp_path_factory.mktemp("study")
        for name, text in (files or {}).items():
            (folder / name).write_text(text)
        parameters = {
            name: {
                "value": value,
                "scale": "log",
                "prior": {"type": "lognormal", "median": value, "sigma": 2},
            }
            for name, value in estimated.items()
        }
        content = sections | {"parameters": parameters | sections.get("parameters", {})}
        YAML().dump(content, folder / "model.yaml")
        return load_study(folder / "model.yaml")

    return study
