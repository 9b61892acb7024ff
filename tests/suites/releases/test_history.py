"""A checkout that cannot give the release says why."""

import shutil

import pytest

from .release import git, why_absent


def test_a_tree_without_history(tmp_path):
    assert "no .git" in why_absent(tmp_path)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_a_history_without_the_release(tmp_path):
    whole, shallow = tmp_path / "whole", tmp_path / "shallow"
    git(tmp_path, "init", whole)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for message in ("first", "second"):
        git(whole, *author, "commit", "--allow-empty", "--no-gpg-sign", "--message", message)
    git(tmp_path, "clone", "--depth=1", whole.as_uri(), shallow)
    assert "history lacks it" in why_absent(whole)
    assert "--unshallow" in why_absent(shallow)
