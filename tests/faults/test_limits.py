"""A real server with little memory refuses what is past its stated limits, and serves on."""

import gzip
import io
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.faults.processes import Process
from tests.service import MEDIA, one_day

MEMORY = 2**30
LINE = b'{"date":"2026-01-02","unit_id":"u","y":1}'
HEADER = b"date,unit_id,y\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Process(tmp_path_factory.mktemp("limits"), memory=MEMORY, max_upload_bytes=2**25) as server:
        server.create()
        server.clock("2026-01-03")
        yield server


def inflating(start, piece):
    """Gzip members in a row are one file, here of 4 GiB."""
    return gzip.compress(start) + gzip.compress(piece * (2**22 // len(piece))) * 2**10


def parquet(table, copies=1):
    buffer = io.BytesIO()
    with pq.ParquetWriter(buffer, table.schema, compression="zstd", store_schema=False) as writer:
        for _ in range(copies):
            writer.write_table(table)
    return buffer.getvalue()


def one_long_id_repeated():
    """A dictionary of one value, which is 20 GB once spelt out."""
    ids = pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int32()), 20_000), ["u" * 10**6])
    return parquet(pa.table({"date": ["2026-01-02"] * len(ids), "unit_id": ids, "y": [1] * len(ids)}))


WIDE = {"date": ["2026-01-02"], "unit_id": ["u"], "y": [1]} | {f"c{number}": [0] for number in range(2000)}
FILES = {
    "sent": ("csv", lambda: HEADER + b"\n" * 2**25, "bytes"),
    "unpacked": ("csv", lambda: inflating(HEADER, b"2026-01-02,u,1\n"), "500 times"),
    "unpacked lines": ("jsonl", lambda: inflating(b"", LINE + b" " * 9999 + b"\n"), "500 times"),
    "one line": ("csv", lambda: inflating(HEADER, b"a"), "500 times|line"),
    "long values": ("parquet", one_long_id_repeated, "bytes|GiB"),
    "columns": ("csv", lambda: ",".join(WIDE).encode() + b"\n2026-01-02,u,1" + b",0" * 2000, "2,000"),
    "parquet columns": ("parquet", lambda: parquet(pa.table(WIDE)), "2,000"),
    "nesting": ("jsonl", lambda: b'{"date":' + b"[" * 200_000 + b"]" * 200_000 + b"}\n", "32"),
}


def require_unharmed(server):
    peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())[1]
    assert int(peak) * 1024 < 0.7 * MEMORY
    assert server.send(one_day(30, y=1.0))["rows_after"] == 30


@pytest.mark.parametrize("name", FILES)
def test_a_file_past_a_limit_is_refused(server, name):
    format, make, reason = FILES[name]
    headers = {"content-type": MEDIA[format]}
    response = server.http.post("/api/v1/programs/feed/observations", content=make(), headers=headers)
    assert response.status_code in (413, 422), response.text
    assert re.search(reason, response.json()["detail"])
    require_unharmed(server)


def test_too_many_parameters_and_failed_sign_ins_are_refused(server):
    parameters = [{"name": f"p{number}", "value": 0.5, "min": 0, "max": 1} for number in range(501)]
    program = {"name": "wide", "metrics": [{"name": "y", "weight": 1}]}
    assert "500" in server.post("/programs", program | {"parameters": parameters}, 422)["detail"]
    server.post("/programs", program | {"parameters": parameters[:500]}, 201)
    assert "500" in server.post("/programs/wide/parameters", parameters[500], 422)["detail"]
    wrong = ({"authorization": f"Bearer wrong-{number}"} for number in range(22))
    assert [server.http.get("/api/v1/clock", headers=one).status_code for one in wrong] == [401] * 20 + [429] * 2
    require_unharmed(server)
