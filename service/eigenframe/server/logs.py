"""Log lines on standard error, each one JSON object or one line of text."""

import json
import logging
from datetime import datetime, timezone


class _Structured(logging.Formatter):
    """Whatever a record has as `extra={"fields": ...}` stays data: it is quoted, never pasted."""

    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, timezone.utc)
        head = {
            "time": when.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        fields = dict(getattr(record, "fields", {}))
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(head | fields)
        return " ".join([*head.values(), *(f"{n}={json.dumps(v)}" for n, v in fields.items())])


def configure(level: str, style: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Structured(style == "json"))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("eigenframe").setLevel(level.upper())
