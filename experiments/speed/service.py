"""A bounded load test of `gpfp serve`, which this script starts on the loopback address and stops again.

python -m experiments.speed.service MAP WALKS [--walkers 1000] [--scans 30]

Each walker keeps a connection open and sends a scan every 2 s, going to and fro along one of the walks. Linux only.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import gpfp

PERIOD, PATIENCE = 2.0, 60.0
COMPARED = ["x", "y", "radius90"]


def crowd(walks: gpfp.Survey, walkers: int, scans: int) -> gpfp.Survey:
    """All the walkers' scans, one walker after the other."""
    each = list(walks.scans.groupby("trajectory").indices.values())
    loops = [np.concatenate([rows, rows[-2:0:-1]]) for rows in each]
    rows = [loops[n % len(loops)].take(np.arange(scans) + n // len(loops), mode="wrap") for n in range(walkers)]
    labels = {"trajectory": np.repeat(np.arange(walkers), scans), "time": np.tile(PERIOD * np.arange(scans), walkers)}
    return replace(walks.take(np.concatenate(rows)), scans=pd.DataFrame(labels))


def requests(scans: gpfp.Survey) -> list[bytes]:
    made, readings = [], scans.readings
    for row, (walker, seconds) in enumerate(zip(scans.scans["trajectory"], scans.scans["time"], strict=True)):
        part = slice(*readings.indptr[row : row + 2])
        heard = dict(zip((scans.aps[ap] for ap in readings.indices[part]), readings.data[part].tolist(), strict=True))
        body = json.dumps({"readings": heard, "time": seconds})
        made.append(
            f"POST /track/{walker} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
    return made


async def walk(port: int, start: float, own: list[bytes]) -> list[dict]:
    """Over a bare socket, since an HTTP client would cost more than the server. A delay counts from when it was due."""
    await asyncio.sleep(start - time.monotonic())
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    answers = []
    for number, request in enumerate(own):
        await asyncio.sleep((due := start + PERIOD * number) - time.monotonic())
        writer.write(request)
        head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), PATIENCE)
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        answers.append(json.loads(body) | {"code": int(head.split()[1]), "delay": time.monotonic() - due})
    writer.close()
    return answers


async def all_walks(port: int, made: list[bytes], walkers: int) -> pd.DataFrame:
    now, count = time.monotonic(), len(made) // walkers
    walks = (walk(port, now + PERIOD * n / walkers, made[n * count : (n + 1) * count]) for n in range(walkers))
    return pd.DataFrame([answer for answers in await asyncio.gather(*walks) for answer in answers])


def processor_seconds(process: Path) -> float:
    return sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def load_test(map_file: Path, walks: Path, walkers: int, scans: int) -> dict[str, float]:
    table = crowd(gpfp.read_scans(walks), walkers, scans)
    made, command = requests(table), [sys.executable, "-m", "gpfp", "serve", str(map_file), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line, process = server.stderr.readline(), Path(f"/proc/{server.pid}")
            if not (port := re.search(r"127\.0\.0\.1:(\d+)", line)):
                raise SystemExit(line)
            before = processor_seconds(process)
            answers = asyncio.run(all_walks(int(port[1]), made, walkers))
            seconds = processor_seconds(process) - before
            kilobytes = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])
            has_tensorflow = "libtensorflow" in (process / "maps").read_text()
        finally:
            server.terminate()
        logged = server.stderr.read()
    expected = gpfp.track(map_file, table, live=True)
    differences = (answers[COMPARED].astype(float) - expected[COMPARED]).abs()
    return {
        "requests": len(answers),
        "errors": int((answers["code"] != 200).sum()),
        "statuses unlike track --live's": int((answers["status"] != expected["status"]).sum()),
        "largest difference from it, mm": 1e3 * differences.max(axis=None),
        "peak GB": kilobytes * 1024 / 1e9,
        "processor ms a request": 1e3 * seconds / len(answers),
        "median delay, ms": 1e3 * answers["delay"].median(),
        "99th percentile, ms": 1e3 * answers["delay"].quantile(0.99),
        "characters logged": len(logged),
        "TensorFlow loaded": has_tensorflow,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map", type=Path)
    parser.add_argument("walks", type=Path, help="scans with a trajectory column")
    parser.add_argument("--walkers", type=int, default=1000)
    parser.add_argument("--scans", type=int, default=30, help="of each walker")
    for name, figure in load_test(*vars(parser.parse_args()).values()).items():
        print(f"{name:<38}{round(figure, 2):,}")
