"""The server's log: one JSON object a line, on standard error."""

import json
import logging
import traceback

from tuner import clock


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {"at": clock.stamp(), "level": record.levelname, "logger": record.name, "event": record.getMessage()}
        if record.exc_info and (error := record.exc_info[1]):
            # An error's message can quote a row or a token, so only its kind and place are kept. What the
            # operating system or the database driver says is about the machine, and is what an operator needs.
            cause = getattr(error, "strerror", None) or str(getattr(error, "orig", "")).partition("\n")[0]
            frames = traceback.extract_tb(error.__traceback__)
            stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
            return json.dumps(entry | {"error": type(error).__name__, "cause": cause, "stack": stack})
        return json.dumps(entry | getattr(record, "facts", {}))


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)  # lower, and httpx would log webhooks' URLs
    logging.getLogger("tuner").setLevel(level.upper())
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # it warns whenever a job outlasts its interval
