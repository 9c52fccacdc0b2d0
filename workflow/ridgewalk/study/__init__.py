"""The front end: a study's YAML file and tables become one Problem, with its points and options."""

from ridgewalk.study.config import Config, load_config
from ridgewalk.study.load import Study, load_study

__all__ = ["Config", "Study", "load_config", "load_study"]
