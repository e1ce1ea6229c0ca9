"""Outputs: their formats, streams, permissions, and what an ended process leaves behind."""

import json
import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import gpfp
from gpfp.cli import main
from gpfp.core.outputs import write_table
from gpfp.core.parallel import in_threads

TABLE = pd.DataFrame({"x": [1.5, np.nan], "floor": pd.array([None, 2], "Int64"), "id": ["é", "b"]})
CSV = "x,floor,id\n1.5,,é\n,2,b\n"
RECORDS = [{"x": 1.5, "floor": None, "id": "é"}, {"x": None, "floor": 2, "id": "b"}]


def test_the_ending_picks_the_format(tmp_path):
    for name in ("a.csv", "a.TSV", "a.json", "a.jsonl", "a.csv.gz", "a.tsv.xz"):
        write_table([TABLE[:1], TABLE[1:]], tmp_path / name)
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "a.TSV").read_text().replace("\t", ",") == CSV
    assert json.loads((tmp_path / "a.json").read_text()) == RECORDS
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())) == RECORDS
    assert pd.read_csv(tmp_path / "a.csv.gz").equals(pd.read_csv(tmp_path / "a.tsv.xz", sep="\t"))


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.zst", "a.parquet", "a.nc", "a.xlsx.gz"])
def test_other_endings_are_refused(tmp_path, name, one_floor_map):
    with pytest.raises(gpfp.InputError, match=r"ends in \.csv"):
        write_table(TABLE, tmp_path / name)
    with pytest.raises(gpfp.InputError, match=r"end the name in \.nc"):
        one_floor_map.save(tmp_path / "map.csv")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_standard_output_is_added_to(tmp_path, name):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as file:
        command = [sys.executable, "-m", "gpfp", "convert", "-", "-o", name]
        subprocess.run(command, input=b"x;y;a\n1;2;-50\n", stdout=file, check=True)
    assert log.read_text() == "earlier\nx,y,a\n1.0,2.0,-50.0\n"


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "private.csv").touch(0o600)
    write_table(TABLE, path)
    assert (path.stat().st_mode & 0o777, path.read_text()) == (0o600, CSV)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_sigterm_leaves_nothing_behind(tmp_path):
    script = (
        "import signal; from gpfp.core.outputs import whole_file\n"
        f"with whole_file({str(tmp_path / 'a')!r}) as a, whole_file({str(tmp_path / 'b')!r}):\n"
        "    a.write_text('half'); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_simulate_spares_a_users_files(one_floor_map, tmp_path, capsys):
    command = ["simulate", "chessboard", "--out", str(tmp_path)]
    (tmp_path / "train.csv").write_text("mine")
    assert main(command) == 1 and "--overwrite" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    assert main([*command, "--overwrite"]) == 0
    time.sleep(1.1)  # a map's file has the second in which it was written
    assert main(command) == 0
    for other in (one_floor_map.save, lambda path: path.write_text("mine")):
        other(tmp_path / "true_map.nc")
        assert main(command) == 1 and "true_map.nc exists" in capsys.readouterr().err


def test_any_flipped_bit_of_a_map_is_found(one_floor_map, tmp_path):
    one_floor_map.save(path := tmp_path / "map.nc")
    whole = path.read_bytes()
    for place in [whole.index(b"radius_weights") + 19, *range(0, len(whole), len(whole) // 40), *range(-21, 0)]:
        damaged = bytearray(whole)
        damaged[place] ^= 1
        path.write_bytes(damaged)
        with pytest.raises(gpfp.InputError, match=r"damaged|not a gpfp map"):
            gpfp.load(path)


def test_overlapping_calls_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = threadpool_info()
        first, second = in_threads(abs, [1, 2]), in_threads(abs, [1, 2])
        assert next(first) == next(second) == 1
        (other := threading.Thread(target=list, args=[first])).start()
        other.join()
        assert list(second) == [2] and threadpool_info() == before


@pytest.mark.slow
def test_the_library_leaves_the_process_alone_but_spares_a_gpu():
    script = """
import os, tensorflow as tf
from unittest import mock
before = dict(os.environ)
with (
    mock.patch("os.dup2") as redirected,
    mock.patch("tensorflow.config.list_physical_devices", return_value=["gpu"]),
    mock.patch("tensorflow.config.experimental.set_memory_growth") as growth,
):
    import gpfp.models
redirected.assert_not_called()
growth.assert_called_once_with("gpu", True)
assert not tf.config.experimental.tensor_float_32_execution_enabled()
assert {n: v for n, v in os.environ.items() if "THREADS" in n or "LOG_LEVEL" in n}.items() <= before.items()
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ)
