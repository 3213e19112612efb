"""Results directories, copied for each test."""

import shutil

import pytest

from tests.storage.helpers import EXPERIMENT, FORMAT1


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template_directory")
    EXPERIMENT.run(directory)
    return directory


@pytest.fixture
def finished(template_directory, tmp_path):
    return shutil.copytree(template_directory, tmp_path / "finished")


@pytest.fixture
def format1_finished(tmp_path):
    return shutil.copytree(FORMAT1 / "finished", tmp_path / "format1")


@pytest.fixture
def format1_interrupted(tmp_path):
    return shutil.copytree(FORMAT1 / "interrupted", tmp_path / "format1")
