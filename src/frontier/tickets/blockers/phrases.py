"""The phrases by which a blockers field says what must come first, and what need not."""

import re

from frontier.tickets.words import any_of

LEAD = any_of(
    """blocked (?:by|on), depends on, needs, requires, after, both, all of, also, only, transitively, completion of,
    依赖, 阻塞于"""
)
# A clause that opens with such a word explains the previous blocker, and is not another blocker.
REASON = re.compile(
    any_of("""which, whose, where, because, since, as, so, for, to, both, all, it, its, this, that, these, they, done,
        already, now, not, no, nothing, but, though, although, otherwise, can, must, see, in that order, 均, 都, 已"""),
    re.I,
)
REMARK = re.compile(
    r"\W*(?:(?:notes?|soft|optional|nice to have)\W*[:)]|(?:can|may) (?:be )?(?:run|start|built|done)\b"
    r"|(?:in )?parallel (?:with|to)\b|does not (?:depend|block)|recommended\b|建[议議])",
    re.I,
)
NON_TICKET_PREFIX = re.compile(
    any_of("adr, pr, mr, rfc, phase, section, chapter, version, milestone, sprint, wave, decision, rule, line, §")
    + r"s?[ -]?$",
    re.I,
)

# Phrases which say that something must come first
GATE = re.compile(
    any_of(r"""needs?, requires?, required, depends on, blocked (?:by|on), gated (?:by|on), waits?, waiting, awaiting,
        pending, until, once, after, assumes, (?:lands?|ships?|merged?s?|finish(?:es)?|done) first,
        must (?:be )?(?:land|ship|merge|finish|complete|done|exist)\w*, 需要, 需先, 依赖, 等待, 必须"""),
    re.I,
)
HARD = re.compile(
    r"(?i)\buntil\b|(?:not|n't|never) (?:\w+ ){0,3}before\b|(?:not|n't) [\w ]{0,40}without\b"
    r"|\bmust (?:be )?(?:land|ship|merge|finish|complete|done)\w*\b(?! before)|\bneeds .{1,200} first\W*$"
)
NEEDED = re.compile(  # follows a mention, as in "03 is needed"
    r"(?i)[\w' ]{0,30}?\b(?:(?:is|are) (?:also |still )?(?:needed|required|a (?:prerequisite|blocker))|first\W*$"
    r"|(?:must|has to|have to|needs? to)\b(?! (?:wait|follow|come after))|(?:blocks?|gates?|before) this)"
)
ALSO = re.compile(
    any_of("also, too, plus, additionally, as well, in addition, but, however, still, 还, 另外, 也")
    + r"|blocked (?:by|on)|wait(?:s|ing)? (?:for|on)|first\W*$|^\W*(?:needs|requires|depends)",
    re.I,
)
OUTSIDE = re.compile(
    any_of(r"""approvals?, (?:must|has to|needs to) approve, sign.?off, go.ahead, externally,
        external(?=\s*:), (?:vendor|legal|customer|client)['’]s,
        (?:from|by) (?:the )?(?:vendor|legal|ops|customer|security), 审批, 批准"""),
    re.I,
)
BUT = re.compile(any_of("but, however, though, although"), re.I)
# An exception after "None". What follows another language's "but" cannot be read, so it is taken for a blocker.
EXCEPT = re.compile(
    any_of(r"""except, other than, apart from, besides, not yet, (?:has|have)(?: not|n't), (?:is|are) missing, pero,
        mas, mais, aber, ale, maar, но, але, nhưng, tapi, 但, ただし, 다만, 하지만, (?<!\w)단(?!\w)"""),
    re.I,
)
HERE = re.compile(r"\s*\(?(?:here|locally|(?:in|within|from|inside) this \w+)", re.I)
ELSEWHERE = re.compile(
    r"\s*\(?(?:in|of|from) (?!this )(?:the )?(?:[\w`'\"./-]+ ){0,3}(?:feature|repo|repository|project|epic|prd)\b", re.I
)

# Phrases which say that something need not come first
_ADVICE = any_of(
    r"nicer, easier, best, better, ideally, prefer\w*, recommended, optional(?:ly)?, soft, benefits?, 建[议議]"
)
_BESIDE = any_of(
    r"""parallel, alongside, concurrent(?:ly)?, independent(?:ly)?, regardless, unrelated, coordinat\w+, overlaps?,
    pairs, combines, composes, same (?:files?|modules?|code), either order, any order, 並行, 并行"""
)
_DENIAL = any_of(r"not, no, nor, never, nothing, \w+n['’]t, 不, 无需")
_FILLER = any_of(
    r"""a, any, as, by, for, from, in, of, on, to, with, well, hard, longer, strictly, technically, actually, directly,
    block\w*, gated, depend\w*, needs?, requires?, wait\w*, 依赖, 阻塞于?"""
)
_THIS_FIRST = r"(?:un)?blocks|enables|(?:needed|required|used|consumed) by|before"
WAIVED_BEFORE = re.compile(
    rf"(?:(?<!not ){_ADVICE}(?:.{{0,40}}(?:\b(?:after|once|with|if|when)\b|[在于於]).{{0,20}}| from| dep\w*)?"
    rf"|(?:{_BESIDE}|{_DENIAL}|\b(?:{_THIS_FIRST}|unlike|see(?: also)?|cf|instead of|rather than"
    rf"|can [\w ]{{1,30}} without))(?:\W*{_FILLER}){{0,5}})[\s:.*_]*$",
    re.I,
)
NOT_A_BLOCKER = re.compile(
    r"(?i)\W{0,4}(?:(?:\w+ )?(?:is|are|does|do) ?)?(?:not|n't|no longer) (?:a |strictly |hard )*"
    r"(?:block(?:er|ing)?\b|required|needed)(?![^.;)]*\b(?:but|until)\b)| is optional\W*$"
)
WAIVED_AFTER = re.compile(
    rf"\s*(?:(?:is|are|can|could|may|runs?)\b(?: (?:be|run|go|proceed|land|done|built|in|only|fully))* "
    rf"(?:{_BESIDE}|optional\b|nice to have|for (?:context|reference))|可?以?[並并]行|[无無没]\w{{0,3}}[依关]"
    r"|(?:will |both |all )?(?:(?:depends?|builds?|rel(?:y|ies)|waits?) (?:on|for)|needs?|requires?|uses?|follows?"
    r"|(?:is|are) blocked by|(?:comes?|lands?) after) this\b)",
    re.I,
)
# Marks a sentence that advises, denies, looks back, or says what this ticket blocks.
SOFT = re.compile(
    rf"{_ADVICE}|{_BESIDE}|{_DENIAL}|[无無]\w{{0,2}}依[赖賴]|"
    + any_of(r"already, existing, rebase, was, were, previously, can \w+ without, stands? alone, standalone, 已")
    + r"|\b(?:on|by|after|needs?|requires?) (?:this|it)\b|\b(?:un)?blocks\b"
    + r"|\b(?:land|do|ship|merge)\w*( it| this)? before\b",
    re.I,
)
THIS_FIRST = re.compile(
    r"(?i)(?:^\W*|\b(?:this|it)(?: ticket| one)? )(?:must|should|has to) (?:land|ship|merge|be \w+) (?:before|first)\b"
)
