"""A save harms nothing that is already there, and leaves nothing behind."""

import os
import re
import stat
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

import fastelm
from fastelm._model.files.atomic import replacing
from tests.reference import smooth_data

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
X, Y = smooth_data(300)


@pytest.fixture(scope="module")
def model():
    return fastelm.fit(X, Y, n_hidden=3, rng=0)


@posix_only
def test_only_a_regular_file_is_replaced(model, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (link := tmp_path / "link").symlink_to(pipe)
    for path in (pipe, link, tmp_path):
        for save in (model.save, partial(fastelm.onnx.export, model)):
            with pytest.raises(OSError, match="not a file"):
                save(path)
    assert stat.S_ISFIFO(pipe.stat().st_mode)
    assert set(tmp_path.iterdir()) == {pipe, link}


def test_the_next_save_removes_what_a_killed_one_left(model, tmp_path):
    model.save(path := tmp_path / "model")
    code = (
        "import os, sys, fastelm; os.fsync = os._exit; fastelm.load(sys.argv[1]).save(sys.argv[1])"
    )
    subprocess.run([sys.executable, "-c", code, path], check=False)
    assert len(list(tmp_path.iterdir())) == 2
    model.save(path)
    assert list(tmp_path.iterdir()) == [path]


def test_a_save_leaves_the_draft_of_a_live_one_alone(model, tmp_path):
    with replacing(path := tmp_path / "model") as file:
        file.write(b"the slower writer")
        model.save(path)
        assert fastelm.load(path).n_hidden == 3
    assert path.read_bytes() == b"the slower writer"
    assert list(tmp_path.iterdir()) == [path]


def test_no_wrong_length_in_the_directory_drops_an_entry(tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    fastelm.fit(frame, Y, n_hidden=3).save(path := tmp_path / "model")
    content = path.read_bytes()
    starts = [match.start() for match in re.finditer(b"PK\x01\x02", content)]
    assert len(starts) > 15
    for start in starts[:-1]:
        for field in (30, 32):  # the lengths of a member's extra data and of its comment
            damaged = bytearray(content)
            damaged[start + field + 1] ^= 4
            path.write_bytes(damaged)
            with pytest.raises(fastelm.FileFormatError):
                fastelm.load(path)


def test_a_mount_that_refuses_modes_is_still_saved_to(model, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError("operation not permitted")

    (path := tmp_path / "model").write_text("old")
    monkeypatch.setattr("os.chmod", refuse)
    model.save(path)
    assert fastelm.load(path).n_hidden == model.n_hidden
