"""The form of each role's report as a JSON Schema, for agents that can be held to one. `reports.py` still checks it."""

from collections.abc import Iterable, Mapping
from typing import Any

from frontier.model.reports import CriterionResult, Role, Severity, Verdict, WorkerStatus

Schema = Mapping[str, Any]

_TEXT = {"type": "string"}
_NUMBER = {"type": "integer"}


def _enum(words: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(map(str, words))}


def _array(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _object(required: Mapping[str, Schema], **optional: Schema) -> Schema:
    return {"type": "object", "properties": {**required, **optional}, "required": list(required)}


def _rulings(verdicts: Iterable[str]) -> Schema:
    return _array(_object({"n": _NUMBER, "verdict": _enum(verdicts), "evidence": _TEXT}))


def _findings(**more: Schema) -> Schema:
    required = {"severity": _enum(Severity), "text": _TEXT}
    return _array(_object(required, file=_TEXT, line={"type": ["integer", "null"]}, **more))


def _work(**more: Schema) -> Schema:
    lists = {key: _array(_TEXT) for key in ("deviations", "uncertain", "dependencies")}
    return _object({"status": _enum(WorkerStatus), "summary": _TEXT}, **lists, **more)


_WORK = _work()
_TICKET = _object(
    {"n": _NUMBER, "title": _TEXT, "description": _TEXT, "criteria": _array(_TEXT)},
    blocked_by=_array({"anyOf": [_NUMBER, _TEXT]}),
    files=_array(_TEXT),
)
_SCHEMAS = {
    Role.WORKER: _WORK,
    Role.RESOLVER: _WORK,
    Role.FIXER: _work(answers=_array(_object({"n": _NUMBER, "text": _TEXT}))),
    Role.RELAY: _WORK,
    Role.JUDGE: _object({"criteria": _rulings(CriterionResult)}),
    Role.REVIEWER: _object({"verdict": _enum(Verdict), "findings": _findings()}),
    Role.LEAD: _object(
        {"verdict": _enum(Verdict), "findings": _findings(n=_NUMBER)}, rulings=_rulings(["fixed", "open"])
    ),
    Role.PLANNER: _object({"tickets": _array(_TICKET)}, questions=_array(_TEXT)),
}


def schema_for(role: Role) -> Schema:
    return _SCHEMAS[role]


def make_strict(schema: Schema) -> Schema:
    """Return the schema as OpenAI requires it: every key must be given, and no other."""
    if "items" in schema:
        return {**schema, "items": make_strict(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {key: make_strict(value) for key, value in schema["properties"].items()}
    return {**schema, "properties": properties, "required": list(properties), "additionalProperties": False}
