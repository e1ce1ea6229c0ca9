import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import gpfp
from gpfp.cli import main
from gpfp.service import create_app, walkers
from gpfp.service.guard import MOST_BODY_BYTES
from gpfp.service.messages import MOST_READINGS

TOKEN = "a-token-for-these-tests"
HALVES = {"west": [(-9, -9), (15, -9), (15, 29), (-9, 29)], "east": [(15, -9), (39, -9), (39, 29), (15, 29)]}


def client_of(radio_map, sender="127.0.0.1", **options):
    """In this process, without a socket."""
    return TestClient(create_app(radio_map, **options), "http://localhost:8000", client=(sender, 50000))


def bodies(table):
    rows = table.filter(like="ap_").iterrows()
    return [{"readings": row.dropna().to_dict(), "time": float(table["time"][number])} for number, row in rows]


@pytest.fixture(scope="module")
def walk(building):
    return building([(3 + 2 * step, 10) for step in range(12)], seed=3).assign(time=2.0 * np.arange(12))


def test_locate_gives_the_tables_row(two_floor_map, walk):
    client, expected = client_of(two_floor_map, zones=HALVES), gpfp.locate(two_floor_map, walk, zones=HALVES)
    answers = pd.DataFrame(client.post("/locate", json=body).json() for body in bodies(walk))
    pd.testing.assert_frame_equal(answers[expected.columns], expected, check_dtype=False, atol=1e-3)
    nothing = client.post("/locate", content='{"readings": {"other": -50, "ap_00": null}}').json()
    assert (nothing["x"], nothing["floor"], nothing["zone"], nothing["aps_unknown"]) == (None, None, None, 1)
    assert set(nothing) <= set(client.get("/openapi.json").json()["components"]["schemas"]["Fix"]["properties"])
    assert "//" not in "".join(re.findall(r'(?:src|href)="([^"]*)"', client.get("/docs").text))


def test_walkers_who_take_turns_get_the_fixes_of_track_live(one_floor_map, walk):
    back = walk[::-1].reset_index(drop=True).assign(time=walk["time"])
    client, answers = client_of(one_floor_map), {"there": [], "back": []}
    for pair in zip(bodies(walk), bodies(back), strict=True):
        for name, body in zip(answers, pair, strict=True):
            answers[name].append(client.post(f"/track/{name}", json=body).json())
    for name, table in (("there", walk), ("back", back)):
        expected = gpfp.track(one_floor_map, table, live=True)
        pd.testing.assert_frame_equal(pd.DataFrame(answers[name])[expected.columns], expected, check_dtype=False)


BAD = {
    "{": (422, "not JSON"),
    "": (422, "JSON object"),
    "[1]": (422, "JSON object"),
    '{"time": 99}': (422, "readings: Field required"),
    '{"readings": [-50]}': (422, "readings"),
    '{"readings": {"ap_00": "loud"}}': (422, "ap_00"),
    '{"readings": {"ap_00": true}}': (422, "ap_00"),
    '{"readings": {"ap_00": NaN}}': (422, "finite"),
    '{"readings": {"ap_00": 1e999}}': (422, "finite"),
    '{"readings": {"ap_00": 50, "ap_01": 60}}': (422, "positive|sign"),
    '{"readings": {"ap_00": -50}, "time": -1}': (422, "before the last"),
    '{"readings": {"ap_00": -50}, "time": "soon"}': (422, "soon"),
    '{"readings": {"ap_00": -50}, "time": []}': (422, "time"),
    '{"readings": {"ap_00": -50}, "timestamp": 99}': (422, "timestamp"),
    '{"readings": {"ap_00": -50}, "odometry": [1]}': (422, "odometry"),
    '{"readings": {"ap_00": -50}, "odometry": [1e300, 0]}': (422, "odometry"),
    json.dumps({"readings": {"a" * 201: -50}}): (422, "200 characters"),
    json.dumps({"readings": dict.fromkeys(map(str, range(MOST_READINGS + 1)), -50)}): (422, str(MOST_READINGS)),
    " " * (MOST_BODY_BYTES + 1): (413, "262,144 bytes"),
}


def test_bad_input_is_named_and_leaves_the_walker_as_it_was(one_floor_map, walk):
    client = client_of(one_floor_map)
    for body in bodies(walk[:3]):
        assert client.post("/track/a", json=body).json() == client.post("/track/b", json=body).json()
        for content, (code, cause) in BAD.items():
            answer = client.post("/track/a", content=content)
            assert answer.status_code == code and re.search(cause, answer.json()["detail"]), content[:60]
    assert client.post("/locate", content=iter([b" " * MOST_BODY_BYTES, b"{}"])).status_code == 413


def test_walkers_are_limited_and_the_idle_ones_expire(one_floor_map, walk, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(walkers, "monotonic", lambda: clock[0])
    client, (first, second) = client_of(one_floor_map, max_walkers=2, idle_seconds=60), bodies(walk[:2])

    def code(name, body):
        return client.post(f"/track/{name}", json=body).status_code

    assert code("refused", {"readings": {}, "time": "soon"}) == 422
    assert [code(name, second) for name in "abc"] == [200, 200, 429]
    clock[0] = 40
    assert code("a", second) == 200
    clock[0] = 80
    assert [code("a", first), code("b", first), code("c", first)] == [422, 200, 429]
    assert client.delete("/track/a").status_code == 204
    assert code("c", first) == 200


def test_only_this_machine_is_answered_without_a_token_and_only_its_bearer_with_one(one_floor_map, walk):
    def code(client, **headers):
        return client.post("/track/a", json=bodies(walk)[0], headers=headers).status_code

    local = client_of(one_floor_map)
    assert code(local) == code(local, origin="http://localhost:8000") == code(local, host="[::1]:80") == 200
    assert code(local, host="other.test") == code(local, origin="http://other.test") == 403
    assert code(client_of(one_floor_map, "192.0.2.1")) == 403
    guarded = client_of(one_floor_map, "192.0.2.1", token=TOKEN)
    assert code(guarded) == code(guarded, authorization=f"Bearer {TOKEN}x") == code(guarded, authorization=TOKEN) == 401
    assert code(guarded, authorization=f"Bearer {TOKEN}", host="other.test") == 200
    assert guarded.delete("/track/a").status_code == 401
    assert guarded.get("/track/a").status_code == 405 and guarded.get("/health").json() == {"status": "ok"}


def test_the_command_refuses_to_start_unsafely(one_floor_map, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("GPFP_TOKEN", raising=False)
    monkeypatch.chdir(tmp_path)
    one_floor_map.save("map.nc")
    Path("short").write_text("secret\n")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for arguments, cause in {
            ("no-map.nc", "--host", "0.0.0.0"): "needs a token",
            ("map.nc", "--token-file", "short"): "16 or more",
            ("map.nc",): "cannot listen",
        }.items():
            assert main(["serve", *arguments, "--port", port]) == 1
            assert cause in capsys.readouterr().err


@pytest.mark.slow
def test_the_real_server_logs_no_request_and_loads_no_tensorflow(one_floor_map, walk, tmp_path):
    one_floor_map.save(tmp_path / "map.nc")
    program = "import sys; sys.modules['tensorflow'] = None; from gpfp.cli import run; run()"
    command = [sys.executable, "-c", program, "serve", tmp_path / "map.nc", "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=os.environ | {"GPFP_TOKEN": TOKEN}
    ) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            with httpx2.Client(base_url=address, trust_env=False) as client:
                assert client.post("/locate", json=bodies(walk)[0]).status_code == 401
                client.headers["authorization"] = f"Bearer {TOKEN}"
                fixes = [client.post("/track/a", json=body).json() for body in bodies(walk)]
        finally:
            server.terminate()
        assert server.stdout.read() == ""
    np.testing.assert_allclose(pd.DataFrame(fixes)["x"], gpfp.track(one_floor_map, walk, live=True)["x"], atol=1e-3)
