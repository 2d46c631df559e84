"""The form of each role's report as a JSON Schema, for agents that can be held to one. `reports.py` still checks it."""

from collections.abc import Iterable, Mapping
from typing import Any

from frontier.model.reports import CriterionResult, Role, Severity, Status, Verdict

Schema = Mapping[str, Any]

_TEXT = {"type": "string"}
_NUMBER = {"type": "integer"}


def _word(words: Iterable[str]) -> Schema:
    return {"type": "string", "enum": list(map(str, words))}


def _list(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def _object(required: Mapping[str, Schema], **optional: Schema) -> Schema:
    return {"type": "object", "properties": {**required, **optional}, "required": list(required)}


def _rulings(verdicts: Iterable[str]) -> Schema:
    return _list(_object({"n": _NUMBER, "verdict": _word(verdicts), "evidence": _TEXT}))


def _findings(**more: Schema) -> Schema:
    required = {"severity": _word(Severity), "text": _TEXT}
    return _list(_object(required, file=_TEXT, line={"type": ["integer", "null"]}, **more))


_WORK = _object(
    {"status": _word(Status), "summary": _TEXT},
    deviations=_list(_TEXT),
    uncertain=_list(_TEXT),
    dependencies=_list(_TEXT),
)
_TICKET = _object(
    {"n": _NUMBER, "title": _TEXT, "description": _TEXT, "criteria": _list(_TEXT)},
    blocked_by=_list({"anyOf": [_NUMBER, _TEXT]}),
    files=_list(_TEXT),
)
_SCHEMAS = {
    Role.WORKER: _WORK,
    Role.RESOLVER: _WORK,
    Role.FIXER: _WORK,
    Role.RELAY: _WORK,
    Role.JUDGE: _object({"criteria": _rulings(CriterionResult)}),
    Role.REVIEWER: _object({"verdict": _word(Verdict), "findings": _findings()}),
    Role.LEAD: _object(
        {"verdict": _word(Verdict), "findings": _findings(n=_NUMBER)}, rulings=_rulings(["fixed", "open"])
    ),
    Role.PLANNER: _object({"tickets": _list(_TICKET)}, questions=_list(_TEXT)),
}


def schema_for(role: Role) -> Schema:
    return _SCHEMAS[role]


def strict(schema: Schema) -> Schema:
    """As OpenAI requires: every key must be given, and no other."""
    if "items" in schema:
        return {**schema, "items": strict(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {key: strict(value) for key, value in schema["properties"].items()}
    return {**schema, "properties": properties, "required": list(properties), "additionalProperties": False}
