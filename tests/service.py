"""A rehearsal service and simulated users for tests, driven only through HTTP."""

import io
from datetime import date, timedelta

import numpy as np
import pandas as pd

from allocation import bulk
from allocation.hashing import BUCKETS

TOKEN = "admin-token-for-tests"
START = date(2026, 1, 1)
MEDIA = {"csv": "text/csv", "parquet": "application/vnd.apache.parquet", "jsonl": "application/x-ndjson"}


def days(first, count):
    return [date.fromisoformat(str(first)) + timedelta(step) for step in range(count)]


def encode(frame, format="csv"):
    if format == "csv":
        return frame.to_csv(index=False).encode()
    if format == "jsonl":
        return frame.astype({"date": str}).to_json(orient="records", lines=True, double_precision=15).encode()
    buffer = io.BytesIO()
    frame.to_parquet(buffer, index=False)
    return buffer.getvalue()


class Service:
    """Paths are relative to the program `feed` unless they start with a slash."""

    def __init__(self, http):
        self.http = http

    def call(self, method, path, body=None, status=None, **params):
        url = f"/api/v1{path}" if path.startswith("/") else f"/api/v1/programs/feed/{path}".rstrip("/")
        return self._checked(self.http.request(method, url, json=body, params=params), status)

    def get(self, path, status=None, **params):
        return self.call("GET", path, None, status, **params)

    def post(self, path, body=None, status=None, **params):
        return self.call("POST", path, body, status, **params)

    def patch(self, path, body, status=None, **params):
        return self.call("PATCH", path, body, status, **params)

    def send(self, frame, to="observations", format="csv", status=200, **params):
        content = frame if isinstance(frame, bytes) else encode(frame, format)
        headers = {"content-type": MEDIA[format]}
        response = self.http.post(f"/api/v1/programs/feed/{to}", content=content, headers=headers, params=params)
        return self._checked(response, status)

    def clock(self, today):
        return self.post("/clock", {"today": str(today)})

    def create(self, parameters=("a", "b"), **settings):
        """A program whose first period starts on 2 January. A bare name is a parameter at 0.5 ± 0.1."""
        self.post(
            "/programs",
            {"name": "feed", "metrics": [{"name": "y", "weight": 1}], "burn_in_days": 0} | settings,
        )
        for one in parameters:
            plain = {"name": one, "value": 0.5, "min": 0, "max": 1, "step": 0.1}
            self.post("parameters", plain if isinstance(one, str) else one)

    def stations(self, day=None):
        found = self.get("stations", **({"date": str(day)} if day else {}))
        return {station["parameter"]: station for station in found["stations"]}

    def buckets(self, ids, day):
        """By parameter, each id's bucket as -1, 0 or 1."""
        stations = self.stations(day)
        codes = bulk.buckets([station["salt"] for station in stations.values()], bulk.Ids.of(list(ids)))
        return dict(zip(stations, codes.astype(int) - 1, strict=True))

    def estimates(self, **params):
        return {(row["parameter"], row["metric"]): row for row in self.get("estimates", **params)["estimates"]}

    def alerts(self, kind):
        return [alert for alert in self.get("alerts")["alerts"] if alert["kind"] == kind]

    def simulate(self, first, count, units=1500, effects=None, seed=0):
        """Rows of `y` for everyone on every day. `effects` is each parameter's gain from one bucket up."""
        rng, ids = np.random.default_rng(seed), unit_ids(units)
        habit = np.random.default_rng(99).normal(10, 2, units)
        buckets = self.buckets(ids, first) if effects else {}
        lift = 1 + sum(effect * buckets[name] for name, effect in (effects or {}).items())
        return pd.concat(
            [
                pd.DataFrame({"date": d, "unit_id": ids, "y": (habit * lift + rng.normal(0, 2, units)).round(3)})
                for d in days(first, count)
            ],
            ignore_index=True,
        )

    @staticmethod
    def _checked(response, status):
        assert response.status_code == status if status else response.is_success, response.text
        return response.json()


def unit_ids(count):
    return [f"u{number}" for number in range(count)]


def summaries(day, parameter="a", metric="y", units=(10_000,) * 3, mean=(10.0,) * 3, sd=(1.0,) * 3, **more):
    fixed = {"date": str(day), "parameter": parameter, "metric": metric}
    return pd.DataFrame(fixed | {"bucket": BUCKETS, "units": units, "mean": mean, "sd": sd} | more)


def one_day(units, day="2026-01-02", **columns):
    """A row for each unit."""
    return pd.DataFrame({"date": str(day), "unit_id": unit_ids(units)} | columns)


def numbers(estimates):
    """Every raw estimate and error of `Service.estimates`, to compare two answers."""
    effects = (row[kind] for _, row in sorted(estimates.items()) for kind in ("low", "high", "gradient", "curvature"))
    return [effect and effect[field] for effect in effects for field in ("estimate", "se")]
