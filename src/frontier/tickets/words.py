"""The words that tickets are written in. Teaching frontier another spelling or language starts here.

The phrases of a blockers field are in `blockers/phrases.py`.
"""

import re
import unicodedata
from functools import lru_cache

from frontier.model.tickets import TicketStatus

WORD = re.compile(r"[^\W_]+")


@lru_cache(maxsize=4096)
def normalize(text: str) -> str:
    """Return the text without case, emphasis or punctuation: `**Blocked-by**` becomes `blocked by`."""
    return " ".join(WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def _normalize_list(words: str) -> list[str]:
    """Split a comma-separated list, and normalize each item."""
    return [normalize(word) for word in words.split(",")]


def any_of(words: str) -> str:
    """Build a regular expression that matches any item of a comma-separated list, as a whole word.

    Chinese and Japanese have no spaces, so their items need no word boundary.
    """
    choices = sorted((word.strip().replace(" ", r"\s+") for word in words.split(",")), key=len, reverse=True)
    latin = "|".join(choice for choice in choices if choice[0] < "\u2e80")
    others = "".join(f"|{choice}" for choice in choices if choice[0] >= "\u2e80")
    return rf"(?:(?<![a-zà-žа-џạ-ỹ])(?:{latin})(?![a-zà-žа-џạ-ỹ]){others})"


_STATUSES = {
    TicketStatus.READY: """
        ready-for-agent, ready, open, todo, to do, new, not started, ready for dev, ready for development,
        ready to start, ready for implementation, agent ready, afk ready, reopened, 可交給代理, 可交给代理, 待办, 待辦,
        未开始, 未開始, 就绪, 未着手, 할 일, abierto, aberto, ouvert, à faire, aperto, da fare, offen, otwarte,
        ready to implement, ready-for-agent afk, agent可接, prêt, bereit""",
    TicketStatus.CLAIMED: """
        claimed, in progress, inprogress, doing, wip, started, assigned, active, 进行中, 進行中, 已认领,
        已認領, 対応中, 진행 중, 진행중, en progreso, en curso, em andamento, en cours, in corso, in arbeit, w toku,
        folyamatban""",
    TicketStatus.HELD: """
        needs-triage, needs-info, ready-for-human, needs-human, blocked, backlog, on hold, hold, held, draft,
        deferred, paused, waiting, pending, review, in review, needs review, ready for review, 需人工處理, 需人工处理,
        待分流, 待分诊, 保留, 보류, bloqueado, bloqué, bloccato""",
    TicketStatus.DONE: """
        done, resolved, completed, complete, closed, implemented, fixed, finished, merged, shipped, landed,
        delivered, 已完成, 完成, 已解决, 已解決, 已关闭, 已關閉, 已实现, 完了, 완료, hecho, completado, resuelto,
        cerrado, feito, concluído, resolvido, terminé, fait, résolu, fatto, completato, risolto, erledigt, zrobione,
        ukończone, kész""",
    TicketStatus.DROPPED: """
        wontfix, won't fix, wont fix, won't do, wont do, rejected, superseded, out-of-scope, dropped,
        cancelled, canceled, abandoned, obsolete, duplicate, invalid, not planned, withdrawn, 不修复, 不处理, 不處理,
        已取消, 已废弃, 취소, cancelado, descartado, annulé, annullato""",
}
STATUSES = {word: state for state, words in _STATUSES.items() for word in _normalize_list(words)}

_FIELDS = {
    "status": "status, 状态, 狀態, 状態, ステータス, 상태, estado, statut, état, stato, állapot, státusz, статус",
    "state": "state, triage, triage status, triage state",
    "label": "label, labels, triage label, tags, 标签, 標籤",
    "type": "type, mode, kind, execution, slice type, 类型, 類型, tipo",
    "hitl": "hitl, human in the loop",
    "blockers": """blocked by, blockedby, blocked on, blocker, blockers, depends on, dependson, depends upon, depends,
        dependency, dependencies, deps, prerequisite, prerequisites, prereqs, waits for, waiting on, waiting for,
        waits on, is blocked by, depend on, dependent on, predecessor, predecessors, prereq, pre-requisite,
        pre-requisites, pre-reqs, required tickets, required issues,
        blocked by ticket, blocked by tickets, blocked by issues, blocking issues, 前置依赖, 前置依賴, 被谁阻塞,
        阻塞于, 阻塞於, 阻塞, 被阻塞, 被阻塞于, 阻塞项, 前置, 前置任务, 依赖, 依賴, 依赖于, 依存, 依存関係, ブロック元,
        선행, 선행 작업, 의존성, 차단, bloqueado por, bloqueada por, depende de, dependencias, dependências, bloqué par,
        dépend de, dépendances, bloccato da, dipende da, dipendenze, blockiert durch, abhängig von, zablokowane przez,
        blokowane przez, zależy od, zależności, blokkolja, függőségek, blockiert von, зависит от""",
    # The keys for "after" also start ordinary prose.
    "after": "after, comes after, start after, do after, requires, needs, needs first, do first, wait for, wait on",
    # The keys for "follows" are as often about a document or code, so only a ticket counts.
    "follows": """follows, builds on, relies on, stacked on, gated by, gated on, blocked until, run after, runs after,
        preconditions""",
    "related": """blocks, blocking, unblocks, enables, required by, needed by, dependents, downstream, related,
        related to, relates to, see also, parent, parent ticket, links, parallel with, runs in parallel with,
        soft dependencies""",
    "exclusive": "exclusive",
    "sensitive": "sensitive",
    "closes": "closes",
    "id": "id, github, github issue",
    "parent": "parent task id",
    "title": "title",
    "priority": "priority",
    "comments": "comments, 评论, 評論, 留言, コメント, 댓글, comentarios, comentários, commentaires, commenti",
    "validation": "validation",
    "boundary": "boundary, boundaries",
    "work": "what to build, what to change, acceptance criteria, acceptance, done when, question, 验收标准, 验收",
}
FIELDS = {word: name for name, words in _FIELDS.items() for word in _normalize_list(words)}
NOT_BINDING = re.compile(
    any_of(r"""parallel, independent, prefer\w*, recommended, optional, soft, existing, related, not, no, without, 並行,
        并行, 建议, 已, 不, 无需"""),
    re.I,
)
_QUALIFIER = re.compile(r"^(?:hard|direct|ticket|issue|task|external(?= blocker)) ")
_DEPENDS = re.compile(r"block|blo[ckq]|depend|dépend|dipend|prereq|abhäng|блок|завис|阻塞|依[赖賴存]|前置|선행|의존")


@lru_cache(maxsize=4096)
def field_name(text: str) -> str:
    """Return the field that a key stands for, as in FIELDS, or "" if the key is unknown.

    A key that only resembles a blockers key gives "order": in another language it may mean the reverse.
    """
    if name := FIELDS.get(normalize(text)):
        return name
    if NOT_BINDING.search(text) or normalize(text).startswith("non"):
        return ""
    # "Depends on / blocked by", "Status 状态" and "Hard blockers"
    parts = re.split(r"/| (?=[\u2e80-\ud7ff])|(?<=[\u2e80-\ud7ff]) ", text)
    names = {FIELDS.get(_QUALIFIER.sub("", normalize(part))) for part in parts if part}
    if names in ({"blockers"}, {"status"}):
        return "blockers" if "blockers" in names else "status"
    return "order" if len(text.split()) <= 4 and _DEPENDS.search(normalize(text)) else ""


ACCEPTANCE = re.compile(
    r"[\W\d]*(?:(?:acceptance|success|exit|completion) (?:criteria|criterion|tests?|checks?|checklist|scenarios)"
    r"|acceptance|criteria|done when|[验驗]收(?:标准|標準|条件|條件)?|受け?入れ?(?:条件|基準)|完了条件"
    r"|(?:인수|수용|완료) ?(?:기준|조건)"
    r"|crit[eèé]r\w+ d\w?\W+ac+e\w+|akzeptanzkriterien|kryteria akceptacji|критерии при[её]мки)"
    r"(?:\s*[(（/].*)?\W*",
    re.I,
)
# The status words that spec-kitty has in addition to the usual ones.
LANES = {
    "planned": TicketStatus.READY,
    "for review": TicketStatus.HELD,
    "approved": TicketStatus.HELD,
}

TICKET_FOLDERS = ("issues", "tickets", ".tickets")
ARCHIVES = _normalize_list("archive, archived, drafts, icebox")
DOCUMENTS = ("spec.md", "design.md", "prd.md", "plan.md")
NOT_TICKETS = _normalize_list(
    """readme, prd, spec, design, plan, index, map, overview, todo, to-do, notes, tickets, issues, tasks, template,
    changelog, agents, claude, context, graph, roadmap, progress, status, summary, backlog, epic, handoff"""
)
NOTE = re.compile(
    any_of("notes?, findings, readme, prd, overview, index, summary, template, handoff, report, analysis"), re.I
)
COMPANION = re.compile(  # the slug of a note about the ticket with the same number
    rf"{NOTE.pattern}|{any_of('plan, research, progress, review, log, context, design, spec, results?')}", re.I
)

# Words that qualify a status
HALF_DONE = re.compile(
    any_of("""awaiting, awaits, pending, partial(?:ly)?, partly, except, not yet, unverified, untested, reopened,
        reverted, needs?.(?:review|human|triage|info), waiting, blocked, on hold, 待验, 待驗, 待用户, 待人工,
        部分完成"""),
    re.I,
)
NOT_READY = re.compile(
    r"(?i)\b(?:once|after|when|until|if|do not|don't|(?:needs|requires)(?! no))\b"
    r"|^\D*\balready (?:done|built|committed|implemented|merged)"
)
UNBLOCKED = re.compile(r"(?i)\b(?:not|no longer) (?:blocked|waiting)")
_TICKETS = r"(#?\d{1,3}[a-z]?(?:(?:, ?|,? and |[-–])#?\d{1,3}[a-z]?){0,50})(?: (?:lands?|(?:is|are) done))?"
AFTER_TICKETS = re.compile(rf"(?i)\b(?:blocked[ -]by|after|once|needs)[ -]{_TICKETS}(?=[).*`]*$)")
BLOCKED_BY_TICKETS = re.compile(rf"(?i)[*_` ]*blocked[ -]by[ -]{_TICKETS}[.*` ]*$")
CONNECTIVE = re.compile(any_of("on, in, by, at, via, as, with, and, since, for, to"), re.I)
PERSON = re.compile(any_of(r"hitl, human(?!.readable), grilling, epic(?!\W*\d), 人工"), re.I)
FOR_A_PERSON = re.compile(r".*: hitl\b|(?:assignee|owner|executor): human$")
PERSON_IN_TITLE = re.compile(r"[(\[]HITL[)\]]|HITL:")
NO_PERSON = re.compile(r"\b(?:no|not|non|without)[ -](?:hitl|human)\b", re.I)
SAYS_PERSON = re.compile(
    r"\b(?:[Tt]his (?:\w+ )?is (?:an? )?|^)\W{0,3}HITL\b"
    r"(?:\W{0,3}$|[*_]*[.:,]| [—–(-]| (?:ticket|issue|slice))"
)
NO = _normalize_list("no, false, n, off, 0, none, 否")

# Words in a list of blockers
NONE = re.compile(
    any_of(r"""none, nothing, nil, null, n/?a, not blocked, unblocked, independent, no new \w+, нет блокеров,
        no response,
        (?:no|empty|nein|não|geen|ingen|yok|нет|немає|không(?: có)?|tidak ada|ไม่มี)(?=\W*$|\s*[—–(.]),
        no (?:\w+ )?(?:blockers?|dependenc\w+|deps|prerequisites?|tickets?|issues?), can start (?:immediately|now),
        ningun[oa], nada, nenhum[a]?, aucune?, rien, nessun[oa]?, niente, keine, brak, nincs, semmi,
        なし, 特になし, 없음""")
    + "|(?:暂无|无|無|没有|沒有)(?:(?=前置|阻塞|依[赖賴]|硬)|(?![一-鿿]))",
    re.I,
)
AND = any_of("and, or, plus, then, as well as, y, e, et, und, oraz, és, и, và, 和, 与, 與, 及, 以及, と, 및, 과, 와")
TICKET = any_of(
    r"""(?:sub-?)?(?:issue|ticket|task)s?, slices?, steps?, story, no\., nr\., 工单, 工單, 任务, 票, チケット, 이슈"""
)
